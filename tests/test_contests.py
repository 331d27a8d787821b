"""Leagues, teams, tournaments, subscores and who to chase, each against a plain model."""

import random
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal
from itertools import count

import pytest
from support import NOW, closed, pairs, play, unique

from testbed.daemon import until
from toprung import Conflict, Invalid, Result
from toprung.engine import teams

CUP = {"name": "cup", "start": NOW - timedelta(hours=1), "end": NOW + timedelta(hours=1)}


# Subscores


@pytest.mark.parametrize(
    ("operator", "order", "second"), [("best", "desc", "asc"), ("sum", "asc", "asc"), ("latest", "asc", "desc")]
)
def test_subscores_against_sorted_pairs(store, t, operator, order, second):
    subscore = {"order": second, "decimals": 1, "max": 1000}
    t.put_board("b", operator=operator, order=order, numbering="competition", subscore=subscore, anomalies="off")
    draw, games = random.Random(operator).randrange, defaultdict(list)

    def merit(pair):
        return pair[0] * (1 if order == "asc" else -1), pair[1] * (1 if second == "asc" else -1)

    results = [
        Result(f"p{draw(60)}", i, draw(-2, 3), "b", NOW - timedelta(seconds=300 - i), subscore=Decimal(draw(-3, 4)) / 2)
        for i in range(300)
    ]
    t.submit_many(results)
    t.voids.create("b", match_id=299)
    for it in results[:-1]:
        games[it.player_id].append((it.score, it.subscore))
    fold = {"best": lambda own: min(own, key=merit), "latest": lambda own: own[-1]}.get(operator)
    expected = {it: fold(own) if fold else tuple(map(sum, zip(*own, strict=True))) for it, own in games.items()}
    t.periods("b").close("daily")
    t = store.reopen()
    for ranking in t.ranking("b"), t.ranking("b", period="daily"):
        first = ranking.top(7)
        entries = first.entries + ranking.top(100, cursor=first.next_cursor).entries
        assert entries == list(ranking.export())
        assert {it.player_id: (it.score, it.subscore) for it in entries} == expected
        for it in entries:
            assert it.rank == 1 + sum(merit(other) < merit(expected[it.player_id]) for other in expected.values())
        assert [it.rank for it in entries] == sorted(it.rank for it in entries)
        assert ranking.at(score=1).rank == 1 + sum(merit(it)[0] < merit((1, 0))[0] for it in expected.values())
        bars = {it.low: it.count for it in ranking.distribution(200).buckets if it.count}
        assert bars == Counter(score for score, _ in expected.values())
        assert ranking.standing(entries[3].player_id).subscore == entries[3].subscore


def test_a_subscore_is_needed_bounded_and_part_of_a_results_identity(t):
    t.put_board("b", operator="sum", subscore={"max": 100})
    most = 2**55 - 1
    assert t.submit("a", most, subscore=-100, match_id=1, leaderboard="b").standings[0].score == most
    assert t.submit("a", 0, subscore=-1, match_id=2, leaderboard="b").flag == "overflow"
    assert t.submit("a", 2, subscore=0, match_id=3, leaderboard="b").flag == "overflow"
    assert [(it.score, it.subscore) for it in t.history("a", "b").results] == [(2, 0), (0, -1), (most, -100)]
    for score, subscore, board, cause in (
        (1, None, "b", "needs a"),
        (1, 101, "b", "max"),
        (most + 1, 0, "b", "range"),
        (1, 0, "global", "has no"),
    ):
        with pytest.raises(Invalid, match=cause):
            t.submit("a", score, subscore=subscore, match_id=4, leaderboard=board)
    with pytest.raises(Conflict, match="with the subscore -100"):
        t.submit("a", most, subscore=0, match_id=1, leaderboard="b")
    with pytest.raises(Conflict, match="subscore cannot change"):
        t.put_board("b", subscore=None)


# Who to chase


