"""The embedded log. One thread appends; any may read.

Results are only ever appended, in position order. Two structures in memory stand in for indexes: `heads`, each
player's last position, from which their rows chain backwards, and the receipts. Both can be rebuilt from the rows.
"""

import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import astuple

from toprung.log import annexes
from toprung.log.interface import (
    ALWAYS,
    READ_STEP,
    Address,
    Also,
    Appended,
    Checkpoints,
    Cut,
    Head,
    History,
    Lost,
    People,
    Sql,
    Stale,
    events_in,
)
from toprung.log.records import Batch, Event, Mark, Row, ints, twins
from toprung.log.sqlite import receipt_kernels
from toprung.log.sqlite.checkpoints import CheckpointFile
from toprung.log.sqlite.database import Database, Session, as_json, columns_of, insert
from toprung.log.sqlite.history import SqliteHistory
from toprung.log.sqlite.people import SqlitePeople
from toprung.log.sqlite.players import Players
from toprung.log.sqlite.receipts import RETRY_WINDOW, Receipts
from toprung.log.sqlite.trimming import STUB
from toprung.model import limits, parse
from toprung.model.errors import DataError
from toprung.model.periods import Span
from toprung.model.times import EARLIEST, SECOND
from toprung.native.frames import FrameReader, FrameWriter
from toprung.native.hashing import earlier_repeats
from toprung.native.jit import Ints
from toprung.native.memory import reserve
from toprung.roster import Roster

_RANGE = "results WHERE position >= ?1 AND position < ?2"
_IDENTITIES = columns_of("position, board, player, match, received_at", _RANGE)
_RESULTS = columns_of(
    "position, board, player, score, finished_at, timeless, attributes",
    f"{_RANGE} AND board = coalesce(?3, board) AND board != {STUB} AND finished_at >= ?4 AND finished_at < ?5",
)
_CANDIDATES = columns_of(
    "board, player, match, score",
    """json_each(?) AS block CROSS JOIN results ON position BETWEEN block.value->>0 AND block.value->>1
    WHERE player IN (SELECT value FROM json_each(?)) AND match IN (SELECT value FROM json_each(?))""",
)
_BLOCKS = """
    SELECT number, data FROM json_each(?) CROSS JOIN final_blocks
    ON board = ? AND period = ? AND revision = ? AND segment = ? AND number = value
"""
_STAMP = (
    "SELECT received_at FROM results WHERE position = ?1 UNION ALL SELECT received_at FROM events WHERE position = ?1"
)


class _OwnLease:
    """There is no other node."""

    def keep(self) -> int:
        return 1

    def give_up(self) -> None:
        pass


