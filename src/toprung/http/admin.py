"""Routes for boards, keys and player tokens."""

from typing import Annotated, Any, get_type_hints

from msgspec import UNSET, Meta, Struct, UnsetType, defstruct, structs

from toprung.http.auth import Role
from toprung.http.call import Call
from toprung.http.reads import CursorQuery, Query
from toprung.http.routing import route
from toprung.model import limits
from toprung.model.answers import Boards
from toprung.model.boards import Board
from toprung.model.declared import Change
from toprung.model.keys import Key, KeyRole, NewKey

# A Board whose every field may be left out.
Settings: Any = defstruct(
    "Settings",
    [(name, hint | UnsetType, UNSET) for name, hint in get_type_hints(Board, include_extras=True).items()],
    forbid_unknown_fields=True,
)


class Declaration(Struct, forbid_unknown_fields=True):
    leaderboards: Annotated[dict[str, Settings], Meta(description="By id; up to 10,000.")]


class DeclarationQuery(Query, frozen=True):
    dry_run: Annotated[bool, Meta(description="Change nothing, and tell what would change.")] = False


class Changes(Struct):
    changes: list[Change]


class KeyRequest(Struct, forbid_unknown_fields=True):
    name: str
    role: KeyRole
    leaderboards: Annotated[list[str] | None, Meta(description="Limit a read or write key to these.")] = None


class Keys(Struct):
    keys: list[Key]


class TokenRequest(Struct, forbid_unknown_fields=True):
    player_id: str | int
    seconds: Annotated[int, Meta(ge=1, le=limits.TOKEN_SECONDS, description="How long it lasts.")] = 3600


class Token(Struct):
    token: str


@route("GET", "/leaderboards", Role.READ)
def boards(call: Call, query: CursorQuery) -> Boards:
    """The boards in order of id, 500 a page."""
    return call.t.boards(cursor=query.cursor, leaderboards=call.caller.boards)


@route("GET", "/leaderboards/{board}", Role.READ)
def board(call: Call, board: str) -> Board:
    """A board's settings."""
    return call.t.board(board)


@route("PUT", "/leaderboards/{board}", Role.ADMIN, slow=True, statuses=(200, 409))
def put_board(call: Call, board: str, body: Settings) -> Board:
    """Make a board, or change the settings given. New periods, segments or ties are filled from its history."""
    return call.t.put_board(board, **_given(body))


@route("PUT", "/leaderboards", Role.ADMIN, slow=True, statuses=(200, 409), body_limit=limits.LIST_BODY_BYTES)
def declare_boards(call: Call, query: DeclarationQuery, body: Declaration) -> Changes:
    """Give each of these boards exactly the settings given, and the defaults for the rest. Others are left alone."""
    wanted = {board: _given(settings) for board, settings in body.leaderboards.items()}
    return Changes(call.t.declare_boards(wanted, dry_run=query.dry_run))


def _given(settings: Settings) -> dict[str, object]:
    return {name: value for name, value in structs.asdict(settings).items() if value is not UNSET}


@route("DELETE", "/leaderboards/{board}", Role.ADMIN, slow=True, statuses=(204,))
def delete_board(call: Call, board: str) -> None:
    """Delete a board. One made again under its id starts empty."""
    call.t.delete_board(board)


@route("POST", "/keys", Role.ADMIN, slow=True)
def create_key(call: Call, body: KeyRequest) -> NewKey:
    """Make an API key. Its secret is shown only this once."""
    return call.t.create_key(body.name, body.role, body.leaderboards)


@route("GET", "/keys", Role.ADMIN)
def keys(call: Call) -> Keys:
    """The keys, without their secrets."""
    return Keys(call.t.keys())


@route("DELETE", "/keys/{key_id}", Role.ADMIN, slow=True, statuses=(204,))
def revoke_key(call: Call, key_id: str) -> None:
    """Revoke a key at once."""
    call.t.revoke_key(key_id)


@route("POST", "/tokens", Role.ADMIN, statuses=(200, 409))
def create_token(call: Call, body: TokenRequest) -> Token:
    """Sign a player token, to try things out. In a game, its own login signs them."""
    return Token(call.site.tokens.sign(body.player_id, body.seconds))
