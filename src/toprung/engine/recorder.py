"""The way of results through the writer: admit, commit, project, answer."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from msgspec import structs

from toprung.engine.admit import Admission
from toprung.engine.live import LiveBoard, Name
from toprung.engine.projection import OVERFLOW, Projection
from toprung.engine.ranking import rank_at
from toprung.index.interface import UNPLACED
from toprung.log.records import Batch, Row
from toprung.model.errors import Conflict, ToprungError
from toprung.model.results import ACCEPTED, DUPLICATE, Move, Outcome, Result, Submission, Verdict
from toprung.model.scores import from_units
from toprung.model.text import as_text

Answers = list[list[Verdict]]
_Places = dict[Name, tuple[int, int] | None]  # a player's rank and major in some rankings

_UNCOUNTED = Outcome("accepted", "the result is stored but not counted: it would overflow the player's total", OVERFLOW)
_WORTH_HANDING_OVER = 200  # results


class Recorder:
    def __init__(self, projection: Projection, clock: Callable[[], int], settle: Callable[[], None]) -> None:
        self._projection, self._clock, self._settle = projection, clock, settle

    def record(self, submissions: list[Submission]) -> Sequence[list[Verdict] | Exception] | Callable[[], Answers]:
        """The writer's handler for results."""
        is_reported = any(submission.report for submission in submissions)
        if not is_reported and sum(len(submission.results) for submission in submissions) >= _WORTH_HANDING_OVER:
            return self._commit(submissions)
        self._settle()
        answers: list[list[Verdict] | Exception] = []
        for run in _runs(submissions) if is_reported else [submissions]:
            try:
                answers += self._commit(run)()
            except Exception as error:  # the runs before it are stored, and must be told so
                answers += [error] * len(run)
        return answers

    def _commit(self, submissions: list[Submission]) -> Callable[[], Answers]:
        """Admit and log results, and return what is left to do."""
        projection = self._projection
        projection.check_running()
        admission = Admission(projection.live, self._clock(), projection.log.stamp)
        admitted = [admission.admit_all(submission) for submission in submissions]
        rows = [row for found in admitted for row in found if isinstance(row, Row)]
        before = {
            i: self._places(row)
            for i, submission in enumerate(submissions)
            if submission.report and isinstance(row := admitted[i][0], Row)
        }
        position = projection.log.position
        try:
            repeats, batch = projection.log.append(rows) if rows else ({}, None)
        except Exception as error:
            if projection.log.position != position:  # it failed after the commit
                projection.stop(error)
            raise
        return partial(self._answer, admitted, rows, repeats, batch, before)

    def _answer(
        self,
        admitted: list[list[Row | ToprungError]],
        rows: list[Row],
        repeats: dict[int, int],
        batch: Batch | None,
        before: dict[int, _Places],
    ) -> Answers:
        unusual = {id(rows[i]): self._repeated(rows[i], first_score) for i, first_score in repeats.items()}
        if batch and (uncounted := self._projection.apply(batch)):
            new = [row for i, row in enumerate(rows) if i not in repeats]
            unusual |= {id(new[position - batch.positions[0]]): _UNCOUNTED for position in uncounted}
        answers = [[unusual.get(id(row), ACCEPTED) if isinstance(row, Row) else row for row in it] for it in admitted]
        for i, places in before.items():
            if isinstance(outcome := answers[i][0], Outcome) and isinstance(row := admitted[i][0], Row):
                answers[i][0] = self._reported(outcome, row, places)
        return answers

    def _repeated(self, row: Row, first_score: int) -> Verdict:
        if row.score == first_score:
            return DUPLICATE
        score = from_units(first_score, self._projection.by_number[row.board].board.decimals)
        return Conflict(f"player {row.player_id!r} already has the score {score} in match {row.match_id!r}")

    def _places(self, row: Row) -> _Places:
        live = self._projection.by_number[row.board]
        return {name: _place(live, name, row.player_id) for name in live.fed_by_row(row)}

    def _reported(self, outcome: Outcome, row: Row, before: _Places) -> Outcome:
        live, moves = self._projection.by_number[row.board], []
        for (period, segment), new in self._places(row).items():
            old = before[period, segment]
            score = from_units(live.rule.score(new[1]), live.board.decimals) if new else None
            improved = new is not None and (old is None or new[1] < old[1])
            moves.append(Move(period, new[0] if new else None, old[0] if old else None, score, improved, segment))
        whole, segmented = [m for m in moves if not m.segment], [m for m in moves if m.segment]
        return structs.replace(outcome, standings=whole, segment_standings=segmented or None)


def _place(live: LiveBoard, name: Name, player_id: str) -> tuple[int, int] | None:
    if name not in live.orders:
        return None
    place, major, _ = live.orders[name].find(player_id)
    return None if place == UNPLACED else (rank_at(live.board, live.orders[name], place, major), major)


def _runs(submissions: list[Submission]) -> Iterator[list[Submission]]:
    """Split a group so that no reported result shares a commit with another result of its player."""
    run: list[Submission] = []
    seen: set[str] = set()
    reported: set[str] = set()
    for submission in submissions:
        players = {as_text(result.player_id) for result in submission.results if isinstance(result, Result)}
        if not players.isdisjoint(seen if submission.report else reported):
            yield run
            run, seen, reported = [], set(), set()
        run.append(submission)
        seen |= players
        reported |= players if submission.report else set()
    yield run
