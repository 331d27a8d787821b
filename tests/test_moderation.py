"""Voids, bans and the audit log, beyond the oracle: closed periods, trimming, nodes, HTTP and commands."""

import json
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from support import NOW, TOPRUNG, pairs, play, token, unique

from testbed.daemon import until
from toprung import Invalid, NotFound, Result


def test_voids_and_bans_reach_a_closed_period_only_by_reissue(t):
    t.put_board("b", operator="sum", segments=["mode"])
    t.submit_many(
        Result(*it, "b", attributes={"mode": "x"}) for it in [("a", 1, 5), ("a", 2, 90), ("b", 1, 7), ("c", 1, 8)]
    )
    t.periods("b").close("daily")
    t.voids.create("b", player_id="a", match_id=2)
    t.bans.add("c", leaderboard="b")
    assert pairs(t.ranking("b", period="daily").top()) == [("a", 95), ("c", 8), ("b", 7)]
    changes = t.periods("b").reissue("daily").changes
    assert (changes.removed, changes.changed) == (1, 1)
    for view in {"period": "daily"}, {"period": "daily", "segment": "mode:x"}, {}:
        assert pairs(t.ranking("b", **view).top()) == [("b", 7), ("a", 5)]


def test_moderation_outlasts_the_trimming_of_its_results(store):
    (t := store.t).put_board("b", operator="sum", periods=["all"], segments=["mode"], keep_results_days=2)
    t.bans.add("early")
    for player in "kept", "void", "banned", "early", "pardoned":
        t.submit(player, 5, match_id="old", leaderboard="b", attributes={"mode": "x"})
    t.checkpoint()
    void = t.voids.create("b", player_id="void", match_id="old")
    t.bans.add(["banned", "pardoned"])
    store.now += timedelta(days=4)
    until(lambda: not t.history("kept", "b").results and not t._catalog.live("b").is_busy)
    play(t, "b", ("kept", 1), ("banned", 1))
    t.submit("kept", 100, match_id="cheated", leaderboard="b")
    t.voids.create("b", match_id="cheated")
    t.bans.lift("pardoned")
    with pytest.raises(NotFound, match="still kept"):
        t.voids.undo("b", void.id)
    for step in (
        lambda: None,
        store.reopen,
        lambda: store.t.operations.rebuild(),
        lambda: store.t.put_board("b", ties="last"),
    ):
        step()
        assert pairs(store.t.ranking("b").top()) == [("kept", 6), ("pardoned", 5)]
        assert sorted(pairs(store.t.ranking("b", segment="mode:x").top())) == [("kept", 5), ("pardoned", 5)]
    store.t.bans.lift(["early", "banned"])
    assert dict(pairs(store.t.ranking("b").top())) == {"kept": 6, "banned": 6, "pardoned": 5, "early": 5}


def test_a_void_says_what_it_could_not_find(store):
    (t := store.t).submit("a", 1, match_id="old")
    store.now += timedelta(days=3)
    play(t, "global", ("b", 1))
    with pytest.raises(NotFound, match="for an older match, give since"):
        t.voids.create("global", match_id="old")
    with pytest.raises(Invalid, match="give match_id, or since"):
        t.voids.create("global", player_id="a")
    with pytest.raises(Invalid, match="UTC offset"):
        t.voids.create("global", since=NOW.replace(tzinfo=None))
    first, again = (t.voids.create("global", match_id="old", since=NOW) for _ in range(2))
    assert (first.results, first.first[0].player_id, again.results, again.already_void, again.id) == (
        1,
        "a",
        0,
        1,
        None,
    )


def test_lists_come_in_pages_and_bulk_work_in_steps(t):
    t.put_board("b", max_score=500)
    t.submit_many(Result(i, "m", i, "b") for i in range(750))
    assert (t.bans.add(range(250), "ring").changed, t.bans.add(range(251)).changed) == (250, 1)
    assert (t.voids.create("b", match_id="m").players, t.ranking("b").top().total) == (501, 0)
    t.voids.undo("b", t.audit().entries[0].void_id)
    assert t.ranking("b").top().total == 250
    for read, field, count in (t.bans.list, "bans", 251), (t.flags.list, "flags", 249), (t.audit, "entries", 253):
        pages = [read()]
        while pages[-1].next_cursor:
            pages.append(read(cursor=pages[-1].next_cursor))
        assert len({repr(it) for page in pages for it in getattr(page, field)}) == count


