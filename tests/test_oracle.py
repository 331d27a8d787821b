"""Every kind of read against the oracle: tiny leaves, heavy ties, shuffled arrival, retries and restarts."""

import math
import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

import oracle
import pytest
from invariants import check_index

pytestmark = pytest.mark.setups("embedded", "postgres", "redis", "cluster")

PLAYERS = [*(f"p{i}" for i in range(40)), "007", "7", "é", "Z", "a/b", "x" * 128, "76561197960265728"]
PLAYERS += [f"6f1c02aa-93d4-4b7e-a1c5-00000000000{digit}" for digit in "19aF"]
MOMENTS = [
    datetime(*day, tzinfo=UTC) + timedelta(hours=hour, microseconds=micro)
    for day in [(1969, 12, 31), (2024, 12, 29), (2026, 3, 29), (2027, 1, 1)]
    for hour in (0, 3, 23)
    for micro in (0, 1)
]


def changeable_settings(rng):
    return {
        "ties": rng.choice(["first", "last"]),
        "numbering": rng.choice(["ordinal", "competition"]),
        "periods": ["all", *rng.sample(["daily", "weekly", "monthly"], rng.randint(0, 3))],
        "segments": rng.sample(["country", "mode"], rng.randint(0, 2)),
    }


def some_results(rng, board, count):
    return [
        {
            "leaderboard": board.id,
            "player_id": rng.choice(PLAYERS),
            "match_id": f"m{rng.randrange(60)}",
            "score": Decimal(rng.choice([-2, 0, 0, 1, 2, 2**53 + 1])).scaleb(-board.decimals),
            "finished_at": rng.choice(MOMENTS),
            "timeless": rng.random() < 0.1,
            "attributes": {name: rng.choice(["a", "b:c"]) for name in ("country", "mode") if rng.random() < 0.7},
        }
        for _ in range(count)
    ]


def rows(entries):
    return [(entry.rank, entry.player_id, entry.score, entry.achieved_at) for entry in entries]


def check_ranking(rng, board, ranking, right, players=PLAYERS):
    n, cursor, paged = rng.randint(1, 12), None, []
    while True:
        page = ranking.top(n, cursor=cursor)
        assert page.total == len(right)
        paged += page.entries
        if not (cursor := page.next_cursor):
            break
    assert rows(paged) == right
    offset = rng.randrange(len(right) + 3)
    assert rows(ranking.top(n, offset=offset).entries) == right[offset : offset + n]

    places, asked = {row[1]: place for place, row in enumerate(right)}, [*rng.choices(players, k=6), "nobody"]
    expected = [right[places[player]] if player in places else (None, player, None, None) for player in asked]
    found = ranking.ranks(asked)
    assert (found.ranks, found.scores) == ([row[0] for row in expected], [row[2] for row in expected])
    for player, row in zip(asked, expected, strict=True):
        me, place = ranking.standing(player, around=2), places.get(player)
        assert (rows([me]), ranking.rank(player)) == ([row], row[0])
        assert rows(me.around_me) == ([] if place is None else right[max(place - 2, 0) : place + 3])
        assert me.top_percent == (None if place is None else 100 * row[0] / len(right))

    sign, score = 1 if board.order == "asc" else -1, Decimal(rng.randint(-3, 3)).scaleb(-board.decimals)
    better, spot = sum(sign * row[2] < sign * score for row in right), ranking.at(score=score)
    assert (spot.rank, rows(filter(None, [spot.entry]))) == (better + 1, right[better : better + 1])
    percentile = rng.choice([0, 50, 90, 100])
    place = max(math.ceil(Fraction(len(right) * (100 - percentile), 100)) - 1, 0)
    assert rows(filter(None, [ranking.at(percentile=percentile).entry])) == right[place : place + 1]

    buckets = ranking.distribution(rng.randint(1, 5)).buckets
    assert [b.count for b in buckets] == [sum(b.low <= row[2] <= b.high for row in right) for b in buckets]
    assert sum(bucket.count for bucket in buckets) == len(right)


