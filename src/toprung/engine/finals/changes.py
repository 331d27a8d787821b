"""What a reissue changed. It is stored as places, so that ids stay in the blocks alone."""

import msgspec
import numpy as np
from msgspec import Struct

from toprung.engine.finals.archive import Archive, as_it_was
from toprung.engine.listed import order_in
from toprung.engine.live import LiveBoard
from toprung.engine.standings import entries_from
from toprung.index.interface import UNPLACED, Name, Order
from toprung.index.memory import MemoryIndex
from toprung.log.finals import Final
from toprung.model.answers import Entry
from toprung.model.finals import Change, Changes

_SHOWN = 100
_STEP = 4096


class Difference(Struct):
    added: int = 0
    removed: int = 0
    changed: int = 0
    places: list[tuple[int, int]] = []  # before and after, either of which may be UNPLACED


def between(old: Order, final: Final, index: MemoryIndex, name: Name, live: LiveBoard) -> Difference:
    new, old_rule = order_in(index, live.shelf, name), as_it_was(final).rule
    difference, was_there = Difference(), np.zeros(len(new), bool)
    for start in range(0, len(old), _STEP):
        ids, old_scores, old_times = old.rows(start, start + _STEP)
        places, scores, times = new.find_many(ids)
        old_rule.unpack(old_scores, old_times)
        live.rule.unpack(scores, times)
        is_gone = places == UNPLACED
        differs = is_gone | (scores != old_scores) | (times != old_times)
        was_there[places[~is_gone]] = True
        difference.removed += int(is_gone.sum())
        difference.changed += int(differs.sum() - is_gone.sum())
        found = zip((start + differs.nonzero()[0]).tolist(), places[differs].tolist(), strict=True)
        difference.places = _foremost([*difference.places, *found])
    added = (~was_there).nonzero()[0]
    difference.added = len(added)
    difference.places = _foremost([*difference.places, *((UNPLACED, place) for place in added[:_SHOWN].tolist())])
    return difference


def _foremost(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    return sorted(pairs, key=lambda pair: min(place for place in pair if place != UNPLACED))[:_SHOWN]


def stored(final: Final) -> Difference | None:
    return None if final.changes is None else msgspec.json.decode(final.changes, type=Difference)


def shown(archive: Archive, previous: Final, final: Final, difference: Difference) -> Changes:
    def entry_at(of: Final, order: Order, place: int) -> Entry | None:
        return None if place == UNPLACED else entries_from(as_it_was(of), order, place, order.rows(place, place + 1))[0]

    old, new, first = archive.order(previous), archive.order(final), []
    for old_place, new_place in difference.places:
        before, after = entry_at(previous, old, old_place), entry_at(final, new, new_place)
        now, then = ((it.rank, it.score) if it else (None, None) for it in (after, before))
        first.append(Change(next(it.player_id for it in (after, before) if it), *now, *then))
    return Changes(difference.added, difference.removed, difference.changed, first)
