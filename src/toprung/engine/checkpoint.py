"""Checkpoints bound the time a restart takes. They are disposable: everything in one can be rebuilt from the log.

    format, seed, roster, scan of rankings, the cut, later players, boards, erased ids, the log's part, mark, journal

A background thread writes one while results go on arriving. The cut is taken between two commits once the scan has
ended, and the scan with its journal gives exactly the rankings of that moment.
"""

import logging
import threading
from collections.abc import Callable
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import Struct

from toprung.engine.catalog import Refill
from toprung.engine.live import Ledger, LiveBoard
from toprung.engine.options import Options
from toprung.engine.projection import Projection
from toprung.engine.writer import Writer
from toprung.index.interface import CELL, Name
from toprung.index.memory.index import MemoryIndex
from toprung.log.interface import Cut, Log
from toprung.log.records import Mark
from toprung.model.boards import Board
from toprung.model.errors import ToprungError
from toprung.native.frames import Damaged, FrameReader, FrameWriter
from toprung.roster import Roster

_FORMAT = b"toprung checkpoint 1"
_BOARDS_A_FRAME, _PLAYERS_A_FRAME = 200, 10_000


class _SavedBoard(Struct, array_like=True, gc=False):
    number: int
    board: Board
    shelf: int
    ledger: bytes  # encoded at the cut, as it goes on changing
    rankings: list[tuple[Name, int]] | None  # None for a refill, which starts again
    seats: list[tuple[Name, int]] = []


class _Moment(NamedTuple):
    journal: list[bytes]
    cut: Cut
    players: int
    work: int
    counts: tuple[int, int, int]  # the position, the last event's, and the number of rankings
    boards: list[_SavedBoard]
    erased: set[str]  # since it began; the next one wipes them


def restore(seed: int, log_with: Callable[[Roster], Log], options: Options) -> Projection[MemoryIndex]:
    """The projection of the whole log: from the checkpoint and the tail, or failing that, from the start."""

    def empty() -> Projection[MemoryIndex]:
        roster = Roster(seed)
        return Projection(log_with(roster), MemoryIndex(roster, options.node_room, options.page_bits))

    projection = empty()
    try:
        with projection.log.checkpoints.reading() as file:
            if file:
                _load(file, projection)
        projection.log.recover(projection.position)
    except (Damaged, OSError) as error:
        logging.getLogger("toprung").warning("discarding the checkpoint and replaying the whole log: %s", error)
        projection.log.checkpoints.discard()
        projection = empty()
        projection.log.recover(0)
    projection.follow()
    return projection


def _load(file: FrameReader, projection: Projection[MemoryIndex]) -> None:
    log, index = projection.log, projection.index
    if file.read() != _FORMAT:
        raise Damaged("it has another format")
    if file.read_value(int) != log.seed:
        raise Damaged("it belongs to another log")
    index.roster.load(file)
    index.load(file)
    projection.position, projection.last_event, rankings = file.read_value(tuple[int, int, int])
    if projection.position < projection.trims.position:
        raise Damaged("results that it lacks have been trimmed since")
    index.extend_to(rankings)
    while player_ids := file.read_value(list[str]):
        index.roster.add(player_ids)
    while boards := file.read_value(list[_SavedBoard]):
        for saved in boards:
            _install(saved, projection)
    projection.erased = file.read_value(set[str])
    log.load(file)
    if not log.holds(mark := file.read_value(Mark)):
        raise Damaged("it holds results that the log does not")
    for cells in file.read_pieces(CELL):
        index.put(cells)
    index.drop_unshelved()
    projection.tally.checkpoint = mark


def _install(saved: _SavedBoard, projection: Projection[MemoryIndex]) -> None:
    live = LiveBoard(saved.number, saved.board, saved.shelf, msgspec.msgpack.decode(saved.ledger, type=Ledger))
    if saved.rankings is None:
        projection.refills[live.board.id] = Refill(live)
    else:
        projection.install(live)
        projection.index.shelve(live.shelf, saved.rankings)
        if saved.seats:
            projection.index.shelve(live.seat_shelf, saved.seats)


