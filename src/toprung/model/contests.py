"""Leagues, teams and tournaments: their settings, and what callers are told of them."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from toprung.model import limits
from toprung.model.scores import Score

Zone = Literal["promotion", "relegation"]
_Places = Annotated[int, Meta(ge=0, le=limits.GROUP)]
_Count = Annotated[int, Meta(ge=1, le=limits.PLAYERS)]


class League(Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    divisions: Annotated[
        tuple[str, ...], Meta(min_length=1, max_length=limits.DIVISIONS, description="Lowest first; all start there.")
    ]
    period: Annotated[str, Meta(description="The kind of period, or the season, that makes a round.")] = "weekly"
    group_size: Annotated[int, Meta(ge=2, le=limits.GROUP)] = 30
    promote: Annotated[_Places, Meta(description="How many of each group go up.")] = 5
    relegate: Annotated[_Places, Meta(description="How many go down.")] = 5

    def move(self, division: int, rank: int, ranked: int) -> int:
        """1 for up, -1 for down. In a short group, the places that go up never go down."""
        if rank <= self.promote:
            return int(division + 1 < len(self.divisions))
        return -(division > 0 and rank > ranked - self.relegate)


class Teams(Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    attribute: Annotated[str, Meta(description="It names a result's team, and becomes a segment.")] = "team"
    best: Annotated[
        Annotated[int, Meta(ge=1, le=limits.PAGE)] | None, Meta(description="Add up so many members; by default, all.")
    ] = None


class Tournament(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    must_join: Annotated[bool, Meta(description="If not, a first result enters its player.")] = False
    max_entrants: _Count | None = None
    max_attempts: Annotated[_Count | None, Meta(description="Results of one player.")] = None


class Seat(Struct, omit_defaults=True, gc=False):
    """One line of a league's group."""

    rank: int
    player_id: str
    score: Score
    achieved_at: datetime
    name: str | None = None
    subscore: Score | None = None
    zone: Zone | None = None


class Group(Struct, gc=False):
    """A player's group in a league. Until they have a seat, it has only the division that they are in."""

    leaderboard: str
    period: str
    state: Literal["open", "closed"]
    ends_at: datetime
    player_id: str
    division: str | None
    group: Annotated[int | None, Meta(description="A number that no other group of the board ever has.")]
    rank: int | None
    entries: list[Seat]


class Member(Struct, omit_defaults=True, gc=False):
    rank: int
    player_id: str
    score: Score
    counts: Annotated[bool, Meta(description="Whether they are among the best, whose scores make the team's.")]
    share: Annotated[float | None, Meta(description="Their percent of the team's score, if that is not zero.")]
    name: str | None = None


class Team(Struct, gc=False):
    leaderboard: str
    period: str
    team: str
    rank: int | None
    score: Score | None
    teams: int
    size: int
    members: list[Member]


class Entrant(Struct, gc=False):
    leaderboard: str
    period: str
    player_id: str
    has_entered: bool
    attempts: int
    attempts_left: int | None
    entrants: int
    places_left: int | None
