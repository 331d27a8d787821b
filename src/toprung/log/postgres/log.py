"""Appending to the shared log and following it. migrations/001.sql has the server's half."""

import copy
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, Self, cast

import numpy as np
import psycopg
from msgspec.structs import astuple

from toprung.directory import new_secret
from toprung.gather import Source
from toprung.log import annexes
from toprung.log.interface import (
    ALWAYS,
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
from toprung.log.postgres.checkpoints import CheckpointRows
from toprung.log.postgres.database import Connection, Database, Session, array, columns_of, reported
from toprung.log.postgres.history import PostgresHistory
from toprung.log.postgres.identities import PLAYER_SHIFT, identify
from toprung.log.postgres.lease import PostgresLease
from toprung.log.postgres.people import PostgresPeople
from toprung.log.records import Batch, Event, Mark, Row, ints, twins
from toprung.model import parse
from toprung.model.errors import Unavailable
from toprung.model.periods import Span
from toprung.native.frames import FrameReader, FrameWriter
from toprung.native.hashing import player_hashes
from toprung.native.jit import Ints

_HEAD = """
    SELECT toprung.holds($1, $2), position, stamp, last_event,
        (SELECT number FROM toprung.versions WHERE name = 'keys'),
        (SELECT number FROM toprung.versions WHERE name = 'profiles')
    FROM toprung.head
"""
_RESULTS = columns_of(
    Batch._fields,
    f"""SELECT position, board, player, score, finished_at, timeless, attributes FROM toprung.results
    WHERE position >= $1 AND position < $2 AND ($3::bigint IS NULL OR board = $3)
    AND ((identity >> {PLAYER_SHIFT}) - $4) % $5 = 0 AND finished_at >= $6 AND finished_at < $7 ORDER BY position""",
)
_BLOCKS = r"""
    SELECT (
        SELECT data FROM toprung.final_blocks AS b WHERE (b.board, b.period, b.revision, b.segment, b.number)
        = (wanted.board, wanted.period, wanted.revision, coalesce(wanted.segment, ''), wanted.number)
    ) FROM unnest($1::bigint[], string_to_array($2, E'\n'), $3::bigint[], string_to_array($4, E'\n'), $5::bigint[])
    AS wanted (board, period, revision, segment, number)
"""
_APPEND_RESULTS = f"SELECT * FROM toprung.append_results({', '.join(f'${i}' for i in range(1, 15))})"
_APPEND_EVENT = "SELECT * FROM toprung.append_event($1, $2, $3, $4, $5)"
_LOST = "the database has lost entries that this node had read, as after a failover to a lagging replica"
# A node that stalls while it keeps the others out is cut off.
_BEGIN_ALONE = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '5s'; SELECT FROM toprung.head FOR UPDATE"

_Rest = Callable[[Sql, list[Any]], None]  # the rest of an append's transaction, given its answer


class PostgresLog:
    def __init__(self, url: str) -> None:
        self.database = database = Database(url)
        self.seed, self.mark = database.seed, Mark(0, 0)
        self.sql: Sql = database
        self.people: People = PostgresPeople(database)
        self.history: History = PostgresHistory(database)
        self.checkpoints: Checkpoints = CheckpointRows(database, lambda: self.mark.position)
        self._blocks = Source(self._fetch_blocks)
        self._last_event = 0  # as of the mark
        self._share = 0, 1
        self._marking, self._writing = threading.Lock(), threading.RLock()
        self._writer: Connection | None = None
        self._writer_pid = self._breaks = 0
        self._listener: Connection | None = None
        self._is_alone = False
        self.head()

    def secret(self, name: str) -> str:
        self.sql.change("INSERT INTO toprung.secrets VALUES ($1, $2) ON CONFLICT DO NOTHING", name, new_secret())
        return str(self.sql.rows("SELECT secret FROM toprung.secrets WHERE name = $1", name)[0][0])

    def append(self, rows: Sequence[Row], seen: int) -> Appended:
        if not rows:
            position = self.head().position
            if self._last_event != seen:
                raise Stale
            return Appended(position, {}, None)
        columns = list(zip(*map(astuple, rows), strict=True))
        identities = identify(self.seed, ints(columns[0]), columns[1], columns[2])
        if seconds := twins(rows, identities):
            return self._append_firsts(rows, seconds, seen)
        boards, players, matches, scores, times, stamps, timeless, attributes, metadata, are_timed, extras = columns
        given_times = [time if is_timed else None for time, is_timed in zip(times, are_timed, strict=True)]
        arrays = map(array, [identities.tolist(), boards, scores, given_times, stamps, timeless])
        texts = "\n".join(players), "\n".join(matches), _lines(attributes), _lines(metadata)

        def annex(transaction: Sql, answer: list[Any]) -> None:
            repeated = set(answer[2] or ())
            new = [row for i, row in enumerate(rows) if i not in repeated]
            _put_off(rows, answer[1])
            annexes.store(transaction, self.seed, enumerate(new, answer[0] + 1))

        parameters = seen, stamps[0], *arrays, *texts
        after, first_stamp, repeated, first_scores = self._call(
            _APPEND_RESULTS, parameters, annex if any(extras) else None
        )
        _put_off(rows, first_stamp)
        repeats = dict(zip(repeated or (), first_scores or (), strict=True))
        new = ints([i for i in range(len(rows)) if i not in repeats]) if repeats else np.arange(len(rows))
        if not len(new):
            self.head()
            return Appended(after, repeats, None)
        self._note(Mark(after + len(new), rows[new[-1]].received_at), seen)
        positions = np.empty_like(identities)
        positions[new] = np.arange(after + 1, after + 1 + len(new))
        finished = ints([row.finished_at for row in rows])
        batch = Batch(positions, boards, players, ints(scores), finished, timeless, attributes)
        if repeats or any(extras):
            batch = batch.only(ints([i for i in new.tolist() if not rows[i].is_excluded]))
        return Appended(after, repeats, batch, len(new))

    def _append_firsts(self, rows: Sequence[Row], seconds: dict[int, int], seen: int) -> Appended:
        indexes = [i for i in range(len(rows)) if i not in seconds]
        appended = self.append([rows[i] for i in indexes], seen)
        repeats = {indexes[i]: score for i, score in appended.repeats.items()}
        repeats |= {i: repeats.get(first, rows[first].score) for i, first in seconds.items()}
        return appended._replace(repeats=repeats)

    def append_event(self, event: Event, now: int, seen: int, also: Also | None = None) -> int:
        parameters = seen, now, parse.encode(event).decode()
        after, stamp = self._call(_APPEND_EVENT, parameters, also and (lambda sql, answer: also(sql, answer[0] + 1)))
        self._note(mark := Mark(after + 1, stamp), mark.position)
        return mark.position

    def stored_scores(self, rows: Sequence[Row]) -> dict[int, int]:
        names = [(row.board, row.player_id, row.match_id) for row in rows]
        boards, players, matches = zip(*names, strict=True)
        query = "SELECT board, player, match, score FROM toprung.results WHERE identity = ANY ($1)"
        found = self.sql.rows(query, identify(self.seed, ints(boards), players, matches).tolist())
        scores = {row[:3]: row[3] for row in found}
        return {i: scores[name] for i, name in enumerate(names) if name in scores}

    def _call(self, function: str, parameters: Sequence[Any], also: _Rest | None) -> list[Any]:
        with self._connection() as connection, self.alone() if also and not self._is_alone else nullcontext():
            refusal, *answer = connection.execute(function, [*self.mark, *parameters], binary=True).fetchall()[0]
            if also and not refusal:
                also(Session(connection), answer)
            if self._is_alone:
                self._is_alone = False
                connection.commit()
        if refusal:
            raise Lost(_LOST) if refusal == "lost" else Stale
        return list(answer)

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        with self._writing, reported():
            if self._writer and self._breaks != self.database.breaks and not self._is_alone:
                self._writer.close()  # rather than find out with the next commit
            if self._writer is None or self._writer.closed:
                self._writer, self._is_alone = self.database.connect(), False
                self._writer_pid, self._breaks = self._writer.info.backend_pid, self.database.breaks
            yield self._writer

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._connection() as connection:
            try:
                connection.execute(_BEGIN_ALONE, prepare=False)
                self._is_alone = True
                yield
            finally:
                self._is_alone = False
                with suppress(psycopg.Error):
                    connection.rollback()

    def _note(self, mark: Mark, last_event: int) -> None:
        with self._marking:
            if mark > self.mark:
                self._last_event, self.mark = last_event, mark

    def head(self) -> Head:
        holds, position, stamp, last_event, keys, names = self.sql.rows(_HEAD, *self.mark)[0]
        if not holds:
            raise Lost(_LOST)
        self._note(Mark(position, stamp), last_event)
        return Head(position, keys, names)

    def wait(self, seconds: float, *, for_own: bool) -> bool:
        """A notification only saves time: behind a pooler there are none, and the caller polls."""
        try:
            if self._listener is None or self._listener.closed:
                self._listener = self.database.connect()
                self._listener.execute("LISTEN toprung")
            deadline = time.monotonic() + seconds
            while (left := deadline - time.monotonic()) > 0:
                senders = {notice.pid for notice in self._listener.notifies(timeout=left, stop_after=1)}
                if senders if for_own else senders - {self._writer_pid}:
                    return True
        except psycopg.Error, Unavailable:
            time.sleep(seconds)
        return False

    def interrupt(self) -> None:
        pass

    def lease(self, name: str) -> PostgresLease:
        return PostgresLease(self.sql, name)

    def holds(self, mark: Mark) -> bool:
        return bool(self.sql.rows("SELECT toprung.holds($1, $2)", *mark)[0][0])

    def results(self, start: int, stop: int, board: int | None = None, during: Span = ALWAYS) -> Batch:
        columns = self.database.columns(_RESULTS, start, stop, board, *self._share, *during)
        positions, boards, players, scores, times, *rest = columns
        return Batch(ints(positions), boards, players, ints(scores), ints(times), *rest)

    def ids(self, players: Ints | Sequence[str]) -> Sequence[str]:
        return cast(Sequence[str], players)

    def share(self, shard: int, shards: int) -> Self:
        """A view for reading that has the results of one shard's players only."""
        view = copy.copy(self)
        view._share = shard, shards
        return view

    def final_blocks(self, address: Address, numbers: list[int]) -> Sequence[bytes | None]:
        return self._blocks.ask([(*address, number) for number in numbers])

    def _fetch_blocks(self, wanted: list[tuple[int, str, int, str, int]]) -> list[bytes | None]:
        boards, periods, revisions, segments, numbers = zip(*wanted, strict=True)
        columns = array(boards), "\n".join(periods), array(revisions), "\n".join(segments), array(numbers)
        return [data for (data,) in self.sql.rows(_BLOCKS, *columns)]

    def has_players(self, player_ids: Sequence[str]) -> list[bool]:
        shard, shards = self._share
        return [hashed % shards == shard for hashed in player_hashes(self.seed, player_ids).tolist()]

    def events(self, after: int, until: int) -> Iterator[tuple[int, Event]]:
        is_known = until <= self.mark.position
        return events_in(self.sql, after, min(until, self._last_event) if is_known else until)

    def let_go(self, erased: Collection[str]) -> Collection[str]:
        return erased

    def flush(self) -> None:
        """The files are PostgreSQL's."""

    def cut(self) -> Cut:
        return Cut()

    def save(self, file: FrameWriter, cut: Cut) -> None:
        """This log keeps nothing in memory."""

    def load(self, file: FrameReader) -> None:
        pass

    def recover(self, after: int) -> None:
        pass

    def close(self) -> None:
        self.database.close()
        for connection in filter(None, [self._writer, self._listener]):
            connection.close()


def _put_off(rows: Sequence[Row], first_stamp: int) -> None:
    """Give the rows the times of arrival that the server did."""
    for row in rows if (delay := first_stamp - rows[0].received_at) else ():
        row.received_at += delay
        row.finished_at = row.finished_at if row.is_timed else row.received_at


def _lines(texts: Sequence[str | None]) -> str:
    return "\n".join([text or "" for text in texts]) if any(texts) else ""
