"""Walks a memory index's raw bytes and checks everything that its trees promise."""

import numpy as np

from toprung.index.memory import nodes
from toprung.native.memory import address_of


def check_index(index):
    """Return each ranking's keys in order, as (major, minor without its mark, id bytes)."""
    heap, base = index._heap, address_of(index._heap)
    ids = [player_id.encode() for player_id in index.roster.ids(np.arange(len(index.roster)))]

    def walk(address, parent, height):
        start = address - base + nodes.Node.dtype.itemsize
        node = heap[address - base : start].view(nodes.Node.dtype)[0]
        layout = (nodes.Entry if node["height"] else nodes.Key).dtype
        entries = heap[start : start + int(node["size"]) * layout.itemsize].view(layout).tolist()
        assert node["parent"] == parent
        assert height in (None, node["height"])
        assert node["size"] <= node["room"]
        assert node["size"] >= (max(2, node["room"] // 3) if parent else 2 if node["height"] else 1)
        keys = []
        for major, minor, player, *branch in entries:
            key = major, minor >> 1, ids[player]
            below = walk(branch[1], address, node["height"] - 1) if branch else [key]
            assert below[0] == key
            assert not branch or branch[0] == len(below)
            keys += below
        return keys

    found = []
    for tree in index._trees[: index.rankings]:
        keys = walk(int(tree["root"]), 0, None) if tree["root"] else []
        assert keys == sorted(keys)
        assert tree["total"] == len(keys) == len({player for *_, player in keys})
        found.append(keys)
    return found