def test_a_board_made_again_forgets_its_bans_and_flags(t):
    t.put_board("b", max_score=5)
    t.submit_many([Result("a", "m", 6, "b")])
    t.bans.add("a", leaderboard="b")
    t.delete_board("b")
    t.put_board("b")
    play(t, "b", ("a", 1))
    assert (t.ranking("b").rank("a"), t.bans.list().bans, t.flags.list().flags) == (1, [], [])


@pytest.mark.setups("postgres", "redis")
def test_a_ban_on_one_node_stops_results_on_another_at_once(store):
    other = store.another_node()
    for i in range(10):
        play(other, "global", (i, 1))
        store.t.bans.add(i)
        assert play(other, "global", (i, 2)).standings[0].rank is None
    assert other.ranking().top().total == 0


def test_a_shadow_ban_over_http(server):
    cheat, path = unique("cheat/"), f"/leaderboards/{(board := server.board(('b', 5)))}"
    server.call("PUT", f"/bans/{cheat}", {"shadow": True, "leaderboard": board})
    body = {"leaderboard": board, "player_id": cheat, "match_id": "m", "score": 9}
    assert server.call("POST", "/scores", body, wait="true")["standings"][0]["rank"] == 1

    def top(**more):
        return [entry["player_id"] for entry in server.call("GET", f"{path}/top", **more)["entries"]]

    own = {"key": token(cheat)}
    assert [top(), top(**own), top(), top(seen_by=cheat)] == [["b"], [cheat, "b"], ["b"], [cheat, "b"]]
    assert top(key=token("b"), seen_by=cheat) == top(key=None, seen_by=cheat) == ["b"]
    assert [server.call("GET", f"{path}/players/{cheat}", key=token(it))["rank"] for it in (cheat, "b")] == [1, None]
    assert server.call("GET", f"/standings/{cheat}", leaderboards=board, **own)["standings"][0]["rank"] == 1
    assert "flag" not in server.call("GET", f"{path}/history/{cheat}", **own)["results"][0]
    server.call("PUT", f"/bans/{cheat}")
    assert top(**own) == ["b"]
    assert server.call("DELETE", f"/bans/{cheat}") == {"changed": 1}
    assert top() == [cheat, "b"]


@pytest.mark.setups("embedded")
def test_a_moderators_day_from_the_command_line(server):
    def run(*words):
        env = server.env | {"TOPRUNG_KEY": key, "TOPRUNG_URL": server.url}
        return subprocess.check_output([*TOPRUNG, *words], env=env, text=True)

    key, cheat = server.key("admin"), unique("a/../b ")
    board = server.board((cheat, 5), ("b", 7), ("c", 99), max_score=10)
    flag = json.loads(run("flags", "list", "--board", board, "--json"))[0]["id"]
    assert "max_score of 10" in run("flags", "show", flag)
    run("flags", "reject", flag, "--reason", "too high")
    assert "Would void 2 results of 2 players" in run(
        "voids", "add", board, "--since", "2020-01-01T00:00:00Z", "--dry-run"
    )
    undo = run("voids", "add", board, "--player", cheat, "--since", "2020-01-01T00:00:00Z").split("toprung ")[1]
    assert run(*undo.split()) == "Restored 1 result.\n"
    assert run("bans", "add", cheat, "b", "--board", board) == "Banned 2 players.\n"
    assert cheat in run("bans", "list")
    run("bans", "lift", "b")
    assert "started at" in run("matches", "register", board, "m", "b")
    assert json.loads(run("players", "export", cheat))["results"][0]["score"] == 5
    audit = json.loads(run("audit", "--board", board, "--json"))
    assert [entry["action"] for entry in audit] == ["ban", "ban", "undo_void", "void", "reject"]
    assert (audit[-1]["by"].split()[0], audit[-1]["reason"], audit[-1]["player_id"]) == ("test", "too high", "c")
    run("players", "erase", cheat, "--yes")
    assert cheat not in run("bans", "list") + run("audit")


@pytest.mark.setups("embedded")
def test_a_recount_tells_apart_the_two_starts_of_a_day(t):
    """In St John's in 2006, the clocks went back from 00:01 to 23:01."""
    t.put_board("b", operator="sum", timezone="America/St_Johns", grace_seconds=None)
    midnight = datetime(2006, 10, 29, 2, 30, tzinfo=UTC)
    t.submit_many(
        Result("a", i, 10**i, "b", midnight + timedelta(minutes=at)) for i, at in enumerate([-9, 0, 9, 70, 600])
    )
    t.voids.create("b", player_id="a", match_id=4)
    assert [t.ranking("b", period=day).standing("a").score for day in ("2006-10-28", "2006-10-29")] == [101, 1010]
