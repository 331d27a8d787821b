"""Lets go of what a board's settings say not to keep: old closed periods, and old results.

Results are trimmed by time of arrival, so what goes is a prefix of the board's log, and never one that an open period
needs. Each step folds some into base standings and deletes them in one transaction; see log/bases.py.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator

from toprung.engine.editor import Editor
from toprung.engine.fold import fold_apart
from toprung.engine.live import AHEAD, LiveBoard
from toprung.engine.node import Node
from toprung.log import bases, entrants, exclusions, finals, holds, imports
from toprung.log.bases import Base
from toprung.log.records import FinalsChanged, Played, TrimAsked, TrimDone, ints
from toprung.model import calendar
from toprung.model.scores import HIGHEST
from toprung.model.times import DAY, SECOND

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
        for table, time in ("flags", "finished_at"), ("seats", "started_at"):
            yield from self._delete_with_results(table, time)
        for table in "entrants", "tournaments", "moves":
            yield from self._delete_with_results(table, None)

    # Closed periods

    def _forget_periods(self, live: LiveBoard) -> None:
        for kind, kept in (live.board.keep_periods or {}).items():
            while old := finals.newest(self._sql, live.number, kind, (HIGHEST, ""), _STEP, skip=kept):
                if any(final.period in live.ledger.issues for final in old):
                    break
                for final in old:
                    entrants.forget(self._sql, live.number, final.period)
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

    def _delete_with_results(self, table: str, time: str | None) -> Iterator[None]:
        """A table's rows go when their board does, or if they have a `time`, with its results of that time."""
        following, board = f"SELECT board FROM toprung.{table} WHERE board > $1 ORDER BY board LIMIT 1", 0
        while found := self._sql.rows(following, board):
            is_known, live = (board := found[0][0]) <= self._catalog.position, self._catalog.by_number.get(board)
            if live is None and is_known:
                self._sql.change(f"DELETE FROM toprung.{table} WHERE board = $1", board)
            elif time and live and (until := live.ledger.horizon) is not None:
                # A match may have started well before its results finish.
                self._sql.change(f"DELETE FROM toprung.{table} WHERE board = $1 AND {time} < $2", board, until - DAY)
            yield

    # Results

    def _trim_asked(self) -> TrimAsked | None:
        """Each board goes a whole day at a time, as a replay that is under way has to start again."""
        horizons, sources = {}, holds.every(self._sql).values()
        importing = imports.boards(self._sql, self._clock())
        for board_id, live in list(self._catalog.boards.items()):
            days, ledger = live.number not in importing and live.board.keep_results_days, live.ledger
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
        return live.ledger.first_result_at <= horizon - AHEAD

    def _trim(self, boards: list[LiveBoard]) -> Iterator[None]:
        by_number = {live.number: live for live in boards}
        cutoffs = {live.number: (live.ledger.horizon or 0) - AHEAD for live in boards}
        position = min(max(live.ledger.trimmed_to, live.number) for live in boards)
        reached, before = dict.fromkeys(cutoffs, position), bases.trims(self._sql)
        while True:
            seen, page = bases.trims(self._sql), self._log.history.oldest(position, _STEP)
            if not (page := [row for row in page if row.received_at <= max(cutoffs.values())]):
                break
            self._node.wait_until_readable(page[-1].position)  # their overflows are not known until they are counted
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

    def _replace_with_bases(self, rows: list[Played], boards: dict[int, LiveBoard], seen: bases.Trims) -> bool:
        positions, counted = [row.position for row in rows], defaultdict(list)
        excluded = exclusions.among(self._sql, positions)
        for row in rows:
            if row.position not in excluded:
                counted[row.board].append(row)
        new = [base for number, own in counted.items() for base in self._folded(boards[number], own)]
        new += {Base(row.board, row.player, bases.UNCOUNTED, 0, 0, 0) for row in rows if row.position in excluded}
        reached = max(positions[-1], exclusions.latest(self._sql, positions))  # a void cannot be replayed without them
        with self._sql.atomically() as transaction:
            bases.take_turn(transaction)
            still = transaction.rows("SELECT count(*) FROM toprung.results WHERE position = ANY ($1)", positions)
            if is_ours := still[0][0] == len(rows) and bases.take_step(transaction, seen, reached, new):
                self._log.history.delete(transaction, positions)
        return is_ours

    def _folded(self, live: LiveBoard, rows: list[Played]) -> list[Base]:
        """The base standings that these results change."""
        rule, players = live.rule, [row.player for row in rows]
        earlier = [it for it in bases.of_players(self._sql, list(set(players))) if it.board == live.number]
        known = {(it.segment, it.player): rule.key(*it[3:]) for it in earlier}
        feeds = [frozenset(["", *live.segments_of(row.attributes)]) for row in rows]
        scores, times = ints([row.score for row in rows]), ints([row.finished_at for row in rows])
        return [
            Base(live.number, player, segment, rule.score(major), rule.time(minor), minor & 1)
            for (segment, player), (major, minor) in fold_apart(rule, feeds, players, scores, times, known).items()
        ]
