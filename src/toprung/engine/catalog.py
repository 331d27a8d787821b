"""Making, changing, listing and deleting boards."""

import bisect
import threading
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from toprung.engine import cursors
from toprung.engine.admit import check_segment_count
from toprung.engine.projection import Projection, Refill, needs_refill
from toprung.engine.writer import Writer
from toprung.log.records import BoardDeleted, BoardSet, Event
from toprung.model import boards, limits
from toprung.model.answers import Boards
from toprung.model.boards import Board
from toprung.model.errors import Invalid


class Catalog:
    def __init__(self, projection: Projection, writer: Writer, clock: Callable[[], int]) -> None:
        self._projection, self._writer, self._clock = projection, writer, clock
        self._changing = threading.Lock()
        self._refill: Refill | None = None

    def page(self, cursor: str | None, among: Iterable[str] | None) -> Boards:
        self._projection.check_running()
        with self._projection.index.lock:
            known = self._projection.boards
            ids = self._projection.board_ids if among is None else sorted({name for name in among if name in known})
            start = 0 if cursor is None else bisect.bisect_right(ids, cursors.unpack(cursor, str))
            page = [known[board_id].board for board_id in ids[start : start + limits.BOARDS_PER_PAGE]]
            return Boards(page, cursors.pack(page[-1].id) if start + len(page) < len(ids) else None)

    def put(self, board_id: str, settings: Mapping[str, object]) -> Board:
        with self._changing:
            old = self._projection.boards.get(board_id)
            board = boards.changed(old.board if old else Board(board_id), settings)
            try:
                while not self._writer.call(partial(self._step_towards, board)):
                    pass  # results are recorded between the steps
            finally:
                if abandoned := self._refill:
                    self._refill = None
                    self._writer.call(partial(self._projection.discard, abandoned.live))
            return board

    def delete(self, board_id: str) -> None:
        with self._changing:
            self._projection.live(board_id)
            self._writer.call(partial(self._log, BoardDeleted(board_id)))

    def _step_towards(self, board: Board) -> bool:
        """Say whether the new settings are now in force."""
        projection = self._projection
        old = projection.boards.get(board.id)
        if old is None and len(projection.boards) >= limits.BOARDS:
            raise Invalid(f"there are already {limits.BOARDS:,} leaderboards")
        if old and old.has_results:
            boards.check_keeps_results(old.board, board)
        if old and needs_refill(old, board):
            self._refill = self._refill or Refill(projection, old, board)
            is_filled = self._refill.advance(projection.log.position + 1)
            for attribute, segments in self._refill.live.segments.items():
                check_segment_count(attribute, len(segments))
            if not is_filled:
                return False
        if old is None or old.board != board:
            self._log(BoardSet(board))
        return True

    def _log(self, event: Event) -> None:
        projection = self._projection
        projection.check_running()
        position = projection.log.append_event(event, self._clock())
        refill, self._refill = self._refill, None
        projection.apply_event(position, event, refill)
