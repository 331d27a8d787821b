"""A final ranking as blocks of bytes. Reading a player's place takes one bucket and one block, at any size.

    number -1        the total
    number n >= 0    the rows from place 64 n on: the first place with the score of the first, majors, minors, ids
    number -2 - n    bucket n: sorted words, each 32 bits of a player's hash and then their place

Numbers are little-endian. A ranking of one block has no buckets. Erasure overwrites an id with zero bytes, and its
word in the bucket with ones; a block keeps its size, so the database changes it in place and leaves no old copy.
"""

import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from toprung.index.interface import Rows
from toprung.log.sqlite.damage import damaged
from toprung.model.errors import Unavailable
from toprung.native.hashing import hash_texts
from toprung.native.jit import Ints

ROWS = 64
HEADER = -1
_NOWHERE = 2**32 - 1
_ALIAS = "erased:"
_BUCKET = 200  # players, on average at most


class Block(NamedTuple):
    tie_start: int
    ids: list[str]
    majors: Ints
    minors: Ints

    @classmethod
    def parse(cls, data: bytes, start: int, count: int) -> Block:
        words = np.frombuffer(data, "<i8", 1 + 2 * count).astype(np.int64, copy=False)
        ids = (text := data[words.nbytes :].decode()).split("\n")
        if "\0" in text:
            if len(ids) != count:
                raise Unavailable(damaged("final standings end in zeros"))
            ids = [f"{_ALIAS}{place + 1}" if it[0] == "\0" else it for place, it in enumerate(ids, start)]
        return cls(int(words[0]), ids, words[1 : 1 + count], words[1 + count :])


def is_alias(player_id: str) -> bool:
    return re.fullmatch(_ALIAS + "[1-9][0-9]{0,9}", player_id) is not None


def place_of_alias(player_id: str) -> int:
    return int(player_id.removeprefix(_ALIAS)) - 1


def without_id(block: bytes, count: int, player_id: str) -> bytes:
    keys, own = 8 * (1 + 2 * count), player_id.encode()
    return block[:keys] + b"\n".join(bytes(len(it)) if it == own else it for it in block[keys:].split(b"\n"))


def without_place(bucket: bytes, place: int) -> bytes:
    words = np.frombuffer(bucket, "<u4").reshape(-1, 2).copy()
    words[words[:, 0] == place] = _NOWHERE
    return words.tobytes()


def tags(seed: int, player_ids: Sequence[str]) -> Ints:
    return hash_texts(seed, player_ids, 32) & 0xFFFFFFFF


def bucket_number(tag: int, total: int) -> int:
    return HEADER - 1 - (tag >> 32 - _bucket_bits(total))


def places_in(bucket: bytes, tag: int) -> list[int]:
    words = np.frombuffer(bucket, "<u4")
    return [place for place in words[::2][words[1::2] == tag].tolist() if place != _NOWHERE]


def _bucket_bits(total: int) -> int:
    return (total // _BUCKET).bit_length()


def encode(seed: int, total: int, pieces: Iterable[Rows]) -> Iterator[tuple[int, bytes]]:
    """The blocks of a ranking that arrives in order. The buckets are sorted in a file, so memory stays bounded."""
    yield HEADER, total.to_bytes(8, "little")
    if total <= ROWS:
        yield from _row_blocks(total, pieces)
        return
    with tempfile.TemporaryFile() as file:

        def noted() -> Iterator[Rows]:
            start = 0
            for piece in pieces:
                places = np.arange(start, start := start + len(piece[0]))
                file.write((tags(seed, piece[0]) << 32 | places).astype("<i8").tobytes())
                yield piece

        yield from _row_blocks(total, noted())
        file.flush()
        yield from _buckets(np.memmap(file, "<u8", "r+"))


def _row_blocks(total: int, pieces: Iterable[Rows]) -> Iterator[tuple[int, bytes]]:
    ids: list[str] = []
    keys = np.empty((2, 0), "<i8")
    done, tie_start, last_major = 0, 0, None
    for piece in pieces:
        ids, keys = ids + piece[0], np.hstack([keys, np.array(piece[1:], "<i8")])
        ready, majors = len(ids) if done + len(ids) == total else len(ids) // ROWS * ROWS, keys[0].tolist()
        for start in range(0, ready, ROWS):
            own = majors[start : start + ROWS]
            tie_start = tie_start if own[0] == last_major else done + start
            words = tie_start.to_bytes(8, "little") + keys[:, start : start + ROWS].tobytes()
            yield (done + start) // ROWS, words + "\n".join(ids[start : start + ROWS]).encode()
            tie_start, last_major = tie_start if own[0] == own[-1] else done + start + own.index(own[-1]), own[-1]
        ids, keys, done = ids[ready:], keys[:, ready:], done + ready
    if done != total:
        raise ValueError(f"a frozen ranking of {total} players gave {done + len(ids)}")


def _buckets(words: NDArray[Any]) -> Iterator[tuple[int, bytes]]:
    words.sort()
    bits, start = _bucket_bits(len(words)), 0
    firsts = np.arange(1, 1 << bits, dtype=np.uint64) << np.uint64(64 - bits)
    raw = words.view(np.uint8).data
    for bucket, stop in enumerate([*words.searchsorted(firsts).tolist(), len(words)]):
        yield HEADER - 1 - bucket, bytes(raw[8 * start : 8 * stop])
        start = stop
