"""What callers are told of periods, winners and past placings."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from toprung.model.scores import Score


class Change(Struct, gc=False):
    """A standing that a reissue added, removed or gave another score or time."""

    player_id: str
    rank: int | None
    score: Score | None
    previous_rank: int | None
    previous_score: Score | None


class Changes(Struct, gc=False):
    """Against the revision before. Players who only moved up or down with these are not counted."""

    added: int
    removed: int
    changed: int
    first: Annotated[list[Change], Meta(description="Up to 100, from the top.")]


class Period(Struct, omit_defaults=True, gc=False):
    leaderboard: str
    period: str
    kind: Annotated[str, Meta(description="`all`, `daily`, `weekly`, `monthly` or a season's name.")]
    state: Literal["open", "closed"]
    revision: int | None
    starts_at: datetime | None
    ends_at: datetime | None
    closes_at: Annotated[datetime | None, Meta(description="When an open one is due to close.")] = None
    issued_at: datetime | None = None
    total: Annotated[int | None, Meta(description="The players in a closed one.")] = None
    changes: Changes | None = None


class Periods(Struct, gc=False):
    periods: list[Period]
    next_cursor: str | None


class Winner(Struct, gc=False):
    payout_id: str
    tier: str
    rank: int
    player_id: str
    score: Score


class Winners(Struct, gc=False):
    leaderboard: str
    period: str
    revision: int
    winners: list[Winner]
    next_cursor: str | None


class Placing(Struct, omit_defaults=True, gc=False):
    period: str
    revision: int
    total: int
    rank: int
    score: Score
    tier: str | None = None
    payout_id: str | None = None


class Placings(Struct, gc=False):
    leaderboard: str
    player_id: str
    placings: list[Placing]
    next_cursor: str | None
