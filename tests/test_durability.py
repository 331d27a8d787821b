import os
import random
import shutil
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import apsw
import httpx
import pytest
from invariants import check_index
from support import NOW, Server, Store, pairs, play, unique

import toprung
from testbed.daemon import until
from toprung import Result
from toprung.model import limits

EMBEDDED, IN_MEMORY = pytest.mark.setups("embedded"), pytest.mark.setups("embedded", "postgres")


def results(count, board="global", seed=0, **more):
    rng = random.Random(seed)
    return [Result(f"p{rng.randrange(150)}", unique(), rng.randrange(-5, 20), board, **more) for _ in range(count)]


def statuses(t, batch):
    return {outcome.status for outcome in t.submit_many(batch)}


def everything(t):
    boards = t.boards().leaderboards
    return [(board, t.ranking(board.id, period=period).top(1000)) for board in boards for period in board.periods]


@IN_MEMORY
def test_a_restart_replays_only_the_tail(store):
    store.t.submit_many(results(500))
    store.t.checkpoint()
    store.t.submit_many(results(10))
    before = everything(store.t)
    assert everything(store.reopen()) == before
    assert store.t._catalog.work == 10 * (4 + 4)  # ten rows, each with four keys


def test_checkpoints_are_written_by_themselves(tmp_path):
    with Store(tmp_path, checkpoint_after=1000).t as t:
        t.submit_many(results(300))
        until((tmp_path / "checkpoints/index").exists)
        assert t.ranking().top().total > 100


@pytest.mark.parametrize("seed", range(3))
@IN_MEMORY
def test_a_checkpoint_taken_under_writes_is_exact(store, seed, caplog):
    t, rng, sent = store.t, random.Random(seed), results(600, "sums", seed)
    t.put_board("sums", operator="sum")
    t.submit_many(sent)
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(lambda: [t.checkpoint() for _ in range(3)])
        while not writing.done():
            t.put_board("brief", ties=rng.choice(["first", "last"]))
            sent += (batch := results(20, "sums", rng.random()))
            t.submit_many([*batch, *results(9, "brief"), Result(unique("new"), 1, 1)])
            if rng.random() < 0.3:
                t.delete_board("brief")
        writing.result()
    before, keys = everything(t), len(t._node.index)
    t = store.reopen()
    assert everything(t) == before
    assert sum(map(len, check_index(t._node.index))) == keys
    assert (statuses(t, sent), caplog.text) == ({"duplicate"}, "")


@EMBEDDED
def test_a_checkpoint_that_is_ahead_of_the_log_is_passed_over(store, tmp_path):
    play(store.t, "global", ("a", 1))
    store.t.close()
    shutil.copy(store.path / "log.sqlite", tmp_path / "backup")
    play(store.reopen(), "global", ("b", 2))
    store.t.checkpoint()
    store.t.close()
    shutil.copy(tmp_path / "backup", store.path / "log.sqlite")
    play(store.reopen(), "global", ("c", 3), ("d", 4))
    assert pairs(store.reopen().ranking().top()) == [("d", 4), ("c", 3), ("a", 1)]


