"""A seat as a key: its number is the major, so a group's seats lie together. The minor holds the rest."""

from typing import NamedTuple

from toprung.index.interface import ABSENT, Name, Order
from toprung.log.records import Seated, ints
from toprung.native.jit import Ints

NAME: Name = "all", None  # on a board's seat shelf
SEGMENT = "~seats"  # in final standings; a real one has a colon


class Place(NamedTuple):
    seat: int
    group: int  # its first seat
    size: int
    division: int

    @classmethod
    def of(cls, order: Order, player_id: str) -> Place | None:
        seat, minor = (int(column[0]) for column in order.keys([player_id]))
        return None if minor == ABSENT else cls(seat, seat - (minor >> 1 & 255), minor >> 9 & 255, minor >> 17)

    def members(self, order: Order) -> dict[str, int]:
        """With the seat of each."""
        ids, seats, _ = order.near(self.group, ABSENT, None, 0, self.size)[1]
        return {it: seat for it, seat in zip(ids, seats.tolist(), strict=True) if seat < self.group + self.size}


def minors_of(event: Seated) -> Ints:
    size = event.round.league.group_size
    return ints(event.divisions) << 17 | size << 9 | (ints(event.seats) - event.round.first) % size << 1


def divisions_in(minors: Ints) -> Ints:
    return minors >> 17
