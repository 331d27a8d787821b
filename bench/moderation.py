"""How soon a void, a ban or an erasure shows, for players with 10,000 results scattered through the log."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy as np
from population import batch
from report import OURS, spread
from workloads import BOARD

RESULTS, ROUNDS = 10_000, 5


def _scatter(server, people, players):
    """Over ten weeks, with other players' results between any two of one player's."""
    now = datetime.now(UTC)

    def result(player, i):
        at = (now - timedelta(minutes=10 * (RESULTS - i))).isoformat()
        return f'{{"player_id":"{player}","match_id":"{i}","score":{i + 1},"finished_at":"{at}"}}'

    def batches():
        for start in range(0, RESULTS, 25):
            crowd = people.new_results(25 * 35)
            turns = ([result(player, start + i) for player in players] + crowd[i::25] for i in range(25))
            yield batch([it for turn in turns for it in turn])

    server.post_batches(batches())


def _erase(server, players, score_of, report):
    shown, done = [], []
    with ThreadPoolExecutor(1) as pool:
        for player in players:
            began, reply = time.perf_counter(), pool.submit(server.client.delete, f"/players/{player}")
            while score_of(player) is not None:
                time.sleep(0.003)
            shown.append(time.perf_counter() - began)
            reply.result().raise_for_status()
            done.append(time.perf_counter() - began)
    for work, waits in ("an erasure, until it shows in ranks", shown), ("an erasure, until it is answered", done):
        report.add(OURS, work, 1000 * np.median(waits), "ms", spread(waits))


def measure(server, people, report):
    def score_of(player):
        return server.client.get(f"{BOARD}/players/{player}").json()["score"]

    def timed(work, request, score):
        """Each call answers only once it shows."""
        waits = []
        for player in players:
            began = time.perf_counter()
            server.client.request(*request(player)[:2], json=request(player)[2]).raise_for_status()
            waits.append(time.perf_counter() - began)
            assert score_of(player) == score
        report.add(OURS, work, 1000 * np.median(waits), "ms", spread(waits))

    report.heading(f"Moderating a player with {RESULTS:,} results")
    players = [f"busy-{time.time_ns()}-{i}" for i in range(ROUNDS)]
    _scatter(server, people, players)
    timed("a void", lambda it: ("POST", f"{BOARD}/voids", {"player_id": it, "match_id": RESULTS - 1}), RESULTS - 1)
    timed("a ban", lambda it: ("PUT", f"/bans/{it}", {}), None)
    timed("lifting it", lambda it: ("DELETE", f"/bans/{it}", {}), RESULTS - 1)
    _erase(server, players, score_of, report)
    began, crowd = time.perf_counter(), people.anyone(10_000)
    for path in "/bans", "/unbans":
        server.client.post(path, json={"player_ids": crowd}).raise_for_status()
    report.add(OURS, "ordinary players banned or unbanned, in bulk", 20_000 / (time.perf_counter() - began), "/s")
