"""Export and erasure."""

import random
import shutil
from contextlib import suppress
from datetime import timedelta

import pytest
from support import NOW, Store, pairs, play

from testbed.daemon import until
from testbed.postgres import execute
from toprung import Result
from toprung.engine.trust.scrubber import Scrubber
from toprung.log import set_aside
from toprung.log.trust import erasures
from toprung.model import parse

GONE = "person-to-be-forgotten@example"


def leave_traces(store):
    """Put GONE everywhere that an id can be."""
    (t := store.t).put_board("b", segments=["country"], max_score=900, tiers=[{"name": "gold", "top": 3}])
    t.webhooks.create(f"{store.silent}/", ["leader.changed", "result.verify"])
    t.submit_many(Result(i, "m", i // 2, "b", NOW, attributes={"country": "DE"}) for i in range(150))
    t.submit(
        GONE,
        73,
        match_id=f"by {GONE}",
        leaderboard="b",
        finished_at=NOW,
        attributes={"country": "DE"},
        replay=GONE.encode(),
    )
    t.submit_many([Result(GONE, "wild", 999, "b", metadata={"who": GONE})])
    t.periods("b").close("daily")
    t.periods("b").reissue("daily")
    t.put_board("verified", verify_period="all")
    play(t, "verified", (GONE, 5))
    play(t, "global", (GONE, 9))
    until(lambda: len(t.webhooks.deliveries(t.webhooks.all()[0].id).deliveries) > 5)
    t.set_name(GONE, f"Name of {GONE}")
    t.set_friends(GONE, ["1"])
    t.set_friends("1", ["2", GONE, "3"])
    t.voids.undo("b", t.voids.create("b", player_id=GONE, match_id=f"by {GONE}", reason=f"{GONE} lied").id)
    t.bans.add("4", f"boosted {GONE}, twice", leaderboard="verified")
    t.bans.add(GONE, f"{GONE} again", leaderboard="verified")
    values = b'{"player_id": "%s"}' % GONE.encode(), b'{"player_id": "%s", ' % GONE.encode(), b'{"player_id": "1"}'
    set_aside.put(t._log.sql, [set_aside.Refused("t", 0, i, 0, it, it.decode()) for i, it in enumerate(values)])
    t.checkpoint()
    return t


@pytest.fixture
def traced(store, receiver):
    receiver.answer, store.silent = lambda path: (500, b""), receiver.url
    return leave_traces(store)


def everything_stored(store):
    """The files' bytes; or every row in PostgreSQL, with bytea in hex."""
    if not (database := store.services.get("database")):
        return b"".join(path.read_bytes() for path in store.path.rglob("*") if path.is_file())
    tables = execute(database, "SELECT tablename FROM pg_tables WHERE schemaname = 'toprung'")
    return str([execute(database, f"SELECT t::text FROM toprung.{name} AS t") for (name,) in tables]).encode()


def is_stored(store, player):
    stored = everything_stored(store)
    return player.encode() in stored or player.encode().hex().encode() in stored


def test_an_export_has_all_that_is_held(traced):
    traced.submit_many(Result(GONE, i, 1, timeless=True) for i in range(250))
    first = traced.privacy.export(GONE)
    rest = traced.privacy.export(GONE, cursor=first.next_cursor)
    assert (len(first.results + rest.results), rest.next_cursor) == (253, None)
    assert (rest.results[-1].leaderboard, rest.results[-1].replay) == ("b", GONE.encode())
    assert (first.name, first.friends, len(first.set_aside)) == (f"Name of {GONE}", ["1"], 2)
    assert [(it.period, it.revision, it.rank) for it in first.placings] == [("2027-01-04", n, 5) for n in (1, 2)]
    assert {it.leaderboard for it in first.standings} == {"b", "global"}
    assert ([it.kind for it in first.flags], len(first.bans)) == (["replay", "impossible"], 1)
    assert [it.action for it in first.audit] == ["ban", "undo_void", "void"]


def test_erasure_leaves_the_id_nowhere_and_moves_no_final_rank(store, traced):
    views = [{"period": "2027-01-04", "revision": n, "segment": it} for n in (1, 2) for it in (None, "country:DE")]
    before = pairs(traced.ranking("b", **views[0]).top(200))
    assert is_stored(store, GONE)
    traced.privacy.erase(GONE, "asked to")
    for view in views:
        ranking, paged = traced.ranking("b", **view), []
        assert pairs(ranking.top(200)) == [("erased:5" if it == GONE else it, score) for it, score in before]
        assert (ranking.rank(GONE), ranking.rank("144")) == (None, 6)
        page = ranking.top(1, offset=3)
        for _ in range(3):
            paged += pairs(page := ranking.top(1, cursor=page.next_cursor))
        assert [it for it, _ in paged] == ["erased:5", "144", "145"]
    hook = traced.webhooks.all()[0].id
    shown = traced.audit(), traced.bans.list(), traced.flags.list(), traced.operations.set_aside()
    assert GONE not in parse.encode([*shown, traced.webhooks.deliveries(hook), traced.ranking().top()]).decode()
    assert (traced.friends("1"), traced.friends(GONE), traced.profile(GONE).name) == (["2", "3"], [], None)
    assert traced.audit().entries[2].reason == "boosted [erased], twice"
    assert [it.value for it in shown[3].records] == ["", "", '{"player_id": "1"}']
    assert traced.privacy.export(GONE).results == []

    store.now += timedelta(minutes=31)
    until(lambda: not is_stored(store, GONE), seconds=10)
    for step in store.reopen, lambda: store.t.operations.rebuild():
        step()
        assert (store.t.ranking("b").top().total, store.t.operations.verify().differences) == (150, [])
    assert not is_stored(store, GONE)


@pytest.mark.parametrize("is_purged", [False, True])
def test_old_results_stay_out_new_play_counts_and_a_ban_lasts(store, is_purged):
    old = [Result("a", "untimed", 5), Result("a", "timed", 6, finished_at=NOW), Result("a", "old", 7, timeless=True)]
    (t := store.t).put_board("b", max_score=9)
    t.submit_many([Result("first", "m", 1), *old])
    t.checkpoint()
    t.bans.add("a", "cheat", leaderboard="b")
    t.privacy.erase("a")
    store.now += timedelta(minutes=31 if is_purged else 0, seconds=1)
    until(lambda: bool(erasures.pending(t._log.sql)) != is_purged)
    never_seen = [Result("a", "late", 8, finished_at=NOW), Result("a", "wild", 99, "b", NOW)]
    t = store.reopen()
    assert {it.status for it in t.submit_many(old + never_seen)} == {"duplicate"}
    assert (t.ranking().top().total, t.flags.list().flags, t.bans.list().bans[0].player_id) == (1, [], None)
    play(t, "global", ("a", 2))
    play(t, "b", ("a", 2))
    store.now += timedelta(hours=1)
    until(lambda: not erasures.pending(t._log.sql))
    for opened in lambda: store.t, store.reopen:
        t = opened()
        assert (pairs(t.ranking().top(1)), len(t.history("a").results), t.ranking("b").top().total) == (
            [("a", 2)],
            1,
            0,
        )
    t.bans.lift("a")
    assert (pairs(t.ranking("b").top()), t.operations.verify().differences) == ([("a", 2)], [])


def test_erasure_reaches_trimmed_results_and_their_final_standings(store):
    (t := store.t).put_board("b", periods=["all", "daily"], segments=["mode"], keep_results_days=2)
    for player in GONE, "voided later", "other":
        t.submit(player, 5, match_id="m", leaderboard="b", attributes={"mode": "x"})
    t.periods("b").close("daily")
    t.voids.create("b", player_id="voided later", match_id="m")
    t.put_board("b", segments=[])
    store.now += timedelta(days=4)
    until(lambda: not t.history(GONE, "b").results and not t._catalog.live("b").is_busy)
    assert t.privacy.export(GONE).trimmed == {"b": 5}
    for player in GONE, "voided later":
        t.privacy.erase(player)
    assert [it for it, _ in pairs(t.ranking("b", period="2027-01-04").top())] == ["erased:1", "erased:2", "other"]
    store.now += timedelta(hours=1)
    until(lambda: not is_stored(store, GONE) and not is_stored(store, "voided later"), seconds=10)
    assert pairs(store.reopen().ranking("b").top()) == [("other", 5)]


def test_an_erasure_that_is_cut_short_is_finished(store, traced, monkeypatch):
    with monkeypatch.context() as patch, suppress(ZeroDivisionError):
        patch.setattr(Scrubber, "scrub", lambda *_: 1 / 0)
        traced.privacy.erase(GONE)
    assert traced.ranking("b", period="daily").rank(GONE) == 5
    store.now += timedelta(minutes=31)
    until(lambda: not is_stored(store, GONE), seconds=10)


@pytest.mark.setups("embedded")
def test_a_checkpoint_from_before_an_erased_player_came_back_is_passed_over(store, tmp_path):
    play(t := store.t, "global", ("a", 9), ("b", 1))
    t.checkpoint()
    shutil.copy(store.path / "checkpoints/index", tmp_path)
    t.privacy.erase("a")
    t.checkpoint()
    play(t, "global", ("c", 3), ("a", 2), ("d", 4))
    shutil.copytree(store.path, crashed := tmp_path / "crashed")
    shutil.copy(tmp_path / "index", crashed / "checkpoints")
    with Store(crashed) as again:
        assert pairs(again.t.ranking().top()) == [("d", 4), ("c", 3), ("a", 2), ("b", 1)]


@pytest.mark.setups("embedded")
def test_no_page_of_the_file_keeps_a_stale_copy(store):
    """SQLite moves rows about as its trees change, so this looks at the file after much churn."""
    rng, t = random.Random(1), store.t
    players = [f"player-{rng.randrange(10**12):012}-of-many" for _ in range(600)]
    for board in "abc":
        t.put_board(board, periods=["all", "daily"], keep_results_days=2, keep_periods={"daily": 2}, grace_seconds=0)
    for day in range(6):
        t.submit_many(Result(it, day, rng.randrange(999), board) for board in "abc" for it in rng.sample(players, 90))
        t.bans.add(rng.sample(players, 60))
        store.now += timedelta(days=1)
        until(lambda: not any(live.ledger.periods or live.is_busy for live in map(t._catalog.live, "abc")))
    for player in (gone := rng.sample(players, 400)):
        t.privacy.erase(player)
    t.close()
    stored = everything_stored(store)
    assert [player for player in gone if player.encode() in stored] == []


def test_erasing_again_by_a_slower_clock_lets_no_old_result_in(store):
    store.t.privacy.erase("a")
    store.now = NOW - timedelta(hours=1)
    store.t.privacy.erase("a")
    store.now = NOW
    assert play(store.t, "global", ("a", 1, NOW - timedelta(minutes=1))).status == "duplicate"
