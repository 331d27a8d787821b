"""With no room to write. A limit on the size of files stands in for that, as it takes no privileges.

SMALL_DISK names a directory on a small file system of its own, which is then filled for real.
"""

import os
import shutil
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path

import psutil
import pytest
from support import NOW, Server, Store, closed, pairs, play
from test_durability import everything, results, statuses

import toprung
from testbed.daemon import until

SMALL_DISK = os.environ.get("SMALL_DISK")
pytestmark = pytest.mark.skipif(not (SMALL_DISK or hasattr(psutil, "RLIMIT_FSIZE")), reason="needs Linux")


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory(dir=SMALL_DISK) as path:
        yield Path(path)


@contextmanager
def full(pids=(None,)):
    with ExitStack() as undo:
        if SMALL_DISK:
            ballast = undo.enter_context(tempfile.TemporaryFile(dir=SMALL_DISK, buffering=0))
            assert shutil.disk_usage(SMALL_DISK).total < 2**30, "that disk is not small"
            with suppress(OSError):
                while True:
                    ballast.write(bytes(2**16))
        for process in () if SMALL_DISK else map(psutil.Process, pids):
            undo.callback(process.rlimit, psutil.RLIMIT_FSIZE, usual := process.rlimit(psutil.RLIMIT_FSIZE))
            process.rlimit(psutil.RLIMIT_FSIZE, (0, usual[1]))
        yield


def test_a_server_refuses_writes_serves_reads_and_recovers(folder):
    with Server(folder) as server:
        board = server.board(("a", 1), operator="sum")
        result = {"leaderboard": board, "player_id": "a", "match_id": "next", "score": 10}
        writes = [
            ("POST", "/scores", result),
            ("POST", "/scores/batch", {"results": [result | {"player_id": "b"}]}),
            ("PUT", "/friends/a", {"friends": ["b"]}),
            ("PUT", "/leaderboards/another", {}),
            ("PUT", "/bans/c", {"reason": "cheating"}),
            ("DELETE", "/players/d"),
        ]

        def scores():
            return server.call("POST", f"/leaderboards/{board}/ranks", {"player_ids": ["a", "b"]})["scores"]

        with full(server.pids()):
            for write in writes * 2:
                reply = server.request(*write)
                assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
                assert "the log cannot be written" in reply.json()["detail"]
            assert (scores(), server.status("/readyz")) == ([1, None], 200)
            assert len(server.call("GET", f"/leaderboards/{board}/history/a")["results"]) == 1
        for write in writes:
            server.call(*write)
        assert scores() == [11, 10]
        server.kill()
        server.start()
        assert scores() == [11, 10]


def test_a_checkpoint_that_does_not_fit_leaves_the_last_one(folder, caplog):
    with Store(folder) as store:
        store.t.submit_many(first := results(100))
        store.t.checkpoint()
        store.t.submit_many(second := results(2000))
        before = everything(store.t)
        with full(), pytest.raises(toprung.Unavailable, match="checkpoint cannot be written"):
            store.t.checkpoint()
        assert [path.name for path in (folder / "checkpoints").glob("index*")] == ["index"]
        assert statuses(store.t, first + second) == {"duplicate"}
        assert (everything(store.reopen()), caplog.text) == (before, "")
        store.t.checkpoint()
        assert (everything(store.reopen()), caplog.text) == (before, "")


def test_a_start_with_no_room_says_so(folder):
    with Store(folder) as store:
        play(store.t, "global", ("a", 1))
    with full(), pytest.raises(toprung.DataError, match=r"disk full|No space|File too large"):
        toprung.open(folder)
    with toprung.open(folder) as t:
        assert pairs(t.ranking().top()) == [("a", 1)]


@pytest.mark.parametrize("step", ["due", "asked", "stored", "published"])
def test_a_closing_waits_for_room(folder, step, caplog):
    steps, room = [step], ExitStack()

    def fill_up(now):
        if now in steps:
            steps.clear()
            store.t._log.flush()  # or there is room to spare within the write-ahead log
            room.enter_context(full())

    with Store(folder, on_closing_step=fill_up) as store:
        t = store.t
        t.put_board("b", periods=["daily"])
        t.submit_many(results(300, "b"))
        right = pairs(t.ranking("b", period="2027-01-04").top(1000))
        with room:
            fill_up("due")
            store.now = NOW + timedelta(days=1)
            until(lambda: "for now" in caplog.text)
            assert pairs(t.ranking("b", period="2027-01-04").top(1000)) == right
            with pytest.raises(toprung.Unavailable):
                play(t, "b", ("refused", 99, NOW))
        assert closed(t, "b", "2027-01-04").revision == 1
        assert pairs(store.reopen().ranking("b", period="2027-01-04").top(1000)) == right
