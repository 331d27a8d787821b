"""Routes that read rankings."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated

from msgspec import Meta, Struct

from toprung.http.auth import Role
from toprung.http.call import Call
from toprung.http.pages import Encoded
from toprung.http.routing import Reply, route
from toprung.model import limits
from toprung.model.answers import Distribution, Entry, History, Page, Place, Ranks, Standing, Standings
from toprung.model.errors import Forbidden
from toprung.model.times import SECOND
lazy from toprung.engine.ranking import Ranking

Period = Annotated[
    str | None, Meta(description="`all`, `daily`, `weekly`, `monthly`, a season, or a key such as `2027-W01`.")
]
Revision = Annotated[int | None, Meta(description="Of a closed period; by default, the latest.")]
Cursor = Annotated[str | None, Meta(description="The `next_cursor` of the page before.")]
PageSize = Annotated[int, Meta(ge=1, le=limits.PAGE, description="How many to return.")]
Around = Annotated[int, Meta(ge=0, le=limits.AROUND, description="Neighbours on each side.")]
SeenBy = Annotated[str | None, Meta(description="For keys: as this player sees it, if they have a shadow ban.")]
Metadata = Annotated[bool, Meta(description="Add the metadata of the result behind each standing.")]


class Query(Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    pass


class CursorQuery(Query, frozen=True):
    cursor: Cursor = None


class View(Query, frozen=True):
    period: Period = None
    segment: Annotated[str | None, Meta(description="An attribute and its value, such as `country:DE`.")] = None
    friends_of: Annotated[str | None, Meta(description="Rank only this player and their friends.")] = None
    revision: Revision = None
    approximate: Annotated[bool, Meta(description="Allow an estimate within 0.1%, where it is cheaper.")] = False
    seen_by: SeenBy = None
    teams: Annotated[bool, Meta(description="Rank teams: each `player_id` is then a team's name.")] = False


class TopQuery(View, frozen=True):
    n: PageSize = 100
    offset: Annotated[int, Meta(ge=0, le=limits.PLAYERS, description="How many to skip.")] = 0
    cursor: Cursor = None
    metadata: Metadata = False


class PlayerQuery(View, frozen=True):
    around: Around = 0
    metadata: Metadata = False


class MeQuery(PlayerQuery, frozen=True):
    around: Around = 5


class AtQuery(View, frozen=True):
    score: Annotated[Decimal | None, Meta(description="Find the first player with no better score.")] = None
    percentile: Annotated[float | None, Meta(description="0 to 100; 99 finds the last of the top 1%.")] = None
    around: Around = 0


class DistributionQuery(View, frozen=True):
    buckets: Annotated[int, Meta(ge=1, le=limits.BUCKETS, description="The most ranges to return.")] = 20


class HistoryQuery(Query, frozen=True):
    n: PageSize = 100
    cursor: Cursor = None


class StandingsQuery(Query, frozen=True):
    period: Period = None
    leaderboards: Annotated[str | None, Meta(description="Look only at these, separated by commas.")] = None
    seen_by: SeenBy = None
    cursor: Cursor = None


class PlayerIds(Struct, forbid_unknown_fields=True):
    player_ids: Annotated[list[str | int], Meta(max_length=limits.BATCH)]


def ranking_for(call: Call, board: str, view: View, among: Sequence[str | int] | None = None) -> Ranking:
    if view.friends_of is not None:
        call.caller.require_own(view.friends_of, "friends")
    return call.t.ranking(
        board,
        period=view.period,
        segment=view.segment,
        friends_of=view.friends_of,
        among=among,
        revision=view.revision,
        approximate=view.approximate,
        seen_by=call.shadowed,
        teams=view.teams,
    )


def _hide_others_metadata(call: Call, entries: Sequence[Entry | Standing]) -> None:
    for entry in entries:
        if call.caller.player not in (None, entry.player_id):
            entry.metadata = None


@route("GET", "/leaderboards/{board}/players/{player}", Role.PLAYER)
def player(call: Call, board: str, player: str, query: PlayerQuery) -> Standing:
    """One player's rank, score and top percent, with their neighbours."""
    standing = ranking_for(call, board, query).standing(player, around=query.around, metadata=query.metadata)
    if query.metadata:
        _hide_others_metadata(call, [standing, *standing.around_me])
    return standing


