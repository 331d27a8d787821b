import bisect
import random

import numpy as np
import pytest
from invariants import check_index

from toprung.index.interface import ABSENT, CELL, UNPLACED
from toprung.index.memory import MemoryIndex
from toprung.roster import Roster

MAJORS = {
    "ties": lambda rng, step: rng.randrange(3),
    "spread": lambda rng, step: rng.randrange(-(2**63), 2**63),
    "rising": lambda rng, step: step,
    "falling": lambda rng, step: -step,
}


def filled(ids, node_room, page_bits=6):
    index = MemoryIndex(Roster(1), node_room, page_bits)
    index.roster.add(ids)
    return index


@pytest.mark.parametrize("node_room", [4, 5, 9, 63])
@pytest.mark.parametrize("shape", MAJORS)
def test_trees_agree_with_sorted_lists(shape, node_room):
    rng = random.Random(f"{shape} {node_room}")
    ids = [f"p{i}" for i in range(700)]
    index = filled(ids, node_room)
    orders, keys = [index.create() for _ in range(3)], [{}, {}, {}]
    crowds = [range(700), range(0, 700, 9), range(5)]  # direct locator pages, hashed ones, and a single one
    for step in range(0, 4000, 50):
        cells = []
        for ranking in rng.choices(range(3), [8, 2, 1], k=50):
            player, key = rng.choice(crowds[ranking]), (MAJORS[shape](rng, step), rng.randrange(-3, 3))
            if rng.random() < (0.2 if step % 2000 < 1200 else 0.95):  # filling up, then nearly emptying
                key = 0, ABSENT
            keys[ranking] = {p: k for p, k in (keys[ranking] | {ids[player]: key}).items() if k[1] != ABSENT}
            cells.append((ranking, player, *key))
        index.put(np.array(cells, CELL))
        expected = [sorted((major, minor >> 1, p.encode()) for p, (major, minor) in k.items()) for k in keys]
        assert check_index(index) == expected

        ranking = rng.randrange(3)
        order, listed, asked = orders[ranking], expected[ranking], [*rng.sample(ids, 30), "nobody"]
        places = {player.decode(): place for place, (*_, player) in enumerate(listed)}
        right = [(places.get(p, UNPLACED), *keys[ranking].get(p, (0, ABSENT))) for p in asked]
        assert [order.find(p) for p in asked] == list(zip(*order.find_many(asked), strict=True)) == right
        start, major = rng.randrange(len(listed) + 3), MAJORS[shape](rng, step // 2)
        assert order.rows(start, start + 70)[0] == list(places)[start : start + 70]
        assert order.count_before(major, 2, asked[0]) == bisect.bisect_left(listed, (major, 1, asked[0].encode()))
        assert order.count_ahead(np.array([major])).tolist() == [bisect.bisect_left(listed, (major,))]


def cells_for(order, majors):
    cells = np.zeros(len(majors), CELL)
    cells["ranking"], cells["player"], cells["major"] = order.number, np.arange(len(majors)), majors
    return cells


def test_a_dropped_ranking_gives_all_its_memory_back():
    index, used = filled([str(i) for i in range(3000)], 5), []
    for _ in range(3):
        order = index.create()
        index.put(cells_for(order, np.random.default_rng(0).integers(0, 99, 3000)))
        index.drop(order.number)
        used.append(int(index._head["used"]))
    assert used[0] == used[2]
    assert (index.rankings, len(index)) == (1, 0)


@pytest.mark.parametrize(
    "majors", [np.arange(100_000), -np.arange(100_000), np.random.default_rng(0).permutation(100_000)]
)
def test_a_key_costs_under_40_bytes_in_any_order_of_arrival(majors):
    index = filled([str(i) for i in range(len(majors))], 63, 12)
    empty, order = int(index._head["used"]), index.create()
    for _ in range(3):  # everyone moves on, twice
        index.put(cells_for(order, majors))
        assert (index._head["used"] - empty) / len(majors) < 40
        majors = majors + 100_000
