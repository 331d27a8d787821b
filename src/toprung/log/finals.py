"""Stored final standings: a row for each revision of a closed period, and its rankings as numbered blocks.

A revision is a function of the log, so whoever writes it writes the same bytes. Writing one twice, or after a crash, is
therefore harmless, and its row goes in last.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from toprung.log.interface import Address, Sql

_DELETE_STEP = 500


class Final(NamedTuple):
    board: int
    period: str
    revision: int
    kind: str
    starts_at: int
    ends_at: int
    first: int  # the stretch of the log that feeds it
    position: int
    issued_at: int
    total: int
    settings: str | None  # the board's, as JSON; null once the period is no longer kept
    changes: str | None


def add(sql: Sql, finals: Sequence[Final]) -> None:
    marks = ", ".join(f"${i + 1}" for i in range(len(Final._fields)))
    sql.change_each(f"INSERT INTO toprung.finals VALUES ({marks}) ON CONFLICT DO NOTHING", finals)


def find(sql: Sql, board: int, period: str, revision: int | None = None) -> Final | None:
    """By default, the latest revision."""
    query = "SELECT * FROM toprung.finals WHERE board = $1 AND period = $2 AND revision BETWEEN $3 AND $4"
    rows = sql.rows(f"{query} ORDER BY revision DESC LIMIT 1", board, period, revision or 1, revision or 2**31)
    return Final(*rows[0]) if rows else None


def closed_before(sql: Sql, board: int, position: int) -> set[str]:
    query = "SELECT period FROM toprung.finals WHERE board = $1 AND revision = 1 AND position < $2"
    return {period for (period,) in sql.rows(query, board, position)}


def newest(sql: Sql, board: int, kind: str | None, before: tuple[int, str], n: int, skip: int = 0) -> list[Final]:
    """The latest revisions of kept periods, by start and key, from the newest."""
    query = """
        SELECT * FROM toprung.finals AS f
        WHERE board = $1 AND (starts_at, period) < ($2, $3) AND $4 IN (kind, '') AND settings IS NOT NULL
        AND revision = (SELECT max(revision) FROM toprung.finals WHERE board = f.board AND period = f.period)
        ORDER BY starts_at DESC, period DESC LIMIT $5 OFFSET $6
    """
    return [Final(*row) for row in sql.rows(query, board, *before, kind or "", n, skip)]


def add_blocks(sql: Sql, blocks: Sequence[tuple[int, str, int, str, int, bytes]]) -> None:
    sql.change_each("INSERT INTO toprung.final_blocks VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING", blocks)


def forget(sql: Sql, board: int, period: str) -> None:
    """The rows stay, so that the period is known to be closed."""
    sql.change(
        "UPDATE toprung.finals SET settings = NULL, changes = NULL WHERE board = $1 AND period = $2", board, period
    )


def stored_after(sql: Sql, board: int, period: str) -> tuple[int, str] | None:
    """The next period that has blocks."""
    query = "SELECT board, period FROM toprung.final_blocks WHERE board = $1 AND period > $2 ORDER BY 1, 2 LIMIT 1"
    later = "SELECT board, period FROM toprung.final_blocks WHERE board > $1 ORDER BY 1, 2 LIMIT 1"
    return next(iter(sql.rows(query, board, period) or sql.rows(later, board)), None)


def is_forgotten(sql: Sql, board: int, period: str) -> bool:
    return (final := find(sql, board, period)) is not None and final.settings is None


def delete_some_blocks(sql: Sql, board: int, period: str) -> bool:
    """Say whether there may be more."""
    where = "FROM toprung.final_blocks WHERE board = $1 AND period = $2"
    some = f"(revision, segment, number) IN (SELECT revision, segment, number {where} LIMIT $3)"
    return len(sql.change(f"DELETE {where} AND {some} RETURNING 1", board, period, _DELETE_STEP)) == _DELETE_STEP


def overlapping(sql: Sql, board: int, first: int, last: int) -> list[Final]:
    """Every revision, kept or not, of the periods that hold any time from one to another."""
    query = "SELECT * FROM toprung.finals WHERE board = $1 AND starts_at <= $3 AND ends_at > $2"
    return [Final(*row) for row in sql.rows(f"{query} ORDER BY starts_at, period, revision", board, first, last)]


def segments(sql: Sql, final: Final) -> Iterator[str]:
    where = "(board, period, revision) = ($1, $2, $3) AND segment > $4"
    query, segment = f"SELECT segment FROM toprung.final_blocks WHERE {where} ORDER BY segment LIMIT 1", ""
    while found := sql.rows(query, *final[:3], segment):
        yield (segment := found[0][0])


def rewrite_block(transaction: Sql, address: Address, number: int, change: Callable[[bytes], bytes]) -> None:
    where = "WHERE (board, period, revision, segment, number) = ($1, $2, $3, $4, $5)"
    for (data,) in transaction.rows(f"SELECT data FROM toprung.final_blocks {where}", *address, number):
        transaction.change(f"UPDATE toprung.final_blocks SET data = $6 {where}", *address, number, change(data))
