"""Routes whose answers go on: live updates, exports and backups."""

import threading
from collections.abc import Generator, Iterator
from functools import partial
from itertools import chain
from typing import Annotated, Literal

from msgspec import Meta, structs

from toprung.files import exports
from toprung.http import reads
from toprung.http.auth import Role
from toprung.http.call import Call, address_of
from toprung.http.hub import Feed, Interest, Read
from toprung.http.outlets import Download, Subscription
from toprung.http.reads import Around, Period, Query, TopQuery, View
from toprung.http.routing import route
from toprung.model import limits
from toprung.model.answers import Entry, Page
from toprung.model.errors import Invalid, Unavailable
from toprung.model.results import Result

Format = Annotated[Literal["csv", "jsonl"], Meta(description="CSV is safe to open in a spreadsheet.")]
_MEDIA = {"csv": "text/csv; charset=utf-8", "jsonl": "application/jsonl"}
_BYTES = "application/octet-stream"
_exporting = threading.Semaphore(limits.EXPORTS)


class StreamQuery(View, frozen=True):
    n: Annotated[Annotated[int, Meta(ge=1, le=limits.PAGE)] | None, Meta(description="Watch the top; 100.")] = None
    player: Annotated[str | None, Meta(description="Watch this player instead.")] = None
    around: Around = 5


class RankingExport(View, frozen=True):
    format: Format = "csv"


class ResultsExport(Query, frozen=True):
    period: Period = None
    format: Format = "csv"


@route("GET", "/leaderboards/{board}/stream", Role.ANYONE, media=("text/event-stream",))
def stream(call: Call, board: str, query: StreamQuery) -> Subscription:
    """Server-sent events: a `top` page or a player's `standing`, whole, at once and after each change."""
    caller, circle = call.caller, None
    view = {name: getattr(query, name) for name in View.__struct_fields__}
    if query.player is not None and query.n is not None:
        raise Invalid("give n or player, not both")
    if query.player is None and query.friends_of is None:
        read: Read = partial(_top, call, board, TopQuery(**view, n=query.n or limits.PUBLIC_TOP))
    else:
        caller.require(Role.PLAYER, board, "watching a player or their friends")
        if query.friends_of is not None:  # read once, as a slow friends service would hold up every stream
            caller.require_own(query.friends_of, "friends")
            circle = query.friends_of, *call.t.friends(query.friends_of)
        ranking = reads.ranking_for(call, board, structs.replace(query, friends_of=None), circle)
        whole_top = partial(ranking.top, query.n or limits.PUBLIC_TOP)
        read = whole_top if query.player is None else partial(ranking.standing, query.player, around=query.around)
    owner = caller.player or (address_of(call.request, call.site) if caller.role is Role.ANYONE else None)
    call.site.hub.check_room(owner)
    (first := Feed(read)).show(read())
    is_allowed = partial(call.site.sees_as_before, call.headers.get("authorization"), query, call.shadowed)
    interest = Interest((board, query, circle, caller.role, caller.boards, call.shadowed), read, owner, is_allowed)
    return Subscription(partial(call.site.hub.add, interest, first, call.headers.get("last-event-id")))


def _top(call: Call, board: str, query: TopQuery) -> Page:
    return reads.allowed_page(call, board, query)[0]


@route("GET", "/leaderboards/{board}/export", Role.READ, slow=True, media=tuple(_MEDIA.values()))
def export_ranking(call: Call, board: str, query: RankingExport) -> Download:
    """A whole ranking, as it stood at one moment."""
    entries = reads.ranking_for(call, board, query).export()
    return _download(f"{board}.{query.format}", _MEDIA[query.format], exports.encoded(Entry, entries, query.format))


@route("GET", "/leaderboards/{board}/results", Role.READ, slow=True, media=tuple(_MEDIA.values()))
def export_results(call: Call, board: str, query: ResultsExport) -> Download:
    """All the results that count, in order of arrival, in a form that `toprung import` takes."""
    results = call.t.export_results(board, period=query.period)
    pieces = exports.encoded(Result, results, query.format)
    return _download(f"{board}-results.{query.format}", _MEDIA[query.format], pieces)


@route("GET", "/backup", Role.ADMIN, slow=True, media=(_BYTES,))
def backup(call: Call) -> Download:
    """All the data as it stood at one moment, secrets included, in the form that `toprung restore` takes."""
    return _download("toprung.backup", _BYTES, call.t.stream_backup())


def _download(name: str, media: str, pieces: Iterator[bytes]) -> Download:
    """The first piece is made here, where a refusal can still be the reply. The board in `name` is then a real one."""

    def counted() -> Generator[bytes]:
        if not _exporting.acquire(blocking=False):
            raise Unavailable(f"this node is already making {limits.EXPORTS} exports")
        try:
            first = next(pieces)
            yield b""
            yield from chain([first], pieces)
        finally:
            _exporting.release()

    next(body := counted())
    return Download([("content-type", media), ("content-disposition", f'attachment; filename="{name}"')], body)
