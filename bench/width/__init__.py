"""Every endpoint, command and client call, timed one at a time on each set-up, in a small game and a large one.

It finds the calls whose cost grows with the game. The run fails if a route, command or call has no row.
"""

import statistics
import time
from collections import defaultdict
from contextlib import ExitStack

from population import Population
from processes import Toprung

from testbed.postgres import Postgres
from testbed.redis import Redis
from width import calls, commands, endpoints
from width.game import Game

SETUPS = "embedded", "postgres", "redis"
_SMALL = 10_000
_ROUNDS = {endpoints: 5, calls: 3, commands: 1}


class Stopwatch:
    def __init__(self):
        self.seconds = defaultdict(list)  # by row

    def __call__(self, row, function, *args, **more):
        began = time.perf_counter()
        answer = function(*args, **more)
        self.seconds[row].append(time.perf_counter() - began)
        return answer


def measure(folder, people, setups, report):
    for setup in setups:
        small = _time_all(folder / f"{setup}-small", setup, Population(_SMALL, *people.arguments[1:]), times=1)
        large = _time_all(folder / f"{setup}-large", setup, people, times=10)
        report.heading(f"{setup}: ms among {_SMALL:,} players; among {people.size:,}, asking ten times as much")
        for row in small:
            print(f"  {row:76} {1000 * small[row]:9,.1f} {1000 * large[row]:10,.1f} {large[row] / small[row]:7.1f}x")


def _time_all(folder, setup, people, times):
    """The median of each row."""
    folder.mkdir()
    with ExitStack() as running:
        options, watch = [], Stopwatch()
        if setup != "embedded":
            options += "--database", running.enter_context(Postgres(folder, shared_buffers="1GB")).url()
        if setup == "redis":
            options += "--redis", running.enter_context(Redis(folder / "redis")).url
        game = Game(running.enter_context(Toprung(folder, *options)), people, times)
        for part, rounds in _ROUNDS.items():
            for _ in range(rounds):
                part.quick(game, watch)
        for part in _ROUNDS:
            part.whole_game(game, watch)
            missing = set(part.every_row()) - {row.partition(",")[0] for row in watch.seconds}
            assert not missing, f"not timed: {sorted(missing)}"
    return {row: statistics.median(seconds) for row, seconds in watch.seconds.items()}
