"""From an `Order`'s places and keys to ranks, scores and entries."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from toprung.engine.live import LiveBoard
from toprung.index.interface import ABSENT, UNPLACED, Order, Rows
from toprung.model.answers import Entry, Ranks, Standing
from toprung.model.boards import Board
from toprung.model.scores import Score, from_units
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
    score, at = from_units(live.rule.score(major), board.decimals), from_micros(live.rule.time(minor))
    return Standing(board.id, period, total, player, rank, score, at, 100 * rank / total, order.is_exact, neighbours)


def ranks_in(live: LiveBoard, order: Order, players: Sequence[str]) -> Ranks:
    places, majors, minors = order.find_many(players)
    ahead = order.count_ahead(majors) if live.board.numbering == "competition" else places
    ranks: list[Any] = (ahead + 1).tolist()
    live.rule.unpack(majors, minors)
    scores: list[Any] = _scores(live.board, majors)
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
    return list(map(Entry, ranks, ids, _scores(live.board, majors), times))


def _scores(board: Board, units: Ints) -> list[Score]:
    scores: list[Any] = units.tolist()
    return [from_units(score, board.decimals) for score in scores] if board.decimals else scores
