"""Runs a request's coroutine on callbacks, with no event loop.

A request that waits for nothing finishes on the thread that received it. One that waits goes on in whichever
thread brings its answer. Passing each request to asyncio and back would halve the rate of single writes.
"""

import types
from collections.abc import Callable, Coroutine, Generator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

type Resume[T] = Callable[[T | Exception], object]

_threads = ThreadPoolExecutor(64, "toprung-waiting")


def run[T](coroutine: Coroutine[Any, Any, T], finish: Callable[[T], object], outcome: object = None) -> None:
    """Advance `coroutine` to its next `later`, or pass what it returns to `finish`."""
    try:
        start = coroutine.send(outcome)
    except StopIteration as end:
        finish(end.value)
        return
    try:
        start(partial(run, coroutine, finish))
    except Exception as error:
        run(coroutine, finish, error)


@types.coroutine
def later[T](start: Callable[[Resume[T]], object]) -> Generator[Any, T | Exception, T]:
    """Wait until the function given to `start` is called, once, with a value to return or an error to raise."""
    outcome = yield start
    if isinstance(outcome, Exception):
        try:
            raise outcome
        finally:
            del outcome  # or the error and this frame would hold each other, and with them the request
    return outcome


async def in_thread[T](function: Callable[[], T]) -> T:
    """Call something that blocks, without holding up other requests."""

    def start(resume: Resume[T]) -> None:
        _threads.submit(function).add_done_callback(lambda done: resume(done.exception() or done.result()))  # type: ignore[arg-type]

    return await later(start)
