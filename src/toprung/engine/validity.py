"""Which of a batch's results count. It depends on the position of the log from which they are looked at."""

from collections.abc import Sequence

from toprung.log import exclusions
from toprung.log.interface import Log
from toprung.log.records import Batch, ints
from toprung.log.trust import bans


def on_arrival(log: Log, batch: Batch) -> Batch:
    """For counting in the log's order, where later voids and bans come as events."""
    if not len(batch.positions):
        return batch
    return batch.without(exclusions.on_arrival(log.sql, int(batch.positions[0]), int(batch.positions[-1])))


def as_of(log: Log, batch: Batch, board: int, position: int) -> Batch:
    """For counting one board's past."""
    if not len(batch.positions):
        return batch
    batch = batch.without(exclusions.between(log.sql, int(batch.positions[0]), int(batch.positions[-1]), position))
    if bans.exist(log.sql) and (gone := banned(log, player_ids := log.ids(batch.players), board, position)):
        return batch.only(ints([i for i, player_id in enumerate(player_ids) if player_id not in gone]))
    return batch


def banned(log: Log, player_ids: Sequence[str], board: int, position: int) -> set[str]:
    return {it for it, own in bans.of(log.sql, log.seed, player_ids, position).items() if bans.on_board(own, board)}
