"""A node that keeps no rankings. It reads them from Redis, and the database tells it how far they have got."""

import logging
import threading
from contextlib import ExitStack
from time import monotonic

from toprung.engine.catalog import Catalog
from toprung.engine.node import Freshness
from toprung.engine.options import Options
from toprung.engine.projection import Projection
from toprung.engine.updater import Updater
from toprung.engine.verify import Comparison
from toprung.index.memory import MemoryIndex
from toprung.index.redis.part import ShardPart
from toprung.index.redis.reader import RedisReader
from toprung.index.redis.server import Server
from toprung.index.redis.shards import Shards
from toprung.log import exclusions
from toprung.log.interface import Appended
from toprung.log.postgres.generations import Generation, Generations
from toprung.log.postgres.log import PostgresLog
from toprung.model import limits
from toprung.model.errors import Conflict, Unavailable
from toprung.model.status import IndexStatus, Rebuild, Verification
from toprung.roster import Roster
from toprung.services import DEFAULT_SHARDS, Services

_MOST_LAG = 20_000  # results; past this, writers slow down to the updater's pace


class RedisNode:
    is_remote = True

    def __init__(self, log: PostgresLog, services: Services, options: Options) -> None:
        self._log, self._options = log, options
        self.catalog, self.index = Catalog(log), RedisReader(self._live_shards)
        self._generations = Generations(log.database)
        self._known: list[Generation] = []
        self._shards: Shards | None = None
        self._freshness = Freshness()
        self._moved = threading.Condition()
        self._verifying = threading.Lock()
        with ExitStack() as undo:
            self._server = Server(services.redis or "")
            undo.callback(self._server.close)
            self._generations.begin(services.shards or DEFAULT_SHARDS, if_none=True)
            if services.shards and services.shards not in (counts := [it.shards for it in self._generations.all()]):
                message = "the index has %s shards and keeps them; `toprung rebuild --shards %s` changes that"
                logging.getLogger("toprung").warning(message, counts[-1], services.shards)
            undo.pop_all()
        self._updater = Updater(log, self._server, self._generations, options) if services.updater else None

    def check_readable(self) -> None:
        self.catalog.check_readable()
        self._live_shards()

    def _live_shards(self) -> Shards:
        if (shards := self._shards) is None or monotonic() > self._freshness.until:
            raise Unavailable("the index is behind the log: it is catching up, or no updater is running")
        return shards

    def _reached(self) -> int:
        return shards.floor if (shards := self._shards) else -1

    def take(self, appended: Appended, wait: bool) -> list[int]:
        if not wait:
            if appended.end - self._reached() > _MOST_LAG and monotonic() < self._freshness.until:
                self._wait_for(appended.end - _MOST_LAG, 1)
            return []
        if not self._wait_for(appended.end, limits.STALE_SECONDS):
            raise Unavailable("the results are stored, but the index has yet to show them; sending them again is safe")
        causes = exclusions.on_arrival(self._log.sql, appended.after + 1, appended.end) if appended.batch else {}
        return [position for position, cause in causes.items() if cause == exclusions.OVERFLOW]

    def wait_until_readable(self, position: int, seconds: float = 1) -> None:
        if not self._wait_for(position, seconds):
            raise Unavailable("the index is behind the log")

    def scratch_index(self) -> MemoryIndex:
        return MemoryIndex(Roster(self._log.seed), self._options.node_room, self._options.page_bits)

    def _wait_for(self, position: int, seconds: float) -> bool:
        """Say whether the index reached a position in time."""
        with self._moved:
            self._moved.wait_for(lambda: self._reached() >= position or self.catalog.stopped, seconds)
            return self._reached() >= position

    def follow(self, head: int, asked_at: float, has_news: bool) -> bool:
        known = self._generations.all()
        if self._updater:
            self._updater.supervise(known)
        live = next((it for it in known if it.state == "live"), None)
        self.catalog.catch_up(max(head, live.position if live else 0))
        self.catalog.fresh_until = asked_at + limits.STALE_SECONDS
        with self._moved:
            if known != self._known:
                self._known, self._shards = known, live and self._shards_of(live)
                self.catalog.version += 1
            self._freshness.note(head, asked_at, self._reached())
            self._moved.notify_all()
        self.catalog.tally.shown(self._reached())
        return False

    def _shards_of(self, live: Generation) -> Shards:
        shards = self._shards
        if shards is None or shards.generation != live.id:
            shards = Shards(self._server, self._log.seed, live.id, live.shards)
        shards.floor = max(shards.floor, live.position)
        return shards

    def checkpoint(self) -> None:
        """Redis holds the index, so there is nothing to save."""

    def rebuild(self, shards: int | None) -> None:
        count = limits.within("shards", shards, 1, limits.SHARDS) if shards is not None else self.status().shards
        if (generation := self._generations.begin(count or DEFAULT_SHARDS)) is None:
            raise Conflict("the index is already being rebuilt")
        while not (self._shards and self._shards.generation >= generation):
            self.catalog.check_running()
            with self._moved:
                self._moved.wait(1)

    def verify(self) -> Verification:
        """A shard at a time, so that this node needs the memory of one."""
        if not self._verifying.acquire(blocking=False):
            raise Conflict("this node is already verifying the index")
        try:
            shards, comparison = self._live_shards(), Comparison()
            for shard in range(shards.count):
                index = self.scratch_index()
                expected = Projection(self._log.share(shard, shards.count), index)
                expected.catch_up(shards.floor)
                comparison.add(expected, ShardPart(shards, shard), f", shard {shard}")
                index.shelves.clear()
                if self._live_shards() is not shards:
                    raise Conflict("the index was rebuilt meanwhile; verify it again")
            return comparison.outcome()
        finally:
            self._verifying.release()

    @property
    def is_replaying(self) -> bool:
        return self._verifying.locked() or any(it.state == "building" for it in self._known)

    def status(self) -> IndexStatus:
        shards, is_updater = self._shards, bool(self._updater and self._updater.lease.fence)
        rebuild = next((Rebuild(it.position, it.shards) for it in self._known if it.state == "building"), None)
        return IndexStatus("redis", max(self._reached(), 0), shards.count if shards else None, is_updater, rebuild)

    def close(self) -> None:
        if self._updater:
            self._updater.close()
        self._server.close()