@pytest.mark.setups("embedded", "cluster")
@pytest.mark.parametrize(
    "settings", [{}, {"ties": "last", "decimals": 2}, {"numbering": "competition", "order": "asc", "operator": "sum"}]
)
def test_the_gap_to_the_next_rank_is_just_enough(t, settings):
    board, draw = t.put_board("b", anomalies="off", **settings), random.Random(3).randrange
    unit, sign = Decimal(1).scaleb(-board.decimals), 1 if board.order == "desc" else -1
    play(t, "b", *((i, 3 * draw(5)) for i in range(14)))
    for player in range(14):
        me = t.ranking("b").standing(player, around=1)
        assert (me.next_rank is None) == (me.rank == 1)
        if goal := me.next_rank:
            assert (goal.score - me.score, t.ranking("b").rank(goal.player_id)) == (sign * goal.score_gap, goal.rank)
            for gap in filter(None, [goal.score_gap - unit, goal.score_gap]):
                score = sign * gap + (board.operator != "sum") * me.score
                rank = t.submit(player, score, match_id=(match := unique()), leaderboard="b").standings[0].rank
                assert (rank <= goal.rank) == (gap == goal.score_gap)
                t.voids.create("b", player_id=player, match_id=match)


# Teams


@pytest.mark.parametrize(("best", "order"), [(None, "desc"), (2, "desc"), (3, "asc")])
def test_teams_against_sums_through_voids_bans_erasure_and_closing(t, monkeypatch, best, order):
    monkeypatch.setattr(teams, "_READ_AT_ONCE", 5)
    monkeypatch.setattr(teams, "_QUICK_SECONDS", 100)
    t.put_board("b", order=order, teams={"attribute": "clan", "best": best}, anomalies="off")
    draw, played, banned, serial, pick = random.Random(5).randrange, {}, set(), count(), max if order == "desc" else min

    def expected():
        bests = defaultdict(dict)
        for player, clan, score in played.values():
            if clan and player not in banned:
                bests[clan][player] = pick(score, bests[clan].get(player, score))
        counted = {clan: sorted(own.values(), reverse=order == "desc")[:best] for clan, own in bests.items()}
        return {clan: sum(own) for clan, own in counted.items() if order == "desc" or len(own) == best}

    for turn in range(12):
        new = {next(serial): (f"p{draw(25)}", f"c/{draw(6)}" * (draw(9) > 0), draw(1, 1000)) for _ in range(6)}
        t.submit_many(
            (Result(p, match, score, "b", attributes={"clan": clan}) for match, (p, clan, score) in new.items())
        )
        played |= new
        match, (player, *_) = random.Random(turn).choice(sorted(played.items()))
        if turn % 4 == 1:
            t.voids.create("b", player_id=player, match_id=match)
            del played[match]
        elif turn % 4 == 2:
            t.bans.add(player)
            banned.add(player)
        elif turn == 7:
            t.privacy.erase(player)
            played = {match: it for match, it in played.items() if it[0] != player}
        found = pairs(t.ranking("b", teams=True).top())
        assert dict(found) == expected()
        assert [score for _, score in found] == sorted(expected().values(), reverse=order == "desc")
    t.periods("b").close("daily")
    play(t, "b", ("late", 5000), attributes={"clan": found[0][0]})
    assert pairs(t.ranking("b", period="daily", teams=True).top()) == found
    team = t.team(found[1][0], "b", period="daily")
    assert (team.rank, team.score) == (2, sum(it.score for it in team.members if it.counts))
    assert sum(it.share for it in team.members) == pytest.approx(100)


# Tournaments


