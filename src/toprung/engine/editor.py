"""Making, changing, listing and deleting boards, and logging whatever else is decided about them."""

import bisect
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice

from msgspec import structs

from toprung.engine import cursors
from toprung.engine.catalog import Catalog, Refill
from toprung.engine.live import LiveBoard
from toprung.engine.node import Node
from toprung.engine.writer import Writer
from toprung.log.interface import Also
from toprung.log.records import BoardDeleted, BoardSet, Event, RefillAsked
from toprung.model import boards, declared, limits
from toprung.model.answers import Boards
from toprung.model.boards import Board
from toprung.model.declared import Change
from toprung.model.errors import Invalid
from toprung.model.times import SECOND

_UNPLAYED = 2 * limits.SECONDS_AHEAD * SECOND  # no result can have finished this far ahead, whatever its node's clock


class _Busy(Exception):
    """Other work on the board has to end first."""


class Editor:
    def __init__(self, node: Node, writer: Writer, clock: Callable[[], int]) -> None:
        self._node, self._writer, self._clock = node, writer, clock
        self._catalog: Catalog = node.catalog

    def page(self, cursor: str | None, among: Iterable[str] | None, only_public: bool) -> Boards:
        self._catalog.check_readable()
        with self._catalog.lock:
            known = self._catalog.boards
            ids = self._catalog.board_ids if among is None else sorted({name for name in among if name in known})
            start = 0 if cursor is None else bisect.bisect_right(ids, cursors.unpack(cursor, str))
            found = (live.board for i in range(start, len(ids)) for live in map(known.get, ids[i : i + 1]) if live)
            page = list(islice((it for it in found if it.public or not only_public), limits.BOARDS_PER_PAGE + 1))
        has_more = len(page) > limits.BOARDS_PER_PAGE
        return Boards(page[: limits.BOARDS_PER_PAGE], cursors.pack(page[-2].id) if has_more else None)

    def put(self, board_id: str, settings: Mapping[str, object]) -> Board:
        while True:
            try:
                board, refill = self._decide(partial(self._put, board_id, settings))
                break
            except _Busy:
                self.wait_until(lambda: board_id not in self._catalog.refills and not self._is_busy(board_id))
        if refill:
            self.wait_until(refill.is_over.is_set)
            if refill.refusal:
                raise refill.refusal
        return board

    def declare(self, wanted: Sequence[Board], dry_run: bool = False) -> list[Change]:
        """Bring about these boards. All are checked before any changes; only a refill can still be refused."""
        changes = self._decide(partial(self._changes, wanted)) if wanted else []
        settings = {board.id: structs.asdict(board) for board in wanted}
        for change in [] if dry_run else changes:
            with declared.naming(change.leaderboard):
                self.put(change.leaderboard, settings[change.leaderboard])
        return changes

    def _changes(self, wanted: Sequence[Board]) -> list[Change]:
        """Those that may need a refill come first, so that a refusal leaves the rest unmade."""
        refilled, others = list[Change](), list[Change]()
        for board in wanted:
            if (old := self._catalog.boards.get(board.id)) is None:
                others.append(declared.change(None, board))
            elif old.board != board:
                if old.ledger.has_results:
                    with declared.naming(board.id):
                        boards.check_keeps_results(old.board, board)
                is_refilled = old.ledger.has_results and self._is_reshaped(old.board, board)
                (refilled if is_refilled else others).append(declared.change(old.board, board))
        self._check_room(sum(change.is_new for change in others))
        return refilled + others

    def _check_room(self, new_boards: int) -> None:
        if len(self._catalog.boards) + new_boards > limits.BOARDS:
            raise Invalid(f"there may be at most {limits.BOARDS:,} leaderboards")

    def _is_reshaped(self, old: Board, new: Board) -> bool:
        return not old.ranks_like(new, max(self._clock(), self._catalog.log.mark.stamp) + _UNPLAYED)

    def _is_busy(self, board_id: str) -> bool:
        return (live := self._catalog.boards.get(board_id)) is not None and live.is_busy

    def delete(self, board_id: str) -> None:
        self.record(lambda: BoardDeleted(self._catalog.live(board_id).board.id))

    def record(self, decision: Callable[[], Event | None]) -> bool:
        """Log what is decided from the latest boards, and say whether there was anything."""

        def attempt() -> bool:
            seen = self._catalog.last_event
            return (event := decision()) is not None and bool(self._catalog.record(event, self._clock(), seen))

        return self._decide(attempt)

    def record_with(self, decision: Callable[[], tuple[Event, Also] | None]) -> None:
        """Log an event with the rows that belong to it, and wait until it shows. Nobody else appends meanwhile."""
        catalog = self._catalog

        def attempt() -> int:
            seen, decided = catalog.last_event, decision()
            return catalog.record(decided[0], self._clock(), seen, decided[1]) if decided else catalog.last_event

        position = self._writer.call(partial(catalog.decide, partial(catalog.decide_alone, attempt)))
        self._node.wait_until_readable(position, limits.STALE_SECONDS)

    def record_when_free(self, board_id: str, decision: Callable[[LiveBoard], Event | None]) -> bool:
        """`record`, once the board is not being refilled."""

        def unless_refilled() -> Event | None:
            if board_id in self._catalog.refills:
                raise _Busy
            return decision(self._catalog.live(board_id))

        while True:
            self.wait_until(lambda: board_id not in self._catalog.refills)
            with suppress(_Busy):
                return self.record(unless_refilled)

    def wait_until(self, condition: Callable[[], bool]) -> None:
        pause = 0.001
        while not condition():
            self._node.check_readable()
            time.sleep(pause := min(pause * 1.5, 0.1))

    def _decide[T](self, attempt: Callable[[], T]) -> T:
        """Follow first: a refusal, or a change that turns out to be none, must go by the latest boards too."""

        def on_the_latest() -> T:
            self._catalog.follow()
            return attempt()

        return self._writer.call(partial(self._catalog.decide, on_the_latest))

    def _put(self, board_id: str, settings: Mapping[str, object]) -> tuple[Board, Refill | None]:
        """The new settings, and the refill that they wait for."""
        catalog = self._catalog
        seen, old = catalog.last_event, catalog.boards.get(board_id)
        board = boards.changed(old.board if old else Board(board_id), settings)
        is_reshaped = old is not None and self._is_reshaped(old.board, board)
        if board_id in catalog.refills or (is_reshaped and self._is_busy(board_id)):
            raise _Busy
        if old is None:
            self._check_room(1)
        if old and old.ledger.has_results:
            boards.check_keeps_results(old.board, board)
            if is_reshaped:
                return board, catalog.ask_for_refill(RefillAsked(board), self._clock(), seen)
        if old is None or old.board != board:
            catalog.record(BoardSet(board), self._clock(), seen)
        return board, None
