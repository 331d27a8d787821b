"""What the engine needs of an index.

A key is `(major, minor, player id)` and sorts ascending, ids by UTF-8 bytes. The lowest bit of `minor` is carried
along but takes no part in the order. A place is a key's distance from the front, so the first place is 0.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Annotated, Protocol

import numpy as np
from numpy.typing import NDArray

from toprung.native.jit import Ints, records

UNPLACED = -1
ABSENT = -(2**63)  # as a minor: the player has no key. It also sorts before every real minor.

# A player's key in one ranking. Updates and checkpoints are arrays of these.
CELL = np.dtype([("ranking", "i4"), ("player", "i4"), ("major", "i8"), ("minor", "i8")])
Cells = Annotated[NDArray[np.void], records(CELL)]

# A ranking within its board: the period's key, and a segment such as "country:DE" or None.
Name = tuple[str, str | None]
Key = tuple[int, int, str]
Revisions = Mapping[tuple[int, Name, str], tuple[int, int]]  # a major and minor, by shelf, ranking and player
Rows = tuple[list[str], Ints, Ints]  # the ids, majors and minors of consecutive places


def keys_in(rows: Rows) -> list[Key]:
    """Without the bit that takes no part in the order, so that they sort as the rows do."""
    return list(zip(rows[1].tolist(), (rows[2] & ~1).tolist(), rows[0], strict=True))


class Order(ABC):
    """The keys of one ranking. Every query is written in terms of these reads, whose columns it may change.

    Ask for the length last: an order that is spread over servers gives that of its latest read.
    """

    __slots__ = ()
    is_exact = True  # until it has given an estimate

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def find_many(self, player_ids: Sequence[str]) -> tuple[Ints, Ints, Ints]:
        """Each player's place, major and minor, as three columns. The place is UNPLACED if they have none."""

    @abstractmethod
    def count_before(self, major: int, minor: int, player_id: str | None) -> int:
        """How many keys sort before this one. No id sorts before None."""

    @abstractmethod
    def count_ahead(self, majors: Ints) -> Ints:
        """For each major, how many keys have a lower one."""

    @abstractmethod
    def rows(self, start: int, stop: int) -> Rows:
        """The places from `start` up to `stop`, cut at the end."""

    def find(self, player_id: str) -> tuple[int, int, int]:
        places, majors, minors = self.find_many([player_id])
        return int(places[0]), int(majors[0]), int(minors[0])

    def keys(self, player_ids: Sequence[str]) -> tuple[Ints, Ints]:
        """`find_many` without the places, which can cost more than the keys."""
        return self.find_many(player_ids)[1:]

    def around(self, player_id: str, reach: int) -> tuple[int, int, int, Rows | None]:
        """`find`, and for a placed player, the rows from `reach` before theirs to `reach` after."""
        place, major, minor = self.find(player_id)
        return place, major, minor, None if place == UNPLACED else self.rows(max(place - reach, 0), place + reach + 1)

    def near(self, major: int, minor: int, player_id: str | None, before: int, after: int) -> tuple[int, Rows]:
        """The first place past a key, which need not be there, and the rows from `before` it up to `after`."""
        place, their_major, their_minor = (UNPLACED, 0, 0) if player_id is None else self.find(player_id)
        is_there = place != UNPLACED and (their_major, their_minor >> 1) == (major, minor >> 1)
        place = place + 1 if is_there else self.count_before(major, minor, player_id)
        return place, self.rows(max(place - before, 0), place + after)

    def rows_after(self, key: Key | None, n: int) -> Rows:
        return self.rows(0, n) if key is None else self.near(*key, 0, n)[1]

    def roughly(self) -> Order:
        """An order whose places and length may be estimates, where those are cheaper."""
        return self


class Index(Protocol):
    """What readers use. A board's rankings lie on one shelf, whose number is never used again."""

    def order(self, shelf: int, name: Name, complete_at: int) -> Order | None:
        """A ranking, or None if it is known to be empty. Its shelf is whole from the log position `complete_at` on."""

    def scan(self, shelf: int, name: Name, step: int) -> Iterator[Rows]:
        """All of a ranking that no longer changes, in order, about `step` rows at a time."""

    def together[T](self, reads: Sequence[Callable[[], T]]) -> list[T]:
        """Make many reads, at once if that is quicker."""


class WritableIndex(Protocol):
    """What the projection uses, from one thread."""

    step: int  # how many results to fold at a time
    start: int  # the log position that all of it held when it was opened

    @property
    def lock(self) -> AbstractContextManager[object]:
        """What readers hold for as long as their view must last."""

    def lacking(self, players: Ints | Sequence[str], positions: Ints) -> Ints | None:
        """The indexes of the results that it has yet to count, or None for all. Parts of it may be ahead."""

    def numbers(self, players: Ints | Sequence[str]) -> Ints:
        """How cells name these players, at least until the next commit."""

    def number(self, shelf: int, name: Name) -> int:
        """The same for a ranking, which is made if need be."""

    def look_up(self, cells: Cells) -> None:
        """Fill in each cell's present key, with ABSENT as the minor where there is none."""

    def put(self, cells: Cells) -> None:
        """Set keys, in order."""

    def revise(self, keys: Revisions, position: int) -> None:
        """Set or, with ABSENT as the minor, remove keys, all at once, in every part that is before this position."""

    def commit(self, position: int) -> None:
        """Say that what has been put takes it to this position of the log."""

    def clear(self, shelf: int, position: int) -> None:
        """Empty a shelf that is about to be filled, in every part that is not past this position."""

    def discard(self, shelf: int, periods: Collection[str] | None) -> None:
        """Free a shelf, or some periods on it, that the boards no longer name."""
