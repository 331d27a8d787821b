"""Checkpoints as rows of about a megabyte, so that a new node starts from what any other wrote."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from toprung.log.postgres.database import Database
from toprung.model.errors import Unavailable
from toprung.native.frames import FrameReader, FrameWriter

_IN_USE = "used_at > now() - interval '1 minute'"
_CLAIM = f"""
    INSERT INTO toprung.checkpoints SELECT WHERE NOT EXISTS (
        SELECT FROM toprung.checkpoints
        WHERE $1::bigint IS NOT NULL AND (position > $1 OR position IS NULL AND {_IN_USE})
    ) RETURNING id
"""
_USE = "UPDATE toprung.checkpoints SET used_at = now() WHERE id = $1"
_NEWEST = """
    UPDATE toprung.checkpoints SET used_at = now()
    WHERE id = (SELECT max(id) FROM toprung.checkpoints WHERE position IS NOT NULL) RETURNING id, bytes
"""
_READ = f"WITH used AS ({_USE}) SELECT data FROM toprung.checkpoint_parts WHERE checkpoint = $1 AND start = $2"
_WRITE = f"WITH used AS ({_USE}) INSERT INTO toprung.checkpoint_parts VALUES ($1, $2, $3)"
_FINISH = "UPDATE toprung.checkpoints SET position = $2, bytes = $3, used_at = '-infinity' WHERE id = $1"
_DELETE = "DELETE FROM toprung.checkpoints WHERE id = $1"
_TIDY = f"""
    DELETE FROM toprung.checkpoints WHERE NOT {_IN_USE} AND (
        id < (SELECT max(id) FROM toprung.checkpoints WHERE position IS NOT NULL)
        OR coalesce(position, -1) < (SELECT position FROM toprung.trims)
    )
"""


class CheckpointRows:
    share = 2.0  # they pass through the write-ahead log and to every replica, so they are rarer than files

    def __init__(self, database: Database, position: Callable[[], int]) -> None:
        self._database, self._position = database, position
        self._last_read = 0

    @contextmanager
    def reading(self) -> Iterator[FrameReader | None]:
        if not (newest := self._database.rows(_NEWEST)):
            yield None
            return
        self._last_read, size = newest[0]
        yield FrameReader(_Parts(self._database, self._last_read), size)

    @contextmanager
    def writing(self, unless_past: int | None) -> Iterator[FrameWriter | None]:
        if not (claimed := self._database.rows(_CLAIM, unless_past)):
            yield None
            return
        parts = _Parts(self._database, checkpoint := claimed[0][0])
        try:
            yield FrameWriter(parts, parts.store)
            parts.store()
        except BaseException:
            with suppress(Unavailable):  # then the next checkpoint removes it
                self._database.rows(_DELETE, checkpoint)
            raise
        self._database.rows(_FINISH, checkpoint, self._position(), parts.done)
        self.tidy()

    def tidy(self) -> None:
        self._database.rows(_TIDY)

    def discard(self) -> None:
        self._database.rows(_DELETE, self._last_read)


class _Parts:
    """One checkpoint as a stream of bytes, either to read or to write."""

    def __init__(self, database: Database, checkpoint: int) -> None:
        self._database, self._checkpoint = database, checkpoint
        self._part = io.BytesIO()
        self.done = 0

    def write(self, data: bytes | memoryview) -> None:
        self._part.write(data)

    def store(self) -> None:
        if data := self._part.getvalue():
            self._database.rows(_WRITE, self._checkpoint, self.done, data)
            self._part, self.done = io.BytesIO(), self.done + len(data)

    def readinto(self, target: bytearray) -> None:
        filled = self._part.readinto(target)
        while filled < len(target) and (rows := self._database.rows(_READ, self._checkpoint, self.done)):
            self._part, self.done = io.BytesIO(rows[0][0]), self.done + len(rows[0][0])
            filled += self._part.readinto(memoryview(target)[filled:])
