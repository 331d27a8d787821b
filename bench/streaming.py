"""Results from Kafka: the rate at which a backlog is taken, and the time from publishing to readable."""

import multiprocessing
import os
import time

from confluent_kafka import Producer
from population import Population
from processes import Toprung
from report import OURS, spread
from workloads import BOARD

from testbed.daemon import until


def seconds_until_ranked(node, player):
    began = time.monotonic()
    while node.client.get(f"{BOARD}/players/{player}").raise_for_status().json()["rank"] is None:
        time.sleep(0.002)
    return time.monotonic() - began


def _publish(producer, topic, results):
    for result in results:
        producer.produce(topic, result)
    assert producer.flush(60) == 0


def _trickle(settings, topic, people, rate, stop):
    producer, people, due = Producer(settings), Population(*people), time.monotonic()
    while not stop.is_set():
        for result in people.new_results(rate // 100):
            producer.produce(topic, result)
        producer.poll(0)
        time.sleep(max((due := due + 0.01) - time.monotonic(), 0))


def measure(folder, name, options, broker, people, seconds, report, scale=1):
    report.heading(f"Kafka, with PostgreSQL and {name}")
    topic, producer, thousands = broker.new_topic(), broker.producer(), int(300 * seconds * scale)
    for _ in range(thousands // 25):
        _publish(producer, topic, people.new_results(25_000))
    with Toprung(folder / f"consumer-{topic}", *options, "--kafka", broker.address, "--topic", topic) as node:

        def readable():
            return node.client.get("/status").json()["index"]["position"]

        # The node starts on the backlog before it answers, so the rate is that of the rest.
        began, first = time.monotonic(), readable()
        while (status := node.client.get("/status").json())["kafka"]["lag"] or status["index"]["position"] < status[
            "position"
        ]:
            time.sleep(0.5)
        report.add(OURS, f"a backlog, into {name}", (readable() - first) / (time.monotonic() - began), "/s")
        assert status["set_aside"] == 0

        def delay():
            player, began = os.urandom(8).hex(), time.monotonic()
            _publish(producer, topic, [f'{{"player_id": "{player}", "match_id": 1, "score": 1}}'])
            seconds_until_ranked(node, player)
            return time.monotonic() - began

        context, rate, before = multiprocessing.get_context("spawn"), int(20_000 * scale), readable()
        others = context.Process(
            target=_trickle, args=(broker.settings, topic, people.arguments, rate, stop := context.Event())
        )
        others.start()
        until(lambda: readable() > before + rate)
        waits = [delay() for _ in range(100 * seconds)]
        stop.set()
        others.join()
        report.add(OURS, f"publishing to readable, beside {rate:,}/s", rate, "/s", spread(waits))
