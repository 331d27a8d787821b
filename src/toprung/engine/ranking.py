"""Every read of a ranking, written once above `Order`."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Annotated

import numpy as np
from msgspec import Meta

from toprung.engine import cursors, rewards
from toprung.engine.exports import Exports
from toprung.engine.live import LiveBoard
from toprung.engine.standings import entries_from, rank_at, ranks_in, standing_in
from toprung.engine.views import Opened, View, Views
from toprung.index.interface import ABSENT, UNPLACED
from toprung.model import calendar, limits, parse
from toprung.model.answers import Bucket, Distribution, Entry, Page, Place, Ranks, Standing
from toprung.model.errors import Invalid, shown
from toprung.model.scores import HIGHEST, LOWEST, Score, from_units, to_units
from toprung.model.text import checked_player, checked_players
from toprung.model.times import EARLIEST, LATEST, from_micros

_Cursor = tuple[Annotated[int, Meta(ge=LOWEST, le=HIGHEST)], Annotated[int, Meta(ge=EARLIEST, le=LATEST)], str]


class Ranking:
    """One board in one period and segment, or among a few players.

    It is a view, not a copy: each call sees the latest results, and `daily` means the day of the call.
    """

    def __init__(self, views: Views, view: View, exports: Exports) -> None:
        self._views, self._view, self._exports = views, view, exports

    def top(self, n: int = 100, *, offset: int = 0, cursor: str | None = None, metadata: bool = False) -> Page:
        """`n` entries from `offset`, or from after the page that gave `cursor`. O(log total + n)."""
        return self.top_within(HIGHEST, n, offset, cursor, metadata)[0]

    def top_within(self, depth: int, n: int, offset: int, cursor: str | None, metadata: bool) -> tuple[Page, bool]:
        """As `top`, with whether the page asked for lies within the first `depth` places."""
        limits.within("n", n, 1, limits.PAGE)
        limits.within("offset", offset, 0, limits.PLAYERS)
        if offset and cursor is not None:
            raise Invalid("give offset or cursor, not both")
        opened, page, start = self._views.read(self._view, lambda it: (it, *_page(it, n, offset, cursor)))
        self._views.describe(page.entries, opened, self._view, metadata)
        return page, start + n <= depth

    def export(self) -> Iterator[Entry]:
        """Every entry, as they all stood at one moment. An open ranking is first copied to a temporary file."""
        return self._exports.entries(self._view)

    def rank(self, player_id: str | int) -> int | None:
        """The player's rank, from 1, or None if they are unranked. O(log total)."""
        player = checked_player(player_id)

        def query(it: Opened) -> int | None:
            place, major, _ = it.order.find(player)
            return None if place == UNPLACED else rank_at(it.live.board, it.order, place, major)

        return self._views.read(self._view, query, self._view.approximate)

    def standing(self, player_id: str | int, *, around: int = 0, metadata: bool = False) -> Standing:
        """The player's rank, score, top percent and tier, with up to `around` neighbours on each side."""
        player, views, view = checked_player(player_id), self._views, self._view
        limits.within("around", around, 0, limits.AROUND)

        def query(it: Opened) -> tuple[Opened, Standing]:
            me = standing_in(it.live, it.period, it.order, player, around)
            if it.live.board.tiers and view.segment is view.friends_of is view.among is None:
                rewards.add_tiers(me, it.live, it.order, None if it.final else views.lines)
            return it, me

        opened, me = views.read(view, query, view.approximate and not around)
        if opened.final:
            me.revision = opened.final.revision
        if metadata or views.details.names.any:
            views.describe([me, *me.around_me], opened, view, metadata)
        return me

    def ranks(self, player_ids: Sequence[str | int]) -> Ranks:
        """Many players' ranks and scores at one moment, much faster than one by one."""
        players = checked_players("player_ids", player_ids, limits.BATCH)
        return self._views.read(self._view, lambda it: ranks_in(it.live, it.order, players), self._view.approximate)

    def at(self, *, score: Score | float | None = None, percentile: float | None = None, around: int = 0) -> Place:
        """Who stands at a score or a percentile.

        For a score, that is the first player with nothing better. For percentile 99, it is the last of the top 1%.
        """
        limits.within("around", around, 0, limits.AROUND)
        if (score is None) == (percentile is None):
            raise Invalid("give either score or percentile")
        if percentile is not None and not 0 <= percentile <= 100:
            raise Invalid(f"percentile must be from 0 to 100, not {shown(percentile)}")
        opened, place = self._views.read(self._view, lambda it: (it, _place(it, score, percentile, around)))
        self._views.describe(place.around, opened, self._view, False)
        place.around = place.around if around else []
        return place

    def distribution(self, buckets: int = 20) -> Distribution:
        """Exact counts in up to `buckets` ranges of equal width, from the lowest score to the highest."""
        limits.within("buckets", buckets, 1, limits.BUCKETS)
        return self._views.read(self._view, lambda it: _distribution(it, buckets))


