"""Results that are refused, flagged or held on arrival."""

import json
import random
import re
import string
import subprocess
import sys
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from support import ADMIN_KEY, NOW, closed, pairs, play, unique

from testbed.daemon import until
from toprung import Conflict, Invalid, Result


def flags(t, **wanted):
    return [(flag.kind, flag.treatment, flag.player_id) for flag in t.flags.list(**wanted).flags]


def usual_play(t, board, player, count=20, around=500, start=NOW - timedelta(hours=9)):
    rng = random.Random(player)
    scores = [round(around * rng.lognormvariate(0, 0.35)) for _ in range(count)]
    t.submit_many(Result(player, unique(), it, board, start + timedelta(minutes=i)) for i, it in enumerate(scores))
    return max(scores)


def test_an_impossible_score_is_refused_and_kept_as_evidence_once(store):
    store.t.put_board("b", max_score=1000)
    for _ in range(2):
        with pytest.raises(Invalid, match="above the leaderboard's max_score of 1000"):
            store.t.submit("a", 1001, match_id="m", leaderboard="b", metadata={"build": 7}, stats={"kills": 2})
    (flag,) = (t := store.reopen()).flags.list().flags
    assert (flag.kind, flag.treatment, flag.score, flag.match_id) == ("impossible", "refused", 1001, "m")
    assert (flag.metadata, flag.stats) == ({"build": 7}, {"kills": 2})
    assert t.flags.approve(flag.id).state == "approved"
    assert (flags(t), t.ranking("b").top().total, t.history("a", "b").results) == ([], 0, [])
    assert t.submit("a", 999, match_id="m", leaderboard="b").status == "accepted"


def test_a_retry_from_before_stricter_rules_is_a_duplicate(t):
    t.put_board("b")
    t.submit("a", 5000, match_id="m", leaderboard="b")
    t.put_board("b", max_score=1000, registered_matches=True)
    assert (t.submit("a", 5000, match_id="m", leaderboard="b").status, flags(t)) == ("duplicate", [])


def test_only_registered_matches_rosters_and_paces_pass(store):
    store.t.put_board("b", registered_matches=True, max_points_per_second="2.5")
    assert store.t.register_match("b", "m/1", ["a", 7, "fast"]).started_at == NOW
    store.now += timedelta(seconds=60)
    assert store.t.register_match("b", "m/1", ["a", "late"]).started_at == NOW
    store.now += timedelta(seconds=40)
    sent = [
        ("a", "m/1", 250),
        (7, "m/1", 1),
        ("a", "m2", 1),
        ("x", "m/1", 1),
        ("fast", "m/1", 251),
        ("late", "m/1", 101),
    ]
    outcomes = (t := store.reopen()).submit_many(Result(*it, "b", store.now) for it in sent)
    assert [it.status for it in outcomes] == ["accepted"] * 2 + ["rejected"] * 4
    assert outcomes[4].detail == "251 points in 100.0 s is more than 2.5 a second"
    assert [flag[0] for flag in flags(t)] == ["too_fast", "too_fast", "not_in_match", "unknown_match"]
    assert pairs(t.ranking("b").top()) == [("a", 250), ("7", 1)]


def test_weights_make_the_score_from_stats(t):
    t.put_board("b", decimals=1, weights={"kills": 100, "seconds": "0.5", "accuracy": 1000, "deaths": -50})
    stats = {"kills": 3, "seconds": 61, "accuracy": 0.8333333333333334, "deaths": 1, "unweighed": 9}
    assert t.submit("a", match_id="m", leaderboard="b", stats=stats).standings[0].score == Decimal("1113.8")
    assert t.history("a", "b").results[0].stats["accuracy"] == Decimal("0.8333333333333334")
    assert t.submit("b", "1113.8", match_id="m", leaderboard="b", stats=stats).status == "accepted"
    with pytest.raises(Invalid, match=r"not the 1113\.8 that its stats come to"):
        t.submit("c", 9999, match_id="m", leaderboard="b", stats=stats)
    assert flags(t) == [("wrong_score", "refused", "c")]


