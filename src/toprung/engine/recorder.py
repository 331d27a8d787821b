"""The way of results through the writer: admit, commit, project, answer."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from operator import attrgetter
from time import perf_counter
from typing import NamedTuple

from msgspec import structs

from toprung.engine import tournaments
from toprung.engine.admit import Admission
from toprung.engine.finals.archive import Archive
from toprung.engine.listed import order_in
from toprung.engine.live import LiveBoard, second_of
from toprung.engine.node import Node
from toprung.engine.standings import rank_at
from toprung.engine.trust.anomalies import Watch
from toprung.engine.trust.shadows import Shadow, may_be_shadowed
from toprung.engine.trust.verifier import Verifier
from toprung.index.interface import UNPLACED, Name
from toprung.log.exclusions import OVERFLOW
from toprung.log.interface import Appended
from toprung.log.records import Annex, Row
from toprung.model.errors import Conflict
from toprung.model.results import ACCEPTED, DUPLICATE, Move, Outcome, Result, Submission, Verdict
from toprung.model.text import as_text

Answers = list[list[Verdict]]
_Places = dict[Name, tuple[int, int] | None]  # a player's rank and major in some rankings

_UNCOUNTED = Outcome("accepted", "the result is stored but not counted: it would overflow the player's total", OVERFLOW)
_WAITS, _REPORTS, _ANNEX = attrgetter("wait"), attrgetter("report"), attrgetter("annex")
_WORTH_HANDING_OVER = 200  # results


class _Commit(NamedTuple):
    admitted: list[Row | Verdict]
    starts: list[int]  # of each submission among those, and then their end
    rows: list[Row]
    admission: Admission
    reported: dict[int, Row]  # by their index among the admitted
    before: list[_Places]  # for each of those
    appended: Appended


class Recorder:
    def __init__(
        self,
        node: Node,
        archive: Archive,
        watch: Watch,
        verifier: Verifier,
        clock: Callable[[], int],
        settle: Callable[[], None],
    ) -> None:
        self._node, self._catalog, self._clock, self._settle = node, node.catalog, clock, settle
        self._is_closed, self._watch, self._verifier = archive.is_closed, watch, verifier

    def record(self, submissions: list[Submission]) -> Sequence[list[Verdict] | Exception] | Callable[[], Answers]:
        """The writer's handler for results."""
        is_reported = any(map(_REPORTS, submissions))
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

    def rehearse(self, submissions: list[Submission]) -> Answers:
        """The writer's handler for dry runs. Anomalies and holds are not foretold."""
        self._settle()
        self._catalog.check_readable()
        return list(map(self._rehearsed, submissions))

    def _rehearsed(self, submission: Submission) -> list[Verdict]:
        admitted = (admission := Admission(self._catalog, self._clock())).admit_all([submission])
        rows = [row for row in admitted if isinstance(row, Row)]
        tournaments.admit(self._catalog.log, rows, admission.boards)
        admission.first_uses(rows, self._is_closed)
        stored, unusual = self._catalog.log.stored_scores(rows) if rows else {}, _remarks(rows, admission)
        firsts: dict[tuple[int, str, str], Row] = {}
        for i, row in enumerate(rows):
            if (first := firsts.setdefault((row.board, row.player_id, row.match_id), row)) is not row or i in stored:
                unusual[id(row)] = _repeated(admission.boards[row.board], row, stored.get(i, first.score))
        return _verdicts(admitted, rows, unusual)

    def _commit(self, submissions: list[Submission]) -> Callable[[], Answers]:
        """Admit and log results, and return what is left to do."""
        commit = self._catalog.decide(partial(self._try_commit, submissions), self._settle)
        return partial(self._answer, commit, any(map(_WAITS, submissions)))

    def _try_commit(self, submissions: list[Submission]) -> _Commit:
        began = perf_counter()
        catalog, now = self._catalog, self._clock()
        seen, admission = catalog.last_event, Admission(catalog, now)
        admitted, starts = admission.admit_all(submissions), [0, *accumulate([len(it.results) for it in submissions])]
        rows = [row for row in admitted if isinstance(row, Row)]
        asking = [start for start, submission in zip(starts, submissions, strict=False) if submission.report]
        reported = {i: row for i in asking if isinstance(row := admitted[i], Row)}
        before = self._places(list(reported.values()), admission.boards) if reported else []
        tournaments.admit(catalog.log, rows, admission.boards)
        self._watch.examine(rows, admission.boards)
        if uses := admission.first_uses(rows, self._is_closed):
            self._settle()
            seen = catalog.record(uses, now, seen)
        self._verifier.hold(rows, admission.boards)
        appended = catalog.log.append(rows, seen)
        catalog.tally.committed(appended, began)
        return _Commit(admitted, starts, rows, admission, reported, before, appended)

    def _answer(self, commit: _Commit, wait: bool) -> Answers:
        admitted, starts, rows, admission, reported, before, appended = commit
        repeats, boards, unusual = appended.repeats, admission.boards, _remarks(rows, admission)
        unusual |= {id(rows[i]): _repeated(boards[rows[i].board], rows[i], score) for i, score in repeats.items()}
        if rows and (uncounted := self._node.take(appended, wait)):
            new = [row for i, row in enumerate(rows) if i not in repeats]
            unusual |= {id(new[position - appended.after - 1]): _UNCOUNTED for position in uncounted}
        answers = _verdicts(admitted, rows, unusual)
        self._catalog.tally.answered(answers)
        if not self._node.is_remote:
            self._catalog.tally.shown(appended.end)
        after = self._places(list(reported.values()), boards) if reported else []
        for (i, row), old, new_places in zip(reported.items(), before, after, strict=True):
            if isinstance(outcome := answers[i], Outcome):
                answers[i] = _reported(outcome, boards[row.board], old, new_places)
        return [answers[start:stop] for start, stop in pairwise(starts)]

    def _places(self, rows: list[Row], boards: dict[int, LiveBoard]) -> list[_Places]:
        """Where each row's player stands in the rankings that it feeds."""
        lives = [self._catalog.by_number.get(row.board) or boards[row.board] for row in rows]
        feeds = [
            (live, row.player_id, live.fed_by(second_of(row), row.attributes))
            for live, row in zip(lives, rows, strict=True)
        ]
        catalog = self._catalog
        shadows = {(live, it): Shadow(catalog, live, it) for live, it, _ in feeds if may_be_shadowed(catalog, it)}
        reads = [
            partial(self._place, live, name, player_id, shadows.get((live, player_id)))
            for live, player_id, names in feeds
            for name in names
        ]
        found = iter(self._node.index.together(reads))
        return [{name: next(found) for name in names} for *_, names in feeds]

    def _place(self, live: LiveBoard, name: Name, player_id: str, shadow: Shadow | None) -> tuple[int, int] | None:
        order = order_in(self._node.index, live.shelf, name, live.complete_at)
        if shadow:
            order = shadow.over(order, name)
        place, major, _ = order.find(player_id)
        return None if place == UNPLACED else (rank_at(live.board, order, place, major), major)


