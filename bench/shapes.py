"""Boards of unusual shapes, through the library, each in a new process and directory."""

import multiprocessing
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from population import Population
from processes import Toprung
from report import OURS

import toprung
from toprung import Result

MILLION = 1_000_000
people = Population(MILLION)


def _results(indexes, salt=0, **more):
    scores = people.scores(np.arange(len(indexes)) + salt * MILLION).tolist()
    pairs = enumerate(zip(people.ids(indexes), scores, strict=True))
    return [Result(player, f"{salt}-{i:030}", score, **more) for i, (player, score) in pairs]


def _rate(t, results, status="accepted"):
    began = time.perf_counter()
    assert {outcome.status for outcome in t.submit_many(results)} == {status}
    return len(results) / (time.perf_counter() - began)


def _milliseconds(call, times=200):
    began = time.perf_counter()
    for _ in range(times):
        call()
    return (time.perf_counter() - began) / times * 1000


def _counter(file, name):
    return int(re.search(rf"{name}:\s+(\d+)", Path("/proc/self", file).read_text())[1])


def plain(t):
    yield "1M new players, four periods", _rate(t, first := _results(np.arange(MILLION))), "/s"
    yield "  their next results", _rate(t, _results(np.random.default_rng().permutation(MILLION), 1)), "/s"
    yield "  a replay of 1M duplicates", _rate(t, first, "duplicate"), "/s"
    t.checkpoint()
    written = _counter("io", "write_bytes")
    _rate(t, _results(np.arange(100_000), 2))  # too few for the next checkpoint
    yield "  written to the log, a result", (_counter("io", "write_bytes") - written) / 100_000, "bytes"
    for count in 100, 10_000:
        t.set_friends("me", people.anyone(count))
        yield f"  board of {count:,} friends", _milliseconds(t.ranking(friends_of="me").top), "ms"


def sums(t):
    t.put_board("global", operator="sum")
    _rate(t, _results(np.arange(MILLION)))
    yield (
        "sum board: each result moves four standings",
        _rate(t, _results(np.random.default_rng().permutation(MILLION), 1)),
        "/s",
    )


def segments(t):
    t.put_board("global", segments=["country"])
    results = _results(np.arange(MILLION))
    for i, result in enumerate(results):
        result.attributes = {"country": str(i % 200)}
    yield "200 segments: eight rankings a result", _rate(t, results), "/s"
    yield "  top 100 of one", _milliseconds(t.ranking(segment="country:7").top), "ms"


def tie(t):
    results = [Result(player, "m", 1, finished_at="2026-01-01T00:00:00Z") for player in people.ids(np.arange(MILLION))]
    yield "a million-way tie in score and time", _rate(t, results), "/s"
    players = iter(people.anyone(10_000))
    yield "  rank and neighbours", _milliseconds(lambda: t.ranking().standing(next(players), around=5), 10_000), "ms"


def one_player(t):
    results = _results(np.zeros(MILLION, int))
    yield "one player with 1M results", _rate(t, results), "/s"
    yield "  retry of the first", _milliseconds(lambda: t.submit_many(results[:1])), "ms"
    yield "  100 of their history", _milliseconds(lambda: t.history(results[0].player_id)), "ms"


def small_boards(t):
    before, began = _counter("smaps_rollup", "Pss"), time.perf_counter()
    for board in range(100_000):
        t.put_board(f"b{board}")
    yield "100,000 boards of 50: made, one sync each", 100_000 / (time.perf_counter() - began), "/s"
    rates = []
    for start in range(0, 100_000, 200):
        results = _results(np.random.default_rng().choice(MILLION, 10_000, replace=False))
        for i, result in enumerate(results):
            result.leaderboard = f"b{start + i // 50}"
        rates.append(_rate(t, results))
    yield "  filled", len(rates) / sum(1 / rate for rate in rates), "/s"
    yield "  all memory, a ranking", (_counter("smaps_rollup", "Pss") - before) * 1024 / 400_000, "bytes"
    yield "  top of one", _milliseconds(t.ranking("b777").top), "ms"
    yield "  one player across 500 of them", _milliseconds(lambda: t.standings("nobody")), "ms"


def _run(shape, folder):
    with tempfile.TemporaryDirectory(dir=folder) as data, toprung.open(data) as t:
        return list(shape(t))


def measure(folder, report):
    report.heading("Other shapes, through the library")
    for shape in plain, sums, segments, tie, one_player, small_boards:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            for figure in pool.submit(_run, shape, folder).result():
                report.add(OURS, *figure)
    report.heading("Starting an empty server")
    for work in "the first time ever, compiling", "from then on":
        with Toprung(folder / "empty", XDG_CACHE_HOME=str(folder / "cache")) as server:
            report.add(OURS, work, server.start_seconds, "s")
