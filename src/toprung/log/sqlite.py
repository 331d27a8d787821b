"""The embedded log. One thread appends; any may read.

Results are only ever appended, in position order. Two structures in memory stand in for indexes: `heads`, each
player's last position, from which their rows chain backwards, and the receipts. Both can be rebuilt from the rows.
"""

from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import astuple

from toprung.log import receipt_kernels
from toprung.log.database import Database, as_json, columns_of, insert
from toprung.log.players import Players
from toprung.log.receipts import RETRY_WINDOW, Receipts
from toprung.log.records import Batch, Event, Row
from toprung.model import limits, parse
from toprung.model.errors import DataError
from toprung.model.times import EARLIEST, SECOND
from toprung.native.frames import Damaged, FrameReader, FrameWriter
from toprung.native.hashing import earlier_repeats
from toprung.native.jit import Ints
from toprung.native.memory import reserve
from toprung.roster import Roster

READ_STEP = 20_000

_RANGE = "results WHERE position >= ?1 AND position < ?2"
_IDENTITIES = columns_of("position, board, player, match, received_at", _RANGE)
_COUNTED = columns_of(
    "position, board, player, score, finished_at, timeless, attributes",
    f"""{_RANGE} AND (?3 IS NULL OR board = ?3)
    AND position NOT IN (SELECT position FROM flags WHERE position >= ?1 AND position < ?2)""",
)
_CANDIDATES = columns_of(
    "board, player, match, score",
    """json_each(?) AS block CROSS JOIN results ON position BETWEEN block.value->>0 AND block.value->>1
    WHERE player IN (SELECT value FROM json_each(?)) AND match IN (SELECT value FROM json_each(?))""",
)
_STAMP = (
    "SELECT received_at FROM results WHERE position = ?1 UNION ALL SELECT received_at FROM events WHERE position = ?1"
)
_END = "SELECT max(coalesce((SELECT max(position) FROM results), 0), coalesce((SELECT max(position) FROM events), 0))"


class Cut(NamedTuple):
    """How far the log had got at one moment."""

    position: int
    players: int
    generations: int


