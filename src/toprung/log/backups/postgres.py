"""A database's side of a backup. Each way is one transaction."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager

import psycopg

from toprung.log.backups.tables import CONDITIONS, TABLES, Piece
from toprung.log.postgres.database import MIGRATIONS, Connection, connect, format_of, migrate, reported, settings_in
from toprung.log.postgres.identities import identify
from toprung.log.records import ints
from toprung.model.errors import DataError

_OWN_COLUMNS = "identity", "version"
# A reader that is slow to take the bytes must not meet a limit that was meant for the nodes' own short statements.
_NO_LIMITS = "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0"
_INDEXES = """
    SELECT indexname, indexdef FROM pg_indexes WHERE schemaname = 'toprung' AND indexdef NOT LIKE 'CREATE UNIQUE %'
"""
_SET_HEAD = """
    UPDATE toprung.head SET (position, stamp) = (
        (SELECT position, received_at FROM toprung.results ORDER BY 1 DESC LIMIT 1) UNION ALL
        (SELECT position, received_at FROM toprung.events ORDER BY 1 DESC LIMIT 1) UNION ALL
        SELECT 0, 0 ORDER BY 1 DESC LIMIT 1
    ), last_event = (SELECT coalesce(max(position), 0) FROM toprung.events)
"""


class PostgresStore:
    def __init__(self, url: str) -> None:
        self._settings = settings_in(url)

    @contextmanager
    def _transaction(self, mode: str) -> Iterator[Connection]:
        with reported(), connect(self._settings) as connection, connection.transaction():
            connection.execute(f"SET TRANSACTION {mode}; {_NO_LIMITS}")
            yield connection

    def read(self) -> Generator[Piece]:
        with self._transaction("ISOLATION LEVEL REPEATABLE READ, READ ONLY") as connection:
            if format_of(connection) < len(MIGRATIONS):
                raise DataError("the database holds no data of this Toprung release")
            for table, step in TABLES.items():
                names = [name for name in _types(connection, table) if name not in _OWN_COLUMNS]
                query = f"SELECT {', '.join(names)} FROM toprung.{table} WHERE {CONDITIONS.get(table, 'true')}"
                with psycopg.ServerCursor(connection, "backup") as cursor:
                    cursor.execute(f"{query} ORDER BY 1", binary=True)
                    while rows := cursor.fetchmany(step):
                        yield Piece(table, dict(zip(names, map(list, zip(*rows, strict=True)), strict=True)))

    def write(self, pieces: Iterable[Piece]) -> None:
        """A node that starts meanwhile waits for the lock that migrating takes."""
        with self._transaction("ISOLATION LEVEL READ COMMITTED") as connection:
            if migrate(connection):
                raise DataError("the database already holds Toprung data; restore into a new one")
            indexes, seed = connection.execute(_INDEXES).fetchall(), 0
            for name, _ in indexes:  # they are built much faster at the end
                connection.execute(f"DROP INDEX toprung.{name}")
            connection.execute("DELETE FROM toprung.trims")
            for piece in pieces:
                if piece.table == "installation":
                    (seed,) = piece.in_order(["seed"])[0]
                    connection.execute("UPDATE toprung.installation SET seed = $1", [seed])
                else:
                    _copy(connection, piece, seed)
            for statement in *(definition for _, definition in indexes), _SET_HEAD:
                connection.execute(statement)
            connection.execute(f"ANALYZE {', '.join(f'toprung.{table}' for table in TABLES)}")


def _copy(connection: Connection, piece: Piece, seed: int) -> None:
    columns, types = piece.columns, _types(connection, piece.table)
    if piece.table == "results":
        columns["identity"] = identify(seed, ints(columns["board"]), columns["player"], columns["match"]).tolist()
        columns["timeless"] = list(map(bool, columns["timeless"]))
    with connection.cursor().copy(f"COPY toprung.{piece.table} FROM STDIN (FORMAT BINARY)") as copy:
        copy.set_types(list(types.values()))
        for row in zip(*piece.in_order(list(types)), strict=True):
            copy.write_row(row)


def _types(connection: Connection, table: str) -> dict[str, int]:
    described = connection.execute(f"SELECT * FROM toprung.{table} LIMIT 0").description or []
    return {column.name: column.type_code for column in described}
