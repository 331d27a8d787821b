"""Ends a round, once its period is frozen: seats the last players, and stores every seat with where it leads.

It may be repeated, as all that it writes is a function of the log. The next round is seated only after its event.
"""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
from msgspec.structs import replace

from toprung.engine.finals import blocks
from toprung.engine.leagues import seats
from toprung.engine.leagues.seater import Seater
from toprung.engine.live import LiveBoard
from toprung.engine.node import Node
from toprung.index.interface import ABSENT, Rows
from toprung.log import finals, moves
from toprung.log.records import Round, Seated
from toprung.model.contests import League
from toprung.model.errors import Unavailable
from toprung.native.jit import Ints

_SCAN_STEP, _BLOCKS_A_STEP = 4096, 200
_UNRANKED = 2**31 - 1


def end_round(node: Node, seater: Seater, live: LiveBoard, period: str, check: Callable[[], None]) -> None:
    """`check` raises if the period is no longer this node's to issue."""
    while (round := seater.round_of(live)) and round.period == period and seater.step(live):
        check()
    if (round := live.ledger.round) is None or round.period != period or round.is_over:
        return
    node.wait_until_readable(live.ledger.seated_at)
    index = node.index

    def checked(pieces: Iterator[Rows]) -> Iterator[Rows]:
        for piece in pieces:
            check()
            yield piece
        check()
        if index is not node.index:
            raise Unavailable("the index was rebuilt meanwhile")

    places = np.full(round.unused - round.first, _UNRANKED, np.int32)
    done = 0
    for ids, _, _ in checked(index.scan(live.shelf, (period, None), _SCAN_STEP)):
        numbers, minors = seater.latest(live, ids) if ids else (np.empty(0, np.int64),) * 2
        seated = np.flatnonzero((minors != ABSENT) & (numbers >= round.first))
        places[numbers[seated] - round.first], done = done + seated, done + len(ids)
    divisions = _store_seats(node, seater, live, round, checked(index.scan(live.seat_shelf, seats.NAME, _SCAN_STEP)))
    moves.store(node.catalog.log.sql, live.number, round.first, _outcomes(round.league, places, divisions))
    if not seater.record(live, round, Seated(live.board.id, replace(round, is_over=True))):
        check()


def _store_seats(node: Node, seater: Seater, live: LiveBoard, round: Round, pieces: Iterator[Rows]) -> Ints:
    """They become a ranking of the period's first revision. Return each group's division."""
    log, size = node.catalog.log, round.league.group_size
    divisions = np.zeros((round.unused - round.first) // size, np.int64)
    with node.catalog.lock:
        order = seater.order(live)
        earlier = order.count_before(round.first, ABSENT, None)
        total = len(order) - earlier

    def own() -> Iterator[Rows]:
        for ids, numbers, minors in pieces:
            start = int(numbers.searchsorted(round.first))
            divisions[(numbers[start:] - round.first) // size] = seats.divisions_in(minors[start:])
            if start < len(ids):
                yield ids[start:], numbers[start:], minors[start:]

    encoded = blocks.encode(log.seed, total, own())
    while some := list(islice(encoded, _BLOCKS_A_STEP)):
        finals.add_blocks(log.sql, [(live.number, round.period, 1, seats.SEGMENT, *block) for block in some])
    return divisions


def _outcomes(league: League, places: np.ndarray, divisions: Ints) -> moves.Outcomes:
    """From each seat's place in the whole period."""
    size, groups = league.group_size, places.reshape(-1, league.group_size)
    counts, top = range(size + 1), len(league.divisions) - 1
    leads_to = np.array(
        [[[it + league.move(it, rank, ranked) for rank in counts] for ranked in counts] for it in range(top + 1)],
        np.uint8,
    )
    outcomes = np.zeros((*groups.shape, 2), np.uint8)
    for start in range(0, len(groups), _SCAN_STEP):
        some = slice(start, start + _SCAN_STEP)
        is_ranked = groups[some] != _UNRANKED
        ranks = (groups[some].argsort(1).argsort(1) + 1) * is_ranked
        outcomes[some, :, 0] = ranks
        outcomes[some, :, 1] = leads_to[divisions[some, None], is_ranked.sum(1, keepdims=True), ranks]
    return outcomes.reshape(-1, 2)