class SqliteLog:
    def __init__(self, database: Database, roster: Roster, folder: Path, fewest_receipts: int) -> None:
        self.database, self.seed = database, database.seed
        self.players = Players(database, roster)
        self.heads: Ints = reserve(np.int64, limits.PLAYERS)
        self.sql: Sql = database
        self.people: People = SqlitePeople(database, self.players)
        self.history: History = SqliteHistory(database, roster, self.heads, self._blocks_of)
        self.checkpoints: Checkpoints = CheckpointFile(folder)
        self._receipts = Receipts(folder, fewest_receipts, self._identities)
        self._news = threading.Event()
        self._reach(self._mark_at(database.end()))
        self._last_event: int = database.rows("SELECT coalesce(max(position), 0) FROM events")[0][0]

    def _reach(self, mark: Mark) -> None:
        self.mark = mark
        self.database.witness.note(mark.position)

    def _check_seen(self, seen: int) -> None:
        if seen != self._last_event:
            raise Stale

    def _mark_at(self, position: int) -> Mark:
        return Mark(position, next((int(stamp) for (stamp,) in self.database.rows(_STAMP, position)), 0))

    def holds(self, mark: Mark) -> bool:
        return mark.position <= self.mark.position and self._mark_at(mark.position).stamp in (mark.stamp, 0)

    def lease(self, name: str) -> _OwnLease:
        return _OwnLease()

    def secret(self, name: str) -> None:
        return None

    def head(self) -> Head:
        return Head(self.mark.position)

    def alone(self) -> AbstractContextManager[None]:
        return nullcontext()

    def wait(self, seconds: float, *, for_own: bool) -> bool:
        """No other node writes, so there is no need to poll often."""
        has_news = self._news.wait(max(seconds, 1))
        self._news.clear()
        return has_news

    def interrupt(self) -> None:
        self._news.set()

    def append(self, rows: Sequence[Row], seen: int) -> Appended:
        self._check_seen(seen)
        after = self.mark.position
        if not rows:
            return Appended(after, {}, None)
        columns = list(zip(*map(astuple, rows), strict=True))
        players = self.players.roster.add(columns[1])
        hashes = self._identify(columns[0], players, columns[2])
        repeats = self._stored(rows, columns, players, hashes)
        repeats |= {i: repeats.get(first, rows[first].score) for i, first in twins(rows, hashes).items()}
        if repeats:
            is_new = [i not in repeats for i in range(len(rows))]
            columns, players, hashes = [tuple(compress(it, is_new)) for it in columns], players[is_new], hashes[is_new]
            rows = list(compress(rows, is_new))
        return Appended(after, repeats, self._insert(rows, columns, players, hashes) if rows else None, len(rows))

    def _insert(self, rows: Sequence[Row], columns: list[tuple[Any, ...]], players: Ints, hashes: Ints) -> Batch:
        boards, _, matches, scores, times, stamps, timeless, attributes, metadata, _, extras = columns
        first, has_annexes = self.mark.position + 1, any(extras)
        positions, earlier = np.arange(first, first + len(players)), earlier_repeats(players)
        previous = np.where(earlier < 0, self.heads[players], first + earlier)
        stored = positions.tolist(), previous.tolist(), boards, players.tolist(), matches, scores, times, stamps
        with self.players.transaction() as connection:
            insert(connection, "results", [*stored, timeless, attributes, metadata])
            if has_annexes:
                annexes.store(Session(connection), self.seed, enumerate(rows, first))
        self._reach(Mark(first + len(players) - 1, stamps[-1]))
        try:
            self._remember(positions, players, hashes, stamps)
        except Exception as error:
            raise Lost(f"stored results could not be noted: {error}") from error
        batch = Batch(positions, boards, players, ints(scores), ints(times), timeless, attributes)
        return batch.without(at for at, row in enumerate(rows, first) if row.is_excluded) if has_annexes else batch

    def append_event(self, event: Event, now: int, seen: int, also: Also | None = None) -> int:
        self._check_seen(seen)
        mark = Mark(self.mark.position + 1, max(now, self.mark.stamp + 1))
        with self.database.atomically() as transaction:
            transaction.change("INSERT INTO events VALUES (?, ?, ?)", *mark, parse.encode(event).decode())
            if also:
                also(transaction, mark.position)
        self._reach(mark)
        self._last_event = mark.position
        self._news.set()
        return mark.position

    def stored_scores(self, rows: Sequence[Row]) -> dict[int, int]:
        columns = list(zip(*map(astuple, rows), strict=True))
        players = self.players.roster.find_many(columns[1])
        return self._stored(rows, columns, players, self._identify(columns[0], players, columns[2]))

    def _identify(self, boards: Sequence[int], players: Ints, matches: Sequence[str]) -> Ints:
        hashes = np.empty_like(players)
        receipt_kernels.identify(self.database.seed, ints(boards), players, "\n".join(matches).encode(), hashes)
        return hashes

    def _blocks_of(self, board: int, players: Ints, match: str) -> list[list[int]]:
        hashes, since = self._identify([board], players, [match]), self.mark.stamp - RETRY_WINDOW
        return list(
            map(list, {(start, end) for _, start, end in self._receipts.blocks(hashes, self.heads[players], since)})
        )

    def _remember(self, positions: Ints, players: Ints, hashes: Ints, stamps: Sequence[int]) -> None:
        np.maximum.at(self.heads, players, positions)
        self._receipts.add(positions, hashes, stamps)

    def _stored(
        self, rows: Sequence[Row], columns: list[tuple[Any, ...]], players: Ints, hashes: Ints
    ) -> dict[int, int]:
        times, stamps, timeless = columns[4:7]
        oldest = EARLIEST if any(timeless) else min(times) - limits.SECONDS_AHEAD * SECOND
        if not (blocks := self._receipts.blocks(hashes, self.heads[players], min(oldest, stamps[0] - RETRY_WINDOW))):
            return {}
        names = {i: (rows[i].board, int(players[i]), rows[i].match_id) for i, _, _ in blocks}
        wanted = {(start, end) for _, start, end in blocks}, *list(zip(*names.values(), strict=True))[1:]
        stored = self.database.columns(_CANDIDATES, *map(as_json, wanted))
        scores = {(board, player, match): score for board, player, match, score in zip(*stored, strict=True)}
        return {i: scores[name] for i, name in names.items() if name in scores}

    def _identities(self, start: int, stop: int) -> Iterator[tuple[Ints, Ints, Ints, Sequence[int]]]:
        for first in range(start, stop, READ_STEP):
            last = min(first + READ_STEP, stop)
            positions, boards, players, matches, stamps = self.database.columns(_IDENTITIES, first, last)
            numbers = ints(players)
            if len(numbers) and not 0 <= numbers.min() <= numbers.max() < len(self.players.roster):
                raise DataError(f"the log is damaged: a result after position {first} names an unknown player")
            yield ints(positions), numbers, self._identify(boards, numbers, matches), stamps

    def results(self, start: int, stop: int, board: int | None = None, during: Span = ALWAYS) -> Batch:
        positions, boards, players, scores, times, *rest = self.database.columns(_RESULTS, start, stop, board, *during)
        return Batch(ints(positions), boards, ints(players), ints(scores), ints(times), *rest)

    def ids(self, players: Ints | Sequence[str]) -> Sequence[str]:
        return self.players.roster.ids(np.asarray(players))

    def final_blocks(self, address: Address, numbers: list[int]) -> list[bytes | None]:
        return list(map(dict(self.database.rows(_BLOCKS, as_json(numbers), *address)).get, numbers))

    def has_players(self, player_ids: Sequence[str]) -> list[bool]:
        return [True] * len(player_ids)

    def events(self, after: int, until: int) -> Iterator[tuple[int, Event]]:
        return events_in(self.database, after, min(until, self._last_event))

    def let_go(self, erased: Collection[str]) -> Collection[str]:
        return self.players.let_go(self.heads)

    def flush(self) -> None:
        self.database.empty_wal()

    def cut(self) -> Cut:
        return Cut(self.players.stored, len(self._receipts.generations))

    def save(self, file: FrameWriter, cut: Cut) -> None:
        """Write heads and receipts. They may have moved past `cut`, which is harmless: `recover` sets them again."""
        file.write_array(self.heads[: cut.players])
        self._receipts.save(file, cut.generations)

    def load(self, file: FrameReader) -> None:
        file.read_array(self.heads)
        self._receipts.load(file)

    def recover(self, after: int) -> None:
        self.players.load()
        for identities in self._identities(after + 1, self.mark.position + 1):
            self._remember(*identities)
        self._receipts.warm(self.mark.stamp)
