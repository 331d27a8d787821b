"""Finds the few stored rows that a new result might repeat, with no index of random keys in the database.

Every result leaves a four-byte receipt in a hash table: 16 bits of its hash, and which of 65,536 blocks of log
positions it lies in. A new result matches a receipt about once in 3,000 searches of a table; reading that one
block settles it exactly. A retry therefore costs the same however long the log or the player's history.

Tables come in generations by arrival. A full one is sealed, saved as a file and read through the page cache,
and only by results that could have been sent in its time.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import xxhash
from msgspec import Struct
from numpy.typing import NDArray

from toprung.log.sqlite import receipt_kernels as kernels
from toprung.model import limits
from toprung.model.times import SECOND
from toprung.native.frames import FrameReader, FrameWriter
from toprung.native.jit import Ints
from toprung.native.memory import address_of, reserve

RETRY_WINDOW = limits.RETRY_SECONDS * SECOND
_MOST_SLOTS = 1 << 25

# The positions, players, hashes and arrival times of the stored results from one position up to another.
Reread = Callable[[int, int], Iterator[tuple[Ints, Ints, Ints, Sequence[int]]]]


class Generation(Struct):
    first: int  # log position
    slots: int
    opened_at: int
    checksum: str | None = None  # once it has a file

    @property
    def stop(self) -> int:
        return self.first + self.slots * 4 // 5


class _Table:
    def __init__(self, slots: NDArray[np.uint32]) -> None:
        self.slots, self.address = slots, address_of(slots)


class Receipts:
    def __init__(self, folder: Path, fewest_slots: int, reread: Reread) -> None:
        self._folder, self._fewest_slots, self._reread = folder, fewest_slots, reread
        self.generations: list[Generation] = []
        self._tables: dict[int, _Table] = {}

    def add(self, positions: Ints, hashes: Ints, received_at: Sequence[int]) -> None:
        """Leave receipts for stored results. Adding one again changes nothing."""
        done = 0
        while done < len(positions):
            if not self.generations or positions[done] >= self.generations[-1].stop:
                self._open(int(positions[done]), received_at[done])
            current = self.generations[-1]
            done += self._fill(current, self._tables[current.first], positions[done:], hashes[done:])

    def blocks(self, hashes: Ints, heads: Ints, since: int) -> list[list[int]]:
        """[result, first position, last position] of each block that may hold one of these results.

        `heads` are the positions of their players' last results. None of them can have arrived before `since`.
        """
        generations = self._since(since)
        tables = [self._table(generation) for generation in generations]  # held, as a checkpoint may swap one
        shapes = [word for g, t in zip(generations, tables, strict=True) for word in (t.address, g.slots, g.first)]
        found, count = np.empty(0, np.int64), 16
        while 3 * count > len(found):
            found = np.empty(3 * count, np.int64)
            count = kernels.search(np.array(shapes, np.int64), hashes, heads, found)
        return found[: 3 * count].reshape(-1, 3).tolist()

    def _since(self, time: int) -> list[Generation]:
        oldest = len(self.generations) - 1
        while oldest > 0 and self.generations[oldest].opened_at >= time:
            oldest -= 1
        return self.generations[oldest:]

    def _open(self, position: int, now: int) -> None:
        """Size a new generation by the recent traffic, so that a search meets few of them at any rate."""
        recent = sum(position - g.first for g in self._since(now - RETRY_WINDOW)[:1])
        slots = min(max(1 << recent.bit_length(), self._fewest_slots), _MOST_SLOTS)
        self._tables[position] = _Table(reserve(np.uint32, slots))
        self.generations.append(Generation(position, slots, now))

    @staticmethod
    def _fill(generation: Generation, table: _Table, positions: Ints, hashes: Ints) -> int:
        return kernels.insert(table.address, generation.slots, generation.first, generation.stop, positions, hashes)

    def _table(self, generation: Generation) -> _Table:
        if generation.first not in self._tables:
            self._tables[generation.first] = self._recover(generation)
        return self._tables[generation.first]

    def _recover(self, generation: Generation) -> _Table:
        """A sealed table from its file, or failing that, from the log."""
        path = self._path(generation)
        with suppress(OSError):
            if path.stat().st_size == 4 * generation.slots:
                mapped = np.memmap(path, np.uint32, "r")
                if xxhash.xxh3_64_hexdigest(mapped.data) == generation.checksum:
                    return _Table(mapped)
        logging.getLogger("toprung").warning("%s is missing or damaged; rebuilding it from the log", path)
        table = _Table(reserve(np.uint32, generation.slots))
        for positions, _, hashes, _ in self._reread(generation.first, generation.stop):
            self._fill(generation, table, positions, hashes)
        self._tables[generation.first], generation.checksum = table, None  # in this order, for a running checkpoint
        return table

    def _path(self, generation: Generation) -> Path:
        return self._folder / f"{generation.first}.receipts"

    def save(self, file: FrameWriter, count: int) -> None:
        """Write the first `count` generations: the sealed ones as files of their own, once."""
        generations = self.generations[:count]
        for generation in generations[:-1]:
            if generation.checksum is None:
                table, path = self._tables[generation.first].slots, self._path(generation)
                with path.open("wb") as own_file:
                    FrameWriter.to_disk(own_file).write_unframed(table)
                self._tables[generation.first] = _Table(np.memmap(path, np.uint32, "r"))
                generation.checksum = xxhash.xxh3_64_hexdigest(table.data)
        file.write_value(generations)
        for generation in generations[-1:]:
            file.write_array(self._tables[generation.first].slots)

    def load(self, file: FrameReader) -> None:
        self.generations = file.read_value(list[Generation])
        for generation in self.generations[-1:]:
            self._tables[generation.first] = _Table(reserve(np.uint32, generation.slots))
            file.read_array(self._tables[generation.first].slots)

    def warm(self, now: int) -> None:
        """Open the tables that every result needs, so that the first one does not wait for them."""
        for generation in self._since(now - RETRY_WINDOW):
            self._table(generation)
