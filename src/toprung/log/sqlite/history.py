"""Reads of stored results by player."""

from collections.abc import Callable, Sequence
from operator import attrgetter

from toprung.log import annexes
from toprung.log.interface import Sql
from toprung.log.records import Played, Stored, ints
from toprung.log.sqlite import trimming
from toprung.log.sqlite.database import Database, columns_of
from toprung.model import limits
from toprung.native.jit import Ints
from toprung.roster import NOBODY, Roster

_Blocks = Callable[[int, Ints, str], list[list[int]]]  # the stretches of the log that may hold a recent result
_FIELDS, _PLAYED = ", ".join(Stored._fields), ", ".join(Played.__struct_fields__)
_IS_HIT = f"(board = coalesce(?3, board) AND board != {trimming.STUB})"
_PAGE = f"""
    WITH RECURSIVE chain (link, next, hits, steps) AS (
        SELECT position, previous, {_IS_HIT}, 1 FROM results WHERE position = ?1 AND player = ?2
        UNION ALL
        SELECT position, previous, hits + {_IS_HIT}, steps + 1 FROM chain JOIN results ON position = next
        WHERE hits <= ?4 AND steps < ?5
    )
""" + columns_of(f"steps, {_FIELDS}", f"chain CROSS JOIN results ON position = link WHERE {_IS_HIT} OR steps = ?5")


def _chains(fields: str) -> str:
    """The table `chain`, of the rows that lead back from some positions."""
    return f"""
        WITH RECURSIVE chain (next, {fields}) AS (
            SELECT previous, {fields} FROM json_each(?) CROSS JOIN results ON position = value
            UNION ALL
            SELECT previous, r.{fields.replace(", ", ", r.")} FROM chain JOIN results AS r ON r.position = next
        )
    """


_OF_PLAYERS = _chains(_PLAYED) + columns_of(_PLAYED, "chain")
_IN_MATCH = columns_of(
    _PLAYED,
    """json_each(?) AS block CROSS JOIN results ON position BETWEEN block.value->>0 AND block.value->>1
    WHERE (board, player, match) = (?, ?, ?)""",
)
_BOARDS = _chains("board, player") + columns_of("board, player", "(SELECT DISTINCT board, player FROM chain)")
_AT_TIMES = columns_of(
    f"key, {_FIELDS}",
    """json_each(?) CROSS JOIN results ON finished_at = value->>1 AND player = value->>0
    WHERE metadata IS NOT NULL AND board = ?""",
)
_AT = columns_of(_PLAYED, f"json_each(?) CROSS JOIN results ON position = value WHERE board != {trimming.STUB}")
_TEXTS = columns_of("position, match, metadata", "results WHERE board = ? AND position >= ? AND position < ?")
_OLDEST = columns_of(
    _PLAYED, f"(SELECT * FROM results WHERE position > ? AND board != {trimming.STUB} ORDER BY position LIMIT ?)"
)


class SqliteHistory:
    def __init__(self, database: Database, roster: Roster, heads: Ints, blocks_of: _Blocks) -> None:
        self._database, self._roster, self._heads, self._blocks_of = database, roster, heads, blocks_of

    def page(self, board: int | None, player_id: str, start: int | None, n: int) -> tuple[list[Stored], int]:
        player = self._roster.find(player_id)
        if player == NOBODY:
            return [], 0
        start = int(self._heads[player]) if start is None else start
        steps, *columns = self._database.columns(_PAGE, start, player, board, n, limits.HISTORY_SCAN)
        rows = sorted(map(Stored, *columns, strict=True), reverse=True)
        # The walk goes one step past the page: to one more hit, or to the row at which it gave up.
        resume = rows.pop().position if len(rows) > n or (rows and max(steps) == limits.HISTORY_SCAN) else 0
        return rows, resume

    def with_metadata(self, board: int, times: dict[str, int]) -> list[tuple[str, Stored]]:
        player_ids = list(times)
        wanted = list(zip(self._roster.find_many(player_ids).tolist(), times.values(), strict=True))
        indexes, *columns = self._database.columns(_AT_TIMES, wanted, board)
        return [(player_ids[i], row) for i, row in zip(indexes, map(Stored, *columns, strict=True), strict=True)]

    def of_players(self, player_ids: Sequence[str]) -> list[Played]:
        """With their stubs, which are on no board."""
        return sorted(self._played(_OF_PLAYERS, self._heads_of(player_ids)), key=attrgetter("position"))

    def in_match(self, board: int, player_id: str, match: str) -> list[Played]:
        players = self._roster.find_many([player_id])
        return self._played(_IN_MATCH, self._blocks_of(board, players, match), board, int(players[0]), match)

    def boards(self, player_ids: Sequence[str]) -> list[tuple[int, str]]:
        boards, players = self._database.columns(_BOARDS, self._heads_of(player_ids))
        return list(zip(boards, self._roster.ids(ints(players)), strict=True))

    def _heads_of(self, player_ids: Sequence[str]) -> list[int]:
        players = self._roster.find_many(player_ids)
        return list(self._heads[players[players != NOBODY]].tolist())

    def at(self, positions: list[int]) -> list[Played]:
        return self._played(_AT, positions)

    def oldest(self, after: int, n: int) -> list[Played]:
        return self._played(_OLDEST, after, n)

    def texts(self, board: int, start: int, stop: int) -> dict[int, tuple[str, str | None]]:
        positions, *texts = self._database.columns(_TEXTS, board, start, stop)
        return dict(zip(positions, zip(*texts, strict=True), strict=True))

    def _played(self, query: str, *parameters: object) -> list[Played]:
        positions, boards, players, *rest = self._database.columns(query, *parameters)
        return list(map(Played, positions, boards, self._roster.ids(ints(players)), *rest, strict=True))

    def delete(self, transaction: Sql, positions: list[int]) -> None:
        trimming.delete(transaction, positions)
        annexes.delete(transaction, positions)
