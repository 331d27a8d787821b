"""The projection: boards and their rankings, as a function of the log.

Only the writer changes it. Readers hold `index.lock`, and always see the effect of a prefix of the log.
"""

import bisect
import logging
from collections.abc import Mapping
from itertools import pairwise
from typing import NoReturn

from toprung.engine.fold import fold, plan_for
from toprung.engine.live import LiveBoard
from toprung.index.memory import MemoryIndex
from toprung.log.records import Batch, BoardDeleted, Event
from toprung.log.sqlite import READ_STEP, SqliteLog
from toprung.model.boards import Board
from toprung.model.errors import Conflict, NotFound, Unavailable, shown
from toprung.model.times import SECOND

OVERFLOW = "overflow"
_ROW_WORK = 4  # replaying a row takes as long as setting this many keys
_FOLD_STEP = 2048  # results whose leaves stay in the processor's cache from look-up to put
_PUT_STEP = 512  # results set in one hold of the lock


class Projection:
    def __init__(self, log: SqliteLog, index: MemoryIndex) -> None:
        self.log, self.index = log, index
        self.boards: dict[str, LiveBoard] = {}
        self.board_ids: list[str] = []  # sorted
        self.by_number: dict[int, LiveBoard] = {}
        self.work = 0  # what a replay would cost, in keys set
        self.version = 0  # changes whenever a read could
        self.stopped: str | None = None  # why nothing can be answered any more

    def check_running(self) -> None:
        if self.stopped:
            raise Unavailable(self.stopped)

    def stop(self, error: Exception) -> NoReturn:
        """The log holds something that the index does not, so no answer can be trusted until a restart."""
        logging.getLogger("toprung").error("the index could not follow the log", exc_info=error)
        self.stopped = f"the index could not follow the log ({error}); restart Toprung"
        raise Unavailable(self.stopped) from error

    def live(self, board_id: str) -> LiveBoard:
        self.check_running()
        try:
            return self.boards[board_id]
        except KeyError:
            raise NotFound(f"there is no leaderboard {shown(board_id)}") from None

    def catch_up(self, after: int) -> None:
        """Apply the log from past the position that the projection already holds."""
        for entry in self.log.replay(after):
            if isinstance(entry, Batch):
                self.apply(entry)
            else:
                self.apply_event(*entry)

    def apply(self, batch: Batch) -> list[int]:
        """Count new results, and return the positions of those that would overflow a total."""
        self.check_running()
        try:
            if uncounted := self.count(batch, self.by_number):
                self.log.flag(uncounted, OVERFLOW)
        except Exception as error:
            self.stop(error)
        return uncounted

    def count(self, batch: Batch, boards: Mapping[int, LiveBoard]) -> list[int]:
        """Fold results into the rankings of `boards`, and return the positions of those that do not fit."""
        seconds = [
            None if timeless else time // SECOND
            for timeless, time in zip(batch.timeless, batch.times.tolist(), strict=True)
        ]
        kinds = list(zip(batch.boards, seconds, batch.attributes, strict=True))
        plans = {kind: self._plan(boards[kind[0]], kind[1], kind[2]) for kind in dict.fromkeys(kinds)}
        uncounted = []
        for start in range(0, len(kinds), _FOLD_STEP):
            part = slice(start, start + _FOLD_STEP)
            plan = b"".join(map(plans.__getitem__, kinds[part]))
            folded = fold(plan, batch.players[part], batch.scores[part], batch.times[part], self.index.look_up)
            for first, stop in pairwise([0, *folded.ends[::-_PUT_STEP].tolist()[::-1]]):
                with self.index.lock:
                    self.index.put(folded.changes[first:stop])
                    self.version += 1
            self.work += _ROW_WORK * len(folded.ends) + folded.standings
            uncounted += [int(batch.positions[start + i]) for i in folded.overflows]
        return uncounted

    def _plan(self, live: LiveBoard, second: int | None, attributes: str | None) -> bytes:
        live.has_results = True
        names = live.fed_by(second, attributes)
        for name in names:
            if name not in live.orders:
                live.add(name, self.index.create())
        return plan_for(live.rule, [live.orders[name].number for name in names])

    def apply_event(self, position: int, event: Event, refill: "Refill | None" = None) -> None:
        """Apply a board change. One that needs new rankings builds them now, unless a refill has them ready."""
        try:
            self._change_boards(position, event, refill)
        except Exception as error:
            self.stop(error)
        self.work += 10 * _ROW_WORK

    def _change_boards(self, position: int, event: Event, refill: "Refill | None") -> None:
        if isinstance(event, BoardDeleted):
            self._replace(event.id, None)
        elif (old := self.boards.get(event.board.id)) is None:
            self._replace(event.board.id, LiveBoard(position, event.board))
        elif needs_refill(old, event.board):
            refill = refill or Refill(self, old, event.board)
            while not refill.advance(position):
                pass
            self._replace(event.board.id, refill.live)
        else:
            with self.index.lock:
                old.configure(event.board)
                self.version += 1

    def _replace(self, board_id: str, new: LiveBoard | None) -> None:
        with self.index.lock:
            old = self.boards.get(board_id)
            if new:
                self.install(new)
            elif old:
                del self.boards[board_id], self.by_number[old.number]
                del self.board_ids[bisect.bisect_left(self.board_ids, board_id)]
            self.version += 1
        if old:
            self.discard(old)

    def install(self, live: LiveBoard) -> None:
        if live.board.id not in self.boards:
            bisect.insort(self.board_ids, live.board.id)
        self.boards[live.board.id] = self.by_number[live.number] = live

    def discard(self, live: LiveBoard) -> None:
        """Free the rankings of a board that readers cannot reach."""
        while live.orders:
            self.index.drop(live.orders.popitem()[1].number)


def needs_refill(old: LiveBoard, new: Board) -> bool:
    return old.has_results and not old.board.ranks_like(new)


class Refill:
    """A board's rankings under new settings, built from its history in steps while the old ones go on serving."""

    def __init__(self, projection: Projection, old: LiveBoard, board: Board) -> None:
        self._projection = projection
        self._next = old.number + 1
        self.live = LiveBoard(old.number, board)
        self.live.has_results = True

    def advance(self, stop: int) -> bool:
        """Take one step towards the log position `stop`, and say whether everything before it is counted."""
        start, self._next = self._next, min(self._next + READ_STEP, stop)
        batch = self._projection.log.counted(start, self._next, self.live.number)
        if self._projection.count(batch, {self.live.number: self.live}):
            raise Conflict("these settings would overflow a player's total in a new ranking")
        return self._next == stop