def check_board(rng, t, board, results, counts=lambda result: True):
    right = oracle.rankings(board, filter(counts, results))
    if not t._node.is_remote:
        t._writer.call(lambda: check_index(t._node.index))
        assert sum(map(len, t._node.index.shelves[t._catalog.live(board.id).shelf].values())) == sum(
            map(len, right.values())
        )
    for (period, segment), ranked in right.items():
        assert rows(t.ranking(board.id, period=period, segment=segment).top().entries) == ranked
    for period, segment in rng.sample(list(right), min(len(right), 4)):
        ranked, (me, *friends) = right[period, segment], rng.sample(PLAYERS, 15)
        check_ranking(rng, board, t.ranking(board.id, period=period, segment=segment), ranked)
        t.set_friends(me, [*friends, "never played"])
        circle = oracle.numbered(board, [row[1:] for row in ranked if row[1] in (me, *friends)])
        check_ranking(rng, board, t.ranking(board.id, period=period, segment=segment, friends_of=me), circle)
        across = t.standings(me, period=period, leaderboards=[board.id]).standings
        assert rows(across) == [row for row in right[period, None] if row[1] == me]

    player, firsts = rng.choice(PLAYERS), {}
    for result in results:
        if result["player_id"] == player:
            firsts.setdefault(result["match_id"], result["score"])
    history, cursor = [], None
    while (page := t.history(player, board.id, n=3, cursor=cursor)).next_cursor:
        history, cursor = history + page.results, page.next_cursor
    assert [(past.match_id, past.score) for past in history + page.results] == list(firsts.items())[::-1]


@pytest.mark.parametrize("order", ["desc", "asc"])
@pytest.mark.parametrize("operator", ["best", "sum", "latest"])
def test_reads_agree_with_the_oracle(store, setup, operator, order):
    rng = random.Random(f"{setup} {operator} {order}")
    fixed = {"decimals": rng.choice([0, 2]), "timezone": rng.choice(["UTC", "Europe/Berlin", "America/St_Johns"])}
    board = store.t.put_board("b", operator=operator, order=order, **fixed, **changeable_settings(rng))
    results, scores = [], {}
    for _ in range(5 if "redis" in store.services else 8):
        batch = some_results(rng, board, rng.choice([1, 40, 300]))
        statuses = []
        for result in batch:
            first = scores.get(key := (result["player_id"], result["match_id"]))
            statuses.append("accepted" if first is None else "duplicate" if first == result["score"] else "conflict")
            scores.setdefault(key, result["score"])
        assert [outcome.status for outcome in store.t.submit_many(batch)] == statuses
        store.t.submit_many(some_results(rng, store.t.board("global"), 10))
        results += batch
        if rng.random() < 0.3:
            store.t.checkpoint()
        if rng.random() < 0.3:
            board = store.t.put_board("b", **changeable_settings(rng))
        if rng.random() < 0.3:
            store.reopen()
        if rng.random() < 0.15:
            store.t.operations.rebuild(rng.randint(1, 7) if "redis" in store.services else None)
        check_board(rng, store.t, board, results)
    assert store.t.operations.verify().differences == []


