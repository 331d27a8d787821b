"""Consumes a topic of results.

A record's offset is committed only once the log holds the result, or the record is set aside. Anything else is tried
again until it works, and the log counts what is delivered twice once.
"""

import logging
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import groupby
from queue import SimpleQueue
from typing import Any, NamedTuple

import confluent_kafka as kafka
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from toprung.ingest import records
from toprung.ingest.progress import ASK_SECONDS, Clock, Progress, is_held, note_of
from toprung.log import set_aside
from toprung.log.interface import Log
from toprung.log.set_aside import Refused
from toprung.model import limits
from toprung.model.errors import Invalid, TooOld, ToprungError, Unavailable
from toprung.model.results import Submission, Verdict
from toprung.model.status import KafkaStatus
from toprung.services import Kafka
from toprung.trouble import Trouble

Enqueue = Callable[[Submission, Callable[[list[Verdict] | Exception], object]], None]

_BATCH = 2000
_IN_FLIGHT = 2  # one is read while another is committed
_DEFAULTS = {
    "client.id": "toprung",
    "session.timeout.ms": 10_000,  # how long a dead node's partitions wait
    "heartbeat.interval.ms": 1000,
    "fetch.queue.backoff.ms": 10,
    "queued.max.messages.kbytes": 16_384,
    "reconnect.backoff.max.ms": 1000,
    "topic.metadata.refresh.interval.ms": 5000,  # finds a topic that is made later, or new partitions
}
_FIXED = {"enable.auto.commit": False, "auto.offset.reset": "earliest", "enable.partition.eof": False}


class _Record(NamedTuple):
    part: int
    offset: int
    published_at: int
    value: bytes


class _Flight(NamedTuple):
    records: list[_Record]
    submission: Submission
    answer: SimpleQueue[list[Verdict] | Exception]
    ends: dict[int, int]  # the offset to go on from, by partition


class _Closed(Exception):
    pass


def _was_trimmed(record: _Record, refusal: ToprungError) -> bool:
    """Trimming waits for the consumers, so a record published before the horizon has been here before."""
    return isinstance(refusal, TooOld) and 0 < record.published_at <= refusal.horizon


