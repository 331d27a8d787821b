"""The scaled-out set-ups, with every server on this machine's two cores."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import closing
import mixed
import moderation
import standing
import streaming
import workloads
from peers import MEMORY
from population import batch
from processes import KEY, LOAD_CORE, SERVER_CORE, Toprung, cpu_seconds, memory, pin
from report import OURS, spread
from workloads import BOARD, RANK, RESULTS

from testbed.kafka import Kafka
from testbed.postgres import Postgres, execute
from testbed.redis import Redis

_TUNED = {"shared_buffers": "2GB", "max_wal_size": "8GB"}


def measure(folder, people, sample, seconds, report, parts):
    with Postgres(folder, **_TUNED) as postgres:
        database = "--database", postgres.url()
        with Toprung(folder / "first", *database) as node:
            _load(node, postgres, people, report)
            standing.check(node, people, sample)
            if "postgres" in parts:
                _memory_nodes(folder, node, postgres, people, seconds, report)
            if "shared-moderation" in parts:
                moderation.measure(node, people, report)
        if "shared-moderation" in parts:
            with (
                Redis(folder / "moderated") as redis,
                Toprung(folder / "moderator", *database, "--redis", redis.url) as node,
            ):
                report.heading("PostgreSQL with Redis, 16 shards")
                moderation.measure(node, people, report)
            execute(postgres.url(), "DELETE FROM toprung.generations")
        if "redis" in parts:
            _redis(folder, database, postgres, people, seconds, report)
        if "postgres" in parts:
            with Kafka(folder / "kafka", megabytes=1000) as broker:
                streaming.measure(folder, "the memory index", database, broker, people, seconds, report)


def close_a_day(folder, people, seconds, report):
    with Postgres(folder, **_TUNED) as postgres, Redis(folder / "closing-index") as redis:
        for name, index in ("the memory index", []), ("Redis, 16 shards", ["--redis", redis.url]):
            report.heading(f"PostgreSQL with {name}")
            options = "--database", postgres.new_database(), *index
            closing.measure(
                folder / f"closing-{len(index)}", people, seconds, report, *options, reads=400 if index else 2000
            )


def _load(node, postgres, people, report):
    report.heading("PostgreSQL with the memory index")
    batches = people.first_batches()
    tenths = [node.post_batches(itertools.islice(batches, -(people.size // -10_000)))[0] for _ in range(10)]
    report.add(OURS, "loading over HTTP: its slowest tenth", min(tenths), "/s")
    report.add(OURS, "loading over HTTP: its last tenth", tenths[-1], "/s")
    ((size,),) = execute(postgres.url(), "SELECT pg_total_relation_size('toprung.results')")
    report.add(OURS, "table and indexes, a result", size / people.size, "bytes")
    execute(postgres.url(), "VACUUM ANALYZE")  # or it would start by itself, in the middle of a measurement


def _rank_requests(people, query="", count=300_000):
    return [("GET", f"{BOARD}/players/{player}{query}", KEY, "") for player in people.anyone(count)]


def _memory_nodes(folder, node, postgres, people, seconds, report):
    workloads.measure(OURS, node, [node, postgres], folder, people, seconds, report)
    _cpu_a_request([node], postgres, people, seconds, report)
    with Toprung(folder / "second", "--database", postgres.url()) as second:
        report.heading("A second node with the memory index")
        report.add(OURS, "ready, from a checkpoint in the database", second.start_seconds, "s")
        _cpu_a_request([node, second], postgres, people, seconds, report)

        def delay(i):
            result = {"player_id": (player := f"probe{i}"), "match_id": i, "score": 1}
            node.client.post("/scores", json=result).raise_for_status()
            return streaming.seconds_until_ranked(second, player)

        report.add(OURS, "results that show on the other node", 300, "", spread([delay(i) for i in range(300)]))


def _cpu_a_request(nodes, postgres, people, seconds, report):
    """The clients are spread evenly over the nodes, and every server's time is counted."""
    name = "one node" if len(nodes) == 1 else f"{len(nodes)} nodes"
    requests = _rank_requests(people)
    bodies = [[batch(people.new_results(1000)) for _ in range(60 * seconds // len(nodes))] for _ in nodes]
    with ThreadPoolExecutor(len(nodes)) as pool:
        pin([*nodes, postgres], SERVER_CORE)
        began = cpu_seconds(*nodes, postgres)
        rate = sum(pool.map(lambda it: it.hammer(it.folder, requests, seconds)[0], nodes))
        report.add(OURS, f"{name}: CPU a rank", 1e6 * (cpu_seconds(*nodes, postgres) - began) / (rate * seconds), "us")
        pin([*nodes, postgres], SERVER_CORE, LOAD_CORE)
        before, began = [cpu_seconds(*nodes), cpu_seconds(postgres)], time.monotonic()
        list(pool.map(Toprung.post_batches, nodes, bodies))
        count = 1000 * sum(map(len, bodies))
        report.add(OURS, f"{name}: results in batches", count / (time.monotonic() - began), "/s")
        report.add(OURS, f"{name}: CPU a result, all nodes", 1e6 * (cpu_seconds(*nodes) - before[0]) / count, "us")
        report.add(OURS, f"{name}: CPU a result, PostgreSQL", 1e6 * (cpu_seconds(postgres) - before[1]) / count, "us")


def _ranks(people):
    return itertools.cycle([("GET", path, None, 1) for _, path, *_ in _rank_requests(people)])


def _redis(folder, database, postgres, people, seconds, report):
    with Redis(folder / "index") as redis:
        empty, options = memory(redis), (*database, "--redis", redis.url)
        with Toprung(folder / "api", *options, "--shards", 1) as node:
            report.heading("PostgreSQL with Redis, one shard; one process is API node and updater")
            position = node.client.get("/status").json()["position"]
            report.add(OURS, "building the index from the log", position / node.start_seconds, "/s")
            used = memory(redis) - empty
            report.add(
                OURS, "Redis memory a standing", used / (people.size + 3 * len(people.active)), "bytes", against=MEMORY
            )
            report.add(OURS, "Redis memory a player, with the periods", used / people.size, "bytes")
            workloads.measure(OURS, node, [node, redis, postgres], folder, people, seconds, report, scale=0.15)

            report.heading("PostgreSQL with Redis, 16 shards")
            began = time.monotonic()
            position = node.client.post("/index/rebuild?shards=16").raise_for_status().json()["position"]
            report.add(OURS, "rebuilding beside the live index", position / (time.monotonic() - began), "/s")
            while (
                execute(postgres.url(), "SELECT 1 FROM toprung.generations WHERE state = 'retired'")
                or redis.client.info("memory")["lazyfree_pending_objects"]
            ):
                time.sleep(1)
            _sixteen_shards(folder, node, [node, redis, postgres], people, seconds, report)
        with Kafka(folder / "kafka-for-redis") as broker:
            streaming.measure(folder, "Redis", options, broker, people, seconds, report, scale=0.15)


def _sixteen_shards(folder, node, servers, people, seconds, report):
    pin(servers, SERVER_CORE)
    deep = [("GET", f"{BOARD}/top?offset={people.size // 2 + i}", KEY, "") for i in range(20_000)]
    rates = {}
    for work, requests in [
        (RANK, _rank_requests(people)),
        ("one rank, approximate", _rank_requests(people, "?approximate=true")),
        ("rank with 5 neighbours each side", _rank_requests(people, "?around=5")),
        ("uncached page of 100, half-way down", deep),
    ]:
        rates[work], latency = node.hammer(folder, requests, seconds)
        report.add(OURS, work, rates[work], "/s", latency)
    half = "one rank, at half its top rate", _ranks, rates[RANK] / 2
    mixed.at_fixed_rates(node, people, [half], lambda elapsed: elapsed > 2 * seconds, report)
    pin(servers, SERVER_CORE, LOAD_CORE)
    rate, waits = node.post_batches([batch(people.new_results(1000)) for _ in range(30 * seconds)])
    report.add(OURS, RESULTS, rate, "/s", spread(waits))
