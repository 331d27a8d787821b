"""What both clients can ask of a server. A refusal raises the same error as in the library."""

from collections.abc import AsyncGenerator, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, Literal

from msgspec import Struct

from toprung.client.modes import Calls, call, series
from toprung.client.ranking import RemoteRanking
from toprung.client.wires import Wire
from toprung.model import limits, parse
from toprung.model.answers import Boards, History, PastResult, Profile, Standing, Standings
from toprung.model.boards import DEFAULT_BOARD, Board
from toprung.model.contests import Entrant, Group, Team
from toprung.model.finals import Period, Periods, Placing, Placings, Winner, Winners
from toprung.model.results import Outcome, Result
from toprung.model.scores import Score
from toprung.model.text import Id, board_path, path
from toprung.model.trust import Match

_BATCH = 5000


class _Outcomes(Struct):
    results: list[Outcome]


class _Friends(Struct):
    friends: list[str]


def _bodies(results: Sequence[object]) -> Iterator[bytes]:
    """One, unless replays make it too large."""
    body, half = parse.encode({"results": results}), len(results) // 2
    if len(body) <= limits.BATCH_BODY_BYTES or not half:
        yield body
    else:
        yield from _bodies(results[:half])
        yield from _bodies(results[half:])


class ServerCalls[W: Wire](Calls[W]):
    # Results

    @call
    async def submit(
        self,
        player_id: Id,
        score: Score | float | str | None = None,
        *,
        match_id: Id,
        leaderboard: str = DEFAULT_BOARD,
        finished_at: datetime | str | None = None,
        timeless: bool = False,
        attributes: Mapping[str, str | int | None] | None = None,
        metadata: Mapping[str, Any] | None = None,
        stats: Mapping[str, Score | float] | None = None,
        replay: bytes | None = None,
        replay_url: str | None = None,
        subscore: Score | float | str | None = None,
        wait: bool = False,
    ) -> Outcome:
        """Report one result. With `wait`, the outcome has its standings. After a retry it can be `duplicate`."""
        values = player_id, match_id, score, leaderboard, finished_at, timeless, attributes, metadata
        body = dict(zip(Result.__struct_fields__, (*values, stats, replay, replay_url, subscore), strict=True))
        return await self._connection.ask(Outcome, "POST", "/scores", {"wait": wait or None}, body)

    @call
    async def submit_many(
        self, results: Iterable[Result | Mapping[str, Any]], *, wait: bool = False, dry_run: bool = False
    ) -> list[Outcome]:
        """Report any number of results, in batches and in order. A bad one is reported in its place."""
        found: list[Outcome] = []
        unsent, query = iter(results), {"wait": wait or None, "dry_run": dry_run or None}
        while batch := list(islice(unsent, _BATCH)):
            for body in _bodies(batch):
                found += (await self._connection.ask(_Outcomes, "POST", "/scores/batch", query, body)).results
        return found

    @call
    async def register_match(
        self, leaderboard: str, match_id: Id, players: Sequence[Id], *, started_at: datetime | None = None
    ) -> Match:
        body = {"match_id": match_id, "players": players, "started_at": started_at}
        return await self._connection.ask(Match, "POST", board_path(leaderboard, "matches"), {}, body)

    @series
    def export_results(
        self, leaderboard: str = DEFAULT_BOARD, *, period: str | None = None, format: Literal["csv", "jsonl"] = "csv"
    ) -> AsyncGenerator[bytes]:
        """The results that count, as the pieces of a file."""
        query = {"period": period, "format": format}
        return self._connection.download(board_path(leaderboard, "results"), query, timeout=None)

    # Reads

    def ranking(
        self,
        leaderboard: str = DEFAULT_BOARD,
        *,
        period: str | None = None,
        segment: str | None = None,
        friends_of: Id | None = None,
        revision: int | None = None,
        approximate: bool = False,
        seen_by: Id | None = None,
        teams: bool = False,
    ) -> RemoteRanking[W]:
        """A view to read from. `period` is a kind, a season or a key; `segment` is like `country:DE`."""
        view = {"period": period, "segment": segment, "friends_of": friends_of, "revision": revision}
        more = {"approximate": approximate or None, "seen_by": seen_by, "teams": teams or None}
        return RemoteRanking(self._connection, board_path(leaderboard), view | more)

    @series
    def standings(self, player_id: Id, *, period: str | None = None) -> AsyncGenerator[Standing]:
        """Where the player is ranked, on every board."""
        return self._connection.every(Standings, "standings", path("standings", player_id), {"period": period})

    @series
    def history(self, player_id: Id, leaderboard: str = DEFAULT_BOARD) -> AsyncGenerator[PastResult]:
        """The player's results, last received first."""
        return self._connection.every(History, "results", board_path(leaderboard, "history", player_id), {})

    @series
    def periods(self, leaderboard: str = DEFAULT_BOARD, *, kind: str | None = None) -> AsyncGenerator[Period]:
        return self._connection.every(Periods, "periods", board_path(leaderboard, "periods"), {"kind": kind})

    @series
    def winners(self, leaderboard: str, period: str, *, revision: int | None = None) -> AsyncGenerator[Winner]:
        target = board_path(leaderboard, "periods", period, "winners")
        return self._connection.every(Winners, "winners", target, {"revision": revision, "n": limits.PAGE})

    @series
    def placings(self, player_id: Id, leaderboard: str = DEFAULT_BOARD) -> AsyncGenerator[Placing]:
        return self._connection.every(Placings, "placings", board_path(leaderboard, "placings", player_id), {})

    # Leagues, teams and tournaments

    @call
    async def group(self, player_id: Id, leaderboard: str = DEFAULT_BOARD, *, period: str | None = None) -> Group:
        return await self._connection.ask(
            Group, "GET", board_path(leaderboard, "league", player_id), {"period": period}
        )

    @call
    async def team(
        self, team: Id, leaderboard: str = DEFAULT_BOARD, *, period: str | None = None, n: int = 100, offset: int = 0
    ) -> Team:
        query = {"period": period, "n": n, "offset": offset}
        return await self._connection.ask(Team, "GET", board_path(leaderboard, "teams", team), query)

    @call
    async def join(self, leaderboard: str, tournament: str, player_id: Id) -> Entrant:
        return await self._connection.ask(
            Entrant, "PUT", board_path(leaderboard, "periods", tournament, "entrants", player_id), {}
        )

    @call
    async def entrant(self, leaderboard: str, tournament: str, player_id: Id) -> Entrant:
        return await self._connection.ask(
            Entrant, "GET", board_path(leaderboard, "periods", tournament, "entrants", player_id), {}
        )

    # Boards

    @call
    async def board(self, leaderboard: str = DEFAULT_BOARD) -> Board:
        return await self._connection.ask(Board, "GET", board_path(leaderboard), {})

    @series
    def boards(self) -> AsyncGenerator[Board]:
        return self._connection.every(Boards, "leaderboards", "/leaderboards", {})

    @call
    async def put_board(self, leaderboard: str, /, **settings: object) -> Board:
        return await self._connection.ask(Board, "PUT", board_path(leaderboard), {}, settings)

    # Friends and profiles

    @call
    async def friends(self, player_id: Id) -> list[str]:
        return (await self._connection.ask(_Friends, "GET", path("friends", player_id), {})).friends

    @call
    async def set_friends(self, player_id: Id, friends: Sequence[Id]) -> list[str]:
        return (
            await self._connection.ask(_Friends, "PUT", path("friends", player_id), {}, {"friends": friends})
        ).friends

    @call
    async def add_friends(self, lists: Mapping[str, Sequence[Id]]) -> None:
        await self._connection.ask(type(None), "POST", "/friends", {}, {"friends": lists})

    @call
    async def profile(self, player_id: Id) -> Profile:
        return await self._connection.ask(Profile, "GET", path("players", player_id), {})

    @call
    async def set_name(self, player_id: Id, name: str | None) -> Profile:
        return await self._connection.ask(Profile, "PUT", path("players", player_id), {}, {"name": name})

    @call
    async def set_names(self, names: Mapping[str, str | None]) -> None:
        await self._connection.ask(type(None), "POST", "/players", {}, {"names": names})

    # Operations

    @series
    def backup(self) -> AsyncGenerator[bytes]:
        """The pieces of a file for `toprung restore`."""
        return self._connection.download("/backup", {}, timeout=None)

    # The rest of the API

    @call
    async def request(self, method: str, target: str, body: object = None, /, **query: object) -> Any:
        """Any call, as plain JSON. Only a GET or a PUT is repeated once the server may have acted on it."""
        kind: Any = Any
        return await self._connection.ask(kind, method, target, query, body, is_safe=method in ("GET", "PUT"))
