"""A player's group, with its zones of promotion and relegation."""

from collections.abc import Callable

from msgspec.structs import replace

from toprung.engine.finals import blocks
from toprung.engine.finals.order import FinalOrder
from toprung.engine.leagues import seats
from toprung.engine.leagues.seater import Seater
from toprung.engine.leagues.seats import Place
from toprung.engine.live import LiveBoard
from toprung.engine.node import Node
from toprung.engine.standings import entries_from
from toprung.engine.views import Opened, View, Views
from toprung.log.records import ints
from toprung.model import calendar, limits
from toprung.model.answers import Entry
from toprung.model.contests import Group, League, Seat, Zone
from toprung.model.errors import Invalid
from toprung.model.times import from_micros

_ZONES: dict[int, Zone] = {1: "promotion", -1: "relegation"}
_SEATS_AT_ONCE = 5000  # log entries that a read may wait for


class Groups:
    def __init__(self, node: Node, views: Views, seater: Seater, clock: Callable[[], int]) -> None:
        self._node, self._catalog, self._views, self._seater, self._clock = node, node.catalog, views, seater, clock

    def of(self, player: str, board_id: str, period: str | None, shadowed: str | None) -> Group:
        live = self._catalog.readable(board_id)
        if (league := live.board.league) is None:
            raise Invalid(f"leaderboard {board_id!r} has no league")
        key = calendar.key_of(live.board, period or league.period, self._clock())
        if key == "all":
            raise Invalid(f"the league plays by {league.period}, not all")
        ends_at = from_micros(calendar.span_of(live.board, key)[1])
        group = Group(board_id, key, "open", ends_at, player, None, None, None, [])
        view = View(board_id, key, shadowed=shadowed)
        opened = self._views.read(view, lambda it: it)
        if opened.final:
            group.state, view.revision = "closed", 1
            league = self._views.read(view, lambda it: it.live.board.league) or league
        if opened.final or not self._fill_running(group, live, view):
            self._fill_ended(group, live, league, view)
        if group.group is None and not opened.final:
            division = self._seater.divisions(live, *self._seater.latest(live, [player]))[0]
            group.division = _name(league, division)
        group.rank = next((seat.rank for seat in group.entries if seat.player_id == player), None)
        return group

    def _fill_running(self, group: Group, live: LiveBoard, view: View) -> bool:
        """Say whether its round was still running when the seats had been read."""
        place, members = self._seat(live, group)
        if place is None and (coming := self._seater.round_of(live)) and coming.period == group.period:
            self._seater.step(live, _SEATS_AT_ONCE)
            place, members = self._seat(live, group)
        if (round := live.ledger.round) is None or round.period != group.period or round.is_over:
            return False
        if place:
            group.group, group.division = place.group, _name(round.league, place.division)
            entries = self._entries(view, members)
            for rank, entry in enumerate(entries, 1):
                group.entries.append(_seat(entry, rank, round.league.move(place.division, rank, len(entries))))
        return True

    def _seat(self, live: LiveBoard, group: Group) -> tuple[Place | None, dict[str, int]]:
        if (round := live.ledger.round) is None or round.period != group.period:
            return None, {}
        self._node.wait_until_readable(live.ledger.seated_at)
        with self._catalog.lock:
            place = Place.of(order := self._seater.order(live), group.player_id)
            return (place, place.members(order)) if place and place.seat >= round.first else (None, {})

    def _fill_ended(self, group: Group, live: LiveBoard, league: League, view: View) -> None:
        """Ranks and zones are those that the moves were made by."""
        order = FinalOrder(self._catalog.log, (live.number, group.period, 1, seats.SEGMENT))
        if place := Place.of(order, group.player_id):
            group.group, group.division = place.group, _name(league, place.division)
            members = {it: seat for it, seat in place.members(order).items() if not blocks.is_alias(it)}
            entries = self._entries(view, members)
            outcomes = self._seater.moves.of(live.number, ints([members[it.player_id] for it in entries])).tolist()
            pairs = zip(entries, outcomes, strict=True)
            group.entries = [_seat(entry, rank, division - place.division) for entry, (rank, division) in pairs if rank]

    def _entries(self, view: View, members: dict[str, int]) -> list[Entry]:
        def query(it: Opened) -> tuple[Opened, list[Entry]]:
            return it, entries_from(it.live, it.order, 0, it.order.rows(0, limits.GROUP))

        opened, entries = self._views.read(replace(view, among=list(members)), query)
        self._views.describe(entries, opened, view, False)
        return entries


def _name(league: League, division: int) -> str:
    return league.divisions[min(division, len(league.divisions) - 1)]


def _seat(entry: Entry, rank: int, move: int) -> Seat:
    return Seat(rank, entry.player_id, entry.score, entry.achieved_at, entry.name, entry.subscore, _ZONES.get(move))
