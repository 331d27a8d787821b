"""Backups: the log's tables at one moment, in a form that either back end takes. None of it needs a running node."""

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Protocol

from toprung.log.backups import file
from toprung.log.backups.tables import Piece
from toprung.model.status import Backup
from toprung.model.times import to_micros
from toprung.services import check_installed
lazy from toprung.log.backups.postgres import PostgresStore
lazy from toprung.log.backups.sqlite import SqliteStore

Place = Path | str  # a data directory, or a database's URL
HOLD = "restore"


class _Store(Protocol):
    def read(self) -> Generator[Piece]:
        """Every table of tables.py, from one snapshot."""

    def write(self, pieces: Iterable[Piece]) -> None:
        """All or nothing, and only if there is no data yet."""


def place_of(directory: str | os.PathLike[str] | None, database: str | None) -> Place:
    """A node on a database may have a directory too, but keeps no data there."""
    return Path(directory or "").absolute() if database is None else database


def stream(place: Place) -> Generator[bytes]:
    """The bytes of a backup."""
    with closing(_store_at(place).read()) as pieces:
        yield from file.encoded(pieces)


def restore(name: str | os.PathLike[str], place: Place, *, hold: bool) -> Backup:
    """The whole file is checked before the place is touched."""
    backup = file.check(path := Path(name))
    with file.opened(path) as pieces:
        _store_at(place).write(_held(pieces, to_micros(backup.taken_at)) if hold else pieces)
    return backup


def _held(pieces: Iterable[Piece], taken_at: int) -> Iterator[Piece]:
    """A period that closed without the results since the backup would announce the wrong winners."""
    is_held = False
    for piece in pieces:
        is_held |= piece.table == "holds" and HOLD in piece.columns.get("name", ())
        yield piece
    if not is_held:
        yield Piece("holds", {"name": [HOLD], "caught_up_to": [taken_at]})


def _store_at(place: Place) -> _Store:
    if isinstance(place, Path):
        return SqliteStore(place)
    check_installed("postgres", "psycopg")
    return PostgresStore(place)
