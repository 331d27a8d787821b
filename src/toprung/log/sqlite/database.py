"""One SQLite file: a connection for writing, and a pool for readers.

APSW gives up the GIL at every step of a statement, and getting it back from a busy thread is slow. So many rows
go in with one statement, and come out in one step, as a JSON value for each column.
"""

import re
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import apsw
import msgspec

from toprung.log.interface import Sql
from toprung.log.sqlite import damage
from toprung.log.sqlite.schema import APPLICATION_ID, MIGRATIONS
from toprung.model.errors import DataError, Unavailable

_MOST_ROWS = 512  # APSW does not cache a statement of more than 16 kB
_BUSY_MS = 5000
_EMPTYING_MS, _EMPTYING_TRIES = 20, 15
_PRAGMAS = (
    "synchronous = FULL",
    "fullfsync = ON",
    "checkpoint_fullfsync = ON",
    f"busy_timeout = {_BUSY_MS}",
    "secure_delete = ON",
)
_END = "SELECT max(coalesce((SELECT max(position) FROM results), 0), coalesce((SELECT max(position) FROM events), 0))"


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def columns_of(names: str, source: str) -> str:
    """A query for `Database.columns`: the comma-separated `names`, selected from `source`."""
    return f"SELECT {', '.join(f'json_group_array({name})' for name in names.split(', '))} FROM {source}"


def insert(connection: apsw.Connection, table: str, columns: Sequence[Sequence[Any]], verb: str = "INSERT") -> None:
    """Insert rows in runs whose lengths are powers of two, so that few statements need preparing."""
    width, left = len(columns), len(columns[0])
    values: list[Any] = [None] * (width * left)
    for i, column in enumerate(columns):
        values[i::width] = column
    start = 0
    while left:
        count = min(1 << left.bit_length() - 1, _MOST_ROWS)
        connection.execute(_insertion(verb, table, width, count), values[start : start + width * count])
        start, left = start + width * count, left - count


@cache
def _insertion(verb: str, table: str, width: int, count: int) -> str:
    return f"{verb} INTO {table} VALUES " + ",".join([f"({','.join('?' * width)})"] * count)


@lru_cache(maxsize=256)
def _in_dialect(query: str) -> str:
    query = re.sub(r"= ANY \((\$\d+)\)", r"IN (SELECT value FROM json_each(\1))", query)
    return query.replace("toprung.", "").replace("$", "?")


def _run(connection: apsw.Connection, query: str, parameters: Sequence[Any]) -> Sequence[Any]:
    values = [as_json(it) if type(it) is list else it for it in parameters]
    return connection.execute(_in_dialect(query), values).fetchall()


class Session:
    """`Sql` on the connection for writing, within a transaction."""

    def __init__(self, connection: apsw.Connection) -> None:
        self._connection = connection

    def rows(self, query: str, *parameters: Any) -> Sequence[Any]:
        return _run(self._connection, query, parameters)

    def change(self, statement: str, *parameters: Any) -> Sequence[Any]:
        return self.rows(statement, *parameters)

    def change_each(self, statement: str, parameters: Sequence[Sequence[Any]]) -> None:
        self._connection.executemany(_in_dialect(statement), parameters)

    def atomically(self) -> AbstractContextManager[Sql]:
        return nullcontext(self)


def _check_format(connection: apsw.Connection, path: Path) -> int:
    """Return its version. Another format need not have our checksums, so they wait until it is known."""
    connection.pragma("checksum_verification", "off")
    version: int = connection.pragma("user_version")
    is_empty = not connection.pragma("schema_version")
    if not is_empty and connection.pragma("application_id") != APPLICATION_ID:
        raise DataError(f"{path} is not a Toprung log")
    if version > len(MIGRATIONS):
        raise DataError(f"{path} has format {version}, from a newer Toprung; this one reads {len(MIGRATIONS)}")
    if is_empty:
        connection.reserve_bytes(reserve=damage.CHECKSUM_BYTES)
    if connection.pragma("checksum_verification", "on") != "1" and not is_empty:
        raise DataError(f"cannot open {path}: {damage.damaged('its pages have no checksums')}")
    connection.release_memory()  # so that the first page is read again, and checked
    return version


def _reader_of(path: Path | str) -> apsw.Connection:
    reader = apsw.Connection(str(path), apsw.SQLITE_OPEN_READONLY)
    reader.set_busy_timeout(_BUSY_MS)
    return reader


