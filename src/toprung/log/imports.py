"""The imports that are running. Closing waits for them, but not for one whose importer has died."""

from toprung.log.interface import Sql
from toprung.model import limits
from toprung.model.times import SECOND


def renew(sql: Sql, board: int, name: str, now: int) -> None:
    upsert = "INSERT INTO toprung.imports VALUES ($1, $2, $3) ON CONFLICT (board, name) DO UPDATE SET expires_at = $3"
    sql.change(upsert, board, name, now + limits.IMPORT_SECONDS * SECOND)


def end(sql: Sql, board: int, name: str, now: int) -> None:
    sql.change("DELETE FROM toprung.imports WHERE (board = $1 AND name = $2) OR expires_at < $3", board, name, now)


def boards(sql: Sql, now: int) -> set[int]:
    return {board for (board,) in sql.rows("SELECT board FROM toprung.imports WHERE expires_at >= $1", now)}
