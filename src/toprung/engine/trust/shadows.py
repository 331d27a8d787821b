"""What a shadow-banned player is shown: the rankings as they are, with their own standing put back in."""

from collections.abc import Sequence

import numpy as np

from toprung.engine import recount
from toprung.engine.catalog import Catalog
from toprung.engine.live import LiveBoard
from toprung.index.interface import ABSENT, UNPLACED, Name, Order, Rows
from toprung.log.interface import FOR_GOOD
from toprung.log.trust import bans, subjects
from toprung.native.jit import Ints


def may_be_shadowed(catalog: Catalog, player_id: str) -> bool:
    """It asks no database."""
    return bool(catalog.shadowed) and subjects.tags(catalog.log.seed, [player_id])[0] in catalog.shadowed


class Shadow:
    """A player's keys on one board, from their history; none unless every ban that they have there is a shadow ban."""

    def __init__(self, catalog: Catalog, live: LiveBoard, player_id: str) -> None:
        log, self._player = catalog.log, player_id
        own = bans.on_board(bans.of(log.sql, log.seed, [player_id]).get(player_id, ()), live.number)
        self._keys: recount.Keys = {}
        if own and all(ban.is_shadow for ban in own):
            self._keys = recount.keys_of(log, live, recount.pasts(log, [player_id])[live.number], FOR_GOOD - 1)

    def over(self, order: Order, name: Name) -> Order:
        major, minor = self._keys.get((name, self._player), (0, ABSENT))
        is_hidden = minor != ABSENT and order.keys([self._player])[1][0] == ABSENT  # an index may lag behind the ban
        return _WithOneMore(order, major, minor, self._player) if is_hidden else order


class _WithOneMore(Order):
    def __init__(self, order: Order, major: int, minor: int, player_id: str) -> None:
        self._order, self._major, self._minor, self._player = order, major, minor, player_id
        self._place = order.count_before(major, minor, player_id)

    def __len__(self) -> int:
        return len(self._order) + 1

    def find_many(self, player_ids: Sequence[str]) -> tuple[Ints, Ints, Ints]:
        places, majors, minors = self._order.find_many(player_ids)
        places[(places != UNPLACED) & (places >= self._place)] += 1
        own = [i for i, player_id in enumerate(player_ids) if player_id == self._player]
        places[own], majors[own], minors[own] = self._place, self._major, self._minor
        return places, majors, minors

    def count_before(self, major: int, minor: int, player_id: str | None) -> int:
        is_behind = (self._major, self._minor >> 1, self._player) < (major, minor >> 1, player_id or "")
        return self._order.count_before(major, minor, player_id) + is_behind

    def count_ahead(self, majors: Ints) -> Ints:
        return self._order.count_ahead(majors) + (self._major < majors)

    def rows(self, start: int, stop: int) -> Rows:
        ids, majors, minors = self._order.rows(start - (start > self._place), stop - (stop > self._place))
        if not start <= self._place < stop:
            return ids, majors, minors
        at = min(self._place - start, len(ids))
        return (
            [*ids[:at], self._player, *ids[at:]],
            np.insert(majors, at, self._major),
            np.insert(minors, at, self._minor),
        )
