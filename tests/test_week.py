"""A studio's first week, with the commands that the docs give."""

import json
import shutil
from datetime import UTC, datetime, timedelta

from support import Server
from test_cli import output


def test_a_studios_week(redis, tmp_path):
    server = Server(tmp_path, TOPRUNG_ADMIN_KEY="", TOPRUNG_JWT_SECRET="")  # it generates both

    def toprung(*words):
        return output(*words, "--data", server.data)

    def top(period):
        page = server.call("GET", "/leaderboards/arena/top", key=None, period=period)
        return [(entry["player_id"], entry["score"]) for entry in page["entries"]]

    def report(key, **scores):
        results = [{"leaderboard": "arena", "player_id": p, "match_id": "m1", "score": s} for p, s in scores.items()]
        return [it["status"] for it in server.call("POST", "/scores/batch", {"results": results}, key=key)["results"]]

    now = datetime.now(UTC)
    season = {"name": "launch", "start": f"{now - timedelta(1):%FT%TZ}", "end": f"{now + timedelta(6):%FT%TZ}"}
    tiers = [{"name": "champion", "top": 1}, {"name": "podium", "top": 3}]
    with server:
        # Move in, and launch.
        redis.client.zadd("old-arena", {"veteran": 900, "ada": 50})
        toprung("boards", "set", "arena", "--seasons", json.dumps([season]), "--tiers", json.dumps(tiers))
        toprung("import", redis.url, "--sorted-set", "old-arena", "--board", "arena")
        key = toprung("keys", "create", "game-servers", "--role", "write", "--leaderboards", "arena").strip()
        token = toprung("token", "ada").strip()
        report(key, ada=500, bob=400, cyd=300, dee=200, mallory=10**6, leaver=450)

        # Remove a cheater, erase a player, and lose the server.
        toprung("bans", "add", "mallory", "--reason", "aimbot")
        toprung("players", "erase", "leaver", "--yes")
        toprung("backup", nightly := tmp_path / "nightly.backup")
        assert b"leaver" not in nightly.read_bytes()
        report(key, eve=350)
        server.kill()
        shutil.rmtree(server.data)
        assert "Restored 7 results" in toprung("restore", nightly)
        server.start()

        # Game servers send again what they have, with the key that they had.
        assert report(key, ada=500, leaver=450, eve=350) == ["duplicate", "duplicate", "accepted"]
        assert server.call("GET", "/leaderboards/arena/me", key=token)["rank"] == 2
        assert top("all")[:3] == [("veteran", 900), ("ada", 500), ("bob", 400)]

        # End the season, and pay the winners.
        toprung("periods", "close", "arena", "launch", "--yes")
        winners = json.loads(toprung("periods", "winners", "arena", "launch", "--json"))
        assert [(it["player_id"], it["tier"]) for it in winners] == [
            ("ada", "champion"),
            ("bob", "podium"),
            ("eve", "podium"),
        ]
        assert len({it["payout_id"] for it in winners}) == 3
