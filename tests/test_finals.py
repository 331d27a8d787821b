"""Closing, final standings, reissues, seasons and tiers."""

import pickle
import random
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import oracle
import pytest
from support import NOW, Store, closed, pairs, play, unique
from test_oracle import PLAYERS, check_ranking, rows

from testbed.daemon import until
from toprung import Conflict, Invalid, NotFound, Result
from toprung.engine.finals.closer import Closer
from toprung.model import limits

TODAY = "2027-01-04"
DAY = timedelta(days=1)


def closes_anything(t):
    return Closer(t._catalog, t._editor, t._parts.verifier, t.clock).work() or bool(t._catalog.issuing)


@pytest.mark.parametrize(
    ("operator", "order", "numbering"), [("best", "desc", "ordinal"), ("sum", "asc", "competition")]
)
def test_final_standings_and_their_reissue_agree_with_the_oracle(store, operator, order, numbering):
    t, rng, players = store.t, random.Random(operator), [*PLAYERS, *map(str, range(100, 700))]
    board = t.put_board(
        "b", operator=operator, order=order, numbering=numbering, segments=["country"], periods=["daily"]
    )

    def submit(count):
        results = [
            {"leaderboard": "b", "player_id": rng.choice(players), "match_id": unique(), "score": rng.randrange(-2, 3)}
            | {
                "finished_at": NOW - timedelta(seconds=rng.randrange(3)),
                "attributes": {"country": rng.choice("aaaaab")},
            }
            for _ in range(count)
        ]
        return results, t.submit_many(results)

    on_time, _ = submit(900)
    t.periods("b").close("daily")
    late, outcomes = submit(200)
    assert {(outcome.status, *outcome.late_for) for outcome in outcomes} == {("accepted", TODAY)}
    later = t.put_board("b", ties="last")
    changes = t.periods("b").reissue(TODAY).changes
    t = store.reopen()
    rights = oracle.rankings(board, on_time), oracle.rankings(later, on_time + late)
    for revision, right in zip((1, None), rights, strict=True):
        for (_, segment), ranked in right.items():
            check_ranking(rng, board, t.ranking("b", period=TODAY, segment=segment, revision=revision), ranked)
        circle = oracle.numbered(
            board if revision else later, [row[1:] for row in right[TODAY, None] if row[1] in PLAYERS]
        )
        assert rows(t.ranking("b", revision=revision, among=PLAYERS).top().entries) == circle

    old, new = ({row[1]: row for row in right[TODAY, None]} for right in rights)
    differing = [player for player in old if old[player][2:] != new[player][2:]]
    assert (changes.added, changes.removed, changes.changed) == (len(new) - len(old), 0, len(differing))
    assert len(changes.first) == min(changes.added + changes.changed, 100)
    for change in changes.first:
        before, after = (it.get(change.player_id, [None] * 3) for it in (old, new))
        assert (change.previous_rank, change.previous_score, change.rank, change.score) == (*before[:3:2], *after[:3:2])


def test_a_period_closes_when_its_grace_ends_and_leaves_the_index(store):
    t = store.t
    play(t, "global", ("a", 5))
    store.now = datetime(2027, 1, 5, 0, 9, 59, tzinfo=UTC)
    assert not closes_anything(t)
    assert play(t, "global", ("b", 7, NOW)).late_for is None
    store.now += timedelta(seconds=1)
    assert closed(t, "global", TODAY).total == 2
    outcome = play(t, "global", ("c", 9, NOW))
    assert (outcome.late_for, [move.period for move in outcome.standings]) == ([TODAY], ["all", "2027-W01", "2027-01"])
    page = t.ranking(period=TODAY).top()
    assert (page.state, page.revision, page.ends_at, pairs(page)) == ("closed", 1, NOW + DAY / 2, [("b", 7), ("a", 5)])
    assert [standing.rank for standing in t.standings("a", period=TODAY).standings] == [2]
    assert t.operations.verify().standings == 3 * 3
    t.operations.rebuild()
    assert (t.operations.verify().standings, t.ranking(period=TODAY).top()) == (3 * 3, page)


