"""One ranking, read across its shards. A place is the sum of each shard's count, and rows are a merge."""

import bisect
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import batched, chain
from typing import Any, NamedTuple

import numpy as np

from toprung.index.interface import ABSENT, UNPLACED, Order, Rows
from toprung.index.redis import members
from toprung.index.redis.landmarks import Landmarks
from toprung.index.redis.shards import COUNT, COUNTS, EVERY, FIND, KEYS, SEEK, Answer, Question, Shards
from toprung.model.errors import Unavailable
from toprung.native.jit import Ints

READ_SECONDS = 15  # rankings that readers no longer reach are kept for longer than this
_STEP = 1000  # answers that one query asks for in a round, so that others get their turn


class _Reading(NamedTuple):
    """What all the shards hold at one member."""

    place: int
    places: Sequence[int]
    sizes: Sequence[int]
    members: Sequence[Any]
    position: int  # in the log, of the shard that is furthest behind


class RedisOrder(Order):
    """Made for one query."""

    __slots__ = (
        "_complete_at",
        "_deadline",
        "_landmarks",
        "_may_estimate",
        "_ranking",
        "_shards",
        "_total",
        "is_exact",
    )

    def __init__(self, shards: Shards, landmarks: Landmarks, ranking: bytes, complete_at: int) -> None:
        self._shards, self._landmarks, self._ranking, self._complete_at = shards, landmarks, ranking, complete_at
        self._deadline = time.monotonic() + READ_SECONDS
        self._total: int | None = None
        self._may_estimate, self.is_exact = False, True

    def roughly(self) -> Order:
        self._may_estimate = self._shards.count > 1
        return self

    def __len__(self) -> int:
        return sum(self._read(members.FRONT).sizes) if self._total is None else self._total

    def find(self, player_id: str) -> tuple[int, int, int]:
        (home,), player = self._shards.homes([player_id]), player_id.encode()
        (own,) = self._ask([(home, self._ranking, FIND, player, 0, 0)])
        major, minor = members.key_of(own[0])
        if minor == ABSENT:
            return UNPLACED, major, minor
        return self._places([members.member(major, minor, player)], [home], [own])[0], major, minor

    def find_many(self, player_ids: Sequence[str]) -> tuple[Ints, Ints, Ints]:
        homes, ranking = self._shards.homes(player_ids), self._ranking
        owns = self._ask([(home, ranking, FIND, it.encode(), 0, 0) for home, it in zip(homes, player_ids, strict=True)])
        ranked = [i for i, own in enumerate(owns) if own[0]]
        wanted = [members.member(*members.key_of(owns[i][0]), player_ids[i].encode()) for i in ranked]
        places = np.full(len(player_ids), UNPLACED)
        places[ranked] = self._places(wanted, [homes[i] for i in ranked], [owns[i] for i in ranked])
        return places, *members.columns([own[0] for own in owns])

    def keys(self, player_ids: Sequence[str]) -> tuple[Ints, Ints]:
        values: dict[str, bytes | None] = {}
        for some in batched(player_ids, _STEP, strict=False):
            groups = defaultdict(list)
            for home, player_id in zip(self._shards.homes(some), some, strict=True):
                groups[home].append(player_id)
            questions = [(home, self._ranking, KEYS, "\n".join(own).encode(), 0, 0) for home, own in groups.items()]
            found = (*answer[3] for answer in self._ask(questions))
            values.update(zip(chain(*groups.values()), found, strict=True))
        return members.columns([values[player_id] for player_id in player_ids])

    def count_before(self, major: int, minor: int, player_id: str | None) -> int:
        return self._counts([members.member(major, minor, (player_id or "").encode())])[0]

    def count_ahead(self, majors: Ints) -> Ints:
        return np.array(self._counts([members.member(major, ABSENT, b"") for major in majors.tolist()]), np.int64)

    def around(self, player_id: str, reach: int) -> tuple[int, int, int, Rows | None]:
        """The player's own shard is read once, so that they are among their neighbours even if they move."""
        (home,), player = self._shards.homes([player_id]), player_id.encode()
        (own,) = self._ask([(home, self._ranking, FIND, player, reach, reach + 1)])
        major, minor = members.key_of(own[0])
        if minor == ABSENT:
            return UNPLACED, major, minor, None
        member = members.member(major, minor, player)
        answers = [own] if self._shards.count == 1 else self._ask_all(COUNT, member, reach, reach + 1)
        reading = self._reading([*answers[:home], own, *answers[home + 1 :]])
        return reading.place, major, minor, _merge(reading, member, -reach, reach + 1)

    def near(self, major: int, minor: int, player_id: str | None, before: int, after: int) -> tuple[int, Rows]:
        next_member = members.member(major, minor, b"" if player_id is None else player_id.encode() + b"\0")
        reading = self._read(next_member, before, after)
        return reading.place, _merge(reading, next_member, -before, after)

    def rows(self, start: int, stop: int) -> Rows:
        """Home in on a member near `start`, then merge the shards from there. O(shards * (log total + rows))."""
        member, place, slack = members.FRONT, 0, 64
        reading = None
        while True:
            gap, is_close = start - place, abs(start - place) <= slack
            before, after = (max(-gap, 0) + slack // 4, max(gap + stop - start, 0) + slack // 4) if is_close else (0, 0)
            if reading is None and is_close:
                after = stop  # nothing comes before the front, so it needs no margin
            reading = self._read(member, before, after)
            place, slack = reading.place, slack * 3 // 2  # even under a storm of writes, this ends
            if start >= len(self):
                return members.rows([])
            if place - before <= start and stop <= place + after:
                return _merge(reading, member, start - place, stop - place)
            if abs(start - place) > slack:
                member, place = self._towards(reading, start) or member, reading.place

    def _towards(self, reading: _Reading, place: int) -> bytes | None:
        """Players are hashed, so the largest shard is a fair sample: step through it by its share of the distance."""
        size = max(reading.sizes)
        shard = reading.sizes.index(size)
        own_place = reading.places[shard] + (place - reading.place) * size // len(self)
        (answer,) = self._ask([(shard, self._ranking, SEEK, b"%d" % min(max(own_place, 0), size - 1), 0, 1)])
        return next(iter(answer[3]), None)

    def _counts(self, wanted: list[bytes]) -> list[int]:
        if not self._may_estimate:
            return [reading.place for reading in self._read_each(wanted)]
        shards = [hash(member) % self._shards.count for member in wanted]
        questions = [(shard, self._ranking, COUNT, member, 0, 0) for shard, member in zip(shards, wanted, strict=True)]
        return self._places(wanted, shards, self._ask(questions))

    def _places(self, wanted: list[bytes], shards: list[int], owns: Sequence[Answer]) -> list[int]:
        """The places of members for which one shard each has answered."""
        if self._shards.count == 1:
            self._total = owns[-1][2] if owns else None
            return [own[1] for own in owns]
        places = [UNPLACED] * len(wanted)
        if self._may_estimate:
            for i, (member, shard, (_, place, size, _, position)) in enumerate(zip(wanted, shards, owns, strict=True)):
                if estimate := self._landmarks.estimate(self._ranking, member, shard, place, size, position):
                    (places[i], self._total), self.is_exact = estimate, False
        left = [i for i, place in enumerate(places) if place == UNPLACED]
        for i, reading in zip(left, self._read_each([wanted[i] for i in left]), strict=True):
            places[i] = reading.place - reading.places[shards[i]] + owns[i][1]  # had they moved, they would count
            if self._may_estimate:
                self._landmarks.add(self._ranking, wanted[i], reading.places, reading.sizes, reading.position)
        self._total = max(len(self), max(places) + 1) if places else None
        return places

    def _read(self, member: bytes, before: int = 0, after: int = 0) -> _Reading:
        """Players are hashed, so each shard is first asked for little more than its share of the rows after."""
        if (share := after * 5 // (4 * self._shards.count) + 32) < after:
            reading = self._reading(self._ask_all(COUNT, member, before, share))
            if _reaches(reading, member, share, after):
                return reading
        return self._reading(self._ask_all(COUNT, member, before, after))

    def _read_each(self, wanted: list[bytes]) -> Iterator[_Reading]:
        """Many members go as one question, which spares both sides most of their work."""
        if len(wanted) == 1:
            yield self._read(wanted[0])
            return
        for some in batched(wanted, _STEP // self._shards.count + 1, strict=False):
            text = b"".join(len(member).to_bytes(2) + member for member in some)
            _, _, sizes, counts, position = self._reading(self._ask_all(COUNTS, text))
            yield from (_Reading(sum(places), places, sizes, (), position) for places in zip(*counts, strict=True))

    def _reading(self, answers: Sequence[Answer]) -> _Reading:
        _, places, sizes, found, positions = zip(*answers, strict=True)
        self._total = sum(sizes)
        return _Reading(sum(places), places, sizes, found, min(positions))

    def _ask_all(self, kind: bytes, text: bytes, before: int = 0, after: int = 0) -> Sequence[Answer]:
        answers: Sequence[Answer] = self._ask([(EVERY, self._ranking, kind, text, before, after)])[0]
        return answers

    def _ask(self, questions: list[Question]) -> list[Any]:
        """The questions go either all to single shards, or all to every one."""
        answers: list[Any] = []
        to_all = bool(questions) and questions[0][0] == EVERY
        while len(answers) < len(questions):
            found = self._shards.source.ask(questions[len(answers) : len(answers) + _STEP])
            if time.monotonic() > self._deadline:
                raise Unavailable("Redis took too long to answer")
            if not self._complete_at or self._is_complete(chain(*found) if to_all else found):
                answers += found
        return answers

    def _is_complete(self, answers: Any) -> bool:
        """A refill's end is logged a moment before the shards are told of it. Until then, ask again."""
        if self._shards.floor >= self._complete_at or min(answer[4] for answer in answers) >= self._complete_at:
            return True
        if time.monotonic() > self._deadline - READ_SECONDS + 1:
            raise Unavailable("the index is catching up with this leaderboard's new settings")
        return False


def _reaches(reading: _Reading, member: bytes, share: int, rows: int) -> bool:
    """Whether so many rows from `member` on come before any that a shard kept back, past its `share`."""
    shards = zip(reading.members, reading.places, reading.sizes, strict=True)
    if not (lasts := [own[-1] for own, place, size in shards if place + share < size]):
        return True
    last = min(lasts)
    return sum(bisect.bisect(own, last) - bisect.bisect_left(own, member) for own in reading.members) >= rows


def _merge(reading: _Reading, member: bytes, start: int, stop: int) -> Rows:
    """The rows from `start` up to `stop`, both counted from the place of `member`."""
    merged = sorted(chain(*filter(None, reading.members)))
    middle = bisect.bisect_left(merged, member)
    return members.rows(merged[max(middle + start, 0) : max(middle + stop, 0)])
