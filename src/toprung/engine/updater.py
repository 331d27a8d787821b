"""Projects the log into Redis, on the one node that holds the lease.

The lease only saves work. Safety comes from the fence in each shard's state, which refuses an updater that was paused
past its lease. Every failure is met in one way: start over from what the shards hold.
"""

import threading
from collections.abc import Callable
from time import monotonic

from toprung.engine import refills
from toprung.engine.catalog import Catalog
from toprung.engine.options import Options
from toprung.engine.projection import Projection
from toprung.index.redis.server import Server
from toprung.index.redis.shards import Shards
from toprung.index.redis.writer import RedisWriter
from toprung.log import bases
from toprung.log.interface import READ_STEP
from toprung.log.postgres.generations import Generation, Generations
from toprung.log.postgres.lease import LEASE_SECONDS
from toprung.log.postgres.log import PostgresLog
from toprung.log.records import Mark
from toprung.trouble import Trouble

_RETRY_SECONDS = _TIDY_SECONDS = 0.2
_STEP = 1024  # positions between two publications


class Updater:
    """Holds the lease when it can, and meanwhile keeps a thread on each generation."""

    def __init__(self, log: PostgresLog, server: Server, generations: Generations, options: Options) -> None:
        self._log, self._server, self._generations, self._options = log, server, generations, options
        self.lease = log.lease("updater")
        self._workers: dict[int, _Worker] = {}
        self._known: list[Generation] = []
        self._troubles: dict[int, Trouble] = {}  # by generation: an outage outlasts a worker

    def supervise(self, known: list[Generation]) -> None:
        """Called whenever there may be news."""
        if any(monotonic() > it.failing_since + LEASE_SECONDS for it in self._workers.values() if not it.is_ending):
            self.lease.give_up()  # another node may reach Redis where this one cannot
        if (fence := self.lease.keep()) is None:
            self._end_workers()
        if known != self._known:
            kept = self._troubles if fence else {}  # without the lease, a change is another node's success
            self._troubles = {it.id: kept.get(it.id) or Trouble("update the index in Redis") for it in known}
            self._known = known
        self._workers = {number: worker for number, worker in self._workers.items() if worker.is_alive()}
        for generation in known if fence else ():
            if (worker := self._workers.get(generation.id)) is None:
                shards = Shards(self._server, self._log.seed, generation.id, generation.shards)
                trouble = self._troubles[generation.id]
                worker = _Worker(self._log, shards, self._generations, generation, fence or 0, self._options, trouble)
                self._workers[generation.id] = worker
                worker.start()
            worker.generation = generation
            worker.news.set()

    def _end_workers(self) -> None:
        for worker in self._workers.values():
            worker.is_ending = True
            worker.news.set()

    def close(self) -> None:
        self._end_workers()
        self.lease.give_up()
        for worker in self._workers.values():
            worker.join()


class _Worker(threading.Thread):
    """Keeps one generation up to date, and destroys it once it has been retired for long enough."""

    def __init__(
        self,
        log: PostgresLog,
        shards: Shards,
        generations: Generations,
        own: Generation,
        fence: int,
        options: Options,
        trouble: Trouble,
    ) -> None:
        super().__init__(name="toprung-updater", daemon=True)
        self._log, self._shards, self._generations = log, shards, generations
        self._fence, self._options, self._trouble = fence, options, trouble
        self.generation, self.news, self.is_ending = own, threading.Event(), False
        self.failing_since = float("inf")

    def run(self) -> None:
        while not self.is_ending:
            try:
                self._shards.server.check_keeps_keys()
                trims, linger = bases.trims(self._log.sql), self._options.linger_seconds
                index = RedisWriter(self._shards, self._fence, lambda: self._log.mark, linger, trims.position)
                if self.generation.state == "retired":
                    self._destroy(index)
                elif all(self._log.holds(Mark(*horizon)) for horizon in index.horizons):
                    projection = Projection(self._log, index)
                    projection.trims = trims
                    self._project(projection)
                else:
                    self._generations.replace(self.generation)
                    self.generation = self.generation._replace(state="retired")
            except Exception as error:
                self.failing_since = min(self.failing_since, monotonic())
                self._trouble.failed(error)
                self._rest_until(monotonic() + _RETRY_SECONDS)

    def _project(self, projection: Projection[RedisWriter]) -> None:
        index, published, tidy_at, is_swept = projection.index, -1, 0.0, False
        while not self.is_ending and (generation := self.generation).state != "retired":
            self.news.clear()
            head, position = self._log.mark.position, max(projection.position, index.start)
            projection.catch_up(min(position + (READ_STEP if position < generation.position else _STEP), head))
            is_busy = projection.position < head
            if projection.position > published:
                self._generations.publish(generation.id, published := projection.position)
            if generation.state == "building" and not is_busy:
                self._generations.switch_to(generation.id)
            if projection.position >= index.furthest:  # no shard is ahead, so all have the same boards
                if not is_swept and not is_busy:
                    index.keep_only(_wanted_by(projection))
                    is_swept = True
                if projection.refills and head - projection.position < _STEP:
                    is_busy |= refills.advance(projection, self._options.clock if generation.state == "live" else None)
            if monotonic() > tidy_at:
                index.tidy()
                tidy_at = monotonic() + _TIDY_SECONDS
            self.failing_since = float("inf")
            self._trouble.passed()
            if not is_busy:
                self.news.wait(_TIDY_SECONDS)

    def _destroy(self, index: RedisWriter) -> None:
        self.failing_since = float("inf")
        if self._rest_until(monotonic() + self._options.linger_seconds):
            index.destroy()
            self._generations.forget(self.generation.id)
            self.is_ending = True

    def _rest_until(self, time: float) -> bool:
        """Say whether the worker is to go on."""
        while not self.is_ending and (left := time - monotonic()) > 0:
            self.news.wait(left)
            self.news.clear()
        return not self.is_ending


def _wanted_by(catalog: Catalog) -> Callable[[int, str], bool]:
    in_force = {live.shelf: {"all", *live.ledger.periods} for live in catalog.boards.values()}
    in_force |= {live.seat_shelf: {"all"} for live in catalog.boards.values() if live.board.league or live.ledger.round}
    refilled = {refill.live.shelf for refill in catalog.refills.values()}
    return lambda shelf, period: shelf in refilled or period in in_force.get(shelf, ())