@pytest.mark.setups("embedded")
@pytest.mark.parametrize(
    ("timezone", "moment", "keys", "end"),
    [
        ("Europe/Berlin", "2027-03-28T12:00Z", ["2027-03-28", "2027-W12"], "2027-03-28T22:00Z"),  # 23 hours
        ("Europe/Berlin", "2027-10-31T12:00Z", ["2027-10-31", "2027-W43", "2027-10"], "2027-10-31T23:00Z"),  # 25
        ("Pacific/Auckland", "2027-12-31T00:00Z", ["2027-12-31", "2027-12"], "2027-12-31T11:00Z"),  # not its week
    ],
)
def test_closing_follows_the_boards_clocks(store, timezone, moment, keys, end):
    store.now = datetime.fromisoformat(moment)
    store.t.put_board("b", timezone=timezone, grace_seconds=0)
    play(store.t, "b", ("a", 1))
    store.now = datetime.fromisoformat(end) - timedelta(microseconds=1)
    assert not closes_anything(store.t)
    store.now += timedelta(microseconds=1)
    assert [closed(store.t, "b", key).ends_at for key in keys] == [store.now] * len(keys)
    assert {it.period for it in store.t.periods("b").list().periods if it.state == "closed"} == set(keys)


def test_downtime_across_several_periods_closes_each_once(store, monkeypatch):
    store.t.put_board("b", grace_seconds=10 * 86_400)
    for day in range(3):
        play(store.t, "b", ("a", day + 1, NOW - day * DAY))
    store.t.close()
    store.now += 60 * DAY
    nodes = [store.reopen(), *([store.another_node()] if store.services else [])]
    keys = ["2027-01-04", "2027-W01", "2027-01-03", "2027-01-02", "2027-01", "2026-W53"]
    for t in nodes:
        assert [closed(t, "b", key).revision for key in keys] == [1] * 6
    monkeypatch.setattr(limits, "PERIODS_PER_PAGE", 4)
    listed, cursor = [], None
    while cursor or not listed:
        page = t.periods("b").list(cursor=cursor)
        listed, cursor = listed + [it.period for it in page.periods], page.next_cursor
    assert listed == ["all", "2027-03-05", "2027-W09", "2027-03", "2027-W01", keys[0], *keys[2:]]
    assert [(it.period, it.score) for it in t.periods("b").placings("a", kind="daily").placings] == [
        (f"2027-01-0{4 - day}", day + 1) for day in range(3)
    ]


def test_a_backfill_closes_once_its_results_stop(store):
    t = store.t
    for minute in range(3):
        store.now = NOW + timedelta(minutes=9 * minute)
        assert not closes_anything(t)
        play(t := store.reopen(), "global", (f"p{minute}", 1, "2020-02-02T12:00:00Z"))
    store.now += timedelta(seconds=602)
    assert closed(t, "global", "2020-02-02").total == 3


@pytest.mark.setups("embedded")
def test_years_of_history_close_by_themselves(store):
    store.t.submit_many([Result("a", day, day, finished_at=NOW - day * DAY) for day in range(40, 3000)])
    store.now += timedelta(seconds=602)
    until(lambda: not store.t._catalog.live("global").ledger.periods, seconds=30)
    assert pairs(store.t.ranking(period="2020-02-02").top()) == [("a", (NOW.date() - date(2020, 2, 2)).days)]


_KILLED_WHILE_CLOSING = """
import os, pickle, sys
from toprung.directory import Directory
from toprung.engine.options import Options
from toprung.engine.toprung import Toprung
from toprung.services import Services
path, services, now, step = pickle.load(sys.stdin.buffer)
options = Options(clock=lambda: now, on_closing_step=lambda reached: reached == step and os._exit(9))
t = Toprung(None if services else Directory(path), options, Services(**services))
t.periods("b").reissue("daily") if t.periods("b").get("daily").revision else t.periods("b").close("daily")
"""


