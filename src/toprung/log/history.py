"""Reads of stored results by player."""

from collections.abc import Sequence
from typing import NamedTuple

from toprung.log.database import as_json, columns_of
from toprung.log.sqlite import SqliteLog
from toprung.model import limits
from toprung.roster import NOBODY


class Stored(NamedTuple):
    position: int
    previous: int
    board: int
    player: int
    match: str
    score: int
    finished_at: int
    received_at: int
    timeless: int
    attributes: str | None
    metadata: str | None
    flag: str | None


_FIELDS = ", ".join(Stored._fields)
_CHAIN = """
    WITH RECURSIVE chain (link, next, hits, steps) AS (
        SELECT position, previous, board = ?3, 1 FROM results WHERE position = ?1 AND player = ?2
        UNION ALL
        SELECT position, previous, hits + (board = ?3), steps + 1 FROM chain JOIN results ON position = next
        WHERE hits <= ?4 AND steps < ?5
    )
""" + columns_of(
    f"steps, {_FIELDS}",
    "chain CROSS JOIN results ON position = link LEFT JOIN flags USING (position) WHERE board = ?3 OR steps = ?5",
)
_AT_TIMES = columns_of(
    _FIELDS,
    """json_each(?) CROSS JOIN results ON finished_at = value->>1 AND player = value->>0
    LEFT JOIN flags USING (position) WHERE metadata IS NOT NULL AND board = ? AND flag IS NULL""",
)


def history(log: SqliteLog, board: int, player_id: str, start: int | None, n: int) -> tuple[list[Stored], int]:
    """Up to `n` of a player's results on a board, last received first, and the position to go on from, or 0."""
    player = log.players.roster.find(player_id)
    if player == NOBODY:
        return [], 0
    start = int(log.heads[player]) if start is None else start
    steps, *columns = log.database.columns(_CHAIN, start, player, board, n, limits.HISTORY_SCAN)
    rows = sorted(map(Stored, *columns), reverse=True)
    # The walk goes one step past the page: to one more hit, or to the row at which it gave up.
    resume = rows.pop().position if len(rows) > n or (rows and max(steps) == limits.HISTORY_SCAN) else 0
    return rows, resume


def with_metadata(log: SqliteLog, board: int, player_ids: Sequence[str], times: list[int]) -> list[list[Stored]]:
    """For each player, their counted results that have metadata and finished at the given time."""
    players = log.players.roster.find_many(player_ids).tolist()
    found: dict[int, list[Stored]] = {player: [] for player in players}
    for row in map(Stored, *log.database.columns(_AT_TIMES, as_json(list(zip(players, times, strict=True))), board)):
        found[row.player].append(row)
    return [found[player] for player in players]
