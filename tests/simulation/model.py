"""What the engine should hold. It goes by the manual, and shares no code with the engine."""

from collections import defaultdict
from datetime import timedelta
from typing import NamedTuple

import oracle


class Revision(NamedTuple):
    board: object  # the settings of the time
    rankings: dict  # by segment


def identity(result):
    return result["leaderboard"], result["player_id"], result["match_id"]


class Model:
    def __init__(self):
        self.boards, self.friends = {}, {}
        self.results = {}  # by identity, in order of arrival
        self.voids, self.bans = set(), set()  # identities; (player, board or None)
        self.erased_at, self.erased_results = {}, set()
        self.periods = defaultdict(set)  # by board: those that have ever had a result
        self.finals = defaultdict(list)  # by board and period

    def status_of(self, result, now):
        finished_at, erased_at = result.get("finished_at"), self.erased_at.get(result["player_id"])
        if finished_at and finished_at > now + timedelta(minutes=5):
            return "rejected"
        is_old = erased_at and (result["timeless"] or (finished_at and finished_at <= erased_at))
        if is_old or identity(result) in self.erased_results:
            return "duplicate"
        if result["score"] > self.boards[result["leaderboard"]].max_score:
            return "rejected"
        if first := self.results.get(identity(result)):
            return "duplicate" if first["score"] == result["score"] else "conflict"
        return "accepted"

    def add(self, result):
        """Return the periods that it is too late for."""
        self.results[identity(result)] = result
        keys = oracle.period_keys(self.boards[board := result["leaderboard"]], result)
        self.periods[board].update(keys)
        return [key for key in keys if self.finals[board, key]]

    def history(self, board, player):
        return [
            (it["match_id"], it["score"], it["finished_at"], "void" if name in self.voids else None)
            for name, it in reversed(self.results.items())
            if name[:2] == (board, player)
        ]

    def rankings(self, board):
        """As if no period had closed."""
        banned = {player for player, where in self.bans if where in (None, board)}
        own = [it for name, it in self.results.items() if name[0] == board and name not in self.voids]
        return oracle.rankings(self.boards[board], [it for it in own if it["player_id"] not in banned])

    def issue(self, board, key):
        rankings = {segment: rows for (period, segment), rows in self.rankings(board).items() if period == key}
        self.finals[board, key].append(Revision(self.boards[board], rankings))
        self.periods[board].add(key)

    def erase(self, player, now):
        own = {name for name in self.results if name[1] == player}
        self.results = {name: it for name, it in self.results.items() if name not in own}
        self.erased_results |= own
        self.erased_at[player] = max(now, self.erased_at.get(player, now))
        self.friends = {
            me: [it for it in others if it != player] for me, others in self.friends.items() if me != player
        }
        for revisions in self.finals.values():
            for rows in (rows for revision in revisions for rows in revision.rankings.values()):
                rows[:] = [
                    (row[0], f"erased:{i}", *row[2:]) if row[1] == player else row for i, row in enumerate(rows, 1)
                ]
