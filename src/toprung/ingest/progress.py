"""How far a consumer group has got, as the brokers see it. Closing waits until it has stored what was published."""

import threading
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from confluent_kafka import Consumer, KafkaException, TopicPartition

from toprung.log import holds
from toprung.log.interface import Log
from toprung.log.records import Mark
from toprung.model.errors import Unavailable
from toprung.model.times import SECOND

Clock = Callable[[], int]

ASK_SECONDS = 3
_REST_SECONDS = 0.1
_QUIET = 60 * SECOND  # between two reports while nothing is due


def note_of(log: Log) -> str:
    """What an offset is stored with: the installation, and its log's end."""
    return "{} {} {}".format(log.seed % 2**32, *log.mark)


def is_held(log: Log, committed: TopicPartition) -> bool:
    """Whether the log has all that came before an offset; a restored one may not. One with no note is an operator's."""
    words = (committed.metadata or "").split()
    if len(words) != 3 or not all(map(str.isdecimal, words)):
        return True
    installation, position, stamp = map(int, words)
    return installation == log.seed % 2**32 and log.holds(Mark(position, stamp))


class Progress:
    def __init__(
        self, connection: dict[str, Any], topic: str, group: str, log: Log, clock: Clock, next_due: Callable[[], float]
    ) -> None:
        self._settings = connection | {"group.id": group}  # it subscribes to nothing, so it takes no part in the group
        self._topic, self._hold, self._log, self._clock, self._next_due = topic, f"kafka:{topic}", log, clock, next_due
        holds.place(log.sql, self._hold, 0)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._report, name="toprung-kafka-progress", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def lag(self) -> int:
        with closing(Consumer(self._settings)) as observer:
            return self._left(observer, self._extents(observer))

    def _extents(self, observer: Consumer) -> dict[int, tuple[int, int]]:
        topic = observer.list_topics(self._topic, ASK_SECONDS).topics[self._topic]
        if topic.error:
            raise KafkaException(topic.error)
        return {
            n: observer.get_watermark_offsets(TopicPartition(self._topic, n), ASK_SECONDS) for n in topic.partitions
        }

    def _left(self, observer: Consumer, extents: dict[int, tuple[int, int]]) -> int:
        committed = observer.committed([TopicPartition(self._topic, n) for n in extents], ASK_SECONDS)
        offsets = {it.partition: it.offset if is_held(self._log, it) else 0 for it in committed}
        return sum(max(end - max(offsets[n], start), 0) for n, (start, end) in extents.items())

    def _report(self) -> None:
        """Note the topic's ends at some time, wait until the group has passed them, and store that time."""
        reported = 0
        with closing(Consumer(self._settings)) as observer:
            while not self._closing.wait(_REST_SECONDS):
                observer.poll(0)
                due, quiet = self._next_due(), abs(self._clock() - reported)
                if (due <= self._clock() and (reported < due or quiet > SECOND)) or quiet > _QUIET:
                    with suppress(KafkaException, Unavailable):  # the consumer itself tells of these
                        now, extents = self._clock(), self._extents(observer)
                        while self._left(observer, extents):
                            if self._closing.wait(_REST_SECONDS):
                                return
                        holds.place(self._log.sql, self._hold, now)
                        reported = now
