"""The index as its one updater sees it.

Values are set, never incremented, and each write compares and sets its shard's state. So a shard that was flushed,
rolled back by a failover or claimed by another updater refuses the next write, and the updater starts over from
what the shards then hold.
"""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from itertools import islice
from typing import cast

import numpy as np

from toprung.index.interface import ABSENT, CELL, Cells, Name, Revisions
from toprung.index.redis import members
from toprung.index.redis.server import Command, script
from toprung.index.redis.shards import Read, Shards, State
from toprung.model.errors import Unavailable
from toprung.native.jit import Ints

_WRITE = script("write.lua")
_DROP_STEP = 500
_TIDY_SECONDS = 0.02
_RESULTS_A_SHARD, _MOST_RESULTS = 128, 1024  # a script keeps readers waiting, so each has a few milliseconds' work


class Overtaken(Unavailable):
    def __init__(self, shard: int) -> None:
        super().__init__(f"shard {shard} of the index was flushed, failed over or has another updater")


class _Change:
    """To one ranking in one shard."""

    def __init__(self, drops: bool = False) -> None:
        self.drops = drops
        self.going: list[bytes] = []
        self.leaving: list[bytes] = []  # players
        self.coming: list[bytes] = []


class RedisWriter:
    lock = nullcontext()

    def __init__(
        self, shards: Shards, fence: int, horizon: Callable[[], tuple[int, int]], linger: float, oldest: int = 0
    ) -> None:
        """Claim the shards. `horizon` gives the last known entry of the log, as its position and time.

        A discarded shelf stays for `linger` seconds, for readers who do not know yet. A shard before the
        position `oldest` cannot catch up, as the log has been trimmed, and starts again.
        """
        self.shards, self._fence, self._linger = shards, fence, linger
        self.step = min(_RESULTS_A_SHARD * shards.count, _MOST_RESULTS)
        self._horizon: Callable[[], tuple[int, int]] = lambda: (0, 0)  # claiming leaves theirs, to be checked
        self._texts = shards.states()
        self._states = [State.parse(text) for text in self._texts]
        for shard, state in enumerate(self._states):
            if state and state.fence > fence:
                raise Overtaken(shard)
            if state is None or state.position < oldest:
                self._states[shard] = None
                self._drop(shard)
        self._write({shard: {} for shard in range(shards.count)}, 0)
        self._horizon = horizon
        self.horizons = {(state.horizon, state.horizon_stamp) for state in self._states if state}
        self.start, self.furthest = min(self._positions()), max(self._positions())
        self._rankings: dict[bytes, int] = {}  # their numbers in cells
        self._players: list[bytes] = []
        self._homes: list[int] = []
        self._found: dict[tuple[int, int], tuple[int, int]] = {}
        self._changed: dict[tuple[int, int], tuple[int, int]] = {}
        self._discarded: deque[tuple[float, bytes]] = deque()

    def _positions(self) -> list[int]:
        return [state.position if state else 0 for state in self._states]

    def _check(self, shard: int, state: bytes) -> None:
        if state != self._texts[shard]:
            raise Overtaken(shard)

    def number(self, shelf: int, name: Name) -> int:
        return self._rankings.setdefault(members.ranking(shelf, name), len(self._rankings))

    def lacking(self, players: Ints | Sequence[str], positions: Ints) -> Ints | None:
        reached = self._positions()
        if max(reached) < positions[0]:
            return None
        return np.flatnonzero(positions > np.array(reached)[self.shards.homes(cast(Sequence[str], players))])

    def numbers(self, players: Ints | Sequence[str]) -> Ints:
        numbers = {player: i for i, player in enumerate(dict.fromkeys(cast(Sequence[str], players)))}
        self._players, self._homes = [player.encode() for player in numbers], self.shards.homes(list(numbers))
        return np.array([numbers[player] for player in players], np.int64)

    def look_up(self, cells: Cells) -> None:
        wanted = list(zip(cells["ranking"].tolist(), cells["player"].tolist(), strict=True))
        groups: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for ranking, player in dict.fromkeys(wanted):
            groups[self._homes[player]][ranking].append(player)
        names, ids = list(self._rankings), self._players.__getitem__
        reads: dict[int, list[Read]] = {
            shard: [("HMGET", self.shards.keys(shard, names[it])[1], *map(ids, players)) for it, players in own.items()]
            for shard, own in groups.items()
        }
        for (shard, own), (state, *replies) in zip(groups.items(), self.shards.call(reads), strict=True):
            self._check(shard, state)
            for (ranking, players), values in zip(own.items(), replies, strict=True):
                self._found.update(zip([(ranking, it) for it in players], map(members.key_of, values), strict=True))
        if wanted:
            cells["major"], cells["minor"] = zip(*map(self._found.__getitem__, wanted), strict=True)

    def put(self, cells: Cells) -> None:
        self._changed.update(((ranking, player), (major, minor)) for ranking, player, major, minor in cells.tolist())

    def revise(self, keys: Revisions, position: int) -> None:
        reached, homes = self._positions(), self.shards.homes([player_id for *_, player_id in keys])
        wanted = [it for it, home in zip(keys, homes, strict=True) if reached[home] < position]
        players = self.numbers([player_id for *_, player_id in wanted]).tolist()
        cells = np.array([(self.number(*it[:2]), n, *keys[it]) for it, n in zip(wanted, players, strict=True)], CELL)
        self.look_up(present := cells.copy())
        self.put(cells[cells != present])
        self.commit(position)

    def commit(self, position: int) -> None:
        names = list(self._rankings)
        changes: dict[int, dict[bytes, _Change]] = {
            shard: defaultdict(_Change) for shard, reached in enumerate(self._positions()) if reached < position
        }
        for (ranking, player), key in self._changed.items():
            player_id, old = self._players[player], self._found[ranking, player]
            change = changes.setdefault(self._homes[player], defaultdict(_Change))[names[ranking]]
            if old[1] != ABSENT:
                change.going.append(members.member(*old, player_id))
            if key[1] == ABSENT:
                change.leaving.append(player_id)
            else:
                change.coming += members.member(*key, player_id), player_id, members.value(*key)
        self._rankings, self._found, self._changed = {}, {}, {}
        if changes:
            self._write(changes, position)

    def _write(self, changes: dict[int, dict[bytes, _Change]], position: int | None) -> None:
        """With no position, a shard that has no state is left without one."""
        states = {shard: self._next_state(shard, position) for shard in changes}
        commands = [self._command(shard, states[shard], rankings) for shard, rankings in changes.items()]
        for (shard, state), is_done in zip(states.items(), self.shards.server.run(commands), strict=True):
            if not is_done:
                raise Overtaken(shard)
            self._states[shard], self._texts[shard] = state, bytes(state or b"")

    def _next_state(self, shard: int, position: int | None) -> State | None:
        old = self._states[shard]
        if old is None and position is None:
            return None
        _, writes, reached, *horizon = old or State(0, 0, 0, 0, 0)
        return State(
            self._fence, writes + 1, max(reached, position or 0), *max(self._horizon(), (horizon[0], horizon[1]))
        )

    def _command(self, shard: int, state: State | None, changes: dict[bytes, _Change]) -> Command:
        prefix = self.shards.prefixes[shard]
        keys: list[bytes] = [prefix + b"state", prefix + b"rankings"]
        arguments: list[bytes | int] = [self._texts[shard], bytes(state or b"")]
        for ranking, change in changes.items():
            keys += self.shards.keys(shard, ranking)
            arguments += ranking, -1 if change.drops else len(change.going), len(change.leaving)
            arguments += len(change.coming) // 3, *change.going, *change.leaving, *change.coming
        return ["EVAL", _WRITE, len(keys), *keys, *arguments]

    def _drop(self, shard: int, prefix: bytes = b"") -> None:
        rankings = self.shards.rankings(shard, prefix, self._check)
        while some := list(islice(rankings, _DROP_STEP)):
            self._write({shard: {ranking: _Change(drops=True) for ranking in some}}, None)

    def clear(self, shelf: int, position: int) -> None:
        for shard, reached in enumerate(self._positions()):
            if reached <= position:
                self._drop(shard, members.prefix(shelf, None))

    def discard(self, shelf: int, periods: Collection[str] | None) -> None:
        for period in [None] if periods is None else list[str | None](periods):
            self._discarded.append((time.monotonic() + self._linger, members.prefix(shelf, period)))

    def keep_only(self, is_wanted: Callable[[int, str], bool]) -> None:
        """Discard the periods, by shelf and key, that an earlier updater had no time to."""
        stored = (members.parse_ranking(it) for shard in range(self.shards.count) for it in self.shards.rankings(shard))
        self._discarded.clear()
        for shelf, period in {(shelf, name[0]) for shelf, name in stored}:
            if not is_wanted(shelf, period):
                self.discard(shelf, [period])

    def tidy(self) -> None:
        """Drop some rankings whose time is up, and make sure that the shards are as they were left."""
        now = time.monotonic()
        while self._discarded and self._discarded[0][0] < now and time.monotonic() < now + _TIDY_SECONDS:
            prefix = self._discarded.popleft()[1]
            for shard in range(self.shards.count):
                self._drop(shard, prefix)
        for shard, state in enumerate(self.shards.states()):
            self._check(shard, state)

    def destroy(self) -> None:
        for shard in range(self.shards.count):
            self._drop(shard)
        self.shards.server.run([("UNLINK", prefix + b"state") for prefix in self.shards.prefixes])
