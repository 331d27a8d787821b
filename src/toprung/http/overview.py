"""Routes that tell a page what its visitor may look at."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from toprung.http.auth import Role
from toprung.http.call import Call
from toprung.http.reads import CursorQuery, Query
from toprung.http.routing import route
from toprung.model import limits
from toprung.model.finals import Period
from toprung.model.times import from_micros


class Overview(Struct):
    role: Annotated[str, Meta(description="The caller's: `anyone`, `player`, `read`, `write` or `admin`.")]
    player_id: str | None
    now: datetime
    leaderboards: list[str]
    next_cursor: str | None


class BoardOverview(Struct):
    id: str
    order: Literal["desc", "asc"]
    operator: Literal["best", "sum", "latest"]
    timezone: str
    kinds: Annotated[list[str], Meta(description="Its kinds of period, and the seasons that have begun.")]
    segments: Annotated[dict[str, list[str]], Meta(description="The first 500 values of each that are in use.")]
    closed: Annotated[list[Period], Meta(description="From the latest.")]
    league: Annotated[str | None, Meta(description="The kind of period that its league plays by.")]
    teams: Annotated[str | None, Meta(description="The attribute that names a team.")]
    tournaments: list[str]


class KindQuery(Query, frozen=True):
    kind: Annotated[str | None, Meta(description="List only the closed periods of this kind or season.")] = None


@route("GET", "/overview", Role.ANYONE)
def overview(call: Call, query: CursorQuery) -> Overview:
    """Who is calling, and the boards that they may read."""
    caller = call.caller
    page = call.t.boards(cursor=query.cursor, leaderboards=caller.boards, only_public=caller.role is Role.ANYONE)
    ids = [board.id for board in page.leaderboards]
    return Overview(caller.role.name.lower(), caller.player, from_micros(call.t.clock()), ids, page.next_cursor)


@route("GET", "/leaderboards/{board}/overview", Role.ANYONE, slow=True)
def board_overview(call: Call, board: str, query: KindQuery) -> BoardOverview:
    """The periods and segments that a board can be read by."""
    if not (settings := call.t.board(board)).public:
        call.caller.require(Role.PLAYER, board, "this leaderboard")
    now = from_micros(call.t.clock())
    kinds = [*settings.periods, *(it.name for it in settings.seasons if it.start is None or it.start <= now)]
    segments = {name: values[: limits.LISTED_SEGMENT_VALUES] for name, values in call.t.segments(board).items()}
    closed = [it for it in call.t.periods(board).list(kind=query.kind).periods if it.state == "closed"]
    league = settings.league.period if settings.league and settings.league.period in kinds else None
    teams = settings.teams.attribute if settings.teams else None
    tournaments = [it.name for it in settings.seasons if it.tournament and it.name in kinds]
    rules = settings.order, settings.operator, settings.timezone
    return BoardOverview(board, *rules, kinds, segments, closed, league, teams, tournaments)
