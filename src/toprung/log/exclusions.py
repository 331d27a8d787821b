"""Why a stored result does not count, and over which stretch of the log, so that any replay decides the same.

One whose `since` is the result's own position kept it from being counted when it arrived.
"""

from collections.abc import Sequence

from toprung.log.interface import FOR_GOOD, Sql

OVERFLOW, VOID = "overflow", "void"
HELD, UNVERIFIED = "held", "unverified"  # for a moderator; for a verifier
BANNED = "banned"  # on arrival only: afterwards the ban itself decides

_INSERT = "INSERT INTO toprung.exclusions VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING"


def add_on_arrival(sql: Sql, causes: Sequence[tuple[int, str]]) -> None:
    """Every node that counts a result finds the same overflow, so each may add it."""
    sql.change_each(_INSERT, [(at, cause, at, at if cause == BANNED else FOR_GOOD, None) for at, cause in causes])


def void(transaction: Sql, positions: list[int], event: int, void_id: str) -> None:
    values = f"position, '{VOID}', $2, {FOR_GOOD}, $3 FROM toprung.results WHERE position = ANY ($1)"
    transaction.change(f"INSERT INTO toprung.exclusions SELECT {values}", positions, event, void_id)


def undo(transaction: Sql, positions: list[int], event: int, void_id: str) -> None:
    where = f"position = ANY ($1) AND void_id = $3 AND until = {FOR_GOOD}"
    transaction.change(f"UPDATE toprung.exclusions SET until = $2 WHERE {where}", positions, event, void_id)


def lift(transaction: Sql, positions: list[int], causes: list[str], event: int) -> None:
    where = f"position = ANY ($1) AND cause = ANY ($2) AND until = {FOR_GOOD}"
    transaction.change(f"UPDATE toprung.exclusions SET until = $3 WHERE {where}", positions, causes, event)


def on_arrival(sql: Sql, first: int, last: int) -> dict[int, str]:
    query = "SELECT position, cause FROM toprung.exclusions WHERE position BETWEEN $1 AND $2 AND since = position"
    return dict(sql.rows(query, first, last))


def among(sql: Sql, positions: list[int], as_of: int = FOR_GOOD - 1) -> dict[int, str]:
    """Those that do not count at a later position of the log. Of several causes, a void is told first."""
    query = "SELECT position, cause FROM toprung.exclusions WHERE position = ANY ($1) AND since <= $2 AND until > $2"
    return dict(sql.rows(f"{query} ORDER BY cause", positions, as_of)) if positions else {}


def between(sql: Sql, first: int, last: int, as_of: int) -> list[int]:
    query = "SELECT position FROM toprung.exclusions WHERE position BETWEEN $1 AND $2 AND since <= $3 AND until > $3"
    return [position for (position,) in sql.rows(query, first, last, as_of)]


def voided_by(sql: Sql, void_id: str) -> dict[int, bool]:
    """Its results, and whether each is still void by it."""
    return dict(sql.rows(f"SELECT position, until = {FOR_GOOD} FROM toprung.exclusions WHERE void_id = $1", void_id))


def latest(sql: Sql, positions: list[int]) -> int:
    """The position from which the last of these was excluded."""
    query = "SELECT coalesce(max(since), 0) FROM toprung.exclusions WHERE position = ANY ($1)"
    return int(sql.rows(query, positions)[0][0])