@pytest.mark.setups("embedded")
@pytest.mark.parametrize(
    ("board", "more", "cause"),
    [
        ("global", {}, "score is missing"),
        ("b", {"score": 1}, "stats lacks 'kills'"),
        ("b", {"stats": {"kills": "__import__('os')"}}, "decimal"),
        ("b", {"stats": {"kills": Decimal("1e999999999")}}, "within 1e"),
        ("b", {"stats": {"kills": Decimal("NaN")}}, "within 1e"),
        ("b", {"stats": {"kills": 10**18}}, "out of range"),
        ("b", {"stats": {"kills": 1}, "score": Decimal("sNaN")}, "finite"),
        ("b", {"stats": dict.fromkeys(map(str, range(33)), 1)}, "from 1 to 32"),
        ("global", {"score": 1, "replay": bytes(128 * 1024 + 1)}, "give a replay_url"),
        ("global", {"score": 1, "replay_url": "javascript:alert(1)"}, "http"),
    ],
)
def test_bad_facts_are_refused(t, board, more, cause):
    t.put_board("b", weights={"kills": 100})
    with pytest.raises(Invalid, match=cause):
        t.submit("a", match_id="m", leaderboard=board, **more)


@pytest.mark.setups("embedded")
@pytest.mark.parametrize(
    "settings",
    [
        {"weights": {}},
        {"max_points_per_second": 1},
        {"max_points_per_second": 0, "registered_matches": True},
        {"verify_period": "yearly"},
        {"verify_period": "all", "operator": "sum"},
    ],
)
def test_guards_that_could_not_work_are_refused(t, settings):
    with pytest.raises(Invalid, match=next(iter(settings))):
        t.put_board("b", **settings)


def test_a_spike_counts_until_it_is_rejected_even_after_a_restart(store):
    best = usual_play(store.t, "global", "a")
    t = store.reopen()
    assert play(t, "global", ("a", 50_000)).status == "accepted"
    (flag,) = t.flags.list().flags
    assert (flag.kind, flag.treatment, pairs(t.ranking().top())) == ("spike", "counted", [("a", 50_000)])
    assert re.match(r"50,000, where [45]\d\d is usual over 20 results of this player", flag.reason)
    t.flags.reject(flag.id, "edited memory", by="ann")
    assert (pairs(t.ranking().top()), t.history("a").results[0].flag) == ([("a", best)], "void")
    with pytest.raises(Conflict, match="already rejected"):
        t.flags.approve(flag.id)
    t.voids.undo("global", t.audit().entries[0].void_id)
    assert pairs(t.ranking().top()) == [("a", 50_000)]


def test_a_board_can_hold_anomalies_and_closing_waits_up_to_its_limit(store):
    (t := store.t).put_board("b", anomalies="hold", hold_seconds=600, periods=["daily"])
    bests = {player: usual_play(t, "b", player) for player in "ab"}
    assert [play(t, "b", (player, 50_000)).status for player in "ab"] == ["held", "held"]
    t.operations.rebuild()
    t = store.reopen()
    assert dict(pairs(t.ranking("b").top())) == bests
    with pytest.raises(Conflict, match="2 of the results in 2027-01-04 await a verdict"):
        t.periods("b").close("daily")
    store.now = NOW + timedelta(hours=12, minutes=15)
    t.put_board("other", periods=["daily"], grace_seconds=0)
    play(t, "other", ("x", 1, NOW))
    store.now += timedelta(seconds=2)
    closed(t, "other", "2027-01-04")
    t.flags.approve(t.flags.list(player_id="a").flags[0].id)
    assert t.periods("b").get("2027-01-04").state == "open"
    store.now += timedelta(minutes=6)
    closed(t, "b", "2027-01-04")
    assert pairs(t.ranking("b", period="2027-01-04").top()) == [("a", 50_000), ("b", bests["b"])]


