import random
from datetime import timedelta

import pytest
from support import NOW, closed, play, unique

from testbed.daemon import until
from toprung import Result
from toprung.engine import exports
from toprung.engine.views import Views
from toprung.model import limits


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(exports, "_STEP", 7)


def between_reads(monkeypatch, change):
    """Have `change` called before each piece is read."""
    read = Views.read

    def disturbed(self, view, query, *more):
        if query.__name__ == "piece":
            change()
        return read(self, view, query, *more)

    monkeypatch.setattr(Views, "read", disturbed)


@pytest.mark.parametrize("view", [{}, {"period": "daily", "segment": "team:1"}])
def test_a_ranking_is_cut_at_one_moment_whatever_happens_meanwhile(t, monkeypatch, view):
    t.put_board("b", operator="sum", numbering="competition", segments=["team"], ties="last", anomalies="off")
    draw = random.Random(1).randrange

    def results(n):
        return [Result(draw(90), unique(), draw(-9, 10), "b", attributes={"team": draw(2)}) for _ in range(n)]

    t.submit_many(first := results(150))
    t.set_name(first[0].player_id, "Ada")
    t.bans.add(banned := [it.player_id for it in first[1:6]])
    before = t.ranking("b", **view).top(1000).entries

    def change():
        t.submit_many(results(12))
        t.bans.add(draw(90))
        t.bans.lift(banned[draw(5)])
        t.voids.create("b", match_id=first[draw(150)].match_id)

    between_reads(monkeypatch, change)
    assert list(t.ranking("b", **view).export()) == before != t.ranking("b", **view).top(1000).entries


def test_one_who_is_erased_during_an_export_is_left_out(t, monkeypatch):
    play(t, "global", *((i, i) for i in range(10)))
    turns = iter([None, 8, None, None])
    between_reads(monkeypatch, lambda: (player := next(turns)) and t.privacy.erase(player))
    assert [(it.rank, it.score) for it in t.ranking().export()] == list(enumerate([9, 7, 6, 5, 4, 3, 2, 1, 0], 1))


def test_a_period_that_closes_during_its_export_gives_its_final_standings(t, monkeypatch):
    play(t, "global", *((i, i % 4) for i in range(20)))
    before = t.ranking(period="daily").top().entries
    between_reads(monkeypatch, lambda: t.periods().close("daily"))
    assert list(t.ranking(period="daily").export()) == before
    t.set_friends(3, [4, "nobody"])
    assert [it.player_id for it in t.ranking(period="daily", friends_of=3).export()] == ["3", "4"]
    assert list(t.ranking(period="2020-01").export()) == []


def test_results_are_those_that_counted_when_it_began(t):
    t.submit_many(Result(i, "m", i, finished_at=NOW - timedelta(days=i % 2), timeless=i == 2) for i in range(30))
    t.voids.create("global", player_id=4, match_id="m")
    t.bans.add(6)
    found = [next(results := t.export_results(period="daily"))]
    t.voids.create("global", player_id=28, match_id="m")
    t.bans.lift(6)
    play(t, "global", ("later", 1))
    assert [it.score for it in (*found, *results)] == [0, *range(8, 30, 2)]


def test_trimmed_results_are_exported_as_what_they_came_to(store, t):
    t.put_board("b", operator="sum", keep_results_days=2, periods=["all", "daily"])
    play(t, "b", ("a", 1), ("a", 2), ("b", 3))
    store.now += timedelta(days=1)
    closed(t, "b", "2027-01-04")
    store.now += timedelta(days=9)
    play(t, "b", ("c", 3))
    until(lambda: not t.history("a", "b").results)
    t.put_board("global", operator="sum")
    t.submit_many(t.export_results("b"))
    assert t.ranking().top().entries == t.ranking("b").top().entries


@pytest.mark.setups("embedded")
def test_few_exports_run_at_once_and_a_dropped_one_makes_room(server):
    items = [{"player_id": i, "match_id": "m", "score": i, "metadata": {"x": "y" * 3000}} for i in range(4000)]
    target, board = "/leaderboards/{}/results".format, server.board()
    server.call("POST", "/scores/batch", {"results": [it | {"leaderboard": board} for it in items]})
    request = server.client.build_request(
        "GET", target(board), headers={"authorization": f"Bearer {server.key('read')}"}
    )
    unread = [server.client.send(request, stream=True) for _ in range(limits.EXPORTS)]
    assert server.request("GET", target("global")).status_code == 503
    assert unread.pop().read().count(b"\n") == 4001
    for reply in unread:
        reply.close()
    until(lambda: server.request("GET", target("global")).is_success)
    for _ in range(limits.EXPORTS + 1):
        assert server.request("GET", target("nothing")).status_code == 404
