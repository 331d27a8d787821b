"""A node's metrics for Prometheus. Nothing is counted here: a scrape reads counters, and asks the servers."""

import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import accumulate
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from toprung.model.histogram import BOUNDS, Histogram
from toprung.trouble import Trouble
lazy from toprung.http.site import Site

_PATIENCE_SECONDS = 2


class Metrics(Collector):
    def __init__(self, site: Site) -> None:
        self._site, self._operations = site, site.t.operations
        self._questions: list[Callable[[], Any]] = [site.t.check_ready, self._operations.queues, self._operations.kafka]
        self._threads = ThreadPoolExecutor(len(self._questions), "toprung-metrics")
        self._asked: dict[Callable[[], Any], Future[Any]] = {}
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        yield from self._of_servers()
        yield from self._of_requests()
        yield from self._of_results()
        yield from self._of_node()

    def _ask(self) -> list[Future[Any] | None]:
        """None for a server that fails or is slow. One that hangs is not asked again until it has answered."""
        for question in self._questions:
            if question not in self._asked or self._asked[question].done():
                self._asked[question] = self._threads.submit(question)
        answers = list(self._asked.values())
        wait(answers, _PATIENCE_SECONDS)
        return [it if it.done() and not it.exception() else None for it in answers]

    def _of_servers(self) -> Iterator[Metric]:
        ready, queues, kafka = self._ask()
        yield _gauge("ready", "Whether this node's answers are complete.", ready is not None)
        yield _gauge("database_up", "Whether the log's database answers.", queues is not None)
        if queues:
            set_aside, waiting, failing = queues.result()
            yield _gauge("set_aside_records", "Kafka records that could not be counted.", set_aside)
            yield _gauge("outbox_messages", "Webhook messages not yet delivered.", waiting)
            yield _gauge("outbox_failing_messages", "Those of them that have been tried.", failing)
        if self._operations.consumer:
            lag = kafka.result().lag if kafka else None
            yield _gauge("kafka_up", "Whether the brokers answer about the topic.", lag is not None)
            if lag is not None:
                yield _gauge("kafka_lag_records", "Records that the group has yet to store.", lag)

    def _of_requests(self) -> Iterator[Metric]:
        meter = self._site.meter
        counts = CounterMetricFamily("toprung_requests", "Requests answered.", labels=["kind", "status"])
        times = HistogramMetricFamily("toprung_request_seconds", "From a request to its answer.", labels=["kind"])
        for kind, requests in ("read", meter.reads), ("write", meter.writes), ("other", meter.others):
            answered, refused = sum(requests.counts), requests.refused.copy()
            for status, count in ("ok", answered - sum(refused.values())), *refused.items():
                counts.add_metric([kind, str(status)], count)
            times.add_metric([kind], _buckets(requests), requests.seconds)
        yield from (counts, times)
        yield _gauge("streams", "Open live streams.", self._site.hub.watchers)

    def _of_results(self) -> Iterator[Metric]:
        tally = self._operations.tally
        results = CounterMetricFamily("toprung_results", "Results from every source.", labels=["outcome"])
        for outcome, count in tally.results.items():
            results.add_metric([outcome], count)
        yield results
        yield _histogram("commit_seconds", "To admit a group of results and sync it.", tally.commits)
        yield _histogram("visibility_seconds", "From the start of a commit until it is readable.", tally.visibility)

    def _of_node(self) -> Iterator[Metric]:
        lags = self._operations.lags(self._site.t.clock())
        yield _gauge("log_entries", "Results and events in the log.", lags.position)
        yield _gauge("index_lag_entries", "Entries that are not yet readable.", lags.unread)
        yield _gauge("closing_overdue_seconds", "How long the longest-due period has stayed open.", lags.closing)
        if lags.checkpoint is not None:
            yield _gauge("checkpoint_lag_entries", "Entries that a restart would replay.", lags.checkpoint)
        if lags.checkpoint_age is not None:
            yield _gauge("checkpoint_age_seconds", "Since the checkpoint's last entry arrived.", lags.checkpoint_age)
        failing = GaugeMetricFamily("toprung_trouble", "Work that fails and is tried again.", labels=["work"])
        for work in Trouble.ongoing():
            failing.add_metric([work], 1)
        yield failing
        if self._site.t.path:
            disk = shutil.disk_usage(self._site.t.path)
            yield _gauge("disk_free_bytes", "Left on the data directory's file system.", disk.free)
            yield _gauge("disk_size_bytes", "The size of that file system.", disk.total)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"toprung_{name}", meaning, value)


def _histogram(name: str, meaning: str, times: Histogram) -> Metric:
    return HistogramMetricFamily(f"toprung_{name}", meaning, _buckets(times), times.seconds)


def _buckets(times: Histogram) -> list[tuple[str, float]]:
    return list(zip([*map(str, BOUNDS), "+Inf"], accumulate(times.counts.copy()), strict=True))
