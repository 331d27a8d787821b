"""The thread that changes things. Requests that wait together are handled together, and share a commit.

A handler may leave the rest of its work to a second thread, the follower. That is how one large commit is
projected while the next is admitted and synced.
"""

import logging
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue
from time import monotonic
from typing import Any

from msgspec import Struct

from toprung.model import limits
from toprung.model.errors import Unavailable

# Takes requests of one kind. Returns an answer for each, or None if there is nothing to tell, or what the follower
# should call to get the answers.
type Handler[T, R] = Callable[[list[T]], Sequence[R | Exception] | Callable[[], Sequence[R]] | None]

# Small groups keep both threads and the clients busy at once. A backlog, as from a slow disk, calls for larger ones.
_SMALL_GROUP, _LARGE_GROUP = 1000, 10_000
# While several clients are writing a few results each, it pays to gather more. A lone one, or a batch, never waits.
_FEW, _GATHER_SECONDS, _TURNS = 100, 0.004, 3


class _Job(Struct, gc=False):
    handler: Handler[Any, Any]
    request: Any
    weight: int
    done: Callable[[Any], object]


class Writer:
    def __init__(self) -> None:
        self.is_open = True
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()  # None ends the thread
        self._door = threading.Lock()
        self._weight_in = self._weight_out = 0
        self._is_busy = False
        self._follower = ThreadPoolExecutor(1, "toprung-follower")
        self._following: Future[None] | None = None
        self.after_each_group: Callable[[], None] = lambda: None
        self._thread = threading.Thread(target=self._work, name="toprung-writer", daemon=True)
        self._thread.start()

    def enqueue[T, R](
        self, handler: Handler[T, R], request: T, weight: int, done: Callable[[R | Exception], object]
    ) -> None:
        """Have `done` called with the answer or the error. A request of weight 0 is never turned away for load."""
        with self._door:
            if not self.is_open:
                raise Unavailable("Toprung is closed")
            if self._weight_in - self._weight_out + weight > limits.QUEUED_RESULTS:
                raise Unavailable("too many writes are waiting; retry shortly")
            self._weight_in += weight
            self._jobs.put(_Job(handler, request, weight, done))

    def ask[T, R](self, handler: Handler[T, R], request: T, weight: int) -> R:
        """`enqueue`, and wait for the answer."""
        reply: SimpleQueue[R | Exception] = SimpleQueue()
        self.enqueue(handler, request, weight, reply.put)
        answer = reply.get()
        if isinstance(answer, Exception):
            raise answer
        return answer

    def call[R](self, function: Callable[[], R]) -> R:
        """Run `function` while nothing else changes, with every commit so far projected."""

        def alone(_: object) -> list[R]:
            self.settle()
            return [function()]

        return self.ask(alone, None, 0)

    def settle(self) -> None:
        """For handlers: wait until the follower is idle."""
        if self._following:
            self._following.result()
            self._following = None

    def close(self) -> None:
        """Finish what is waiting, and refuse the rest."""
        with self._door:
            self.is_open = False
            self._jobs.put(None)
        self._thread.join()
        self._follower.shutdown()

    def _work(self) -> None:
        while groups := self._take():
            for handler, jobs in groups.items():
                self._answer(jobs, partial(handler, [job.request for job in jobs]))

    def _answer(self, jobs: list[_Job], work: Callable[[], Any]) -> None:
        try:
            answers = work() or [None] * len(jobs)
        except Exception as error:
            answers = [error] * len(jobs)
        if callable(answers):
            self.settle()
            self._following = self._follower.submit(self._answer, jobs, answers)
        else:
            for job, answer in zip(jobs, answers, strict=True):
                try:
                    job.done(answer)
                except Exception:
                    logging.getLogger("toprung").exception("an answer could not be delivered")
            self.after_each_group()

    def _take(self) -> dict[Handler[Any, Any], list[_Job]]:
        groups: dict[Handler[Any, Any], list[_Job]] = {}
        weight, enough = 0, min(max((self._weight_in - self._weight_out) // 3, _SMALL_GROUP), _LARGE_GROUP)
        until = 0.0
        while not groups or (weight < enough and self._has_more(until if weight < _FEW else 0)):
            if (job := self._jobs.get()) is None:
                self._jobs.put(None)
                break
            if self._is_busy and not groups:
                until = monotonic() + _GATHER_SECONDS
            groups.setdefault(job.handler, []).append(job)
            weight += job.weight
        self._weight_out += weight
        self._is_busy = any(len(jobs) > 1 for jobs in groups.values())
        return groups

    def _has_more(self, until: float) -> bool:
        """Requests may have arrived that threads on this core have yet to read. Yielding to them never idles it."""
        for _ in range(_TURNS):
            if not self._jobs.empty() or monotonic() > until:
                break
            os.sched_yield()
        return not self._jobs.empty()
