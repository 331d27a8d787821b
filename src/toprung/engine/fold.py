"""The ranking rules: how a score and a time become a key, and how a result changes a standing.

    major = score ^ score_mask              a mask of -1 reverses the order, and cannot overflow as negation can
    minor = (time ^ time_mask) << 1 | moved

`moved` says that a sum has had a non-zero result. With it, every operator gives the same key in any order of arrival.
"""

from array import array
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from toprung.index.interface import ABSENT, CELL, Cells
from toprung.model.boards import Board
from toprung.model.scores import HIGHEST, LOWEST
from toprung.native.hashing import earlier_repeats
from toprung.native.jit import Ints, inner, kernel

_BEST, _SUM, _LATEST = range(3)


class Rule(NamedTuple):
    operator: int
    score_mask: int
    time_mask: int
    subscore_limit: int

    @classmethod
    def of(cls, board: Board) -> Rule:
        operator = {"best": _BEST, "sum": _SUM, "latest": _LATEST}[board.operator]
        return cls(operator, -(board.order == "desc"), -(board.ties == "last"), board.packing.limit)

    def major(self, score: int) -> int:
        return score ^ self.score_mask

    def minor(self, time: int) -> int:
        return (time ^ self.time_mask) << 1

    def key(self, score: int, time: int, moved: int) -> tuple[int, int]:
        return self.major(score), self.minor(time) | moved

    def score(self, major: int) -> int:
        return major ^ self.score_mask

    def time(self, minor: int) -> int:
        return minor >> 1 ^ self.time_mask

    def unpack(self, majors: Ints, minors: Ints) -> None:
        """Turn keys into scores and times, in place."""
        _unpack(majors, minors, self.score_mask, self.time_mask)


@kernel()
def _unpack(majors: Ints, minors: Ints, score_mask: int, time_mask: int) -> None:
    for i in range(len(majors)):
        majors[i], minors[i] = majors[i] ^ score_mask, minors[i] >> 1 ^ time_mask


@inner
def _low_part(units: int, limit: int) -> int:
    """The subscore, as model/subscores.py packs it."""
    half = 1
    while half <= limit:
        half *= 2
    return (units & half - 1) - (units & half)


@inner
def _step(rule: Ints, major: int, minor: int, score: int, time: int) -> tuple[int, int, bool]:
    """The key after one more result, and whether the result fits."""
    operator, score_mask, time_mask = rule[0], rule[1], rule[2]
    new_major, new_minor = score ^ score_mask, (time ^ time_mask) << 1 | (operator == _SUM and score != 0)
    old_time = minor >> 1 ^ time_mask
    if minor == ABSENT:
        replaces = True
    elif operator == _BEST:
        replaces = new_major < major or (new_major == major and time < old_time)
    elif operator == _LATEST:
        replaces = time > old_time or (time == old_time and new_major < major)
    else:
        total, moved = major ^ score_mask, minor & 1 == 1
        if total > HIGHEST - max(score, 0) or total < LOWEST - min(score, 0):
            return major, minor, False
        if rule[3] and abs(_low_part(total, rule[3]) + _low_part(score, rule[3])) > rule[3]:
            return major, minor, False
        major = new_major = total + score ^ score_mask
        replaces = (not moved or time > old_time) if score != 0 else (not moved and time < old_time)
    return (new_major, new_minor, True) if replaces else (major, minor, True)


# A plan tells what a run of results feeds. For each result in turn: its Rule, a count, and that many rankings.
_COUNT, _RANKINGS = 4, 5


def plan_for(rule: Rule, rankings: list[int]) -> bytes:
    """One result's part of a plan, packed so that a batch's are quick to join."""
    return array("q", [*rule, len(rankings), *rankings]).tobytes()


@kernel()
def _lay_out(plan: Ints, players: Ints, cells: Cells, names: Ints) -> None:
    at = i = 0
    for player in players:
        for ranking in plan[at + _RANKINGS : at + _RANKINGS + plan[at + _COUNT]]:
            cells[i].ranking, cells[i].player, names[i] = ranking, player, ranking << 32 | player
            i += 1
        at += _RANKINGS + plan[at + _COUNT]


