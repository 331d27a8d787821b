"""A counted B+tree of keys. With the locator, a player's place is one leaf scan and a walk up.

Invariants: entries ascend; a branch entry holds its child's exact first key and count; every node but the root is
at least a third full. A full node first shares with a neighbour and splits only if neither has room, which keeps
nodes about 85% full whether keys arrive at random or in order.
"""

from toprung.index.memory import locator
from toprung.index.memory.heap import Heap, Tree
from toprung.index.memory.nodes import (
    Node,
    add_child,
    copy_first_key,
    entry,
    new_node,
    rebalance,
    release_node,
    resize_at,
    search,
    shift,
    slot_in_parent,
)
from toprung.native.jit import inner

_FIRST_ROOM = 3  # a lone leaf starts this small, and grows fourfold


@inner
def slot_of(leaf: int, player: int) -> int:
    slot = 0
    while entry(leaf, slot).player != player:
        slot += 1
    return slot


@inner
def place_of(leaf: int, slot: int) -> int:
    """How many keys lie before the entry. O(log n)."""
    place, node = slot, leaf
    while Node(node).parent:
        parent = Node(node).parent
        i = 0
        while entry(parent, i).child != node:
            place += entry(parent, i).count
            i += 1
        node = parent
    return place


@inner
def seek(tree: int, place: int) -> tuple[int, int]:
    """The leaf and slot at a place, which must exist. O(log n)."""
    node = Tree(tree).root
    while Node(node).height:
        i = 0
        while place >= entry(node, i).count:
            place -= entry(node, i).count
            i += 1
        node = entry(node, i).child
    return node, place


@inner
def child_slot(tree: int, branch: int, major: int, minor: int, player: int) -> int:
    return max(search(tree, branch, major, minor, player) - 1, 0)


@inner
def count_before(tree: int, major: int, minor: int, player: int) -> int:
    """How many keys sort before this one. O(log n)."""
    node = Tree(tree).root
    if not node:
        return 0
    while Node(node).height:
        node = entry(node, child_slot(tree, node, major, minor, player)).child
    return place_of(node, search(tree, node, major, minor, player))


@inner
def leaf_with_room(tree: int, major: int, minor: int, player: int) -> int:
    """The leaf where a key belongs. Full nodes get room on the way down, so a parent can always take a child."""
    if not Tree(tree).root or _spare(Tree(tree).root) == 0:
        _grow_root(tree)
    node = Tree(tree).root
    while Node(node).height:
        slot = child_slot(tree, node, major, minor, player)
        if _spare(entry(node, slot).child):
            node = entry(node, slot).child
        else:
            _relieve(tree, node, slot)
    return node


@inner
def _spare(node: int) -> int:
    return Node(node).room - Node(node).size


@inner
def _grow_root(tree: int) -> None:
    head = Tree(tree)
    old, full_room = head.root, Heap(head.heap).node_room
    room = 4 * Node(old).room + _FIRST_ROOM if old else _FIRST_ROOM
    if old and Node(old).room == full_room:
        head.root = new_node(tree, Node(old).height + 1, full_room)
        add_child(head.root, 0, old, head.total)
        copy_first_key(old, entry(head.root, 0))
        return
    head.root = new_node(tree, 0, min(room, full_room))
    if old:
        shift(tree, head.root, old, Node(old).size)
        release_node(tree, old)


@inner
def _relieve(tree: int, parent: int, slot: int) -> None:
    """Give the full child at `slot` room, from a neighbour or from a new node."""
    child = Node(entry(parent, slot).child)
    before = _spare(entry(parent, slot - 1).child) if slot > 0 else 0
    after = _spare(entry(parent, slot + 1).child) if slot + 1 < Node(parent).size else 0
    if max(before, after) < max(2, child.room // 8):
        add_child(parent, slot + 1, new_node(tree, child.height, child.room), 0)
    elif before > after:
        slot -= 1
    rebalance(tree, parent, slot, False)


@inner
def recount(tree: int, node: int, change: int) -> None:
    """Tell a node's ancestors that it gained or lost keys, and refill any node left under a third full."""
    head = Tree(tree)
    head.total += change
    while Node(node).parent:
        parent = Node(node).parent
        slot = slot_in_parent(node)
        entry(parent, slot).count += change
        copy_first_key(node, entry(parent, slot))
        if Node(node).size < max(2, Node(node).room // 3):
            slot = max(slot - 1, 0)
            spare = _spare(entry(parent, slot).child) + _spare(entry(parent, slot + 1).child)
            rebalance(tree, parent, slot, spare > Node(node).room)
        node = parent
    if Node(node).height and Node(node).size == 1:
        head.root = entry(node, 0).child
        Node(head.root).parent = 0
        release_node(tree, node)


@inner
def place_key(tree: int, leaf: int, slot: int, major: int, minor: int, player: int) -> None:
    """Write a key into a leaf that has room. The caller recounts."""
    resize_at(leaf, slot, 1)
    new = entry(leaf, slot)
    new.major, new.minor, new.player = major, minor, player
    locator.record(tree, player, leaf)


@inner
def remove(tree: int, player: int) -> None:
    """Take out the player's key, if they have one. `insert` or `forget` must follow. O(log n)."""
    leaf = locator.leaf_of(tree, player)
    if leaf:
        resize_at(leaf, slot_of(leaf, player), -1)
        recount(tree, leaf, -1)
    else:
        locator.make_room(tree, player)


@inner
def forget(tree: int, player: int) -> None:
    """Finish a removal that no new key follows."""
    if locator.leaf_of(tree, player):
        locator.forget(tree, player)
    if not Tree(tree).total:
        clear(tree)


@inner
def insert(tree: int, major: int, minor: int, player: int, guess: int) -> None:
    """Add a key. `guess` is 0 or a leaf of this tree; the right one saves the way down. O(log n)."""
    leaf, slot = guess, search(tree, guess, major, minor, player) if guess else 0
    if not (guess and 0 < slot < Node(leaf).size < Node(leaf).room):
        leaf = leaf_with_room(tree, major, minor, player)
        slot = search(tree, leaf, major, minor, player)
    place_key(tree, leaf, slot, major, minor, player)
    recount(tree, leaf, 1)


@inner
def clear(tree: int) -> None:
    """Return everything to the heap, last node first."""
    node = Tree(tree).root
    while node:
        if Node(node).height and Node(node).size:
            child = entry(node, Node(node).size - 1).child
            Node(node).size -= 1
            node = child
        else:
            parent = Node(node).parent
            release_node(tree, node)
            node = parent
    Tree(tree).root = Tree(tree).total = 0
    locator.release_all(tree)