@contextmanager
def snapshot(path: Path) -> Iterator[apsw.Connection]:
    """The log at one moment, checked as a start would check it. Whoever holds it goes on writing."""
    damage.use_checksums()
    try:
        witness = damage.Witness(path)  # first, so that it cannot lead
        with closing(_reader_of(path)) as connection:
            if _check_format(connection, path) < len(MIGRATIONS):
                raise DataError(f"{path} is not set up for this release; start Toprung on it first")
            damage.check_last_page(path, connection.pragma("page_size"))
            connection.execute("BEGIN")
            witness.check(connection.execute(_END).get)
            yield connection
    except (apsw.Error, OSError, UnicodeError) as error:
        raise Unavailable(f"{path} cannot be read: {damage.explain(error)}") from error


class Database:
    def __init__(self, path: Path) -> None:
        self._path = str(path)
        self._writing = threading.Lock()
        self._readers: list[apsw.Connection] = []
        damage.use_checksums()
        try:
            self.witness = damage.Witness(path)
            if not (path.exists() and path.stat().st_size):
                self.witness.check(0)  # before SQLite, which deletes the write-ahead log of an empty file
                path.touch(0o600)
            self._writer = apsw.Connection(self._path)
            self._writer.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)  # a log that is refused stays as it is
            version = _check_format(self._writer, path)
            damage.fill_last_page(path, self._writer.pragma("page_size"))
            self._migrate(version)
            self.seed: int = self._writer.execute("SELECT seed FROM installation").get
            self.witness.check(self._writer.execute(_END).get)
        except (apsw.Error, OSError) as error:
            raise DataError(f"cannot open {path}: {damage.explain(error)}") from error
        self._writer.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0)
        self._sync_what_was_left()

    def _migrate(self, version: int) -> None:
        for pragma in _PRAGMAS:
            self._writer.execute(f"PRAGMA {pragma}").fetchall()
        with self._writer:
            for number, script in enumerate(MIGRATIONS[version:], version + 1):
                self._writer.execute(
                    f"{script} PRAGMA user_version = {number}; PRAGMA application_id = {APPLICATION_ID}"
                )
        self._writer.pragma("journal_mode", "wal")
        self._writer.pragma("journal_size_limit", 64 << 20)

    def _sync_what_was_left(self) -> None:
        """A killed process may have written a commit and not synced it, and a retry would now be told `duplicate`."""
        with suppress(apsw.FullError, apsw.IOError):  # it syncs before it needs room
            self._writer.wal_checkpoint()

    def end(self) -> int:
        """The last position."""
        return int(self.rows(_END)[0][0])

    @contextmanager
    def transaction(self) -> Iterator[apsw.Connection]:
        """Commit and sync on leaving."""
        try:
            with self._writing, self._writer:
                yield self._writer
        except apsw.Error as error:
            raise Unavailable(f"the log cannot be written: {damage.explain(error)}") from error

    @contextmanager
    def atomically(self) -> Iterator[Sql]:
        with self.transaction() as connection:
            yield Session(connection)

    def change(self, statement: str, *parameters: Any) -> Sequence[Any]:
        with self.atomically() as transaction:
            return transaction.change(statement, *parameters)

    def change_each(self, statement: str, parameters: Sequence[Sequence[Any]]) -> None:
        with self.atomically() as transaction:
            transaction.change_each(statement, parameters)

    def rows(self, query: str, *parameters: Any) -> Sequence[Any]:
        try:
            reader = self._readers.pop()
        except IndexError:
            reader = None
        try:
            if reader is None:
                reader = _reader_of(self._path)
            found = _run(reader, query, parameters)
        except apsw.Error as error:
            raise Unavailable(f"the log cannot be read: {damage.explain(error)}") from error
        self._readers.append(reader)
        return found

    def columns(self, query: str, *parameters: Any) -> list[list[Any]]:
        return [msgspec.json.decode(column) for column in self.rows(query, *parameters)[0]]

    def empty_wal(self) -> None:
        """It holds earlier states of pages. Writers wait while this waits for readers, so each try is short."""
        for _ in range(_EMPTYING_TRIES):
            with self._writing:
                self._writer.set_busy_timeout(_EMPTYING_MS)
                try:
                    with suppress(apsw.BusyError):
                        self._writer.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
                        return
                except apsw.Error as error:
                    raise Unavailable(f"the write-ahead log cannot be emptied: {error}") from error
                finally:
                    self._writer.set_busy_timeout(_BUSY_MS)
            time.sleep(4 * _EMPTYING_MS / 1000)
        raise Unavailable("the write-ahead log cannot be emptied while it is being read, as by a backup")

    def close(self) -> None:
        while self._readers:
            self._readers.pop().close()
        self._writer.close()
        self.witness.close()
