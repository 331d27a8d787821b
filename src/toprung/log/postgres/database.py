"""Connections to PostgreSQL. Every statement stands alone, so a pooler may hand each to another session."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.resources import files
from typing import Any

import msgspec
import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from toprung.log.interface import Sql
from toprung.model.errors import DataError, Invalid, Unavailable

Connection = psycopg.Connection[Any]

# A server that has gone silent is given up in seconds. The URL can set each of these otherwise.
_DEFAULTS = {
    "application_name": "toprung",
    "connect_timeout": 3,
    "keepalives_idle": 2,
    "keepalives_interval": 1,
    "keepalives_count": 3,
    "tcp_user_timeout": 5000,
    "target_session_attrs": "read-write",
}
_CONNECTIONS = 8
_FOLDER = files(__package__).joinpath("migrations")
MIGRATIONS = [path.read_text() for path in sorted(_FOLDER.iterdir(), key=lambda path: path.name)]
_MIGRATION_LOCK = int.from_bytes(b"toprung")


@contextmanager
def reported() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        problem = f"failed with {type(error).__name__}" if error.sqlstate else "cannot be reached"
        raise Unavailable(f"PostgreSQL {problem}") from error  # the cause names hosts, and is not for callers


def settings_in(url: str) -> dict[str, Any]:
    try:
        return _DEFAULTS | conninfo_to_dict(url) | {"client_encoding": "UTF8"}
    except psycopg.Error:  # its message would quote the password
        raise Invalid("the database must be a URL such as postgresql://user@host/name") from None


def connect(settings: dict[str, Any]) -> Connection:
    return psycopg.connect(autocommit=True, cursor_factory=psycopg.RawCursor, **settings)


def array(values: Sequence[int | None]) -> str:
    """An array literal. psycopg would take longer to write these than PostgreSQL takes to store them."""
    return f"{{{msgspec.json.encode(values).decode()[1:-1]}}}"


def columns_of(names: Sequence[str], query: str) -> str:
    """A query for `Database.columns`, which is several times as quick as fetching rows."""
    arrays = ", ".join(f"array_to_json(array_agg({name}))::text" for name in names)
    return f"SELECT {arrays} FROM ({query}) AS found ({', '.join(names)})"


class Session:
    """`Sql` on one connection."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def rows(self, query: str, *parameters: Any) -> Sequence[Any]:
        values = [array(it) if type(it) is list and it and type(it[0]) is int else it for it in parameters]
        # A plan for a list that is kept from when the table was small would go on reading all of it.
        cursor = self._connection.execute(query, values, binary=True, prepare=False if "ANY ($" in query else None)
        return cursor.fetchall() if cursor.rownumber is not None else []

    def change(self, statement: str, *parameters: Any) -> Sequence[Any]:
        return self.rows(statement, *parameters)

    def change_each(self, statement: str, parameters: Sequence[Sequence[Any]]) -> None:
        if parameters:
            self._connection.cursor().executemany(statement, parameters)

    def atomically(self) -> AbstractContextManager[Sql]:
        return nullcontext(self)


class Database:
    def __init__(self, url: str) -> None:
        self._settings = settings_in(url)
        self._idle: list[Connection] = []
        self._slots = threading.Semaphore(_CONNECTIONS)
        self._is_open = True
        self.breaks = 0  # how many connections have broken
        with reported(), self.connect() as connection, connection.transaction():
            migrate(connection)
            self.seed: int = connection.execute("SELECT seed FROM toprung.installation").fetchall()[0][0]

    def connect(self) -> Connection:
        """A connection of the caller's own."""
        if not self._is_open:
            raise Unavailable("Toprung is closed")
        return connect(self._settings)

    @contextmanager
    def borrowed(self) -> Iterator[Connection]:
        """psycopg's pool would make callers wait while the server is down; here they are refused at once."""
        with self._slots, reported():
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self.connect()
            try:
                yield connection
            finally:
                if self._is_open and connection.pgconn.transaction_status == TransactionStatus.IDLE:
                    self._idle.append(connection)
                else:
                    connection.close()
                    self.breaks += 1
                    self._close_idle()  # whatever broke this one has likely broken them too

    def rows(self, query: str, *parameters: Any) -> Sequence[Any]:
        with self.borrowed() as connection:
            return Session(connection).rows(query, *parameters)

    def change(self, statement: str, *parameters: Any) -> Sequence[Any]:
        return self.rows(statement, *parameters)  # triggers see to it that the commit is synced

    def change_each(self, statement: str, parameters: Sequence[Sequence[Any]]) -> None:
        with self.atomically() as transaction:
            transaction.change_each(statement, parameters)

    def columns(self, query: str, *parameters: Any) -> list[list[Any]]:
        return [msgspec.json.decode(column or "[]") for column in self.rows(query, *parameters)[0]]

    @contextmanager
    def atomically(self) -> Iterator[Sql]:
        with self.borrowed() as connection, connection.transaction():
            yield Session(connection)

    def _close_idle(self) -> None:
        idle, self._idle = self._idle, []
        for connection in idle:
            connection.close()

    def close(self) -> None:
        self._is_open = False
        self._close_idle()


def format_of(connection: Connection) -> int:
    """0 for a database that has not been set up. One from a newer release is refused."""
    exists = connection.execute("SELECT FROM pg_tables WHERE (schemaname, tablename) = ('toprung', 'installation')")
    version = exists.rowcount and connection.execute("SELECT version FROM toprung.installation").fetchall()[0][0]
    if version > len(MIGRATIONS):
        raise DataError(f"the database has format {version}, from a newer Toprung; this one reads {len(MIGRATIONS)}")
    return int(version)


def migrate(connection: Connection) -> int:
    """Within a transaction. Return the format that it had."""
    if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
        raise DataError(f"the database must have the encoding UTF8, not {encoding}")
    connection.execute("SELECT pg_advisory_xact_lock($1)", [_MIGRATION_LOCK])
    version = format_of(connection)
    for number, script in enumerate(MIGRATIONS[version:], version + 1):
        try:
            connection.execute(script)
        except psycopg.ProgrammingError as error:
            raise DataError(f"cannot set up the schema toprung: {error.diag.message_primary}") from None
        connection.execute("UPDATE toprung.installation SET version = $1", [number])
    return version
