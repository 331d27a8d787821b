"""Routes for leagues, teams and tournaments."""

from typing import Annotated

from msgspec import Meta

from toprung.http.auth import Role
from toprung.http.call import Call
from toprung.http.reads import PageSize, Period, Query, SeenBy
from toprung.http.routing import route
from toprung.http.writes import intact
from toprung.model import limits
from toprung.model.contests import Entrant, Group, Team

_ENTRANT = "/leaderboards/{board}/periods/{period}/entrants/{player}"


class GroupQuery(Query, frozen=True):
    period: Period = None
    seen_by: SeenBy = None


class TeamQuery(GroupQuery, frozen=True):
    n: PageSize = 100
    offset: Annotated[int, Meta(ge=0, le=limits.PLAYERS, description="How many members to skip.")] = 0


@route("GET", "/leaderboards/{board}/league/{player}", Role.PLAYER, slow=True)
def group(call: Call, board: str, player: str, query: GroupQuery) -> Group:
    """A player's division and group, with who would go up and down; in a closed period, who did."""
    return call.t.group(player, board, period=query.period, seen_by=call.shadowed)


@route("GET", "/leaderboards/{board}/teams/{team}", Role.PLAYER, slow=True)
def team(call: Call, board: str, team: str, query: TeamQuery) -> Team:
    """A team's standing, and its members with the share of each."""
    return call.t.team(team, board, period=query.period, n=query.n, offset=query.offset, seen_by=call.shadowed)


@route("PUT", _ENTRANT, Role.WRITE, slow=True, statuses=(200, 409))
def join(call: Call, board: str, period: str, player: str) -> Entrant:
    """Enter a player in a tournament, unless it is full or has ended."""
    return call.t.periods(board).join(period, intact(player))


@route("GET", _ENTRANT, Role.PLAYER, slow=True)
def entrant(call: Call, board: str, period: str, player: str) -> Entrant:
    """Whether a player is in a tournament, and what is left of their attempts and of its places."""
    call.caller.require_own(player, "entry")
    return call.t.periods(board).entrant(period, player)
