"""Marks on results that are left uncounted, so that a replay under any settings decides the same."""

from toprung.log.interface import Sql

OVERFLOW = "overflow"


def add(sql: Sql, positions: list[int], flag: str) -> None:
    """Every node that counts a result comes to the same flag, so each may set it."""
    statement = "INSERT INTO toprung.flags VALUES ($1, $2) ON CONFLICT DO NOTHING"
    sql.change_each(statement, [(position, flag) for position in positions])


def remove(sql: Sql, positions: list[int]) -> None:
    flagged = set(between(sql, positions[0] - 1, positions[-1])).intersection(positions)
    sql.change_each("DELETE FROM toprung.flags WHERE position = $1", [(position,) for position in flagged])


def between(sql: Sql, after: int, until: int) -> list[int]:
    query = "SELECT position FROM toprung.flags WHERE position > $1 AND position <= $2"
    return [position for (position,) in sql.rows(query, after, until)]
