"""A game that uses every feature, each in proportion to its number of players."""

import itertools
from datetime import UTC, datetime, timedelta

import numpy as np
from processes import KEY

from toprung.client import Client
from toprung.model.results import Result

_FOR_EVER = {"start": "2020-01-01T00:00:00Z", "end": "2999-01-01T00:00:00Z"}
_TIERS = [{"name": "gold", "top": 10}, {"name": "silver", "percent": 10}]


class Game:
    """`global` has everyone, and `past` a closed day of a tenth of them. `clubs` has the contests."""

    def __init__(self, server, people, times):
        self.server, self.people, self.times, self._serial = server, people, times, itertools.count()
        self.client = client = Client(server.url, KEY, retries=0, timeout=3600)
        self.day = (yesterday := datetime.now(UTC) - timedelta(days=1)).date().isoformat()
        self.tenth = people.ids(np.arange(people.size // 10))
        self.veteran, self.member = self.tenth[:2]

        client.put_board("global", tiers=_TIERS, max_score=10**9)
        server.post_batches(people.first_batches())
        client.put_board("past", periods=["daily"], tiers=_TIERS, grace_seconds=None)
        self.play("past", self.tenth, finished_at=yesterday)
        client.request("POST", f"/leaderboards/past/periods/{self.day}/close")
        cup = {"name": "cup", **_FOR_EVER, "tournament": {"max_attempts": 1000}}
        league = {"divisions": ["low", "high"], "period": "cup"}
        client.put_board("clubs", periods=["all"], seasons=[cup], league=league, teams={"best": 10})
        self.play("clubs", self.tenth, teams=len(self.tenth) // 50)
        client.put_board("gated", verify_period="all")

        hours = [yesterday - timedelta(seconds=60 * i) for i in range(people.size // 100)]
        client.submit_many(Result(self.veteran, self.name(), 1, finished_at=at, timeless=True) for at in hours)
        for _ in range(people.size // 1000):
            client.put_board(self.name(), periods=["all"])
        client.submit_many(Result(player, self.name(), 10**10) for player in self.tenth[: people.size // 1000])
        client.request("POST", "/bans", {"player_ids": self.tenth[-people.size // 1000 :]})
        for start in range(0, len(self.tenth), 2000):
            client.set_names({player: player[:12] for player in self.tenth[start : start + 2000]})
        client.add_friends({player: people.anyone(50) for player in self.tenth[2 : 2 + people.size // 1000]})
        client.set_friends(self.member, people.anyone(50 * times))

    def name(self):
        return f"n{next(self._serial)}"

    def play(self, board, players, teams=0, **more):
        attributes = ({"team": f"t{i % teams}"} if teams else None for i in itertools.count())
        scores = self.people.scores(np.arange(len(players))).tolist()
        rows = zip(players, scores, attributes, strict=False)
        self.client.submit_many(
            (Result(player, self.name(), score, board, attributes=its, **more) for player, score, its in rows),
            wait=True,
        )

    def results(self, count):
        return [{"player_id": player, "match_id": self.name(), "score": 1} for player in self.people.anyone(count)]

    def held_flag(self):
        """A new result that waits for a verdict."""
        self.client.submit(player := self.name(), 1, match_id="m", leaderboard="gated", wait=True)
        return self.client.request("GET", "/flags", player_id=player)["flags"][0]["id"]

    def open_day(self):
        """A new board with a tenth of the players in a day that can be closed."""
        self.client.put_board(board := self.name(), periods=["daily"], grace_seconds=None)
        self.play(board, self.tenth, finished_at=datetime.fromisoformat(f"{self.day}T12:00:00Z"))
        return board

    def webhook(self):
        """Of events that never happen here, so nothing is sent."""
        return {"url": f"{self.server.url}/healthz", "events": ["leader.changed"], "leaderboards": ["none"]}
