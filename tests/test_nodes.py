"""Several nodes on one PostgreSQL log."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import oracle
import pytest
from support import NOW, Server, Store, pairs, play, unique
from test_oracle import check_board, some_results

import toprung
from testbed.daemon import until
from testbed.postgres import execute
from toprung import Conflict, Result

pytestmark = pytest.mark.setups("postgres", "redis")


def test_nodes_that_write_at_once_skip_no_result_and_count_none_twice(store):
    nodes = [store.t, store.another_node(), store.another_node()]
    board = store.t.put_board("b", operator="sum", segments=["country"])
    results = list(
        {(it["player_id"], it["match_id"]): it for it in some_results(random.Random(1), board, 900)}.values()
    )

    def send_all(seed):
        mine = random.Random(seed).sample(results, len(results))
        return [it.status for i in range(0, len(mine), 15) for it in nodes[seed % 3].submit_many(mine[i : i + 15])]

    with ThreadPoolExecutor(6) as pool:
        statuses = [status for found in pool.map(send_all, range(6)) for status in found]
    assert (statuses.count("accepted"), statuses.count("duplicate")) == (len(results), 5 * len(results))
    for (period, segment), ranked in oracle.rankings(board, results).items():
        for node in nodes:
            assert pairs(node.ranking("b", period=period, segment=segment).top()) == [row[1:3] for row in ranked]


def test_the_first_to_arrive_leads_whatever_the_nodes_clocks_say(store):
    nodes = [store.t, store.another_node()]
    for i, player in enumerate("zyxw"):
        play(nodes[i % 2], "global", (player, 5))
    assert [player for player, _ in pairs(nodes[1].ranking().top())] == list("zyxw")


def test_a_change_on_one_node_shows_on_another(store):
    one, other = store.t, store.another_node()
    one.put_board("b")
    play(other, "b", ("a", 1))  # at once: a node that is about to refuse looks at the log first
    until(lambda: one.ranking("b").rank("a") == 1)
    assert other.ranking("b").standing("a").name is None
    one.set_name("a", "Ada")
    until(lambda: other.ranking("b").standing("a").name == "Ada")
    one.set_friends("a", ["c"])
    assert other.friends("a") == ["c"]
    key = one.create_key("site", "read")
    until(lambda: other.find_key(key.key))
    other.revoke_key(key.id)
    until(lambda: not one.find_key(key.key))
    with pytest.raises(Conflict, match="has results"):
        one.put_board("b", decimals=2)
    one.delete_board("b")
    assert "no leaderboard" in other.submit_many([Result("a", "m", 1, "b")])[0].detail


def test_a_result_never_slips_in_under_settings_that_have_just_changed(store):
    one, other = store.t, store.another_node()
    with ThreadPoolExecutor(2) as pool:
        for _ in range(25):
            one.put_board(board := unique("b"))
            change, result = pool.submit(one.put_board, board, decimals=2), pool.submit(play, other, board, ("a", 7))
            assert result.result().status == "accepted"
            assert isinstance(change.exception(), Conflict | None)
            assert pairs(other.ranking(board).top()) == [("a", 7)]


def test_settings_change_on_one_node_while_another_takes_results(store):
    one, other, rng = store.t, store.another_node(), random.Random(2)
    board, results, stop = one.put_board("b", operator="sum", periods=["all"]), [], threading.Event()

    def write():
        while not stop.is_set():
            other.submit_many(batch := some_results(rng, board, 20))
            results.extend(batch)
            assert other.ranking("b").top().total

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        try:
            until(lambda: results)
            for i, periods in enumerate([["all", "daily"], ["all", "weekly"], ["all", "daily", "monthly"]]):
                changed = [one, other][i % 2].put_board("b", periods=periods, segments=["country", "mode"][:i])
        finally:
            stop.set()
    writing.result()
    for node in one, other:
        until(lambda node=node: (status := node.operations.status()).index.position == status.position)
        check_board(rng, node, changed, results)


@pytest.mark.setups("postgres")
def test_a_new_node_starts_from_a_checkpoint_that_another_wrote(tmp_path, services, caplog):
    with Store(tmp_path, services, checkpoint_after=1000) as store:
        store.t.submit_many([Result(f"p{i}", "m", i) for i in range(300)])
        until(lambda: execute(services["database"], "SELECT id FROM toprung.checkpoints WHERE position > 300"))
        play(store.t, "global", ("late", 150))
        new = store.another_node()
        assert (new._catalog.work, new.ranking().top(1000)) == (4 + 4, store.t.ranking().top(1000))

        execute(services["database"], "UPDATE toprung.checkpoint_parts SET data = set_byte(data, 999, 99)")
        assert store.another_node().ranking().top(1000) == store.t.ranking().top(1000)
        assert "discarding the checkpoint" in caplog.text
        for _ in range(2):
            store.t.checkpoint()
        assert len(execute(services["database"], "SELECT DISTINCT checkpoint FROM toprung.checkpoint_parts")) == 1


def test_nodes_share_the_secrets_that_they_generate(tmp_path, services):
    unset = {"services": services, "TOPRUNG_ADMIN_KEY": "", "TOPRUNG_JWT_SECRET": ""}
    with Server(tmp_path / "one", **unset) as one, Server(tmp_path / "other", **unset) as other:
        player = one.call("POST", "/tokens", {"player_id": "a"}, (other.data / "admin.key").read_text().strip())[
            "token"
        ]
        assert other.call("GET", "/leaderboards/global/me", key=player)["player_id"] == "a"


def test_a_node_whose_database_has_lost_its_last_commits_loads_again(tmp_path, services):
    """As after a failover to an asynchronous replica."""
    with Server(tmp_path, services=services) as server:
        board = server.board(("kept", 1))
        server.call(
            "POST",
            "/scores/batch?wait=true",
            {"results": [{"leaderboard": board, "player_id": "lost", "match_id": 1, "score": 2}]},
        )
        execute(
            services["database"],
            """DELETE FROM toprung.results WHERE player = 'lost';
            UPDATE toprung.head SET (position, stamp) = (SELECT max(position), max(received_at) FROM toprung.results);
            UPDATE toprung.generations SET position = position - 1""",
        )
        until(lambda: "loaded again" in server.output.read_text())
        result = {"leaderboard": board, "player_id": "new", "match_id": 1, "score": 3}
        until(lambda: server.request("POST", "/scores?wait=true", result).is_success)  # Redis is being filled again
        top = server.call("GET", f"/leaderboards/{board}/top")
        assert [it["player_id"] for it in top["entries"]] == ["new", "kept"]


def test_a_database_that_toprung_cannot_use_is_refused_untouched(postgres):
    newer, foreign = postgres.new_database(), postgres.new_database()
    toprung.open(database=newer).close()
    execute(newer, "UPDATE toprung.installation SET version = 99")
    execute(foreign, "CREATE SCHEMA toprung; CREATE TABLE toprung.results (theirs text)")
    latin = postgres.new_database("ENCODING LATIN1 TEMPLATE template0")
    for url, cause in (newer, "newer Toprung"), (foreign, "already exists"), (latin, "UTF8"):
        with pytest.raises(toprung.DataError, match=cause):
            toprung.open(database=url)
    assert execute(foreign, "SELECT tablename FROM pg_tables WHERE schemaname = 'toprung'") == [("results",)]


def test_commits_are_synced_even_where_the_database_would_not(postgres):
    url = postgres.new_database()
    toprung.open(database=url).close()
    execute(
        url,
        """CREATE TABLE seen (setting text);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN INSERT INTO seen VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER noted AFTER INSERT ON toprung.results INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION note()""",
    )
    with toprung.open(database=f"{url}?options=-csynchronous_commit%3Doff") as t:
        play(t, "global", ("a", 1, NOW.replace(year=2020)))
    assert execute(url, "SELECT setting FROM seen") == [("on",)]
