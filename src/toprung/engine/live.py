"""A board as it stands at some position of the log. It knows its open periods; closed ones are in the database."""

import bisect
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from toprung.engine import marks
from toprung.engine.fold import Rule
from toprung.index.interface import Name
from toprung.log.records import Batch, Played, Round, Row, Stored, ints
from toprung.model import calendar, limits
from toprung.model.boards import Board
from toprung.model.errors import Invalid
from toprung.model.times import MINUTE, SECOND

AHEAD = limits.SECONDS_AHEAD * SECOND  # a result may finish this long after it arrives
TOUCH_STEP = SECOND  # a backfill's latest result is logged no more often than this


class OpenPeriod(Struct, array_like=True, gc=False):
    first: int  # no result before this position feeds it
    opened_at: int
    touched_at: int
    is_backfill: bool = False  # it first appeared after it was due to close
    due_at: float = math.inf  # never again, once it is frozen


class Issue(Struct, array_like=True, gc=False):
    """Final standings that have been asked for, and are not yet stored. The first revision freezes its period."""

    revision: int
    position: int  # they count the log up to here
    at: int
    board: Board  # the settings of that moment
    announces: bool


class Ledger(Struct, array_like=True):
    """What the log's events have said of a board, besides its settings."""

    has_results: bool = False
    first_result_at: int = 0
    segments: dict[str, set[str]] = {}  # those in use, by attribute
    periods: dict[str, OpenPeriod] = {}  # those in the index, other than `all`
    issues: dict[str, Issue] = {}
    horizon: int | None = None  # results that finished by this time may have been trimmed
    trimmed_to: int = 0  # it has no results left up to this position
    is_trimming: bool = False
    round: Round | None = None  # of its league: the latest to have a seat
    seated_at: int = 0  # the position of the event that said so


