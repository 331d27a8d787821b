"""A ranking of a few chosen players, such as a friends board, made on demand."""

import bisect
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from toprung.index.interface import ABSENT, UNPLACED, Index, Name, Order, Rows
from toprung.native.jit import Ints


class Listed(Order):
    """Those among `player_ids` who have a key in `whole`. O(k log k) for k players."""

    def __init__(self, whole: Order | None = None, player_ids: Sequence[str] = ()) -> None:
        self._ids: list[str] = []
        self._majors = self._minors = np.empty(0, np.int64)
        if whole is not None and player_ids:
            ids = sorted(set(player_ids))
            self._arrange(ids, *whole.keys(ids))

    @classmethod
    def of(cls, keys: Mapping[str, tuple[int, int]]) -> Listed:
        listed, ids = cls(), sorted(keys)
        listed._arrange(ids, *np.array([keys[it] for it in ids], np.int64).reshape(-1, 2).T)
        return listed

    def _arrange(self, ids: list[str], majors: Ints, minors: Ints) -> None:
        """The ids are sorted by code point, which is the order of UTF-8 bytes."""
        order = np.lexsort((minors >> 1, majors))
        order = order[minors[order] != ABSENT]
        self._ids, self._majors, self._minors = [ids[i] for i in order.tolist()], majors[order], minors[order]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {player_id: place for place, player_id in enumerate(self._ids)}

    def __len__(self) -> int:
        return len(self._ids)

    def find_many(self, player_ids: Sequence[str]) -> tuple[Ints, Ints, Ints]:
        places = np.array([self._places.get(player_id, UNPLACED) for player_id in player_ids], np.int64)
        return places, np.append(self._majors, 0)[places], np.append(self._minors, ABSENT)[places]

    def count_before(self, major: int, minor: int, player_id: str | None) -> int:
        def key(place: int) -> tuple[int, int, str]:
            return int(self._majors[place]), int(self._minors[place]) >> 1, self._ids[place]

        return bisect.bisect_left(range(len(self)), (major, minor >> 1, player_id or ""), key=key)

    def count_ahead(self, majors: Ints) -> Ints:
        return self._majors.searchsorted(majors)

    def rows(self, start: int, stop: int) -> Rows:
        return self._ids[start:stop], self._majors[start:stop].copy(), self._minors[start:stop].copy()


EMPTY = Listed()


def order_in(index: Index, shelf: int, name: Name, complete_at: int = 0) -> Order:
    """`Index.order`, with an empty ranking in place of None."""
    order = index.order(shelf, name, complete_at)
    return EMPTY if order is None else order
