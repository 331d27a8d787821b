"""Stores the final standings that the log has asked for.

    PeriodsClosed or ReissueAsked  ->  blocks  ->  the revision's row and its messages  ->  PeriodsIssued

Only the last step takes a period out of the index, and every step may be repeated, so a crash anywhere loses nothing.
A first revision is read from the frozen rankings. A later one is counted afresh from the log, in a private index.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import msgspec

from toprung.engine import validity
from toprung.engine.editor import Editor
from toprung.engine.finals import blocks, changes
from toprung.engine.finals.archive import Archive
from toprung.engine.leagues import ending
from toprung.engine.leagues.seater import Seater
from toprung.engine.live import Issue, Ledger, LiveBoard, OpenPeriod
from toprung.engine.node import Node
from toprung.engine.options import Options
from toprung.engine.projection import Projection
from toprung.engine.webhooks import messages
from toprung.index.interface import Index, Rows
from toprung.index.memory import MemoryIndex
from toprung.log import finals, outbox
from toprung.log.finals import Final
from toprung.log.interface import READ_STEP
from toprung.log.records import PeriodsIssued
from toprung.model import calendar, parse

_FLUSH_BYTES = 1 << 19  # results wait for the database while it takes these
_TOGETHER = 500  # periods that share their commits


class Abandoned(Exception):
    """The work is no longer wanted, or no longer this node's."""


class _Job(NamedTuple):
    live: LiveBoard
    key: str
    issue: Issue


def _turn(job: _Job) -> tuple[int, int]:
    """A league's rounds must end in their order."""
    return job.issue.position, calendar.span_of(job.issue.board, job.key)[0]


class Issuer:
    def __init__(
        self, node: Node, editor: Editor, archive: Archive, seater: Seater, options: Options, check: Callable[[], None]
    ) -> None:
        """`check` raises `Abandoned` when this node should stop."""
        self._node, self._editor, self._archive, self._options, self._check = node, editor, archive, options, check
        self._seater = seater
        self._catalog, self._log = node.catalog, node.catalog.log
        self._blocks: list[tuple[int, str, int, str, int, bytes]] = []
        self._bytes = 0

    def work(self) -> bool:
        """Issue some periods, and say whether there were any."""
        busy = [live for live in map(self._catalog.by_number.get, self._catalog.issuing.copy()) if live]
        jobs = [_Job(live, *asked) for live in busy for asked in list(live.ledger.issues.items())]
        if not (jobs := sorted(jobs, key=_turn)[:_TOGETHER]):
            return False
        self._options.on_closing_step("asked")
        self._node.wait_until_readable(jobs[-1].issue.position)
        self._blocks, self._bytes, done, enough = [], 0, [], time.monotonic() + 1
        for job in jobs:
            done.append((job, self._store(job)))
            if time.monotonic() > enough:
                break
        self._flush()
        self._options.on_closing_step("stored")
        hooks, now = outbox.webhooks(self._log.sql), self._options.clock()
        with self._log.sql.atomically() as transaction:
            finals.add(transaction, [final for _, final in done])
            news = [(job.issue.board, final) for job, final in done if job.issue.announces]
            outbox.add(transaction, [it for board, final in news for it in messages.issued(hooks, board, final, now)])
        self._options.on_closing_step("published")
        self._editor.record(lambda: self._issued([job for job, _ in done]))
        return True

    def _is_wanted(self, job: _Job) -> bool:
        live, key, issue = job
        return self._catalog.by_number.get(live.number) is live and live.ledger.issues.get(key) is issue

    def _issued(self, jobs: list[_Job]) -> PeriodsIssued | None:
        periods: dict[str, list[str]] = {}
        for job in filter(self._is_wanted, jobs):
            periods.setdefault(job.live.board.id, []).append(job.key)
        return PeriodsIssued(periods) if periods else None

    def _store(self, job: _Job) -> Final:
        live, key, issue = job
        kind, span = calendar.kind_of(issue.board, key), calendar.span_of(issue.board, key)
        previous = finals.find(self._log.sql, live.number, key, issue.revision - 1) if issue.revision > 1 else None
        if previous:
            first = previous.first if (previous.starts_at, previous.ends_at) == span else live.number
            counted, index = self._recount(job, first)
            try:
                total = self._store_rankings(job, counted, index)
                difference = changes.between(self._archive.order(previous), previous, index, (key, None), counted)
            finally:
                index.shelves.clear()
            changed = parse.encode(difference).decode()
        else:
            first, changed = live.ledger.periods.get(key, OpenPeriod(0, 0, 0)).first, None
            ending.end_round(self._node, self._seater, live, key, partial(self._check_wanted, job))
            total = self._store_rankings(job, live, self._node.index)
        settings = msgspec.json.encode(issue.board).decode()
        return Final(
            live.number, key, issue.revision, kind, *span, first, issue.position, issue.at, total, settings, changed
        )

    def _recount(self, job: _Job, first: int) -> tuple[LiveBoard, MemoryIndex]:
        board, stop = job.issue.board, job.issue.position
        only_this = msgspec.structs.replace(board, periods=tuple(it for it in board.periods if it != "all"))
        live = LiveBoard(job.live.number, only_this, 0, Ledger(periods={job.key: OpenPeriod(first, 0, 0)}))
        projection, span = Projection(self._log, self._node.scratch_index()), calendar.span_of(board, job.key)
        for start in range(first, stop, READ_STEP):
            self._check()
            batch = self._log.results(start, min(start + READ_STEP, stop), live.number, span)
            live.use_segments_of(batch)
            projection.count_aside(validity.as_of(self._log, batch, live.number, stop), live)
        return live, projection.index

    def _store_rankings(self, job: _Job, live: LiveBoard, index: Index) -> int:
        """Return the size of the whole ranking."""
        names = [(job.key, segment) for segment in (None, *live.used())]

        def size_of(name: tuple[str, str | None]) -> Callable[[], int]:
            return lambda: 0 if (order := index.order(live.shelf, name, job.issue.position)) is None else len(order)

        totals = index.together(list(map(size_of, names)))
        self._check_wanted(job)
        if job.issue.revision == 1 and index is not self._node.index:  # a rebuild has emptied it
            raise Abandoned
        for name, total in zip(names, totals, strict=True):
            pieces = self._checked(job, index.scan(live.shelf, name, self._options.scan_step // 8 + 1))
            for number, data in blocks.encode(self._log.seed, total, pieces) if total else ():
                self._blocks.append((live.number, job.key, job.issue.revision, name[1] or "", number, data))
                self._bytes += len(data)
                if self._bytes > _FLUSH_BYTES:
                    self._flush()
        return totals[0]

    def _checked(self, job: _Job, pieces: Iterator[Rows]) -> Iterator[Rows]:
        """A ranking is dropped only after its issue has ended, so what was read while it is wanted is whole."""
        for piece in pieces:
            self._check_wanted(job)
            yield piece
        self._check_wanted(job)

    def _check_wanted(self, job: _Job) -> None:
        self._check()
        self._catalog.check_readable()
        if not self._is_wanted(job):
            raise Abandoned

    def _flush(self) -> None:
        self._check()
        ready, self._blocks, self._bytes = self._blocks, [], 0
        if ready:
            finals.add_blocks(self._log.sql, ready)
            self._options.on_closing_step("storing")
