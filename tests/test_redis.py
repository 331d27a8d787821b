"""What is particular to the Redis index: shards, estimates, recovery and rebuilding."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from support import Store, pairs, play, unique

import toprung
from testbed.daemon import until
from testbed.redis import Redis
from toprung import Result, Unavailable
from toprung.index.redis import landmarks
from toprung.index.redis.writer import Overtaken, RedisWriter
from toprung.model import limits


@pytest.fixture
def own_redis(tmp_path):
    with Redis(tmp_path / "redis") as server:
        yield server


@pytest.fixture
def sharded(tmp_path, postgres, own_redis):
    services = {"database": postgres.new_database(), "redis": own_redis.url, "shards": 4}
    with Store(tmp_path, services, linger_seconds=0.5) as store:
        store.t.put_board("b", operator="sum", periods=["all"])
        yield store


def score_points(t, players=200, times=1):
    t.submit_many([Result(f"p{i}", unique(), i, "b") for i in range(players) for _ in range(times)])


def totals(players, times):
    return [(f"p{i}", i * times) for i in reversed(range(players))]


def check_never_wrong_until_right(t, right):
    """A read is either refused or right, and soon it is right."""

    def is_answered():
        with suppress(Unavailable):
            assert t.ranking("b").rank("p100") == len(right) - 100
            assert pairs(t.ranking("b").top(1000)) == right
            return True

    until(is_answered, seconds=20)


def test_deep_pages_are_found_without_reading_what_comes_before(sharded, own_redis):
    t, rng = sharded.t, random.Random(0)
    score_points(t, 20_000)
    t.operations.rebuild(16)
    right, sent = totals(20_000, 1), own_redis.client.info("stats")["total_net_output_bytes"]
    for offset in [0, 63, 65, 19_995, 20_000, 30_000, *rng.sample(range(20_000), 30)]:
        page = t.ranking("b").top(10, offset=offset)
        assert (pairs(page), page.total) == (right[offset : offset + 10], 20_000)
        assert [entry.rank for entry in page.entries] == list(range(offset + 1, min(offset + 10, 20_000) + 1))
    assert own_redis.client.info("stats")["total_net_output_bytes"] - sent < 36 * 150_000  # the whole is 560 kB


@pytest.mark.parametrize("head_start", [0, 300, 10_000])
def test_long_pages_and_many_ranks_are_right_however_the_best_lie_over_the_shards(sharded, head_start):
    t, players = sharded.t, [f"p{i}" for i in range(2000)]
    homes = t._node._live_shards().homes(players)
    scores = {player: 2 * (i + head_start * (homes[i] == 0)) + (homes[i] == 0) for i, player in enumerate(players)}
    t.submit_many([Result(player, "m", score, "b") for player, score in scores.items()])
    right = sorted(scores.items(), key=lambda it: -it[1])
    for offset, n in [(0, 1000), (0, 100), (40, 300), (700, 1000), (1900, 500)]:
        assert pairs(t.ranking("b").top(n, offset=offset)) == right[offset : offset + n]
    assert [(it.player_id, it.score) for it in t.ranking("b").export()] == right
    assert t.ranking("b").ranks([player for player, _ in right]).ranks == list(range(1, 2001))


def test_under_writes_nobody_is_missing_from_their_neighbours_or_appears_twice(sharded):
    t, stop = sharded.t, threading.Event()
    score_points(t, 300)

    def write():
        while not stop.is_set():
            t.submit_many([Result(f"p{i}", unique(), random.randrange(-300, 300), "b") for i in range(300)])

    with ThreadPoolExecutor(1) as pool:
        writing, ranks = pool.submit(write), set()
        try:
            while len(ranks) < 40 and not writing.done():
                me, page = t.ranking("b").standing("p7", around=20), t.ranking("b").top(50, offset=200)
                assert [(e.rank, e.score) for e in me.around_me if e.player_id == "p7"] == [(me.rank, me.score)]
                for entries in me.around_me, page.entries:
                    assert len({entry.player_id for entry in entries}) == len(entries) > 20
                    assert [e.score for e in entries] == sorted((e.score for e in entries), reverse=True)
                ranks.add(me.rank)
        finally:
            stop.set()
    writing.result()


@pytest.mark.parametrize("numbering", ["ordinal", "competition"])
def test_an_estimate_is_marked_and_asks_one_shard(sharded, own_redis, monkeypatch, numbering):
    monkeypatch.setattr(landmarks, "_ERROR", 0.1)  # so that a small board has room for estimates
    t = sharded.t
    t.put_board("b", numbering=numbering)
    score_points(t, 20_000)
    rough, players = t.ranking("b", approximate=True), [f"p{i}" for i in range(0, 20_000, 50)]
    rough.ranks(players)  # which leaves landmarks
    found = {player: rough.standing(player) for player in players}
    for player, me in found.items():
        true_rank = 20_000 - int(player[1:])
        assert abs(me.rank - true_rank) <= (0 if me.exact else 0.1 * true_rank)
        assert (me.exact or true_rank > 500, me.top_percent) == (True, 100 * me.rank / 20_000)
    assert sum(not me.exact for me in found.values()) > 300
    own_redis.client.config_resetstat()
    assert not rough.standing("p77").exact
    assert own_redis.client.info("commandstats")["cmdstat_eval"]["calls"] == (1 if numbering == "ordinal" else 2)
    assert not rough.ranks(players).exact
    assert rough.standing("p77", around=1).exact and t.ranking("b").standing("p77").exact


def test_estimates_keep_their_bound_at_full_size_while_players_move():
    """Shards are simulated here: 5M players would take minutes to load into Redis."""
    rng, shards, size, known = np.random.default_rng(0), 16, 5_000_000, landmarks.Landmarks()
    scores = [np.sort(rng.random(count)) for count in rng.multinomial(size, [1 / shards] * shards)]
    estimates = position = 0
    for _ in range(10):
        for score in rng.random(500):
            places, shard = [int(own.searchsorted(score)) for own in scores], rng.integers(shards)
            member, sizes = int(score * 2**60).to_bytes(8), list(map(len, scores))
            if found := known.estimate(b"r", member, shard, places[shard], sizes[shard], position):
                assert sum(places) > 10_000
                assert abs(found[0] / sum(places) - 1) < 0.001 > abs(found[0] / found[1] * sum(sizes) / sum(places) - 1)
                estimates += 1
            else:
                known.add(b"r", member, places, sizes, position)
        newcomers = rng.multinomial(200, [1 / shards] * shards)  # all at the top, which moves everyone
        scores, position = (
            [np.insert(own, 0, np.zeros(n)) for own, n in zip(scores, newcomers, strict=True)],
            position + 200,
        )
    assert estimates > 1000


@pytest.mark.parametrize("loss", ["everything", "one shard", "one shard's state"])
def test_the_index_catches_up_after_a_loss(sharded, own_redis, loss):
    t, client = sharded.t, own_redis.client
    score_points(t, times=2)
    t.put_board("b", periods=["all", "daily"])  # so that the way back leads through a refill
    score_points(t)
    pattern = {"everything": "*", "one shard": "*:2:*}*", "one shard's state": "*:2:*}:state"}[loss]
    assert client.unlink(*client.keys(pattern))
    check_never_wrong_until_right(t, totals(200, 3))
    score_points(t)
    assert pairs(t.ranking("b", period="daily").top(1000)) == totals(200, 4)
    assert t.operations.verify().agrees


def test_a_shard_that_goes_back_in_time_is_refused_until_it_has_caught_up(sharded, own_redis):
    """As after a failover to a stale replica. The reader is new, so it has only the database to tell it."""
    t, client = sharded.t, own_redis.client
    score_points(t)
    stale = {key: client.dump(key) for key in client.keys("*:1:*}*")}
    t.put_board("b", periods=["all", "weekly"])
    score_points(t, 300)
    score_points(t, 300)
    reader = sharded.reopen(updater=False)
    right = pairs(reader.ranking("b").top(1000))
    client.unlink(*client.keys("*:1:*}*"))
    for key, value in stale.items():
        client.restore(key, 0, value)
    for read in reader.ranking("b").top, reader.check_ready:
        with pytest.raises(Unavailable, match="shard 1"):
            read()
    sharded.another_node()
    until(lambda: suppress_unavailable(reader.check_ready))
    assert pairs(reader.ranking("b").top(1000)) == pairs(reader.ranking("b", period="weekly").top(1000)) == right


def suppress_unavailable(call):
    with suppress(Unavailable):
        call()
        return True


def test_an_updater_that_was_replaced_can_write_no_more(sharded):
    shards = sharded.reopen(updater=False)._node._shards
    old, new = (RedisWriter(shards, fence, lambda: (0, 0), 0) for fence in (2**62, 2**62 + 1))
    with pytest.raises(Overtaken):
        old.commit(99)
    with pytest.raises(Overtaken):
        RedisWriter(shards, 2**62, lambda: (0, 0), 0)
    new.commit(99)


def test_without_an_updater_writes_go_on_and_reads_stop_before_they_are_far_behind(sharded, monkeypatch):
    monkeypatch.setattr(limits, "STALE_SECONDS", 0.5)
    t = sharded.reopen(updater=False)
    with pytest.raises(Unavailable, match="are stored"):
        score_points(t)
    until(lambda: not suppress_unavailable(t.ranking("b").top), seconds=15)
    monkeypatch.undo()
    sharded.another_node()
    check_never_wrong_until_right(t, totals(200, 1))


def test_a_rebuild_changes_the_shard_count_under_load_and_leaves_nothing_behind(sharded, own_redis):
    t, rounds = sharded.t, 5
    score_points(t, times=rounds)
    t.put_board("gone")
    play(t, "gone", ("a", 1))
    t.delete_board("gone")
    with ThreadPoolExecutor(1) as pool:
        rebuilding = pool.submit(t.operations.rebuild, 7)
        while not rebuilding.done():
            score_points(t)
            rounds += 1
            assert pairs(t.ranking("b").top(1000)) == totals(200, rounds)
    rebuilding.result()
    assert (t.operations.status().index.shards, pairs(t.ranking("b").top(1000))) == (7, totals(200, rounds))
    until(lambda: own_redis.client.dbsize() == 7 * 4, seconds=10)  # a state, a list, and one ranking's two keys


def test_a_rebuilt_index_takes_over_only_when_it_is_as_far_as_the_live_one(sharded):
    generations = sharded.reopen(updater=False)._node._generations
    (live,), new = generations.all(), generations.begin(2)
    for position, states in (live.position - 1, ["live", "building"]), (live.position, ["retired", "live"]):
        generations.publish(new, position)
        generations.switch_to(new)
        assert [generation.state for generation in generations.all()] == states


@pytest.mark.parametrize("damage", ["missing", "extra", "score"])
def test_verify_finds_what_rebuild_mends(sharded, own_redis, damage):
    t, client = sharded.t, own_redis.client
    score_points(t)
    (order,), (keys,) = client.keys("*:3:*}:order:*"), client.keys("*:3:*}:keys:*")
    (_, value), (other, _), *_ = client.hgetall(keys).items()
    {
        "missing": lambda: client.zpopmin(order),
        "extra": lambda: client.hset(keys, "stranger", value),
        "score": lambda: client.hset(keys, other, value),
    }[damage]()
    found = t.operations.verify()
    assert (found.agrees, [text.partition(":")[0] for text in found.differences]) == (False, ["b all, shard 3"])
    t.operations.rebuild()
    assert (t.operations.verify().agrees, t.operations.verify().standings) == (True, 200)


def test_a_redis_that_may_evict_is_refused(postgres, tmp_path):
    with (
        Redis(tmp_path, "--maxmemory-policy", "allkeys-lru") as server,
        pytest.raises(toprung.DataError, match="noeviction"),
    ):
        toprung.open(database=postgres.new_database(), redis=server.url)


def test_a_full_redis_loses_nothing(sharded, own_redis, monkeypatch):
    t = sharded.t
    own_redis.client.config_set("maxmemory", 1)
    with monkeypatch.context() as patch, pytest.raises(Unavailable, match="are stored"):
        patch.setattr(limits, "STALE_SECONDS", 0.5)
        score_points(t)
    own_redis.client.config_set("maxmemory", 0)
    until(lambda: t.operations.status().index.position > 200)
    check_never_wrong_until_right(t, totals(200, 1))


def test_shards_lie_evenly_over_a_cluster(postgres, cluster):
    def states():
        return [len(node.client.keys("*:state")) for node in cluster.masters()]

    before = states()
    toprung.open(database=postgres.new_database(), redis=cluster.url, shards=12).close()
    assert [now - then for now, then in zip(states(), before, strict=True)] == [4, 4, 4]


def test_a_lost_shard_replays_voids_bans_and_erasures(sharded, own_redis):
    score_points(t := sharded.t, 230)
    t.submit_many(Result(f"p{i}", "exploit", 1000, "b") for i in range(230))
    t.bans.add([f"p{i}" for i in range(150, 215)])
    t.voids.create("b", match_id="exploit")
    t.bans.lift([f"p{i}" for i in range(200)])
    for i in range(215, 230):
        t.privacy.erase(f"p{i}")
    own_redis.client.unlink(*own_redis.client.keys(t._node._shards.prefixes[2] + b"*"))
    check_never_wrong_until_right(t, totals(200, 1))
    assert t.operations.verify().differences == []
