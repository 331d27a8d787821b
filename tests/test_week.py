"""A studio's first week, with the commands that the docs give."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from support import Server
from test_cli import run

NOW = datetime.now(UTC)
SEASONS = [{"name": "launch", "start": f"{NOW - timedelta(1):%FT%TZ}", "end": f"{NOW + timedelta(6):%FT%TZ}"}]
TIERS = [{"name": "champion", "top": 1}, {"name": "podium", "top": 3}]


class Site(Server):
    def toprung(self, *words, status=0):
        done = run(*words, "--data", self.data)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    def report(self, key, **scores):
        results = [{"leaderboard": "arena", "player_id": p, "match_id": "m1", "score": s} for p, s in scores.items()]
        answer = self.call("POST", "/scores/batch", {"results": results}, key=key, wait="true")
        return [it["status"] for it in answer["results"]]

    def winners(self, *options):
        found = json.loads(self.toprung("periods", "winners", "arena", "launch", "--json", *options))
        return {(it["player_id"], it["tier"]): it["payout_id"] for it in found}


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path, TOPRUNG_ADMIN_KEY="", TOPRUNG_JWT_SECRET="") as server:  # it generates both
        yield server


def test_a_studios_week(site, redis, tmp_path):
    toprung, report = site.toprung, site.report

    # Move in from Redis, and launch.
    redis.client.zadd("old-arena", {"veteran": 900, "ada": 50.25})
    toprung("boards", "set", "arena", "--seasons", json.dumps(SEASONS), "--tiers", json.dumps(TIERS))
    move_in = "import", redis.url, "--sorted-set", "old-arena", "--board", "arena"
    assert "'ada': score 50.25 has more" in toprung(*move_in, "--dry-run", status=1)
    assert toprung(*move_in, "--round") == "Imported 2 of 2 rows.\n"
    key = toprung("keys", "create", "game-servers", "--role", "write", "--leaderboards", "arena").strip()
    token = toprung("token", "ada").strip()
    assert report(key, ada=500, bob=400, cyd=300, dee=200, mallory=10**6, leaver=450) == ["accepted"] * 6

    # Remove a cheater, erase a player, and lose the server with its disk.
    toprung("bans", "add", "mallory", "--reason", "aimbot")
    toprung("players", "erase", "leaver", "--yes")
    toprung("backup", nightly := tmp_path / "nightly.backup")
    assert b"leaver" not in nightly.read_bytes()
    assert report(key, eve=350) == ["accepted"]
    site.kill()
    shutil.rmtree(site.data)
    said = toprung("restore", nightly)
    assert said.startswith("Restored 7 results")
    site.start()

    # Game servers send again what they have. Keys and tokens still work.
    assert report(key, ada=500, leaver=450, eve=350) == ["duplicate", "duplicate", "accepted"]
    toprung(*said.splitlines()[-1].split()[1:])  # the command that lets periods close again
    assert site.call("GET", "/leaderboards/arena/me", key=token)["rank"] == 2
    top = site.call("GET", "/leaderboards/arena/top", key=None)["entries"]
    assert [it["player_id"] for it in top] == ["veteran", "ada", "bob", "eve", "cyd", "dee"]

    # End the season, and pay the winners.
    toprung("periods", "close", "arena", "launch", "--yes")
    paid = site.winners()
    assert list(paid) == [("ada", "champion"), ("bob", "podium"), ("eve", "podium")]

    # One of them turns out to have cheated. Only the player who moves up is owed anything more.
    assert toprung("bans", "add", "bob", "mallory") == "Banned 1 player; 1 already banned.\n"
    toprung("periods", "reissue", "arena", "launch")
    assert [who for who, payout in site.winners().items() if payout not in paid.values()] == [("cyd", "podium")]
    assert site.winners("--withdrawn") == {("bob", "podium"): paid["bob", "podium"]}
