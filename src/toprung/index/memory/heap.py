"""One pool of memory for all rankings, handed out in whole cache lines and reused by size."""

from typing import Annotated

import numpy as np

from toprung.native.jit import inner
from toprung.native.memory import CACHE_LINE, Int16, Int32, Int64, Record, integers_at

MOST_BYTES = CACHE_LINE << 32  # so that a block can be named in 32 bits
_SIZES = 8193  # the largest block is a locator's full directory: 8,192 lines


class Heap(Record):
    used: Int64  # bytes handed out so far, this header included
    releases: Int64  # while this stands still, no node's address has changed its meaning
    roster: Int64
    trees: Int64  # an array of Tree, by ranking number
    node_room: Int64  # entries in a full node
    page_bits: Int64  # a locator page covers this many bits of player numbers
    free: Annotated[list[int], "i8", _SIZES]  # by size in lines, the first free block; each points to the next


class Tree(Record):
    heap: Int64
    root: Int64  # 0 until the first key
    total: Int64
    pages: Int64  # the locator's directory
    page_count: Int32
    page_shift: Int16
    first_bits: Int16  # the size that the locator's new pages start at


_words = integers_at(np.int64)
_TREE_BYTES = Tree.dtype.itemsize


@inner
def tree_at(heap: int, ranking: int) -> int:
    return Heap(heap).trees + ranking * _TREE_BYTES


@inner
def allocate(heap: int, size: int) -> int:
    """The address of `size` zeroed bytes. MemoryIndex sees to it that the heap has them."""
    head, lines = Heap(heap), (size + CACHE_LINE - 1) // CACHE_LINE
    block = head.free[lines]
    if not block:
        head.used += lines * CACHE_LINE
        return heap + head.used - lines * CACHE_LINE
    words = _words(block, lines * CACHE_LINE // 8)
    head.free[lines] = words[0]
    for i in range(len(words)):
        words[i] = 0
    return block


@inner
def release(heap: int, block: int, size: int) -> None:
    head, lines = Heap(heap), (size + CACHE_LINE - 1) // CACHE_LINE
    _words(block, 1)[0] = head.free[lines]
    head.free[lines] = block
    head.releases += 1
