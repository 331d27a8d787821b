"""Finds the `Order` that a read means: live, final, or among a few players."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec import Struct

from toprung.engine.details import Details
from toprung.engine.finals.archive import Archive, as_it_was
from toprung.engine.listed import EMPTY, Listed, order_in
from toprung.engine.live import LiveBoard
from toprung.engine.node import Node
from toprung.engine.rewards import Lines
from toprung.engine.trust.shadows import Shadow
from toprung.index.interface import Order
from toprung.log.finals import Final
from toprung.model import calendar
from toprung.model.answers import Entry, Standing
from toprung.model.boards import Board
from toprung.model.errors import Invalid, shown
from toprung.model.text import checked_text


class View(Struct, gc=False):
    """What a caller asks to see."""

    leaderboard: str
    period: str | None = None
    segment: str | None = None
    revision: int | None = None
    friends_of: str | None = None
    among: Sequence[str] | None = None
    approximate: bool = False
    shadowed: str | None = None  # the viewer, if they may be
    teams: bool = False


class Opened(Struct, gc=False):
    live: LiveBoard
    period: str
    order: Order
    final: Final | None


class Views:
    def __init__(self, node: Node, archive: Archive, details: Details, clock: Callable[[], int]) -> None:
        self._node, self._catalog, self._archive, self._clock = node, node.catalog, archive, clock
        self.details, self.lines = details, Lines(remembers=node.is_remote)
        self.open_teams: Callable[[View], Opened]  # set by the assembly, as teams are themselves read through views

    def read[T](self, view: View, query: Callable[[Opened], T], may_estimate: bool = False) -> T:
        """Run a query on one state of a ranking. The lock is held for the index, and never for the database."""
        if view.teams:
            return query(self.open_teams(view))
        circle = view.among if view.friends_of is None else [view.friends_of, *self.details.friends(view.friends_of)]
        shadow = view.shadowed and Shadow(self._catalog, self._catalog.readable(view.leaderboard), view.shadowed)
        with self._catalog.lock:
            live = self._catalog.readable(view.leaderboard)
            board = live.board
            is_default = view.period is None and board.periods[:1] == ("all",)
            key = "all" if is_default else calendar.key_of(board, view.period, self._clock())
            if view.segment is not None:
                _check_segment(board, view.segment)
            if view.revision is None and (key == "all" or key in live.ledger.periods):
                order = order_in(self._node.index, live.shelf, (key, view.segment), live.complete_at)
                if shadow:
                    order = shadow.over(order, (key, view.segment))
                if circle is not None:
                    order = Listed(order, circle)
                return query(Opened(live, key, order.roughly() if may_estimate else order, None))
        if (final := self._archive.final(live, key, view.revision)) is None:
            return query(Opened(live, key, EMPTY, None))
        whole = self._archive.order(final, view.segment)
        return query(Opened(as_it_was(final), key, whole if circle is None else Listed(whole, circle), final))

    def describe(self, entries: Sequence[Entry | Standing], opened: Opened, view: View, metadata: bool) -> None:
        """Add players' names, and perhaps their results' metadata."""
        if not view.teams:
            self.details.add(entries, opened.live, (opened.period, view.segment), metadata)

    def is_in_database(self, board_id: str, period: str | None, revision: int | None) -> bool:
        """Whether a read is likely to be one of final standings."""
        live = self._catalog.boards.get(board_id)
        if live is None or period is None or period in live.board.periods:
            return revision is not None
        with suppress(Invalid):  # the read refuses it, once it is known that the caller may see the board
            return revision is not None or calendar.key_of(live.board, period, self._clock()) not in live.ledger.periods
        return False


def _check_segment(board: Board, segment: str) -> None:
    attribute, _, value = segment.partition(":")
    if not value:
        raise Invalid(f"segment must be an attribute and a value, as in country:DE, not {shown(segment)}")
    if attribute not in board.segments:
        known = ", ".join(board.segments) or "none"
        raise Invalid(f"leaderboard {board.id!r} has no segment {shown(attribute)}; it has: {known}")
    checked_text("a segment's value", value)
