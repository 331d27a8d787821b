"""Setting up webhooks and seeing how they fare: `Toprung.webhooks`."""

import base64
import secrets
from collections.abc import Callable, Sequence
from typing import Annotated

import httpx
import msgspec
from msgspec import Meta, structs

from toprung.engine import cursors
from toprung.log import outbox
from toprung.log.interface import Sql
from toprung.model import limits, parse
from toprung.model.errors import Invalid, NotFound, shown
from toprung.model.text import checked_board_ids, checked_url
from toprung.model.times import from_micros
from toprung.model.webhooks import NEWS, Deliveries, Delivery, EventType, Webhook

_PAGE = 100


class Webhooks:
    def __init__(self, sql: Sql, clock: Callable[[], int]) -> None:
        self._sql, self._clock = sql, clock

    def create(
        self, url: str, events: Sequence[EventType] = NEWS, leaderboards: Sequence[str] | None = None
    ) -> Webhook:
        """The answer has the secret that checks its signatures, this once."""
        wanted = parse.convert(events, Annotated[tuple[EventType, ...], Meta(min_length=1, max_length=20)])
        if len(outbox.webhooks(self._sql)) >= limits.WEBHOOKS:
            raise Invalid(f"there are already {limits.WEBHOOKS} webhooks")
        secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
        settings = checked_url("url", url), wanted, checked_board_ids(leaderboards), from_micros(self._clock())
        try:
            httpx.Request("POST", url)
        except httpx.InvalidURL, UnicodeError:
            raise Invalid("url has a host that is no valid name or address") from None
        outbox.add_webhook(self._sql, webhook := Webhook(secrets.token_hex(6), *settings, secret=secret))
        return webhook

    def all(self) -> list[Webhook]:
        """With how many messages each is owed, and without their secrets."""
        counted = [(hook, outbox.counts(self._sql, hook.id)) for hook in outbox.webhooks(self._sql)]
        return [
            structs.replace(hook, secret=None, waiting=waiting, failing=failing) for hook, (waiting, failing) in counted
        ]

    def delete(self, webhook_id: str) -> None:
        outbox.remove_webhook(self._sql, self._known(webhook_id))

    def deliveries(self, webhook_id: str, cursor: str | None = None) -> Deliveries:
        """A page of the messages that it has yet to take, with what went wrong."""
        after = "" if cursor is None else cursors.unpack(cursor, Annotated[str, Meta(pattern=r"^\w+$")])
        page = outbox.page(self._sql, self._known(webhook_id), after, _PAGE + 1)
        found = [
            Delivery(it.id, msgspec.json.decode(it.body), it.attempts, from_micros(it.due_at), it.error) for it in page
        ]
        return Deliveries(found[:_PAGE], cursors.pack(found[_PAGE - 1].id) if len(found) > _PAGE else None)

    def retry(self, webhook_id: str) -> None:
        """Send its waiting messages now, and not after their pauses."""
        outbox.hasten(self._sql, self._known(webhook_id), self._clock())

    def _known(self, webhook_id: str) -> str:
        if webhook_id not in (hook.id for hook in outbox.webhooks(self._sql)):
            raise NotFound(f"there is no webhook {shown(webhook_id)}")
        return webhook_id
