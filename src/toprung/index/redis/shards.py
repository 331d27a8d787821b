"""One copy of the index: where its shards lie, what each holds, and how to ask them."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from toprung.gather import Source
from toprung.index.redis.server import Command, Server, script
from toprung.model.errors import Unavailable
from toprung.native.hashing import player_hashes

EVERY = -1  # as a question's shard
KEYS, FIND, COUNT, COUNTS, SEEK = b"keys", b"find", b"count", b"counts", b"seek"

# A shard, a ranking, a kind, a text, and how many members it wants before and after; see read.lua.
Question = tuple[int, bytes, bytes, bytes, int, int]
# A value, a place, the ranking's size in that shard, the members or 0, and the shard's log position.
Answer = tuple[bytes, int, int, Any, int]

Read = tuple[Any, ...]  # a command with one key: its name, that key, and its arguments

_READ, _CALL = script("read.lua"), script("call.lua")
_PAGE = 1000


class State(NamedTuple):
    fence: int  # of the updater that last wrote
    writes: int  # so that every write changes the state, and a lost one is noticed
    position: int
    horizon: int  # an entry at or past `position`, and its time: the log that it was built from had both
    horizon_stamp: int

    @classmethod
    def parse(cls, text: bytes | None) -> State | None:
        return cls(*map(int, text.split())) if text else None

    def __bytes__(self) -> bytes:
        return b"%d %d %d %d %d" % self


class Shards:
    def __init__(self, server: Server, seed: int, generation: int, count: int) -> None:
        self.server, self.generation, self.count, self._seed = server, generation, count, seed
        self.prefixes = [_prefix(f"{seed % 2**32:08x}:{generation}", shard, count) for shard in range(count)]
        self.floor = 0  # the position that every shard is known to have reached
        self._reached = [0] * count
        self.source: Source[Question, Any] = Source(self._fetch)

    def homes(self, player_ids: Sequence[str]) -> list[int]:
        if self.count == 1:
            return [0] * len(player_ids)
        return [hashed % self.count for hashed in player_hashes(self._seed, player_ids).tolist()]

    def keys(self, shard: int, ranking: bytes) -> tuple[bytes, bytes]:
        return self.prefixes[shard] + b"order:" + ranking, self.prefixes[shard] + b"keys:" + ranking

    def states(self) -> list[bytes]:
        return [text or b"" for text in self.server.run([("GET", prefix + b"state") for prefix in self.prefixes])]

    def call(self, reads: dict[int, list[Read]]) -> list[list[Any]]:
        """For each shard, its state and the replies to its reads, all of one moment."""
        commands = []
        for shard, own in reads.items():
            keys = [self.prefixes[shard] + b"state", *(read[1] for read in own)]
            arguments = [word for name, _, *rest in own for word in (name, len(rest), *rest)]
            commands.append(["EVAL", _CALL, len(keys), *keys, *arguments])
        return self.server.run(commands)

    def call_at_floor(self, reads: dict[int, list[Read]]) -> list[list[Any]]:
        """As `call`, for shards that must not have gone back, with each one's position in place of its state."""
        floors = {shard: max(self.floor, self._reached[shard]) for shard in reads}
        found = zip(floors.items(), self.call(reads), strict=True)
        return [[self._checked_position(shard, state, floor), *replies] for (shard, floor), (state, *replies) in found]

    def rankings(
        self, shard: int, prefix: bytes = b"", check: Callable[[int, bytes], None] = lambda shard, state: None
    ) -> Iterator[bytes]:
        """The rankings that a shard holds, whose names begin so. `check` is shown its state at each read."""
        low, high = b"[" + prefix, b"(" + prefix + b"\xff"
        while True:
            read = "ZRANGEBYLEX", self.prefixes[shard] + b"rankings", low, high, "LIMIT", 0, _PAGE
            ((state, page),) = self.call({shard: [read]})
            check(shard, state)
            yield from page
            if len(page) < _PAGE:
                return
            low = b"(" + page[-1]

    def _fetch(self, questions: list[Question]) -> list[Any]:
        """One script for each shard. A question to every shard gets a list of answers; any other, one answer."""
        common, own = _Script(), dict[int, _Script]()
        unique = list(dict.fromkeys(questions))
        for question in unique:
            if question[0] == EVERY:
                common.add(question)
        for question in unique:
            if (shard := question[0]) != EVERY:
                (own.get(shard) or own.setdefault(shard, common.copy())).add(question)
        shards = range(self.count) if common.questions else list(own)
        least = [max(self.floor, self._reached[shard]) for shard in shards]  # before they are asked
        replies = self.server.run([self._command(shard, own.get(shard, common)) for shard in shards])
        answers: dict[Question, Any] = {}
        shared = []
        for shard, reply, floor in zip(shards, replies, least, strict=True):
            position = self._checked_position(shard, reply[0], floor)
            found = list(zip(reply[1::4], reply[2::4], reply[3::4], reply[4::4], itertools.repeat(position)))
            answers.update(zip(own.get(shard, common).questions, found, strict=True))
            shared.append(found)
        answers.update(zip(common.questions, zip(*shared, strict=False), strict=False))
        return [answers[question] for question in questions]

    def _command(self, shard: int, script: _Script) -> Command:
        keys = [*self.keys(shard, ranking) for ranking in script.rankings]
        return ["EVAL", _READ, 1 + len(keys), self.prefixes[shard] + b"state", *keys, *script.arguments]

    def _checked_position(self, shard: int, text: bytes, floor: int) -> int:
        position = int(text.split()[2]) if text else -1
        if position < floor:
            raise Unavailable(f"shard {shard} of the index has lost data, and is catching up from the database")
        self._reached[shard] = max(self._reached[shard], position)
        return position


class _Script:
    """The arguments of one call of read.lua."""

    def __init__(self) -> None:
        self.questions: list[Question] = []
        self.rankings: dict[bytes, int] = {}  # the index of each among the script's keys
        self.arguments: list[bytes | int] = []

    def add(self, question: Question) -> None:
        _, ranking, kind, text, before, after = question
        self.questions.append(question)
        self.arguments += kind, self.rankings.setdefault(ranking, 2 + 2 * len(self.rankings)), text, before, after

    def copy(self) -> _Script:
        other = _Script()
        other.questions, other.rankings, other.arguments = self.questions[:], self.rankings.copy(), self.arguments[:]
        return other


def _prefix(owner: str, shard: int, count: int) -> bytes:
    """Pick the hash tag so that the shards lie evenly over a cluster's slots, and so over its masters."""
    tags = (f"{owner}:{shard}:{n}".encode() for n in itertools.count())
    return b"toprung1:{%s}:" % next(tag for tag in tags if key_slot(tag) * count // REDIS_CLUSTER_HASH_SLOTS == shard)