def test_a_tournament_against_a_model_through_rebuild_and_reissue(t):
    rules = {"max_entrants": 7, "max_attempts": 3}
    t.put_board("b", operator="sum", seasons=[CUP | {"tournament": rules}], anomalies="off")
    draw, matches, totals, seen = random.Random(2).randrange, defaultdict(set), Counter(), set()
    for size in 1, 2, 5, 30, 30:
        results = [Result(f"p{draw(12)}", match := draw(6), match + 1, "b") for _ in range(size)]
        for it, outcome in zip(results, t.submit_many(results), strict=True):
            if (it.player_id, it.match_id) in seen:
                assert outcome.status == "duplicate"
                continue
            seen.add((it.player_id, it.match_id))
            has_room = len(matches[it.player_id]) < 3 if it.player_id in matches else len(matches) < 7
            assert outcome.left_out_of == (None if has_room else ["cup"])
            if has_room:
                matches[it.player_id].add(it.match_id)
                totals[it.player_id] += it.score
    t.bans.add(leader := totals.most_common()[0][0])
    t.bans.lift(leader)
    t.put_board("b", segments=["country"])
    t.operations.rebuild()
    assert dict(pairs(t.ranking("b", period="cup").top())) == totals
    assert sum(score for _, score in pairs(t.ranking("b").top())) == sum(match + 1 for _, match in seen)
    t.periods("b").close("cup")
    assert t.periods("b").reissue("cup").changes.first == []
    entrant = t.periods("b").entrant("cup", leader)
    assert (entrant.attempts, entrant.attempts_left, entrant.entrants, entrant.places_left) == (3, 0, 7, 0)
    last = t.history(leader, "b").results[0]
    assert (last.attributes, last.left_out_of) == (None, None if int(last.match_id) in matches[leader] else ["cup"])


def test_joining(store, t):
    t.put_board("b", seasons=[CUP | {"tournament": {"must_join": True, "max_entrants": 1}}])
    assert "has not joined" in play(t, "b", ("a", 9)).detail
    assert [t.periods("b").join("cup", "a").entrants for _ in range(2)] == [1, 1]
    assert "cup" in [it.period for it in play(t, "b", ("a", 1)).standings]
    assert pairs(t.ranking("b", period="cup").top()) == [("a", 1)]
    with pytest.raises(Conflict, match="is full"):
        t.periods("b").join("cup", "b")
    with pytest.raises(Invalid, match="not a tournament"):
        t.periods("b").join("daily", "b")
    t.put_board("b", seasons=[CUP | {"tournament": {"must_join": True}}])
    store.now = CUP["end"]
    with pytest.raises(Conflict, match="has ended"):
        t.periods("b").join("cup", "b")


def test_limits_are_exact_under_concurrent_writers(store, t):
    t.put_board(
        "b", operator="sum", seasons=[CUP | {"tournament": {"max_entrants": 9, "max_attempts": 4}}], anomalies="off"
    )
    nodes = [t, store.another_node() if store.services else t]

    def act(i):
        node, player = nodes[i % 2], i // 2 % 15
        if i % 7:
            return node.submit(player, 1, match_id=i // 60 * 2 + i % 4 // 3, leaderboard="b")
        try:
            return node.periods("b").join("cup", player)
        except Conflict:
            return None

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(act, range(420)))
    t.submit("last", 1, match_id=1, leaderboard="b")
    assert [score for _, score in pairs(t.ranking("b", period="cup").top())] == [4] * 9


# Leagues

LEAGUE = {"divisions": ["tin", "iron", "gold"], "period": "daily", "group_size": 5, "promote": 2, "relegate": 1}


class Ladder:
    """Groups fill in order of first result."""

    def __init__(self):
        self.divisions, self.groups, self.scores = defaultdict(int), [], {}

    def play(self, player, score):
        if player not in self.scores:
            division = self.divisions[player]
            if not (group := next((own for it, own in self.groups if it == division and len(own) < 5), None)):
                self.groups.append((division, group := []))
            group.append(player)
        self.scores[player] = max(score, self.scores.get(player, score))

    def tables(self, hidden=()):
        for division, own in self.groups:
            ranked = sorted((it for it in own if it not in hidden), key=lambda it: -self.scores[it])
            moves = [(division < 2) if i < 2 else -(division > 0 and it == ranked[-1]) for i, it in enumerate(ranked)]
            yield division, own, list(zip(ranked, moves, strict=True))

    def end(self, hidden):
        for *_, table in list(self.tables(hidden)):
            for player, move in table:
                self.divisions[player] += move
        self.groups, self.scores = [], {}


