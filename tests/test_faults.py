"""Kill each part of a running installation under load, then compare every node with the oracle."""

import json
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta

import httpx
import oracle
import pytest
from support import Server, unique

import toprung
from testbed.daemon import until
from testbed.postgres import Postgres
from testbed.redis import Cluster

pytestmark = pytest.mark.servers
BOARD = toprung.Board("b", operator="sum", periods=("all", "daily"), grace_seconds=None)


class Load:
    """Game servers that send each result until it is acknowledged, and a player who checks what they are told."""

    def __init__(self, nodes, kafka, topic):
        self.nodes, self.sent, self.reads, self.stop = nodes, [], 0, threading.Event()
        self._producer, self._topic = kafka.producer(), topic
        nodes[0].call("PUT", "/leaderboards/b", {"operator": "sum", "periods": BOARD.periods, "grace_seconds": None})
        # These never move: 40 players far ahead of all the rest.
        self._send([self._result(f"top{i}", 10**12 - i) for i in range(40)], wait=True)
        for node in nodes:
            until(lambda node=node: node.request("GET", "/leaderboards/b/top").json().get("total") == 40)

    def _result(self, player, score):
        at = datetime(2026, 5, 5, tzinfo=UTC) + timedelta(seconds=random.randrange(200_000))
        return {"leaderboard": "b", "player_id": player, "match_id": unique(), "score": score, "finished_at": at}

    def _results(self):
        return [self._result(f"p{random.randrange(500)}", random.randrange(-5, 20)) for _ in range(20)]

    def _ask(self, *args, **query):
        """The answer, or None if the node is down or says 503."""
        with suppress(httpx.TransportError):
            reply = random.choice(self.nodes).request(*args, **query)
            assert reply.is_success or reply.status_code == 503, reply.text
            return reply.json() if reply.is_success else None

    def _send(self, results, wait=False):
        body = json.dumps({"results": results}, default=str)
        until(lambda: self._ask("POST", "/scores/batch", body, wait=wait))
        self.sent += results

    def over_http(self):
        while not self.stop.wait(0.01):
            self._send(self._results())

    def over_kafka(self):
        while not self.stop.wait(0.02):
            for result in (results := self._results()):
                self._producer.produce(self._topic, json.dumps(result, default=str))
            self.sent += results
        assert self._producer.flush(60) == 0

    def read(self):
        while not self.stop.wait(0.005):
            if me := self._ask("GET", f"/leaderboards/b/players/top{(place := random.randrange(40))}", around=1):
                assert (me["rank"], me["score"]) == (place + 1, 10**12 - place)
                self.reads += 1

    def goes_on(self):
        """Wait until new results have become readable on every node that runs."""
        running = [node for node in self.nodes if node.pids()]
        until(lambda: all(node.status("/readyz") == 200 for node in running))
        goal = max(node.call("GET", "/status")["position"] for node in running) + 300
        until(lambda: all(node.call("GET", "/status")["index"]["position"] > goal for node in running))

    def check(self):
        assert self.reads > 20
        right = oracle.rankings(BOARD, self.sent)
        for node in self.nodes:
            until(
                lambda node=node: (
                    (s := node.call("GET", "/status"))["kafka"]["lag"] == 0 and s["position"] == s["index"]["position"]
                )
            )
            for (period, _), ranked in right.items():
                entries = node.call("GET", "/leaderboards/b/top", n=1000, period=period)["entries"]
                rows = [
                    (e["rank"], e["player_id"], e["score"], datetime.fromisoformat(e["achieved_at"])) for e in entries
                ]
                assert rows == ranked
            assert node.call("GET", "/status")["set_aside"] == 0
            assert node.call("POST", "/index/verify")["agrees"]
            assert "Traceback" not in node.output.read_text()


def run_faults(nodes, kafka, topic, faults):
    load = Load(nodes, kafka, topic)
    with ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(work) for work in (load.over_http, load.over_http, load.over_kafka, load.read)]
        try:
            load.goes_on()
            for fault in faults:
                fault(load)
                load.goes_on()
        finally:
            load.stop.set()
    for client in clients:
        client.result()
    load.check()


def restart(server, while_down=lambda load: None):
    def fault(load):
        server.kill()
        while_down(load)
        server.start()

    return fault


def writes_are_refused(load):
    reply = load.nodes[0].request("POST", "/scores", {"player_id": "a", "match_id": 1, "score": 1})
    assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
    assert "127.0.0.1" not in reply.text


def start_nodes(stack, folder, services, *options):
    brief = "--kafka-option=session.timeout.ms=6000"
    return [
        stack.enter_context(Server(folder / str(i), brief, *own, services=services)) for i, own in enumerate(options)
    ]


def test_memory_nodes_outlive_a_node_the_database_and_the_broker(tmp_path, kafka):
    with ExitStack() as stack:
        postgres, topic = stack.enter_context(Postgres()), kafka.new_topic()
        services = {"database": postgres.url(), "kafka": kafka.address, "topic": topic}
        nodes = start_nodes(stack, tmp_path, services, [], [])
        faults = restart(nodes[0], Load.goes_on), restart(postgres, writes_are_refused), restart(kafka)
        run_faults(nodes, kafka, topic, faults)


def test_a_cluster_outlives_its_updater_an_api_node_a_master_and_the_database(tmp_path, kafka):
    with ExitStack() as stack:
        postgres, topic = stack.enter_context(Postgres()), kafka.new_topic()
        cluster = stack.enter_context(Cluster(tmp_path / "cluster"))
        services = {
            "database": postgres.url(),
            "redis": cluster.url,
            "shards": 6,
            "kafka": kafka.address,
            "topic": topic,
        }
        *updaters, api = nodes = start_nodes(stack, tmp_path, services, [], [], ["--no-updater"])

        def updater():
            until(lambda: sum(node.call("GET", "/status")["index"]["is_updater"] for node in updaters) == 1)
            return next(node for node in updaters if node.call("GET", "/status")["index"]["is_updater"])

        def kill_the_updater(load):
            restart(updater(), Load.goes_on)(load)

        def pause_the_updater_past_its_lease(load):
            paused = updater()
            other = next(node for node in updaters if node is not paused)
            paused.signal(signal.SIGSTOP)
            until(lambda: other.call("GET", "/status")["index"]["is_updater"])
            paused.signal(signal.SIGCONT)

        def fail_over_to_a_stale_replica(load):
            master = cluster.masters()[-1]
            master.client.execute_command("ACL", "SETUSER", "default", "-psync", "-sync")
            master.client.client_kill_filter(_type="replica")
            load.goes_on()
            restart(master, Load.goes_on)(load)

        faults = kill_the_updater, pause_the_updater_past_its_lease, restart(api), fail_over_to_a_stale_replica
        run_faults(nodes, kafka, topic, [*faults, restart(postgres, writes_are_refused)])
        assert not api.call("GET", "/status")["index"]["is_updater"]


def test_a_node_that_is_cut_off_stops_answering(tmp_path, monkeypatch):
    monkeypatch.setattr(toprung.model.limits, "STALE_SECONDS", 0.5)

    def can_read():
        with suppress(toprung.Unavailable):
            return t.ranking().top()

    with Postgres() as postgres, toprung.open(database=postgres.url()) as t:
        postgres.kill()
        until(lambda: not can_read(), seconds=5)
        postgres.start()
        until(can_read, seconds=5)
        assert t.submit("a", 1, match_id=1).status == "accepted"