class Checkpointer:
    def __init__(self, projection: Projection[MemoryIndex], writer: Writer, options: Options) -> None:
        self._projection, self._writer, self._options = projection, writer, options
        self._store = projection.log.checkpoints
        self.paused = threading.Lock()  # none is written while this is held, and so no id is wiped
        self._saved_work, self._saved_at = 0, projection.log.mark.position
        self._due_after = options.checkpoint_after
        self._busy = threading.Lock()  # held by a background checkpoint, and from `finish` on

    def start_if_due(self) -> None:
        """A checkpoint costs by the size of the index, so one is due when replay would cost a fixed share of that."""
        tail = self._projection.work - self._saved_work
        if tail >= self._due_after and not self._busy.locked() and self._options.checkpoints_meanwhile:
            self._due_after = max(self._options.checkpoint_after, int(len(self._projection.index) * self._store.share))
            if tail >= self._due_after and self._busy.acquire(blocking=False):
                threading.Thread(target=self._write_in_background, name="toprung-checkpoint", daemon=True).start()

    def _write_in_background(self) -> None:
        try:
            self.write_or_warn(unless_past=self._saved_at)
        finally:
            self._busy.release()

    def finish(self) -> None:
        """Before closing: wait for a running checkpoint, and write a last one if it is quick or saves real time."""
        self._busy.acquire()
        least = 1 if len(self._projection.index) < self._options.small_index else self._due_after // 8
        if self._projection.work - self._saved_work >= least and not self._projection.stopped:
            self.write_or_warn(unless_past=self._saved_at)

    def write_or_warn(self, unless_past: int | None = None) -> None:
        try:
            self.write(unless_past)
        except (OSError, ToprungError) as error:
            self._saved_work = self._projection.work  # try again after as much work, not at once
            logging.getLogger("toprung").warning("no checkpoint was written, so a restart will take longer: %s", error)

    def write(self, unless_past: int | None = None) -> None:
        """With `unless_past`, leave it to any other node that has written one since that position."""
        with self.paused:
            with self._store.writing(unless_past) as file:
                work = self._write_to(file) if file else self._projection.work
            self._saved_work, self._saved_at = work, self._projection.log.mark.position
            self._projection.tally.checkpoint = self._projection.log.mark

    def _write_to(self, file: FrameWriter) -> int:
        log, index = self._projection.log, self._projection.index
        file.write(_FORMAT)
        file.write_value(log.seed)
        players = self._writer.call(self._begin)
        try:
            index.roster.save(file, players)
            index.save(file, self._options.scan_step, players)
        finally:
            moment = self._writer.call(self._end)
        file.write_value(moment.counts)
        for start in range(players, moment.players, _PLAYERS_A_FRAME):
            file.write_value(index.roster.ids(np.arange(start, min(start + _PLAYERS_A_FRAME, moment.players))))
        file.write_value([])
        for start in range(0, len(moment.boards), _BOARDS_A_FRAME):
            file.write_value(moment.boards[start : start + _BOARDS_A_FRAME])
        file.write_value([])
        file.write_value(moment.erased)
        log.save(file, moment.cut)
        file.write_value(self._writer.call(lambda: log.mark))  # what the log saved may be as late as this
        for cells in filter(None, moment.journal):
            file.write(cells)
        file.write(b"")
        return moment.work

    def _players(self, cut: Cut) -> int:
        return len(self._projection.index.roster) if cut.players is None else cut.players

    def _begin(self) -> int:
        erased, self._projection.erased = self._projection.erased, set()
        for player_id in self._projection.log.let_go(erased):
            self._projection.index.forget(player_id)
        self._projection.index.start_journal()
        return self._players(self._projection.log.cut())

    def _end(self) -> _Moment:
        projection, index = self._projection, self._projection.index
        journal, cut = index.end_journal(), projection.log.cut()
        projection.check_running()
        boards = [self._saved(live) for live in projection.every_board()]
        counts = projection.position, projection.last_event, index.rankings
        return _Moment(journal, cut, self._players(cut), projection.work, counts, boards, projection.erased.copy())

    def _saved(self, live: LiveBoard) -> _SavedBoard:
        is_refill = self._projection.boards[live.board.id] is not live
        rankings = None if is_refill else self._projection.index.shelved(live.shelf)
        ledger, seats = msgspec.msgpack.encode(live.ledger), self._projection.index.shelved(live.seat_shelf)
        return _SavedBoard(live.number, live.board, live.shelf, ledger, rankings, seats)
