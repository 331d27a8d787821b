"""How each seat of a league's closed rounds ended: two bytes, a rank in its group (or 0) and the next division.

They are kept for good, since a player may come back after any time.
"""

import numpy as np
from numpy.typing import NDArray

from toprung.log.interface import Sql
from toprung.native.jit import Ints

CHUNK = 2048  # seats; each round begins a new chunk
Outcomes = NDArray[np.uint8]  # a row for each seat
_CACHED, _STORE_STEP = 16_384, 100


def store(sql: Sql, board: int, first: int, outcomes: Outcomes) -> None:
    rows = [
        (board, (first + at) // CHUNK, outcomes[at : at + CHUNK].tobytes()) for at in range(0, len(outcomes), CHUNK)
    ]
    for start in range(0, len(rows), _STORE_STEP):
        sql.change_each(
            "INSERT INTO toprung.moves VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", rows[start : start + _STORE_STEP]
        )


class Moves:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql
        self._chunks: dict[tuple[int, int], bytes] = {}

    def of(self, board: int, seats: Ints) -> Outcomes:
        """The rank is 0 too for a seat whose round has not ended."""
        chunks = self._chunks = {} if len(self._chunks) > _CACHED else self._chunks
        if missing := [it for it in np.unique(seats // CHUNK).tolist() if (board, it) not in chunks]:
            query = "SELECT board, chunk, data FROM toprung.moves WHERE board = $1 AND chunk = ANY ($2)"
            chunks |= {row[:2]: row[2] for row in self._sql.rows(query, board, missing)}
        places = zip((seats // CHUNK).tolist(), (seats % CHUNK * 2).tolist(), strict=True)
        pairs = [chunks.get((board, chunk), b"")[at : at + 2] or b"\0\0" for chunk, at in places]
        return np.frombuffer(b"".join(pairs), np.uint8).reshape(-1, 2)