def check_groups(t, tables, period=None):
    numbers = []
    for division, own, table in tables:
        group = t.group(own[-1], "b", period=period)
        zones = [(player, {1: "promotion", -1: "relegation"}.get(move)) for player, move in table]
        assert (group.division, [(it.player_id, it.zone) for it in group.entries]) == (
            LEAGUE["divisions"][division],
            zones,
        )
        assert [it.rank for it in group.entries] == list(range(1, len(table) + 1))
        numbers.append(group.group)
    assert len(set(numbers)) == len(numbers)


def test_a_league_against_a_model_through_bans_restarts_rebuilds_and_reissues(store, t):
    t.put_board("b", periods=["daily"], league=LEAGUE, anomalies="off")
    ladder, scores, draw = Ladder(), iter(random.Random(1).sample(range(10**6), 999)), random.Random(2).randrange

    def some_play(n):
        results = [Result(f"p{draw(45)}", unique(), next(scores), "b") for _ in range(n)]
        store.t.submit_many(results)
        return results

    early = []
    for day in range(5):
        key = f"{store.now:%Y-%m-%d}"
        for it in early + some_play(40):
            ladder.play(it.player_id, it.score)
        t.bans.add(cheat := ladder.groups[0][1][0])
        check_groups(t, ladder.tables([cheat]))
        if day == 1:
            t.checkpoint()
            t = store.reopen()
        t.put_board("b", segments=["country"] * (day % 2))
        if day == 2:
            t.operations.rebuild()
        for it in some_play(5):
            ladder.play(it.player_id, it.score)
        tables = list(ladder.tables([cheat]))
        store.now = store.now.replace(hour=0, minute=1) + timedelta(days=1)
        early = some_play(6)
        assert t.group(early[0].player_id, "b").group is None
        store.now += timedelta(minutes=20)
        closed(t, "b", key)
        ladder.end([cheat])
        t.bans.lift(cheat)
        t.periods("b").reissue(key)
        check_groups(t, tables, key)
    assert len(set(ladder.divisions.values())) == 3
    assert {it: t.group(it, "b").division for it in ladder.divisions} == {
        it: LEAGUE["divisions"][division] for it, division in ladder.divisions.items()
    }
    assert t.operations.verify().agrees


def test_rounds_that_close_together_end_in_order_and_erasure_moves_nobody(store, t):
    t.put_board("b", periods=["daily"], league=LEAGUE, anomalies="off")
    for days in 3, 2:
        play(t, "b", *((player, score, NOW - timedelta(days=days)) for score, player in enumerate(["c", "b", "gone"])))
    store.now += timedelta(hours=1)
    closed(t, "b", "2027-01-02")
    assert [t.group(it, "b").division for it in ("c", "b", "gone", "new")] == ["iron", "gold", "gold", "tin"]
    play(t, "b", ("gone", 1), ("b", 2))
    until(lambda: len(t.group("b", "b").entries) == 2)
    t.privacy.erase("gone")
    assert [(it.rank, it.player_id) for it in t.group("b", "b", period="2027-01-01").entries] == [(2, "b"), (3, "c")]
    t.operations.rebuild()
    assert (t.group("gone", "b").division, len(t.group("b", "b").entries)) == ("tin", 1)
    assert not any(b"gone" in data for (data,) in t._log.sql.rows("SELECT data FROM toprung.final_blocks"))


@pytest.mark.setups("embedded")
@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"league": LEAGUE | {"period": "all"}}, "closes"),
        ({"league": LEAGUE | {"promote": 5}}, "group_size"),
        ({"league": LEAGUE | {"divisions": ["a", "a"]}}, "same name"),
        ({"league": LEAGUE, "keep_results_days": 9}, "keep_results_days"),
        ({"teams": {}, "order": "asc"}, "smallest team"),
        ({"teams": {"attribute": "a b"}}, "segment's name"),
        ({"subscore": {"decimals": 9}}, "12 digits"),
    ],
)
def test_settings_that_cannot_work_are_refused(t, settings, cause):
    with pytest.raises(Invalid, match=cause):
        t.put_board("b", **settings)
