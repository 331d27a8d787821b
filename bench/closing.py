"""Closing a day in which everyone played, while reads go on; and reads of its final standings."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import mixed
from population import batch
from processes import KEY, LOAD_CORE, SERVER_CORE, Toprung, memory, pin
from report import OURS, spread

import toprung

PATH = "/leaderboards/day"


def _reads(people):
    paths = [f"{PATH}/players/{player}?around=5" for player in people.anyone(200_000)]
    return itertools.cycle([("GET", path, None, 1) for path in paths])


def measure(folder, people, seconds, report, *options, reads=2000):
    with Toprung(folder, *options) as server:
        report.heading(f"Closing a day of {people.size:,} players, beside {reads:,} reads/s of it")
        # A season, so that midnight cannot fall within the run.
        day = {"name": "day", "start": "2020-01-01T00:00:00Z", "end": "2999-01-01T00:00:00Z"}
        server.client.put(PATH, json={"periods": [], "seasons": [day]}).raise_for_status()
        server.post_batches(batch(results) for results in people.everyone(',"leaderboard":"day"}'))
        sample = people.anyone(1000)
        before = server.client.post(f"{PATH}/ranks", json={"player_ids": sample}).json()

        def close():
            time.sleep(6)  # the readers start after five
            began = time.monotonic()
            assert server.client.post(f"{PATH}/periods/day/close").json()["total"] == people.size
            return time.monotonic() - began

        with ThreadPoolExecutor(1) as pool:
            closing, sizes = pool.submit(close), []

            def is_over(elapsed):
                sizes.append(memory(server, "Pss_Anon") if int(elapsed * 5) % 10 == 0 else 0)
                return closing.done()

            least = memory(server, "Pss_Anon")
            mixed.at_fixed_rates(server, people, [("reads with neighbours", _reads, reads)], is_over, report)
        report.add(OURS, "time to close", closing.result(), "s")
        report.add(OURS, "memory added at the peak", (max(sizes) - least) / 1e6, "MB")
        assert server.client.post(f"{PATH}/ranks", json={"player_ids": sample}).json() == before

        pin([server], SERVER_CORE)
        ranks = [("GET", f"{PATH}/players/{player}?period=day", KEY, "") for player in people.anyone(100_000)]
        for work, connections in ("a closed rank, one at a time", 1), ("a closed rank", 64):
            rate, latency = server.hammer(folder, ranks, seconds, connections)
            report.add(OURS, work, rate, "/s", latency)
        pin([server], SERVER_CORE, LOAD_CORE)
        began = time.monotonic()
        server.client.post(f"{PATH}/periods/day/reissue").raise_for_status()
        report.add(OURS, "time to reissue", time.monotonic() - began, "s")
    if not options:
        _library(server.data, people, report)


def _library(data, people, report):
    with toprung.open(data) as t:
        ranking, waits = t.ranking("day"), []
        for player in people.anyone(20_000):
            began = time.perf_counter()
            ranking.rank(player)
            waits.append(time.perf_counter() - began)
        report.add(OURS, "a closed rank in the library", len(waits) / sum(waits), "/s", spread(waits))
