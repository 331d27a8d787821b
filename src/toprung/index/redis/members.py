"""Keys as bytes that sort as the keys do.

value   major, minor: big-endian, with their signs flipped
member  the value without the lowest bit of minor, then the player's id
"""

import struct
from collections.abc import Sequence

import numpy as np

from toprung.index.interface import ABSENT, Name, Rows
from toprung.native.jit import Ints

_VALUE = struct.Struct(">QQ")
_SIGN = 1 << 63
_SIZE = _VALUE.size
FRONT = b""


def ranking(shelf: int, name: Name) -> bytes:
    return f"{shelf}/{name[0]}/{name[1] or ''}".encode()


def prefix(shelf: int, period: str | None) -> bytes:
    """Of the rankings on a shelf, or of one period on it."""
    return f"{shelf}/".encode() if period is None else ranking(shelf, (period, None))


def parse_ranking(text: bytes) -> tuple[int, Name]:
    shelf, period, segment = text.decode().split("/", 2)
    return int(shelf), (period, segment or None)


def value(major: int, minor: int) -> bytes:
    return _VALUE.pack(major + _SIGN, minor + _SIGN)


def member(major: int, minor: int, player_id: bytes) -> bytes:
    return _VALUE.pack(major + _SIGN, (minor & ~1) + _SIGN) + player_id


def key_of(value: bytes | None) -> tuple[int, int]:
    """An empty value stands for a player with no key."""
    if not value:
        return 0, ABSENT
    major, minor = _VALUE.unpack(value)
    return major - _SIGN, minor - _SIGN


def columns(values: Sequence[bytes | None]) -> tuple[Ints, Ints]:
    words = np.frombuffer(b"".join([it or _NO_KEY for it in values]), ">i8").astype(np.int64) ^ ABSENT
    return words[::2].copy(), words[1::2].copy()


def rows(members: Sequence[bytes]) -> Rows:
    return [it[_SIZE:].decode() for it in members], *columns([it[:_SIZE] for it in members])


_NO_KEY = value(0, ABSENT)