def _verdicts(admitted: list[Row | Verdict], rows: list[Row], unusual: dict[int, Verdict]) -> list[Verdict]:
    if not unusual and len(rows) == len(admitted):
        return [ACCEPTED] * len(rows)
    return [unusual.get(id(row), ACCEPTED) if isinstance(row, Row) else row for row in admitted]


def _remarks(rows: list[Row], admission: Admission) -> dict[int, Verdict]:
    """The outcomes of the rows that do not simply count, by the identity of each."""
    told: dict[int, Outcome] = {
        id(row): Outcome("accepted", f"it is stored, but came too late for {', '.join(keys)}", late_for=keys)
        for row, keys in admission.late
    }
    for row in filter(_ANNEX, rows):
        if reasons := row.annexed().left_out:
            detail = f"it is stored, but {'; '.join(reasons.values())}"
            told[id(row)] = structs.replace(told.get(id(row), ACCEPTED), detail=detail, left_out_of=list(reasons))
        if held := _held(row.annexed()):
            told[id(row)] = structs.replace(held, left_out_of=list(reasons) or None)
    return {**told}


def _held(annex: Annex) -> Outcome | None:
    """The reason for an anomaly is not told: a game server might pass it on."""
    kinds = [doubt.kind for doubt in annex.doubts if doubt.is_held]
    judge = "its replay is verified" if kinds == ["replay"] else "a moderator approves it"
    return Outcome("held", f"it is stored, and counts once {judge}") if kinds else None


def _repeated(live: LiveBoard, row: Row, first_score: int) -> Verdict:
    if row.score == first_score:
        return DUPLICATE
    score, subscore = live.board.score_of(first_score), live.board.subscore_of(first_score)
    pair = f"{score}" if subscore is None else f"{score} with the subscore {subscore}"
    return Conflict(f"player {row.player_id!r} already has the score {pair} in match {row.match_id!r}")


def _reported(outcome: Outcome, live: LiveBoard, before: _Places, after: _Places) -> Outcome:
    moves = []
    for (period, segment), new in after.items():
        old = before.get((period, segment))
        score = live.board.score_of(live.rule.score(new[1])) if new else None
        improved = new is not None and (old is None or new[1] < old[1])
        moves.append(Move(period, new[0] if new else None, old[0] if old else None, score, improved, segment))
    whole, segmented = [m for m in moves if not m.segment], [m for m in moves if m.segment]
    return structs.replace(outcome, standings=whole, segment_standings=segmented or None)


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
