"""The real engine on one thread, so that it does the same on every run.

The writer's work is done by whoever asks for it. The steward and the keeper hand theirs over, to be taken in turns.
"""

import itertools
import mmap
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial
from threading import Thread
from unittest.mock import patch

import apsw
from support import NOW

from toprung.directory import Directory
from toprung.engine import recorder, writer
from toprung.engine.editor import Editor
from toprung.engine.keeper import Keeper
from toprung.engine.options import Options
from toprung.engine.steward import Steward
from toprung.engine.toprung import Toprung
from toprung.model.times import to_micros

CLOSE, ISSUE, TIDY, FOLLOW = "close periods", "store final standings", "apply retention", "follow the log"


def _enqueue_and_work(self, *job, enqueue=writer.Writer.enqueue):
    enqueue(self, *job)
    for handler, jobs in self._take().items():
        self._answer(jobs, partial(handler, [job.request for job in jobs]))


class _AtOnce(Executor):
    def submit(self, work, *args):
        work(*args)


class Host:
    def __init__(self, folder, rng):
        self.folder, self.now, self.t = folder, NOW, None
        self.between_steps = lambda: None  # called amid a closing
        self._duties, self._secret, self._wal_pages = {}, rng.getrandbits(62), rng.choice([5, 20, 60])
        self._options = Options(
            clock=lambda: to_micros(self.now),
            node_room=4,
            page_bits=3,
            fewest_receipts=16,
            scan_step=rng.choice([7, 50]),
            checkpoint_after=10**9,
            on_closing_step=lambda step: self.between_steps(),
        )

    @contextmanager
    def in_charge(self):
        ids = itertools.count()
        with (
            patch.multiple(Thread, start=Thread.run, join=lambda thread: None),
            patch.multiple(writer.Writer, _work=lambda _: None, enqueue=_enqueue_and_work),
            patch.object(writer, "ThreadPoolExecutor", lambda *_: _AtOnce()),
            patch.object(Steward, "_work", lambda steward, duties, stir: self._duties.update(duties)),
            patch.object(Keeper, "_work", lambda keeper: self._duties.update({FOLLOW: lambda: keeper._look(True)})),
            patch.object(Editor, "wait_until", lambda editor, condition: self._work_until(condition)),
            patch.object(recorder, "_WORTH_HANDING_OVER", 10),
            patch.object(mmap, "MADV_HUGEPAGE", mmap.MADV_NORMAL, create=True),  # clearing them slows each start
            patch.object(apsw, "connection_hooks", [self._prepare]),
            patch("secrets.token_hex", lambda size: f"{next(ids):0{2 * size}}"),
        ):
            try:
                yield self
            finally:
                self.stop()

    def _prepare(self, connection):
        connection.create_scalar_function("random", lambda: self._secret)
        connection.wal_autocheckpoint(self._wal_pages)

    def start(self):
        self._duties = {}
        self.t = Toprung(Directory(self.folder), self._options)
        self.work("hold the lease")

    def stop(self):
        if self.t:
            self.t.close()
        self.t = None

    def work(self, duty):
        while self._duties[duty]():
            pass

    def _work_until(self, condition):
        for duty in ISSUE, FOLLOW:
            if not condition():
                self.work(duty)
        assert condition(), "a call would wait for ever"

    def revisions_asked(self, board):
        """The latest revision of each closed period. Callers cannot see one until it is stored, but it is fixed now."""
        issues = self.t._catalog.live(board).ledger.issues
        stored = {it.period: it.revision for it in self.t.periods(board).list().periods if it.revision}
        return stored | {key: issue.revision for key, issue in issues.items()}
