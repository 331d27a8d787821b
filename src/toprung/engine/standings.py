"""From an `Order`'s places and keys to ranks, scores and entries."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from toprung.engine.live import LiveBoard
from toprung.index.interface import ABSENT, UNPLACED, Order, Rows
from toprung.model.answers import Entry, NextRank, Ranks, Standing
from toprung.model.boards import Board
from toprung.model.scores import Score, to_units, wide_from_units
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
    units, neighbours = live.rule.score(major), entries_from(live, order, max(place - around, 0), rows) if rows else []
    if neighbours:
        own = neighbours[min(place, around)]
        rank, score, at = own.rank, own.score, own.achieved_at
    else:
        rank, at = rank_at(board, order, place, major), from_micros(live.rule.time(minor))
        score = units if live.is_plain else board.score_of(units)
    me = Standing(board.id, period, total, player, rank, score, at, 100 * rank / total, order.is_exact, neighbours)
    if board.subscore:
        me.subscore = board.subscore_of(units)
    if neighbours and rank > 1:
        ahead = rank - 2 - max(place - around, 0)  # past a long tie, they are not among the neighbours
        if ahead < 0:
            neighbours, ahead = entries_from(live, order, rank - 2, order.rows(rank - 2, rank - 1)), 0
        if neighbours:
            me.next_rank = _chase(live, units, neighbours[ahead])
    return me


def _chase(live: LiveBoard, units: int, rival: Entry) -> NextRank:
    """Equalling a score is enough where that shares its rank or wins the tie, and no subscore has a say."""
    board, own = live.board, units if live.is_plain else live.board.packing.score(units)
    goal = rival.score if type(rival.score) is int else to_units(rival.score, board.decimals)
    if (board.ties == "first" and board.numbering == "ordinal") or board.subscore or goal == own:
        goal += 1 if board.order == "desc" else -1
    if not board.decimals:
        return NextRank(rival.rank, rival.player_id, goal, abs(goal - own))
    return NextRank(
        rival.rank, rival.player_id, *(wide_from_units(it, board.decimals) for it in (goal, abs(goal - own)))
    )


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
        ranks = map(firsts.setdefault, majors.tolist(), ranks, strict=True)
    live.rule.unpack(majors, minors)
    times = [EPOCH + span for span in minors.view(_MICROSECONDS).tolist()]
    entries = list(map(Entry, ranks, ids, _scores(live, majors), times))  # noqa: B912  (a keyword slows the call)
    if live.board.subscore:
        for entry, units in zip(entries, majors.tolist(), strict=True):
            entry.subscore = live.board.subscore_of(units)
    return entries


def _scores(live: LiveBoard, units: Ints) -> list[Score]:
    scores: list[Any] = units.tolist()
    return scores if live.is_plain else list(map(live.board.score_of, scores))
