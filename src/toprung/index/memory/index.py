"""Any number of rankings in one heap, and their part of a checkpoint."""

import itertools
import threading
from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np

from toprung.index.interface import ABSENT, CELL, Cells, Name, Order, Revisions, Rows
from toprung.index.memory import heap, kernels, locator
from toprung.native.frames import FrameReader, FrameWriter
from toprung.native.jit import Ints
from toprung.native.memory import CACHE_LINE, address_of, reserve
from toprung.roster import NOBODY, Roster
from toprung.roster.roster import ids_in, room_for_ids

_NO_ORDERS: dict[Name, MemoryOrder] = {}
_INT = np.dtype(np.int64)
_GROUP = 32  # keys that find their way down the trees together


class MemoryOrder(Order):
    """One tree."""

    __slots__ = ("_address", "_index", "number")

    def __init__(self, index: MemoryIndex, number: int) -> None:
        self._index, self.number = index, number
        self._address = index.trees_address + number * heap.Tree.dtype.itemsize

    def __len__(self) -> int:
        return self._index.totals[self.number]

    def find(self, player_id: str) -> tuple[int, int, int]:
        return kernels.find(self._address, player_id.encode())

    def find_many(self, player_ids: Sequence[str]) -> tuple[Ints, Ints, Ints]:
        places = np.empty(len(player_ids), _INT)
        return places, *self._keys(player_ids, places)

    def keys(self, player_ids: Sequence[str]) -> tuple[Ints, Ints]:
        return self._keys(player_ids, np.empty(0, _INT))

    def _keys(self, player_ids: Sequence[str], places: Ints) -> tuple[Ints, Ints]:
        majors, minors = np.empty(len(player_ids), _INT), np.empty(len(player_ids), _INT)
        kernels.find_many(self._address, self._index.roster.find_many(player_ids), places, majors, minors)
        return majors, minors

    def count_before(self, major: int, minor: int, player_id: str | None) -> int:
        player = NOBODY if player_id is None else self._index.roster.find(player_id)
        return kernels.count_before(self._address, major, minor, player)

    def count_ahead(self, majors: Ints) -> Ints:
        counts = np.empty_like(majors)
        kernels.count_ahead(self._address, majors, counts)
        return counts

    def rows(self, start: int, stop: int) -> Rows:
        count = max(min(stop, len(self)) - start, 0)
        majors, minors, ids = np.empty(count, _INT), np.empty(count, _INT), room_for_ids(count)
        size = kernels.read(self._address, start, np.empty(count, _INT), majors, minors, ids)
        return ids_in(ids, size), majors, minors


