"""Each tree's map from a player's number to the leaf that holds them.

    directory   [ page 0 | page 1 | ... ]       a page for each run of 2^page_bits numbers
    a page      hashed: (player, leaf) pairs    while few of its numbers are in the ranking
                direct: a leaf for each number  once that is no larger

A small ranking has a single hashed page for all numbers, and spreads out when that gets large. A ranking thus
costs by its own size, and growing never moves more than one page.
"""

from toprung.index.memory.heap import Heap, Tree, allocate, release
from toprung.native.jit import inner
from toprung.native.memory import CACHE_LINE, Int32, Int64, Record, UInt32, copy, records_at


class Page(Record):
    slots: Int64
    used: Int32
    bits: Int32


class Slot(Record):
    leaf: UInt32  # its line in the heap, or 0. A direct page has this field alone.
    player: Int32


SMALLEST_BITS = 3
_pages, _slots = records_at(Page), records_at(Slot)
_PAGE_BYTES, _SLOT_BYTES, _LEAF_BYTES = Page.dtype.itemsize, Slot.dtype.itemsize, 4
_DIRECT = 0  # as a page's bits
_SINGLE = 31  # as a tree's page_shift


@inner
def _page(tree: int, player: int) -> Page:
    head = Tree(tree)
    return _pages(head.pages, head.page_count)[player >> head.page_shift]


@inner
def home(tree: int, player: int) -> int:
    """Where the search for a player begins, or 0 if they have no page."""
    head = Tree(tree)
    if not 0 <= player >> head.page_shift < head.page_count:
        return 0
    page = _page(tree, player)
    if not page.slots:
        return 0
    if page.bits == _DIRECT:
        return page.slots + _LEAF_BYTES * (player & (1 << head.page_shift) - 1)
    return page.slots + _SLOT_BYTES * ((player * 0x9E3779B1 & 0xFFFFFFFF) >> 32 - page.bits)


@inner
def _following(page: Page, slot: int) -> int:
    return page.slots + (slot - page.slots + _SLOT_BYTES & (_SLOT_BYTES << page.bits) - 1)


@inner
def _slot(tree: int, player: int) -> int:
    """The address of the player's slot, or of the free one they would take, or 0 if they have no page."""
    slot = home(tree, player)
    if slot and _page(tree, player).bits != _DIRECT:
        page = _page(tree, player)
        while Slot(slot).leaf and Slot(slot).player != player:
            slot = _following(page, slot)
    return slot


@inner
def leaf_of(tree: int, player: int) -> int:
    """The address of the player's leaf, or 0. O(1)."""
    slot = _slot(tree, player)
    return Tree(tree).heap + Slot(slot).leaf * CACHE_LINE if slot and Slot(slot).leaf else 0


@inner
def record(tree: int, player: int, leaf: int) -> None:
    """Note the leaf of a player who is in the locator or has had room made."""
    slot, page = Slot(_slot(tree, player)), _page(tree, player)
    if page.bits != _DIRECT:
        page.used += slot.leaf == 0
        slot.player = player
    slot.leaf = (leaf - Tree(tree).heap) // CACHE_LINE


@inner
def forget(tree: int, player: int) -> None:
    """Free the slot of a player who has one. The run after it is entered again, so that no search ends at the gap."""
    slot, page = _slot(tree, player), _page(tree, player)
    Slot(slot).leaf = 0
    while page.bits != _DIRECT:
        page.used -= 1
        slot = _following(page, slot)
        leaf = Slot(slot).leaf
        if not leaf:
            break
        Slot(slot).leaf = 0
        record(tree, Slot(slot).player, Tree(tree).heap + leaf * CACHE_LINE)


@inner
def make_room(tree: int, player: int) -> None:
    """Make sure that the player's page can take one more. Amortised O(1)."""
    head = Tree(tree)
    if not head.pages:
        head.page_shift = _SINGLE if head.first_bits <= SMALLEST_BITS else Heap(head.heap).page_bits
    elif head.page_shift == _SINGLE:
        single = _page(tree, player)
        slots, bits = single.slots, single.bits
        if bits + 2 >= Heap(head.heap).page_bits and _is_full(single):
            single.slots = single.used = 0
            head.page_shift = Heap(head.heap).page_bits
            for slot in _slots(slots, 1 << bits):
                if slot.leaf:
                    _grow_page(tree, slot.player)
                    record(tree, slot.player, head.heap + slot.leaf * CACHE_LINE)
            release(head.heap, slots, _SLOT_BYTES << bits)
    _grow_page(tree, player)


@inner
def _is_full(page: Page) -> bool:
    return page.bits != _DIRECT and 4 * page.used >= 3 << page.bits


@inner
def _grow_page(tree: int, player: int) -> None:
    head = Tree(tree)
    if player >> head.page_shift >= head.page_count:
        count = 1
        while count <= player >> head.page_shift:
            count *= 2
        pages = allocate(head.heap, count * _PAGE_BYTES)
        if head.pages:
            copy(pages, head.pages, head.page_count * _PAGE_BYTES)
            release(head.heap, head.pages, head.page_count * _PAGE_BYTES)
        head.pages, head.page_count = pages, count
    page = _page(tree, player)
    slots, bits = page.slots, page.bits
    if slots and not _is_full(page):
        return
    larger = bits + 1 if slots else max(head.first_bits, SMALLEST_BITS)
    page.bits = _DIRECT if larger + 1 >= head.page_shift else larger
    page.slots, page.used = allocate(head.heap, _page_bytes(tree, page)), 0
    if slots:
        for slot in _slots(slots, 1 << bits):
            if slot.leaf:
                record(tree, slot.player, head.heap + slot.leaf * CACHE_LINE)
        release(head.heap, slots, _SLOT_BYTES << bits)


@inner
def _page_bytes(tree: int, page: Page) -> int:
    return _LEAF_BYTES << Tree(tree).page_shift if page.bits == _DIRECT else _SLOT_BYTES << page.bits


@inner
def release_all(tree: int) -> None:
    head = Tree(tree)
    for page in _pages(head.pages, head.page_count):
        if page.slots:
            release(head.heap, page.slots, _page_bytes(tree, page))
    if head.pages:
        release(head.heap, head.pages, head.page_count * _PAGE_BYTES)
    head.pages = head.page_count = head.first_bits = 0