def test_retries_are_known_for_48_hours_and_for_ever_if_they_repeat_their_time(store):
    plain, timed, timeless = (
        results(100),
        results(100, finished_at=NOW + timedelta(minutes=5)),
        results(100, timeless=True),
    )
    assert statuses(store.t, plain + timed + timeless) == {"accepted"}
    for hours, retries in (48, plain), (24 * 400, timed), (24 * 800, timeless):
        for hour in range(1, hours, hours // 8):
            store.now = NOW + timedelta(hours=hour)
            store.t.submit_many(results(60))
        store.t.checkpoint()
        store.now = NOW + timedelta(hours=hours)
        assert statuses(store.reopen(), retries) == {"duplicate"}


@EMBEDDED
def test_a_failed_commit_counts_nothing_and_can_be_retried(store):
    t, batch = store.t, results(2000)
    play(t, "global", ("p1", 1))
    connection = t._log.database._writer
    connection.pragma("max_page_count", connection.pragma("page_count"))
    with pytest.raises(toprung.Unavailable, match="full"):
        t.submit_many(batch)
    assert (pairs(t.ranking().top()), len(t.history("p1").results)) == ([("p1", 1)], 1)
    t.checkpoint()
    connection.pragma("max_page_count", 10**6)
    assert statuses(t, batch[::-1]) == {"accepted"}
    before = everything(t)
    assert everything(store.reopen()) == before


@EMBEDDED
def test_an_index_that_falls_behind_the_log_stops_answering(store, monkeypatch):
    monkeypatch.setattr(store.t._node.index, "put", lambda cells: 1 / 0)
    for call in lambda: play(store.t, "global", ("a", 1)), store.t.ranking().top, store.t.check_ready:
        with pytest.raises(toprung.Unavailable, match="restart"):
            call()
    assert pairs(store.reopen().ranking().top()) == [("a", 1)]


def test_history_pages_past_a_long_run_on_another_board(t, monkeypatch):
    monkeypatch.setattr(limits, "HISTORY_SCAN", 5)
    t.put_board("b")
    for board, count in ("b", 2), ("global", 12), ("b", 7), ("global", 4):
        t.submit_many([Result("a", unique(), count, board) for _ in range(count)])
    pages = [t.history("a", "b")]
    while pages[-1].next_cursor:
        pages.append(t.history("a", "b", cursor=pages[-1].next_cursor))
    assert [past.score for page in pages for past in page.results] == [7] * 7 + [2] * 2
    play(t, "b", ("other", 1))
    assert t.history("other", "b", cursor=t.history("a", "b", n=1).next_cursor).results == []


@IN_MEMORY
def test_each_answer_is_one_view_under_writes(t):
    """The players take turns to score a point, so at any moment their totals differ by one at most."""
    t.put_board("b", operator="sum", periods=["all"])
    players, stop = [f"p{i:02}" for i in range(60)], threading.Event()

    def write():
        while not stop.is_set():
            t.submit_many([Result(player, unique(), 1, "b") for player in players * 7])

    t.submit_many([Result(player, unique(), 1, "b") for player in players])
    with ThreadPoolExecutor(1) as pool:
        writing, seen = pool.submit(write), set()
        try:
            while len(seen) < 30 and not writing.done():
                me, ranks = t.ranking("b").standing("p30", around=100), t.ranking("b").ranks(players)
                assert [entry.player_id for entry in me.around_me] == players
                assert (me.rank, me.score, ranks.ranks) == (31, me.around_me[30].score, list(range(1, 61)))
                assert ranks.scores[0] - ranks.scores[-1] in (0, 1)
                seen.add(me.score)
        finally:
            stop.set()
    writing.result()


def test_concurrent_retries_count_once_and_each_reports_its_own_effect(t):
    t.put_board("b", operator="sum", periods=["all"])
    with ThreadPoolExecutor(16) as pool:
        outcomes = list(pool.map(lambda i: t.submit("a", 1, match_id=i // 2, leaderboard="b"), range(200)))
    assert sorted(o.standings[0].score for o in outcomes if o.status == "accepted") == list(range(1, 101))


def test_writes_past_the_queues_limit_are_turned_away(t, monkeypatch):
    monkeypatch.setattr(limits, "QUEUED_RESULTS", 10)
    with pytest.raises(toprung.Unavailable, match="too many writes"):
        t.submit_many(results(11))
    assert statuses(t, results(10)) == {"accepted"}


@EMBEDDED
def test_one_process_holds_a_directory_until_it_closes(store):
    with pytest.raises(toprung.DataError, match="in use by process"):
        toprung.open(store.path)
    view = store.t.ranking()
    store.t.close()
    for call in view.top, lambda: play(store.t, "global", ("a", 1)):
        with pytest.raises(toprung.Unavailable, match="closed"):
            call()
    toprung.open(store.path).close()


@pytest.mark.parametrize(
    ("pragma", "cause"), [("user_version = 99", "newer Toprung"), ("application_id = 1", "not a Toprung")]
)
@EMBEDDED
def test_a_log_of_another_format_is_refused_untouched(store, pragma, cause):
    store.t.close()
    log = store.path / "log.sqlite"
    with closing(apsw.Connection(str(log))) as connection:
        connection.execute(f"PRAGMA {pragma}")
    before = log.read_bytes()
    with pytest.raises(toprung.DataError, match=cause):
        toprung.open(store.path)
    assert log.read_bytes() == before


def test_acknowledged_results_survive_kills_under_load(tmp_path, services):
    """Each result is one point, so totals show any that is lost or counted twice. KILLS=200 makes a long run."""
    rng, acknowledged, unanswered = random.Random(0), [], []
    with Server(tmp_path, services=services) as server:
        board = server.board(operator="sum", grace_seconds=None)

        def send(size):
            while True:
                same = {"leaderboard": board, "score": 1, "timeless": size == 7}
                batch = [same | {"player_id": f"p{i % 100}", "match_id": unique()} for i in range(size)]
                try:
                    server.call("POST", *(("/scores", *batch) if size == 1 else ("/scores/batch", {"results": batch})))
                except httpx.TransportError:
                    return unanswered.extend(batch)
                acknowledged.extend(batch)

        def resend(batch):
            outcomes = server.call("POST", "/scores/batch", {"results": batch}, wait="true")["results"]
            return Counter(outcome["status"] for outcome in outcomes)

        def totals():
            return {it["player_id"]: it["score"] for it in server.call("GET", f"/leaderboards/{board}/top")["entries"]}

        for _ in range(int(os.environ.get("KILLS", 2))):
            goal = len(acknowledged) + rng.randrange(1, 3000)
            with ThreadPoolExecutor(4) as pool:
                senders = [pool.submit(send, size) for size in (1, 1, 7, 300)]
                try:
                    until(lambda goal=goal: len(acknowledged) > goal)
                finally:
                    server.kill()
            assert [sender.result() for sender in senders] == [None] * 4
            server.start()
            assert resend(acknowledged[-500:]).keys() == {"duplicate"}
            assert resend(unanswered).keys() <= {"accepted", "duplicate"}
            acknowledged.extend(unanswered)
            unanswered.clear()
            assert totals() == Counter(result["player_id"] for result in acknowledged)
        for start in range(0, len(acknowledged), limits.BATCH):
            assert resend(acknowledged[start : start + limits.BATCH]).keys() == {"duplicate"}
        assert server.call("POST", "/index/verify")["agrees"]
        print(f"{len(acknowledged):,} results")
