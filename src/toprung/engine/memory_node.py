"""A node that holds the whole index, and projects the log itself: its own commits, and any other node's."""

import threading
from functools import partial
from time import monotonic

from toprung.engine import refills
from toprung.engine.checkpoint import Checkpointer
from toprung.engine.listed import order_in
from toprung.engine.node import Freshness
from toprung.engine.options import Options
from toprung.engine.projection import Projection
from toprung.engine.verify import Comparison
from toprung.engine.writer import Writer
from toprung.index.interface import Key, Name, Order, Rows
from toprung.index.memory import MemoryIndex
from toprung.log.interface import READ_STEP, Appended
from toprung.model.errors import Conflict, Invalid, Unavailable
from toprung.model.status import IndexStatus, Rebuild, Verification
from toprung.native.jit import Ints


class MemoryNode:
    is_remote = False

    def __init__(self, projection: Projection[MemoryIndex], writer: Writer, options: Options, is_shared: bool) -> None:
        self.catalog, self.index, self._writer, self._options = projection, projection.index, writer, options
        self._checkpointer = Checkpointer(projection, writer, options)
        writer.after_each_group = self._checkpointer.start_if_due
        self._checkpointer.start_if_due()
        self._freshness = Freshness() if is_shared else None
        self._last_head = 0
        self._beside = threading.Lock()  # held while there is a second index
        self._rebuilding: Projection[MemoryIndex] | None = None

    def check_readable(self) -> None:
        self.catalog.check_readable()

    def take(self, appended: Appended, wait: bool) -> list[int]:
        return self.catalog.take(appended)

    def wait_until_readable(self, position: int, seconds: float = 1) -> None:
        """The index is as far as the catalog."""

    def scratch_index(self) -> MemoryIndex:
        return MemoryIndex(self.index.roster, self._options.node_room, self._options.page_bits)

    def follow(self, head: int, asked_at: float, has_news: bool) -> bool:
        """Without news, what is new is likely this node's own commit, on its way through the writer; give it a turn."""
        projection = self.catalog
        until, self._last_head = head if has_news else self._last_head, head
        if until > projection.position:
            self._writer.call(lambda: projection.catch_up(min(until, projection.position + READ_STEP)))
        if self._freshness:
            self._freshness.note(head, asked_at, projection.position)
            projection.fresh_until = self._freshness.until
        if until > projection.position:
            return True
        return bool(projection.refills) and self._writer.call(partial(refills.advance, projection, self._options.clock))

    def checkpoint(self) -> None:
        try:
            self._checkpointer.write()
        except OSError as error:
            raise Unavailable(f"the checkpoint cannot be written: {error.strerror}") from error

    def rebuild(self, shards: int | None) -> None:
        if shards is not None:
            raise Invalid("shards belong to a Redis index; this one is in memory")
        self._take_room()
        try:
            self._rebuilding = new = Projection(self.catalog.log, self.scratch_index())
            with self._checkpointer.paused:  # the two share a roster
                self._keep_up(new)
                self._writer.call(partial(self._switch_to, new))
            self._checkpointer.write_or_warn()  # or a restart would bring the old one back
        finally:
            self._rebuilding = None
            self._beside.release()

    def _switch_to(self, new: Projection[MemoryIndex]) -> None:
        projection, old = self.catalog, self.index
        new.catch_up(projection.position)
        with projection.lock:
            new.index.lock = old.lock
            self.index = projection.index = new.index
            projection.version += 1
            for refill in projection.refills.values():
                refill.next = None
        old.shelves.clear()

    def verify(self) -> Verification:
        self._take_room()
        try:
            expected, comparison = Projection(self.catalog.log, self.scratch_index()), Comparison()
            with self._checkpointer.paused:
                self._keep_up(expected)
                comparison.add(expected, _WholeIndex(self.catalog, self._writer))
            return comparison.outcome()
        finally:
            self._beside.release()

    def _take_room(self) -> None:
        if not self._beside.acquire(blocking=False):
            raise Conflict("this node is already rebuilding or verifying its index")

    def _keep_up(self, second: Projection[MemoryIndex]) -> None:
        is_close = False
        while not is_close:
            self.catalog.check_running()
            began = monotonic()
            second.catch_up(self.catalog.position)
            is_close = monotonic() - began < 0.1

    @property
    def is_replaying(self) -> bool:
        return self._beside.locked()

    def status(self) -> IndexStatus:
        rebuild = Rebuild(new.position) if (new := self._rebuilding) else None
        return IndexStatus("memory", self.catalog.position, rebuild=rebuild)

    def close(self) -> None:
        self._checkpointer.finish()


class _WholeIndex:
    """The live index as a `Part`. It is read between two commits, so that each read has an exact position."""

    def __init__(self, projection: Projection[MemoryIndex], writer: Writer) -> None:
        self._projection, self._writer = projection, writer

    def rankings(self) -> list[tuple[int, Name]]:
        shelves = self._projection.index.shelves
        return self._writer.call(lambda: [(shelf, name) for shelf, orders in shelves.items() for name in orders])

    def _order(self, shelf: int, name: Name) -> Order:
        return order_in(self._projection.index, shelf, name)

    def rows(self, shelf: int, name: Name, after: Key | None, n: int) -> tuple[int, set[int], Rows]:
        def read() -> tuple[int, set[int], Rows]:
            order = self._order(shelf, name)
            return self._projection.position, {len(order)}, order.rows_after(after, n)

        return self._writer.call(read)

    def keys(self, shelf: int, name: Name, player_ids: list[str]) -> tuple[int, Ints, Ints]:
        return self._writer.call(lambda: (self._projection.position, *self._order(shelf, name).keys(player_ids)))
