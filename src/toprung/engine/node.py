"""What differs between a node that holds the index itself and one that reads it from Redis."""

import math
from collections import deque
from typing import Protocol

from toprung.engine.catalog import Catalog
from toprung.index.interface import Index
from toprung.index.memory import MemoryIndex
from toprung.log.interface import Appended
from toprung.model import limits
from toprung.model.status import IndexStatus, Verification


class Node(Protocol):
    is_remote: bool  # whether a read of the index is a round trip

    @property
    def catalog(self) -> Catalog: ...

    @property
    def index(self) -> Index: ...

    def check_readable(self) -> None:
        """Raise if answers are known to be incomplete. It asks no server."""

    def take(self, appended: Appended, wait: bool) -> list[int]:
        """See to this node's own commit. With `wait`, it is then readable, and the overflows' positions are known."""

    def wait_until_readable(self, position: int, seconds: float = 1) -> None:
        """For a position that the catalog has reached."""

    def scratch_index(self) -> MemoryIndex:
        """An empty index for the caller's own use, which can count this node's log."""

    def follow(self, head: int, asked_at: float, has_news: bool) -> bool:
        """The keeper's call, with where the log ended at a time. Say whether there is more to do at once."""

    def checkpoint(self) -> None: ...

    def rebuild(self, shards: int | None) -> None:
        """Build the index again beside the live one, and switch over."""

    def verify(self) -> Verification: ...

    @property
    def is_replaying(self) -> bool:
        """Whether a rebuild or a verification is known to be under way."""

    def status(self) -> IndexStatus: ...

    def close(self) -> None: ...


class Freshness:
    """An index may be read for as long as it holds all that the log did a few seconds ago."""

    def __init__(self) -> None:
        self.until = -math.inf
        self._heads: deque[tuple[float, int]] = deque()

    def note(self, head: int, asked_at: float, reached: int) -> None:
        self._heads.append((asked_at + limits.STALE_SECONDS, head))
        while self._heads and (self._heads[0][1] <= reached or self._heads[0][0] < asked_at):
            until, position = self._heads.popleft()
            self.until = until if position <= reached else self.until
