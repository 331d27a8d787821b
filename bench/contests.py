"""What a league, teams, a tournament and a subscore cost, each beside a plain board of one period."""

import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import psutil
from report import OURS

import toprung
from toprung import Result

SEASON = {"name": "round", "start": "2020-01-01T00:00:00Z", "end": "2100-01-01T00:00:00Z"}
TEAMS = 5000
BOARDS = {
    "plain": {},
    "league": {"league": {"divisions": ["bronze", "silver", "gold"], "period": "round"}},
    "subscore": {"subscore": {"order": "asc"}},
    "teams": {"teams": {"best": 10}},
    "tournament": {"seasons": [SEASON | {"tournament": {"max_attempts": 3, "max_entrants": 10**9}}]},
}


def _each_ms(call, inputs):
    began = time.perf_counter()
    for one in inputs:
        call(one)
    return 1000 * (time.perf_counter() - began) / len(inputs)


def _run(folder, people, kind, count):
    """In a process of its own, so that the memory is this board's."""
    with toprung.open(folder) as t:
        t.put_board("global", **{"periods": [], "seasons": [SEASON]} | BOARDS[kind])
        empty, seconds, figures = psutil.Process().memory_info().rss, 0, {}
        for step in (step[step < count] for step in people.steps() if step[0] < count):
            results = [
                Result(player, "m", score)
                for player, score in zip(people.ids(step), people.scores(step).tolist(), strict=True)
            ]
            for i, result in enumerate(results) if kind in ("subscore", "teams") else ():
                result.subscore, result.attributes = (
                    (i % 100, None) if kind == "subscore" else (None, {"team": i % TEAMS})
                )
            began = time.perf_counter()
            t.submit_many(results)
            while kind == "league" and t.group(results[-1].player_id).group is None:
                time.sleep(0.01)
            seconds += time.perf_counter() - began
        sample = [result.player_id for result in results[:2000]]
        del results
        memory = (psutil.Process().memory_info().rss - empty) / count
        figures["a standing with neighbours"] = _each_ms(lambda it: t.ranking().standing(it, around=5), sample)
        if kind == "league":
            figures["a group"] = _each_ms(t.group, sample)
        if kind == "teams":
            figures[f"the first top of {TEAMS:,} teams"] = _each_ms(t.ranking(teams=True).top, [10])
            figures["the next"] = _each_ms(t.ranking(teams=True).top, [10] * 1000)
        if kind in ("plain", "league"):
            figures["closing"] = _each_ms(t.periods().close, ["round"])
    shutil.rmtree(folder)
    return count / seconds, memory, figures


def measure(folder, people, report):
    for count, kinds in (people.size, ["league"]), (people.size // 10, ["subscore", "teams", "tournament"]):
        report.heading(f"Contests of {count:,} players, through the library")
        plain = None
        for kind in "plain", *kinds:
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                rate, memory, figures = process.submit(_run, folder / "contest", people, kind, count).result()
            plain = plain or (rate, memory)
            report.add(OURS, f"{kind}: results", rate, f"/s, {plain[0] / rate:.2f}x the time")
            if count == people.size:  # with fewer, the benchmark's own objects outweigh the board
                report.add(OURS, "  memory a player", memory, f"bytes, {memory / plain[1]:.2f}x")
            for work, milliseconds in figures.items():
                report.add(OURS, f"  {work}", milliseconds, "ms")
