"""What a node tells operators about itself."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct


class Rebuild(Struct):
    """A copy of the index that is being built beside the live one."""

    position: int
    shards: int | None = None


class IndexStatus(Struct):
    kind: Literal["memory", "redis"]
    position: Annotated[int, Meta(description="How much of the log is readable.")]
    shards: int | None = None
    is_updater: Annotated[bool, Meta(description="Whether this node is the one that projects the log.")] = True
    rebuild: Rebuild | None = None


class KafkaStatus(Struct):
    topic: str
    group: str
    lag: Annotated[int | None, Meta(description="Records that the group has yet to store; null if unknown.")]
    problem: str | None


class Status(Struct):
    log: Literal["sqlite", "postgresql"]
    position: Annotated[int, Meta(description="How many results and board changes the log holds.")]
    index: IndexStatus
    kafka: KafkaStatus | None
    set_aside: Annotated[int, Meta(description="How many Kafka records could not be counted.")]
    holds: Annotated[dict[str, datetime], Meta(description="Sources that closing waits for, and how far each has got.")]


class Verification(Struct):
    """The index against rankings counted afresh from the log."""

    agrees: bool
    standings: int
    differences: Annotated[list[str], Meta(description="The first few.")]


class SetAsideRecord(Struct):
    topic: str
    partition: int
    offset: int
    published_at: datetime
    reason: str
    value: Annotated[str, Meta(description="Bytes that are not UTF-8 are shown as \\xNN.")]


class SetAsidePage(Struct):
    records: list[SetAsideRecord]
    next_cursor: str | None


class Retried(Struct):
    counted: int
    still_set_aside: int


class Traffic(Struct, gc=False):
    counts: Annotated[list[int], Meta(description="Requests that took up to each bound, and then longer.")]
    failures: Annotated[int, Meta(description="Those answered with a 5xx.")] = 0


class Vitals(Struct):
    """Counts since this node started. Two readings give rates."""

    uptime_seconds: float
    memory_bytes: int
    streams: int
    bounds_seconds: list[float]
    reads: Annotated[Traffic, Meta(description="Of `/leaderboards`.")]
    writes: Annotated[Traffic, Meta(description="Of `/scores`.")]


class Backup(Struct):
    taken_at: datetime
    results: int