@route("GET", "/leaderboards/{board}/me", Role.PLAYER)
def me(call: Call, board: str, query: MeQuery) -> Standing:
    """The standing of the player whose token this is."""
    if call.caller.player is None:
        raise Forbidden("/me needs a player token; with a key, ask for /players/{player}")
    return player(call, board, call.caller.player, query)


def allowed_page(call: Call, board: str, query: TopQuery) -> tuple[Page, bool]:
    """A page that the caller may see, and whether anyone may."""
    if query.friends_of is not None or query.metadata:
        call.caller.require(Role.PLAYER, board, "a friends board or metadata")
    if not call.t.board(board).public:
        call.caller.require(Role.PLAYER, board, "this leaderboard")
    ranking = ranking_for(call, board, query)
    page, is_top = ranking.top_within(limits.PUBLIC_TOP, query.n, query.offset, query.cursor, query.metadata)
    if not (is_public := is_top and call.t.board(board).public):
        call.caller.require(Role.PLAYER, board, "anything but the top 100 of a public leaderboard")
    if query.metadata:
        _hide_others_metadata(call, page.entries)
    return page, is_public


@route("GET", "/leaderboards/{board}/top", Role.ANYONE, answer=Page, statuses=(200, 304))
def top(call: Call, board: str, query: TopQuery) -> Reply:
    """A page of a ranking. Anyone may read the top 100 of a public board. Takes `If-None-Match`."""
    state, pages = (call.t.version, call.t.clock() // SECOND), call.site.pages
    encoded = None if call.shadowed else pages.get(state, (board, query))
    if encoded is None or not (encoded.is_public or call.caller.may(Role.PLAYER, board)):
        encoded = Encoded.of(*allowed_page(call, board, query))
        if query.friends_of is None and not query.metadata and not call.shadowed:
            pages.put(state, (board, query), encoded)
    return encoded.reply_to(call.headers.get("if-none-match"))


@route("POST", "/leaderboards/{board}/ranks", Role.PLAYER, reads=True, body_limit=limits.LIST_BODY_BYTES)
def ranks(call: Call, board: str, query: View, body: PlayerIds) -> Ranks:
    """The ranks and scores of up to 10,000 players at one moment."""
    return ranking_for(call, board, query).ranks(body.player_ids)


@route("POST", "/leaderboards/{board}/among", Role.PLAYER, reads=True, body_limit=limits.LIST_BODY_BYTES)
def among(call: Call, board: str, query: TopQuery, body: PlayerIds) -> Page:
    """A page of a ranking of just these players, such as console friends. A player's token adds its own."""
    ranking = ranking_for(call, board, query, [*body.player_ids, *filter(None, [call.caller.player])])
    page = ranking.top(query.n, offset=query.offset, cursor=query.cursor, metadata=query.metadata)
    _hide_others_metadata(call, page.entries)
    return page


@route("GET", "/leaderboards/{board}/at", Role.PLAYER)
def at(call: Call, board: str, query: AtQuery) -> Place:
    """Who stands at a score or a percentile."""
    return ranking_for(call, board, query).at(score=query.score, percentile=query.percentile, around=query.around)


@route("GET", "/leaderboards/{board}/distribution", Role.PLAYER)
def distribution(call: Call, board: str, query: DistributionQuery) -> Distribution:
    """How many players have a score in each of some equal ranges."""
    return ranking_for(call, board, query).distribution(query.buckets)


@route("GET", "/leaderboards/{board}/history/{player}", Role.PLAYER, slow=True)
def history(call: Call, board: str, player: str, query: HistoryQuery) -> History:
    """A player's results, last received first. Follow `next_cursor` until it is null: a page can be short."""
    call.caller.require_own(player, "history")
    return call.t.history(player, board, n=query.n, cursor=query.cursor)


@route("GET", "/standings/{player}", Role.PLAYER, slow=True)
def standings(call: Call, player: str, query: StandingsQuery) -> Standings:
    """One player across all boards, in `period` or else every current one. A page covers 500 boards."""
    named = query.leaderboards.split(",") if query.leaderboards else None
    for board in named or ():
        call.caller.require(Role.PLAYER, board)
    boards = named or call.caller.boards
    return call.t.standings(
        player, period=query.period, cursor=query.cursor, leaderboards=boards, seen_by=call.shadowed
    )
