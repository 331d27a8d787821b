"""Checkpoints bound the time a restart takes. They are disposable: everything in one can be rebuilt from the log.

    format, seed, roster, scan of the rankings, position, boards, heads and receipts, journal

A background thread writes one while results go on arriving. Position and boards are taken between two commits
once the scan has ended, and the scan with its journal gives exactly the rankings of that moment.
"""

import logging
import os
import threading
from pathlib import Path

from msgspec import Struct

from toprung.directory import Directory
from toprung.engine.live import LiveBoard, Name
from toprung.engine.options import Options
from toprung.engine.projection import Projection
from toprung.engine.writer import Writer
from toprung.index.interface import CELL
from toprung.index.memory.index import MemoryIndex, MemoryOrder
from toprung.log.database import Database
from toprung.log.sqlite import Cut, SqliteLog
from toprung.model.boards import Board
from toprung.model.errors import DataError, ToprungError, Unavailable
from toprung.native.frames import Damaged, FrameReader, FrameWriter
from toprung.roster import Roster

_FILE = "index"
_FORMAT = b"toprung checkpoint 1"
_BOARDS_A_FRAME = 200
_TRIM_BYTES = 64 << 20


class _SavedBoard(Struct, array_like=True, gc=False):
    number: int
    board: Board
    has_results: bool
    rankings: list[tuple[Name, int]]

    @classmethod
    def of(cls, live: LiveBoard) -> "_SavedBoard":
        return cls(live.number, live.board, live.has_results, [(name, it.number) for name, it in live.orders.items()])


def restore(directory: Directory, database: Database, options: Options) -> Projection:
    """The projection of the whole log: from the checkpoint and the tail, or failing that, from the start."""
    path = directory.checkpoints / _FILE

    def empty() -> Projection:
        roster = Roster(database.seed)
        log = SqliteLog(database, roster, directory.checkpoints, options.fewest_receipts)
        return Projection(log, MemoryIndex(roster, options.node_room, options.page_bits))

    try:
        projection = empty()
        try:
            position = _load(path, projection) if path.exists() else 0
        except (Damaged, OSError) as error:
            logging.getLogger("toprung").warning("discarding the checkpoint and replaying the whole log: %s", error)
            path.unlink()
            projection, position = empty(), 0
        projection.catch_up(position)
    except Unavailable as error:
        raise DataError(f"cannot load {directory.log}: {error}") from error
    return projection


def _load(path: Path, projection: Projection) -> int:
    """Fill a new projection, and return the log position that it then holds."""
    log, index = projection.log, projection.index
    with path.open("rb") as raw:
        file = FrameReader(raw)
        if file.read() != _FORMAT:
            raise Damaged("it has another format")
        if file.read_value(int) != log.database.seed:
            raise Damaged("it belongs to another log")
        index.roster.load(file)
        log.players.load()
        index.load(file)
        position, rankings = file.read_value(tuple[int, int])
        index.extend_to(rankings)
        while boards := file.read_value(list[_SavedBoard]):
            for saved in boards:
                live = LiveBoard(saved.number, saved.board)
                live.has_results = saved.has_results
                for name, number in saved.rankings:
                    live.add(name, MemoryOrder(index, number))
                projection.install(live)
        log.load(file)  # first, as it tells whether the log knows every player in the journal
        for cells in file.read_pieces(CELL):
            index.put(cells)
    index.keep_only({order.number for live in projection.boards.values() for order in live.orders.values()})
    return position


class Checkpointer:
    def __init__(self, folder: Path, projection: Projection, writer: Writer, options: Options) -> None:
        self._path, self._projection, self._writer, self._options = folder / _FILE, projection, writer, options
        self._writing = threading.Lock()
        self._saved_work = 0
        self._due_after = options.checkpoint_after
        self._busy = threading.Lock()  # held by a background checkpoint, and from `finish` on

    def start_if_due(self) -> None:
        """A checkpoint costs by the size of the index, so one is due when replay would cost a fixed share of that."""
        tail = self._projection.work - self._saved_work
        if tail >= self._due_after and not self._busy.locked():
            self._due_after = max(self._options.checkpoint_after, len(self._projection.index) // 3)
            if tail >= self._due_after and self._busy.acquire(blocking=False):
                threading.Thread(target=self._write_in_background, name="toprung-checkpoint", daemon=True).start()

    def _write_in_background(self) -> None:
        try:
            self._write_or_warn()
        finally:
            self._busy.release()

    def finish(self) -> None:
        """Before closing: wait for a running checkpoint, and write a last one if that saves real time."""
        self._busy.acquire()
        if self._projection.work - self._saved_work >= self._due_after // 8:
            self._write_or_warn()

    def _write_or_warn(self) -> None:
        try:
            self.write()
        except (OSError, ToprungError) as error:
            self._saved_work = self._projection.work  # try again after as much work, not at once
            logging.getLogger("toprung").warning("no checkpoint was written, so a restart will take longer: %s", error)

    def write(self) -> None:
        draft, old = self._path.with_suffix(".new"), self._path.with_suffix(".old")
        with self._writing:
            try:
                with draft.open("wb") as raw:
                    work = self._write_to(FrameWriter(raw))
                _remove(old)
                if self._path.exists():
                    old.hardlink_to(self._path)
                draft.replace(self._path)
                self._saved_work = work
            finally:
                _remove(draft)
            _remove(old)

    def _write_to(self, file: FrameWriter) -> int:
        projection, writer = self._projection, self._writer
        log, index = projection.log, projection.index
        file.write(_FORMAT)
        file.write_value(log.database.seed)
        index.roster.save(file, log.players.stored)
        writer.call(index.start_journal)
        try:
            index.save(file, self._options.scan_step)
        finally:
            journal, cut, work, rankings, boards = writer.call(self._take_cut)
        file.write_value((cut.position, rankings))
        for start in range(0, len(boards), _BOARDS_A_FRAME):
            file.write_value(boards[start : start + _BOARDS_A_FRAME])
        file.write_value([])
        log.save(file, cut)
        for cells in filter(None, journal):
            file.write(cells)
        file.write(b"")
        file.sync()
        return work

    def _take_cut(self) -> tuple[list[bytes], Cut, int, int, list[_SavedBoard]]:
        projection = self._projection
        journal = projection.index.end_journal()
        projection.check_running()
        boards = [_SavedBoard.of(live) for live in projection.boards.values()]
        return journal, projection.log.cut(), projection.work, projection.index.rankings, boards


def _remove(path: Path) -> None:
    """Delete in steps: freeing gigabytes at once holds up the file system's journal, and the log's syncs with it."""
    if path.exists():
        if path.stat().st_nlink == 1:
            for size in reversed(range(0, path.stat().st_size, _TRIM_BYTES)):
                os.truncate(path, size)
        path.unlink()
