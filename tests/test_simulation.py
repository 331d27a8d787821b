"""SEEDS=0:10000 runs that range of seeds, and SEEDS=71 one of them."""

import gc
import os
from functools import partial
from itertools import count, takewhile

import pytest
from simulation.world import simulate, world_of

from toprung import ToprungError
from toprung.engine import recount, validity
from toprung.engine.live import LiveBoard
from toprung.engine.trust.gate import Gate
from toprung.engine.trust.scrubber import Scrubber
from toprung.index.memory import MemoryIndex
from toprung.log.records import Mark
from toprung.log.sqlite import database
from toprung.log.sqlite.log import SqliteLog
from toprung.log.sqlite.receipts import Receipts


@pytest.fixture(scope="module", autouse=True)
def _quick_collections():
    gc.freeze()
    yield
    gc.unfreeze()


def seeds():
    first, _, stop = os.environ.get("SEEDS", "0:50").partition(":")
    return range(int(first), int(stop or int(first) + 1))


@pytest.mark.parametrize("seed", seeds())
def test_every_view_agrees_with_the_oracle(seed):
    simulate(seed)


def test_a_seed_replays_its_run(capsys):
    first, second = [(simulate(0).results, capsys.readouterr().out) for _ in range(2)]
    assert first == second
    assert "crashed" in first[1]


def test_a_duplicate_is_durable_wherever_a_kill_fell(monkeypatch):
    """Random steps seldom have a kill, a retry and a power cut with no write between them."""

    def after_kill_and_cut(seed, steps):
        with world_of(0) as world:
            disk, host = world.disk, world.host
            host.start()
            disk.fail_after(steps, 0, is_power_cut=False)
            host.t.submit("a", 1, match_id="m")
            if not disk.has_failed:
                return None
            world.come_down()
            host.start()
            status = host.t.submit("a", 1, match_id="m").status
            disk.fail_after(0, seed, is_power_cut=True)
            disk.fail_now()
            world.come_down()
            host.start()
            return status, host.t.ranking().top().total

    def outcomes():
        return {it for seed in range(3) for it in takewhile(bool, map(partial(after_kill_and_cut, seed), count()))}

    assert outcomes() == {("accepted", 1), ("duplicate", 1)}
    monkeypatch.setattr(database.Database, "_sync_what_was_left", lambda self: None)
    assert ("duplicate", 0) in outcomes()


def syncing(level):
    return database, "_PRAGMAS", (*database._PRAGMAS, f"synchronous = {level}")


BUGS = {
    "commits are never synced": syncing("OFF"),
    "commits are synced late": syncing("NORMAL"),
    "a restart forgets old receipts": (Receipts, "_since", lambda self, time: self.generations[-1:]),
    "a checkpoint loses the writes made meanwhile": (MemoryIndex, "start_journal", lambda self: None),
    "a replay counts banned players": (validity, "on_arrival", lambda log, batch: batch),
    "a reissue counts void results": (validity, "as_of", lambda log, batch, board, position: batch),
    "a frozen period takes results": (LiveBoard, "is_fed", lambda self, key: key in ("all", *self.ledger.periods)),
    "a ban misses the rankings": (recount, "_nowhere", lambda live, players: {}),
    "an erased result can be sent again": (Gate, "lets_in", lambda self, row: True),
    "final standings keep erased ids": (Scrubber, "_anonymise", lambda self, address, player: None),
    "arrival times follow the clock back": (
        SqliteLog,
        "_reach",
        lambda self, mark: setattr(self, "mark", Mark(mark.position, 0)),
    ),
}


# Where to begin looking for those that take many seeds, to keep the suite quick.
LUCKY = {
    "a checkpoint loses the writes made meanwhile": 17,
    "a frozen period takes results": 59,
    "final standings keep erased ids": 20,
    "arrival times follow the clock back": 41,
}


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught(bug, monkeypatch):
    monkeypatch.setattr(*BUGS[bug])
    with pytest.raises((AssertionError, ToprungError)):
        for seed in range(LUCKY.get(bug, 0), 400):
            simulate(seed)
