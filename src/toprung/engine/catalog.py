"""The boards, as a function of the log's events. Every node keeps one, whether or not it counts results itself."""

import bisect
import logging
import math
import threading
from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from time import monotonic
from typing import NoReturn

from toprung.engine.live import Issue, Ledger, LiveBoard
from toprung.engine.tally import Tally
from toprung.log import records as events
from toprung.log.interface import Also, Log, Lost, Stale
from toprung.log.records import Event, RefillAsked
from toprung.model.errors import Conflict, Invalid, NotFound, ToprungError, Unavailable, shown

Rankings = tuple[int, Collection[str] | None]  # a shelf, or some periods on it


class Refill:
    """A board's rankings under new settings, built from its history in steps while the old ones go on serving."""

    def __init__(self, live: LiveBoard) -> None:
        self.live = live
        self.next: int | None = None  # the position that this node goes on from
        self.closed: set[str] = set()  # periods that it leaves out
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
        self.issuing: set[int] = set()  # the boards that have final standings to be stored
        self.leagues: set[int] = set()  # the boards that have or have had one
        self.sanctioned: set[int] = set()  # the tags of all who are banned or erased, and perhaps of others
        self.shadowed: set[int] = set()  # the same for shadow bans
        self.position = self.last_event = 0
        self.finals_version = 0  # changes whenever stored final standings have
        self.on_issue: Callable[[], None] = lambda: None
        self._next_due = -1, math.inf  # as of an event
        self.version = 0  # changes whenever a read could
        self.fresh_until = math.inf  # on a shared log, reads stop when the node has not followed it for too long
        self.stopped: str | None = None  # why nothing can be answered any more
        self.tally = Tally()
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

    def next_due(self) -> float:
        """When the next period is due to close."""
        if self._next_due[0] != (last_event := self.last_event):
            self._next_due = last_event, min((live.due_at for live in list(self.boards.values())), default=math.inf)
        return self._next_due[1]

    # Writing

    def decide[T](self, attempt: Callable[[], T], settle: Callable[[], None] = lambda: None) -> T:
        """Run an attempt that appends to the log. If it went by outdated boards, run it again on the latest."""
        self.check_running()
        try:
            with suppress(Stale):
                return attempt()
            settle()
            return self.decide_alone(attempt)
        except Lost as error:
            self.stop(error)

    def decide_alone[T](self, attempt: Callable[[], T]) -> T:
        """Run an attempt with the whole log applied, and with nobody else appending before it does."""
        while True:
            self.follow()
            with self.log.alone(), suppress(Stale):
                self.follow()
                return attempt()

    def record(self, event: Event, now: int, seen: int, also: Also | None = None) -> int:
        position = self.log.append_event(event, now, seen, also)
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
        for shelf, periods in unreachable:
            self._discard(shelf, periods)
        if self.issuing:
            self.on_issue()

    def _change(self, position: int, event: Event) -> list[Rankings]:
        """Return the rankings that are no longer needed."""
        match event:
            case events.BoardSet(board) if board.id in self.boards:
                self.boards[board.id].configure(board)
                self.install(self.boards[board.id])
                self._revise([board.id], position)
            case events.BoardSet(board):
                self.install(LiveBoard(position, board, position))
            case events.BoardDeleted(board_id):
                del self.board_ids[bisect.bisect_left(self.board_ids, board_id)]
                old = self.by_number.pop(self.boards.pop(board_id).number)
                self.issuing.discard(old.number)
                self.leagues.discard(old.number)
                refill = self._refuse_refill(board_id, Conflict(f"{board_id!r} has been deleted"))
                return [(old.shelf, None), *refill, *([(old.seat_shelf, None)] if old.ledger.round else [])]
            case events.BoardsUsed(segments, periods, at):
                for board_id in segments.keys() | periods.keys():
                    live = self.boards[board_id]
                    live.ledger.first_result_at = live.ledger.first_result_at or at
                    live.use(segments.get(board_id, ()))
                    live.open(periods.get(board_id, ()), position, at)
            case events.RefillAsked() | events.RefillRefused() | events.RefillDone():
                return self._change_refills(position, event)
            case events.PeriodsClosed() | events.ReissueAsked() | events.PeriodsIssued():
                return self._change_periods(position, event)
            case events.FinalsChanged():
                self.finals_version += 1
            case events.TrimAsked(horizons):
                for board_id, horizon in horizons.items():
                    self.boards[board_id].ledger.horizon, self.boards[board_id].ledger.is_trimming = horizon, True
            case events.TrimDone(positions):
                for board_id, reached in positions.items():
                    ledger = self.boards[board_id].ledger
                    ledger.trimmed_to, ledger.is_trimming = max(ledger.trimmed_to, reached), False
            case events.Recounted(subjects, banned, shadowed):
                self.sanctioned.update(banned)
                self.shadowed.update(shadowed)
                self._revise(subjects, position)
            case events.Seated(board_id, round):
                ledger = self.boards[board_id].ledger
                ledger.seated_at, ledger.round = position, round
            case events.PlayerErased(board_ids, tag):
                self.sanctioned.add(tag)
                self._revise(board_ids, position)
        return []

    def _revise(self, board_ids: Iterable[str], position: int) -> None:
        for board_id in board_ids:
            self.boards[board_id].revised_at = position

    def _change_refills(self, position: int, event: Event) -> list[Rankings]:
        match event:
            case events.RefillAsked(board):
                old = self.boards[board.id]
                ledger = Ledger(horizon=old.ledger.horizon, trimmed_to=old.ledger.trimmed_to)
                self.refills[board.id] = Refill(LiveBoard(old.number, board, position, ledger))
            case events.RefillRefused(board_id, is_conflict, reason):
                return self._refuse_refill(board_id, Conflict(reason) if is_conflict else Invalid(reason))
            case events.RefillDone(board_id, segments, periods, at):
                old, refill = self.boards[board_id], self.refills.pop(board_id)
                refill.live.use(segments)
                refill.live.take_over(old, periods, at)
                refill.live.complete_at = refill.live.revised_at = position
                self.install(refill.live)
                refill.is_over.set()
                return [(old.shelf, None)]
        return []

    def _refuse_refill(self, board_id: str, refusal: ToprungError) -> list[Rankings]:
        if refill := self.refills.pop(board_id, None):
            refill.refusal = refusal
            refill.is_over.set()
        return [(refill.live.shelf, None)] if refill else []

    def _change_periods(self, position: int, event: Event) -> list[Rankings]:
        unreachable: list[Rankings] = []
        match event:
            case events.PeriodsClosed(periods, at, by_admin):
                for board_id, keys in periods.items():
                    self.boards[board_id].close(keys, position, at, by_admin)
                    self.issuing.add(self.boards[board_id].number)
            case events.ReissueAsked(board_id, key, revision, at):
                live = self.boards[board_id]
                live.ledger.issues[key] = Issue(revision, position, at, live.board, announces=True)
                self.issuing.add(live.number)
            case events.PeriodsIssued(periods):
                self.finals_version += 1  # first, for readers who take no lock
                for board_id, keys in periods.items():
                    live = self.boards[board_id]
                    unreachable.append((live.shelf, {key for key in keys if live.ledger.periods.pop(key, None)}))
                    for key in keys:
                        del live.ledger.issues[key]
                    if not live.ledger.issues:
                        self.issuing.discard(live.number)
        return unreachable

    def install(self, live: LiveBoard) -> None:
        is_new = live.board.id not in self.boards
        self.boards[live.board.id] = self.by_number[live.number] = live
        if live.ledger.issues:
            self.issuing.add(live.number)
        if live.board.league or live.ledger.round:
            self.leagues.add(live.number)
        if is_new:
            bisect.insort(self.board_ids, live.board.id)

    def every_board(self) -> list[LiveBoard]:
        """Those in force, then those being refilled."""
        return [*self.boards.values(), *(refill.live for refill in self.refills.values())]

    def _discard(self, shelf: int, periods: Collection[str] | None) -> None:
        pass
