"""API keys and what they allow."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

KeyRole = Literal["read", "write", "admin"]


class Key(Struct, frozen=True):
    """An API key, without its secret. With `leaderboards`, it reaches those alone."""

    id: str
    name: str
    role: KeyRole
    leaderboards: tuple[str, ...] | None
    created_at: datetime


class NewKey(Key, frozen=True):
    """A key with its secret, which is shown only this once."""

    key: str
