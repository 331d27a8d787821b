"""What 5,000 live streams cost the other reads, and how soon they show a change."""

import multiprocessing
import os
import resource
import select
import socket
import threading
import time
from contextlib import contextmanager

import numpy as np
from population import batch
from processes import KEY, LOAD_CORE, SERVER_CORE, pin
from report import OURS, spread
from workloads import BOARD

from testbed.daemon import until
from toprung.client import Client

WATCHERS = 5000
_TURNS, _SECONDS = 7, 3  # with and without streams in turn, as the machine's own speed drifts


def _watch(port, key, queries, pipe):
    """Read every stream, and on request tell when each was last sent anything and how often."""
    os.sched_setaffinity(0, [LOAD_CORE])
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    poll, lines, last, reads = select.epoll(), {}, {}, 0
    poll.register(pipe, select.EPOLLIN)
    for query in queries:
        line = socket.create_connection(("127.0.0.1", port))
        line.sendall(f"GET {BOARD}/stream?{query} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {key}\r\n\r\n".encode())
        lines[line.fileno()] = line
        poll.register(line, select.EPOLLIN)
    while True:
        for number, _ in poll.poll():
            if number not in lines:
                pipe.recv()
                pipe.send((list(last.values()), reads))
                last, reads = {}, 0
            elif len(lines[number].recv(1 << 16)) > 100:  # not a heartbeat
                last[number], reads = time.monotonic(), reads + 1


@contextmanager
def _watchers(server, queries):
    ours, theirs = multiprocessing.Pipe()
    (process := multiprocessing.Process(target=_watch, args=(server.port, KEY, queries, theirs))).start()
    try:
        until(lambda: server.client.get("/vitals").json()["streams"] == len(queries))
        yield lambda: (ours.send(None), ours.recv())[1]
    finally:
        process.kill()
        process.join()
        until(lambda: not server.client.get("/vitals").json()["streams"])


def _new_leader(server):
    body = {"player_id": f"leader-{time.time_ns()}", "match_id": "m", "score": time.time_ns() // 1000, "timeless": True}
    server.client.post("/scores", json=body).raise_for_status()


@contextmanager
def _play(server, people):
    """1,000 results a second, and a new leader every second."""
    bodies, is_over = [batch(people.new_results(100)) for _ in range(100)], threading.Event()

    def play():
        for tick, body in enumerate(bodies):
            server.client.post("/scores/batch", content=body).raise_for_status()
            if tick % 10 == 0:
                _new_leader(server)
            if is_over.wait(0.1):
                return

    (thread := threading.Thread(target=play)).start()
    yield
    is_over.set()
    thread.join()


def _delays(server, ask, count):
    delays = []
    for _ in range(5):
        time.sleep(2.5)
        ask()
        began = time.monotonic()
        _new_leader(server)
        time.sleep(1.5)
        times = ask()[0]
        assert len(times) == count
        delays += [moment - began for moment in times]
    return delays


def measure(server, people, report):
    report.heading("Live streams: one rank, beside 1,000 results and one new leader a second")
    reads = [("GET", f"{BOARD}/players/{player}", KEY, "") for player in people.anyone(100_000)]
    pin([server], SERVER_CORE)

    def read_rate():
        with _play(server, people):
            return server.hammer(server.data.parent, reads, _SECONDS)[0]

    for name, queries in {
        "10 on the top 100": ["n=100"] * 10,
        "5,000 on the top 100": ["n=100"] * WATCHERS,
        "5,000 on a player each": [f"player={player}" for player in people.anyone(WATCHERS)],
    }.items():
        ratios, events = [], 0
        for _ in range(_TURNS):
            alone = read_rate()
            with _watchers(server, queries) as ask:
                ask()
                ratios.append(read_rate() / alone)
                events += ask()[1] / len(queries)
        with _watchers(server, queries) as ask:
            delays = _delays(server, ask, len(queries))
        report.add(OURS, f"{name}: read rate lost", 100 - 100 * np.median(ratios), "%")
        report.add(OURS, "  events a stream meanwhile", events / (_TURNS * _SECONDS), "a second")
        report.add(OURS, "  a lone change, from its request", 1000 * np.median(delays), "ms", spread(delays))
    pin([server], SERVER_CORE, LOAD_CORE)


def python_client(server, people, report):
    report.heading("The Python client, one thread")
    with Client(server.url, KEY) as client:
        ranking, players = client.ranking(), people.anyone(200_000)
        results = [{"player_id": player, "match_id": time.time_ns(), "score": 1} for player in players]
        for work, rows, call in [
            ("standing(), one call each", 3000, lambda: [ranking.standing(player) for player in players[:3000]]),
            ("ranks()", len(players), lambda: ranking.ranks(players)),
            ("submit_many()", len(results), lambda: client.submit_many(results)),
        ]:
            began = time.perf_counter()
            call()
            report.add(OURS, work, rows / (time.perf_counter() - began), "/s")
