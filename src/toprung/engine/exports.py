"""Whole rankings and raw results, each cut at one position of the log while results go on arriving.

An open ranking is copied to a file in key order, with no lock held between pieces. Whoever the log has named since the
cut may be in that copy twice or not at all, so they are left out of it, and counted again from their own history.
"""

import bisect
import marshal
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO

from msgspec.structs import replace

from toprung.engine import marks, recount, validity
from toprung.engine.details import decoded, stats_in
from toprung.engine.listed import EMPTY
from toprung.engine.live import Ledger, LiveBoard, OpenPeriod
from toprung.engine.node import Node
from toprung.engine.standings import entries_from
from toprung.engine.views import Opened, View, Views
from toprung.index.interface import ABSENT, Key, Name, Rows, keys_in
from toprung.log import annexes, bases
from toprung.log.interface import ALWAYS, READ_STEP, Log
from toprung.log.records import Batch, PlayerErased, Recounted, ints
from toprung.log.trust import erasures, subjects
from toprung.model import calendar
from toprung.model.answers import Entry
from toprung.model.errors import Conflict, Invalid
from toprung.model.results import Result
from toprung.model.times import from_micros

_STEP = 2000
_PLAYERS_A_STEP = 200


class _Moved(Exception):
    """The ranking was closed or filled again while it was being copied."""


class Exports:
    def __init__(self, node: Node, views: Views) -> None:
        self._node, self._views, self._log = node, views, node.catalog.log

    # Rankings

    def entries(self, view: View, with_names: bool = True) -> Iterator[Entry]:
        with tempfile.TemporaryFile() as file:
            while True:
                with suppress(_Moved):
                    opened, pieces = self._cut(view, file)
                    break
            for entries in _numbered(opened.live, pieces):
                if with_names:
                    self._views.describe(entries, opened, view, False)
                yield from entries

    def _cut(self, view: View, file: IO[bytes]) -> tuple[Opened, Iterable[Rows]]:
        position, opened = self._node.status().position, self._views.read(view, lambda it: it)
        live, order, name = opened.live, opened.order, (opened.period, view.segment)
        never_changes = opened.final or view.teams or view.friends_of is not None or view.among is not None
        if never_changes:
            return opened, (order.rows(start, start + _STEP) for start in range(0, len(order), _STEP))
        if issue := live.ledger.issues.get(opened.period):
            position = min(position, issue.position)
        position = max(position, live.complete_at)
        count = self._copy(replace(view, period=opened.period), live, file)
        named = self._named_since(live, position)
        recounted = sorted(self._keys_at(live, name, list(named), position))
        return opened, _mended((marshal.load(file) for _ in range(count)), named, recounted)

    def _copy(self, view: View, live: LiveBoard, file: IO[bytes]) -> int:
        """Return how many pieces the file has."""
        last: Key | None = None

        def piece(opened: Opened) -> Rows:
            if opened.live is not live or opened.final:
                raise _Moved
            return opened.order.rows_after(last, _STEP)

        file.seek(count := 0)
        while (rows := self._views.read(view, piece))[0]:
            marshal.dump(keys := keys_in(rows), file)
            last, count = keys[-1], count + 1
        file.seek(0)
        return count

    def _named_since(self, live: LiveBoard, position: int) -> set[str]:
        log, named, end = self._log, set[str](), self._log.head().position
        for start in range(position + 1, end + 1, READ_STEP):
            named.update(log.ids(log.results(start, start + READ_STEP, live.number).players))
        for at, event in log.events(position, log.head().position):  # last, as an erasure deletes results
            if isinstance(event, Recounted):
                named.update(subjects.ids(log.sql, event.subjects.get(live.board.id, ())).values())
            elif isinstance(event, PlayerErased):
                named.update(erasures.player_at(log.sql, at))
        return named

    def _keys_at(self, live: LiveBoard, name: Name, player_ids: list[str], position: int) -> Iterator[Key]:
        periods = {} if name[0] == "all" else {name[0]: OpenPeriod(0, 0, 0)}
        then = LiveBoard(live.number, live.board, 0, Ledger(periods=periods))
        for start in range(0, len(player_ids), _PLAYERS_A_STEP):
            past = recount.pasts(self._log, some := player_ids[start : start + _PLAYERS_A_STEP])[live.number]
            past = past._replace(rows=[row for row in past.rows if row.position <= position])
            keys = recount.keys_of(
                self._log, then, past, position, validity.banned(self._log, some, live.number, position)
            )
            for (ranking, player_id), (major, minor) in keys.items():
                if ranking == name and minor != ABSENT:
                    yield major, minor & ~1, player_id

    # Results

    def results(self, board_id: str, period: str | None, now: int) -> Iterator[Result]:
        log, live = self._log, self._node.catalog.readable(board_id)
        key = "all" if period is None else calendar.key_of(live.board, period, now)
        span = ALWAYS if key == "all" else calendar.span_of(live.board, key)
        if key != "all" and live.is_lost(key):
            raise Invalid(f"the results of {key} have been trimmed")
        trims, end = bases.trims(log.sql), self._node.status().position  # overflows are known as far as the index is
        if key == "all":
            yield from _trimmed(log, live, end)
        for start in range(live.number, end + 1, _STEP):
            batch = log.results(start, stop := min(start + _STEP, end + 1), live.number, span)
            if len(batch.positions):
                counted = validity.as_of(log, batch, live.number, end)
                results = _results_in(log, live, counted, log.history.texts(live.number, start, stop))
                yield from (result for result in results if key == "all" or not result.timeless)
        if live.ledger.horizon is not None and bases.trims(log.sql) != trims:
            raise Conflict("results were trimmed during the export; ask for it again")


