"""A few players' standings, counted again from their own history. O(their results), whatever the board's size."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterator, Sequence
from functools import cache
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from toprung.engine.fold import fold_apart
from toprung.engine.leagues import seats
from toprung.engine.live import LiveBoard
from toprung.index.interface import ABSENT, Name, Revisions
from toprung.log import bases, exclusions
from toprung.log.bases import Base
from toprung.log.interface import Log
from toprung.log.records import Played, PlayerErased, Recounted, ints
from toprung.log.trust import bans, erasures, subjects
from toprung.model import calendar, periods
from toprung.model.times import SECOND
lazy from toprung.engine.projection import Projection

Keys = dict[tuple[Name, str], tuple[int, int]]  # a major and minor, by ranking and player

_NO_KEY = 0, ABSENT
_MOST_TRIED = 2000  # standings; past this, it is quicker to read where banned players are


class Past(NamedTuple):
    """What the log holds of some players on one board."""

    rows: list[Played]
    bases: list[Base]


def pasts(log: Log, player_ids: Sequence[str]) -> defaultdict[int, Past]:
    """By board. Trimming moves results to bases, so both are read between two of its steps."""
    while True:
        trims, found = bases.trims(log.sql), defaultdict[int, Past](lambda: Past([], []))
        for row in log.history.of_players(player_ids):
            found[row.board].rows.append(row)
        for base in bases.of_players(log.sql, player_ids):
            found[base.board].bases.append(base)
        if bases.trims(log.sql) == trims:
            return found


def keys_of(log: Log, live: LiveBoard, past: Past, position: int, banned: Container[str] = ()) -> Keys:
    """As of a position, in every open ranking that the past feeds; a key is ABSENT where nothing of it counts."""
    rule, own = live.rule, [it for it in past.bases if live.ranks_base(it.segment)]
    based: Keys = {(("all", it.segment or None), it.player): rule.key(*it[3:]) for it in own}
    feeds = _feeds(live, past.rows)
    fed = set(zip(feeds, [row.player for row in past.rows], strict=True))
    keys = dict.fromkeys([*based, *((name, player) for feed, player in fed for name in feed)], _NO_KEY)

    excluded = exclusions.among(log.sql, [row.position for row in past.rows if row.player not in banned], position)
    counts = [row.position not in excluded and row.player not in banned for row in past.rows]
    rows, based = list(compress(past.rows, counts)), {it: key for it, key in based.items() if it[1] not in banned}
    columns = [row.player for row in rows], ints([row.score for row in rows]), ints([row.finished_at for row in rows])
    return keys | based | fold_apart(rule, list(compress(feeds, counts)), *columns, based)


def _feeds(live: LiveBoard, rows: list[Played]) -> list[frozenset[Name]]:
    """Times between the same two edges of open periods feed the same rankings, so one stands in for them all."""
    zone, seconds = live.board.timezone, ints([row.finished_at for row in rows]) // SECOND
    spans = [calendar.span_of(live.board, key) for key in list(live.ledger.periods)]
    edges = sorted({edge // SECOND for span in spans for edge in span})
    groups = ints(edges).searchsorted(seconds, "right") + 2**50
    for edge in (edge for edge in edges if periods.clocks_change_near(edge, zone)):
        groups = np.where(abs(seconds - edge) <= periods.FRINGE, seconds, groups)
    _, firsts, inverse = np.unique(groups, return_index=True, return_inverse=True)
    stand_ins = seconds[firsts][inverse].tolist()
    kinds = [(None if row.timeless else second, row.attributes) for row, second in zip(rows, stand_ins, strict=True)]
    feeds = {kind: frozenset(live.fed_by(*kind)) for kind in set(kinds)}
    return list(map(feeds.__getitem__, kinds))


def after_event(projection: Projection[Any], position: int, event: Recounted) -> Revisions:
    log, revisions = projection.log, dict[tuple[int, Name, str], tuple[int, int]]()
    ids = subjects.ids(log.sql, {*own for own in event.subjects.values()})
    players = _ours(log, list(ids.values()))
    sanctions, by_board = bans.of(log.sql, log.seed, players, position), cache(lambda: pasts(log, players))
    for live, stop in _counted(projection, event.subjects, position):
        wanted = set(players).intersection(map(ids.get, event.subjects[live.board.id]))
        banned = {player for player in wanted if bans.on_board(sanctions.get(player, ()), live.number)}
        if banned == wanted and len(wanted) * len(live.open_rankings()) <= _MOST_TRIED:
            revisions |= _nowhere(live, wanted)
            continue
        past = by_board()[live.number]
        rows = [row for row in past.rows if row.position < stop and row.player in wanted]
        keys = keys_of(log, live, Past(rows, [it for it in past.bases if it.player in wanted]), position, banned)
        revisions |= {(live.shelf, name, player): key for (name, player), key in keys.items()}
    return revisions


def after_erasure(projection: Projection[Any], position: int, event: PlayerErased) -> Revisions:
    """The history is gone, so every open ranking of their boards is tried."""
    projection.erased.update(players := _ours(projection.log, erasures.player_at(projection.log.sql, position)))
    boards = [live for live, _ in _counted(projection, event.boards, position)]
    seated = {(live.seat_shelf, seats.NAME, it): _NO_KEY for live in boards if live.ledger.round for it in players}
    return {**seated, **{where: key for live in boards for where, key in _nowhere(live, players).items()}}


def _nowhere(live: LiveBoard, player_ids: Collection[str]) -> Revisions:
    return {(live.shelf, name, player_id): _NO_KEY for name in live.open_rankings() for player_id in player_ids}


def _ours(log: Log, player_ids: list[str]) -> list[str]:
    return list(compress(player_ids, log.has_players(player_ids)))


def _counted(projection: Projection[Any], boards: Collection[str], position: int) -> Iterator[tuple[LiveBoard, int]]:
    """Each board, and any refill of it, with the position up to which it has counted."""
    for board_id in boards:
        yield projection.boards[board_id], position
        if (refill := projection.refills.get(board_id)) and refill.next is not None:
            yield refill.live, refill.next