@kernel()
def _fold(plan: Ints, cells: Cells, earlier: Ints, scores: Ints, times: Ints, changes: Cells, ends: Ints) -> int:
    at = start = changed = overflows = 0
    for result in range(len(scores)):
        rule, stop, fits = plan[at : at + _COUNT], start + plan[at + _COUNT], True
        for i in range(start, stop):
            if earlier[i] >= 0:
                cells[i].major, cells[i].minor = cells[earlier[i]].major, cells[earlier[i]].minor
            fits &= _step(rule, cells[i].major, cells[i].minor, scores[result], times[result])[2]
        for cell in cells[start : stop if fits else start]:
            major, minor, _ = _step(rule, cell.major, cell.minor, scores[result], times[result])
            if major != cell.major or minor != cell.minor:
                cell.major, cell.minor = major, minor
                changes[changed] = cell
                changed += 1
        ends[result] = changed if fits else ~changed
        at, start, overflows = at + _RANKINGS + stop - start, stop, overflows + (not fits)
    return overflows


class Folded(NamedTuple):
    changes: Cells  # the keys to set, in order
    ends: Ints  # for each result, how many of the changes come from it and those before
    standings: int  # how many were looked at
    overflows: list[int]  # the results that would overflow one total, and so count in none


def fold(plan: bytes, players: Ints, scores: Ints, times: Ints, look_up: Callable[[Cells], None]) -> Folded:
    """Apply results, in order, to the standings that `look_up` fills in.

    It is all kernels, as NumPy would give up the GIL at each step and then wait to get it back.
    """
    words = np.frombuffer(bytearray(plan), np.int64)
    count = len(words) - _RANKINGS * len(players)
    cells, changes = np.empty(count, CELL), np.empty(count, CELL)
    names, ends = np.empty(count, np.int64), np.empty_like(players)
    _lay_out(words, players, cells, names)
    look_up(cells)
    overflows = []
    if _fold(words, cells, earlier_repeats(names), scores, times, changes, ends):
        overflows = (ends < 0).nonzero()[0].tolist()
        ends[overflows] = ~ends[overflows]
    return Folded(changes, ends, count, overflows)


def fold_apart[K: Hashable](
    rule: Rule,
    feeds: Sequence[frozenset[K]],
    player_ids: Sequence[str],
    scores: Ints,
    times: Ints,
    known: Mapping[tuple[K, str], tuple[int, int]],
) -> dict[tuple[K, str], tuple[int, int]]:
    """`fold` with no index. Each result feeds rankings of any name; return the keys that change from those `known`."""
    if not feeds:
        return {}
    kinds = dict.fromkeys(feeds)
    names, ids = list(dict.fromkeys(*feed for feed in kinds)), list(dict.fromkeys(player_ids))
    rankings, players = {name: i for i, name in enumerate(names)}, {it: i for i, it in enumerate(ids)}
    plans = {feed: plan_for(rule, [rankings[name] for name in feed]) for feed in kinds}

    def look_up(cells: Cells) -> None:
        pairs, inverse = np.unique(_pairs(cells), return_inverse=True)
        keys = [known.get((names[pair >> 32], ids[pair & 0xFFFFFFFF]), (0, ABSENT)) for pair in pairs.tolist()]
        cells["major"], cells["minor"] = np.array(keys, np.int64).reshape(-1, 2)[inverse].T

    numbers = np.fromiter(map(players.__getitem__, player_ids), np.int64)
    folded = fold(b"".join(map(plans.__getitem__, feeds)), numbers, scores, times, look_up)
    changes = folded.changes[: folded.ends[-1]]
    outdated = earlier_repeats(_pairs(changes))
    last = np.delete(changes, outdated[outdated >= 0]).tolist()
    return {(names[ranking], ids[player]): (major, minor) for ranking, player, major, minor in last}


def _pairs(cells: Cells) -> Ints:
    pairs: Ints = cells["ranking"].astype(np.int64) << 32 | cells["player"]
    return pairs
