"""Routes for operators: status, metrics, rebuilding and verifying the index, and Kafka records that were set aside."""

from time import monotonic
from typing import Annotated

import psutil
from msgspec import Meta

from toprung.http.auth import Role
from toprung.http.call import Call
from toprung.http.reads import CursorQuery, Query
from toprung.http.routing import Reply, route
from toprung.model import limits
from toprung.model.histogram import BOUNDS
from toprung.model.status import IndexStatus, Retried, SetAsidePage, Status, Verification, Vitals

_PROMETHEUS = [("content-type", "text/plain; version=0.0.4; charset=utf-8")]
_LOADING = Reply(200, _PROMETHEUS, b"# TYPE toprung_ready gauge\ntoprung_ready 0\n")  # as /readyz tells anyone


class RebuildQuery(Query, frozen=True):
    shards: Annotated[int | None, Meta(description=f"For Redis: a new number of shards, 1 to {limits.SHARDS}.")] = None


@route("GET", "/status", Role.READ, slow=True)
def status(call: Call) -> Status:
    """How far the log has got, and how far the index and the Kafka consumers are behind."""
    return call.t.operations.status()


@route("GET", "/vitals", Role.READ)
def vitals(call: Call) -> Vitals:
    """This node's requests by how long they took, its streams and its memory."""
    meter, memory = call.site.meter, psutil.Process().memory_info().rss
    traffic = meter.reads.traffic(), meter.writes.traffic()
    return Vitals(monotonic() - meter.started_at, memory, call.site.hub.watchers, BOUNDS, *traffic)


@route("GET", "/metrics", Role.READ, slow=True, media=("text/plain",), while_loading=_LOADING)
def metrics(call: Call) -> Reply:
    """This node's metrics, for Prometheus."""
    return Reply(200, _PROMETHEUS, call.site.metrics.text())


@route("POST", "/index/rebuild", Role.ADMIN, slow=True, statuses=(200, 409))
def rebuild(call: Call, query: RebuildQuery) -> IndexStatus:
    """Build the index again from the log, beside the live one. It answers once it has switched over."""
    call.t.operations.rebuild(query.shards)
    return call.t.operations.status().index


@route("POST", "/index/verify", Role.ADMIN, slow=True, statuses=(200, 409))
def verify(call: Call) -> Verification:
    """Compare every standing in the index with a fresh count of the log."""
    return call.t.operations.verify()


@route("DELETE", "/holds/{hold}", Role.ADMIN, slow=True, statuses=(204,))
def release_hold(call: Call, hold: str) -> None:
    """Let periods close again after a restore, or without waiting for a Kafka topic that is no longer used."""
    call.t.operations.release_hold(hold)


@route("GET", "/set-aside", Role.ADMIN, slow=True)
def set_aside(call: Call, query: CursorQuery) -> SetAsidePage:
    """The Kafka records that could not be counted, each with the reason; 100 a page."""
    return call.t.operations.set_aside(query.cursor)


@route("POST", "/set-aside/retry", Role.ADMIN, slow=True)
def retry_set_aside(call: Call) -> Retried:
    """Submit the set-aside records again, and keep those that are still refused."""
    return call.t.operations.retry_set_aside()


@route("DELETE", "/set-aside", Role.ADMIN, slow=True, statuses=(204,))
def clear_set_aside(call: Call) -> None:
    """Forget the set-aside records."""
    call.t.operations.clear_set_aside()
