"""Reads of stored results by player."""

from collections.abc import Sequence
from operator import attrgetter

from toprung.log import annexes
from toprung.log.interface import Sql
from toprung.log.postgres import identities
from toprung.log.postgres.database import Database, columns_of
from toprung.log.records import Played, Stored, ints
from toprung.model.scores import HIGHEST

_FIELDS, _PLAYED = ", ".join(Stored._fields), Played.__struct_fields__
# The index alone puts a player's positions in order, so only the page's rows are fetched.
_PAGE = f"""
    SELECT found.* FROM (
        SELECT position AS at FROM toprung.results WHERE identity BETWEEN $1 AND $2 AND position + 0 <= $3
        ORDER BY position + 0 DESC OFFSET 0
    ) AS theirs, LATERAL (
        SELECT {_FIELDS} FROM toprung.results
        WHERE position = at AND board = coalesce($4::bigint, board) AND player = $5 OFFSET 0
    ) AS found LIMIT $6
"""
_AT_TIMES = f"""
    SELECT player, {_FIELDS} FROM unnest($1::text[], $2::bigint[]) AS wanted (player, finished_at)
    JOIN toprung.results USING (player, finished_at) WHERE metadata IS NOT NULL AND board = $3
"""
_SELECT = f"SELECT {', '.join(_PLAYED)} FROM toprung.results"
_THEIRS = r"""
    unnest($1::bigint[], $2::bigint[], string_to_array($3, E'\n')) AS wanted (low, high, id),
    LATERAL (SELECT * FROM toprung.results WHERE identity BETWEEN low AND high AND player = id OFFSET 0) AS theirs
"""
_OF_PLAYERS = columns_of(_PLAYED, f"SELECT {', '.join(_PLAYED)} FROM {_THEIRS}")
_IN_MATCH = columns_of(_PLAYED, f"{_SELECT} WHERE (identity, board, player, match) = ($1, $2, $3, $4)")
_AT = columns_of(_PLAYED, f"{_SELECT} WHERE position = ANY ($1)")
_TEXTS = columns_of(
    ["position", "match", "metadata"],
    "SELECT position, match, metadata FROM toprung.results WHERE board = $1 AND position >= $2 AND position < $3",
)
_OLDEST = columns_of(_PLAYED, f"{_SELECT} WHERE position > $1 ORDER BY position LIMIT $2")


class PostgresHistory:
    def __init__(self, database: Database) -> None:
        self._database = database

    def page(self, board: int | None, player_id: str, start: int | None, n: int) -> tuple[list[Stored], int]:
        span = identities.span(self._database.seed, board, player_id)
        rows = [Stored(*row) for row in self._database.rows(_PAGE, *span, start or HIGHEST, board, player_id, n + 1)]
        return rows[:n], rows[n].position if len(rows) > n else 0

    def with_metadata(self, board: int, times: dict[str, int]) -> list[tuple[str, Stored]]:
        rows = self._database.rows(_AT_TIMES, list(times), list(times.values()), board)
        return [(player_id, Stored(*row)) for player_id, *row in rows]

    def of_players(self, player_ids: Sequence[str]) -> list[Played]:
        return sorted(self._played(_OF_PLAYERS, *self._spans(player_ids)), key=attrgetter("position"))

    def in_match(self, board: int, player_id: str, match: str) -> list[Played]:
        identity = identities.identify(self._database.seed, ints([board]), [player_id], [match]).item()
        return self._played(_IN_MATCH, identity, board, player_id, match)

    def boards(self, player_ids: Sequence[str]) -> list[tuple[int, str]]:
        return list(self._database.rows(f"SELECT DISTINCT board, player FROM {_THEIRS}", *self._spans(player_ids)))

    def _spans(self, player_ids: Sequence[str]) -> tuple[list[int], list[int], str]:
        spans = [identities.span(self._database.seed, None, player_id) for player_id in player_ids]
        return [low for low, _ in spans], [high for _, high in spans], "\n".join(player_ids)

    def at(self, positions: list[int]) -> list[Played]:
        return self._played(_AT, positions)

    def oldest(self, after: int, n: int) -> list[Played]:
        return self._played(_OLDEST, after, n)

    def texts(self, board: int, start: int, stop: int) -> dict[int, tuple[str, str | None]]:
        positions, *texts = self._database.columns(_TEXTS, board, start, stop)
        return dict(zip(positions, zip(*texts, strict=True), strict=True))

    def _played(self, query: str, *parameters: object) -> list[Played]:
        return list(map(Played, *self._database.columns(query, *parameters), strict=True))

    def delete(self, transaction: Sql, positions: list[int]) -> None:
        transaction.change("DELETE FROM toprung.results WHERE position = ANY ($1)", positions)
        annexes.delete(transaction, positions)
