"""The index as an API node sees it: whichever copy is live. Rankings are found by their names alone."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from toprung import gather
from toprung.index.interface import Name, Order
from toprung.index.redis import members
from toprung.index.redis.landmarks import Landmarks
from toprung.index.redis.order import RedisOrder
from toprung.index.redis.shards import Shards

T = TypeVar("T")


class RedisReader:
    def __init__(self, live_shards: Callable[[], Shards]) -> None:
        self._live_shards = live_shards
        self._landmarks: dict[int, Landmarks] = {}  # those of the live generation

    def order(self, shelf: int, name: Name, complete_at: int) -> Order:
        shards = self._live_shards()
        if (landmarks := self._landmarks.get(shards.generation)) is None:
            self._landmarks = {shards.generation: (landmarks := Landmarks())}
        return RedisOrder(shards, landmarks, members.ranking(shelf, name), complete_at)

    def together(self, reads: Sequence[Callable[[], T]]) -> list[T]:
        return gather.together(reads)
