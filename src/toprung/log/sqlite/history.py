"""Reads of stored results by player."""

from toprung.log import flags
from toprung.log.interface import Sql
from toprung.log.records import Old, Stored, ints
from toprung.log.sqlite import trimming
from toprung.log.sqlite.database import Database, as_json, columns_of
from toprung.model import limits
from toprung.native.jit import Ints
from toprung.roster import NOBODY, Roster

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
    f"key, {_FIELDS}",
    """json_each(?) CROSS JOIN results ON finished_at = value->>1 AND player = value->>0
    LEFT JOIN flags USING (position) WHERE metadata IS NOT NULL AND board = ? AND flag IS NULL""",
)
_OLDEST = columns_of(
    ", ".join(Old._fields),
    f"""(SELECT * FROM results LEFT JOIN flags USING (position)
    WHERE position > ? AND board != {trimming.STUB} ORDER BY position LIMIT ?)""",
)


class SqliteHistory:
    def __init__(self, database: Database, roster: Roster, heads: Ints) -> None:
        self._database, self._roster, self._heads = database, roster, heads

    def page(self, board: int, player_id: str, start: int | None, n: int) -> tuple[list[Stored], int]:
        player = self._roster.find(player_id)
        if player == NOBODY:
            return [], 0
        start = int(self._heads[player]) if start is None else start
        steps, *columns = self._database.columns(_CHAIN, start, player, board, n, limits.HISTORY_SCAN)
        rows = sorted(map(Stored, *columns), reverse=True)
        # The walk goes one step past the page: to one more hit, or to the row at which it gave up.
        resume = rows.pop().position if len(rows) > n or (rows and max(steps) == limits.HISTORY_SCAN) else 0
        return rows, resume

    def with_metadata(self, board: int, times: dict[str, int]) -> list[tuple[str, Stored]]:
        player_ids = list(times)
        wanted = list(zip(self._roster.find_many(player_ids).tolist(), times.values(), strict=True))
        indexes, *columns = self._database.columns(_AT_TIMES, as_json(wanted), board)
        return [(player_ids[i], row) for i, row in zip(indexes, map(Stored, *columns), strict=True)]

    def oldest(self, after: int, n: int) -> list[Old]:
        positions, boards, players, *rest = self._database.columns(_OLDEST, after, n)
        return list(map(Old, positions, boards, self._roster.ids(ints(players)), *rest))

    def delete(self, transaction: Sql, positions: list[int]) -> None:
        trimming.delete(transaction, positions)
        flags.remove(transaction, positions)