def _page(opened: Opened, n: int, offset: int, cursor: str | None) -> tuple[Page, int]:
    """A cursor resumes after its key, whether or not its player is still there."""
    live, order, final, board = opened.live, opened.order, opened.final, opened.live.board
    if cursor is None:
        start, rows = offset, order.rows(offset, offset + n)
    else:
        score, time, player = cursors.unpack(cursor, _Cursor)
        start, rows = order.near(live.rule.major(score), live.rule.minor(time), player, 0, n)
    page = Page(board.id, opened.period, "closed" if final else "open", len(order), [], None)
    if start + n < page.total and rows[0]:
        player, major, minor = rows[0][-1], int(rows[1][-1]), int(rows[2][-1])
        page.next_cursor = cursors.pack((live.rule.score(major), live.rule.time(minor), player))
    page.entries = entries_from(live, order, start, rows)
    if opened.period != "all":
        page.starts_at, page.ends_at = map(from_micros, calendar.span_of(board, opened.period))
        page.revision = final.revision if final else None
    return page, start


def _place(opened: Opened, score: Score | float | None, percentile: float | None, around: int) -> Place:
    live, order = opened.live, opened.order
    if score is None:
        place = max(math.ceil(len(order) * (1 - Fraction(str(percentile)) / 100)) - 1, 0)
        rows = order.rows(max(place - around, 0), place + around + 1)
    else:
        units = to_units(parse.convert(score, Score), live.board.decimals)
        place, rows = order.near(_front(live, units), ABSENT, None, around, around + 1)
    start = max(place - around, 0)
    total, entries = len(order), entries_from(live, order, start, rows)
    entry = entries[place - start] if place - start < len(entries) else None
    rank = entry.rank if entry else None if score is None else place + 1
    top_percent = None if rank is None else 100 * rank / max(total, rank)
    return Place(live.board.id, opened.period, total, rank, top_percent, entry, entries)


def _front(live: LiveBoard, score: int) -> int:
    """The lowest major of a score, whatever the subscore."""
    packing = live.board.packing
    ends = (packing.packed(score, subscore) for subscore in (packing.limit, -packing.limit))
    return min(live.rule.major(min(max(units, LOWEST), HIGHEST)) for units in ends)


def _distribution(opened: Opened, buckets: int) -> Distribution:
    board, rule, order = opened.live.board, opened.live.rule, opened.order
    ends = [*order.rows(0, 1)[1].tolist(), *order.near(HIGHEST, HIGHEST, None, 1, 1)[1][1].tolist()]
    if not ends:
        return Distribution(board.id, opened.period, 0, [])
    low, high = sorted(board.packing.score(rule.score(end)) for end in (ends[0], ends[-1]))
    width = -((high - low + 1) // -buckets)
    spans = [(start, min(start + width - 1, high)) for start in range(low, high + 1, width)]
    fronts = sorted(min(_front(opened.live, end) for end in span) for span in spans)
    places, total = order.count_ahead(np.array(fronts[1:], np.int64)).tolist(), len(order)
    counts = [max(b - a, 0) for a, b in pairwise([0, *places, total])]
    found = zip(spans, reversed(counts) if board.order == "desc" else counts, strict=True)
    bars = [Bucket(from_units(a, board.decimals), from_units(b, board.decimals), count) for (a, b), count in found]
    return Distribution(board.id, opened.period, total, bars)
