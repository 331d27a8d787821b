"""What goes into the log and what comes out. Results and events share one run of positions, from 1."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from toprung.model.boards import Board
from toprung.native.jit import Ints


class Row(Struct, gc=False):
    """A result that passed admission."""

    board: int  # the position of the event that made the board, so a board made again is another
    player_id: str
    match_id: str
    score: int
    finished_at: int
    received_at: int
    timeless: bool
    attributes: str | None  # JSON
    metadata: str | None  # JSON


class Batch(NamedTuple):
    """Stored results in log order, as the columns that rankings depend on."""

    positions: Ints
    boards: Sequence[int]
    players: Ints
    scores: Ints
    times: Ints
    timeless: Sequence[int]
    attributes: Sequence[str | None]


class BoardSet(Struct, tag="board_set"):
    board: Board


class BoardDeleted(Struct, tag="board_deleted"):
    id: str


Event = BoardSet | BoardDeleted
