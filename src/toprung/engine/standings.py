"""From an `Order`'s places and keys to ranks, scores and entries."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from toprung.engine.live import LiveBoard
from toprung.index.interface import ABSENT, UNPLACED, Order, Rows
from toprung.model.answers import Entry, NextRank, Ranks, Standing
from toprung.model.boards import Board
from toprung.model.scores import Score, difference, from_units
from toprung.model.times import EPOCH, from_micros
from toprung.native.jit import Ints

_MICROSECONDS = np.dtype("m8[us]")


def rank_at(board: Board, order: Order, place: int, major: int) -> int:
    return 1 + (min(order.count_before(major, ABSENT, None), place) if board.numbering == "competition" else place)


def standing_in(live: LiveBoard, period: str, order: Order, player: str, around: int) -> Standing:
    board = live.board
    if around:
        place, major, minor, rows = order.around(player, around)
    else:
        (place, major, minor), rows = order.find(player), None
    total = len(order)
    if place == UNPLACED:
        return Standing(board.id, period, total, player, None, None, None, None, True, [])
    neighbours = entries_from(live, order, max(place - around, 0), rows) if rows else []
    rank = neighbours[min(place, around)].rank if neighbours else rank_at(board, order, place, major)
    units, at = live.rule.score(major), from_micros(live.rule.time(minor))
    score = units if live.is_plain else board.score_of(units)
    me = Standing(board.id, period, total, player, rank, score, at, 100 * rank / total, order.is_exact, neighbours)
    if board.subscore:
        me.subscore = board.subscore_of(units)
    if neighbours and rank > 1:
        ahead = rank - 2 - max(place - around, 0)  # past a long tie, they are not among the neighbours
        rival = (
            neighbours[ahead]
            if ahead >= 0
            else next(iter(entries_from(live, order, rank - 2, order.rows(rank - 2, rank - 1))), None)
        )
        me.next_rank = _chase(board, score, rival) if rival else None
    return me


def _chase(board: Board, score: Score, rival: Entry) -> NextRank:
    """Equalling a score is enough where that shares its rank or wins the tie, and no subscore has a say."""
    unit: Score = from_units(1, board.decimals)
    is_enough = (
        not board.subscore and (board.ties == "last" or board.numbering == "competition") and rival.score != score
    )
    if board.order == "desc":
        goal = rival.score if is_enough else difference(rival.score, -unit)
        return NextRank(rival.rank, rival.player_id, goal, difference(goal, score))
    goal = rival.score if is_enough else difference(rival.score, unit)
    return NextRank(rival.rank, rival.player_id, goal, difference(score, goal))


def ranks_in(live: LiveBoard, order: Order, players: Sequence[str]) -> Ranks:
    places, majors, minors = order.find_many(players)
    ahead = order.count_ahead(majors) if live.board.numbering == "competition" else places
    ranks: list[Any] = (ahead + 1).tolist()
    live.rule.unpack(majors, minors)
    scores: list[Any] = _scores(live, majors)
    for i in (places == UNPLACED).nonzero()[0].tolist():
        ranks[i] = scores[i] = None
    return Ranks(len(order), ranks, scores, order.is_exact)


def entries_from(live: LiveBoard, order: Order, start: int, rows: Rows) -> list[Entry]:
    ids, majors, minors = rows
    ranks: Iterable[int] = range(start + 1, start + 1 + len(ids))
    if live.board.numbering == "competition" and ids:
        firsts = {int(majors[0]): rank_at(live.board, order, start, int(majors[0])) if start else 1}
        ranks = map(firsts.setdefault, majors.tolist(), ranks)
    live.rule.unpack(majors, minors)
    times = map(EPOCH.__add__, minors.view(_MICROSECONDS).tolist())
    entries = list(map(Entry, ranks, ids, _scores(live, majors), times))
    if live.board.subscore:
        for entry, units in zip(entries, majors.tolist(), strict=True):
            entry.subscore = live.board.subscore_of(units)
    return entries


def _scores(live: LiveBoard, units: Ints) -> list[Score]:
    scores: list[Any] = units.tolist()
    return scores if live.is_plain else list(map(live.board.score_of, scores))
