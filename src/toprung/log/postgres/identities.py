"""One 64-bit hash serves as the only index on results besides their position.

    | player: 34 bits | board: 10 | match: 20 |

A retry has the same identity, and a player's results, or those on one board, lie in one range. Equal hashes prove
nothing, so every query compares the values as well. The seed keeps anyone from choosing ids that collide.
"""

from collections.abc import Sequence

import numpy as np

from toprung.native.hashing import PLAYER_BITS, hash_texts, player_hashes
from toprung.native.jit import Ints

_MATCH_BITS = 20
PLAYER_SHIFT = 64 - PLAYER_BITS
_BOARD_MASK, _MATCH_MASK = (1 << PLAYER_SHIFT - _MATCH_BITS) - 1, (1 << _MATCH_BITS) - 1


def identify(seed: int, boards: Ints, player_ids: Sequence[str], match_ids: Sequence[str]) -> Ints:
    players, matches = player_hashes(seed, player_ids), hash_texts(seed, match_ids) & _MATCH_MASK
    return players << PLAYER_SHIFT | (boards * 0x9E3779B1 >> 22 & _BOARD_MASK) << _MATCH_BITS | matches


def span(seed: int, board: int | None, player_id: str) -> tuple[int, int]:
    """The lowest and highest identity of a player's results, on a board or on all."""
    some = int(identify(seed, np.array([board or 0]), [player_id], [""])[0])
    mask = (1 << PLAYER_SHIFT) - 1 if board is None else _MATCH_MASK
    return some & ~mask, some | mask
