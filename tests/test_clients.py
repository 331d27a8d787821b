import asyncio
import inspect
import os
import re
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest
from support import ADMIN_KEY, Server, token, unique

import toprung
from toprung.client import AsyncClient, Client

pytestmark = pytest.mark.setups("embedded")
ROOT = Path(__file__).parents[1]


async def done(answer):
    return await answer if inspect.isawaitable(answer) else answer


async def listed(items):
    return [it async for it in items] if inspect.isasyncgen(items) else list(items)


async def first(items):
    return await anext(items) if inspect.isasyncgen(items) else next(items)


@pytest.fixture(params=[Client, AsyncClient])
def using(request):
    """Run one coroutine with either client."""

    def run(use, url, key=ADMIN_KEY, **options):
        async def main():
            client = request.param(url, key, trust_env=False, **options)
            try:
                await use(client)
            finally:
                await done(client.close())

        asyncio.run(main())

    return run


def test_writes_reads_and_pages(server, using):
    board, odd = unique("client"), "a/../b?#%2F \u2028"

    async def use(client):
        tiers = [{"name": "gold", "top": 1200}]
        assert (await done(client.put_board(board, decimals=2, tiers=tiers))).decimals == 2
        outcome = await done(
            client.submit(odd, Decimal("92233720368547758.07"), match_id=1, leaderboard=board, wait=True)
        )
        assert (outcome.standings[0].rank, outcome.standings[0].score) == (1, Decimal("92233720368547758.07"))
        results = [toprung.Result(i, "m", i, board) for i in range(12_000)]
        outcomes = await done(client.submit_many([*results, {"player_id": "bad"}], wait=True))
        assert [it.status for it in outcomes] == ["accepted"] * 12_000 + ["rejected"]
        ranking = client.ranking(board, period="daily")
        assert [it.rank for it in await listed(ranking.entries())] == list(range(1, 12_002))
        assert (await done(ranking.ranks(list(range(12_000))))).ranks[::11_999] == [12_001, 2]
        await done(client.set_name(odd, "Ada"))
        await done(client.set_friends(odd, [5]))
        await done(client.add_friends({odd: [6]}))
        assert (await done(client.friends(odd)), (await done(client.profile(odd))).name) == (["5", "6"], "Ada")
        assert (await done(ranking.standing(odd, around=1))).around_me[0].name == "Ada"
        assert (await done(client.ranking(board, friends_of=odd).top())).total == 3
        assert (await done(ranking.among([1, 2]))).entries[0].player_id == "2"
        assert (await done(ranking.at(score=11_999.0))).rank == 2
        assert sum(it.count for it in (await done(ranking.distribution())).buckets) == 12_001
        assert [it.match_id for it in await listed(client.history(odd, board))] == ["1"]
        assert b"".join(await listed(ranking.export("jsonl"))).count(b"\n") == 12_001
        day = (await done(ranking.top(1))).period
        await done(client.request("POST", f"/leaderboards/{board}/periods/{day}/close"))
        assert len(await listed(client.winners(board, day))) == 1200
        assert [it.tier for it in await listed(client.placings(odd, board))] == ["gold"]
        assert [it.state for it in await listed(client.periods(board, kind="daily"))] == ["closed"]
        assert board in [it.id for it in await listed(client.boards())]
        assert board in [it.leaderboard for it in await listed(client.standings(odd))]
        with pytest.raises(toprung.Conflict, match="already has the score"):
            await done(client.submit(odd, 1, match_id=1, leaderboard=board))
        with pytest.raises(toprung.Invalid, match="UTC offset"):
            await done(client.submit("a", 1, match_id=1, finished_at=datetime(2026, 1, 1)))

    async def as_a_player(client):
        assert (await done(client.ranking(board).me(around=1))).rank == 12_001

    using(use, server.url)
    using(as_a_player, server.url, token("0"))


def test_a_batch_of_replays_is_split_to_fit(server):
    board, now = server.board(), datetime.now(UTC)
    with Client(server.url, ADMIN_KEY) as client:
        outcomes = client.submit_many(toprung.Result(i, "m", 1, board, now, replay=bytes(2**17)) for i in range(100))
    assert [it.status for it in outcomes] == ["accepted"] * 100


def test_only_what_is_safe_is_sent_again(receiver, using):
    async def use(client):
        answers = iter([(503, b""), (502, b"<html>"), (202, b'{"status": "duplicate"}')])
        receiver.answer = lambda path: next(answers)
        assert (await done(client.submit("a", 1, match_id="m"))).status == "duplicate"
        assert len({body for *_, body in receiver.requests}) == 1
        receiver.answer = lambda path: (503, b"")
        for call, sent in (lambda: client.request("POST", "/keys"), 1), (client.board, 3):
            receiver.requests.clear()
            with pytest.raises(toprung.Unavailable):
                await done(call())
            assert len(receiver.requests) == sent

    using(use, receiver.url, retries=2)


def test_a_watch_goes_on_through_a_crash_and_ends_with_its_board(tmp_path, using):
    async def use(client):
        pages, standings = client.ranking().watch_top(), client.ranking().watch("a\u2028b")
        assert ((await first(pages)).total, (await first(standings)).rank) == (0, None)
        server.kill()
        server.start()
        await done(client.submit("a\u2028b", 1, match_id="m"))
        assert ((await first(pages)).total, (await first(standings)).rank) == (1, 1)
        await done(client.request("DELETE", "/leaderboards/global"))
        for watch in pages, standings:
            with pytest.raises(toprung.NotFound):
                await first(watch)

    with Server(tmp_path) as server:
        using(use, server.url)


@pytest.mark.slow
def test_the_javascript_in_the_docs_runs(server):
    (code,) = re.findall(r"```js\n(.*?)```", (ROOT / "docs/clients.md").read_text(), re.DOTALL)
    command = ["node", "--input-type=module"]
    env = os.environ | {"TOPRUNG_URL": server.url, "TOPRUNG_KEY": ADMIN_KEY}
    said = subprocess.check_output(command, input=code, text=True, env=env, cwd=ROOT / "clients/js")
    assert said.splitlines() == re.findall(r"; // (.*)", code)


def test_the_client_loads_no_compiled_code():
    check = "import sys, toprung.client; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "False\n"


@pytest.mark.slow
def test_the_typescript_client(server):
    env = os.environ | {"TOPRUNG_URL": server.url, "TOPRUNG_KEY": ADMIN_KEY}
    ran = subprocess.run(["node", "test/client.js"], cwd=ROOT / "clients/js", env=env, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


@pytest.mark.slow
def test_the_pages_have_the_current_typescript_client(tmp_path):
    subprocess.run(["npx", "tsc", "--removeComments", "--outDir", tmp_path], cwd=ROOT / "clients/js", check=True)
    built, served = (
        {it.name: it.read_text() for it in folder.iterdir()}
        for folder in (tmp_path, ROOT / "src/toprung/http/static/client")
    )
    assert built == served, "run `npm run build` in clients/js"
