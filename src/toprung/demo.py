"""A made-up game for `toprung demo`: players, countries, friends, last week's winners, matches and a few cheats."""

import math
import time
from collections.abc import Iterable
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import count

import numpy as np

from toprung.engine.toprung import Toprung
from toprung.model.results import Result
from toprung.model.times import from_micros

ARENA, SPEEDRUN = "arena", "speedrun"
_MOODS = str.split("""Swift Silent Cosmic Frosty Lucky Rapid Neon Brave Sly Mighty Turbo Misty Golden Rogue Pixel Stormy
    Jolly Shadow Crimson Zen Wild Solar Lunar Nimble Dizzy Iron Velvet Amber Rusty Sonic Arctic""")
_ANIMALS = str.split("""Otter Falcon Panda Lynx Gecko Badger Heron Koala Viper Moose Raven Tiger Newt Walrus Fox Ibis
    Yak Puffin Cobra Lemur Bison Orca Mantis Wombat Toucan Jackal Crab Hare Owl""")
_CLANS = "Legion", "Guild"
_COUNTRIES = str.split("US BR IN DE JP GB FR KR MX PL CA ES TR ID AU SE")
_TIERS = [{"name": "champion", "top": 3}, {"name": "diamond", "top": 100}, {"name": "gold", "percent": 1}]
_TIERS += [{"name": "silver", "percent": 10}, {"name": "bronze", "percent": 50}]
_BOARDS: dict[str, dict[str, object]] = {
    ARENA: {
        "operator": "sum",
        "segments": ["country"],
        "tiers": _TIERS,
        "anomalies": "hold",
        "max_score": 10**6,
        "league": {"divisions": ["rookie", "pro", "elite"], "period": "daily"},
        "teams": {"attribute": "clan", "best": 10},
    },
    SPEEDRUN: {
        "order": "asc",
        "decimals": 3,
        "periods": ["all", "weekly"],
        "tiers": _TIERS[:1],
        "subscore": {"order": "asc", "max": 99},  # crashes
        "seasons": [
            {"name": "hourly-cup", "cron": "0 * * * *", "tournament": {"max_entrants": 500, "max_attempts": 3}}
        ],
    },
}
_ELITE, _REGULARS = 150, 3000
_FRIENDS = 12
_MATCHES_A_SECOND, _TICK_SECONDS, _CHEAT_SECONDS = 400, 0.25, 45


class Game:
    def __init__(self, t: Toprung, players: int) -> None:
        self._t, self._random, self._matches = t, np.random.default_rng(7), count(1)
        self._ids = [_handle(number) for number in range(players)]
        self._skills = np.sort(self._random.lognormal(6.2, 0.45, players))[::-1]  # the best have the lowest numbers
        shares = 1 / np.arange(2, len(_COUNTRIES) + 2)
        self._countries = self._random.choice(len(_COUNTRIES), players, p=shares / shares.sum()).tolist()
        self._hero = min(_REGULARS, players) // 2
        self.hero = self._ids[self._hero]

    def set_up(self) -> None:
        t, everyone, now = self._t, len(self._ids), from_micros(self._t.clock())
        t.delete_board("global")
        for board, settings in _BOARDS.items():
            t.put_board(board, **settings)
        careers = (self._skills * self._random.gamma(12, 1, everyone)).astype(int).tolist()
        t.submit_many(self._result(player, score, None, timeless=True) for player, score in enumerate(careers))
        for days in range(14, -1, -1):
            moment = now - timedelta(days=days)
            self._play(
                list({self._hero, *range(_ELITE // 2), *self._some(min(everyone // 4, 1500 if days else 20_000))}),
                moment,
            )
        for board in _BOARDS:
            for period in reversed(t.periods(board).list().periods):
                if period.ends_at and period.ends_at < now:
                    t.periods(board).close(period.period)
        self._befriend(range(min(_REGULARS, everyone)))
        for _ in range(4):
            self._cheat()

    def run(self) -> None:
        """For ever. The rest get their friends along the way."""
        friendless = min(_REGULARS, len(self._ids))
        for tick in count():
            began = time.monotonic()
            self._play(self._some(int(_MATCHES_A_SECOND * _TICK_SECONDS)), None)
            self._befriend(range(friendless, friendless := min(friendless + 2000, len(self._ids))))
            if tick % (_CHEAT_SECONDS / _TICK_SECONDS) == 100:
                self._cheat()
            time.sleep(max(began + _TICK_SECONDS - time.monotonic(), 0))

    def _some(self, n: int) -> list[int]:
        """The best play most, so that the top keeps moving."""
        circles = np.minimum(
            self._random.choice([_ELITE, _REGULARS, math.inf], n, p=[0.01, 0.04, 0.95]), len(self._ids)
        )
        return list(set((self._random.random(n) * circles).astype(int).tolist()))

    def _play(self, players: list[int], moment: datetime | None) -> None:
        forms = (self._skills[players] * self._random.lognormal(0, 0.3, len(players))).tolist()
        results = [self._result(player, int(form), moment) for player, form in zip(players, forms, strict=True)]
        for player, form in ((it, form) for it, form in zip(players, forms, strict=True) if it % 4 == 0):
            lap = Decimal(int(50_000 + 900_000 / math.sqrt(form))).scaleb(-3)
            results.append(
                Result(self._ids[player], next(self._matches), lap, SPEEDRUN, moment, subscore=int(form) % 5)
            )
        self._t.submit_many(results)

    def _result(self, player: int, score: int, moment: datetime | None, timeless: bool = False) -> Result:
        attributes: dict[str, str | int | None] = {"country": _COUNTRIES[self._countries[player]]}
        if player < _REGULARS:
            attributes["clan"] = f"{_MOODS[player * 7 % 61 % len(_MOODS)]} {_CLANS[player * 7 % 61 // len(_MOODS)]}"
        return Result(self._ids[player], next(self._matches), score, ARENA, moment, timeless, attributes)

    def _befriend(self, players: Iterable[int]) -> None:
        lists = {}
        for player in players:
            others = self._random.integers(max(min(_REGULARS, len(self._ids)), player), size=_FRIENDS)
            lists[self._ids[player]] = [self._ids[other] for other in others.tolist()]
        self._t.add_friends(lists)

    def _cheat(self) -> None:
        """Some honest matches, and then one that is far too good."""
        player, now = int(self._random.integers(len(self._ids))), from_micros(self._t.clock())
        scores = (self._skills[player] * self._random.lognormal(0, 0.25, 24)).astype(int).tolist()
        honest = [self._result(player, score, now - timedelta(seconds=5 * (24 - i))) for i, score in enumerate(scores)]
        self._t.submit_many([*honest, self._result(player, int(scores[0] * self._random.uniform(200, 400)), None)])


def _handle(number: int) -> str:
    """Each number has its own, as the two lists' lengths have no common factor."""
    serial = number // (len(_MOODS) * len(_ANIMALS))
    return f"{_MOODS[number % len(_MOODS)]}{_ANIMALS[number % len(_ANIMALS)]}{serial or ''}"
