"""Toprung holding the whole population: loading, memory, restart, rates, and the library on the same data."""

import os
import time
from itertools import islice

import workloads
from peers import MEMORY, RESTART
from processes import KEY, memory
from report import OURS
from workloads import BOARD, RANKS

import toprung


def load_and_restart(server, people, sample, report):
    report.heading("Toprung: everyone in the all-time ranking, and a fifth of them in the day, week and month too")
    empty, began, batches = memory(server), time.monotonic(), people.first_batches()
    tenths = [server.post_batches(islice(batches, -(people.size // -10_000)))[0] for _ in range(10)]
    report.add(OURS, "time to load over HTTP", time.monotonic() - began, "s")
    report.add(OURS, "  its first tenth", tenths[0], "/s")
    report.add(OURS, "  its last tenth", tenths[-1], "/s")
    report.add(OURS, "memory in all", memory(server) / 1e9, "GB")
    report.add(OURS, f"{MEMORY}, with those periods", (memory(server) - empty) / people.size, "bytes", against=MEMORY)
    report.add(OURS, "log on disk, a result", (server.data / "log.sqlite").stat().st_size / people.size, "bytes")
    server.kill()
    report.add(OURS, RESTART, server.start(), "s")
    report.add(OURS, "memory after that", memory(server) / 1e9, "GB")

    check(server, people, sample)


def check(server, people, sample):
    totals = [server.client.get(f"{BOARD}/top?period={period}").json()["total"] for period in ("all", "monthly")]
    assert totals == [people.size, len(people.active)], totals
    for player, score, better, tied in sample:
        me = server.client.get(f"{BOARD}/players/{player}").json()
        assert me["score"] == score and better < me["rank"] <= better + tied, (me, score, better, tied)
    print(f"  {len(sample)} sampled ranks and scores are right")


def rates(server, people, seconds, report):
    report.heading("Toprung over HTTP, with credentials, every result synced to disk")
    folder = server.data.parent
    workloads.measure(OURS, server, [server], folder, people, seconds, report)
    for name, offset in ("near the top", 100), ("half-way down", people.size // 2):
        pages = (("GET", f"{BOARD}/top?offset={offset + i}", KEY, "") for i in range(100_000))
        rate, latency = server.hammer(folder, pages, seconds)
        report.add(OURS, f"uncached page of 100, {name}", rate, "/s", latency)


def library(data, people, report):
    report.heading("The library, one thread; compared with pipelined Redis")
    with toprung.open(data) as t:
        ranking, players = t.ranking(), people.anyone(1_000_000)
        batches = [players[start : start + 1000] for start in range(0, len(players), 1000)]
        for work, call, inputs, each, against in [
            ("rank(), one call each", ranking.rank, players, 1, RANKS),
            ("ranks(), in batches of 1,000", ranking.ranks, batches, 1000, RANKS),
            (
                "submit(), one sync each",
                lambda p: t.submit(p, 1, match_id=os.urandom(16).hex()),
                players[:2000],
                1,
                None,
            ),
        ]:
            began = time.perf_counter()
            for one in inputs:
                call(one)
            report.add(OURS, work, each * len(inputs) / (time.perf_counter() - began), "/s", against=against)
