"""Estimates a place from one shard and a histogram.

The histogram's edges are landmarks: members at which an earlier query counted every shard. Players are hashed, so one
shard is a random sample of the rest, and

    place = the landmark's place + shards * (this shard's count now - its count at the landmark)

The error comes only from the players who lie between the two members or have moved since. Bernstein's inequality
bounds it, and an estimate is given only if the bound is within half of the promised 0.1%; the other half covers the
total, which `top_percent` divides by. Otherwise the caller counts exactly, and that becomes a new landmark.
"""

import bisect
import math
import threading
from array import array
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

_ERROR = 0.0005
_ODDS = math.log(2 / 1e-9)  # one estimate in a billion may miss the bound
_MOST_COUNTS = 2_000_000  # 32 MB
_MEMBER = attrgetter("member")


class _Landmark(NamedTuple):
    member: bytes
    position: int
    place: int
    total: int
    places: Sequence[int]
    sizes: Sequence[int]


def reach(place: int, shards: int) -> float:
    """How many players may lie on different sides of a landmark and of a member at `place`."""
    allowed = _ERROR * place
    return max(allowed - 2 / 3 * shards * _ODDS, 0) ** 2 / (2 * shards * _ODDS) - allowed


class Landmarks:
    def __init__(self) -> None:
        self._by_ranking: dict[bytes, list[_Landmark]] = {}
        self._counts = 0
        self._lock = threading.Lock()

    def estimate(
        self, ranking: bytes, member: bytes, shard: int, place: int, size: int, position: int
    ) -> tuple[int, int] | None:
        """The place and the total, from one shard's `place` and `size` at a log position."""
        known = self._by_ranking.get(ranking, [])
        after = bisect.bisect(known, member, key=_MEMBER)
        for mark in known[max(after - 1, 0) : after + 1]:
            shards = len(mark.places)
            distance = shards * (place - mark.places[shard])
            # A result moves one player, who may cross over in a direction that the distance hides.
            if abs(distance) + 2 * abs(position - mark.position) <= reach(mark.place + min(distance, 0), shards):
                return mark.place + distance, mark.total + shards * (size - mark.sizes[shard])
        return None

    def add(self, ranking: bytes, member: bytes, places: Sequence[int], sizes: Sequence[int], position: int) -> None:
        new = _Landmark(member, position, sum(places), sum(sizes), array("q", places), array("q", sizes))
        radius = reach(new.place, len(places))
        if radius < len(places):
            return
        with self._lock:
            if self._counts > _MOST_COUNTS:
                self._by_ranking, self._counts = {}, 0
            known = self._by_ranking.setdefault(ranking, [])
            start = stop = bisect.bisect(known, member, key=_MEMBER)
            while start and new.place - known[start - 1].place <= radius / 2:
                start -= 1
            while stop < len(known) and known[stop].place - new.place <= radius / 2:
                stop += 1
            known[start:stop] = [new]  # it serves better than the older ones close by
            self._counts += (1 - (stop - start)) * (len(places) + 25)
