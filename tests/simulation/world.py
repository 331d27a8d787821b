"""One seed's run. It prints each step, so that a failure shows how it came about.

A call during which the disk fails is unanswered. After the restart, its results may count or not, and the history says
which; any other change is sent again, as the manual advises.
"""

import random
import tempfile
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from unittest.mock import patch

from test_oracle import PLAYERS

from simulation import checks
from simulation.disk import Disk
from simulation.host import CLOSE, FOLLOW, ISSUE, TIDY, Host
from simulation.model import Model, identity
from toprung.native.frames import FrameWriter

BOARDS, STEPS = ["a", "b"], 24
QUICK = {"play": 6, "retry": 4, "void": 2, "ban": 1, "unban": 1, "befriend": 1}  # these can come amid longer work
SLOW = {
    "erase": 1, "configure": 1, "close": 1, "reissue": 2, "do_chores": 3, "checkpoint": 2, "rebuild": 0.3,
    "step_clock": 3, "restart": 1, "crash": 1, "check": 2,
}  # fmt: skip
CLOCK_STEPS = [timedelta(hours=hours) for hours in (-30, -1, -0.001, 0.001, 0.1, 1, 13, 13, 47, 200)]


class Crash(Exception):
    pass


def simulate(seed):
    """Return the model as it ends."""
    with world_of(seed) as world:
        world.run()
    return world.model


@contextmanager
def world_of(seed):
    rng = random.Random(seed)
    with (
        tempfile.TemporaryDirectory() as folder,
        Disk(Path(folder)).watching() as disk,
        Host(Path(folder), rng).in_charge() as host,
    ):
        yield World(rng, disk, host)


