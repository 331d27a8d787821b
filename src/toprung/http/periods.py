"""Routes for periods: closing, reissuing, winners and past placings."""

from typing import Annotated

from msgspec import Meta

from toprung.http.auth import Role
from toprung.http.call import Call
from toprung.http.reads import Cursor, PageSize, Query, Revision
from toprung.http.routing import route
from toprung.model.finals import Period, Periods, Placings, Winners

_ONE = "/leaderboards/{board}/periods/{period}"


class PeriodsQuery(Query, frozen=True):
    kind: Annotated[str | None, Meta(description="Only `daily`, `weekly`, `monthly` or one season's.")] = None
    cursor: Cursor = None


class RevisionQuery(Query, frozen=True):
    revision: Revision = None


class CloseQuery(Query, frozen=True):
    force: Annotated[bool, Meta(description="Do not wait for verdicts: held results are left out.")] = False


class WinnersQuery(RevisionQuery, frozen=True):
    n: PageSize = 100
    cursor: Cursor = None


@route("GET", "/leaderboards/{board}/periods", Role.PLAYER, slow=True)
def periods(call: Call, board: str, query: PeriodsQuery) -> Periods:
    """The open and the closed periods, from the latest to start; 100 a page."""
    return call.t.periods(board).list(kind=query.kind, cursor=query.cursor)


@route("GET", _ONE, Role.READ, slow=True)
def period(call: Call, board: str, period: str, query: RevisionQuery) -> Period:
    """One period, with what its reissue changed."""
    return call.t.periods(board).get(period, revision=query.revision)


@route("POST", f"{_ONE}/close", Role.ADMIN, slow=True, statuses=(200, 409))
def close(call: Call, board: str, period: str, query: CloseQuery) -> Period:
    """Close a period now, for good. It answers once the final standings are stored."""
    return call.t.periods(board).close(period, force=query.force)


@route("POST", f"{_ONE}/reissue", Role.ADMIN, slow=True, statuses=(200, 409))
def reissue(call: Call, board: str, period: str) -> Period:
    """Count a closed period again, with its late results, as the next revision."""
    return call.t.periods(board).reissue(period)


@route("GET", f"{_ONE}/winners", Role.READ, slow=True, statuses=(200, 409))
def winners(call: Call, board: str, period: str, query: WinnersQuery) -> Winners:
    """Those who reached a tier in a closed period, each with a payout id that never changes."""
    return call.t.periods(board).winners(period, revision=query.revision, n=query.n, cursor=query.cursor)


@route("GET", f"{_ONE}/withdrawn", Role.READ, slow=True, statuses=(200, 409))
def withdrawn(call: Call, board: str, period: str, query: WinnersQuery) -> Winners:
    """The payouts of the revision before that this one no longer has. A page can be short."""
    return call.t.periods(board).withdrawn(period, revision=query.revision, n=query.n, cursor=query.cursor)


@route("GET", "/leaderboards/{board}/placings/{player}", Role.PLAYER, slow=True)
def placings(call: Call, board: str, player: str, query: PeriodsQuery) -> Placings:
    """Where a player finished in closed periods, from the latest. A page covers 100 periods."""
    call.caller.require_own(player, "placings")
    return call.t.periods(board).placings(player, kind=query.kind, cursor=query.cursor)


@route("PUT", "/leaderboards/{board}/imports/{import_id}", Role.WRITE, slow=True, statuses=(204,))
def wait_for_import(call: Call, board: str, import_id: str) -> None:
    """Keep the board's periods from closing by themselves for the next minute, while history is brought in."""
    call.t.periods(board).wait_for_import(import_id)


@route("DELETE", "/leaderboards/{board}/imports/{import_id}", Role.WRITE, slow=True, statuses=(204,))
def end_import(call: Call, board: str, import_id: str) -> None:
    """Let periods close again."""
    call.t.periods(board).end_import(import_id)
