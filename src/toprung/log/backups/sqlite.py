"""A data directory's side of a backup. Players are numbered afresh by a restore, and their rows chained again."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import apsw
import msgspec
import numpy as np

from toprung.directory import LOG_FILE, SECRET_FILES, Directory
from toprung.log.backups.tables import CONDITIONS, TABLES, Piece
from toprung.log.records import ints
from toprung.log.sqlite.database import Database, as_json, columns_of, insert, snapshot
from toprung.log.sqlite.people import SqlitePeople
from toprung.log.sqlite.players import Players
from toprung.log.sqlite.trimming import STUB
from toprung.log.trust import erasures
from toprung.model import limits
from toprung.model.errors import DataError
from toprung.native.hashing import earlier_repeats
from toprung.native.memory import reserve
from toprung.roster import NOBODY, Roster

_NUMBERED = "results", "friends", "profiles"
_CONDITIONS = CONDITIONS | {"results": f"board != {STUB}"}
_COLUMNS = "SELECT name, type, pk FROM pragma_table_info(?)"
_IDS = columns_of("players.id", "json_each(?) CROSS JOIN players ON number = value")
_IS_NAMED = "SELECT 1 FROM friends WHERE player = ?1 UNION ALL SELECT 1 FROM profiles WHERE player = ?1"


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self._path = path

    def read(self) -> Generator[Piece]:
        with snapshot(self._path / LOG_FILE) as connection:
            for table in TABLES:
                yield from self._secrets() if table == "secrets" else _Reader(connection).pieces(table)

    def _secrets(self) -> Iterator[Piece]:
        for path in filter(Path.exists, map(self._path.joinpath, SECRET_FILES)):
            yield Piece("secrets", {"name": [path.name], "secret": [path.read_text().strip()]})

    def write(self, pieces: Iterable[Piece]) -> None:
        with Directory.restoring(self._path) as (draft, secrets), closing(Database(draft)) as database:
            writer = _Writer(database)
            for piece in pieces:
                if piece.table == "secrets":
                    secrets.update(zip(*piece.in_order(["name", "secret"]), strict=True))
                else:
                    writer.add(piece)
            writer.resume_erasures()
            database.empty_wal()


class _Reader:
    def __init__(self, connection: apsw.Connection) -> None:
        self._connection = connection

    def pieces(self, table: str) -> Iterator[Piece]:
        for columns in self._pages(table):
            if table in _NUMBERED:
                columns["player"] = self._ids(columns["player"])
            if table == "friends":
                lists = [np.frombuffer(packed, "<i4").tolist() for packed in columns["friends"]]
                ids = iter(self._ids([*own for own in lists]))
                columns["friends"] = ["\n".join(islice(ids, len(own))) for own in lists]
            yield Piece(table, columns)

    def _pages(self, table: str) -> Iterator[dict[str, list[Any]]]:
        """In order of the primary key, and each in one step: see sqlite/database.py. JSON holds a blob as hex."""
        described: list[Any] = self._connection.execute(_COLUMNS, [table]).fetchall()
        kinds = {name: kind for name, kind, _ in described if name != "previous"}
        key = [name for name, _, place in sorted(described, key=lambda it: it[2]) if place] or [*kinds]
        values = ", ".join(f"CASE WHEN {it} NOTNULL THEN hex({it}) END" if kinds[it] == "BLOB" else it for it in kinds)
        order, beyond, last = ", ".join(key), "true", list[Any]()
        while True:
            rows = f"SELECT * FROM {table} WHERE {_CONDITIONS.get(table, 'true')} AND {beyond} ORDER BY {order} LIMIT ?"
            columns = dict(
                zip(kinds, self._columns(columns_of(values, f"({rows})"), *last, TABLES[table]), strict=True)
            )
            if not columns[key[0]]:
                return
            beyond, last = f"({order}) > ({', '.join('?' * len(key))})", [columns[name][-1] for name in key]
            for name in (name for name in kinds if kinds[name] == "BLOB"):
                columns[name] = [text if text is None else bytes.fromhex(text) for text in columns[name]]
            yield columns

    def _ids(self, numbers: list[int]) -> list[str]:
        (ids,) = self._columns(_IDS, as_json(numbers))
        if len(ids) != len(numbers):
            raise DataError("the log is damaged: it names an unknown player")
        return ids

    def _columns(self, query: str, *parameters: Any) -> list[list[Any]]:
        texts: Any = self._connection.execute(query, parameters).fetchall()[0]
        return list(map(msgspec.json.decode, texts))


class _Writer:
    def __init__(self, database: Database) -> None:
        self._database, self._roster = database, Roster(database.seed)
        self._players, self._heads = Players(database, self._roster), reserve(np.int64, limits.PLAYERS)
        self._people = SqlitePeople(database, self._players)
        for table in "installation", "trims":
            database.change(f"DELETE FROM {table}")

    def add(self, piece: Piece) -> None:
        if piece.table == "results":
            self._chain(piece.columns)
        columns = piece.in_order([name for name, *_ in self._database.rows(_COLUMNS, piece.table)])
        if piece.table == "friends":
            lists: list[list[str]] = [lines.split("\n") if lines else [] for lines in columns[1]]
            self._people.set_friends(dict(zip(columns[0], lists, strict=True)))
        elif piece.table == "profiles":
            self._people.set_names(dict(zip(*columns, strict=True)))
        else:
            with self._players.transaction() as connection:
                insert(connection, piece.table, columns)

    def _chain(self, columns: dict[str, list[Any]]) -> None:
        players, positions = self._roster.add(columns["player"]), ints(columns["position"])
        earlier = earlier_repeats(players)
        columns["previous"] = np.where(earlier < 0, self._heads[players], positions[earlier]).tolist()
        columns["player"] = players.tolist()
        np.maximum.at(self._heads, players, positions)

    def resume_erasures(self) -> None:
        """One that the backup caught half-way has yet to take the id out of the roster."""
        for erasure in erasures.pending(self._database):
            if (player := self._roster.find(erasure.player)) != NOBODY and not self._database.rows(_IS_NAMED, player):
                with self._database.atomically() as transaction:
                    self._players.leave(transaction, player, erasure.position)
