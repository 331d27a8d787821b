"""What a handler is given."""

from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

from toprung.http.auth import Caller
from toprung.http.pages import PageCache
from toprung.http.tokens import Tokens

if TYPE_CHECKING:
    from toprung.engine.toprung import Toprung


class RequestHeaders(Protocol):
    def get(self, name: str, /) -> str | None: ...
    def get_all(self, name: str, /) -> list[str]: ...


class Call(Struct, gc=False):
    t: "Toprung"
    caller: Caller
    headers: RequestHeaders
    tokens: Tokens
    pages: PageCache
    shadowed: str | None = None  # whoever a read is for, if they may have a shadow ban
