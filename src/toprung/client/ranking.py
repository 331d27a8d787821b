"""The reads of one ranking, as the library has them."""

from collections.abc import AsyncGenerator, Sequence
from typing import Literal

from toprung.client.connection import Connection, Query
from toprung.client.modes import Calls, call, series
from toprung.client.wires import Wire
from toprung.model import limits
from toprung.model.answers import Distribution, Entry, Page, Place, Ranks, Standing
from toprung.model.scores import Score
from toprung.model.text import as_text, path


class RemoteRanking[W: Wire](Calls[W]):
    """One board in one period and segment, or among friends. Each call sees the latest results."""

    def __init__(self, connection: Connection[W], board_path: str, view: Query) -> None:
        super().__init__(connection)
        self._path, self._view = board_path, dict(view)

    @call
    async def top(self, n: int = 100, *, offset: int = 0, cursor: str | None = None, metadata: bool = False) -> Page:
        query = {"n": n, "offset": offset or None, "cursor": cursor, "metadata": metadata or None}
        return await self._connection.ask(Page, "GET", f"{self._path}/top", self._view | query)

    @series
    def entries(self, page_size: int = limits.PAGE) -> AsyncGenerator[Entry]:
        """From the top down, fetching a page at a time."""
        return self._connection.every(Page, "entries", f"{self._path}/top", self._view | {"n": page_size})

    @call
    async def standing(self, player_id: str | int, *, around: int = 0, metadata: bool = False) -> Standing:
        query = self._view | {"around": around or None, "metadata": metadata or None}
        return await self._connection.ask(Standing, "GET", self._path + path("players", player_id), query)

    @call
    async def me(self, *, around: int = 5) -> Standing:
        """The standing of the player whose token the client has."""
        return await self._connection.ask(Standing, "GET", f"{self._path}/me", self._view | {"around": around})

    @call
    async def ranks(self, player_ids: Sequence[str | int]) -> Ranks:
        """Any number of players' ranks and scores. Each 10,000 are from one moment."""
        found = Ranks(0, [], [])
        for start in range(0, len(player_ids) or 1, limits.BATCH):
            body = {"player_ids": player_ids[start : start + limits.BATCH]}
            more = await self._connection.ask(Ranks, "POST", f"{self._path}/ranks", self._view, body)
            found = Ranks(more.total, found.ranks + more.ranks, found.scores + more.scores, found.exact and more.exact)
        return found

    @call
    async def among(self, player_ids: Sequence[str | int], n: int = 100, *, cursor: str | None = None) -> Page:
        query = self._view | {"n": n, "cursor": cursor}
        return await self._connection.ask(Page, "POST", f"{self._path}/among", query, {"player_ids": player_ids})

    @call
    async def at(
        self, *, score: Score | float | None = None, percentile: float | None = None, around: int = 0
    ) -> Place:
        query = self._view | {"score": score, "percentile": percentile, "around": around}
        return await self._connection.ask(Place, "GET", f"{self._path}/at", query)

    @call
    async def distribution(self, buckets: int = 20) -> Distribution:
        query = self._view | {"buckets": buckets}
        return await self._connection.ask(Distribution, "GET", f"{self._path}/distribution", query)

    @series
    def watch_top(self, n: int = 100) -> AsyncGenerator[Page]:
        """The top page now and after each change, through any outage."""
        return self._connection.watch(Page, f"{self._path}/stream", self._view | {"n": n})

    @series
    def watch(self, player_id: str | int, *, around: int = 5) -> AsyncGenerator[Standing]:
        """A player's standing now and after each change, through any outage."""
        query = self._view | {"player": as_text(player_id), "around": around}
        return self._connection.watch(Standing, f"{self._path}/stream", query)

    @series
    def export(self, format: Literal["csv", "jsonl"] = "csv") -> AsyncGenerator[bytes]:
        """The whole ranking at one moment, as the pieces of a file."""
        return self._connection.download(f"{self._path}/export", self._view | {"format": format}, timeout=None)