@pytest.mark.setups("embedded", "postgres")
@pytest.mark.parametrize("order", ["desc", "asc"])
def test_jumps_newcomers_and_rates_are_flagged_and_usual_play_is_not(t, order):
    t.put_board("b", order=order)
    better = (lambda times: 50_000 * times) if order == "desc" else (lambda times: 50_000 // times)
    for player in string.ascii_lowercase:
        usual_play(t, "b", player, 100, better(1))
    assert flags(t) == []
    t.submit_many(Result("a", unique(), better(3), "b", NOW - timedelta(minutes=60 - i)) for i in range(12))
    play(t, "b", ("new", better(100)))
    t.submit_many(Result("bot", i, better(1), "b", NOW - timedelta(seconds=1 + i)) for i in range(40))
    t.submit_many([Result("retrying", "m", better(1), "b", NOW)] * 40)
    assert flags(t) == [("rate", "counted", "bot"), ("newcomer", "counted", "new"), ("jump", "counted", "a")]
    assert t.flags.list(kind="rate").flags[0].reason.startswith("40 matches finished within one minute")
    t.put_board("b", anomalies="off")
    play(t, "b", ("b", better(1000)))
    assert len(flags(t)) == 3


def test_the_top_is_held_for_a_verifier_and_so_is_whoever_rises(store, receiver):
    def sent():
        return {(data := json.loads(body)["data"])["player_id"]: data for _, _, body in receiver.requests}

    (t := store.t).put_board("b", verify_period="daily", verify_top=2)
    assert [play(t, "b", it, replay=b"\xff").status for it in [("a", 30), ("b", 20)]] == ["held", "held"]
    assert (t.ranking("b").top().total, t.history("a", "b").results[0].flag) == (0, "held")
    t.webhooks.create(receiver.url, ["result.verify"])
    until(lambda: len(sent()) == 2)
    assert (sent()["a"]["replay"], sent()["a"]["score"], t.flags.get(sent()["a"]["flag_id"]).replay) == (
        "/w==",
        30,
        b"\xff",
    )
    for data in sent().values():
        t.flags.approve(data["flag_id"])
    below = [("c", 10), ("a", 25), ("a", 30), ("tied", 20)]
    assert {play(t, "b", it, replay_url="https://replays.example/1").status for it in below} == {"accepted"}
    assert pairs(t.ranking("b").top(3)) == [("a", 30), ("b", 20), ("tied", 20)]

    t.bans.add("a")
    until(lambda: "tied" in sent())
    assert (flags(t), sent()["tied"]["replay_url"]) == ([("replay", "counted", "tied")], "https://replays.example/1")
    store.now = NOW + timedelta(hours=12, minutes=11)
    t.flags.reject(sent()["tied"]["flag_id"])
    until(lambda: "c" in sent())
    assert t.periods("b").get("2027-01-04").state == "open"
    t.flags.approve(sent()["c"]["flag_id"])
    closed(t, "b", "2027-01-04")
    assert pairs(t.ranking("b", period="2027-01-04").top()) == [("b", 20), ("c", 10)]


def test_the_example_game_and_verifier_work_together(server):
    def top():
        return [entry["player_id"] for entry in server.call("GET", "/leaderboards/coins/top")["entries"]]

    env, folder = (
        server.env | {"TOPRUNG_URL": server.url, "TOPRUNG_KEY": ADMIN_KEY},
        Path(__file__).parents[1] / "examples/replays",
    )
    with subprocess.Popen([sys.executable, "verifier.py"], cwd=folder, env=env, stdout=subprocess.PIPE) as verifier:
        try:
            verifier.stdout.readline()
            for words in ["mallory", "900"], ["ada"]:
                assert b"'held'" in subprocess.check_output([sys.executable, "game.py", *words], cwd=folder, env=env)
            until(lambda: top() and not server.call("GET", "/flags", leaderboard="coins")["flags"])
        finally:
            verifier.terminate()
    assert top() == ["ada"]
    assert server.call("GET", "/audit", player_id="mallory")["entries"][0]["reason"].startswith("the replay scores")


def test_a_verdict_needs_a_key_for_its_board_and_a_replay_flag(server):
    board = server.board(("a", 1), ("b", 9), verify_period="all", max_score=5)
    replay, impossible = (
        server.call("GET", "/flags", leaderboard=board, kind=it)["flags"][0] for it in ("replay", "impossible")
    )
    own, other = (server.key("write", leaderboards=[it]) for it in (board, "global"))
    tries = (replay, other), (impossible, own), (replay, own), (replay, own)
    codes = [
        server.request("POST", f"/flags/{flag['id']}/verdict", {"valid": True}, key).status_code for flag, key in tries
    ]
    assert codes == [403, 403, 200, 200]


@pytest.mark.setups("embedded")
def test_cheats_on_a_young_board_do_not_teach_it_to_miss_the_next(t):
    for player in range(8):
        usual_play(t, "global", f"p{player}", 12, 500)
        play(t, "global", (f"p{player}", 50_000))
    assert [flag.kind for flag in t.flags.list().flags] == ["spike"] * 8
