"""From a request to its reply: route, authenticate, parse, handle, encode."""

import logging
import math
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, cast

from toprung.http import (  # noqa: F401
    admin,
    bodies,
    contests,
    moderation,
    operations,
    overview,
    periods,
    reads,
    service,
    streams,
    webhooks,
    writes,
)
from toprung.http.auth import ANONYMOUS, Caller
from toprung.http.call import Call, Request, RequestHeaders, address_of
from toprung.http.meter import Meter
from toprung.http.outlets import Download, Subscription
from toprung.http.routing import ANY_ORIGIN, Problem, Reply, Route, parse_query, pick, routes_at
from toprung.http.site import Site
from toprung.http.tasks import in_thread, later
from toprung.http.throttle import RateLimits, Throttle
from toprung.http.tokens import Tokens
from toprung.model import parse
from toprung.model.errors import MethodNotAllowed, TooFrequent, ToprungError, Unauthorized, Unavailable
lazy from toprung.engine.toprung import Toprung

Answer = Reply | Download | Subscription


class App:
    """Until `start`, it answers 503 to whatever needs data."""

    def __init__(self, rate_limits: RateLimits) -> None:
        self._budget, self._throttle = bodies.Budget(), Throttle(rate_limits)
        self.meter = Meter()
        self.site: Site | None = None

    def start(self, t: Toprung, admin_key: str, tokens: Tokens) -> None:
        self.site = Site(t, admin_key, tokens, self._throttle, self.meter)

    async def respond(self, request: Request, source: bodies.Source) -> Answer:
        try:
            methods, arguments = routes_at(request.path)
            if request.method == "OPTIONS":
                return _preflight(methods)
            route = pick(methods, request.method)
            if route.role is None:
                return _as_reply(route, route.handler(**arguments))
            if (site := self.site) is None:
                if route.while_loading:
                    return route.while_loading
                raise Unavailable("Toprung is loading")
            t, headers = site.t, request.headers
            credential = headers.get("authorization")
            caller = site.auth.known(credential) or await _verify(site, request, credential or "")
            if caller.player is not None:
                self._throttle.players.check(caller.player)
            elif caller is ANONYMOUS and route.is_limited:
                self._throttle.addresses.check(address_of(request, site))
            caller.require(route.role, arguments.get("board"))
            call = Call(t, caller, request, headers, site)
            if route.query:
                arguments["query"] = parse_query(route.query, request.query_string)
                call.shadowed = site.shadowed(caller, arguments["query"]) if t.shadow_bans else None
            claimed = 0
            try:
                if route.decode:
                    length = _length(headers)
                    claimed = self._budget.claim(length, route.body_limit, caller.player)
                    arguments["body"] = route.decode(await bodies.read(source, length, route.body_limit))
                if route.is_async:
                    answer = await route.handler(call, **arguments)
                elif aside := _aside(call, route, arguments):
                    answer = await aside(partial(route.handler, call, **arguments))
                else:
                    answer = route.handler(call, **arguments)
            finally:
                if claimed:
                    self._budget.release(claimed, caller.player)
            return _as_reply(route, answer)
        except ToprungError as error:
            await bodies.drain(source, _length(request.headers))
            return _problem(error.detached())
        except Exception:
            logging.getLogger("toprung").exception("%s %r failed", request.method, request.path)
            return _problem(ToprungError("something went wrong inside Toprung; its output has the details"))


async def _verify(site: Site, request: Request, credential: str) -> Caller:
    """A bad token counts as an anonymous request."""
    try:
        return await site.auth.verify(credential)
    except Unauthorized:
        site.throttle.addresses.check(address_of(request, site))
        raise


def _aside(call: Call, route: Route, arguments: dict[str, Any]) -> Callable[[Any], Awaitable[Any]] | None:
    """How to run a handler that would hold up other requests: on a thread, or gathered with those that also wait."""
    t, of_people, of_finals = call.t, route.of_people, False
    if isinstance(view := arguments.get("query"), reads.View):
        if view.teams:
            return in_thread
        of_people = view.friends_of is not None
        if view.period is not None or view.revision is not None:
            of_finals = t.reads_finals(arguments["board"], view.period, view.revision)
    if route.slow or call.shadowed or getattr(view, "metadata", False) or (of_people and t.has_friends_service):
        return in_thread
    if t.is_shared and route.reads and (of_people or of_finals or t.reads_remotely):
        return lambda handler: later(partial(t.gather, handler))
    return in_thread if of_finals else None


def _length(headers: RequestHeaders) -> int | None:
    length = headers.get("content-length")
    return None if length is None or headers.get("transfer-encoding") else int(length)


def _as_reply(route: Route, answer: Any) -> Answer:
    if type(answer) is Reply or route.media:
        return cast(Answer, answer)
    return Reply(204, []) if answer is None else Reply(200, route.headers, parse.encode(answer))


def _preflight(methods: dict[str, Route]) -> Reply:
    """Pages on other sites may make reads, and nothing else."""
    headers = [("allow", ", ".join(methods))]
    if allowed := ", ".join(method for method, route in methods.items() if route.reads):
        headers += [
            *ANY_ORIGIN,
            ("access-control-allow-methods", allowed),
            ("access-control-allow-headers", "authorization, content-type, if-none-match, last-event-id"),
            ("access-control-max-age", "86400"),
        ]
    return Reply(204, headers)


def _problem(error: ToprungError) -> Reply:
    headers = [("content-type", "application/problem+json"), *ANY_ORIGIN]
    match error:
        case Unauthorized():
            headers.append(("www-authenticate", "Bearer"))
        case MethodNotAllowed():
            headers.append(("allow", ", ".join(error.allowed)))
        case Unavailable():
            headers.append(("retry-after", "1"))
        case TooFrequent():
            headers.append(("retry-after", str(math.ceil(error.seconds))))
    return Reply(error.status, headers, parse.encode(Problem.of(error)))
