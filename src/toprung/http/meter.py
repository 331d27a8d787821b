"""Counts a node's requests by how long they took, and those that it refused by their status."""

from bisect import bisect_left
from collections import defaultdict
from time import monotonic

from toprung.model.histogram import BOUNDS, Histogram
from toprung.model.status import Traffic


class Requests(Histogram):
    __slots__ = ("refused",)

    def __init__(self) -> None:
        super().__init__()
        self.refused = defaultdict[int, int](int, {500: 0, 503: 0})  # an alert misses a series' first rise

    def traffic(self) -> Traffic:
        return Traffic(self.counts, sum(count for status, count in self.refused.copy().items() if status >= 500))


class Meter:
    def __init__(self) -> None:
        self.started_at = monotonic()
        self.reads, self.writes, self.others = Requests(), Requests(), Requests()

    def note(self, path: str, status: int, seconds: float) -> None:
        kind = path[1:7]
        requests = self.reads if kind == "leader" else self.writes if kind == "scores" else self.others
        requests.counts[bisect_left(BOUNDS, seconds)] += 1  # `Histogram.note`, without the cost of a call
        requests.seconds += seconds
        if status >= 400:
            requests.refused[status] += 1
