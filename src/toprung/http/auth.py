"""Who is calling, and what they may do."""

import hmac
import time
from collections.abc import Callable
from enum import IntEnum
from functools import lru_cache

from msgspec import Struct

from toprung.http.tasks import in_thread
from toprung.http.tokens import Tokens
from toprung.model import limits
from toprung.model.errors import Forbidden, Unauthorized, shown
from toprung.model.keys import Key

_CACHED_BYTES = 64 << 20  # not a count, as a player can pad one token in any number of ways
_ENTRY_BYTES = 350  # what a cached token costs beside its text


class Role(IntEnum):
    """Each may do all that those before it may."""

    ANYONE = 0
    PLAYER = 1
    READ = 2
    WRITE = 3
    ADMIN = 4

    @property
    def credential(self) -> str:
        return ("nothing", "a player token or a key", "a read key", "a write key", "an admin key")[self]


class Caller(Struct, frozen=True, gc=False):
    role: Role
    player: str | None = None
    boards: frozenset[str] | None = None  # None for all
    name: str = ""  # in the audit log

    def may(self, role: Role, board: str | None) -> bool:
        return self.role >= role and (self.boards is None or board is None or board in self.boards or not role)

    def require(self, role: Role, board: str | None = None, what: str = "this call") -> None:
        if self.may(role, board):
            return
        if self.role is Role.ANYONE:
            raise Unauthorized(f"{what} needs {role.credential}, sent as `Authorization: Bearer TOKEN`")
        if self.role < role:
            raise Forbidden(f"{what} needs {role.credential}")
        raise Forbidden(f"this key does not reach the leaderboard {shown(board)}")

    def require_own(self, player: str, what: str) -> None:
        if self.player is not None and self.player != player:
            raise Forbidden(f"a player may read only their own {what}")


ANONYMOUS, ADMIN = Caller(Role.ANYONE), Caller(Role.ADMIN, name="the admin key")


class Authenticator:
    def __init__(self, admin_key: str, tokens: Tokens, find_key: Callable[[str], Key | None]) -> None:
        self._admin_key, self._tokens, self._find_key = admin_key.encode(), tokens, find_key
        self._players: dict[str, tuple[Caller, int]] = {}
        self._cached_bytes = 0

    def known(self, header: str | None) -> Caller | None:
        """The caller, or None for a player token that has yet to pass `verify`."""
        if header is None:
            return ANONYMOUS
        if (player := self._players.get(header)) and player[1] > time.time():
            return player[0]
        token = _bearer(header)
        if hmac.compare_digest(token.encode(), self._admin_key):
            return ADMIN
        if "." in token:
            return None
        if key := self._find_key(token):
            return _holder_of(key)
        raise Unauthorized("the key is unknown or revoked")

    async def verify(self, header: str) -> Caller:
        verify, token = self._tokens.verify, _bearer(header)
        player, expiry = await in_thread(lambda: verify(token)) if self._tokens.may_block else verify(token)
        if self._cached_bytes > _CACHED_BYTES:
            self._players, self._cached_bytes = {}, 0
        self._cached_bytes += len(header) + _ENTRY_BYTES
        self._players[header] = (caller := Caller(Role.PLAYER, player)), expiry
        return caller


def _bearer(header: str) -> str:
    scheme, _, token = header.partition(" ")
    if scheme.lower() != "bearer" or len(token) > limits.TOKEN_BYTES:
        raise Unauthorized(f"the Authorization header must be `Bearer TOKEN`, of at most {limits.TOKEN_BYTES:,} bytes")
    return token.strip()


@lru_cache(maxsize=limits.KEYS)
def _holder_of(key: Key) -> Caller:
    boards = None if key.leaderboards is None else frozenset(key.leaderboards)
    return Caller(Role[key.role.upper()], None, boards, f"{key.name} (key {key.id})")
