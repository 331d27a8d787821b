"""Pushes views to their watchers as server-sent events.

Watchers of one view share a feed, which is read and encoded once for them all. Each event is the whole view, so a slow
or returning client needs only the latest. One thread does the work, within a share of the time.
"""

import math
import threading
from collections import Counter
from collections.abc import Callable, Hashable
from functools import partial
from queue import SimpleQueue
from time import monotonic, sleep, thread_time
from typing import NamedTuple

import xxhash
from msgspec.structs import replace

from toprung.http.outlets import Outlet, Sink
from toprung.http.routing import ANY_ORIGIN, Problem
from toprung.model import limits, parse
from toprung.model.answers import Page, Standing
from toprung.model.errors import TooFrequent, ToprungError, Unavailable
from toprung.model.times import MINUTE
from toprung.trouble import Trouble
lazy from toprung.engine.toprung import Toprung

Read = Callable[[], Page | Standing]

_HEADERS = [
    ("content-type", "text/event-stream"),
    ("cache-control", "no-store"),
    ("x-accel-buffering", "no"),
    *ANY_ORIGIN,
]
_TICK_SECONDS = 0.05
_BEAT_SECONDS = 15  # proxies close a connection that stays silent
_SHARE, _BURST_SECONDS = 0.12, 0.5
_SEND_SECONDS = 12e-6  # what the network thread spends on an event
_TOTALS_A_SECOND = 500  # events whose only news is the number of players


class Interest(NamedTuple):
    key: Hashable  # the same for all who may share a feed
    read: Read
    owner: str | None  # a player or an anonymous address
    is_allowed: Callable[[], bool]  # asked before each event


class Feed:
    def __init__(self, read: Read) -> None:
        self._read = read
        self.watchers: list[Watcher] = []
        self.state: Hashable = None  # of the engine, when it was last read in full
        self.id, self.event, self.is_over = "", b"", False
        self.gist: object = None  # the view that `event` has, but for its totals

    def refresh(self, state: Hashable, with_totals: bool) -> None:
        try:
            self.show(self._read(), with_totals)
            self.state = state
        except ToprungError as error:
            self.fail(error)

    def show(self, answer: Page | Standing, with_totals: bool = True) -> None:
        is_page = isinstance(answer, Page)
        gist = replace(answer, total=0) if is_page else replace(answer, total=0, top_percent=None)
        if with_totals or gist != self.gist:
            self._set(b"top" if is_page else b"standing", parse.encode(answer), gist)

    def fail(self, error: ToprungError) -> None:
        """An outage does not end a stream: a browser would not come back from the 503 that it then met."""
        self._set(b"problem", parse.encode(Problem.of(error)), None)
        self.state, self.is_over = None, not isinstance(error, Unavailable)

    def _set(self, kind: bytes, data: bytes, gist: object) -> None:
        self.id, self.gist, self.is_over = xxhash.xxh3_64_hexdigest(data), gist, False
        self.event = b"event: %s\nid: %s\ndata: %s\n\n" % (kind, self.id.encode(), data)


class Watcher:
    __slots__ = ("is_allowed", "outlet", "owner", "seen")

    def __init__(self, outlet: Outlet, seen: str, owner: str | None, is_allowed: Callable[[], bool]) -> None:
        self.outlet, self.seen, self.owner, self.is_allowed = outlet, seen, owner, is_allowed


