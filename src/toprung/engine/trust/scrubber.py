"""The rest of an erasure, once the player's results and open standings are gone.

    scrub    at once: final standings, others' friend lists, set-aside records, messages, and reasons that name them
    purge    within the hour, for many at a time: the id itself, in the roster, checkpoints and the write-ahead log

Both may be repeated, and the steward finishes what a crash cut short.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import msgspec

from toprung.engine.editor import Editor
from toprung.engine.finals import blocks
from toprung.engine.finals.order import FinalOrder
from toprung.engine.leagues import seats
from toprung.engine.node import Node
from toprung.engine.trust.traces import Trace, finals_with
from toprung.index.interface import UNPLACED
from toprung.ingest import records
from toprung.log import bases, finals, outbox, set_aside
from toprung.log.interface import Address
from toprung.log.records import FinalsChanged
from toprung.log.trust import erasures
from toprung.log.trust.erasures import Pending
from toprung.model.errors import NotFound
from toprung.model.times import SECOND

_SETTLED = 60 * SECOND  # every node that still serves has applied an erasure this old
_PURGE_AFTER = 1800 * SECOND


class Scrubber:
    def __init__(self, node: Node, editor: Editor, clock: Callable[[], int]) -> None:
        self._node, self._editor, self._clock = node, editor, clock
        self._log, self._sql = node.catalog.log, node.catalog.log.sql
        self._owes_flush = False

    def steps(self) -> Iterator[None]:
        """The steward's pass. A purge makes replays start again, so it waits for those that are known of."""
        settled = [it for it in erasures.pending(self._sql) if it.at < self._clock() - _SETTLED]
        for erasure in settled:
            self.scrub(erasure)
            yield
        if settled and settled[0].at < self._clock() - _PURGE_AFTER and not self._node.is_replaying:
            self._node.check_readable()
            self._purge(settled[-1].position)
        self._log.checkpoints.tidy()
        self._flush()

    def finish(self) -> None:
        """For a log with no other nodes, before it is closed."""
        for erasure in (pending := erasures.pending(self._sql)):
            self.scrub(erasure)
        if pending:
            self._purge(pending[-1].position)

    def _purge(self, position: int) -> None:
        self._node.wait_until_readable(position)
        self._node.checkpoint()
        with self._sql.atomically() as transaction:
            bases.take_turn(transaction)
            bases.take_step(transaction, bases.trims(transaction), position, [])
            erasures.end(transaction, position)
        self._owes_flush = True
        self._flush()

    def _flush(self) -> None:
        """It fails while a backup is being read, and is then left to the next pass."""
        if self._owes_flush:
            self._log.flush()
            self._owes_flush = False

    def scrub(self, erasure: Pending) -> None:
        if erasure.traces is None:
            return
        player, has_finals = erasure.player, False
        for trace in msgspec.json.decode(erasure.traces, type=list[Trace]):
            for final in finals_with(self._log, trace, player, or_seated=True):
                if final.position < erasure.position:  # a later one has only their new play
                    segments = finals.segments(self._sql, final) if trace.segments is None else trace.segments
                    for segment in *segments, seats.SEGMENT, "":  # the whole ranking last: it leads a second try here
                        self._anonymise((*final[:3], segment), player)
                    has_finals = True
        if has_finals:
            self._editor.record(FinalsChanged)
        self._log.people.unlist(player)
        set_aside.blank(self._sql, records.naming(self._sql, player))
        outbox.forget_player(self._sql, player)
        self._redact(player)
        erasures.mark_scrubbed(self._sql, erasure.position)

    def _anonymise(self, address: Address, player: str) -> None:
        with suppress(NotFound):
            if (place := (order := FinalOrder(self._log, address)).find(player)[0]) == UNPLACED:
                return
            number, bucket = place // blocks.ROWS, blocks.tags(self._log.seed, [player]).item()
            count = min(blocks.ROWS, len(order) - number * blocks.ROWS)
            with self._sql.atomically() as transaction:
                bases.take_turn(transaction)  # another erasure may want the same block
                rewrite = partial(finals.rewrite_block, transaction, address)
                rewrite(number, lambda data: blocks.without_id(data, count, player))
                rewrite(blocks.bucket_number(bucket, len(order)), lambda data: blocks.without_place(data, place))

    def _redact(self, player: str) -> None:
        """From what moderators wrote about others."""
        mention = re.compile(rf"(?<!\w){re.escape(player)}(?!\w)")
        for table in "audit", "bans":
            query = f"SELECT DISTINCT reason FROM toprung.{table} WHERE replace(reason, $1, '') != reason"
            reasons = [(reason, mention.sub("[erased]", reason)) for (reason,) in self._sql.rows(query, player)]
            changes = [(old, new) for old, new in reasons if old != new]
            self._sql.change_each(f"UPDATE toprung.{table} SET reason = $2 WHERE reason = $1", changes)
