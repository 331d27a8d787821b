"""Fills a board's rankings from its history under new settings, in steps, while the old ones go on serving."""

from collections.abc import Callable
from functools import partial
from typing import Any

from toprung.engine import validity
from toprung.engine.catalog import Refill
from toprung.engine.live import check_segment_count
from toprung.log import finals
from toprung.log.interface import READ_STEP
from toprung.log.records import Batch, RefillDone, RefillRefused
from toprung.model import calendar
from toprung.model.errors import Conflict, Invalid
from toprung.model.times import SECOND
lazy from toprung.engine.projection import Projection


def advance(projection: Projection[Any], clock: Callable[[], int] | None) -> bool:
    """Take a step with each, and say if any has more to take. With a `clock`, log the outcome of those that end."""
    is_busy = False
    for refill in list(projection.refills.values()):
        is_ready = _is_pending(projection, refill) and _step(projection, refill)
        if is_ready and clock:
            projection.decide_alone(partial(_conclude, projection, refill, clock))
        is_busy |= not is_ready
    return is_busy


def finish(projection: Projection[Any], refill: Refill) -> None:
    while not _step(projection, refill):
        pass


def _is_pending(projection: Projection[Any], refill: Refill) -> bool:
    return projection.refills.get(refill.live.board.id) is refill


def _step(projection: Projection[Any], refill: Refill) -> bool:
    """Say whether it has now counted all that the projection has, or else cannot."""
    live, end = refill.live, projection.position + 1
    if refill.next is None:
        projection.index.clear(live.shelf, projection.position)
        projection.count_bases(live)
        refill.closed, refill.next = finals.closed_before(projection.log.sql, live.number, live.shelf), live.number + 1
    if not refill.refusal and refill.next < end:
        batch = projection.log.results(refill.next, stop := min(refill.next + READ_STEP, end), live.number)
        valid = validity.as_of(projection.log, batch, live.number, projection.position)
        projection.check_trims()
        try:
            _make_room(refill, batch)
            if not projection.count_aside(valid, live):
                raise Conflict("these settings would overflow a player's total in a new ranking")
        except (Conflict, Invalid) as refusal:
            refill.refusal = refusal
        refill.next = stop
    return bool(refill.refusal) or refill.next >= end


def _make_room(refill: Refill, batch: Batch) -> None:
    """Open the periods and segments that these results need, void or not. Closed periods stay closed."""
    live, times = refill.live, zip(batch.times.tolist(), batch.timeless, strict=True)
    seconds = {time // SECOND for time, is_timeless in times if not is_timeless}
    met = {*calendar.keys_at(live.board, second) for second in seconds} - refill.closed
    live.open([key for key in met if not live.is_fed(key) and not live.is_lost(key)], 0, 0)
    live.use_segments_of(batch)
    for attribute, segments in live.ledger.segments.items():
        check_segment_count(attribute, len(segments))


def _conclude(projection: Projection[Any], refill: Refill, clock: Callable[[], int]) -> None:
    if _is_pending(projection, refill):
        finish(projection, refill)
        live, refusal = refill.live, refill.refusal
        done = RefillDone(live.board.id, live.used(), sorted(live.ledger.periods), clock())
        outcome = RefillRefused(live.board.id, isinstance(refusal, Conflict), str(refusal)) if refusal else done
        projection.record(outcome, clock(), projection.last_event)
