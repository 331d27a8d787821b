"""Players, scores and results. Each is a function of a player's index, so 100M of them need no memory."""

import os
import time

import numpy as np

_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_LETTERS = np.frombuffer(b"abcdefghijklmnopqrstuvwxyz", np.uint8)
STEP = 200_000


def _scrambled(indexes, salt):
    """64 well-mixed bits for each index; no two indexes get the same."""
    x = (indexes.astype(np.uint64) + np.uint64(salt << 40)) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ x >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return x ^ x >> np.uint64(32)


def _lines(characters):
    return characters.view(f"S{characters.shape[1]}").ravel().astype(str).tolist()


def uuids(indexes):
    raw = np.stack([_scrambled(indexes, 1), _scrambled(indexes, 2)], axis=1).view(np.uint8)
    digits = _HEX[np.stack([raw >> 4, raw & 15], axis=2).reshape(-1, 32)]
    return _lines(np.ascontiguousarray(np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1)))


def platform_ids(indexes):
    return list(map(str, (76561197960265728 + indexes * 2654435761 % 2**32).tolist()))


def names(indexes):
    letters = _LETTERS[(indexes * 2654435761 % 2**32)[:, None] // 26 ** np.arange(7) % 26]
    return [name + "_x"[: i % 3] for name, i in zip(_lines(letters), indexes.tolist(), strict=True)]


def _fractions(indexes, salt):
    return (_scrambled(indexes, salt) >> np.uint64(11)) / 2**53


IDS = {"uuid": uuids, "platform": platform_ids, "name": names}
SCORES = {
    "smooth": lambda serials: (_fractions(serials, 3) * _fractions(serials, 4) * 1e6).astype(int),
    "few": lambda serials: (_fractions(serials, 3) * 10).astype(int),
    "rising": lambda serials: serials,
}


class Population:
    def __init__(self, size, ids="uuid", scores="smooth"):
        self.size, self.arguments = size, (size, ids, scores)
        self.active = np.arange(0, size, 5)  # those who are in the current day, week and month

    def ids(self, indexes):
        return IDS[self.arguments[1]](indexes)

    def scores(self, serials):
        return SCORES[self.arguments[2]](serials)

    def anyone(self, count):
        return self.ids(np.random.default_rng().integers(self.size, size=count))

    def steps(self):
        return (np.arange(start, min(start + STEP, self.size)) for start in range(0, self.size, STEP))

    def first_batches(self):
        """Bodies of 1,000 results that bring everyone in: the inactive as timeless, so for all time only."""
        for start in range(0, self.size, 1000):
            indexes = np.arange(start, min(start + 1000, self.size))
            ends = [',"timeless":true}' if index % 5 else "}" for index in indexes.tolist()]
            yield batch(_results(self.ids(indexes), self.scores(indexes), ends))

    def everyone(self, end):
        """Lists of 1,000 results, one for each player, whose JSON ends so."""
        for start in range(0, self.size, 1000):
            indexes = np.arange(start, min(start + 1000, self.size))
            yield _results(self.ids(indexes), self.scores(indexes), [end] * len(indexes))

    def new_results(self, count):
        """Results of active players, as JSON, each in a match of its own."""
        serials = np.arange(count) + time.time_ns() // 1000
        players = self.ids(np.random.default_rng().choice(self.active, count))
        return _results(players, self.scores(serials), ["}"] * count)

    def sample(self, count=200):
        """(id, score, players with a better score, players with the same) for some players, by plain counting."""
        indexes = np.random.default_rng().integers(self.size, size=count)
        scores, better, tied = self.scores(indexes), np.zeros(count, int), np.zeros(count, int)
        for step in self.steps():
            others = np.sort(self.scores(step))
            better += len(others) - others.searchsorted(scores, "right")
            tied += others.searchsorted(scores, "right") - others.searchsorted(scores)
        return list(zip(self.ids(indexes), scores.tolist(), better.tolist(), tied.tolist(), strict=True))


def _results(players, scores, ends):
    matches = os.urandom(16 * len(players)).hex(" ", 16).split()
    fields = zip(players, matches, scores.tolist(), ends, strict=True)
    return [
        f'{{"player_id":"{player}","match_id":"{match}","score":{score}{end}' for player, match, score, end in fields
    ]


def batch(results):
    return f'{{"results":[{",".join(results)}]}}'
