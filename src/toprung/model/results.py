"""A result as a game server reports it, and what it is told in return."""

from collections.abc import Container, Sequence
from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from toprung.model.boards import DEFAULT_BOARD
from toprung.model.errors import Conflict, ToprungError
from toprung.model.scores import Score


class Result(Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """One player's score in one match."""

    player_id: str | int
    match_id: Annotated[str | int, Meta(description="With leaderboard and player, identifies the result.")]
    score: Annotated[Score | None, Meta(description="An exact number or string. Needed unless `stats` give it.")] = None
    leaderboard: str = DEFAULT_BOARD
    finished_at: Annotated[datetime | None, Meta(description="With a UTC offset. By default, now.")] = None
    timeless: Annotated[bool, Meta(description="Count for all time only, not for any day, week or month.")] = False
    attributes: Annotated[dict[str, str | int | None] | None, Meta(description="Values for segments.")] = None
    metadata: Annotated[dict[str, Any] | None, Meta(description="Kept with the result.")] = None
    stats: Annotated[dict[str, Score] | None, Meta(description="Facts of the game, such as kills.")] = None
    replay: Annotated[bytes | None, Meta(description="For a verifier: up to 128 KiB, in base64.")] = None
    replay_url: Annotated[str | None, Meta(description="Where a verifier finds a larger one.")] = None
    subscore: Annotated[Score | None, Meta(description="On a board that has one.")] = None


class Move(Struct, omit_defaults=True, gc=False):
    """Where a result left its player in one ranking."""

    period: str
    rank: int | None
    previous_rank: int | None
    score: Score | None
    improved: bool
    segment: str | None = None


class Outcome(Struct, frozen=True, omit_defaults=True, gc=False):
    """What became of one result."""

    status: Literal["accepted", "duplicate", "held", "conflict", "rejected"]
    detail: str | None = None
    flag: Annotated[str | None, Meta(description="`overflow`: stored, but left uncounted.")] = None
    late_for: Annotated[list[str] | None, Meta(description="Closed periods that it came too late for.")] = None
    left_out_of: Annotated[list[str] | None, Meta(description="Tournaments that it does not count in.")] = None
    standings: list[Move] | None = None
    segment_standings: list[Move] | None = None


ACCEPTED = Outcome("accepted")
DUPLICATE = Outcome("duplicate")

Verdict = Outcome | ToprungError


class Submission(Struct, gc=False):
    """The results of one request. One that could not be read is already its error."""

    results: Sequence[Result | ToprungError]
    allowed: Container[str] | None = None  # leaderboards, or None for all
    wait: bool = False  # whether to answer only once they are readable
    report: bool = False  # whether to tell where its single result left the player
    dry_run: bool = False  # whether only to tell what would become of them


def outcomes(verdicts: Sequence[Verdict]) -> list[Outcome]:
    """A batch's answer, in which one result's error spoils no other."""
    return [
        v if isinstance(v, Outcome) else Outcome("conflict" if isinstance(v, Conflict) else "rejected", str(v))
        for v in verdicts
    ]
