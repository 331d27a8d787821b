"""Webhooks, and the messages that wait for them."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

EventType = Literal["period.closed", "period.reissued", "leader.changed", "result.verify"]
NEWS: tuple[EventType, ...] = "period.closed", "period.reissued", "leader.changed"  # replays go only where asked for


class Webhook(Struct, frozen=True, omit_defaults=True):
    id: str
    url: str
    events: tuple[EventType, ...]
    leaderboards: tuple[str, ...] | None
    created_at: datetime
    waiting: Annotated[int | None, Meta(description="Messages not yet delivered.")] = None
    failing: Annotated[int | None, Meta(description="Those of them that have been tried.")] = None
    secret: Annotated[str | None, Meta(description="Checks the signatures. It is shown only once.")] = None

    def wants(self, event: EventType, board_id: str) -> bool:
        return event in self.events and (self.leaderboards is None or board_id in self.leaderboards)


class Delivery(Struct):
    id: Annotated[str, Meta(description="The `webhook-id` header, which is the same on every attempt.")]
    message: dict[str, Any]
    attempts: int
    next_attempt_at: datetime
    last_error: str | None


class Deliveries(Struct):
    deliveries: list[Delivery]
    next_cursor: str | None
