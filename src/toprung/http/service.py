"""Routes about the service itself: health, documentation and the pages."""

from functools import cache
from importlib.resources import files

from msgspec import Struct

from toprung.http import docs, openapi
from toprung.http.auth import Role
from toprung.http.call import Call
from toprung.http.routing import ANY_ORIGIN, JSON, Reply, route
from toprung.model import parse
from toprung.model.errors import NotFound

_MEDIA = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; require-trusted-types-for 'script'"
)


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
    return _file("html", docs.page(_document()).encode())


@route("GET", "/", None, listed=False)
def leaderboard_page() -> Reply:
    return static("page", "index.html")


@route("GET", "/embed", None, listed=False)
def embedded_page() -> Reply:
    return _file("html", _assets()["page", "embed.html"], may_be_framed=True)


@route("GET", "/admin", None, listed=False)
def console_page() -> Reply:
    return static("console", "index.html")


@route("GET", "/static/{folder}/{name}", None, listed=False)
def static(folder: str, name: str) -> Reply:
    if (folder, name) not in _assets():
        raise NotFound("there is no such file")
    return _file(name.rpartition(".")[2], _assets()[folder, name])


@cache
def _assets() -> dict[tuple[str, str], bytes]:
    folders = (it for it in files(__package__).joinpath("static").iterdir() if it.is_dir())
    return {(folder.name, file.name): file.read_bytes() for folder in folders for file in folder.iterdir()}


def _file(kind: str, body: bytes, may_be_framed: bool = False) -> Reply:
    policy = _POLICY if may_be_framed else f"{_POLICY}; frame-ancestors 'none'"
    headers = [
        ("content-type", f"{_MEDIA[kind]}; charset=utf-8"),
        ("content-security-policy", policy),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "no-referrer"),
        ("cache-control", "no-cache"),
    ]
    return Reply(200, headers + ANY_ORIGIN, body)
