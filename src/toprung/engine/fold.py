"""The ranking rules: how a score and a time become a key, and how a result changes a standing.

    major = score ^ score_mask              a mask of -1 reverses the order, and cannot overflow as negation can
    minor = (time ^ time_mask) << 1 | moved

`moved` says that a sum has had a non-zero result. With it, every operator gives the same key in any order of arrival.
"""

from typing import NamedTuple

import numpy as np

from toprung.index.interface import ABSENT, Cells
from toprung.model.boards import Board
from toprung.model.scores import HIGHEST, LOWEST
from toprung.native.hashing import earlier_repeats
from toprung.native.jit import Flags, Ints, inner, kernel

_BEST, _SUM, _LATEST = range(3)


class Rule(NamedTuple):
    operator: int
    score_mask: int
    time_mask: int

    @classmethod
    def of(cls, board: Board) -> "Rule":
        operator = {"best": _BEST, "sum": _SUM, "latest": _LATEST}[board.operator]
        return cls(operator, -(board.order == "desc"), -(board.ties == "last"))

    def major(self, score: int) -> int:
        return score ^ self.score_mask

    def minor(self, time: int) -> int:
        return (time ^ self.time_mask) << 1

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
        major = new_major = total + score ^ score_mask
        replaces = (not moved or time > old_time) if score != 0 else (not moved and time < old_time)
    return (new_major, new_minor, True) if replaces else (major, minor, True)


@kernel()
def _fold(
    cells: Cells, rules: Ints, earlier: Ints, ends: Ints, scores: Ints, times: Ints, changed: Flags, counted: Flags
) -> None:
    start = 0
    for result in range(len(ends)):
        fits = True
        for i in range(start, ends[result]):
            if earlier[i] >= 0:
                cells[i].major, cells[i].minor = cells[earlier[i]].major, cells[earlier[i]].minor
            fits &= _step(rules[3 * i : 3 * i + 3], cells[i].major, cells[i].minor, scores[result], times[result])[2]
        for i in range(start, ends[result] if fits else start):
            cell = cells[i]
            major, minor, _ = _step(rules[3 * i : 3 * i + 3], cell.major, cell.minor, scores[result], times[result])
            changed[i] = major != cell.major or minor != cell.minor
            cell.major, cell.minor = major, minor
        counted[result], start = fits, ends[result]


def fold(cells: Cells, rules: Ints, ends: Ints, scores: Ints, times: Ints) -> tuple[Cells, Flags]:
    """Apply results, in order, to the standings they feed. Return the cells that changed, and which results counted.

    `cells` holds those standings as they were before the batch, each result's up to its index in `ends`; `rules` has
    a Rule for each cell. A result that would overflow one total counts in none.
    """
    changed, counted = np.zeros(len(cells), np.bool_), np.empty(len(ends), np.bool_)
    earlier = earlier_repeats(cells.view(np.int64)[::3].copy())  # the first word is ranking and player together
    _fold(cells, rules, earlier, ends, scores, times, changed, counted)
    return cells.compress(changed), counted
