"""One definition of each call for both clients.

A call is written as a coroutine. On a blocking wire it never suspends, so it can be run to its end with no event loop.
"""

from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from contextlib import suppress
from functools import wraps
from typing import Any, Concatenate, overload

from toprung.client.connection import Connection
from toprung.client.wires import AsyncWire, BlockingWire, Wire


class Calls[W: Wire]:
    def __init__(self, connection: Connection[W]) -> None:
        self._connection = connection


def finish[T](coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]
    raise AssertionError("a blocking call has suspended")


def _each[T](items: AsyncGenerator[T]) -> Generator[T]:
    try:
        with suppress(StopAsyncIteration):
            while True:
                yield finish(items.asend(None))
    finally:
        finish(items.aclose())


def _bound(function: Callable[..., Any], owner: Calls[Any] | None, unwrap: Callable[[Any], Any]) -> Any:
    if owner is None:
        return function
    method = function.__get__(owner)
    if isinstance(owner._connection.wire, AsyncWire):
        return method
    return wraps(method)(lambda *args, **more: unwrap(method(*args, **more)))


class call[**P, T]:
    """A method that returns a value, or on the asynchronous client, something to await."""

    def __init__(self, function: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]) -> None:
        self._function = function

    @overload
    def __get__(self, owner: Calls[BlockingWire], kind: object) -> Callable[P, T]: ...

    @overload
    def __get__(self, owner: Calls[AsyncWire], kind: object) -> Callable[P, Coroutine[Any, Any, T]]: ...

    def __get__(self, owner: Calls[Any] | None, kind: object) -> Any:
        return _bound(self._function, owner, finish)


class series[**P, T]:
    """A method for `for`, or on the asynchronous client, for `async for`."""

    def __init__(self, function: Callable[Concatenate[Any, P], AsyncGenerator[T]]) -> None:
        self._function = function

    @overload
    def __get__(self, owner: Calls[BlockingWire], kind: object) -> Callable[P, Generator[T]]: ...

    @overload
    def __get__(self, owner: Calls[AsyncWire], kind: object) -> Callable[P, AsyncGenerator[T]]: ...

    def __get__(self, owner: Calls[Any] | None, kind: object) -> Any:
        return _bound(self._function, owner, _each)
