"""Making, changing, listing and deleting boards."""

import bisect
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TypeVar

from toprung.engine import cursors
from toprung.engine.catalog import Catalog, Refill
from toprung.engine.node import Node
from toprung.engine.writer import Writer
from toprung.log.records import BoardDeleted, BoardSet, RefillAsked
from toprung.model import boards, limits
from toprung.model.answers import Boards
from toprung.model.boards import Board
from toprung.model.errors import Invalid

T = TypeVar("T")


class Editor:
    def __init__(self, node: Node, writer: Writer, clock: Callable[[], int]) -> None:
        self._node, self._writer, self._clock = node, writer, clock
        self._catalog: Catalog = node.catalog

    def page(self, cursor: str | None, among: Iterable[str] | None) -> Boards:
        self._catalog.check_readable()
        with self._catalog.lock:
            known = self._catalog.boards
            ids = self._catalog.board_ids if among is None else sorted({name for name in among if name in known})
            start = 0 if cursor is None else bisect.bisect_right(ids, cursors.unpack(cursor, str))
            chosen = ids[start : start + limits.BOARDS_PER_PAGE]
            page = [live.board for live in map(known.get, chosen) if live]
            return Boards(page, cursors.pack(chosen[-1]) if start + len(chosen) < len(ids) else None)

    def put(self, board_id: str, settings: Mapping[str, object]) -> Board:
        while True:
            board, refill = self._decide(partial(self._put, board_id, settings))
            while refill and not refill.is_over.wait(0.1):
                self._node.check_readable()
            if board and refill and refill.refusal:
                raise refill.refusal
            if board:
                return board

    def delete(self, board_id: str) -> None:
        def attempt() -> None:
            seen = self._catalog.last_event
            self._catalog.record(BoardDeleted(self._catalog.live(board_id).board.id), self._clock(), seen)

        self._decide(attempt)

    def _decide(self, attempt: Callable[[], T]) -> T:
        """Follow first: a refusal, or a change that turns out to be none, must go by the latest boards too."""

        def on_the_latest() -> T:
            self._catalog.follow()
            return attempt()

        return self._writer.call(partial(self._catalog.decide, on_the_latest))

    def _put(self, board_id: str, settings: Mapping[str, object]) -> tuple[Board | None, Refill | None]:
        """The new settings, or None if an earlier change has to end first; and the refill to wait for."""
        catalog = self._catalog
        seen, old = catalog.last_event, catalog.boards.get(board_id)
        board = boards.changed(old.board if old else Board(board_id), settings)
        if earlier := catalog.refills.get(board_id):
            return None, earlier
        if old is None and len(catalog.boards) >= limits.BOARDS:
            raise Invalid(f"there are already {limits.BOARDS:,} leaderboards")
        if old and old.has_results:
            boards.check_keeps_results(old.board, board)
            if not old.board.ranks_like(board):
                return board, catalog.ask_for_refill(RefillAsked(board), self._clock(), seen)
        if old is None or old.board != board:
            catalog.record(BoardSet(board), self._clock(), seen)
        return board, None
