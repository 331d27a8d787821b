import random
import uuid

import numpy as np
import pytest

from toprung.index.interface import CELL
from toprung.index.memory import MemoryIndex
from toprung.roster import NOBODY, Roster


def many_ids(rng):
    """Every packed form, with near misses of each."""
    ids = set()
    for _ in range(300):
        text = str(uuid.UUID(int=rng.getrandbits(rng.choice([8, 64, 128]))))
        digits = text.replace("-", "")[: rng.randint(1, 32)]
        ids |= {text, text.upper(), text.title(), text[:-1], text + "0", text.replace("-", "_"), text[:-1] + "g"}
        ids |= {digits, digits.upper(), digits + "0", "0" + digits, str(76561197960265728 + rng.getrandbits(20))}
        ids.add("".join(rng.choices("aé漢🙂 /\u00a0", k=rng.randint(1, 32))))
        ids.add("x" * rng.randint(1, 128))
    return rng.sample(sorted(ids), len(ids))


@pytest.mark.parametrize("seed", range(3))
def test_every_id_comes_back_exactly_under_its_own_number(seed):
    ids, roster = many_ids(random.Random(seed)), Roster(seed)
    known, unknown = ids[::2], ids[1::2]
    for start in range(0, len(known), 97):
        roster.add(known[max(start - 5, 0) : start + 97] * 2)
    assert roster.ids(np.arange(len(roster))) == known
    assert roster.find_many(known).tolist() == [roster.find(i) for i in known] == list(range(len(known)))
    assert set(roster.find_many(unknown).tolist()) == {roster.find(i) for i in unknown} == {NOBODY}


def test_what_is_no_id_matches_nobody():
    roster = Roster(1)
    roster.add(["a", "b" * 128])
    assert {roster.find(text) for text in ["", "a\0", "b" * 129, "b" * (128 + 256)]} == {NOBODY}


def test_tied_players_sort_by_the_bytes_of_their_ids():
    ids, index = many_ids(random.Random(0)), MemoryIndex(Roster(7), 8, 6)
    order, cells = index.create(), np.zeros(len(ids), CELL)
    cells["player"] = index.roster.add(ids)
    index.put(cells)
    assert order.rows(0, len(ids))[0] == sorted(ids, key=str.encode)
