"""A board as it stands at some position of the log."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

import msgspec

from toprung.engine.fold import Rule
from toprung.index.interface import Name
from toprung.log.records import Row, Stored
from toprung.model import limits
from toprung.model.boards import Board
from toprung.model.errors import Invalid
from toprung.model.periods import keys_at
from toprung.model.times import SECOND


class LiveBoard:
    __slots__ = ("board", "complete_at", "has_results", "number", "rule", "segments", "shelf")

    def __init__(self, number: int, board: Board, shelf: int) -> None:
        self.number = number
        self.shelf = shelf  # where the index keeps its rankings: the position of the event that called for them
        self.complete_at = 0  # if they were filled from history, the position of the event that put them in force
        self.has_results = False
        self.segments: defaultdict[str, set[str]] = defaultdict(set)  # those in use, by attribute
        self.configure(board)

    def configure(self, board: Board) -> None:
        self.board, self.rule = board, Rule.of(board)

    def use(self, segments: Iterable[str]) -> None:
        self.has_results = True
        for segment in segments:
            self.segments[segment.partition(":")[0]].add(segment)

    def used(self) -> list[str]:
        return sorted(segment for segments in self.segments.values() for segment in segments)

    def segments_of(self, attributes: str | None) -> tuple[str, ...]:
        return _segments(self.board.segments, attributes) if attributes and self.board.segments else ()

    def fed_by(self, second: int | None, attributes: str | None) -> list[Name]:
        """The rankings that a result counts in. A timeless one has no `second`."""
        board = self.board
        if second is None:
            periods = ["all"] if "all" in board.periods else []
        else:
            keys = keys_at(second, board.timezone)
            periods = [keys[kind] for kind in board.periods]
        return [(period, segment) for segment in (None, *self.segments_of(attributes)) for period in periods]

    def fed_by_row(self, row: Row | Stored) -> list[Name]:
        return self.fed_by(None if row.timeless else row.finished_at // SECOND, row.attributes)


def check_segment_count(attribute: str, count: int) -> None:
    if count > limits.SEGMENT_VALUES:
        raise Invalid(f"the segment {attribute} would have more than {limits.SEGMENT_VALUES:,} values")


@lru_cache(maxsize=4096)
def _segments(names: tuple[str, ...], attributes: str) -> tuple[str, ...]:
    values = msgspec.json.decode(attributes)
    return tuple(f"{name}:{values[name]}" for name in names if name in values)
