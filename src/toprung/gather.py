"""Lets plain, sequential queries share their round trips to a server.

Each query runs in a greenlet until it asks a `Source` for something. When all are waiting, each source fetches all
its questions at once, and the queries go on. A query called in the ordinary way simply fetches for itself.
"""

import logging
import threading
from collections.abc import Callable, Sequence
from functools import partial
from queue import SimpleQueue
from typing import Any

from greenlet import getcurrent, greenlet

Done = Callable[[Any], object]  # takes what a query returned, or the error that it raised

_ROUND = 256  # queries that may start in one round


class _Query(greenlet):
    pass


class Source[Q, A]:
    def __init__(self, fetch: Callable[[list[Q]], Sequence[A]]) -> None:
        self._fetch = fetch

    def ask(self, questions: list[Q]) -> Sequence[A]:
        """An answer to each question. The caller must hold no lock, as other queries run meanwhile."""
        query = getcurrent()
        if type(query) is not _Query or query.parent is None:
            return self._fetch(questions)
        answers: Sequence[A] | Exception = query.parent.switch(self, questions)
        if isinstance(answers, Exception):
            raise answers
        return answers


class _Rounds:
    """The queries in progress on one thread."""

    def __init__(self) -> None:
        self.waiting: dict[Source[Any, Any], list[tuple[_Query, list[Any]]]] = {}
        self._idle: list[_Query] = []  # a greenlet is cheaper to use again than to make

    def start(self, function: Callable[[], object], done: Done) -> None:
        self._resume(self._idle.pop() if self._idle else _Query(_serve), function, done)

    def _resume(self, query: _Query, *values: object) -> None:
        source, questions = query.switch(*values)
        if source is None:
            self._idle.append(query)
        else:
            self.waiting.setdefault(source, []).append((query, questions))

    def advance(self) -> None:
        waiting, self.waiting = self.waiting, {}
        for source, queries in waiting.items():
            answers = _outcome(partial(source.ask, [question for _, questions in queries for question in questions]))
            stop = 0
            for query, questions in queries:
                start, stop = stop, stop + len(questions)
                self._resume(query, answers if isinstance(answers, Exception) else answers[start:stop])


def _serve(function: Callable[[], object], done: Done) -> None:
    while True:
        try:
            done(_outcome(function))
        except Exception:
            logging.getLogger("toprung").exception("an answer could not be delivered")
        del function, done
        function, done = getcurrent().parent.switch(None, None)  # type: ignore[union-attr]


def _outcome[A](function: Callable[[], A]) -> A | Exception:
    try:
        return function()
    except Exception as error:
        return error


def together[A](functions: Sequence[Callable[[], A]]) -> list[A]:
    """Call all the functions, with their round trips shared."""
    rounds = _Rounds()
    answers: list[Any] = [None] * len(functions)
    for i, function in enumerate(functions):
        rounds.start(function, partial(answers.__setitem__, i))
        while rounds.waiting and (i + 1 == len(functions) or (i + 1) % _ROUND == 0):
            rounds.advance()
    for answer in answers:
        if isinstance(answer, Exception):
            raise answer
    return answers


class Gatherer:
    """A thread that runs queries together as they arrive. A round takes in all that came during the one before."""

    def __init__(self) -> None:
        self._arrivals: SimpleQueue[tuple[Callable[[], object], Done] | None] = SimpleQueue()
        self._door, self._is_open = threading.Lock(), True
        self._thread = threading.Thread(target=self._work, name="toprung-gatherer", daemon=True)
        self._thread.start()

    def submit(self, function: Callable[[], object], done: Done) -> None:
        with self._door:
            if self._is_open:
                return self._arrivals.put((function, done))
        done(_outcome(function))
        return None

    def close(self) -> None:
        with self._door:
            self._is_open = False
            self._arrivals.put(None)
        self._thread.join()

    def _work(self) -> None:
        rounds, is_open = _Rounds(), True
        while is_open or rounds.waiting:
            for _ in range(min(self._arrivals.qsize(), _ROUND) or not rounds.waiting):
                if arrival := self._arrivals.get():
                    rounds.start(*arrival)
                else:
                    is_open = False
            rounds.advance()
