"""The boards, as a function of the log's events. Every node keeps one, whether or not it counts results itself."""

import bisect
import logging
import math
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from time import monotonic
from typing import NoReturn, TypeVar

from toprung.engine.live import LiveBoard
from toprung.log.interface import Log, Lost, Stale
from toprung.log.records import BoardDeleted, BoardSet, BoardsUsed, Event, RefillAsked, RefillDone, RefillRefused
from toprung.model.errors import Conflict, Invalid, NotFound, ToprungError, Unavailable, shown

T = TypeVar("T")


class Refill:
    """A board's rankings under new settings, built from its history in steps while the old ones go on serving."""

    def __init__(self, live: LiveBoard) -> None:
        self.live = live
        self.next: int | None = None  # the position that this node goes on from
        self.refusal: ToprungError | None = None
        self.is_over = threading.Event()


class Catalog:
    def __init__(self, log: Log, lock: AbstractContextManager[object] | None = None) -> None:
        self.log = log
        self.lock = lock or nullcontext()  # readers hold it for as long as their view must last
        self.boards: dict[str, LiveBoard] = {}
        self.board_ids: list[str] = []  # sorted
        self.by_number: dict[int, LiveBoard] = {}
        self.refills: dict[str, Refill] = {}
        self.position = self.last_event = 0
        self.version = 0  # changes whenever a read could
        self.fresh_until = math.inf  # on a shared log, reads stop when the node has not followed it for too long
        self.stopped: str | None = None  # why nothing can be answered any more
        self._following = threading.RLock()

    def check_running(self) -> None:
        if self.stopped:
            raise Unavailable(self.stopped)

    def check_readable(self) -> None:
        if self.stopped or monotonic() > self.fresh_until:
            raise Unavailable(self.stopped or "this node is behind the database, or cut off from it")

    def stop(self, error: Exception) -> NoReturn:
        """What is in memory no longer matches the log, so no answer can be trusted until it is loaded again."""
        if not self.stopped:
            logging.getLogger("toprung").error("cannot follow the log: %s", error, exc_info=not isinstance(error, Lost))
            self.stopped = f"the index could not follow the log ({error}); restart Toprung"
        raise Lost(self.stopped) from error

    def live(self, board_id: str) -> LiveBoard:
        try:
            return self.boards[board_id]
        except KeyError:
            raise NotFound(f"there is no leaderboard {shown(board_id)}") from None

    def readable(self, board_id: str) -> LiveBoard:
        self.check_readable()
        return self.boards.get(board_id) or self.live(board_id)

    # Writing

    def decide(self, attempt: Callable[[], T], settle: Callable[[], None] = lambda: None) -> T:
        """Run an attempt that appends to the log. If it went by outdated boards, run it again on the latest."""
        self.check_running()
        try:
            with suppress(Stale):
                return attempt()
            settle()
            return self.decide_alone(attempt)
        except Lost as error:
            self.stop(error)

    def decide_alone(self, attempt: Callable[[], T]) -> T:
        """Run an attempt with the whole log applied, and with nobody else appending before it does."""
        while True:
            self.follow()
            with self.log.alone(), suppress(Stale):
                self.follow()
                return attempt()

    def record(self, event: Event, now: int, seen: int) -> int:
        position = self.log.append_event(event, now, seen)
        self.catch_up(position)
        return position

    def ask_for_refill(self, event: RefillAsked, now: int, seen: int) -> Refill:
        with self._following:  # or another thread could apply its outcome too before we have it in hand
            self.catch_up(self.log.append_event(event, now, seen))
            return self.refills[event.board.id]

    # Following

    def follow(self) -> None:
        self.catch_up(self.log.head().position)

    def catch_up(self, until: int) -> None:
        """Apply the log up to a position. If it cannot be read, what has been applied is a shorter prefix of it."""
        if until > self.position:
            with self._following:
                self.check_running()
                for position, event in self.log.events(self.position, until):
                    self._pass_results(position - 1)
                    self._apply(position, event)
                self._pass_results(until)

    def _pass_results(self, until: int) -> None:
        self.position = max(self.position, until)

    def _apply(self, position: int, event: Event) -> None:
        with self.lock:
            unreachable = self._change(position, event)
            self.position = self.last_event = position
            self.version += 1
        for live in unreachable:
            self._discard(live)

    def _change(self, position: int, event: Event) -> list[LiveBoard]:
        """Return the boards whose rankings are no longer needed."""
        match event:
            case BoardSet(board) if board.id in self.boards:
                self.boards[board.id].configure(board)
            case BoardSet(board):
                self.install(LiveBoard(position, board, position))
            case BoardDeleted(board_id):
                del self.board_ids[bisect.bisect_left(self.board_ids, board_id)]
                old = self.by_number.pop(self.boards.pop(board_id).number)
                return [old, *self._refuse_refill(board_id, Conflict(f"leaderboard {board_id!r} has been deleted"))]
            case BoardsUsed(segments):
                for board_id, used in segments.items():
                    self.boards[board_id].use(used)
            case RefillAsked(board):
                self.refills[board.id] = Refill(LiveBoard(self.boards[board.id].number, board, position))
            case RefillRefused(board_id, is_conflict, reason):
                return self._refuse_refill(board_id, Conflict(reason) if is_conflict else Invalid(reason))
            case RefillDone(board_id, used):
                old, refill = self.boards[board_id], self.refills.pop(board_id)
                refill.live.use(used)
                refill.live.complete_at = position
                self.install(refill.live)
                refill.is_over.set()
                return [old]
        return []

    def _refuse_refill(self, board_id: str, refusal: ToprungError) -> list[LiveBoard]:
        if refill := self.refills.pop(board_id, None):
            refill.refusal = refusal
            refill.is_over.set()
        return [refill.live] if refill else []

    def install(self, live: LiveBoard) -> None:
        is_new = live.board.id not in self.boards
        self.boards[live.board.id] = self.by_number[live.number] = live
        if is_new:
            bisect.insort(self.board_ids, live.board.id)

    def every_board(self) -> list[LiveBoard]:
        """Those in force, then those being refilled."""
        return [*self.boards.values(), *(refill.live for refill in self.refills.values())]

    def _discard(self, live: LiveBoard) -> None:
        pass
