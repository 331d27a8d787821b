"""The projection: a catalog that also counts the log's results into an index.

One thread at a time changes it. Readers of a memory index hold `lock`, and always see a prefix of the log.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import compress, pairwise
from typing import Generic, TypeVar

import numpy as np

from toprung.engine.catalog import Catalog, Refill
from toprung.engine.fold import Folded, fold, plan_for
from toprung.engine.live import LiveBoard, check_segment_count
from toprung.index.interface import Name, WritableIndex
from toprung.log import bases, finals, flags
from toprung.log.interface import READ_STEP, Appended, Log, Lost
from toprung.log.records import Batch, BoardsUsed, Event, RefillDone, RefillRefused, ints
from toprung.model import calendar
from toprung.model.errors import Conflict, Invalid, Unavailable
from toprung.model.times import SECOND
from toprung.native.jit import Ints

W = TypeVar("W", bound=WritableIndex)
_Feeds = Callable[[LiveBoard, int | None, str | None], list[Name]]  # from a result's second and attributes

_ROW_WORK = 4  # replaying a row takes as long as setting this many keys
_PUT_STEP = 512  # results set in one hold of the lock


class Projection(Catalog, Generic[W]):
    def __init__(self, log: Log, index: W) -> None:
        super().__init__(log, index.lock)
        self.index = index
        self.work = 0  # what a replay would cost, in keys set
        self.trims = bases.trims(log.sql)  # as they were when what it holds was read

    def take(self, appended: Appended) -> list[int]:
        """Count this node's own commit, and return the positions of the results that would overflow a total."""
        self.check_running()
        self.catch_up(appended.after)
        return self._count(appended.batch) if appended.batch else []

    def catch_up(self, until: int) -> None:
        super().catch_up(until)
        self.index.commit(self.position)

    def _pass_results(self, until: int) -> None:
        self.position = max(self.position, min(until, self.index.start))
        while self.position < until:
            last = min(self.position + READ_STEP, until)
            batch = self.log.counted(self.position + 1, last + 1)
            self._check_trims()
            self._count(batch)
            self.position = last

    def _check_trims(self) -> None:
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
                    flags.add(self.log.sql, overflows, flags.OVERFLOW)  # first: nobody folds them again after this step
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
        seconds = [
            None if timeless else time // SECOND
            for timeless, time in zip(batch.timeless, batch.times.tolist(), strict=True)
        ]
        kinds = list(zip(batch.boards, seconds, batch.attributes, strict=True))
        plans = {
            kind: self._plan(boards[kind[0]], feeds(boards[kind[0]], kind[1], kind[2])) for kind in dict.fromkeys(kinds)
        }
        plan, players = b"".join(map(plans.__getitem__, kinds)), self.index.numbers(batch.players)
        return fold(plan, players, batch.scores, batch.times, self.index.look_up)

    def _plan(self, live: LiveBoard, names: list[Name]) -> bytes:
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
                while not self._fill(self.refills[event.id]):
                    pass
            if isinstance(event, BoardsUsed) and self.index.start < position < self.trims.position:
                for live in map(self.boards.__getitem__, event.segments):
                    if not live.ledger.has_results:
                        self._count_first_bases(live)
            super()._apply(position, event)
        self.work += 10 * _ROW_WORK

    def _discard(self, shelf: int, periods: Collection[str] | None) -> None:
        self.index.discard(shelf, periods)

    # Counting that is out of the log's order

    def count_aside(self, batch: Batch, live: LiveBoard, feeds: _Feeds = LiveBoard.fed_by) -> bool:
        """Count earlier results for one board, and say whether they all fit."""
        fits = True
        for part in self._steps(batch, np.full_like(batch.positions, self.position + 1)):
            self._put(folded := self._fold(part, {live.number: live}, feeds), self.position)
            fits &= not folded.overflows
        return fits

    def _count_first_bases(self, live: LiveBoard) -> None:
        """They stand where the board's first result did. Were this cut short, a second try would count some twice."""
        try:
            self._count_bases(live)
        except Unavailable as error:
            raise Lost(str(error)) from error

    def _count_bases(self, live: LiveBoard) -> None:
        """Each is counted as one result; a total that has moved and come back to 0, as two."""
        for page in bases.of_board(self.log.sql, live.number) if "all" in live.board.periods else ():
            ours = compress(page, self.log.has_players([it.player for it in page]))
            own = [it for it in ours if not it.segment or it.segment.partition(":")[0] in live.board.segments]
            rows = [(it, score) for it in own for score in ([1, -1] if it.moved and not it.score else [it.score])]
            live.use(it.segment for it in own if it.segment)
            players, segments = [it.player for it, _ in rows], [it.segment or None for it, _ in rows]
            scores, times, count = (
                ints([score for _, score in rows]),
                ints([it.achieved_at for it, _ in rows]),
                len(rows),
            )
            batch = Batch(
                np.zeros_like(scores), [live.number] * count, players, scores, times, [True] * count, segments
            )
            self.count_aside(batch, live, lambda live, second, segment: [("all", segment)])
        self._check_trims()

    # Refills

    def advance_refills(self, clock: Callable[[], int] | None) -> bool:
        """Take a step with each, and say if any has more to take. With a `clock`, log the outcome of those that end."""
        is_busy = False
        for refill in list(self.refills.values()):
            with self._all_or_stop():
                is_ready = self._is_pending(refill) and self._fill(refill)
            if is_ready and clock:
                self.decide_alone(partial(self._conclude, refill, clock))
            is_busy |= not is_ready
        return is_busy

    def _is_pending(self, refill: Refill) -> bool:
        return self.refills.get(refill.live.board.id) is refill

    def _fill(self, refill: Refill) -> bool:
        """Take one step, and say whether it has counted all that the projection has, or else cannot."""
        live = refill.live
        if refill.next is None:
            self.index.clear(live.shelf, self.position)
            self._count_bases(live)
            refill.closed, refill.next = finals.closed_before(self.log.sql, live.number, live.shelf), live.number + 1
        if refill.refusal or refill.next > self.position:
            return True
        stop = min(refill.next + READ_STEP, self.position + 1)
        batch = self.log.counted(refill.next, stop, live.number)
        self._check_trims()
        times = zip(batch.times.tolist(), batch.timeless, strict=True)
        seconds = {time // SECOND for time, is_timeless in times if not is_timeless}
        met = {key for second in seconds for key in calendar.keys_at(live.board, second)} - refill.closed
        live.open([key for key in met if not live.is_fed(key) and not live.is_lost(key)], 0, 0)
        try:
            live.use(segment for attributes in set(batch.attributes) for segment in live.segments_of(attributes))
            for attribute, segments in live.ledger.segments.items():
                check_segment_count(attribute, len(segments))
            if not self.count_aside(batch, live):
                raise Conflict("these settings would overflow a player's total in a new ranking")
        except (Conflict, Invalid) as refusal:
            refill.refusal = refusal
        refill.next = stop
        return bool(refill.refusal) or stop > self.position

    def _conclude(self, refill: Refill, clock: Callable[[], int]) -> None:
        if self._is_pending(refill):
            with self._all_or_stop():
                while not self._fill(refill):
                    pass
            board_id, refusal = refill.live.board.id, refill.refusal
            done = RefillDone(board_id, refill.live.used(), sorted(refill.live.ledger.periods), clock())
            outcome = RefillRefused(board_id, isinstance(refusal, Conflict), str(refusal)) if refusal else done
            self.record(outcome, clock(), self.last_event)
