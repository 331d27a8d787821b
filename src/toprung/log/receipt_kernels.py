"""The compiled half of receipts.py. A table is open-addressed; a slot is `tag << 16 | block`, or 0 when free."""

import numpy as np

from toprung.native.hashing import line_end, mix, mix_text
from toprung.native.jit import Ints, inner, kernel
from toprung.native.memory import integers_at, prefetch

_slots = integers_at(np.uint32)
_AHEAD = 16


@kernel()
def identify(seed: int, boards: Ints, players: Ints, matches: bytes, hashes: Ints) -> None:
    """Hash what identifies each result. `matches` has one id a line."""
    start = 0
    for i in range(len(hashes)):
        stop = line_end(matches, start)
        hashes[i] = mix_text(mix(mix(seed, boards[i]), players[i]), matches, start, stop)
        start = stop + 1


@inner
def _tag(hashed: int) -> int:
    return max(hashed >> 48 & 0xFFFF, 1)


@inner
def _block_size(size: int) -> int:
    return max(size >> 16, 1)


@kernel()
def insert(address: int, size: int, first: int, stop: int, positions: Ints, hashes: Ints) -> int:
    """Add the results whose positions lie before `stop`, and return how many those are."""
    table = _slots(address, size)
    for i in range(len(positions)):
        if positions[i] >= stop:
            return i
        prefetch(address + 4 * (hashes[min(i + _AHEAD, len(hashes) - 1)] & size - 1))
        receipt = _tag(hashes[i]) << 16 | (positions[i] - first) // _block_size(size)
        slot = hashes[i] & size - 1
        while table[slot] and table[slot] != receipt:
            slot = slot + 1 & size - 1
        table[slot] = receipt
    return len(positions)


@kernel()
def search(tables: Ints, hashes: Ints, heads: Ints, found: Ints) -> int:
    """Count matching receipts, and write as many as fit. `tables` holds (address, size, first position) for each."""
    count = 0
    for t in range(0, len(tables), 3):
        address, size, first = tables[t], tables[t + 1], tables[t + 2]
        table = _slots(address, size)
        for i in range(len(hashes)):
            later = min(i + _AHEAD, len(hashes) - 1)
            if heads[later] >= first:
                prefetch(address + 4 * (hashes[later] & size - 1))
                prefetch(address + 4 * (hashes[later] + 16 & size - 1))
            slot = hashes[i] & size - 1
            while heads[i] >= first and table[slot]:
                if table[slot] >> 16 == _tag(hashes[i]):
                    if 3 * count < len(found):
                        start = first + (table[slot] & 0xFFFF) * _block_size(size)
                        found[3 * count], found[3 * count + 1] = i, start
                        found[3 * count + 2] = start + _block_size(size) - 1
                    count += 1
                slot = slot + 1 & size - 1
    return count
