"""Routes for game servers: results, matches, friends and profiles."""

from datetime import datetime
from functools import partial
from typing import Annotated

from msgspec import Meta, Raw, Struct

from toprung.http.auth import Role
from toprung.http.call import Call
from toprung.http.reads import Query
from toprung.http.routing import JSON, Reply, route
from toprung.http.tasks import later
from toprung.model import limits, parse
from toprung.model.answers import Profile
from toprung.model.errors import Invalid, ToprungError
from toprung.model.results import Outcome, Result, Submission, outcomes
from toprung.model.trust import Match


class Wait(Query, frozen=True):
    wait: Annotated[bool, Meta(description="Answer 200 once readable; a single result also gets its standings.")] = (
        False
    )


class BatchQuery(Wait, frozen=True):
    dry_run: Annotated[bool, Meta(description="Store nothing, and tell what would become of each.")] = False


class FriendLists(Struct, forbid_unknown_fields=True):
    friends: Annotated[dict[str, list[str | int]], Meta(description="By player; 100,000 in all.")]


class Names(Struct, forbid_unknown_fields=True):
    names: Annotated[dict[str, str | None], Meta(description="By player.")]


class Results(Struct, forbid_unknown_fields=True):
    results: Annotated[list[Result], Meta(max_length=limits.BATCH)]


class _Unread(Struct, forbid_unknown_fields=True):
    results: Annotated[list[Raw], Meta(max_length=limits.BATCH)]


class Outcomes(Struct):
    results: list[Outcome]


class Roster(Struct, forbid_unknown_fields=True):
    match_id: str | int
    players: Annotated[list[str | int], Meta(max_length=limits.BATCH)]
    started_at: Annotated[datetime | None, Meta(description="When these players began. By default, now.")] = None


class Friends(Struct, forbid_unknown_fields=True):
    friends: Annotated[list[str | int], Meta(max_length=limits.FRIENDS)]


class Name(Struct, forbid_unknown_fields=True):
    name: Annotated[str | None, Meta(description="Null removes it.")]


@route("POST", "/scores", Role.WRITE, answer=Outcome, statuses=(202, 200, 409))
async def submit(call: Call, query: Wait, body: Result) -> Reply:
    """Report one result. It is on disk before the answer, and sending it again counts it once."""
    (verdict,) = await later(partial(call.t.enqueue, Submission([body], call.caller.boards, query.wait, query.wait)))
    if isinstance(verdict, ToprungError):
        raise verdict
    return Reply(200 if query.wait else 202, JSON, parse.encode(verdict))


def _decode_batch(text: bytes) -> Results:
    """Read the items one by one only if some item is bad, and leave its error in its place."""
    try:
        return parse.decode(text, Results)
    except Invalid:
        items = parse.each(parse.decode(text, _Unread).results, partial(parse.decode, kind=Result))
        return Results(items)  # type: ignore[arg-type]


@route(
    "POST",
    "/scores/batch",
    Role.WRITE,
    answer=Outcomes,
    statuses=(202, 200),
    decode=_decode_batch,
    body_limit=limits.BATCH_BODY_BYTES,
)
async def submit_many(call: Call, query: BatchQuery, body: Results) -> Reply:
    """Report up to 10,000 results. A bad one is `rejected` or a `conflict`, and the rest count."""
    submission = Submission(body.results, call.caller.boards, query.wait, dry_run=query.dry_run)
    verdicts = await later(partial(call.t.enqueue, submission))
    return Reply(200 if query.wait or query.dry_run else 202, JSON, parse.encode(Outcomes(outcomes(verdicts))))


@route("POST", "/leaderboards/{board}/matches", Role.WRITE, slow=True, body_limit=limits.LIST_BODY_BYTES)
def register_match(call: Call, board: str, body: Roster) -> Match:
    """Open a match with its roster. Call it again to add those who join later."""
    return call.t.register_match(board, body.match_id, body.players, started_at=body.started_at)


def intact(player: str) -> str:
    """Granian replaces the bytes of a path that are not UTF-8, which would file two players under one id."""
    if "\N{REPLACEMENT CHARACTER}" in player:
        raise Invalid("the player id in the path must be percent-encoded UTF-8, without U+FFFD")
    return player


@route("PUT", "/friends/{player}", Role.WRITE, slow=True, statuses=(200, 409), body_limit=limits.LIST_BODY_BYTES)
def set_friends(call: Call, player: str, body: Friends) -> Friends:
    """Replace a player's list of up to 10,000 friends. Friendship is one-way."""
    return Friends([*call.t.set_friends(intact(player), body.friends)])


@route("POST", "/friends", Role.WRITE, slow=True, statuses=(204, 409), body_limit=limits.BATCH_BODY_BYTES)
def add_friends(call: Call, body: FriendLists) -> None:
    """Add to the lists of up to 10,000 players."""
    call.t.add_friends(body.friends)


@route("GET", "/friends/{player}", Role.PLAYER, of_people=True)
def friends(call: Call, player: str) -> Friends:
    """A player's friends."""
    call.caller.require_own(player, "friends")
    return Friends([*call.t.friends(player)])


@route("PUT", "/players/{player}", Role.WRITE, slow=True)
def set_profile(call: Call, player: str, body: Name) -> Profile:
    """Set the name that a player's entries carry."""
    return call.t.set_name(intact(player), body.name)


@route("POST", "/players", Role.WRITE, slow=True, statuses=(204,), body_limit=limits.BATCH_BODY_BYTES)
def set_names(call: Call, body: Names) -> None:
    """Set the names of up to 10,000 players."""
    call.t.set_names(body.names)


@route("GET", "/players/{player}", Role.PLAYER, of_people=True)
def profile(call: Call, player: str) -> Profile:
    """A player's profile."""
    return call.t.profile(player)
