"""Routes about the service itself: health and documentation."""

from functools import cache
from importlib.resources import files

from msgspec import Struct

from toprung.http import docs, openapi
from toprung.http.auth import Role
from toprung.http.call import Call
from toprung.http.routing import ANY_ORIGIN, JSON, Reply, route
from toprung.model import parse

_PAGE = [
    ("content-type", "text/html; charset=utf-8"),
    ("content-security-policy", "default-src 'none'; style-src 'self'; frame-ancestors 'none'"),
]


class Health(Struct):
    status: str


@route("GET", "/healthz", None)
def alive() -> Health:
    """200 while the process answers, even if it is still loading."""
    return Health("alive")


@route("GET", "/readyz", Role.ANYONE, is_limited=False)
def ready(call: Call) -> Health:
    """200 only when answers are complete."""
    call.t.check_ready()
    return Health("ready")


_document = cache(openapi.document)


@route("GET", "/openapi.json", None)
def specification() -> Reply:
    """This API as an OpenAPI 3.1 document."""
    return Reply(200, JSON + ANY_ORIGIN, parse.encode(_document()))


@route("GET", "/docs", None)
def reference() -> Reply:
    """This API as a page."""
    return Reply(200, _PAGE, docs.page(_document()).encode())


@route("GET", "/docs.css", None, listed=False)
def stylesheet() -> Reply:
    return Reply(200, [("content-type", "text/css")], files(__package__).joinpath("static/docs.css").read_bytes())


@route("GET", "/", None, listed=False)
def front() -> Reply:
    return Reply(307, [("location", "docs")])
