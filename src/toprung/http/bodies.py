"""Reading request bodies in bounded memory and time."""

import contextlib
import threading
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial
from time import monotonic
from typing import Protocol

from granian.rsgi import RSGIProtocolError

from toprung.http.patience import waits
from toprung.http.tasks import Resume, later
from toprung.model import limits
from toprung.model.errors import Malformed, TooFrequent, TooLarge, TooSlow, Unavailable

_SMALL = 4096  # no more than a connection costs anyway, so it needs no share of the budget
_DRAIN_BYTES = 64 << 20

Abort = Callable[[], None]


class Pieces(Protocol):
    def read(self, on_data: Callable[[bytes, bool], None], on_error: Callable[[], None], /) -> Abort | None: ...


class Source(Protocol):
    """The reading half of Granian's protocol object."""

    def read(self, on_data: Callable[[bytes], object], on_error: Callable[[], None], /) -> Abort | None: ...
    def reader(self) -> Pieces: ...


class Budget:
    """Room for the bodies in progress. Players have their own, or any of them could hold up the game's results."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._of_keys = self._of_players = 0
        self._by_player = Counter[str]()

    def claim(self, length: int | None, limit: int, player: str | None) -> int:
        """Set aside room for a body, to be given back by `release`. One of unknown length may reach its limit."""
        size = limit if length is None else length
        if size > limit:
            raise TooLarge(f"this call takes a body of up to {limit:,} bytes, not {size:,}")
        if size <= _SMALL:
            return 0
        with self._lock:
            if player and self._by_player[player] + size > limits.BODY_BYTES_OF_A_PLAYER:
                raise TooFrequent(f"a player may have {limits.BODY_BYTES_OF_A_PLAYER:,} bytes of bodies in progress", 1)
            if (self._of_players if player else self._of_keys) + size > limits.BODY_BYTES_IN_FLIGHT:
                raise Unavailable("too many large requests are in progress; retry shortly")
            self._add(size, player)
        return size

    def release(self, size: int, player: str | None) -> None:
        with self._lock:
            self._add(-size, player)

    def _add(self, size: int, player: str | None) -> None:
        if player is None:
            self._of_keys += size
            return
        self._of_players += size
        self._by_player[player] += size
        if not self._by_player[player]:
            del self._by_player[player]


class _Upload:
    """A body on its way. Whichever comes first ends it: its arrival, its failure or its time."""

    def __init__(self, source: Source, resume: Resume[bytes]) -> None:
        self._resume = resume
        self._abort: Abort | None = None
        waits[self] = monotonic()
        try:
            self._begin(source)
        except RSGIProtocolError:
            del waits[self]
            raise

    def _begin(self, source: Source) -> None:
        self._abort = source.read(self._end, self._cut_short)

    def give_up(self) -> None:
        if self._abort:
            self._abort()
        self._end(TooSlow(f"the body did not arrive within {limits.BODY_SECONDS} seconds"))

    def _cut_short(self) -> None:
        self._end(Malformed("the body was cut short"))

    def _end(self, outcome: bytes | Exception) -> None:
        if waits.pop(self, None):
            self._resume(outcome)


class _InPieces(_Upload):
    """For a body that cannot simply be taken whole: its length is unknown, or it is not wanted."""

    def __init__(self, source: Source, resume: Resume[bytes], limit: int, keeps: bool) -> None:
        self._limit, self._keeps, self._body, self._size = limit, keeps, bytearray(), 0
        super().__init__(source, resume)

    def _begin(self, source: Source) -> None:
        self._pieces = source.reader()
        self._take(b"", False)

    def _take(self, piece: bytes, is_last: bool) -> None:
        self._size += len(piece)
        if self._keeps:
            self._body += piece
        if self._size > self._limit:
            self._end(TooLarge(f"this call takes a body of up to {self._limit:,} bytes"))
        elif is_last:
            self._end(bytes(self._body))
        elif self in waits:
            self._abort = self._pieces.read(self._take, self._cut_short)


def read(source: Source, length: int | None, limit: int) -> Awaitable[bytes]:
    return later(partial(_InPieces, source, limit=limit, keeps=True) if length is None else partial(_Upload, source))


async def drain(source: Source, length: int | None) -> None:
    """Discard a refused body, unless it was read already. Most clients read no answer until they have sent it all."""
    if length is not None and _SMALL < length <= _DRAIN_BYTES:
        with contextlib.suppress(RSGIProtocolError, Malformed, TooSlow):
            await later(partial(_InPieces, source, limit=length, keeps=False))
