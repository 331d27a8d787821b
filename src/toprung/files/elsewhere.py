"""Reads a large file in a second process, so that reading and storing each have a core."""

import gc
import multiprocessing
import signal
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection

from toprung.files.loads import Load
from toprung.files.results import Reading, ResultReader
from toprung.files.sheets import Sheet
from toprung.model import parse
from toprung.model.boards import Board
from toprung.model.errors import ToprungError
from toprung.model.results import Result
from toprung.orphans import die_with_parent

WORTH_BYTES = 4 << 20


def loads(sheet: Sheet, board: Board, reading: Reading) -> Iterator[Load[Result]]:
    if sheet.path.stat().st_size < WORTH_BYTES:
        yield from ResultReader(sheet, board, reading).loads()
        return
    ours, theirs = multiprocessing.Pipe()
    reader = multiprocessing.get_context("spawn").Process(target=_read, args=(sheet, board, reading, theirs))
    with ours:
        with theirs:
            reader.start()
        try:
            while message := ours.recv():
                if isinstance(message, ToprungError):
                    raise message
                yield message._replace(items=parse.decode(message.items, list[Result]))
        except EOFError:
            raise ToprungError("the process that reads the file has failed") from None
        finally:
            reader.kill()
            reader.join()


def _read(sheet: Sheet, board: Board, reading: Reading, pipe: Connection) -> None:
    """JSON is several times as quick here as pickling."""
    die_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(100_000)
    with suppress(ConnectionError):
        try:
            for load in ResultReader(sheet, board, reading).loads():
                pipe.send(load._replace(items=parse.encode(load.items)))  # type: ignore[arg-type]
            pipe.send(None)
        except ToprungError as error:
            pipe.send(error)
