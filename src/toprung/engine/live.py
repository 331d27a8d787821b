"""A board as it stands in the index."""

from collections import defaultdict
from functools import lru_cache

import msgspec

from toprung.engine.fold import Rule
from toprung.index.memory.index import MemoryOrder
from toprung.log.history import Stored
from toprung.log.records import Row
from toprung.model.boards import Board
from toprung.model.periods import keys_at
from toprung.model.times import SECOND

# A ranking within its board: the period's key, and a segment such as "country:DE" or None.
Name = tuple[str, str | None]


class LiveBoard:
    __slots__ = ("board", "has_results", "number", "orders", "rule", "segments")

    def __init__(self, number: int, board: Board) -> None:
        self.number = number
        self.has_results = False
        self.orders: dict[Name, MemoryOrder] = {}
        self.segments: defaultdict[str, set[str]] = defaultdict(set)  # those in use, by attribute
        self.configure(board)

    def configure(self, board: Board) -> None:
        self.board, self.rule = board, Rule.of(board)

    def add(self, name: Name, order: MemoryOrder) -> None:
        self.orders[name] = order
        if segment := name[1]:
            self.segments[segment.partition(":")[0]].add(segment)

    def fed_by(self, second: int | None, attributes: str | None) -> list[Name]:
        """The rankings that a result counts in. A timeless one has no `second`."""
        board = self.board
        if second is None:
            periods = ["all"] if "all" in board.periods else []
        else:
            keys = keys_at(second, board.timezone)
            periods = [keys[kind] for kind in board.periods]
        segments = _segments(board.segments, attributes) if attributes and board.segments else (None,)
        return [(period, segment) for segment in segments for period in periods]

    def fed_by_row(self, row: Row | Stored) -> list[Name]:
        return self.fed_by(None if row.timeless else row.finished_at // SECOND, row.attributes)


@lru_cache(maxsize=4096)
def _segments(names: tuple[str, ...], attributes: str) -> tuple[str | None, ...]:
    values = msgspec.json.decode(attributes)
    return None, *(f"{name}:{values[name]}" for name in names if name in values)