class LiveBoard:
    __slots__ = (
        "board",
        "complete_at",
        "due_at",
        "is_guarded",
        "is_plain",
        "ledger",
        "number",
        "revised_at",
        "rule",
        "shelf",
        "tournaments",
    )

    def __init__(self, number: int, board: Board, shelf: int = 0, ledger: Ledger | None = None) -> None:
        self.number = number
        self.shelf = shelf  # where the index keeps its rankings: the position of the event that called for them
        self.complete_at = 0  # if they were filled from history, the position of the event that put them in force
        self.revised_at = 0  # the position of the last event that may have moved players up
        self.ledger = ledger or Ledger()
        self.configure(board)

    def configure(self, board: Board) -> None:
        self.board, self.rule = board, Rule.of(board)
        has_bounds = board.min_score is not None or board.max_score is not None
        self.is_guarded = has_bounds or bool(board.weights) or board.registered_matches
        self.is_plain = not (board.decimals or board.subscore)  # a score is its units
        self.tournaments = tuple(season for season in board.seasons if season.tournament)
        self._schedule(self.ledger.periods)

    @property
    def seat_shelf(self) -> int:
        """Where the index keeps a league's seats, which no refill moves."""
        return -self.number

    @property
    def is_busy(self) -> bool:
        """Whether work is under way that a refill must not overlap."""
        return bool(self.ledger.issues) or self.ledger.is_trimming

    # Segments

    def use(self, segments: Iterable[str]) -> None:
        self.ledger.has_results = True
        for segment in segments:
            self.ledger.segments.setdefault(segment.partition(":")[0], set()).add(segment)

    def use_segments_of(self, batch: Batch) -> None:
        self.use(*self.segments_of(attributes) for attributes in set(batch.attributes))

    def used(self) -> list[str]:
        return sorted(*segments.copy() for segments in list(self.ledger.segments.values()))

    def segments_of(self, attributes: str | None) -> tuple[str, ...]:
        return _segments(self.board.segments, attributes) if attributes and self.board.segments else ()

    def ranks_base(self, segment: str) -> bool:
        return "all" in self.board.periods and (not segment or segment.partition(":")[0] in self.board.segments)

    # Periods

    def open(self, keys: Iterable[str], position: int, now: int) -> None:
        """Open periods, or note that they still get results."""
        periods = {key: self.ledger.periods.setdefault(key, OpenPeriod(position, now, now)) for key in keys}
        for period in periods.values():
            period.touched_at = now
        self._schedule(periods)

    def is_fed(self, key: str) -> bool:
        return key == "all" or (key in self.ledger.periods and key not in self.ledger.issues)

    def is_lost(self, key: str) -> bool:
        """Whether results that the period needs may have been trimmed."""
        return self.ledger.horizon is not None and calendar.span_of(self.board, key)[0] <= self.ledger.horizon

    def is_settled(self, row: Played) -> bool:
        """Whether a result is being trimmed, so that nothing can change whether it counts."""
        return self.ledger.horizon is not None and row.received_at <= self.ledger.horizon - AHEAD

    def _grace_end(self, key: str) -> float:
        grace = self.board.grace_seconds
        return math.inf if grace is None else calendar.span_of(self.board, key)[1] + grace * SECOND

    def closes_at(self, key: str) -> float:
        return self.ledger.periods[key].due_at if key in self.ledger.periods else self._grace_end(key)

    def _schedule(self, keys: Iterable[str]) -> None:
        for key in keys:
            period, due_at = self.ledger.periods[key], self._grace_end(key)
            period.is_backfill = period.opened_at > due_at
            if period.is_backfill:
                due_at = period.touched_at + TOUCH_STEP + (self.board.grace_seconds or 0) * SECOND
            period.due_at = math.inf if key in self.ledger.issues else due_at
        self.due_at = min((period.due_at for period in self.ledger.periods.values()), default=math.inf)

    def close(self, keys: list[str], position: int, now: int, by_admin: bool) -> None:
        for key in keys:
            is_history = self.ledger.periods.setdefault(key, OpenPeriod(position, now, now)).is_backfill
            self.ledger.issues[key] = Issue(1, position, now, self.board, by_admin or not is_history)
        self._schedule(keys)

    def take_over(self, old: LiveBoard, keys: Iterable[str], now: int) -> None:
        """After a refill. A season may have new bounds, so any of the board's results may feed it."""
        new, self.ledger.first_result_at = OpenPeriod(self.number, now, now), old.ledger.first_result_at
        self.ledger.round, self.ledger.seated_at = old.ledger.round, old.ledger.seated_at
        known = {key: old.ledger.periods.get(key, new) for key in keys}
        self.ledger.periods = {
            key: replace(it, first=it.first if key[0].isdigit() else self.number) for key, it in known.items()
        }
        self._schedule(self.ledger.periods)

    # Rankings

    def rankings_of(self, second: int | None, attributes: str | None) -> list[Name]:
        """Those that a result belongs to, closed or not. A timeless one has no `second`."""
        board = self.board
        keys = calendar.keys_at(board, second) if second is not None else ["all"] * ("all" in board.periods)
        if left_out := marks.left_out_of(attributes):
            keys = [key for key in keys if key not in left_out]
        return [(key, segment) for segment in (None, *self.segments_of(attributes)) for key in keys]

    def open_rankings(self) -> list[Name]:
        keys = list(filter(self.is_fed, ["all", *self.ledger.periods]))
        return [(key, segment) for segment in (None, *self.used()) for key in keys]

    def fed_by(self, second: int | None, attributes: str | None) -> list[Name]:
        return [name for name in self.rankings_of(second, attributes) if self.is_fed(name[0])]


def stand_ins(boards: Mapping[int, LiveBoard], numbers: Sequence[int], times: list[int]) -> list[int]:
    """For each time, a second in the same periods. A board's history, all at different times, then has few kinds."""
    if len(times) < 100 or abs(times[-1] - times[0]) < MINUTE or numbers.count(numbers[0]) < len(numbers):
        return [time // SECOND for time in times]
    board, seconds = boards[numbers[0]].board, ints(times) // SECOND
    ordered, firsts, start = np.sort(seconds).tolist(), list[int](), 0
    while start < len(ordered):
        firsts.append(ordered[start])
        start = bisect.bisect_left(ordered, calendar.alike_until(board, ordered[start]), start + 1)
    return list(ints(firsts)[ints(firsts).searchsorted(seconds, "right") - 1].tolist())


def second_of(row: Row | Stored) -> int | None:
    return None if row.timeless else row.finished_at // SECOND


def check_segment_count(attribute: str, count: int) -> None:
    if count > limits.SEGMENT_VALUES:
        raise Invalid(f"the segment {attribute} would have more than {limits.SEGMENT_VALUES:,} values")


@lru_cache(maxsize=4096)
def _segments(names: tuple[str, ...], attributes: str) -> tuple[str, ...]:
    values = msgspec.json.decode(attributes)
    return tuple(f"{name}:{values[name]}" for name in names if name in values)
