"""The write path, on the writer thread: admit, commit, project, answer."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from msgspec import structs

from toprung.engine.admit import Admission, check_segment_count
from toprung.engine.live import LiveBoard, Name
from toprung.engine.projection import OVERFLOW, Projection, Refill, needs_refill
from toprung.engine.ranking import rank_at
from toprung.index.interface import UNPLACED
from toprung.log.records import BoardSet, Event, Row
from toprung.model import limits
from toprung.model.boards import Board, check_keeps_results
from toprung.model.errors import Conflict, Invalid, ToprungError, Unavailable
from toprung.model.results import ACCEPTED, DUPLICATE, Move, Outcome, Result, Submission, Verdict
from toprung.model.scores import from_units
from toprung.model.times import SECOND

_UNCOUNTED = Outcome("accepted", "the result is stored but not counted: it would overflow the player's total", OVERFLOW)


class Recorder:
    def __init__(self, projection: Projection, clock: Callable[[], int]) -> None:
        self._projection, self._log, self._clock = projection, projection.log, clock
        self._stamp = self._log.stamp_at(self._log.position)

    def record(self, submissions: list[Submission]) -> list[list[Verdict]]:
        return [verdicts for run in _runs(submissions) for verdicts in self._commit(run)]

    def _commit(self, submissions: list[Submission]) -> list[list[Verdict]]:
        self._projection.check_running()
        admission = Admission(self._projection.live, self._clock(), self._stamp)
        rows: list[Row] = []
        verdicts: list[Verdict] = []
        origins: list[int] = []  # each row's index among the verdicts
        before: dict[int, Mapping[Name, tuple[int, int] | None]] = {}
        for submission in submissions:
            for result in submission.results:
                try:
                    if isinstance(result, ToprungError):
                        raise result
                    rows.append(admission.admit(result, submission.allowed))
                except ToprungError as error:
                    verdicts.append(error.with_traceback(None))
                    continue
                origins.append(len(verdicts))
                verdicts.append(ACCEPTED)
                if submission.report:
                    before[len(rows) - 1] = self._places(rows[-1])
        self._stamp = admission.stamp
        if rows:
            for i, verdict in self._store(rows).items():
                verdicts[origins[i]] = verdict
        for i, places in before.items():
            if isinstance(outcome := verdicts[origins[i]], Outcome):
                verdicts[origins[i]] = self._reported(outcome, rows[i], places)
        stop = 0
        return [verdicts[stop : (stop := stop + len(submission.results))] for submission in submissions]

    def _store(self, rows: list[Row]) -> dict[int, Verdict]:
        """Log and count rows. Return, by index, the verdicts other than a plain `accepted`."""
        with self._in_step():
            repeats, batch = self._log.append(rows)
            uncounted = self._projection.apply(batch)
        verdicts = {i: self._repeated(rows[i], first_score) for i, first_score in repeats.items()}
        if uncounted:
            new = [i for i in range(len(rows)) if i not in repeats]
            verdicts |= {new[position - batch.positions[0]]: _UNCOUNTED for position in uncounted}
        return verdicts

    def _repeated(self, row: Row, first_score: int) -> Verdict:
        if row.score == first_score:
            return DUPLICATE
        score = from_units(first_score, self._projection.by_number[row.board].board.decimals)
        return Conflict(f"player {row.player_id!r} already has the score {score} in match {row.match_id!r}")

    def _places(self, row: Row) -> dict[Name, tuple[int, int] | None]:
        """The player's rank and major in each ranking that the row feeds."""
        live = self._projection.by_number[row.board]
        names = live.fed_by(None if row.timeless else row.finished_at // SECOND, row.attributes)
        return {name: _place(live, name, row.player_id) for name in names}

    def _reported(self, outcome: Outcome, row: Row, before: Mapping[Name, tuple[int, int] | None]) -> Outcome:
        live, moves = self._projection.by_number[row.board], []
        for (period, segment), new in self._places(row).items():
            old = before[period, segment]
            score = from_units(live.rule.score(new[1]), live.board.decimals) if new else None
            improved = new is not None and (old is None or new[1] < old[1])
            moves.append(Move(period, new[0] if new else None, old[0] if old else None, score, improved, segment))
        whole, segmented = [m for m in moves if not m.segment], [m for m in moves if m.segment]
        return structs.replace(outcome, standings=whole, segment_standings=segmented or None)

    def set_board(self, board: Board, refills: list[Refill]) -> bool:
        """Take one step towards new settings, and say whether they are in force. Call again with the same list."""
        old = self._projection.boards.get(board.id)
        if old is None and len(self._projection.boards) >= limits.BOARDS:
            raise Invalid(f"there are already {limits.BOARDS:,} leaderboards")
        if old and old.board == board:
            return True
        if old and old.has_results:
            check_keeps_results(old.board, board)
        if old and needs_refill(old, board):
            refills[:] = refills or [Refill(self._projection, old, board)]
            finished = refills[0].advance(self._log.position + 1)
            for attribute, segments in refills[0].live.segments.items():
                check_segment_count(attribute, len(segments))
            if not finished:
                return False
        self.log_event(BoardSet(board), *refills)
        refills.clear()
        return True

    def log_event(self, event: Event, refill: Refill | None = None) -> None:
        self._projection.check_running()
        self._stamp = max(self._clock(), self._stamp + 1)
        with self._in_step():
            self._projection.apply_event(self._log.append_event(event, self._stamp), event, refill)

    @contextmanager
    def _in_step(self) -> Iterator[None]:
        """A failure before the commit changes nothing. One after it leaves the index behind, so all answers stop."""
        try:
            yield
        except Exception as error:
            if self._projection.position == self._log.position:
                raise
            logging.getLogger("toprung").exception("the index could not follow the log")
            self._projection.stopped = f"the index could not follow the log ({error}); restart Toprung"
            raise Unavailable(self._projection.stopped) from error


def _place(live: LiveBoard, name: Name, player_id: str) -> tuple[int, int] | None:
    if name not in live.orders:
        return None
    place, major, _ = live.orders[name].find(player_id)
    return None if place == UNPLACED else (rank_at(live.board, live.orders[name], place, major), major)


def _runs(submissions: list[Submission]) -> Iterator[list[Submission]]:
    """Split a group so that no reported result shares a commit with another result of its player."""
    if not any(submission.report for submission in submissions):
        yield submissions
        return
    run: list[Submission] = []
    seen: set[str] = set()
    reported: set[str] = set()
    for submission in submissions:
        players = {str(result.player_id) for result in submission.results if isinstance(result, Result)}
        if not players.isdisjoint(seen if submission.report else reported):
            yield run
            run, seen, reported = [], set(), set()
        run.append(submission)
        seen |= players
        reported |= players if submission.report else set()
    yield run