class Moderator:
    """Acts at random on one board, and keeps plain sets of what should no longer count."""

    def __init__(self, rng, store, board):
        self.rng, self.store, self.board = rng, store, board
        self.results, self.voids, self.bans, self.erased = [], {}, set(), set()

    def counts(self, result):
        is_void = any(identity(result) in voided for voided in self.voids.values())
        return not is_void and not {(result["player_id"], None), (result["player_id"], "b")} & self.bans

    def submit(self):
        known = {identity(result) for result in self.results}
        batch = {identity(it): it for it in some_results(self.rng, self.board, self.rng.choice([5, 150]))}
        self.store.t.submit_many(batch := [it for name, it in batch.items() if name not in known])
        self.results += [result for result in batch if result["player_id"] not in self.erased]

    def void(self):
        some = self.rng.choice(self.results)
        player, match, at = *identity(some), some["finished_at"]
        end = at + timedelta(hours=1)
        conditions, meets = self.rng.choice([
            ({"player_id": player, "match_id": match}, lambda it: it is some),
            ({"match_id": match}, lambda it: it["match_id"] == match),
            ({"since": at, "until": end}, lambda it: at <= it["finished_at"] < end),
            ({"player_id": player, "since": at}, lambda it: it["player_id"] == player and it["finished_at"] >= at),
        ])  # fmt: skip
        new = {identity(it) for it in self.results if meets(it)}.difference(*self.voids.values())
        assert self.store.t.voids.create("b", **conditions, dry_run=True).results == len(new)
        self.voids[self.store.t.voids.create("b", **conditions).id] = new

    def undo(self):
        if kept := [void for void, voided in self.voids.items() if voided & set(map(identity, self.results))]:
            self.store.t.voids.undo("b", void := self.rng.choice(kept))
            del self.voids[void]

    def ban(self):
        players, where = self.rng.sample(PLAYERS, 4), self.rng.choice([None, "b", "global"])
        self.store.t.bans.add(players, leaderboard=where, shadow=self.rng.random() < 0.5)
        self.bans |= {(player, where) for player in players}

    def unban(self):
        players, where = self.rng.sample(PLAYERS, 15), self.rng.choice([None, "b"])
        self.store.t.bans.lift(players, leaderboard=where)
        self.bans = {ban for ban in self.bans if ban[0] not in players or where not in (None, ban[1])}

    def erase(self):
        self.store.t.privacy.erase(player := self.rng.choice(PLAYERS))
        self.results = [result for result in self.results if result["player_id"] != player]
        self.erased.add(player)


def identity(result):
    return result["player_id"], result["match_id"]


@pytest.mark.parametrize("operator", ["best", "sum", "latest"])
def test_voids_bans_and_erasures_agree_with_the_oracle(store, setup, operator):
    rng = random.Random(f"moderated {setup} {operator}")
    fixed = {"order": rng.choice(["desc", "asc"]), "timezone": rng.choice(["UTC", "America/St_Johns"])}
    board = store.t.put_board("b", operator=operator, grace_seconds=None, **fixed, **changeable_settings(rng))
    moderator = Moderator(rng, store, board)
    for _ in range(4 if "redis" in store.services else 7):
        moderator.submit()
        for act in rng.choices(["submit", "void", "void", "undo", "ban", "unban", "erase"], k=5):
            getattr(moderator, act)()
            if rng.random() < 0.1:
                store.t.checkpoint()
        if rng.random() < 0.3:
            board = store.t.put_board("b", **changeable_settings(rng))
        if rng.random() < 0.3:
            store.reopen()
        if rng.random() < 0.2:
            store.t.operations.rebuild()
        check_board(rng, store.t, board, moderator.results, moderator.counts)
    assert store.t.operations.verify().differences == []


@pytest.mark.parametrize("numbering", ["ordinal", "competition"])
def test_a_shadow_banned_player_alone_sees_the_ranking_with_them_in_it(t, numbering):
    rng = random.Random(numbering)
    board = t.put_board("b", operator="sum", numbering=numbering, segments=["country"])
    results = list({identity(it): it for it in some_results(rng, board, 200)}.values())
    t.submit_many(results)
    t.bans.add(banned := rng.sample(PLAYERS, 3), shadow=True)
    for viewer in *banned, "someone":
        right = oracle.rankings(board, [it for it in results if it["player_id"] not in set(banned) - {viewer}])
        for period, segment in ("all", None), rng.choice(list(right)):
            check_ranking(
                rng, board, t.ranking("b", period=period, segment=segment, seen_by=viewer), right[period, segment]
            )


@pytest.mark.parametrize("operator", ["best", "sum", "latest"])
def test_the_order_of_arrival_does_not_matter(t, operator):
    rng, pages = random.Random(operator), []
    results = some_results(rng, t.board(), 300)
    for board in "abc":
        t.put_board(board, operator=operator)
        batch = [result | {"leaderboard": board, "match_id": i} for i, result in enumerate(results)]
        t.submit_many(rng.sample(batch, len(batch)))
        pages.append(t.ranking(board).top().entries)
    assert pages[0] == pages[1] == pages[2] != []
