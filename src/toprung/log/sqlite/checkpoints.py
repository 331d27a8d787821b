"""The checkpoint as a file, replaced in one step."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from toprung.native.frames import FrameReader, FrameWriter

_TRIM_BYTES = 64 << 20


class CheckpointFile:
    share = 1 / 3

    def __init__(self, folder: Path) -> None:
        self._path = folder / "index"

    @contextmanager
    def reading(self) -> Iterator[FrameReader | None]:
        if not self._path.exists():
            yield None
            return
        with self._path.open("rb") as raw:
            yield FrameReader(raw, self._path.stat().st_size)

    @contextmanager
    def writing(self, unless_past: int | None) -> Iterator[FrameWriter]:
        draft, old = self._path.with_suffix(".new"), self._path.with_suffix(".old")
        try:
            with draft.open("wb") as raw:
                yield (file := FrameWriter.to_disk(raw))
                file.sync()
            _remove(old)
            if self._path.exists():
                old.hardlink_to(self._path)
            draft.replace(self._path)
        finally:
            _remove(draft)
        _remove(old)

    def discard(self) -> None:
        with suppress(OSError):  # then the next start passes it over too
            self._path.unlink()

    def tidy(self) -> None:
        """Each one that is written removes the rest."""


def _remove(path: Path) -> None:
    """Delete in steps: freeing gigabytes at once holds up the file system's journal, and the log's syncs with it."""
    if path.exists():
        if path.stat().st_nlink == 1:
            for size in reversed(range(0, path.stat().st_size, _TRIM_BYTES)):
                os.truncate(path, size)
        path.unlink()
