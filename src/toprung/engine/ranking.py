"""Every read of a ranking, written once above `Order`. Each takes its whole view in one hold of the lock."""

import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from toprung.engine import cursors
from toprung.engine.details import Details
from toprung.engine.listed import EMPTY, Listed
from toprung.engine.live import LiveBoard
from toprung.engine.node import Node
from toprung.index.interface import ABSENT, UNPLACED, Order, Rows
from toprung.model import limits, parse
from toprung.model.answers import Bucket, Distribution, Entry, Page, Place, Ranks, Standing
from toprung.model.boards import Board
from toprung.model.errors import Invalid, shown
from toprung.model.periods import keys_at, kind_of
from toprung.model.scores import HIGHEST, LOWEST, Score, from_units, to_units
from toprung.model.text import checked_player, checked_players, checked_text
from toprung.model.times import EARLIEST, EPOCH, LATEST, SECOND, from_micros, to_micros
from toprung.native.jit import Ints

_MICROSECONDS = np.dtype("m8[us]")
_Cursor = tuple[Annotated[int, Meta(ge=LOWEST, le=HIGHEST)], Annotated[int, Meta(ge=EARLIEST, le=LATEST)], str]


class Ranking:
    """One board in one period and segment, or among one player's friends.

    It is a view, not a copy: each call sees the latest results, and `daily` means the day of the call.
    """

    def __init__(
        self,
        node: Node,
        details: Details,
        clock: Callable[[], int],
        leaderboard: str,
        period: str | None,
        segment: str | None,
        friends_of: str | int | None,
        approximate: bool,
    ) -> None:
        self._node, self._details, self._clock, self._lock = node, details, clock, node.catalog.lock
        self._leaderboard, self._period, self._segment, self._approximate = leaderboard, period, segment, approximate
        self._kind = None if period is None else kind_of(period)
        self._friends_of = None if friends_of is None else checked_player(friends_of)

    def top(self, n: int = 100, *, offset: int = 0, cursor: str | None = None, metadata: bool = False) -> Page:
        """`n` entries from `offset`, or from after the page that gave `cursor`. O(log total + n)."""
        return self.top_within(HIGHEST, n, offset, cursor, metadata)[0]

    def top_within(self, depth: int, n: int, offset: int, cursor: str | None, metadata: bool) -> tuple[Page, bool]:
        """As `top`, with whether the page asked for lies within the first `depth` places."""
        limits.within("n", n, 1, limits.PAGE)
        limits.within("offset", offset, 0, limits.PLAYERS)
        if offset and cursor is not None:
            raise Invalid("give offset or cursor, not both")
        circle = self._circle()
        with self._lock:
            live, period, order = self._open(circle)
            start, rows = (
                (offset, order.rows(offset, offset + n)) if cursor is None else _resume(live, order, cursor, n)
            )
            total, entries = len(order), _entries(live, order, start, rows)
        next_cursor = None
        if start + n < total and entries:
            last = entries[-1]
            key = to_units(last.score, live.board.decimals), to_micros(last.achieved_at), last.player_id
            next_cursor = cursors.pack(key)
        self._details.add(entries, live, (period, self._segment), metadata)
        return Page(self._leaderboard, period, "open", total, entries, next_cursor), start + n <= depth

    def rank(self, player_id: str | int) -> int | None:
        """The player's rank, from 1, or None if they are unranked. O(log total)."""
        player, circle = checked_player(player_id), self._circle()
        with self._lock:
            live, _, order = self._open(circle, self._approximate)
            place, major, _ = order.find(player)
            return None if place == UNPLACED else rank_at(live.board, order, place, major)

    def standing(self, player_id: str | int, *, around: int = 0, metadata: bool = False) -> Standing:
        """The player's rank, score and top percent, with up to `around` neighbours on each side."""
        player = checked_player(player_id)
        limits.within("around", around, 0, limits.AROUND)
        circle = self._circle()
        with self._lock:
            live, period, order = self._open(circle, self._approximate and not around)
            standing = standing_in(live, period, order, player, around)
        if metadata or self._details.names.any:
            self._details.add([standing, *standing.around_me], live, (period, self._segment), metadata)
        return standing

    def ranks(self, player_ids: Sequence[str | int]) -> Ranks:
        """Many players' ranks and scores at one moment, much faster than one by one."""
        players = checked_players("player_ids", player_ids, limits.BATCH)
        circle = self._circle()
        with self._lock:
            live, _, order = self._open(circle, self._approximate)
            places, majors, minors = order.find_many(players)
            ahead, total = order.count_ahead(majors) if live.board.numbering == "competition" else places, len(order)
        ranks: list[Any] = (ahead + 1).tolist()
        live.rule.unpack(majors, minors)
        scores: list[Any] = _scores(live.board, majors)
        for i in (places == UNPLACED).nonzero()[0].tolist():
            ranks[i] = scores[i] = None
        return Ranks(total, ranks, scores, order.is_exact)

    def at(self, *, score: Score | float | None = None, percentile: float | None = None, around: int = 0) -> Place:
        """Who stands at a score or a percentile.

        For a score, that is the first player with nothing better. For percentile 99, it is the last of the top 1%.
        """
        limits.within("around", around, 0, limits.AROUND)
        if (score is None) == (percentile is None):
            raise Invalid("give either score or percentile")
        if percentile is not None and not 0 <= percentile <= 100:
            raise Invalid(f"percentile must be from 0 to 100, not {shown(percentile)}")
        circle = self._circle()
        with self._lock:
            live, period, order = self._open(circle)
            if score is None:
                place = max(math.ceil(len(order) * (1 - Fraction(str(percentile)) / 100)) - 1, 0)
                rows = order.rows(max(place - around, 0), place + around + 1)
            else:
                units = to_units(parse.convert(score, Score), live.board.decimals)
                place, rows = order.near(live.rule.major(units), ABSENT, None, around, around + 1)
            start = max(place - around, 0)
            total, entries = len(order), _entries(live, order, start, rows)
        self._details.add(entries, live, (period, self._segment), False)
        entry = entries[place - start] if place - start < len(entries) else None
        rank = entry.rank if entry else None if score is None else place + 1
        top_percent = None if rank is None else 100 * rank / max(total, rank)
        return Place(self._leaderboard, period, total, rank, top_percent, entry, entries if around else [])

    def distribution(self, buckets: int = 20) -> Distribution:
        """Exact counts in up to `buckets` ranges of equal width, from the lowest score to the highest."""
        limits.within("buckets", buckets, 1, limits.BUCKETS)
        circle = self._circle()
        with self._lock:
            live, period, order = self._open(circle)
            ends = [*order.rows(0, 1)[1].tolist(), *order.near(HIGHEST, HIGHEST, None, 1, 1)[1][1].tolist()]
            if not ends:
                return Distribution(self._leaderboard, period, 0, [])
            low, high = sorted(map(live.rule.score, [ends[0], ends[-1]]))
            width = -((high - low + 1) // -buckets)
            spans = [(start, min(start + width - 1, high)) for start in range(low, high + 1, width)]
            fronts = sorted(min(map(live.rule.major, span)) for span in spans)
            places, total = order.count_ahead(np.array(fronts[1:], np.int64)).tolist(), len(order)
            counts = [max(b - a, 0) for a, b in pairwise([0, *places, total])]
        decimals = live.board.decimals
        found = zip(spans, reversed(counts) if live.board.order == "desc" else counts, strict=True)
        bars = [Bucket(from_units(start, decimals), from_units(end, decimals), count) for (start, end), count in found]
        return Distribution(self._leaderboard, period, total, bars)

    def _circle(self) -> list[str] | None:
        """Read before the lock is taken, as it may be a round trip."""
        return None if self._friends_of is None else [self._friends_of, *self._details.friends(self._friends_of)]

    def _open(self, circle: list[str] | None, may_estimate: bool = False) -> tuple[LiveBoard, str, Order]:
        live = self._node.catalog.readable(self._leaderboard)
        board = live.board
        kind = self._kind or board.periods[0]
        if kind not in board.periods:
            raise Invalid(f"leaderboard {board.id!r} ranks the periods {', '.join(board.periods)}, not {kind}")
        period = self._period or kind
        if period == kind != "all":
            period = keys_at(self._clock() // SECOND, board.timezone)[kind]
        if self._segment is not None:
            _check_segment(board, self._segment)
        order = self._node.index.order(live.shelf, (period, self._segment), live.complete_at)
        if order is None or circle is not None:
            return live, period, Listed(order, circle) if circle else EMPTY
        return live, period, order.roughly() if may_estimate else order


def rank_at(board: Board, order: Order, place: int, major: int) -> int:
    return 1 + (min(order.count_before(major, ABSENT, None), place) if board.numbering == "competition" else place)


def standing_in(live: LiveBoard, period: str, order: Order, player: str, around: int) -> Standing:
    board = live.board
    place, major, minor, rows = order.around(player, around) if around else (*order.find(player), None)
    total = len(order)
    if place == UNPLACED:
        return Standing(board.id, period, total, player, None, None, None, None, True, [])
    neighbours = _entries(live, order, max(place - around, 0), rows) if rows else []
    rank = neighbours[min(place, around)].rank if neighbours else rank_at(board, order, place, major)
    score, at = from_units(live.rule.score(major), board.decimals), from_micros(live.rule.time(minor))
    return Standing(board.id, period, total, player, rank, score, at, 100 * rank / total, order.is_exact, neighbours)


def _entries(live: LiveBoard, order: Order, start: int, rows: Rows) -> list[Entry]:
    ids, majors, minors = rows
    ranks: Iterable[int] = range(start + 1, start + 1 + len(ids))
    if live.board.numbering == "competition" and ids:
        firsts = {int(majors[0]): rank_at(live.board, order, start, int(majors[0])) if start else 1}
        ranks = map(firsts.setdefault, majors.tolist(), ranks)
    live.rule.unpack(majors, minors)
    times = map(EPOCH.__add__, minors.view(_MICROSECONDS).tolist())
    return list(map(Entry, ranks, ids, _scores(live.board, majors), times))


def _scores(board: Board, units: Ints) -> list[Score]:
    scores: list[Any] = units.tolist()
    return [from_units(score, board.decimals) for score in scores] if board.decimals else scores


def _resume(live: LiveBoard, order: Order, cursor: str, n: int) -> tuple[int, Rows]:
    """The place after the cursor's key, whether or not its player is still there, and the rows from it on."""
    score, time, player = cursors.unpack(cursor, _Cursor)
    return order.near(live.rule.major(score), live.rule.minor(time), player, 0, n)


def _check_segment(board: Board, segment: str) -> None:
    attribute, _, value = segment.partition(":")
    if not value:
        raise Invalid(f"segment must be an attribute and a value, as in country:DE, not {shown(segment)}")
    if attribute not in board.segments:
        known = ", ".join(board.segments) or "none"
        raise Invalid(f"leaderboard {board.id!r} has no segment {shown(attribute)}; it has: {known}")
    checked_text("a segment's value", value)
