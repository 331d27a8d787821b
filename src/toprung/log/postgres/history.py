"""Reads of stored results by player."""

from toprung.log import flags
from toprung.log.interface import Sql
from toprung.log.postgres import identities
from toprung.log.postgres.database import Database
from toprung.log.records import Old, Stored
from toprung.model.scores import HIGHEST

_FIELDS = ", ".join(Stored._fields)
# The index alone puts a player's positions in order, so only the page's rows are fetched.
_PAGE = f"""
    SELECT found.* FROM (
        SELECT position AS at FROM toprung.results WHERE identity BETWEEN $1 AND $2 AND position + 0 <= $3
        ORDER BY position + 0 DESC OFFSET 0
    ) AS theirs, LATERAL (
        SELECT {_FIELDS} FROM toprung.results LEFT JOIN toprung.flags USING (position)
        WHERE position = at AND board = $4 AND player = $5 OFFSET 0
    ) AS found LIMIT $6
"""
_AT_TIMES = f"""
    SELECT player, {_FIELDS} FROM unnest($1::text[], $2::bigint[]) AS wanted (player, finished_at)
    JOIN toprung.results USING (player, finished_at) LEFT JOIN toprung.flags USING (position)
    WHERE metadata IS NOT NULL AND board = $3 AND flag IS NULL
"""
_OLDEST = f"""
    SELECT {", ".join(Old._fields)} FROM toprung.results LEFT JOIN toprung.flags USING (position)
    WHERE position > $1 ORDER BY position LIMIT $2
"""


class PostgresHistory:
    def __init__(self, database: Database) -> None:
        self._database = database

    def page(self, board: int, player_id: str, start: int | None, n: int) -> tuple[list[Stored], int]:
        span = identities.span(self._database.seed, board, player_id)
        rows = [Stored(*row) for row in self._database.rows(_PAGE, *span, start or HIGHEST, board, player_id, n + 1)]
        return rows[:n], rows[n].position if len(rows) > n else 0

    def with_metadata(self, board: int, times: dict[str, int]) -> list[tuple[str, Stored]]:
        rows = self._database.rows(_AT_TIMES, list(times), list(times.values()), board)
        return [(player_id, Stored(*row)) for player_id, *row in rows]

    def oldest(self, after: int, n: int) -> list[Old]:
        return [Old(*row) for row in self._database.rows(_OLDEST, after, n)]

    def delete(self, transaction: Sql, positions: list[int]) -> None:
        transaction.change("DELETE FROM toprung.results WHERE position = ANY ($1::bigint[])", positions)
        flags.remove(transaction, positions)