class Consumer:
    def __init__(
        self, settings: Kafka, log: Log, enqueue: Enqueue, clock: Clock, next_due: Callable[[], float]
    ) -> None:
        self._topic, self._log, self._enqueue = settings.topic, log, enqueue
        self._group = settings.group or f"toprung-{log.seed % 2**32:08x}"
        if taken := sorted(settings.options.keys() & {*_FIXED, "group.id", "bootstrap.servers"}):
            raise Invalid(f"Toprung sets the Kafka option {taken[0]} itself")
        self._connection: dict[str, Any] = {"bootstrap.servers": settings.brokers, "log_level": 0, **settings.options}
        self._trouble, self._problem = Trouble(f"consume {settings.topic} from Kafka"), ""
        own: dict[str, Any] = {"group.id": self._group, "error_cb": self._failed, "on_commit": self._on_commit}
        try:
            self._consumer = kafka.Consumer(_DEFAULTS | self._connection | _FIXED | own)
            self._consumer.subscribe([self._topic], on_assign=self._check_offsets)
        except KafkaException as error:
            raise Invalid(f"the Kafka settings are refused: {error.args[0].str()}") from None
        self._committed: dict[int, int] = {}
        try:
            self._progress = Progress(self._connection | _FIXED, self._topic, self._group, log, clock, next_due)
        except Unavailable:
            self._consumer.close()
            raise
        self._flights: deque[_Flight] = deque()
        self._begun, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._work, name="toprung-kafka", daemon=True)
        self._thread.start()

    def begin(self) -> None:
        """Until now it has read nothing, and only held up the closing of periods."""
        self._begun.set()

    def close(self) -> None:
        self._closing.set()
        self._begun.set()
        self._progress.close()
        self._thread.join()

    def _failed(self, error: KafkaError) -> None:
        self._problem = error.str()
        self._trouble.failed(Unavailable(error.str()))

    def _passed(self) -> None:
        self._problem = ""
        self._trouble.passed()

    def _work(self) -> None:
        self._begun.wait()
        with suppress(_Closed):
            while self._flights or not self._closing.is_set():
                found = [] if self._closing.is_set() else self._insist(self._read)
                if found:
                    self._flights.append(self._insist(partial(self._launch, found)))
                if len(self._flights) >= _IN_FLIGHT or (self._flights and not found):
                    self._insist(partial(self._land, self._flights.popleft()))
                elif not self._flights:
                    self._pass_markers()
        self._consumer.close()

    def _insist[T](self, step: Callable[[], T]) -> T:
        """An outage is no reason to pass over a record."""
        while True:
            try:
                return step()
            except Exception as error:
                self._problem = str(error)
                self._trouble.failed(error)
            if self._closing.wait(0.2):
                raise _Closed

    def _read(self) -> list[_Record]:
        """All that has arrived, without waiting for a full batch."""
        messages: list[Any] = [] if self._flights else self._consumer.consume(1, 0.1)
        messages += self._consumer.consume(_BATCH, 0) if messages or self._flights else []
        found = []
        for message in messages:
            if error := message.error():
                self._failed(error)
            else:
                values = message.partition(), message.offset(), message.timestamp()[1] * 1000, message.value() or b""
                found.append(_Record(*values))
        return found

    def _launch(self, found: list[_Record]) -> _Flight:
        """A record that was set aside stays so in a replay, even if it would be accepted now."""
        fresh, ends = [], {}
        for part, run in groupby(sorted(found), lambda record: record.part):
            own = list(run)
            known = set_aside.among(self._log.sql, self._topic, part, own[0].offset, own[-1].offset)
            fresh += [record for record in own if record[1:3] not in known] if known else own
            ends[part] = own[-1].offset + 1
        submission = Submission([records.result_in(record.value, record.published_at) for record in fresh])
        flight = _Flight(fresh, submission, SimpleQueue(), ends)
        self._enqueue(submission, flight.answer.put)
        return flight

    def _land(self, flight: _Flight) -> None:
        if isinstance(verdicts := flight.answer.get(), Exception):
            try:
                self._enqueue(flight.submission, flight.answer.put)
            except Unavailable as error:
                flight.answer.put(error)
            raise verdicts
        flight.answer.put(verdicts)  # for another try at what follows
        refused = [
            Refused(self._topic, *record[:3], record.value[: limits.BODY_BYTES + 1], records.reason_in(verdict))
            for record, verdict in zip(flight.records, verdicts, strict=True)
            if isinstance(verdict, ToprungError) and not _was_trimmed(record, verdict)
        ]
        if refused:
            set_aside.put(self._log.sql, refused)
        self._commit(flight.ends)
        self._passed()

    def _commit(self, ends: dict[int, int]) -> None:
        note = note_of(self._log)
        with suppress(KafkaException):  # after a rebalance; the records then come again, to someone
            self._consumer.commit(offsets=[TopicPartition(self._topic, *end, note) for end in ends.items()])
            self._committed |= ends

    def _pass_markers(self) -> None:
        """With nothing in flight, commit where the consumer stands: past the markers that end transactions."""
        with suppress(KafkaException):
            ends = {
                it.partition: it.offset for it in self._consumer.position(self._consumer.assignment()) if it.offset >= 0
            }
            if ends := dict(ends.items() - self._committed.items()):
                self._commit(ends)

    def _on_commit(self, error: KafkaError | None, partitions: object) -> None:
        if error:
            self._committed = {}  # so that it is tried again

    def _check_offsets(self, consumer: kafka.Consumer, partitions: list[TopicPartition]) -> None:
        """A log that lacks what was consumed, as after a restore, reads all again."""
        committed = self._insist(lambda: consumer.committed(partitions, ASK_SECONDS)) if partitions else []
        for partition in committed:
            if not self._insist(partial(is_held, self._log, partition)):
                message = "the log lacks what was consumed from %s partition %s; reading it again from the start"
                logging.getLogger("toprung").warning(message, self._topic, partition.partition)
                partition.offset = kafka.OFFSET_BEGINNING
        consumer.assign(committed)
        self._passed()

    def status(self) -> KafkaStatus:
        try:
            lag = self._progress.lag()
        except KafkaException as error:
            return KafkaStatus(self._topic, self._group, None, self._problem or error.args[0].str())
        if not lag:  # on a quiet topic, nothing else shows that an outage is over
            self._passed()
        return KafkaStatus(self._topic, self._group, lag, self._problem or None)
