"""Finds results by match or time with no index on either: times of arrival rise, so the log's start is passed over."""

import bisect
from collections.abc import Iterator

from toprung.log.interface import Sql
from toprung.model.periods import Span

_STEP = 200_000


def results(sql: Sql, board: int, arrived_since: int, end: int, during: Span, match: str | None) -> Iterator[list[int]]:
    """The positions, a stretch of the log at a time."""

    def has_arrived(position: int) -> bool:
        query = "SELECT received_at FROM toprung.results WHERE position >= $1 ORDER BY position LIMIT 1"
        return all(time >= arrived_since for (time,) in sql.rows(query, position))

    query = """
        SELECT position FROM toprung.results WHERE position >= $1 AND position < $2 AND board = $3
        AND finished_at >= $4 AND finished_at < $5 AND $6 IN (match, '')
    """
    for start in range(bisect.bisect_left(range(end + 1), True, board, key=has_arrived), end + 1, _STEP):
        yield [position for (position,) in sql.rows(query, start, start + _STEP, board, *during, match or "")]
