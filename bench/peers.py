"""A bare Redis at its best, freshly loaded from its snapshot, and the hand-made service on top of it."""

import subprocess
import sys
from pathlib import Path

import workloads
from processes import SERVER_CORE, HttpServer, memory, on_load_core, pin
from report import BARE, HAND_MADE
from workloads import RANK, RANKS, RESULT, RESULTS, TOP

from testbed import redis

MEMORY, RESTART = "memory a player", "ready after kill -9"


class Redis(redis.Redis):
    def fill(self, keys, pairs):
        commands = "".join(f"ZADD {key} {score} {player}\r\n" for player, score in pairs for key in keys)
        subprocess.run(
            ["redis-cli", "-p", str(self.port), "--pipe"], input=commands.encode(), check=True, capture_output=True
        )


class HandMade(HttpServer):
    def command(self):
        where = "--working-dir", Path(__file__).parent, "--port", self.port
        return [sys.executable, "-m", "granian", "--interface", "asginl", *where, "handmade:app"]


def measure(folder, people, seconds, report):
    """Return Redis's answers for a sample of players, to check Toprung's against."""
    with Redis(folder / "redis") as server:
        report.heading("Bare Redis: one sorted set, no HTTP, no disk")
        empty = memory(server)
        for step in people.steps():
            server.fill(["all"], zip(people.ids(step), people.scores(step).tolist(), strict=True))
        report.add(BARE, MEMORY, (memory(server) - empty) / people.size, "bytes")
        server.client.save()
        server.kill()
        report.add(BARE, RESTART, server.start(), "s")
        sample = [
            (player, score, server.client.zcount("all", f"({score}", "+inf"), server.client.zcount("all", score, score))
            for player in people.anyone(200)
            for score in [int(server.client.zscore("all", player))]
        ]

        report.heading("Starlette and redis-py on that Redis")
        with HandMade(folder / "handmade", REDIS_PORT=str(server.port)) as service:
            workloads.measure(HAND_MADE, service, [server, service], folder, people, seconds, report, scale=0.3)
        server.client.flushall(asynchronous=True)
        _bare_rates(server, people, seconds, report)
    return sample


def _bare_rates(server, people, seconds, report):
    """redis-benchmark can only ask for numbered members, so these ids are as long but end in a number."""
    report.heading("Bare Redis, by redis-benchmark")
    stem = people.anyone(1)[0][:-12]
    for step in people.steps():
        server.fill(["all"], zip((f"{stem}{i:012}" for i in step.tolist()), people.scores(step).tolist(), strict=True))
    server.client.save()
    server.kill()
    server.start()
    pin([server], SERVER_CORE)
    member, pipelined = f"{stem}__rand_int__", ["-P", 100]
    for work, expected_rate, command in [
        (RANK, 60_000, ["zrevrank", "all", member]),
        (TOP, 25_000, ["zrevrange", "all", 0, 99, "withscores"]),
        (RANKS, 300_000, [*pipelined, "zrevrank", "all", member]),
        (RESULTS, 100_000, [*pipelined, "zadd", "all", "GT", "__rand_int__", member]),
        (RESULT, 50_000, ["zadd", "all", "GT", "__rand_int__", member]),
    ]:
        options = "-p", server.port, "-c", 64, "-r", people.size, "-n", expected_rate * seconds, "--csv"
        _, rate, _, _, p50, _, p99, most = (
            on_load_core("redis-benchmark", *options, *command).splitlines()[-1].split(",")
        )
        report.add(BARE, work, float(rate.strip('"')), "/s", [float(ms.strip('"')) / 1000 for ms in (p50, p99, most)])
