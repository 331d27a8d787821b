"""The index as an API node sees it: whichever copy is live. Rankings are found by their names alone."""

import bisect
from collections.abc import Callable, Iterator, Sequence

from toprung import gather
from toprung.index.interface import Name, Order, Rows
from toprung.index.redis import members
from toprung.index.redis.landmarks import Landmarks
from toprung.index.redis.order import RedisOrder
from toprung.index.redis.shards import Read, Shards


class RedisReader:
    def __init__(self, live_shards: Callable[[], Shards]) -> None:
        self._live_shards = live_shards
        self._landmarks: dict[int, Landmarks] = {}  # those of the live generation

    def order(self, shelf: int, name: Name, complete_at: int) -> Order:
        shards = self._live_shards()
        if (landmarks := self._landmarks.get(shards.generation)) is None:
            self._landmarks = {shards.generation: (landmarks := Landmarks())}
        return RedisOrder(shards, landmarks, members.ranking(shelf, name), complete_at)

    def scan(self, shelf: int, name: Name, step: int) -> Iterator[Rows]:
        """A merge, in which each member is read once."""
        shards, ranking = self._live_shards(), members.ranking(shelf, name)
        n, lows = step // shards.count + 64, dict.fromkeys(range(shards.count), b"-")  # of the shards that have more
        waiting: list[list[bytes]] = [[] for _ in lows]
        while lows:
            short = [shard for shard in lows if len(waiting[shard]) < n]
            reads: dict[int, list[Read]] = {
                shard: [("ZRANGEBYLEX", shards.keys(shard, ranking)[0], lows[shard], b"+", "LIMIT", 0, n)]
                for shard in short
            }
            for shard, (_, found) in zip(short, shards.call_at_floor(reads), strict=True):
                waiting[shard] += found
                if len(found) < n:
                    del lows[shard]
                else:
                    lows[shard] = b"(" + found[-1]
            last = min((waiting[shard][-1] for shard in lows), default=None)
            ends = [len(own) if last is None else bisect.bisect(own, last) for own in waiting]
            yield members.rows(sorted(member for own, end in zip(waiting, ends, strict=True) for member in own[:end]))
            waiting = [own[end:] for own, end in zip(waiting, ends, strict=True)]

    def together[T](self, reads: Sequence[Callable[[], T]]) -> list[T]:
        return gather.together(reads)