@pytest.mark.setups("embedded", "postgres", "redis")
@pytest.mark.parametrize("step", ["asked", "storing", "stored", "published"])
def test_a_kill_at_any_step_of_closing_or_reissuing_loses_nothing(store, receiver, step):
    t, right = store.t, []
    t.put_board("b", periods=["daily"])
    t.webhooks.create(receiver.url, ["period.closed", "period.reissued"])
    for revision, count in [(1, 20_000), (2, 1)] if not store.services else [(1, 20_000)]:
        t.submit_many([Result(f"player {revision} {i:020}", "m", revision * 10**6 + i, "b") for i in range(count)])
        right = [revision * 10**6 + i for i in reversed(range(count))] + right
        t.close()
        given = pickle.dumps((store.path, store.services, t.clock(), step))
        assert subprocess.run([sys.executable, "-c", _KILLED_WHILE_CLOSING], input=given).returncode == 9
        t = store.reopen()
        until(lambda t=t, revision=revision: len(receiver.ids()) == revision and not t._catalog.issuing)
        page = t.ranking("b").top(100, offset=15_000)
        assert (page.revision, page.total, [it.score for it in page.entries]) == (
            revision,
            len(right),
            right[15_000:15_100],
        )
        assert t.ranking("b").rank(f"player 1 {0:020}") == len(right)


def test_what_cannot_be_closed_or_reissued(t):
    periods = t.periods()
    for call, error, cause in [
        (lambda: periods.close("all"), Invalid, "never closes"),
        (lambda: periods.close("2027-01-05"), Conflict, "not started"),
        (lambda: periods.reissue("daily"), Conflict, "still open"),
        (lambda: periods.winners("daily"), Conflict, "still open"),
        (lambda: t.ranking(revision=1).top(), NotFound, "no revision 1"),
    ]:
        with pytest.raises(error, match=cause):
            call()
    assert periods.close("2020-01") == periods.close("2020-01")
    assert (play(t, "global", ("a", 1, "2020-01-09T00:00:00Z")).late_for, periods.get("2020-01").total) == (
        ["2020-01"],
        0,
    )
    assert periods.reissue("2020-01").total == 1


def test_seasons_rank_their_own_results_and_are_filled_from_history(store):
    t, spring = store.t, {"name": "spring", "start": NOW - DAY, "end": NOW + DAY}
    t.put_board("b", periods=["all"], operator="sum")
    play(
        t,
        "b",
        ("a", 1, NOW - DAY - timedelta(microseconds=1)),
        ("a", 2, NOW - DAY),
        ("a", 4, NOW - timedelta(minutes=1)),
    )
    t.put_board("b", seasons=[spring, {"name": "hourly", "cron": "0 * * * *"}])
    assert [(move.period, move.score) for move in play(t, "b", ("a", 8)).standings] == [
        ("all", 15),
        ("spring", 14),
        ("hourly@2027-01-04T12:00", 8),
    ]
    assert t.ranking("b", period="hourly").top().ends_at == NOW + timedelta(hours=1)

    shelf, summer = t._catalog.live("b").shelf, {"name": "summer", "start": NOW + 2 * DAY, "end": NOW + 3 * DAY}
    t.put_board("b", seasons=[spring | {"end": NOW + 2 * DAY}, summer, {"name": "hourly", "cron": "0 * * * *"}])
    assert t._catalog.live("b").shelf == shelf  # what lies ahead changes with no refill
    store.now += 1.5 * DAY
    assert closed(t, "b", "hourly@2027-01-04T11:00").total == 1
    play(t, "b", ("a", 16))
    store.now += DAY
    closed(t, "b", "spring")
    t.put_board("b", periods=[], segments=["country"])  # a refill leaves closed periods alone
    assert (pairs(t.ranking("b", period="spring").top()), t.ranking("b").top().period) == (
        [("a", 30)],
        "hourly@2027-01-07T00:00",
    )
    assert play(store.reopen(), "b", ("a", 1, NOW)).late_for == ["spring", "hourly@2027-01-04T12:00"]


TIERS = [{"name": "gold", "top": 1}, {"name": "silver", "percent": 25}, {"name": "bronze", "score": "5.5"}]


