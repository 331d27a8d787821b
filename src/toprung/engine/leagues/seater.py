"""Gives seats, by following the log. Any node may: of two that decide at once, the log takes the first."""

import threading
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from toprung.engine import marks
from toprung.engine.editor import Editor
from toprung.engine.leagues import seats
from toprung.engine.listed import order_in
from toprung.engine.live import LiveBoard
from toprung.engine.node import Node
from toprung.index.interface import ABSENT, Order
from toprung.log.interface import READ_STEP
from toprung.log.moves import CHUNK, Moves
from toprung.log.records import Round, Seated
from toprung.model import calendar
from toprung.native.jit import Ints

_LOCKED_STEP = 2000


class Seater:
    def __init__(self, node: Node, editor: Editor) -> None:
        self._node, self._catalog, self._editor = node, node.catalog, editor
        self.moves = Moves(node.catalog.log.sql)
        self._lock = threading.Lock()
        self._passed: dict[int, tuple[str, int]] = {}  # by board: a period, and how far it has nobody to seat

    def order(self, live: LiveBoard) -> Order:
        """For a caller who holds the catalog's lock."""
        return order_in(self._node.index, live.seat_shelf, seats.NAME)

    def work(self) -> bool:
        """Say whether there may be more to do at once."""
        leagues = filter(None, map(self._catalog.by_number.get, self._catalog.leagues.copy()))
        return any([self.step(live) for live in leagues])  # noqa: C419  (each gets its step)

    def round_of(self, live: LiveBoard) -> Round | None:
        """The one that is being seated, or else the next."""
        board, last, periods = live.board, live.ledger.round, dict(live.ledger.periods)
        if last and not last.is_over and last.period in periods:
            return last
        if board.league is None:
            return None
        own = [
            (calendar.span_of(board, key)[0], key)
            for key in periods
            if calendar.kind_of(board, key) == board.league.period
        ]
        if not (later := [it for it in own if last is None or it[0] > last.starts_at]):
            return None
        (start, key), first = min(later), -(last.unused // -CHUNK) * CHUNK if last else 0
        return Round(key, start, board.league, first, first, (first,) * len(board.league.divisions), periods[key].first)

    def step(self, live: LiveBoard, most_behind: int | None = None) -> bool:
        """Seat the newcomers in the next stretch of the log, and say whether that may have left some."""
        with self._lock:
            end, last = self._catalog.position, live.ledger.round
            if (round := self.round_of(live)) is None:
                return False
            end = issue.position if (issue := live.ledger.issues.get(round.period)) else end
            period, passed = self._passed.get(live.number, ("", 0))
            start = max(round.position, passed if period == round.period else 0)
            if start >= end or end - start > (most_behind or end):
                return False
            event = self._seating(live, round, start, stop := min(start + READ_STEP, end))
            if event.seats and not self.record(live, last, event):
                return True
            self._passed[live.number] = round.period, stop
            return stop < end

    def record(self, live: LiveBoard, last: Round | None, event: Seated) -> bool:
        """Unless the league has moved on since `last`."""
        return self._editor.record(
            lambda: event if self._catalog.by_number.get(live.number) is live and live.ledger.round is last else None
        )

    def _seating(self, live: LiveBoard, round: Round, start: int, stop: int) -> Seated:
        log, event = self._catalog.log, Seated(live.board.id, round)
        batch = log.results(start + 1, stop + 1, live.number, calendar.span_of(live.board, round.period))
        left_out = {it for it in set(batch.attributes) if round.period in marks.left_out_of(it)}
        firsts: dict[str, int] = {}
        for player, at, timeless, attributes in zip(
            log.ids(batch.players), batch.positions.tolist(), batch.timeless, batch.attributes, strict=True
        ):
            if not timeless and attributes not in left_out:
                firsts.setdefault(player, at)
        if not firsts:
            return event
        numbers, minors = self.latest(live, list(firsts))
        is_new = (minors == ABSENT) | (numbers < round.first)
        event.positions = np.fromiter(firsts.values(), np.int64)[is_new].tolist()
        event.divisions = np.minimum(
            self.divisions(live, numbers[is_new], minors[is_new]), len(round.filling) - 1
        ).tolist()
        unused, filling, size = round.unused, list(round.filling), round.league.group_size
        for division in event.divisions:
            if ((seat := filling[division]) - round.first) % size == 0:
                seat, unused = unused, unused + size
            event.seats.append(seat)
            filling[division] = seat + 1
        event.round = replace(round, unused=unused, filling=tuple(filling), position=stop)
        return event

    def latest(self, live: LiveBoard, player_ids: Sequence[str]) -> tuple[Ints, Ints]:
        """The keys of these players' latest seats."""
        self._node.wait_until_readable(live.ledger.seated_at)
        found = []
        for start in range(0, len(player_ids), _LOCKED_STEP):
            with self._catalog.lock:
                found.append(self.order(live).keys(player_ids[start : start + _LOCKED_STEP]))
        return np.concatenate([it[0] for it in found]), np.concatenate([it[1] for it in found])

    def divisions(self, live: LiveBoard, numbers: Ints, minors: Ints) -> Ints:
        """Where the holders of these seats play next. One who has never had a seat starts in the lowest."""
        found, has_played = np.zeros_like(numbers), minors != ABSENT
        ranks, moved = self.moves.of(live.number, numbers[has_played]).T
        found[has_played] = np.where(ranks > 0, moved, seats.divisions_in(minors[has_played]))
        return found
