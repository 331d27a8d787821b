"""The projection: boards and their rankings, as a function of the log up to `position`.

Only the writer changes it. Readers hold `index.lock`, and always see the effect of a prefix of the log.
"""

import bisect
import logging
from array import array
from collections.abc import Mapping
from typing import NoReturn

import numpy as np

from toprung.engine.fold import fold
from toprung.engine.live import LiveBoard
from toprung.index.interface import CELL
from toprung.index.memory import MemoryIndex
from toprung.log.records import Batch, BoardDeleted, Event
from toprung.log.sqlite import READ_STEP, SqliteLog
from toprung.model.boards import Board
from toprung.model.errors import NotFound, Unavailable, shown
from toprung.model.times import SECOND

OVERFLOW = "overflow"
_ROW_WORK = 4  # replaying a row takes as long as setting this many keys
_SLICE = 256  # results applied in one hold of the lock; their leaves also stay cached from look-up to put


class Projection:
    def __init__(self, log: SqliteLog, index: MemoryIndex) -> None:
        self.log, self.index = log, index
        self.boards: dict[str, LiveBoard] = {}
        self.board_ids: list[str] = []  # sorted
        self.by_number: dict[int, LiveBoard] = {}
        self.position = 0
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

    def catch_up(self) -> None:
        for entry in self.log.replay(self.position):
            if isinstance(entry, Batch):
                self.apply(entry)
            else:
                self.apply_event(*entry)
        self.position = self.log.position

    def apply(self, batch: Batch) -> list[int]:
        """Count new results, and return the positions of those that would overflow a total."""
        self.check_running()
        try:
            uncounted = self.count(batch, self.by_number)
        except Exception as error:
            self.stop(error)
        if len(batch.positions):
            self.position = int(batch.positions[-1])
        return uncounted

    def count(self, batch: Batch, boards: Mapping[int, LiveBoard]) -> list[int]:
        seconds: list[int | None] = (batch.times // SECOND).tolist()
        if any(batch.timeless):
            seconds = [None if timeless else second for timeless, second in zip(batch.timeless, seconds, strict=True)]
        kinds = list(zip(batch.boards, seconds, batch.attributes, strict=True))
        targets = {kind: self._targets(boards[kind[0]], kind[1], kind[2]) for kind in dict.fromkeys(kinds)}
        plans = [targets[kind] for kind in kinds]
        uncounted = []
        for start in range(0, len(plans), _SLICE):
            part = slice(start, start + _SLICE)
            plan = np.frombuffer(b"".join(plans[part]), np.int64).reshape(-1, 4)
            counts = np.fromiter(map(len, plans[part]), np.int64) // plan.strides[0]
            cells = np.empty(len(plan), CELL)
            cells["ranking"], cells["player"] = plan[:, 0], batch.players[part].repeat(counts)
            self.index.look_up(cells)
            changed, counted = fold(
                cells, plan[:, 1:].flatten(), counts.cumsum(), batch.scores[part], batch.times[part]
            )
            with self.index.lock:
                self.index.put(changed)
                self.version += 1
            self.work += _ROW_WORK * len(counts) + len(cells)
            if not counted.all():
                uncounted += batch.positions[part][~counted].tolist()
        if uncounted:
            self.log.flag(uncounted, OVERFLOW)
        return uncounted

    def _targets(self, live: LiveBoard, second: int | None, attributes: str | None) -> bytes:
        """(ranking, *rule) for each ranking that a result feeds, packed so that a batch's are quick to join."""
        live.has_results, words = True, array("q")
        for name in live.fed_by(second, attributes):
            if name not in live.orders:
                live.add(name, self.index.create())
            words.extend((live.orders[name].number, *live.rule))
        return words.tobytes()

    def apply_event(self, position: int, event: Event, refill: "Refill | None" = None) -> None:
        """Apply a board change. One that needs new rankings builds them now, unless a refill has them ready."""
        try:
            self._change_boards(position, event, refill)
        except Exception as error:
            self.stop(error)
        self.position = position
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
        self._projection.count(batch, {self.live.number: self.live})
        return self._next == stop
