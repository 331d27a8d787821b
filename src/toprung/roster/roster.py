"""The id dictionary as Python sees it."""

from collections.abc import Sequence

import numpy as np

from toprung.model import limits
from toprung.model.errors import Unavailable
from toprung.native.frames import FrameReader, FrameWriter
from toprung.native.jit import Buffer, Ints
from toprung.native.memory import address_of, reserve
from toprung.roster import dictionary

_BYTE = np.dtype(np.uint8)


def room_for_ids(count: int) -> Buffer:
    return np.empty(count * (limits.ID_BYTES + 1), _BYTE)


def ids_in(spelled: Buffer, size: int) -> list[str]:
    return spelled[:size].tobytes().decode().split("\n") if size else []


def tombstone(number: int) -> str:
    """What stands in for an erased id. No valid one has a control character."""
    return f"\x7f{number}"


class Roster:
    """Numbers players from 0 in the order it meets them.

    Any thread may call it. Its kernels keep the GIL, which is what keeps a search apart from an addition.
    """

    def __init__(self, seed: int) -> None:
        self._players = reserve(dictionary.Player.dtype, limits.PLAYERS)
        self._buckets = reserve(np.int32, limits.PLAYERS + 1)
        self._spill = reserve(np.uint8, limits.PLAYERS * limits.ID_BYTES)
        areas = (address_of(area) for area in (self._players, self._buckets, self._spill))
        self._header = np.array([(seed, 0, 0, *areas, 0)], dictionary.Header.dtype)
        self._count, self._spilled = self._header["count"], self._header["spilled"]
        self.address = address_of(self._header)

    def __len__(self) -> int:
        return int(self._count[0])

    def find(self, player_id: str) -> int:
        """The player's number, or NOBODY. O(1)."""
        return dictionary.find(self.address, player_id.encode())

    def find_many(self, player_ids: Sequence[str]) -> Ints:
        """As `find`, for ids that hold no newline."""
        return self._numbers(player_ids, add=False)

    def add(self, player_ids: Sequence[str]) -> Ints:
        """The numbers of valid ids, giving the next free ones to the unknown."""
        spill_needed = self._spilled[0] + len(player_ids) * limits.ID_BYTES
        if len(self) + len(player_ids) > len(self._players) or spill_needed > len(self._spill):
            raise Unavailable("this node cannot hold more players")
        return self._numbers(player_ids, add=True)

    def _numbers(self, player_ids: Sequence[str], add: bool) -> Ints:
        numbers, work = np.empty(len(player_ids), np.int64), np.empty(4 * len(player_ids), np.int64)
        dictionary.find_lines(self.address, "\n".join(player_ids).encode(), add, work, numbers)
        return numbers

    def ids(self, numbers: Ints) -> list[str]:
        out = room_for_ids(len(numbers))
        return ids_in(out, dictionary.spell(self.address, numbers, out))

    def wipe(self, number: int) -> None:
        dictionary.rename(self.address, number, tombstone(number).encode())

    def save(self, file: FrameWriter, count: int) -> None:
        """Write the first `count` players. Meanwhile only their chains may change, which `load` rebuilds."""
        file.write_array(self._players[:count])
        file.write_array(self._spill[: self._spilled[0]])

    def load(self, file: FrameReader) -> None:
        self._count[0] = count = file.read_array(self._players)
        self._spilled[0] = file.read_array(self._spill)
        self._header["mask"] = (1 << count.bit_length()) - 1
        dictionary.link_all(self.address)