class SqliteLog:
    def __init__(self, database: Database, roster: Roster, folder: Path, fewest_receipts: int) -> None:
        self.database = database
        self.players = Players(database, roster)
        self.heads: Ints = reserve(np.int64, limits.PLAYERS)
        self._receipts = Receipts(folder, fewest_receipts, self._identities)
        self.position: int = database.rows(_END)[0][0]
        self.stamp = self.stamp_at(self.position)  # times of arrival only ever rise

    def stamp_at(self, position: int) -> int:
        """When the entry at a position arrived, or 0 if there is none."""
        return next((int(stamp) for (stamp,) in self.database.rows(_STAMP, position)), 0)

    def append(self, rows: Sequence[Row]) -> tuple[dict[int, int], Batch | None]:
        """Store and sync the rows that are new. Return the first score of each repeat, by index, and the new rows."""
        columns = list(zip(*map(astuple, rows), strict=True))
        boards, player_ids, matches, _, times, stamps, timeless, *_ = columns
        players = self.players.roster.add(player_ids)
        hashes = self._identify(boards, players, matches)
        oldest = EARLIEST if any(timeless) else min(times) - limits.SECONDS_AHEAD * SECOND
        if repeats := self._repeats(rows, players, hashes, since=min(oldest, stamps[0] - RETRY_WINDOW)):
            is_new = [i not in repeats for i in range(len(rows))]
            columns, players, hashes = [tuple(compress(it, is_new)) for it in columns], players[is_new], hashes[is_new]
        return repeats, self._insert(columns, players, hashes) if len(players) else None

    def _insert(self, columns: list[tuple[Any, ...]], players: Ints, hashes: Ints) -> Batch:
        boards, _, matches, scores, times, stamps, timeless, attributes, metadata = columns
        first = self.position + 1
        positions, earlier = np.arange(first, first + len(players)), earlier_repeats(players)
        previous = np.where(earlier < 0, self.heads[players], first + earlier)
        stored = positions.tolist(), previous.tolist(), boards, players.tolist(), matches, scores, times, stamps
        with self.players.transaction() as connection:
            insert(connection, "results", [*stored, timeless, attributes, metadata])
        self.position, self.stamp = self.position + len(players), stamps[-1]
        self._remember(positions, players, hashes, stamps)
        return Batch(positions, boards, players, _ints(scores), _ints(times), timeless, attributes)

    def append_event(self, event: Event, now: int) -> int:
        self.stamp = max(now, self.stamp + 1)
        with self.database.transaction() as connection:
            values = self.position + 1, self.stamp, parse.encode(event).decode()
            connection.execute("INSERT INTO events VALUES (?, ?, ?)", values)
        self.position += 1
        return self.position

    def flag(self, positions: list[int], flag: str) -> None:
        """Mark results as uncounted, so that a replay decides the same."""
        with self.database.transaction() as connection:
            connection.execute(
                "INSERT OR IGNORE INTO flags SELECT value, ? FROM json_each(?)", (flag, as_json(positions))
            )

    def _identify(self, boards: Sequence[int], players: Ints, matches: Sequence[str]) -> Ints:
        hashes = np.empty_like(players)
        receipt_kernels.identify(self.database.seed, _ints(boards), players, "\n".join(matches).encode(), hashes)
        return hashes

    def _remember(self, positions: Ints, players: Ints, hashes: Ints, stamps: Sequence[int]) -> None:
        np.maximum.at(self.heads, players, positions)
        self._receipts.add(positions, hashes, stamps)

    def _repeats(self, rows: Sequence[Row], players: Ints, hashes: Ints, since: int) -> dict[int, int]:
        blocks, earlier = self._receipts.blocks(hashes, self.heads[players], since), earlier_repeats(hashes)
        later = (earlier >= 0).nonzero()[0]
        if not blocks and not len(later):
            return {}
        suspects = sorted({block[0] for block in blocks}.union(later.tolist(), earlier[later].tolist()))
        names = [(rows[i].board, int(players[i]), rows[i].match_id) for i in suspects]
        scores = {}
        if blocks:
            wanted = {(start, end) for _, start, end in blocks}, [n[1] for n in names], [n[2] for n in names]
            stored = self.database.columns(_CANDIDATES, *map(as_json, wanted))
            scores = {(board, player, match): score for board, player, match, score in zip(*stored, strict=True)}
        repeats = {}
        for i, name in zip(suspects, names, strict=True):
            if name in scores:
                repeats[i] = scores[name]
            else:
                scores[name] = rows[i].score
        return repeats

    def _identities(self, start: int, stop: int) -> Iterator[tuple[Ints, Ints, Ints, Sequence[int]]]:
        for first in range(start, stop, READ_STEP):
            last = min(first + READ_STEP, stop)
            positions, boards, players, matches, stamps = self.database.columns(_IDENTITIES, first, last)
            numbers = _ints(players)
            if len(numbers) and not 0 <= numbers.min() <= numbers.max() < len(self.players.roster):
                raise DataError(f"the log is damaged: a result after position {first} names an unknown player")
            yield _ints(positions), numbers, self._identify(boards, numbers, matches), stamps

    def counted(self, start: int, stop: int, board: int | None = None) -> Batch:
        """The results from one position up to another that count, on one board or on all."""
        positions, boards, players, scores, times, *rest = self.database.columns(_COUNTED, start, stop, board)
        return Batch(_ints(positions), boards, _ints(players), _ints(scores), _ints(times), *rest)

    def replay(self, after: int) -> Iterator[Batch | tuple[int, Event]]:
        """Everything past a position, in order. This also brings the roster, heads and receipts up to date."""
        self.players.load()
        for identities in self._identities(after + 1, self.position + 1):
            self._remember(*identities)
        self._receipts.warm(self.stamp)
        events = self.database.rows("SELECT position, event FROM events WHERE position > ? ORDER BY position", after)
        for stop, event in [*events, (self.position + 1, None)]:
            for start in range(after + 1, stop, READ_STEP):
                yield self.counted(start, min(start + READ_STEP, stop))
            if event:
                yield stop, msgspec.json.decode(event, type=Event)
            after = stop

    def cut(self) -> Cut:
        return Cut(self.position, self.players.stored, len(self._receipts.generations))

    def save(self, file: FrameWriter, cut: Cut) -> None:
        """Write heads and receipts. They may have moved past `cut`, which is harmless: replay only sets them again."""
        file.write_array(self.heads[: cut.players])
        self._receipts.save(file, cut.generations)
        horizon = self.database.rows(_END)[0][0]
        file.write_value((horizon, self.stamp_at(horizon)))

    def load(self, file: FrameReader) -> None:
        file.read_array(self.heads)
        self._receipts.load(file)
        horizon, stamp = file.read_value(tuple[int, int])
        if self.stamp_at(horizon) != stamp:
            raise Damaged("it holds results that the log does not")


def _ints(values: Sequence[Any]) -> Ints:
    return np.fromiter(values, np.int64, len(values))
