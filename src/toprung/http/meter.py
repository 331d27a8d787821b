"""Counts a node's requests by how long they took."""

from bisect import bisect_left
from time import monotonic

from toprung.model.status import Traffic

BOUNDS = [step * 10.0**power for power in range(-5, 1) for step in (1, 2, 5)]  # seconds


class Meter:
    def __init__(self) -> None:
        self.started_at = monotonic()
        self.reads, self.writes, self._others = (Traffic([0] * (len(BOUNDS) + 1)) for _ in range(3))

    def note(self, path: str, status: int, seconds: float) -> None:
        kind = path[1:7]
        traffic = self.reads if kind == "leader" else self.writes if kind == "scores" else self._others
        traffic.counts[bisect_left(BOUNDS, seconds)] += 1
        if status >= 500:
            traffic.failures += 1