class MemoryIndex:
    """One thread changes the index, and may read it freely. Others hold `lock` for as long as their view must last."""

    step = 2048  # results whose leaves stay in the processor's cache from look-up to put
    start = 0

    def __init__(self, roster: Roster, node_room: int, page_bits: int) -> None:
        self.lock = threading.RLock()
        self._scanning = threading.Lock()  # keeps a checkpoint out of a tree that is being freed
        self.roster = roster
        self._heap = reserve(np.uint8, heap.MOST_BYTES)
        self._trees = reserve(heap.Tree.dtype, 2**31 - 1)
        self._address, self.trees_address = address_of(self._heap), address_of(self._trees)
        self._head = self._heap[: heap.Heap.dtype.itemsize].view(heap.Heap.dtype)[0]
        self._head["used"] = -heap.Heap.dtype.itemsize // CACHE_LINE * -CACHE_LINE
        self._head["roster"], self._head["trees"] = roster.address, self.trees_address
        self._head["node_room"], self._head["page_bits"] = node_room, page_bits
        self._used = self._heap[: heap.Heap.dtype.itemsize].view(heap.Heap.dtype)["used"].data
        self.totals = self._trees["total"].data
        self.rankings = 0
        self.shelves: dict[int, dict[Name, MemoryOrder]] = {}
        self._work = np.empty(3 * _GROUP, np.int64)
        self._spare: list[int] = []
        self._journal: list[bytes] | None = None

    def __len__(self) -> int:
        """The number of keys in all rankings. O(rankings)."""
        return int(self._trees["total"][: self.rankings].sum())

    def order(self, shelf: int, name: Name, complete_at: int) -> MemoryOrder | None:
        return self.shelves.get(shelf, _NO_ORDERS).get(name)

    def scan(self, shelf: int, name: Name, step: int) -> Iterator[Rows]:
        for start in itertools.count(0, step):
            with self.lock:
                order = self.order(shelf, name, 0)
                if order is None or start >= len(order):
                    return
                rows = order.rows(start, start + step)
            yield rows

    def together[T](self, reads: Sequence[Callable[[], T]]) -> list[T]:
        return [read() for read in reads]

    def lacking(self, players: Ints | Sequence[str], positions: Ints) -> None:
        return None

    def numbers(self, players: Ints | Sequence[str]) -> Ints:
        return players if isinstance(players, np.ndarray) else self.roster.add(players)

    def number(self, shelf: int, name: Name) -> int:
        orders = self.shelves.get(shelf) or self.shelves.setdefault(shelf, {})
        if name not in orders:
            orders[name] = self.create()
        return orders[name].number

    def commit(self, position: int) -> None:
        """Readers see keys as soon as they are put."""

    def clear(self, shelf: int, position: int) -> None:
        self.discard(shelf, None)

    def discard(self, shelf: int, periods: Collection[str] | None) -> None:
        with self.lock:
            orders = self.shelves.pop(shelf, _NO_ORDERS)
            if kept := {
                name: order for name, order in orders.items() if periods is not None and name[0] not in periods
            }:
                self.shelves[shelf] = kept
        for name in orders.keys() - kept.keys():
            self.drop(orders[name].number)

    def create(self) -> MemoryOrder:
        if self._spare and self._journal is None:  # within a checkpoint, a number means one ranking
            return MemoryOrder(self, self._spare.pop())
        self.extend_to(self.rankings + 1)
        return MemoryOrder(self, self.rankings - 1)

    def extend_to(self, rankings: int) -> None:
        self._trees["heap"][self.rankings : rankings] = self._address
        self.rankings = rankings

    def drop(self, number: int) -> None:
        """Free a ranking that no reader can reach any more."""
        with self._scanning:
            kernels.clear(self.trees_address + number * heap.Tree.dtype.itemsize)
        self._spare.append(number)

    def look_up(self, cells: Cells) -> None:
        kernels.look_up(self._address, cells)

    def put(self, cells: Cells) -> None:
        """Set keys, in order. Readers see all of them or none."""
        self._check_room()
        with self.lock:
            kernels.put(self._address, cells, self._work)
        if self._journal is not None:
            self._journal.append(cells.tobytes())

    def revise(self, keys: Revisions, position: int) -> None:
        cells = [
            (self.number(shelf, name), self.roster.add([player_id])[0], major, minor)
            for (shelf, name, player_id), (major, minor) in keys.items()
            if minor != ABSENT or ((order := self.order(shelf, name, 0)) and order.find(player_id)[2] != ABSENT)
        ]
        self.put(np.array(cells, CELL))

    def forget(self, player_id: str) -> None:
        """Wipe an id from the roster, unless it is ranked. No other index may be using the roster. O(rankings)."""
        if (player := self.roster.find(player_id)) != NOBODY and not kernels.has_keys(
            self._address, self.rankings, player
        ):
            self.roster.wipe(player)

    def _check_room(self) -> None:
        if self._used[0] > len(self._heap) * 0.95:
            raise MemoryError("the index has filled this machine's memory")

    # A checkpoint scans the rankings in short steps while they change, and a journal keeps every key set meanwhile.
    # A player who moved may be in the scan twice or not at all, but is then in the journal, which loads last.

    def start_journal(self) -> None:
        self._journal = []

    def end_journal(self) -> list[bytes]:
        journal, self._journal = self._journal, None
        return journal or []

    def save(self, file: FrameWriter, step: int, players: int) -> None:
        """Write the keys of the first `players` in the roster. Those of any later one are in the journal."""
        rankings = self.rankings
        file.write_array(self._trees["total"][:rankings].copy())
        cells = np.empty(step + 1, CELL)
        cells[0] = 0, NOBODY, -(2**63), ABSENT
        while True:
            with self._scanning, self.lock:
                count = kernels.scan(self._address, rankings, cells)
            if not count:
                return file.write(b"")
            found = cells[1 : count + 1]
            if len(self.roster) > players and found["player"].max() >= players:
                found = found.compress(found["player"] < players)
            if len(found):
                file.write(found.tobytes())
            cells[0] = cells[count]

    def load(self, file: FrameReader) -> None:
        """Read what `save` wrote. The roster must be loaded."""
        totals = np.concatenate([np.empty(0, np.int64), *file.read_pieces(np.dtype(np.int64))])
        self.extend_to(len(totals))
        # Start each locator page at the size it will reach, instead of doubling up to it.
        each = totals / ((len(self.roster) >> int(self._head["page_bits"])) + 1)
        bits = np.log2(np.maximum(each, 1) * 4 / 3).astype(np.int64) + 1
        large = totals >= 1 << int(self._head["page_bits"])
        self._trees["first_bits"][: len(totals)] = np.where(large, bits, locator.SMALLEST_BITS)
        for cells in file.read_pieces(CELL):
            self._check_room()
            kernels.append(self._address, cells)

    def shelved(self, shelf: int) -> list[tuple[Name, int]]:
        return [(name, order.number) for name, order in self.shelves.get(shelf, _NO_ORDERS).items()]

    def shelve(self, shelf: int, rankings: list[tuple[Name, int]]) -> None:
        self.shelves[shelf] = {name: MemoryOrder(self, number) for name, number in rankings}

    def drop_unshelved(self) -> None:
        shelved = {order.number for orders in self.shelves.values() for order in orders.values()}
        for number in range(self.rankings):
            if number not in shelved:
                self.drop(number)
