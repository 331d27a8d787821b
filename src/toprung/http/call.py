"""What a handler is given."""

from typing import Protocol

from msgspec import Struct

from toprung.http.auth import Caller
from toprung.http.site import Site
lazy from toprung.engine.toprung import Toprung

type Engine = Toprung  # an alias, or the struct would load it


class RequestHeaders(Protocol):
    def get(self, name: str, /) -> str | None: ...

    def get_all(self, name: str, /) -> list[str]: ...


class Request(Protocol):
    """The part of an RSGI scope that we read."""

    method: str
    path: str
    query_string: str
    client: str
    headers: RequestHeaders


def address_of(request: Request, site: Site) -> str:
    return site.throttle.address(request.client, request.headers.get_all("x-forwarded-for"))


class Call(Struct, gc=False):
    t: Engine
    caller: Caller
    request: Request
    headers: RequestHeaders
    site: Site
    shadowed: str | None = None  # whoever a read is for, if they may have a shadow ban
