"""Noticing that the log's files have changed under it. By itself, SQLite reads a flipped score as any other.

Pages carry checksums, by SQLite's own `cksumvfs`. A witness covers the write-ahead log, which SQLite silently ends at
the first frame that is damaged or missing. A page of zeros has a valid checksum; SQLite refuses one everywhere but at
the end of a long value, so that is left to the value's reader.
"""

import mmap
import os
import struct
from functools import cache
from pathlib import Path

import apsw
from apsw import sqlite_extra

from toprung.model.errors import DataError

CHECKSUM_BYTES = 8  # at the end of each page
_NOTE = struct.Struct("<qq")  # a position and its complement


@cache
def use_checksums() -> None:
    """For every later connection of this process, to a database that has room for them."""
    try:
        sqlite_extra.load(apsw.Connection(":memory:"), "cksumvfs")
    except sqlite_extra.NotAvailable as error:
        raise DataError("this build of APSW lacks SQLite's checksum extension; install APSW from a wheel") from error


def fill_last_page(path: Path, page_size: int) -> None:
    """SQLite reads zeros for the rest of a page that is cut short, but then skips its checksum."""
    if lacking := -(size := path.stat().st_size) % page_size:
        os.truncate(path, size + lacking)


def check_last_page(path: Path, page_size: int) -> None:
    """The same, for one who may not write. After a crash or on a full disk, the write-ahead log has the whole page."""
    wal = Path(f"{path}-wal")
    if path.stat().st_size % page_size and not (wal.exists() and wal.stat().st_size):
        raise apsw.CorruptError("its last page is cut short")


def damaged(cause: str) -> str:
    return f"the log is damaged ({cause}); restore it from a backup"


def explain(error: Exception) -> str:
    code = getattr(error, "extendedresult", None)
    if code == apsw.SQLITE_IOERR_DATA:
        return damaged("a page does not match its checksum")
    if code in (apsw.SQLITE_IOERR_SHMSIZE, apsw.SQLITE_IOERR_WRITE):
        return f"{error}; is the disk full?"
    return damaged(str(error)) if isinstance(error, apsw.CorruptError | apsw.NotADBError) else str(error)


class Witness:
    """A position that the log is known to have reached, in a file beside it.

    It is written after each sync and never synced itself. So it costs no system call, and may lag but never leads.
    """

    def __init__(self, log: Path) -> None:
        self._path, self._log = Path(f"{log}-end"), log
        self._map: mmap.mmap | None = None
        noted = self._path.read_bytes() if self._path.exists() else b""
        position, complement = _NOTE.unpack(noted) if len(noted) == _NOTE.size else (0, 0)
        self._reached: int = position if position == ~complement else 0

    def check(self, end: int) -> None:
        if end < self._reached:
            raise DataError(
                f"{self._log} is damaged: it ends at position {end:,}, but had reached {self._reached:,}. "
                f"Put back any missing file, or restore a backup; to go on without what is lost, delete {self._path}"
            )

    def note(self, position: int) -> None:
        if self._map is None:
            self._path.touch(0o600)
            with self._path.open("r+b", buffering=0) as file:
                file.write(_NOTE.pack(position, ~position))
                file.truncate()
                self._map = mmap.mmap(file.fileno(), _NOTE.size)
        _NOTE.pack_into(self._map, 0, position, ~position)
        self._reached = position

    def close(self) -> None:
        """A log that is whole in one file may be replaced by an older copy, though not by an empty file."""
        if self._map is not None:
            if not Path(f"{self._log}-wal").exists():
                self.note(min(self._reached, 1))
            self._map.close()
