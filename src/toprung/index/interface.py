"""What the engine needs of an index.

A key is `(major, minor, player id)` and sorts ascending, ids by UTF-8 bytes. The lowest bit of `minor` is carried
along but takes no part in the order. A place is a key's distance from the front, so the first place is 0.
"""

from collections.abc import Sequence
from typing import Annotated, Protocol

import numpy as np
from numpy.typing import NDArray

from toprung.native.jit import Ints, records

UNPLACED = -1
ABSENT = -(2**63)  # as a minor: the player has no key. It also sorts before every real minor.

# A player's key in one ranking. Updates and checkpoints are arrays of these.
CELL = np.dtype([("ranking", "i4"), ("player", "i4"), ("major", "i8"), ("minor", "i8")])
Cells = Annotated[NDArray[np.void], records(CELL)]


class Order(Protocol):
    """The keys of one ranking. Every query is written in terms of these seven reads, whose columns it may change."""

    def __len__(self) -> int: ...

    def find(self, player_id: str) -> tuple[int, int, int]:
        """The player's (place, major, minor); the place is UNPLACED if they have none."""

    def find_many(self, player_ids: Sequence[str]) -> tuple[Ints, Ints, Ints]:
        """`find` for each id, as three columns."""

    def keys(self, player_ids: Sequence[str]) -> tuple[Ints, Ints]:
        """`find_many` without the places, which cost more than the keys."""

    def count_before(self, major: int, minor: int, player_id: str | None) -> int:
        """How many keys sort before this one. No id sorts before None."""

    def count_ahead(self, majors: Ints) -> Ints:
        """For each major, how many keys have a lower one."""

    def rows(self, start: int, stop: int) -> tuple[list[str], Ints, Ints]:
        """The ids, majors and minors of the places from `start` up to `stop`, cut at the end."""
