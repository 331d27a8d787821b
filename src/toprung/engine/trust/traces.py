"""Finds a player in final standings, looking only where their own results could have put them."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from toprung.engine.finals.order import FinalOrder
from toprung.engine.leagues import seats
from toprung.engine.recount import Past
from toprung.index.interface import UNPLACED
from toprung.log import finals
from toprung.log.finals import Final
from toprung.log.interface import Log
from toprung.model.errors import NotFound
from toprung.model.times import EARLIEST, LATEST


class Trace(NamedTuple):
    board: int
    first: int  # times of finishing
    last: int
    segments: list[str] | None  # None for any

    @classmethod
    def of(cls, board: int, past: Past) -> Trace:
        if past.bases:  # trimmed results could have been anywhere
            return cls(board, EARLIEST, LATEST, None)
        times, attributes = [row.finished_at for row in past.rows], filter(None, {row.attributes for row in past.rows})
        segments = {f"{name}:{value}" for text in attributes for name, value in msgspec.json.decode(text).items()}
        return cls(board, min(times), max(times), sorted(segments))


def finals_with(log: Log, trace: Trace, player_id: str, or_seated: bool = False) -> Iterator[Final]:
    """A banned player can have a league's seat in a period, and no standing."""
    for final in finals.overlapping(log.sql, trace.board, trace.first, trace.last):
        try:
            orders = [FinalOrder(log, (*final[:3], ""), final.total)]
            if or_seated and final.revision == 1:
                orders.append(FinalOrder(log, (*final[:3], seats.SEGMENT)))
            if any(order.find(player_id)[0] != UNPLACED for order in orders):
                yield final
        except NotFound:  # it is no longer kept, and retention is deleting it
            continue
