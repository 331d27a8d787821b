"""The nodes of a counted B+tree, and how entries move among them.

    node           [ parent size room slot height stride | entry | entry | ... ]
    leaf entry     [ major minor player ]                 a key
    branch entry   [ major minor player count child ]     the child's first key, and how many keys lie under it

Both kinds of node share one layout, so one `shift` splits, evens out and merges either. A node states its own
stride. Nodes and entries are passed around by address.
"""

import numba

from toprung.index.memory import locator
from toprung.index.memory.heap import Heap, Tree, allocate, release
from toprung.native.jit import inner
from toprung.native.memory import CACHE_LINE, Int16, Int32, Int64, Record, UInt8, copy, prefetch
from toprung.roster.dictionary import id_precedes


class Node(Record):
    parent: Int64
    size: Int16
    room: Int16
    slot: Int16  # where its parent last had it: a hint, to be checked
    height: UInt8  # 0 for a leaf
    stride: UInt8


class Key(Record):
    major: Int64
    minor: Int64
    player: Int32


class Entry(Key):
    count: Int32
    child: Int64


_NODE_BYTES, KEY_BYTES, ENTRY_BYTES = Node.dtype.itemsize, Key.dtype.itemsize, Entry.dtype.itemsize
_CHECKED = bool(numba.config.BOUNDSCHECK)


@inner
def _offset(node: int, slot: int) -> int:
    return node + _NODE_BYTES + slot * Node(node).stride


@inner
def entry(node: int, slot: int) -> Entry:
    if _CHECKED and not 0 <= slot < Node(node).size <= Node(node).room:
        raise IndexError("no such entry in this node")
    return Entry(_offset(node, slot))


@inner
def prefetch_entry(node: int, slot: int, stride: int) -> None:
    prefetch(node + _NODE_BYTES + slot * stride)


@inner
def prefetch_node(node: int, stride: int, entries: int) -> None:
    for line in range(node, node + _NODE_BYTES + stride * entries, CACHE_LINE):
        prefetch(line)


@inner
def new_node(tree: int, height: int, room: int) -> int:
    stride = ENTRY_BYTES if height else KEY_BYTES
    node = allocate(Tree(tree).heap, _NODE_BYTES + room * stride)
    Node(node).room, Node(node).height, Node(node).stride = room, height, stride
    return node


@inner
def release_node(tree: int, node: int) -> None:
    release(Tree(tree).heap, node, _offset(node, Node(node).room) - node)


@inner
def search(tree: int, node: int, major: int, minor: int, player: int) -> int:
    """How many of the node's entries sort before a key."""
    low, high = 0, Node(node).size
    while low < high:
        middle = low + high >> 1
        other = entry(node, middle)
        if other.major != major:
            before = other.major < major
        elif other.minor >> 1 != minor >> 1:
            before = other.minor < minor
        else:
            before = id_precedes(Heap(Tree(tree).heap).roster, other.player, player)
        low, high = (middle + 1, high) if before else (low, middle)
    return low


@inner
def slot_in_parent(node: int) -> int:
    parent, slot = Node(node).parent, Node(node).slot
    if slot >= Node(parent).size or entry(parent, slot).child != node:
        slot = 0
        while entry(parent, slot).child != node:
            slot += 1
        Node(node).slot = slot
    return slot


@inner
def resize_at(node: int, slot: int, change: int) -> None:
    """Open `change` places at `slot`, or if it is negative, remove that many entries from there."""
    source, target = slot + max(-change, 0), slot + max(change, 0)
    copy(_offset(node, target), _offset(node, source), (Node(node).size - source) * Node(node).stride)
    Node(node).size += change


@inner
def copy_first_key(node: int, summary: Entry) -> None:
    first = entry(node, 0)
    summary.major, summary.minor, summary.player = first.major, first.minor, first.player


@inner
def shift(tree: int, left: int, right: int, count: int) -> int:
    """Move `count` entries from the front of `right` to the end of `left`, or the other way if it is negative.

    Return how many keys `left` gained.
    """
    moving, size = abs(count), Node(left).size
    source, start, target, slot = (right, 0, left, size) if count > 0 else (left, size - moving, right, 0)
    resize_at(target, slot, moving)
    copy(_offset(target, slot), _offset(source, start), moving * Node(source).stride)
    resize_at(source, start, -moving)
    keys = 0
    if Node(target).height:
        for i in range(slot, slot + moving):
            Node(entry(target, i).child).parent = target
            keys += entry(target, i).count
    else:
        keys = moving
        for i in range(slot, slot + moving):
            prefetch(locator.home(tree, entry(target, i).player))
        for i in range(slot, slot + moving):
            locator.record(tree, entry(target, i).player, target)
    return keys if count > 0 else -keys


@inner
def rebalance(tree: int, parent: int, slot: int, merge: bool) -> None:
    """Even out the children at `slot` and `slot + 1`, or merge them into the first."""
    first, second = entry(parent, slot), entry(parent, slot + 1)
    left, right = first.child, second.child
    gained = shift(tree, left, right, Node(right).size - (0 if merge else Node(left).size + Node(right).size >> 1))
    first.count += gained
    second.count -= gained
    copy_first_key(left, first)
    if merge:
        release_node(tree, right)
        resize_at(parent, slot + 1, -1)
    else:
        copy_first_key(right, second)


@inner
def add_child(parent: int, slot: int, child: int, count: int) -> None:
    resize_at(parent, slot, 1)
    entry(parent, slot).child, entry(parent, slot).count = child, count
    Node(child).parent = parent
