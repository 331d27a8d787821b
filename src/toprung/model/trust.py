"""What moderators see: flags, voids, bans, the audit log, and all that is held on a player."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from toprung.model.answers import PastResult, Standing
from toprung.model.scores import Score
from toprung.model.status import SetAsideRecord

FlagState = Literal["open", "approved", "rejected"]
FlagKind = Literal[
    "impossible", "wrong_score", "unknown_match", "not_in_match", "too_fast",  # the result was refused
    "spike", "jump", "newcomer", "rate",  # it is an anomaly
    "replay",  # it awaits a verifier
]  # fmt: skip
Action = Literal["approve", "reject", "void", "undo_void", "ban", "shadow_ban", "unban", "erase"]


class Flag(Struct, omit_defaults=True):
    """A result that someone should look at."""

    id: str
    kind: FlagKind
    state: FlagState
    treatment: Annotated[Literal["refused", "held", "counted"], Meta(description="What was done with it at first.")]
    reason: str
    leaderboard: str
    player_id: str
    match_id: str
    score: Score
    finished_at: datetime
    created_at: datetime
    metadata: dict[str, Any] | None = None
    stats: dict[str, Score] | None = None
    replay_url: str | None = None
    replay: Annotated[bytes | None, Meta(description="Left out of lists.")] = None
    subscore: Score | None = None


class Flags(Struct):
    flags: list[Flag]
    next_cursor: str | None


class VoidedResult(Struct):
    player_id: str
    match_id: str
    score: Score
    finished_at: datetime


class Void(Struct):
    id: Annotated[str | None, Meta(description="To undo it with; null for a dry run, or if nothing changed.")]
    results: int
    players: int
    already_void: Annotated[int, Meta(description="Left as they are, and not among `results`.")]
    first: Annotated[list[VoidedResult], Meta(description="Up to 100 of the results.")]


class Changed(Struct):
    changed: Annotated[int, Meta(description="How many results or players were not already as asked.")]


class Ban(Struct):
    player_id: Annotated[str | None, Meta(description="Null if they have been erased.")]
    leaderboard: Annotated[str | None, Meta(description="Null for all.")]
    shadow: bool
    reason: str
    created_at: datetime


class Bans(Struct):
    bans: list[Ban]
    next_cursor: str | None


class AuditEntry(Struct, omit_defaults=True):
    at: datetime
    by: str
    action: Action
    reason: str
    leaderboard: str | None = None
    player_id: str | None = None
    match_id: str | None = None
    flag_id: str | None = None
    void_id: str | None = None
    results: Annotated[int | None, Meta(description="How many were voided or restored.")] = None


class Audit(Struct):
    entries: list[AuditEntry]
    next_cursor: str | None


class Match(Struct):
    leaderboard: str
    match_id: str
    started_at: datetime


class FinalPlacing(Struct):
    leaderboard: str
    period: str
    revision: int
    rank: int
    score: Score


class PersonalData(Struct, omit_defaults=True):
    """All that is held on a player. Later pages have only further `results`."""

    player_id: str
    results: list[PastResult]
    next_cursor: str | None
    name: str | None = None
    friends: list[str] | None = None
    standings: list[Standing] | None = None
    placings: list[FinalPlacing] | None = None
    trimmed: Annotated[dict[str, Score] | None, Meta(description="What trimmed results came to, by board.")] = None
    divisions: Annotated[dict[str, str | None] | None, Meta(description="In leagues, by board.")] = None
    flags: list[Flag] | None = None
    bans: list[Ban] | None = None
    audit: list[AuditEntry] | None = None
    set_aside: list[SetAsideRecord] | None = None
