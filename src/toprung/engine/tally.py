"""What a node has done since it started, for its metrics. It costs by the commit, and not by the result."""

from collections import deque
from collections.abc import Sequence
from time import perf_counter

from toprung.log.interface import Appended
from toprung.log.records import Mark
from toprung.model.histogram import Histogram
from toprung.model.results import ACCEPTED, Verdict, outcomes

_UNSEEN = 10_000  # commits, while an index is behind


class Tally:
    def __init__(self) -> None:
        self.results = dict.fromkeys(["accepted", "duplicate", "held", "conflict", "rejected"], 0)
        self.commits, self.visibility = Histogram(), Histogram()
        self.checkpoint: Mark | None = None  # the last entry in the newest that this node has read or written
        self._unseen: deque[tuple[int, float]] = deque(maxlen=_UNSEEN)

    def committed(self, appended: Appended, began: float) -> None:
        self.commits.note(perf_counter() - began)
        if appended.added:
            self._unseen.append((appended.end, began))

    def shown(self, position: int) -> None:
        """The index has reached this position. One thread at a time says so."""
        while self._unseen and self._unseen[0][0] <= position:
            self.visibility.note(perf_counter() - self._unseen.popleft()[1])

    def answered(self, verdicts: Sequence[Verdict]) -> None:
        if verdicts.count(ACCEPTED) == len(verdicts):
            self.results["accepted"] += len(verdicts)
        else:
            for outcome in outcomes(verdicts):
                self.results[outcome.status] += 1