def test_a_live_standing_shows_its_tier_and_the_way_to_the_next(t):
    t.put_board("b", decimals=1, tiers=[{"name": "monthly only", "top": 99, "periods": ["monthly"]}, *TIERS[1:]])
    play(t, "b", *((f"p{i}", i) for i in range(10)))
    assert t.ranking("b", period="monthly").standing("p0").tier == "monthly only"
    t.put_board("b", tiers=TIERS)
    found = [t.ranking("b").standing(f"p{i}") for i in (9, 7, 6, 2)]
    assert [me.tier for me in found] == ["gold", "silver", "bronze", None]
    assert [it and (it.name, it.score, it.score_gap, it.rank_gap) for it in (me.next_tier for me in found)] == [
        None,
        ("gold", 9, 2, 2),
        ("silver", 7, 1, 1),
        ("bronze", Decimal("5.5"), Decimal("3.5"), None),
    ]
    assert t.ranking("b", among=["p2"]).standing("p2").tier is None


def every(read, period, **more):
    pages = [read(period, n=2, **more)]
    while pages[-1].next_cursor:
        pages.append(read(period, n=2, cursor=pages[-1].next_cursor))
    return {winner.payout_id: (winner.player_id, winner.tier) for page in pages for winner in page.winners}


def test_payout_ids_survive_a_reissue_which_lists_the_withdrawn(t):
    t.put_board("b", decimals=1, numbering="competition", tiers=TIERS)
    play(t, "b", ("tied", 9), *((f"p{i}", i) for i in range(10)))
    periods = t.periods("b")
    periods.close("weekly")
    first = every(periods.winners, "2027-W01")
    assert list(first.values()) == [
        ("tied", "gold"),
        ("p9", "gold"),
        ("p8", "silver"),
        ("p7", "bronze"),
        ("p6", "bronze"),
    ]
    t.put_board("b", tiers=[])
    assert (every(periods.winners, "2027-W01"), every(periods.withdrawn, "2027-W01")) == (first, {})

    t.put_board("b", tiers=TIERS)
    play(t, "b", ("late", 20))
    periods.reissue("2027-W01")
    second, withdrawn = every(periods.winners, "2027-W01"), every(periods.withdrawn, "2027-W01")
    assert [second[payout] for payout in second if payout in first] == [("p7", "bronze"), ("p6", "bronze")]
    assert withdrawn == {payout: winner for payout, winner in first.items() if payout not in second}
    assert every(periods.winners, "2027-W01", revision=1) == first
    (placing,) = periods.placings("late").placings
    assert (placing.rank, placing.revision, second[placing.payout_id]) == (1, 2, ("late", "gold"))


def test_memory_stays_flat_over_a_year_of_days(tmp_path):
    with Store(tmp_path) as store:
        t, used = store.t, []
        for day in range(365):
            store.now = NOW + day * DAY
            t.submit_many([Result(f"p{i}", day, i * day % 97) for i in range(60)])
            closes_anything(t)
            until(lambda: not t._catalog.issuing and t._catalog.next_due() > t.clock())
            t._writer.call(lambda: None)  # which has then freed the rankings
            used.append(
                (int(t._node.index._head["used"]), len(t._node.index), len(t._catalog.live("global").ledger.periods))
            )
    assert {sizes[1:] for sizes in used} == {(4 * 60, 3)}
    assert used[-1][0] < 1.5 * used[60][0]


def test_periods_over_http(server):
    path = f"/leaderboards/{(board := server.board(('a', 5), ('b', 3), tiers=[{'name': 'gold', 'top': 1}]))}"
    key = server.call("POST", f"{path}/periods/monthly/close")["period"]
    late = server.call("POST", "/scores", {"leaderboard": board, "player_id": "c", "match_id": 1, "score": 9})
    assert (late["late_for"], server.call("POST", f"{path}/periods/{key}/reissue")["changes"]["added"]) == ([key], 1)
    assert [server.call("GET", f"{path}/players/a", period=key, revision=n).get("tier") for n in (1, 2)] == [
        "gold",
        None,
    ]
    assert [it["player_id"] for it in server.call("GET", f"{path}/periods/{key}/withdrawn")["winners"]] == ["a"]
    assert server.call("GET", f"{path}/top", period="monthly", key=None)["state"] == "closed"
    listed = server.call("GET", f"{path}/periods", kind="monthly")["periods"]
    assert [(it["period"], it["state"], it["revision"]) for it in listed] == [(key, "closed", 2)]
