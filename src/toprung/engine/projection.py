"""The projection: a catalog that also counts the log's results into an index.

One thread at a time changes it. Readers of a memory index hold `lock`, and always see a prefix of the log.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import compress, pairwise

import numpy as np

from toprung.engine import recount, refills, validity
from toprung.engine.catalog import Catalog
from toprung.engine.fold import Folded, fold, plan_for
from toprung.engine.leagues import seats
from toprung.engine.live import LiveBoard, stand_ins
from toprung.index.interface import CELL, Name, WritableIndex
from toprung.log import bases, exclusions
from toprung.log.interface import READ_STEP, Appended, Log, Lost
from toprung.log.records import Batch, BoardsUsed, Event, PlayerErased, Recounted, RefillDone, Seated, ints
from toprung.model.errors import Unavailable
from toprung.native.jit import Ints

_Feeds = Callable[[LiveBoard, int | None, str | None], list[Name]]  # from a result's second and attributes

_ROW_WORK = 4  # replaying a row takes as long as setting this many keys
_RECOUNT_WORK = 2000
_PUT_STEP = 512  # results set in one hold of the lock


class Projection[W: WritableIndex](Catalog):
    def __init__(self, log: Log, index: W) -> None:
        super().__init__(log, index.lock)
        self.index = index
        self.work = 0  # what a replay would cost, in keys set
        self.trims = bases.trims(log.sql)  # as they were when what it holds was read
        self.erased: set[str] = set()  # ids that its roster may still have

    def take(self, appended: Appended) -> list[int]:
        """Count this node's own commit, and return the positions of the results that would overflow a total."""
        self.check_running()
        self.catch_up(appended.after)
        overflows = self._count(appended.batch) if appended.batch else []
        self.position = max(self.position, appended.end)
        return overflows

    def catch_up(self, until: int) -> None:
        super().catch_up(until)
        self.index.commit(self.position)

    def _pass_results(self, until: int) -> None:
        self.position = max(self.position, min(until, self.index.start))
        while self.position < until:
            last = min(self.position + READ_STEP, until)
            batch = validity.on_arrival(self.log, self.log.results(self.position + 1, last + 1))
            self.check_trims()
            self._count(batch)
            self.position = last

    def check_trims(self) -> None:
        """After each read. Results that are trimmed while they lie ahead are in base standings that we have passed."""
        trims = bases.trims(self.log.sql)
        if trims != self.trims and self.position < trims.position:
            raise Lost("results were trimmed while the log was being replayed")
        self.trims = trims

    def _count(self, batch: Batch) -> list[int]:
        uncounted: list[int] = []
        with self._all_or_stop():
            for part in self._steps(batch, batch.positions):
                folded = self._fold(part, self.by_number, LiveBoard.fed_by)
                if overflows := part.positions[folded.overflows].tolist() if folded.overflows else []:
                    # First: nobody folds them again after this step.
                    exclusions.add_on_arrival(self.log.sql, [(at, exclusions.OVERFLOW) for at in overflows])
                    uncounted += overflows
                self._put(folded, int(part.positions[-1]))
        return uncounted

    @contextmanager
    def _all_or_stop(self) -> Iterator[None]:
        """A server that fails does so between two steps, and the work goes on from there. Anything else is final."""
        try:
            yield
        except Unavailable:
            raise
        except Exception as error:
            self.stop(error)

    def _steps(self, batch: Batch, positions: Ints) -> list[Batch]:
        if len(positions) and (lacking := self.index.lacking(batch.players, positions)) is not None:
            batch = batch.only(lacking)
        return batch.in_steps(self.index.step)

    def _fold(self, batch: Batch, boards: Mapping[int, LiveBoard], feeds: _Feeds) -> Folded:
        seconds: Sequence[int | None] = [None] * len(batch.timeless)
        if not all(batch.timeless):
            seconds = stand_ins(boards, batch.boards, batch.times.tolist())
        if any(batch.timeless):
            seconds = [None if timeless else it for timeless, it in zip(batch.timeless, seconds, strict=True)]
        kinds = list(zip(batch.boards, seconds, batch.attributes, strict=True))
        plans = {kind: self._plan(boards[kind[0]], feeds, *kind[1:]) for kind in dict.fromkeys(kinds)}
        plan, players = b"".join(map(plans.__getitem__, kinds)), self.index.numbers(batch.players)
        return fold(plan, players, batch.scores, batch.times, self.index.look_up)

    def _plan(self, live: LiveBoard, feeds: _Feeds, second: int | None, attributes: str | None) -> bytes:
        names = feeds(live, second, attributes)
        return plan_for(live.rule, [self.index.number(live.shelf, name) for name in names])

    def _put(self, folded: Folded, position: int) -> None:
        for first, stop in pairwise([0, *folded.ends[::-_PUT_STEP].tolist()[::-1]]):
            with self.lock:
                self.index.put(folded.changes[first:stop])
                self.version += 1
        self.index.commit(position)
        self.position = position
        self.work += _ROW_WORK * len(folded.ends) + folded.standings

    def _apply(self, position: int, event: Event) -> None:
        with self._all_or_stop():
            if isinstance(event, RefillDone) and position > self.index.start:
                refills.finish(self, self.refills[event.id])
            if isinstance(event, BoardsUsed) and self.index.start < position < self.trims.position:
                for live in map(self.boards.__getitem__, event.segments):
                    if not live.ledger.has_results:
                        self._count_first_bases(live)
            if isinstance(event, Recounted | PlayerErased) and position > self.index.start:
                self._recount(position, event)
            if isinstance(event, Seated) and event.seats and position > self.index.start:
                self._seat(position, event)
            super()._apply(position, event)
        self.work += 10 * _ROW_WORK

    def _recount(self, position: int, event: Recounted | PlayerErased) -> None:
        if isinstance(event, Recounted):
            keys = recount.after_event(self, position, event)
        else:
            keys = recount.after_erasure(self, position, event)
        self.check_trims()
        with self.lock:
            self.index.revise(keys, position)
            self.version += 1
        self.work += _RECOUNT_WORK + len(keys)

    def _seat(self, position: int, event: Seated) -> None:
        """An erased player's result is gone, and so they get no seat."""
        live, firsts = self.boards[event.id], ints(event.positions)
        batch = self.log.results(event.positions[0], event.positions[-1] + 1, live.number)
        indexes = firsts.searchsorted(batch.positions)
        keys = batch._replace(scores=ints(event.seats)[indexes], times=seats.minors_of(event)[indexes])
        keys = keys.only(np.flatnonzero(firsts[indexes] == batch.positions))
        for part in self._steps(keys, np.full_like(keys.positions, position)):
            cells = np.empty(len(part.positions), CELL)
            cells["ranking"], cells["player"] = (
                self.index.number(live.seat_shelf, seats.NAME),
                self.index.numbers(part.players),
            )
            self.index.look_up(cells)
            cells["major"], cells["minor"] = part.scores, part.times
            self._put(Folded(cells, np.arange(1, len(cells) + 1), len(cells), []), self.position)

    def _discard(self, shelf: int, periods: Collection[str] | None) -> None:
        self.index.discard(shelf, periods)

    # Counting that is out of the log's order

    def count_aside(self, batch: Batch, live: LiveBoard, feeds: _Feeds = LiveBoard.fed_by) -> bool:
        """Count earlier results for one board, and say whether they all fit."""
        fits = True
        with self._all_or_stop():
            for part in self._steps(batch, np.full_like(batch.positions, self.position + 1)):
                self._put(folded := self._fold(part, {live.number: live}, feeds), self.position)
                fits &= not folded.overflows
        return fits

    def _count_first_bases(self, live: LiveBoard) -> None:
        """They stand where the board's first result did. Were this cut short, a second try would count some twice."""
        try:
            self.count_bases(live)
        except Unavailable as error:
            raise Lost(str(error)) from error

    def count_bases(self, live: LiveBoard) -> None:
        """Count what the board's trimmed results came to. They reach up to the trims, so the bans of then apply."""
        as_of = max(self.position, self.trims.position)
        for page in bases.of_board(self.log.sql, live.number) if "all" in live.board.periods else ():
            ours = compress(page, self.log.has_players([it.player for it in page]))
            own = [it for it in ours if live.ranks_base(it.segment)]
            live.use(it.segment for it in own if it.segment)
            banned = validity.banned(self.log, [it.player for it in own], live.number, as_of)
            results = bases.as_results([it for it in own if it.player not in banned])
            self.count_aside(results, live, lambda live, second, segment: [("all", segment)])
        self.check_trims()
