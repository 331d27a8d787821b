"""The one thread that changes anything. Requests that wait together are handled together, and share a commit."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar

from toprung.model import limits
from toprung.model.errors import Unavailable

T = TypeVar("T")
R = TypeVar("R")

# Takes requests of one kind, and returns an answer for each, or None if there is nothing to tell.
Handler = Callable[[list[T]], Sequence[R] | None]

_GROUP_WEIGHT = 4000  # about 25 ms of work: a larger commit would save little and keep its first request waiting


class _Job(NamedTuple):
    handler: Handler[Any, Any]
    request: Any
    weight: int
    done: Callable[[Any], object]


class Writer:
    def __init__(self) -> None:
        self._jobs: deque[_Job] = deque()
        self._waiting = 0
        self.is_open = True
        self._changed = threading.Condition(threading.Lock())

    def start(self, after_each_group: Callable[[], None]) -> None:
        self._thread = threading.Thread(target=self._work, args=[after_each_group], name="toprung-writer", daemon=True)
        self._thread.start()

    def enqueue(self, handler: Handler[T, R], request: T, weight: int, done: Callable[[R | Exception], object]) -> None:
        """Have the writer call `done` with the answer or the error. A request of weight 0 is never turned away."""
        with self._changed:
            if not self.is_open:
                raise Unavailable("Toprung is closed")
            if weight and self._waiting + weight > limits.QUEUED_RESULTS:
                raise Unavailable("too many writes are waiting; retry shortly")
            self._jobs.append(_Job(handler, request, weight, done))
            self._waiting += weight
            self._changed.notify()

    def ask(self, handler: Handler[T, R], request: T, weight: int) -> R:
        """`enqueue`, and wait for the answer."""
        reply: SimpleQueue[R | Exception] = SimpleQueue()
        self.enqueue(handler, request, weight, reply.put)
        answer = reply.get()
        if isinstance(answer, Exception):
            raise answer
        return answer

    def call(self, function: Callable[[], R]) -> R:
        """Run `function` between two commits."""
        return self.ask(lambda _: [function()], None, 0)

    def close(self) -> None:
        """Finish what is waiting, and refuse the rest."""
        with self._changed:
            self.is_open = False
            self._changed.notify()
        self._thread.join()

    def _work(self, after_each_group: Callable[[], None]) -> None:
        while groups := self._take():
            for handler, jobs in groups.items():
                try:
                    answers = handler([job.request for job in jobs]) or [None] * len(jobs)
                except Exception as error:
                    answers = [error] * len(jobs)
                for job, answer in zip(jobs, answers, strict=True):
                    job.done(answer)
            after_each_group()

    def _take(self) -> dict[Handler[Any, Any], list[_Job]]:
        groups: dict[Handler[Any, Any], list[_Job]] = {}
        with self._changed:
            self._changed.wait_for(lambda: self._jobs or not self.is_open)
            weight = 0
            while self._jobs and weight < _GROUP_WEIGHT:
                job = self._jobs.popleft()
                groups.setdefault(job.handler, []).append(job)
                weight += job.weight
            self._waiting -= weight
        return groups
