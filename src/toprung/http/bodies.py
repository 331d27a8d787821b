"""Reading request bodies in bounded memory."""

import contextlib
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Protocol

from granian.rsgi import RSGIProtocolError

from toprung.http.tasks import Resume, later
from toprung.model import limits
from toprung.model.errors import Malformed, TooLarge, TooSlow, Unavailable

_SMALL = 4096  # no more than a connection costs anyway, so it needs no share of the budget
_DRAIN_BYTES = 64 << 20


class Pieces(Protocol):
    def read(self, on_data: Callable[[bytes, bool], None], on_error: Callable[[], None], /) -> object: ...


class Source(Protocol):
    """The reading half of Granian's protocol object."""

    def read(self, on_data: Callable[[bytes], object], on_error: Callable[[], None], /) -> object: ...
    def reader(self) -> Pieces: ...


class Bodies:
    """Shares one budget among the requests in progress. When it runs short, stalled uploads are cut off."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._left = limits.BODY_BYTES_IN_FLIGHT
        self._uploads: set[_Upload] = set()

    def claim(self, length: int | None, limit: int) -> int:
        """Set aside room for a body, to be given back by `release`. One of unknown length may reach its limit."""
        size = limit if length is None else length
        if size > limit:
            raise TooLarge(f"this call takes a body of up to {limit:,} bytes, not {size:,}")
        if size <= _SMALL:
            return 0
        if size > self._left:
            for upload in self._uploads.copy():
                upload.end_if_stalled()
        with self._lock:
            if size > self._left:
                raise Unavailable("too many large requests are in progress; retry shortly")
            self._left -= size
        return size

    def release(self, size: int) -> None:
        with self._lock:
            self._left += size

    async def read(self, source: Source, length: int | None, limit: int) -> bytes:
        if length is not None and length <= _SMALL:
            return await later(lambda resume: source.read(resume, partial(_cut_short, resume)))
        upload = _Upload(source.reader(), limit)
        self._uploads.add(upload)
        try:
            return await later(upload.start)
        finally:
            self._uploads.remove(upload)


class _Upload:
    """A body that arrives in pieces."""

    def __init__(self, pieces: Pieces, limit: int, keep: bool = True) -> None:
        self._pieces, self._limit, self._keep = pieces, limit, keep
        self._deadline = time.monotonic() + limits.BODY_SECONDS
        self._body: list[bytes] = []
        self._size = 0
        self._resume: Resume[bytes] | None = None

    def start(self, resume: Resume[bytes]) -> None:
        self._resume = resume
        self._ask()

    def _ask(self) -> None:
        self._pieces.read(self._take, partial(_cut_short, self._end))

    def end_if_stalled(self) -> None:
        if time.monotonic() > self._deadline:
            self._end(TooSlow(f"the body did not arrive within {limits.BODY_SECONDS} seconds"))

    def _take(self, piece: bytes, is_last: bool) -> None:
        self._size += len(piece)
        if self._keep:
            self._body.append(piece)
        if self._size > self._limit:
            self._end(TooLarge(f"this call takes a body of up to {self._limit:,} bytes"))
        elif is_last:
            self._end(b"".join(self._body))
        elif self._resume:
            self._ask()

    def _end(self, outcome: bytes | Exception) -> None:
        resume, self._resume, self._body = self._resume, None, []
        if resume:
            resume(outcome)


def _cut_short(resume: Resume[bytes]) -> None:
    resume(Malformed("the body was cut short"))


async def drain(source: Source, length: int | None) -> None:
    """Discard a refused body, unless it was read already. Most clients read no answer until they have sent it all."""
    if length is not None and _SMALL < length <= _DRAIN_BYTES:
        with contextlib.suppress(RSGIProtocolError, Malformed):
            await later(_Upload(source.reader(), length, keep=False).start)
