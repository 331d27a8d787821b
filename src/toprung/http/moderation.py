"""Routes for moderators and verifiers: flags, voids, bans, the audit log, and players' personal data."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct, structs

from toprung.http.auth import Role
from toprung.http.call import Call
from toprung.http.reads import CursorQuery
from toprung.http.routing import route
from toprung.http.writes import intact
from toprung.model import limits
from toprung.model.errors import Forbidden
from toprung.model.trust import Audit, Bans, Changed, Flag, FlagKind, Flags, FlagState, PersonalData, Void

_DECIDES = {"slow": True, "may_lack_body": True}


class PlayerFilter(CursorQuery, frozen=True):
    player_id: Annotated[str | None, Meta(description="Only this player's.")] = None


class BoardFilter(PlayerFilter, frozen=True):
    leaderboard: Annotated[str | None, Meta(description="Only this leaderboard's.")] = None


class FlagFilter(BoardFilter, frozen=True):
    state: Annotated[FlagState, Meta(description="Which to list.")] = "open"
    kind: Annotated[FlagKind | None, Meta(description="Only this kind.")] = None


class Reason(Struct, forbid_unknown_fields=True, kw_only=True):
    reason: Annotated[str, Meta(description="For the audit log.")] = ""


class Verdict(Reason, kw_only=True):
    valid: Annotated[bool, Meta(description="Whether the replay bears out the score.")]


class VoidRequest(Reason):
    """Give `match_id` or `since`, and any of the rest."""

    player_id: str | int | None = None
    match_id: str | int | None = None
    since: Annotated[datetime | None, Meta(description="Finished at or after this.")] = None
    until: Annotated[datetime | None, Meta(description="Finished before this.")] = None
    dry_run: Annotated[bool, Meta(description="Only tell what would be voided.")] = False


class Unban(Reason):
    leaderboard: Annotated[str | None, Meta(description="By default, all.")] = None


class BanRequest(Unban):
    shadow: Annotated[bool, Meta(description="The player goes on seeing their own rank.")] = False


class BulkUnban(Unban, kw_only=True):
    player_ids: Annotated[list[str | int], Meta(max_length=limits.BATCH)]


class BulkBan(BanRequest, kw_only=True):
    player_ids: Annotated[list[str | int], Meta(max_length=limits.BATCH)]


@route("GET", "/flags", Role.ADMIN, slow=True)
def flags(call: Call, query: FlagFilter) -> Flags:
    """The review queue, from the newest; up to 100 a page."""
    return call.t.flags.list(**structs.asdict(query))


@route("GET", "/flags/{flag_id}", Role.ADMIN, slow=True)
def flag(call: Call, flag_id: str) -> Flag:
    """One flag, with its result's replay."""
    return call.t.flags.get(flag_id)


@route("POST", "/flags/{flag_id}/approve", Role.ADMIN, statuses=(200, 409), **_DECIDES)
def approve(call: Call, flag_id: str, body: Reason) -> Flag:
    """The result is honest. A held one now counts."""
    return call.t.flags.approve(flag_id, body.reason, by=call.caller.name)


@route("POST", "/flags/{flag_id}/reject", Role.ADMIN, statuses=(200, 409), **_DECIDES)
def reject(call: Call, flag_id: str, body: Reason) -> Flag:
    """The result is voided."""
    return call.t.flags.reject(flag_id, body.reason, by=call.caller.name)


@route("POST", "/flags/{flag_id}/verdict", Role.WRITE, slow=True, statuses=(200, 409))
def verdict(call: Call, flag_id: str, body: Verdict) -> Flag:
    """A verifier's answer to `result.verify`, which releases or voids the result."""
    asked = call.t.flags.get(flag_id)
    call.caller.require(Role.WRITE, asked.leaderboard)
    if asked.kind != "replay":
        raise Forbidden("only a flag of the kind replay takes a verdict; an admin approves or rejects the others")
    return (approve if body.valid else reject)(call, flag_id, body)


@route("POST", "/leaderboards/{board}/voids", Role.ADMIN, slow=True)
def void(call: Call, board: str, body: VoidRequest) -> Void:
    """Void one result, or all of a match or a window of time. Standings fall back to the other results."""
    return call.t.voids.create(board, **structs.asdict(body), by=call.caller.name)


@route("DELETE", "/leaderboards/{board}/voids/{void_id}", Role.ADMIN, **_DECIDES)
def undo_void(call: Call, board: str, void_id: str, body: Reason) -> Changed:
    """Count a void's results again."""
    return call.t.voids.undo(board, void_id, body.reason, by=call.caller.name)


@route("GET", "/bans", Role.ADMIN, slow=True)
def bans(call: Call, query: PlayerFilter) -> Bans:
    """The bans in force, from the newest; up to 100 a page."""
    return call.t.bans.list(**structs.asdict(query))


@route("PUT", "/bans/{player}", Role.ADMIN, **_DECIDES)
def ban(call: Call, player: str, body: BanRequest) -> Changed:
    """Take a player off the open rankings. Their results are still stored."""
    return call.t.bans.add(intact(player), **structs.asdict(body), by=call.caller.name)


@route("DELETE", "/bans/{player}", Role.ADMIN, **_DECIDES)
def unban(call: Call, player: str, body: Unban) -> Changed:
    """Lift a player's ban on one board, or all their bans."""
    return call.t.bans.lift(intact(player), **structs.asdict(body), by=call.caller.name)


@route("POST", "/bans", Role.ADMIN, slow=True, body_limit=limits.LIST_BODY_BYTES)
def ban_many(call: Call, body: BulkBan) -> Changed:
    """Ban up to 10,000 players."""
    t, by = call.t, call.caller.name
    return t.bans.add(body.player_ids, body.reason, leaderboard=body.leaderboard, shadow=body.shadow, by=by)


@route("POST", "/unbans", Role.ADMIN, slow=True, body_limit=limits.LIST_BODY_BYTES)
def unban_many(call: Call, body: BulkUnban) -> Changed:
    """Lift the bans of up to 10,000 players."""
    return call.t.bans.lift(body.player_ids, body.reason, leaderboard=body.leaderboard, by=call.caller.name)


@route("GET", "/audit", Role.ADMIN, slow=True)
def audit(call: Call, query: BoardFilter) -> Audit:
    """Who did what and why, from the newest; 100 a page."""
    return call.t.audit(**structs.asdict(query))


@route("GET", "/personal-data/{player}", Role.ADMIN, slow=True)
def personal_data(call: Call, player: str, query: CursorQuery) -> PersonalData:
    """All that is held on a player. Follow `next_cursor` for the rest of their results."""
    return call.t.privacy.export(intact(player), cursor=query.cursor)


@route("DELETE", "/players/{player}", Role.ADMIN, statuses=(204,), **_DECIDES)
def erase(call: Call, player: str, body: Reason) -> None:
    """Erase a player for good. Their old results stay out if they are sent again, and new ones count."""
    call.t.privacy.erase(intact(player), body.reason, by=call.caller.name)
