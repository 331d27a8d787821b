"""Reading request bodies in bounded memory and time."""

import asyncio
import contextlib
from collections.abc import AsyncIterable, Awaitable
from typing import Protocol

from granian.rsgi import RSGIProtocolError, RSGIReadError

from toprung.model import limits
from toprung.model.errors import Malformed, TooLarge, TooSlow, Unavailable

SMALL = 4096  # no more than a connection costs anyway, so it needs neither budget nor deadline
_DRAIN_BYTES, _DRAIN_SECONDS = 64 << 20, 2


class Source(Protocol):
    def read(self) -> Awaitable[bytes]: ...
    def reader(self) -> AsyncIterable[bytes]: ...


class Bodies:
    """Shares one budget among the requests in progress."""

    def __init__(self) -> None:
        self._left = limits.BODY_BYTES_IN_FLIGHT

    def claim(self, length: int | None, limit: int) -> int:
        """Set aside room for a body, to be given back by `release`. One of unknown length may reach its limit."""
        size = limit if length is None else length
        if size > limit:
            raise TooLarge(f"this call takes a body of up to {limit:,} bytes, not {size:,}")
        if size > self._left and size > SMALL:
            raise Unavailable("too many large requests are in progress; retry shortly")
        self._left -= size
        return size

    def release(self, size: int) -> None:
        self._left += size


async def read(source: Source, length: int | None, limit: int) -> bytes:
    try:
        if length is not None and length <= SMALL:
            return await source.read()
        async with asyncio.timeout(limits.BODY_SECONDS):
            if length is not None:
                return await source.read()
            body = bytearray()
            async for piece in source.reader():
                body += piece
                if len(body) > limit:
                    raise TooLarge(f"this call takes a body of up to {limit:,} bytes")
            return bytes(body)
    except TimeoutError:
        raise TooSlow(f"the body did not arrive within {limits.BODY_SECONDS} seconds") from None
    except RSGIReadError:
        raise Malformed("the body was cut short") from None


async def drain(source: Source, length: int | None) -> None:
    """Discard a refused body. Most clients read no answer until they have sent it all."""
    if length is not None and SMALL < length <= _DRAIN_BYTES:
        with contextlib.suppress(TimeoutError, RSGIReadError, RSGIProtocolError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                async for _ in source.reader():
                    pass
