"""Watches writes and syncs, and works out what a crash at one of them would leave.

At that step it takes an image of the files. The engine goes on unaware, and `restore` later undoes all that it did
since. A kill keeps every write. A power cut keeps what was synced, and any sectors of the rest; names are never lost.
"""

import os
import random
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import apsw

from toprung.log.sqlite import damage
from toprung.native.frames import FrameWriter

SECTOR = 512


class Disk:
    def __init__(self, folder):
        self._folder, self._synced, self._held = folder, {}, ExitStack()
        self._steps_left = self._image = None

    @contextmanager
    def watching(self):
        damage.use_checksums()  # first, so that ours lies over it
        vfs, put = _Vfs(self), FrameWriter._put
        with (
            self._held,
            patch("os.fsync", self._sync_descriptor),
            patch.object(FrameWriter, "_put", lambda *args: self.step() or put(*args)),
        ):
            try:
                yield self
            finally:
                vfs.unregister()

    @property
    def has_failed(self):
        return self._image is not None

    def fail_after(self, steps, seed, is_power_cut):
        self._steps_left, self._seed, self._is_power_cut = steps, seed, is_power_cut

    def fail_now(self):
        self._steps_left = 0
        self.step()

    def step(self):
        if self._steps_left is not None and not self.has_failed:
            self._steps_left -= 1
            if self._steps_left < 0:
                paths = [path for path in self._folder.rglob("*") if path.is_file() and path.name[-4:] != "-shm"]
                self._image = {path: (path.read_bytes(), self._synced.get(path.stat().st_ino, b"")) for path in paths}

    def sync(self, path):
        self.step()
        self._note_synced(path, path.read_bytes())

    def _note_synced(self, path, data):
        self._held.enter_context(path.open("rb"))  # so that no new file gets its inode
        self._synced[path.stat().st_ino] = data

    def _sync_descriptor(self, descriptor):
        inode = os.fstat(descriptor).st_ino
        self.sync(next(path for path in self._folder.rglob("*") if path.stat().st_ino == inode))

    def restore(self):
        """Once the engine has let go of the files."""
        for path in [path for path in self._folder.rglob("*") if path.is_file()]:
            path.unlink()
        self._held.close()
        self._synced = {}
        for path, (written, synced) in self._image.items():
            if self._is_power_cut:
                written = synced = _some_of(written, synced, random.Random(f"{self._seed} {path.name}"))
            path.write_bytes(written)
            self._note_synced(path, synced)
        self._steps_left = self._image = None


def _some_of(written, synced, rng):
    share, size = rng.choice([0, 0, 0.5, 0.98, 1]), rng.choice([len(written), len(synced)])
    if not share or written == synced:
        return synced
    written, synced = written.ljust(size, b"\0"), synced.ljust(size, b"\0")
    sectors = [(written if rng.random() < share else synced)[at : at + SECTOR] for at in range(0, size, SECTOR)]
    return b"".join(sectors)[:size]


class _Vfs(apsw.VFS):
    def __init__(self, disk):
        super().__init__("simulated", base="", makedefault=True)
        self._disk, self._base = disk, apsw.vfs_names()[1]

    def xOpen(self, name, flags):
        return _File(self._disk, self._base, name, flags)


class _File(apsw.VFSFile):
    def __init__(self, disk, base, name, flags):
        super().__init__(base, name, flags)
        self._disk, self._path = disk, name.filename() if isinstance(name, apsw.URIFilename) else name

    def xWrite(self, data, offset):
        self._disk.step()
        super().xWrite(data, offset)

    def xSync(self, flags):
        self._disk.sync(Path(self._path))
