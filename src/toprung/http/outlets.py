"""Replies whose bodies go out in pieces, no faster than the client takes them."""

import logging
import math
import threading
from collections.abc import Callable, Generator
from contextlib import closing
from time import monotonic
from typing import NamedTuple, Protocol

from toprung.model import limits
from toprung.model.errors import ToprungError

Headers = list[tuple[str, str]]


class _Pieces(Protocol):
    def write_bytes(self, data: bytes, on_done: Callable[[], None], on_error: Callable[[], None], /) -> object: ...

    def abort(self) -> bool: ...


class Sink(Protocol):
    """The writing half of Granian's protocol object."""

    def writer(self, status: int, headers: Headers, /) -> _Pieces: ...

    def watch(self, on_disconnect: Callable[[], None], /) -> object: ...

    def close(self) -> None: ...


class Outlet:
    """One piece at a time is on its way. Write only while `busy_since` is infinite."""

    __slots__ = ("_on_free", "_pieces", "_sink", "busy_since", "is_gone")

    def __init__(self, sink: Sink, headers: Headers, on_free: Callable[[], None] = lambda: None) -> None:
        self._sink, self._on_free, self.busy_since, self.is_gone = sink, on_free, math.inf, False
        self._pieces: _Pieces | None = sink.writer(200, headers)
        sink.watch(self._gone)

    def write(self, data: bytes) -> None:
        self.busy_since = monotonic()
        if self._pieces is None or self._pieces.write_bytes(data, self._free, self._gone) is None:
            self._free()

    def _free(self) -> None:
        self.busy_since = math.inf
        self._on_free()

    def _gone(self) -> None:
        self.is_gone = True
        self._free()

    def finish(self) -> None:
        self.is_gone, self._pieces = True, None  # Granian ends the body when its writer is let go
        self._sink.close()

    def abort(self) -> None:
        """The client can tell that it lacks the end."""
        if self._pieces:
            self._pieces.abort()
        self.finish()


class Download(NamedTuple):
    headers: Headers
    pieces: Generator[bytes]

    def start(self, sink: Sink) -> None:
        threading.Thread(target=self._pump, args=[sink], name="toprung-download", daemon=True).start()

    def _pump(self, sink: Sink) -> None:
        is_free = threading.Event()
        outlet = Outlet(sink, self.headers, is_free.set)
        try:
            with closing(self.pieces):
                for piece in self.pieces:
                    is_free.clear()
                    outlet.write(piece)
                    if not is_free.wait(limits.STALLED_SECONDS) or outlet.is_gone:
                        return outlet.abort()
        except Exception as error:
            log = logging.getLogger("toprung")
            log.warning("an export was cut short: %s", error, exc_info=not isinstance(error, ToprungError))
            return outlet.abort()
        return outlet.finish()


class Subscription(NamedTuple):
    start: Callable[[Sink], None]
