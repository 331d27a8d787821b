"""The table of routes. A handler's signature drives its dispatch, its validation and its OpenAPI entry.

A handler takes a `Call`, then by name its path parameters, `query` and `body`, and returns what goes out as JSON.
"""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl

from msgspec import Struct

from toprung.http.auth import Role
from toprung.http.outlets import Headers
from toprung.model import limits, parse
from toprung.model.errors import Invalid, MethodNotAllowed, NotFound, ToprungError, shown

JSON = [("content-type", "application/json")]
ANY_ORIGIN = [("access-control-allow-origin", "*")]  # safe, as no credential is ever sent unasked


class Reply(Struct, gc=False):
    status: int
    headers: Headers
    body: bytes = b""


class Problem(Struct):
    """A refusal, after RFC 9457."""

    type: str
    title: str
    status: int
    detail: str

    @classmethod
    def of(cls, error: ToprungError) -> Problem:
        return cls("about:blank", HTTPStatus(error.status).phrase, error.status, str(error))


@dataclass(eq=False)
class Route:
    method: str
    path: str
    handler: Callable[..., Any]
    role: Role | None  # None: answered even while loading, whatever the credential
    statuses: tuple[int, ...] = (200,)
    slow: bool = False  # waits on the disk or the writer, so it gets a thread of its own
    reads: bool = False  # a read despite its method
    of_people: bool = False  # reads friends or a profile
    is_limited: bool = True  # by the rate limits
    may_lack_body: bool = False
    listed: bool = True  # in the docs
    body_limit: int = limits.BODY_BYTES
    answer: Any = None  # for the docs, where the handler returns a Reply
    media: tuple[str, ...] = ()  # of an answer that is not JSON, and comes in pieces
    while_loading: Reply | None = None  # in place of a 503; no credential can be checked yet
    decode: Callable[[bytes], Any] | None = None
    body: Any = field(init=False)
    query: Any = field(init=False)

    def __post_init__(self) -> None:
        hints = inspect.get_annotations(self.handler)
        self.body, self.query = hints.get("body"), hints.get("query")
        self.answer = self.answer or (None if hints["return"] is Reply or self.media else hints["return"])
        self.decode = self.decode or (self.body and partial(parse.decode, kind=self.body))
        if self.may_lack_body:
            self.decode = lambda text: parse.decode(text or b"{}", self.body)
        self.reads = self.reads or self.method == "GET"
        self.headers = JSON + ANY_ORIGIN if self.reads else JSON
        self.is_async = inspect.iscoroutinefunction(self.handler)


ROUTES: list[Route] = []
_BY_FIRST_SEGMENT: dict[str, dict[re.Pattern[str], dict[str, Route]]] = {}


def route[F: Callable[..., Any]](method: str, path: str, role: Role | None, **more: Any) -> Callable[[F], F]:
    def register(handler: F) -> F:
        ROUTES.append(Route(method, path, handler, role, **more))
        # A player's or team's id ends its path and may hold a slash. Granian has undone the percent-encoding.
        pattern = re.sub(r"\{(player|team)}", r"(?P<\1>.+)", path.replace(".", r"\."))
        pattern = re.sub(r"\{(\w+)}", r"(?P<\1>[^/]+)", pattern)
        shapes = _BY_FIRST_SEGMENT.setdefault(path.split("/")[1], {})
        shapes.setdefault(re.compile(pattern, re.DOTALL), {})[method] = ROUTES[-1]
        return handler

    return register


_common_paths: dict[str, tuple[dict[str, Route], dict[str, Any]]] = {}  # lately met, and naming no player


def routes_at(path: str) -> tuple[dict[str, Route], dict[str, Any]]:
    """The routes for a path, by method, and its parameters."""
    if known := _common_paths.get(path):
        return known[0], known[1].copy()
    for pattern, methods in _BY_FIRST_SEGMENT.get(path[1:].partition("/")[0], {}).items():
        if match := pattern.fullmatch(path):
            if "player" not in (arguments := match.groupdict()) and len(path) < 200:
                if len(_common_paths) > 1000:
                    _common_paths.clear()
                _common_paths[path] = methods, arguments.copy()
            return methods, arguments
    raise NotFound(f"there is nothing at {shown(path)}; /docs lists the API")


def pick(methods: dict[str, Route], method: str) -> Route:
    if found := methods.get("GET" if method == "HEAD" else method):
        return found
    raise MethodNotAllowed(list(methods), method)


@lru_cache(maxsize=1024)
def parse_query(kind: type, text: str) -> Any:
    if len(text) > limits.QUERY_BYTES:
        raise Invalid(f"the query string may be {limits.QUERY_BYTES:,} bytes long")
    try:
        pairs = parse_qsl(text, keep_blank_values=True, errors="strict")
    except UnicodeError:
        raise Invalid("the query string is not UTF-8") from None
    if len(values := dict(pairs)) < len(pairs):
        raise Invalid("the query string repeats a parameter")
    try:
        return parse.convert(values, kind, strict=False)
    except Invalid as error:
        raise Invalid(f"in the query string: {error}") from None
