import random
from datetime import timedelta

import oracle
import pytest
from support import NOW, pairs, play, unique
from test_oracle import PLAYERS, rows

from testbed.daemon import until
from testbed.postgres import execute
from toprung import Conflict, NotFound, Result
from toprung.engine.finals.retention import Retention
from toprung.engine.projection import Projection
from toprung.log.interface import Lost

DAY = timedelta(days=1)


def count(t, table, where="true"):
    return t._log.sql.rows(f"SELECT count(*) FROM toprung.{table} WHERE {where}")[0][0]


def tidy(store):
    """Close what is due, and then make a whole pass of retention."""
    t = store.t
    until(lambda: t._catalog.next_due() > t.clock() and not t._catalog.issuing)
    for _ in Retention(t._node, t._editor, t.clock).steps():  # beside the node's own, which must do no harm
        pass


@pytest.mark.parametrize("operator", ["best", "sum", "latest"])
def test_trimming_changes_no_standing_and_a_rebuild_gives_the_same(store, operator):
    rng, sent, kept = random.Random(operator), [], []
    board = store.t.put_board(
        "b", operator=operator, periods=["all", "daily"], segments=["country"], keep_results_days=2
    )

    def check(t):
        for (period, segment), ranked in oracle.rankings(board, sent).items():
            if period == "all" or period >= "2027-01-10":  # earlier days closed under the first rule for ties
                assert rows(t.ranking("b", period=period, segment=segment).top().entries) == ranked

    for day in range(0, 15, 3):
        store.now = NOW + day * DAY
        for _ in range(4):
            results = [
                {
                    "leaderboard": "b",
                    "player_id": rng.choice(PLAYERS[:20]),
                    "match_id": unique(),
                    "score": rng.choice([-1, 0, 1]),
                }
                | {
                    "finished_at": store.now - timedelta(seconds=rng.randrange(4)),
                    "attributes": {"country": rng.choice("xy")},
                }
                for _ in range(25)
            ]
            others = [Result(rng.choice(PLAYERS[:9]), unique(), 1) for _ in range(3)]  # on a board that keeps all
            assert {outcome.status for outcome in store.t.submit_many([*results, *others])} == {"accepted"}
            sent, kept = sent + results, kept + others
        tidy(store)
        assert count(store.t, "results", f"board = {store.t._catalog.live('b').number}") == 100
        check(store.t)
        if day == 6:
            board = store.t.put_board("b", ties="last")  # a refill, from base standings and what is left
    t = store.t
    assert {outcome.status for outcome in t.submit_many(sent[:-100])} == {"rejected"}
    assert {outcome.status for outcome in t.submit_many(sent[-100:])} == {"duplicate"}
    for player in PLAYERS[:9]:
        assert [it.match_id for it in t.history(player).results] == [
            it.match_id for it in kept if it.player_id == player
        ][::-1]
    assert t.operations.verify().differences == []
    t.operations.rebuild()
    check(t)
    check(store.reopen())


def test_what_trimmed_results_are_needed_for_is_refused(store):
    t = store.t
    t.put_board("b", periods=["all", "daily"], keep_results_days=2)
    play(t, "b", ("a", 1))
    store.now += 5 * DAY
    tidy(store)
    with pytest.raises(Conflict, match="trimmed"):
        t.periods("b").reissue("2027-01-04")
    assert "timeless" in t.submit_many([Result("a", unique(), 1, "b", timeless=True)])[0].detail
    t.put_board("b", periods=["all", "monthly"])
    assert play(t, "b", ("a", 2)).late_for == ["2027-01"]
    with pytest.raises(NotFound, match="no longer kept"):
        t.ranking("b", period="monthly").top()


def test_results_stay_while_a_period_that_holds_them_is_open(store):
    store.t.put_board("b", operator="sum", keep_results_days=2)
    play(store.t, "b", ("a", 1))
    store.now += 20 * DAY
    tidy(store)
    assert len(store.t.history("a", "b").results) == 1
    store.now += 20 * DAY
    tidy(store)
    assert (store.t.history("a", "b").results, pairs(store.t.ranking("b", period="2027-01").top())) == ([], [("a", 1)])


@pytest.mark.setups("postgres")
def test_a_replay_that_trimming_overtakes_starts_again(store):
    t = store.t
    t.put_board("b", operator="sum", periods=["all"], keep_results_days=2)
    play(t, "b", ("a", 1), ("a", 2))
    behind = Projection(t._log, t._node.scratch_index())
    behind.catch_up(t._catalog.position - 1)
    store.now += 5 * DAY
    tidy(store)
    with pytest.raises(Lost, match="trimmed"):
        behind.follow()
    execute(store.services["database"], "DELETE FROM toprung.checkpoints")
    assert pairs(store.another_node().ranking("b").top()) == [("a", 3)]


def test_only_so_many_closed_periods_are_kept(store):
    t = store.t
    t.put_board("b", periods=["daily", "weekly"], keep_periods={"daily": 2})
    for day in range(4):
        store.now = NOW + day * DAY
        play(t, "b", ("a", day))
        play(t, "global", ("a", day))
    store.now += 9 * DAY
    t.delete_board("global")
    tidy(store)
    assert [it.period for it in t.periods("b").placings("a").placings] == ["2027-01-07", "2027-01-06", "2027-W01"]
    assert count(t, "final_blocks", "number = 0") == 3
    with pytest.raises(NotFound, match="no longer kept"):
        t.ranking("b", period="2027-01-04").top()
    assert play(t, "b", ("a", 9, NOW)).late_for == ["2027-01-04", "2027-W01"]
