"""A final ranking in the database, as the `Order` that every query reads."""

import bisect
from collections.abc import Iterable, Sequence
from itertools import batched

import numpy as np

from toprung.engine.finals import blocks
from toprung.engine.finals.blocks import ROWS, Block
from toprung.index.interface import ABSENT, UNPLACED, Order, Rows
from toprung.log.interface import Address, Log
from toprung.model.errors import NotFound
from toprung.native.jit import Ints

_FETCH_STEP = 256
_KEPT_BLOCKS = 1000


class FinalOrder(Order):
    """Made for one query, and keeps the blocks that it has read."""

    def __init__(self, log: Log, address: Address, total: int | None = None) -> None:
        self._log, self._address = log, address
        self._blocks: dict[int, Block] = {}
        self._tie_starts: dict[int, int] = {}  # by major, for those that have been met
        if total is None:  # a segment that nobody played in has no blocks
            total = int.from_bytes(log.final_blocks(address, [blocks.HEADER])[0] or b"", "little")
        self._total = total

    def __len__(self) -> int:
        return self._total

    def _fetch(self, numbers: Iterable[int]) -> dict[int, bytes]:
        wanted, found = list(set(numbers)), dict[int, bytes]()
        for start in range(0, len(wanted), _FETCH_STEP):
            some = wanted[start : start + _FETCH_STEP]
            for number, data in zip(some, self._log.final_blocks(self._address, some), strict=True):
                if data is None:
                    raise NotFound(f"the period {self._address[1]} is no longer kept")
                found[number] = data
        return found

    def _load(self, numbers: Sequence[int]) -> list[Block]:
        if len(self._blocks) > _KEPT_BLOCKS:
            self._blocks = {}
        for number, data in self._fetch(it for it in numbers if it not in self._blocks).items():
            self._blocks[number] = Block.parse(data, number * ROWS, min(ROWS, self._total - number * ROWS))
        return [self._blocks[number] for number in numbers]

    def find(self, player_id: str) -> tuple[int, int, int]:
        return self._find([player_id])[0]

    def find_many(self, player_ids: Sequence[str]) -> tuple[Ints, Ints, Ints]:
        found = [*self._find(some) for some in batched(player_ids, _FETCH_STEP, strict=False)]
        places, majors, minors = np.array(found, np.int64).reshape(-1, 3).T.copy()
        return places, majors, minors

    def _find(self, player_ids: Sequence[str]) -> list[tuple[int, int, int]]:
        suspects = self._suspects(player_ids)
        found = [(UNPLACED, 0, ABSENT)] * len(player_ids)
        for (i, number), block in zip(suspects, self._load([number for _, number in suspects]), strict=True):
            if player_ids[i] in block.ids:
                slot = block.ids.index(player_ids[i])
                found[i] = number * ROWS + slot, (major := int(block.majors[slot])), int(block.minors[slot])
                self._note_tie(number, block, major)
        return found

    def _suspects(self, player_ids: Sequence[str]) -> list[tuple[int, int]]:
        """Each index among the ids, with each block that may hold that player."""
        if self._total <= ROWS:
            return [(i, 0) for i in range(len(player_ids) if self._total else 0)]
        tags = blocks.tags(self._log.seed, player_ids).tolist()
        buckets = self._fetch(numbers := [blocks.bucket_number(tag, self._total) for tag in tags])
        return [
            (i, place // ROWS) for i, tag in enumerate(tags) for place in blocks.places_in(buckets[numbers[i]], tag)
        ]

    def _note_tie(self, number: int, block: Block, major: int) -> None:
        slot = int(block.majors.searchsorted(major))
        self._tie_starts[major] = number * ROWS + slot if slot else block.tie_start

    def count_before(self, major: int, minor: int, player_id: str | None) -> int:
        if minor == ABSENT and major in self._tie_starts:
            return self._tie_starts[major]

        def key(place: int) -> tuple[int, int, str]:
            (block,), slot = self._load([place // ROWS]), place % ROWS
            return int(block.majors[slot]), int(block.minors[slot]) >> 1, block.ids[slot]

        return bisect.bisect_left(range(self._total), (major, minor >> 1, player_id or ""), key=key)

    def near(self, major: int, minor: int, player_id: str | None, before: int, after: int) -> tuple[int, Rows]:
        """An erased player's alias says where they are, as it does not sort where their id did."""
        if player_id and blocks.is_alias(player_id):
            place = blocks.place_of_alias(player_id)
            if self.rows(place, place + 1)[0] == [player_id]:
                return place + 1, self.rows(max(place + 1 - before, 0), place + 1 + after)
        return super().near(major, minor, player_id, before, after)

    def count_ahead(self, majors: Ints) -> Ints:
        counts = {major: self.count_before(major, ABSENT, None) for major in set(majors.tolist())}
        return np.array([counts[major] for major in majors.tolist()], np.int64)

    def rows(self, start: int, stop: int) -> Rows:
        if start >= (stop := min(stop, self._total)):
            return [], np.empty(0, np.int64), np.empty(0, np.int64)
        found = self._load(range(start // ROWS, (stop - 1) // ROWS + 1))
        self._note_tie(start // ROWS, found[0], int(found[0].majors[start % ROWS]))
        part = slice(start % ROWS, start % ROWS + stop - start)
        majors, minors = np.concatenate([it.majors for it in found]), np.concatenate([it.minors for it in found])
        return [*block.ids for block in found][part], majors[part], minors[part]
