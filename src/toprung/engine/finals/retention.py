"""Lets go of what a board's settings say not to keep: old closed periods, and old results.

Results are trimmed by time of arrival, so what goes is a prefix of the board's log, and never one that an open period
needs. Each step folds some into base standings and deletes them in one transaction; see log/bases.py.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from toprung.engine.editor import Editor
from toprung.engine.fold import fold, plan_for
from toprung.engine.live import LiveBoard
from toprung.engine.node import Node
from toprung.index.interface import ABSENT, Cells
from toprung.log import bases, finals, holds
from toprung.log.bases import Base
from toprung.log.records import FinalsChanged, Old, TrimAsked, TrimDone, ints
from toprung.model import calendar, limits
from toprung.model.scores import HIGHEST
from toprung.model.times import DAY, SECOND

_AHEAD = limits.SECONDS_AHEAD * SECOND  # a result may finish this long after it arrives
_STEP = 2000


class Retention:
    def __init__(
        self,
        node: Node,
        editor: Editor,
        clock: Callable[[], int],
    ) -> None:
        self._node, self._catalog, self._editor, self._clock = node, node.catalog, editor, clock
        self._log, self._sql = node.catalog.log, node.catalog.log.sql

    def steps(self) -> Iterator[None]:
        """One pass over all boards, in short steps."""
        self._editor.record(self._trim_asked)
        if trimming := [live for live in list(self._catalog.boards.values()) if live.ledger.is_trimming]:
            yield from self._trim(trimming)
        for live in list(self._catalog.boards.values()):
            if live.board.keep_periods:
                self._forget_periods(live)
                yield
        yield from self._delete_blocks()

    # Closed periods

    def _forget_periods(self, live: LiveBoard) -> None:
        for kind, kept in (live.board.keep_periods or {}).items():
            while old := finals.newest(self._sql, live.number, kind, (HIGHEST, ""), _STEP, skip=kept):
                if any(final.period in live.ledger.issues for final in old):
                    break
                for final in old:
                    finals.forget(self._sql, live.number, final.period)
                self._editor.record(FinalsChanged)

    def _delete_blocks(self) -> Iterator[None]:
        """Those of forgotten periods and of deleted boards."""
        stored = finals.stored_after(self._sql, 0, "")
        while stored:
            is_deleted = stored[0] <= self._catalog.position and stored[0] not in self._catalog.by_number
            live = self._catalog.by_number.get(stored[0])
            if not is_deleted and not (live and live.board.keep_periods):
                stored = finals.stored_after(self._sql, stored[0], "~")  # past every key
                continue
            if is_deleted or finals.is_forgotten(self._sql, *stored):
                while finals.delete_some_blocks(self._sql, *stored):
                    yield
            stored = finals.stored_after(self._sql, *stored)
            yield

    # Results

    def _trim_asked(self) -> TrimAsked | None:
        """Each board goes a whole day at a time, as a replay that is under way has to start again."""
        horizons, sources = {}, holds.every(self._sql).values()
        for board_id, live in list(self._catalog.boards.items()):
            days, ledger = live.board.keep_results_days, live.ledger
            if days and ledger.has_results and not ledger.is_trimming and board_id not in self._catalog.refills:
                needed = {*ledger.periods, *ledger.issues, *calendar.keys_at(live.board, self._clock() // SECOND)} - {
                    "all"
                }
                starts = [calendar.span_of(live.board, key)[0] for key in needed]
                horizon = min([self._clock() - days * DAY, *starts, *sources]) // DAY * DAY - 1
                if (ledger.horizon is None or horizon > ledger.horizon) and self._has_older(live, horizon):
                    horizons[board_id] = horizon
        return TrimAsked(horizons) if horizons else None

    def _has_older(self, live: LiveBoard, horizon: int) -> bool:
        """Or else a new board would refuse the history that is about to be brought in."""
        return live.ledger.first_result_at <= horizon - _AHEAD

    def _trim(self, boards: list[LiveBoard]) -> Iterator[None]:
        by_number = {live.number: live for live in boards}
        cutoffs = {live.number: (live.ledger.horizon or 0) - _AHEAD for live in boards}
        position = min(max(live.ledger.trimmed_to, live.number) for live in boards)
        reached, before = dict.fromkeys(cutoffs, position), bases.trims(self._sql)
        while True:
            seen, page = bases.trims(self._sql), self._log.history.oldest(position, _STEP)
            if not (page := [row for row in page if row.received_at <= max(cutoffs.values())]):
                break
            self._node.wait_until_readable(page[-1].position)  # their flags are not known until they are counted
            going = [row for row in page if row.board in cutoffs and row.received_at <= cutoffs[row.board]]
            if not going or self._replace_with_bases(going, by_number, seen):
                position = page[-1].position
                reached |= {board: position for board, cutoff in cutoffs.items() if page[-1].received_at <= cutoff}
            yield

        def done() -> TrimDone:
            still = [live for live in boards if self._catalog.by_number.get(live.number) is live]
            return TrimDone({live.board.id: reached[live.number] for live in still})

        self._editor.record(done)
        if bases.trims(self._sql) != before:
            self._node.checkpoint()  # one from before the trimmed results can no longer be caught up

    def _replace_with_bases(self, rows: list[Old], boards: dict[int, LiveBoard], seen: bases.Trims) -> bool:
        counted = defaultdict(list)
        for row in rows:
            if row.flag is None:
                counted[row.board].append(row)
        new = [base for number, own in counted.items() for base in self._folded(boards[number], own)]
        with self._sql.atomically() as transaction:
            if is_ours := bases.take_step(transaction, seen, rows[-1].position, new):
                self._log.history.delete(transaction, [row.position for row in rows])
        return is_ours

    def _folded(self, live: LiveBoard, rows: list[Old]) -> list[Base]:
        """The base standings that these results change."""
        rule, players = live.rule, {player: i for i, player in enumerate(dict.fromkeys(row.player for row in rows))}
        feeds = [["", *live.segments_of(row.attributes)] for row in rows]
        segments = {segment: i for i, segment in enumerate(dict.fromkeys(it for feed in feeds for it in feed))}
        known = {
            (segments.get(it.segment), players[it.player]): (
                rule.major(it.score),
                rule.minor(it.achieved_at) | it.moved,
            )
            for it in bases.of_players(self._sql, live.number, list(players))
        }

        def look_up(cells: Cells) -> None:
            cells["major"], cells["minor"] = np.array([known.get(cell[:2], (0, ABSENT)) for cell in cells.tolist()]).T

        plan = b"".join(plan_for(rule, [segments[it] for it in feed]) for feed in feeds)
        columns = [players[it.player] for it in rows], [it.score for it in rows], [it.finished_at for it in rows]
        folded = fold(plan, ints(columns[0]), ints(columns[1]), ints(columns[2]), look_up)
        ids, names = list(players), list(segments)
        last = {(segment, player): key for segment, player, *key in folded.changes[: folded.ends[-1]].tolist()}
        return [
            Base(live.number, ids[player], names[segment], rule.score(major), rule.time(minor), minor & 1)
            for (segment, player), (major, minor) in last.items()
        ]