class World:
    def __init__(self, rng, disk, host):
        self.rng, self.disk, self.host, self.model = rng, disk, host, Model()
        self.players, self.sent = rng.sample(PLAYERS, rng.choice([3, 8, 14])), []
        self.weights = {act: weight * rng.choice([0.2, 1, 1, 2]) for act, weight in (QUICK | SLOW).items()}
        self.latest = host.now  # no result has arrived later
        self._settle = None  # what to do about the call that is under way, should it go unanswered
        self._asked = None  # the period that an admin is closing or reissuing

    @property
    def t(self):
        return self.host.t

    def run(self):
        self._survive(self._start)
        for board in BOARDS:
            self._survive(partial(self._make_board, board))
        for _ in range(STEPS):
            self._survive(partial(self._act, self.weights))
        self._survive(self.do_chores, risk=0)
        for board in BOARDS:
            checks.check_board(self.rng, self.t, self.model, board, self.players)
            checks.check_histories(self.t, self.model, board, self.players)

    def _act(self, acts):
        (act,) = self.rng.choices(list(acts), [self.weights[act] for act in acts])
        print(act)
        getattr(self, act)()

    def _meanwhile(self, chance):
        self._check_alive()
        if self.rng.random() < chance:
            self._act(QUICK)

    # Crashes

    def _survive(self, work, risk=0.08):
        while True:
            if self.rng.random() < risk:
                self._doom(self.rng.randrange(self.rng.choice([8, 20, 100])))
            try:
                work()
                return self._check_alive()
            except Crash:
                print("crashed")
                self.come_down()
                work, risk = self._start, 0.2

    def come_down(self):
        self.host.stop()
        self.disk.restore()

    def _doom(self, steps):
        is_power_cut = self.rng.random() < 0.6
        print("power cut" if is_power_cut else "kill", "in", steps)
        self.disk.fail_after(steps, self.rng.random(), is_power_cut)

    def _check_alive(self):
        if self.disk.has_failed:
            raise Crash

    def _start(self):
        self.host.start()
        self._check_alive()
        if settle := self._settle:
            settle()
        self._settle = None
        self._note_closings()

    def _change(self, call, note):
        """Make a call until it is answered, and `note` the answer in the model."""
        self._settle = partial(self._change, call, note)
        answer = call()
        self._check_alive()
        self._settle = None
        note(answer)

    def crash(self):
        self._doom(0)
        self.disk.fail_now()

    def restart(self):
        self.host.stop()
        self._check_alive()
        self._start()

    def step_clock(self):
        self.host.now += self.rng.choice(CLOCK_STEPS)
        self.latest = max(self.latest, self.host.now)
        print(self.host.now)

    # Results

    def play(self):
        rng, match, batch = self.rng, f"m{len(self.sent)}", []
        for _ in range(rng.choice([1, 4, 16])):
            result = {
                "leaderboard": rng.choice(BOARDS),
                "player_id": rng.choice(self.players),
                "match_id": match + rng.choice("xyz"),
                "score": rng.choice([-2, 0, 0, 1, 1, 2, 5, 2**53 + 1, 2**55]),
                "timeless": rng.random() < 0.1,
                "attributes": {name: rng.choice(values) for name, values in checks.SEGMENTS.items()},
            }
            if rng.random() < 0.7:
                result["finished_at"] = self.host.now - timedelta(minutes=rng.choice([-6, -5, 0, 0, 1, 60, 1500]))
            batch.append(result)
        self.sent += (batch := list({identity(result): result for result in batch}.values()))
        self._submit(batch + self._again(batch, rng.choice([0, 0, 2])))

    def retry(self):
        if known := list(filter(self._may_be_retried, self.sent[-self.rng.choice([4, 1000]) :])):
            self._submit(self._again(known, self.rng.choice([1, 12])))

    def _again(self, results, count):
        return [it | {"score": 3} if self.rng.random() < 0.15 else it for it in self.rng.choices(results, k=count)]

    def _may_be_retried(self, result):
        stored = self.model.results.get(identity(result))
        is_for_ever = result["timeless"] or "finished_at" in result
        return is_for_ever or not stored or self.latest - stored["finished_at"] < timedelta(hours=47.99)

    def _submit(self, batch):
        self._settle = partial(self._note_unanswered, batch)
        outcomes = self.t.submit_many(batch)
        self._check_alive()
        self._settle = None
        for result, outcome in zip(batch, outcomes, strict=True):
            assert outcome.status == self.model.status_of(result, self.host.now), result
            if outcome.status == "accepted":
                stored = result if "finished_at" in result else self._as_stored(result)
                assert sorted(outcome.late_for or ()) == sorted(self.model.add(stored)), result

    def _note_unanswered(self, batch):
        for result in batch:
            if self.model.status_of(result, self.host.now) == "accepted" and (stored := self._as_stored(result)):
                self.model.add(stored)

    def _as_stored(self, result):
        """With its time of arrival, if it has no other; or None if it is not stored."""
        for past in self.t.history(result["player_id"], result["leaderboard"]).results:
            if past.match_id == result["match_id"]:
                assert self.host.now <= past.received_at < self.latest + timedelta(seconds=1)
                return {"finished_at": past.received_at} | result
        return None

    # Moderation

    def void(self):
        if results := self.model.results:
            board, player, match = self.rng.choice(list(results))
            since = results[board, player, match]["finished_at"]
            if self.rng.random() < 0.5:
                conditions, names = {"player_id": player, "match_id": match}, [(board, player, match)]
            else:
                conditions = {"since": since, "until": (until := since + timedelta(seconds=1))}
                names = [
                    name for name, it in results.items() if name[0] == board and since <= it["finished_at"] < until
                ]
            self._change(lambda: self.t.voids.create(board, **conditions), lambda _: self.model.voids.update(names))

    def ban(self):
        player, where = self.rng.choice(self.players), self.rng.choice([None, *BOARDS])
        self._change(lambda: self.t.bans.add(player, leaderboard=where), lambda _: self.model.bans.add((player, where)))

    def unban(self):
        if bans := self.model.bans:
            player, where = self.rng.choice(sorted(bans, key=str))
            lifted = [ban for ban in bans if ban[0] == player and where in (None, ban[1])]
            self._change(lambda: self.t.bans.lift(player, leaderboard=where), lambda _: bans.difference_update(lifted))

    def erase(self):
        player = self.rng.choice(self.players)
        self._change(lambda: self.t.privacy.erase(player), lambda _: self.model.erase(player, self.host.now))

    def befriend(self):
        me, *friends = self.rng.sample(self.players, len(self.players) * 2 // 3)
        self._change(lambda: self.t.set_friends(me, friends), lambda _: self.model.friends.update({me: friends}))

    # Boards and periods

    def _make_board(self, board):
        choices = {
            "operator": ["best", "sum", "sum", "latest"],
            "order": ["desc", "asc"],
            "timezone": ["UTC", "America/St_Johns"],
            "periods": [["all", "daily"], ["all", "daily", "weekly"], ["all", "weekly", "monthly"]],
            "grace_seconds": [None, 0, 600],
            "max_score": [2**54],
            "anomalies": ["off"],  # what the watch reads depends on how fast the machine is
        }
        self.configure(board, choices)

    def configure(self, board=None, more=()):
        board = board or self.rng.choice(BOARDS)
        choices = {"ties": ["first", "last"], "numbering": ["ordinal", "competition"], "segments": [[], ["country"]]}
        settings = {name: self.rng.choice(values) for name, values in (choices | dict(more)).items()}
        self._change(lambda: self.t.put_board(board, **settings), partial(self.model.boards.__setitem__, board))

    def close(self):
        if keys := [(board, key) for board in BOARDS for key in sorted(self.model.periods[board] - {"all"})]:
            board, key = self.rng.choice(keys)
            if self.t.periods(board).get(key).starts_at <= self.host.now:
                self._ask("close", board, key, len(self.model.finals[board, key]) or 1)

    def reissue(self):
        if closed := sorted(name for name, revisions in self.model.finals.items() if revisions):
            board, key = self.rng.choice(closed)
            self._ask("reissue", board, key, len(self.model.finals[board, key]) + 1)

    def _ask(self, verb, board, key, revision):
        self._asked = board, key, revision
        period = getattr(self.t.periods(board), verb)(key)
        self._check_alive()
        assert (period.state, period.revision) == ("closed", revision)
        self._note_closings()

    def _note_closings(self):
        """Each must have been asked for or due, and none may come undone."""
        for board, settings in self.model.boards.items():
            asked = self.host.revisions_asked(board)
            for key in sorted({*asked, *self.model.periods[board]}):
                if (revision := asked.get(key, 0)) != len(self.model.finals[board, key]):
                    assert revision == len(self.model.finals[board, key]) + 1, (board, key)
                    if (board, key, revision) != self._asked:
                        overdue = self.host.now - self.t.periods(board).get(key).ends_at
                        assert revision == 1 and overdue >= timedelta(seconds=settings.grace_seconds), (board, key)
                    self.model.issue(board, key)
        self._asked = None

    # The engine's own work

    def do_chores(self):
        self.host.work(CLOSE)
        self._check_alive()
        self._note_closings()
        with patch.object(self.host, "between_steps", partial(self._meanwhile, 0.3)):
            self.host.work(ISSUE)
        for duty in FOLLOW, TIDY:
            self.host.work(duty)
        for board in BOARDS:
            listed = [it for it in self.t.periods(board).list().periods if it.period in self.model.periods[board]]
            assert [it.revision or 0 for it in listed] == [len(self.model.finals[board, it.period]) for it in listed]

    def checkpoint(self):
        write = FrameWriter.write
        with patch.object(FrameWriter, "write", lambda *args: self._meanwhile(0.08) or write(*args)):
            self.t.checkpoint()

    def rebuild(self):
        self.t.operations.rebuild()

    def check(self):
        checks.check_board(self.rng, self.t, self.model, self.rng.choice(BOARDS), self.players)
