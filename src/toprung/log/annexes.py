"""What few results have, and so is stored beside them, in their transaction: replays, flags, attempts and so on."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from toprung.log import entrants, exclusions
from toprung.log.interface import Sql
from toprung.log.records import Evidence, Row
from toprung.log.trust import flags, subjects
from toprung.model.contests import Tournament


def store(transaction: Sql, seed: int, rows: Iterable[tuple[int, Row]]) -> None:
    annexed = [(position, row, row.annex) for position, row in rows if row.annex]
    evidence = [(position, *annex.evidence) for position, _, annex in annexed if any(annex.evidence)]
    transaction.change_each("INSERT INTO toprung.evidence VALUES ($1, $2, $3, $4)", evidence)
    exclusions.add_on_arrival(transaction, [(at, cause) for at, _, annex in annexed for cause in annex.exclusions])
    flags.add(transaction, seed, [(at, row, doubt) for at, row, annex in annexed for doubt in annex.doubts])
    _count_attempts(transaction, seed, [row for _, row, annex in annexed if annex.attempts])


def _count_attempts(transaction: Sql, seed: int, rows: list[Row]) -> None:
    made = defaultdict[tuple[int, str, Tournament], Counter[str]](Counter)
    for row in rows:
        for period, rules in row.annexed().attempts.items():
            made[row.board, period, rules][subjects.digest(seed, row.player_id)] += 1
    for tournament, counts in made.items():
        entrants.enter(transaction, *tournament, counts)


def evidence(sql: Sql, positions: list[int], *, replays: bool) -> dict[int, Evidence]:
    query = f"SELECT position, stats, replay_url, {'replay' if replays else 'NULL'} FROM toprung.evidence"
    return {at: Evidence(*rest) for at, *rest in sql.rows(f"{query} WHERE position = ANY ($1)", positions)}


def delete(transaction: Sql, positions: list[int]) -> None:
    for table in "evidence", "exclusions":
        transaction.change(f"DELETE FROM toprung.{table} WHERE position = ANY ($1)", positions)
