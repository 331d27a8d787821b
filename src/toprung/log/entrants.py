"""Who has entered each tournament, by keyed hash, and how many attempts they have made."""

from collections.abc import Iterable, Mapping

from toprung.log.interface import Sql, Stale
from toprung.model.contests import Tournament

_WHERE = "WHERE board = $1 AND period = $2"


def count(sql: Sql, board: int, period: str) -> int:
    return sum(n for (n,) in sql.rows(f"SELECT entrants FROM toprung.tournaments {_WHERE}", board, period))


def attempts(sql: Sql, board: int, period: str, subjects: Iterable[str]) -> dict[str, int]:
    """Of those who have entered."""
    query = f"SELECT subject, attempts FROM toprung.entrants {_WHERE} AND subject = ANY ($3)"
    return dict(sql.rows(query, board, period, list(subjects)))


def enter(transaction: Sql, board: int, period: str, rules: Tournament, more: Mapping[str, int]) -> None:
    """Add entrants and their attempts. Past a limit it raises `Stale`: another writer has taken the room."""
    lock = "INSERT INTO toprung.tournaments VALUES ($1, $2, 0) ON CONFLICT (board, period) DO UPDATE SET board = $1"
    ((before,),) = transaction.change(f"{lock} RETURNING entrants", board, period)
    known = attempts(transaction, board, period, more)
    totals, new = {subject: known.get(subject, 0) + n for subject, n in more.items()}, len(more) - len(known)
    is_crowded = new and before + new > (rules.max_entrants or before + new)
    if is_crowded or any(more[it] and total > (rules.max_attempts or total) for it, total in totals.items()):
        raise Stale
    transaction.change(f"UPDATE toprung.tournaments SET entrants = $3 {_WHERE}", board, period, before + new)
    upsert = "VALUES ($1, $2, $3, $4) ON CONFLICT (board, period, subject) DO UPDATE SET attempts = $4"
    transaction.change_each(
        f"INSERT INTO toprung.entrants {upsert}", [(board, period, *it) for it in sorted(totals.items())]
    )


def forget(sql: Sql, board: int, period: str) -> None:
    for table in "entrants", "tournaments":
        sql.change(f"DELETE FROM toprung.{table} {_WHERE}", board, period)
