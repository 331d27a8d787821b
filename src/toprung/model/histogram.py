"""Durations, counted in the same buckets wherever they are measured."""

from bisect import bisect_left

BOUNDS = [float(f"{step}e{power}") for power in range(-5, 2) for step in (1, 2, 5)]  # seconds


class Histogram:
    __slots__ = ("counts", "seconds")

    def __init__(self) -> None:
        self.counts = [0] * (len(BOUNDS) + 1)  # up to each bound, and then longer
        self.seconds = 0.0

    def note(self, seconds: float) -> None:
        self.counts[bisect_left(BOUNDS, seconds)] += 1
        self.seconds += seconds
