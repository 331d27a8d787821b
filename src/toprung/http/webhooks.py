"""Routes for setting up webhooks, and for seeing what they are owed."""

from typing import Annotated

from msgspec import Meta, Struct

from toprung.http.auth import Role
from toprung.http.call import Call
from toprung.http.reads import CursorQuery
from toprung.http.routing import route
from toprung.model.webhooks import NEWS, Deliveries, EventType, Webhook


class WebhookRequest(Struct, forbid_unknown_fields=True):
    url: str
    events: Annotated[tuple[EventType, ...], Meta(description="By default, all but `result.verify`.")] = NEWS
    leaderboards: Annotated[list[str] | None, Meta(description="Only the events of these.")] = None


class Webhooks(Struct):
    webhooks: list[Webhook]


@route("POST", "/webhooks", Role.ADMIN, slow=True)
def create_webhook(call: Call, body: WebhookRequest) -> Webhook:
    """Have a URL told of closed periods, reissues and new leaders. Its signing secret is shown only this once."""
    return call.t.webhooks.create(body.url, body.events, body.leaderboards)


@route("GET", "/webhooks", Role.ADMIN, slow=True)
def webhooks(call: Call) -> Webhooks:
    """The webhooks, with how many messages are waiting and failing."""
    return Webhooks(call.t.webhooks.all())


@route("DELETE", "/webhooks/{webhook_id}", Role.ADMIN, slow=True, statuses=(204,))
def delete_webhook(call: Call, webhook_id: str) -> None:
    """Delete a webhook with its waiting messages."""
    call.t.webhooks.delete(webhook_id)


@route("GET", "/webhooks/{webhook_id}/deliveries", Role.ADMIN, slow=True)
def deliveries(call: Call, webhook_id: str, query: CursorQuery) -> Deliveries:
    """The messages that a webhook has yet to take, each with its last error; 100 a page."""
    return call.t.webhooks.deliveries(webhook_id, query.cursor)


@route("POST", "/webhooks/{webhook_id}/retry", Role.ADMIN, slow=True, statuses=(204,))
def retry_webhook(call: Call, webhook_id: str) -> None:
    """Send its waiting messages now."""
    call.t.webhooks.retry(webhook_id)