def _mended(pieces: Iterable[list[Key]], outdated: set[str], recounted: list[Key]) -> Iterator[Rows]:
    done = 0
    for keys in pieces:
        start, done = done, bisect.bisect(recounted, keys[-1], done)
        if outdated:
            keys = sorted([key for key in keys if key[2] not in outdated] + recounted[start:done])
        yield _rows_of(keys)
    yield _rows_of(recounted[done:])


def _rows_of(keys: list[Key]) -> Rows:
    return [key[2] for key in keys], ints([key[0] for key in keys]), ints([key[1] for key in keys])


def _numbered(live: LiveBoard, pieces: Iterable[Rows]) -> Iterator[list[Entry]]:
    by_place, start, previous = LiveBoard(live.number, replace(live.board, numbering="ordinal")), 0, None
    for rows in pieces:
        entries = entries_from(by_place, EMPTY, start, rows)
        for entry in entries if live.board.numbering == "competition" else ():
            if previous and (previous.score, previous.subscore) == (entry.score, entry.subscore):
                entry.rank = previous.rank
            previous = entry
        start += len(entries)
        yield entries


def _trimmed(log: Log, live: LiveBoard, position: int) -> Iterator[Result]:
    """One timeless result for what each player's trimmed ones came to."""
    for page in bases.of_board(log.sql, live.number):
        banned = validity.banned(log, [it.player for it in page], live.number, position)
        for it in page:
            if not it.segment and it.player not in banned:
                score, at = live.board.score_of(it.score), from_micros(it.achieved_at)
                yield Result(
                    it.player,
                    f"trimmed-{live.number}",
                    score,
                    finished_at=at,
                    timeless=True,
                    subscore=live.board.subscore_of(it.score),
                )


def _results_in(log: Log, live: LiveBoard, batch: Batch, texts: dict[int, tuple[str, str | None]]) -> Iterator[Result]:
    positions, board = batch.positions.tolist(), live.board
    columns = log.ids(batch.players), batch.scores.tolist(), batch.times.tolist(), batch.timeless, batch.attributes
    evidence = annexes.evidence(log.sql, positions, replays=False)  # replays are large, and are read one at a time
    for at, player, score, time, timeless, attributes in zip(positions, *columns, strict=True):
        if at in texts:  # or else erased just now
            result = Result(
                player,
                texts[at][0],
                board.score_of(score),
                finished_at=from_micros(time),
                subscore=board.subscore_of(score),
            )
            result.timeless, result.attributes = bool(timeless), marks.attributes_in(attributes)
            result.metadata = decoded(texts[at][1])
            for stats, url, replay in annexes.evidence(log.sql, [at], replays=True).values() if at in evidence else ():
                result.stats, result.replay_url, result.replay = stats_in(stats), url, replay
            yield result
