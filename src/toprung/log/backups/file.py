"""A backup's file: a line with the format's version, then the checksummed frames of native/frames.py.

piece, piece, ..., an empty frame, the summary
"""

import io
import os
import re
import tempfile
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from toprung.directory import put_in_place
from toprung.log.backups.tables import Piece
from toprung.model.errors import DataError
from toprung.model.status import Backup
from toprung.native.frames import Damaged, FrameReader, FrameWriter

FORMAT = 1  # rises with any migration of a table that a backup holds
_TITLE = b"toprung backup "


def encoded(pieces: Iterable[Piece]) -> Iterator[bytes]:
    """Nothing comes until the first piece has been read, so a refusal precedes any byte."""
    backup, buffer = Backup(datetime.now(UTC), results=0), io.BytesIO()
    buffer.write(_TITLE + b"%d\n" % FORMAT)
    frames = FrameWriter(buffer, lambda: None)
    for piece in pieces:
        backup.results += len(piece) if piece.table == "results" else 0
        frames.write_value(piece)
        yield buffer.getvalue()
        buffer.seek(buffer.truncate(0))
    frames.write(b"")
    frames.write_value(backup)
    yield buffer.getvalue()


def save(path: Path, stream: Generator[bytes]) -> Backup:
    """The file gets its name once it is whole, checked and synced. Only its owner may read it."""
    try:
        with closing(stream):
            _check_replaceable(target := Path(os.path.realpath(path)))
            descriptor, name = tempfile.mkstemp(".part", ".toprung-", target.parent)
            try:
                with os.fdopen(descriptor, "wb") as draft:
                    for data in stream:
                        draft.write(data)
                        draft.flush()
                        os.fsync(descriptor)  # in small steps, as the log's own syncs may queue behind ours
                backup = check(Path(name), "what was received")
                put_in_place(Path(name), target)
            finally:
                Path(name).unlink(missing_ok=True)
    except OSError as error:
        raise DataError(f"cannot write {path}: {error.strerror}") from None
    return backup


def _check_replaceable(path: Path) -> None:
    """A slip of the hand must not cost a log, or any other file."""
    if path.is_file():
        with path.open("rb") as old:
            if _TITLE.startswith(old.read(len(_TITLE))):
                return
    if path.exists():
        raise DataError(f"{path} is there already, and is not a backup; give the name of a new file")


def check(path: Path, called: str | None = None) -> Backup:
    """Verify every checksum."""
    with _frames(path, called or str(path)) as frames:
        while frames.read():
            pass
        return frames.read_value(Backup)


@contextmanager
def opened(path: Path) -> Iterator[Iterator[Piece]]:
    """The pieces, to be read to their end. Whoever finds one `Damaged` has it reported as the file's fault."""
    with _frames(path, str(path)) as frames:
        yield (msgspec.msgpack.decode(data, type=Piece) for data in iter(frames.read, b""))
        frames.read_value(Backup)


@contextmanager
def _frames(path: Path, called: str) -> Iterator[FrameReader]:
    """They are to be read to their end."""
    try:
        if path.exists() and not path.is_file():
            raise DataError(f"{called} is not a plain file")
        with path.open("rb") as raw:
            if not (title := re.fullmatch(_TITLE + rb"([1-9]\d*)\n", raw.readline(32))):
                raise DataError(f"{called} is not a Toprung backup")
            if (version := int(title[1])) > FORMAT:
                raise DataError(f"{called} has format {version}, from a newer Toprung; this one reads {FORMAT}")
            yield FrameReader(raw, os.fstat(raw.fileno()).st_size - raw.tell())
            if raw.read(1):
                raise Damaged("it goes on past its end")
    except OSError as error:
        raise DataError(f"cannot read {called}: {error.strerror}") from None
    except (Damaged, msgspec.DecodeError) as error:
        raise DataError(f"{called} is damaged: {error}") from None