class Hub:
    def __init__(self, t: Toprung) -> None:
        self._t = t
        self._feeds: dict[Hashable, Feed] = {}
        self._arrivals: SimpleQueue[tuple[Hashable, Read, Watcher]] = SimpleQueue()
        self._lock, self._owners = threading.Lock(), Counter[str | None]()
        self.watchers = 0
        self._is_open, self._is_running = True, False
        self._totals_at = self._swept_at = self._beat_at = monotonic()
        self._state: Hashable = None
        self._owes_totals = self._has_laggards = False

    def check_room(self, owner: str | None) -> None:
        if self.watchers >= limits.STREAMS:
            raise Unavailable(f"this node already has {limits.STREAMS:,} streams")
        if owner and self._owners[owner] >= limits.STREAMS_A_CALLER:
            raise TooFrequent(f"a player or an address may have {limits.STREAMS_A_CALLER} streams at once", 5)

    def add(self, interest: Interest, first: Feed, last_id: str | None, sink: Sink) -> None:
        outlet, (key, read, owner, is_allowed) = Outlet(sink, _HEADERS), interest
        outlet.write(b"retry: 1000\n\n" + (b"" if first.id == last_id else first.event))
        with self._lock:
            self._arrivals.put((key, read, Watcher(outlet, first.id, owner, is_allowed)))
            self._owners[owner] += 1
            self.watchers += 1
            if not self._is_running:
                self._is_running = True
                threading.Thread(target=self._work, name="toprung-hub", daemon=True).start()

    def close(self) -> None:
        self._is_open = False

    def _work(self) -> None:
        trouble, spare = Trouble("push live updates"), _BURST_SECONDS
        while True:
            with self._lock:
                if not self.watchers:
                    self._is_running = False
                    return
            began, used = monotonic(), thread_time()
            try:
                spare -= self._round() * _SEND_SECONDS
                trouble.passed()
            except Exception as error:
                trouble.failed(error)
            spare -= thread_time() - used
            sleep(max(_TICK_SECONDS, -spare / _SHARE))
            spare = min(spare + (monotonic() - began) * _SHARE, _BURST_SECONDS)

    def _round(self) -> int:
        """Return how many events were sent."""
        now, has_arrivals = monotonic(), self._admit()
        changed = self._refresh(has_arrivals)
        if now > self._swept_at + 1 or not self._is_open:
            self._sweep(now)
        feeds, self._has_laggards = self._feeds.values() if self._has_laggards else changed, False
        return sum(map(self._send, feeds))

    def _admit(self) -> bool:
        for _ in range(count := self._arrivals.qsize()):
            key, read, watcher = self._arrivals.get()
            feed = self._feeds.get(key) or self._feeds.setdefault(key, Feed(read))
            feed.watchers.append(watcher)
            feed.state = feed.gist = None  # or the watcher could be sent an older view than its first
        return count > 0

    def _refresh(self, has_arrivals: bool) -> list[Feed]:
        """Read the feeds that may have changed."""
        try:
            state: Hashable = self._t.version, self._t.clock() // MINUTE  # a period may have begun
        except Unavailable:
            state = monotonic() // 1
        with_totals = monotonic() > self._totals_at + self.watchers / _TOTALS_A_SECOND
        is_owed = with_totals and self._owes_totals
        if state == self._state and not has_arrivals and not is_owed:
            return []
        stale = [feed for feed in self._feeds.values() if feed.state != state or is_owed]
        self._t.together([partial(feed.refresh, state, with_totals) for feed in stale])
        self._owes_totals = not with_totals or any(feed.state is None for feed in stale)
        self._state, self._totals_at = state, monotonic() if with_totals else self._totals_at
        return stale

    def _send(self, feed: Feed) -> int:
        sent = 0
        for watcher in feed.watchers:
            if watcher.seen == feed.id or (outlet := watcher.outlet).is_gone:
                continue
            if outlet.busy_since != math.inf:
                self._has_laggards = True
            elif watcher.is_allowed():
                outlet.write(feed.event)
                watcher.seen, sent = feed.id, sent + 1
            else:
                outlet.finish()
        return sent

    def _sweep(self, now: float) -> None:
        """End the streams that are over or stalled, and let the quiet ones know that they are alive."""
        is_beat, self._swept_at = now > self._beat_at + _BEAT_SECONDS, now
        self._beat_at = now if is_beat else self._beat_at
        for key, feed in list(self._feeds.items()):
            for watcher in feed.watchers:
                if (outlet := watcher.outlet).busy_since < now - limits.STALLED_SECONDS * self._is_open:
                    outlet.abort()
                elif outlet.busy_since == math.inf and not outlet.is_gone:
                    is_told = feed.is_over and watcher.seen == feed.id
                    if is_told or not self._is_open or (is_beat and not watcher.is_allowed()):
                        outlet.finish()
                    elif is_beat:
                        outlet.write(b":\n\n")
            self._drop_gone(key, feed)

    def _drop_gone(self, key: Hashable, feed: Feed) -> None:
        if gone := {watcher for watcher in feed.watchers if watcher.outlet.is_gone}:
            feed.watchers = [watcher for watcher in feed.watchers if watcher not in gone]
            for watcher in gone:
                watcher.outlet.finish()
            with self._lock:
                for owner in (watcher.owner for watcher in gone):
                    self._owners[owner] -= 1
                    if not self._owners[owner]:
                        del self._owners[owner]
                self.watchers -= len(gone)
            if not feed.watchers:
                del self._feeds[key]
