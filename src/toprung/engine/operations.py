"""What an operator asks of a node: `Toprung.operations`."""

from collections.abc import Callable, Sequence
from typing import Annotated, NamedTuple

from msgspec import Meta

from toprung.engine import cursors
from toprung.engine.node import Node
from toprung.ingest import records
from toprung.log import holds, outbox, set_aside
from toprung.model import limits
from toprung.model.errors import NotFound, shown
from toprung.model.results import Submission, Verdict
from toprung.model.scores import HIGHEST, LOWEST
from toprung.model.status import KafkaStatus, Retried, SetAsidePage, Status, Verification
from toprung.model.text import checked_text
from toprung.model.times import SECOND, from_micros
lazy from toprung.ingest.kafka import Consumer

_Int64 = Annotated[int, Meta(ge=LOWEST, le=HIGHEST)]
_Cursor = tuple[Annotated[str, Meta(pattern=r"^[\w.-]*$")], _Int64, _Int64, _Int64]


class Lags(NamedTuple):
    """How far behind the log a node is, in entries or seconds."""

    position: int
    unread: int  # by the index
    closing: float
    checkpoint: int | None  # None where the index needs none
    checkpoint_age: float | None


class Operations:
    def __init__(self, node: Node, is_shared: bool, record: Callable[[Submission], Sequence[Verdict]]) -> None:
        self._node, self._is_shared, self._record = node, is_shared, record
        self._log, self.tally = node.catalog.log, node.catalog.tally
        self.consumer: Consumer | None = None

    def status(self) -> Status:
        """How far the index and the Kafka consumers are behind."""
        self._node.catalog.check_running()
        kafka, index = self.kafka(), self._node.status()
        position, refused = self._log.head().position, set_aside.count(self._log.sql)
        sources = {name: from_micros(time) for name, time in holds.every(self._log.sql).items()}
        return Status("postgresql" if self._is_shared else "sqlite", position, index, kafka, refused, sources)

    def kafka(self) -> KafkaStatus | None:
        return self.consumer.status() if self.consumer else None

    def queues(self) -> tuple[int, int, int]:
        """How many records are set aside, how many webhook messages wait, and how many of those have failed."""
        counts = [outbox.counts(self._log.sql, hook.id) for hook in outbox.webhooks(self._log.sql)]
        return set_aside.count(self._log.sql), sum(it[0] for it in counts), sum(it[1] for it in counts)

    def lags(self, now: int) -> Lags:
        """From what this node knows, so that it answers while its servers do not."""
        position, saved = self._log.mark.position, self.tally.checkpoint
        return Lags(
            position,
            max(position - self._node.status().position, 0),
            max(now - self._node.catalog.next_due(), 0) / SECOND,
            None if self._node.is_remote else max(position - (saved.position if saved else 0), 0),
            (now - saved.stamp) / SECOND if saved else None,
        )

    def rebuild(self, shards: int | None = None) -> None:
        """Build the index again from the log, beside the live one, and switch over. For Redis, on new `shards`."""
        self._node.rebuild(shards)

    def verify(self) -> Verification:
        """Compare every standing in the index with a fresh count of the log, while both go on changing."""
        self._node.check_readable()
        return self._node.verify()

    def release_hold(self, name: str) -> None:
        """Let periods close again after a restore, or without waiting for a source that is no longer used."""
        if not holds.release(self._log.sql, checked_text("a hold's name", name, limits.URL_BYTES)):
            raise NotFound(f"there is no hold {shown(name)}")

    def set_aside(self, cursor: str | None = None) -> SetAsidePage:
        """A page of the Kafka records that could not be counted."""
        after = None if cursor is None else cursors.unpack(cursor, _Cursor)
        found = set_aside.page(self._log.sql, after, limits.SET_ASIDE_PER_PAGE + 1)
        page = found[: limits.SET_ASIDE_PER_PAGE]
        return SetAsidePage(list(map(records.shown, page)), cursors.pack(page[-1][:4]) if page != found else None)

    def retry_set_aside(self) -> Retried:
        """Submit them all again, as after making the board that they name."""
        return records.retry(self._log.sql, self._record)

    def clear_set_aside(self) -> None:
        set_aside.clear(self._log.sql)
