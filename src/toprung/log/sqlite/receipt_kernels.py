"""The compiled half of receipts.py.

A slot is `tag << 16 | block`, or 0 when free. A receipt takes the first free slot from the start of its cache line.
"""

import numpy as np

from toprung.native.hashing import line_end, mix, mix_text
from toprung.native.jit import Ints, inner, kernel
from toprung.native.memory import integers_at, prefetch

_slots = integers_at(np.uint32)
_LINE, _AHEAD = 16, 16  # slots, results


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
def _home(hashed: int, size: int) -> int:
    return hashed & size - _LINE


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
        prefetch(address + 4 * _home(hashes[min(i + _AHEAD, len(hashes) - 1)], size))
        receipt = _tag(hashes[i]) << 16 | (positions[i] - first) // _block_size(size)
        slot = _home(hashes[i], size)
        while table[slot] and table[slot] != receipt:
            slot = slot + 1 & size - 1
        table[slot] = receipt
    return len(positions)


@kernel(nogil=True)  # an old table may have to come from the disk
def search(tables: Ints, hashes: Ints, heads: Ints, found: Ints) -> int:
    """Count matching receipts, and write as many as fit. `tables` holds (address, size, first position) for each."""
    count = 0
    for t in range(0, len(tables), 3):
        address, size, first = tables[t], tables[t + 1], tables[t + 2]
        for i in range(len(hashes)):
            later = min(i + _AHEAD, len(hashes) - 1)
            if heads[later] >= first:
                prefetch(address + 4 * _home(hashes[later], size))
                prefetch(address + 4 * _home(hashes[later] + _LINE, size))
            line, tag, is_full = _home(hashes[i], size), _tag(hashes[i]), heads[i] >= first
            while is_full:
                slots, matches = _slots(address + 4 * line, _LINE), 0
                for slot in range(_LINE):  # without a branch, so that it compiles to vector instructions
                    matches += slots[slot] >> 16 == tag
                for slot in range(_LINE if matches else 0):
                    if slots[slot] >> 16 == tag:
                        if 3 * count < len(found):
                            start = first + (slots[slot] & 0xFFFF) * _block_size(size)
                            found[3 * count], found[3 * count + 1] = i, start
                            found[3 * count + 2] = start + _block_size(size) - 1
                        count += 1
                line, is_full = _home(line + _LINE, size), slots[_LINE - 1] != 0
    return count
