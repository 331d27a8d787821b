"""What reads return, to library users as they are and over HTTP as JSON."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from toprung.model.boards import Board
from toprung.model.scores import Score


class Entry(Struct, omit_defaults=True, gc=False):
    """One line of a ranking."""

    rank: int
    player_id: str
    score: Score
    achieved_at: datetime
    name: str | None = None
    metadata: dict[str, Any] | None = None
    subscore: Score | None = None


class Page(Struct, omit_defaults=True, gc=False):
    leaderboard: str
    period: str
    state: Literal["open", "closed"]
    total: int
    entries: list[Entry]
    next_cursor: str | None
    starts_at: datetime | None = None
    ends_at: datetime | None = None
    revision: int | None = None


class NextTier(Struct, omit_defaults=True, gc=False):
    """The way to the next better tier: the score at its line, and how far that and its last rank are."""

    name: str
    score: Score
    score_gap: Score
    rank_gap: int | None = None


class NextRank(Struct, gc=False):
    """Who to chase: the player just ahead, the score that takes their rank, and how far that is."""

    rank: int
    player_id: str
    score: Score
    score_gap: Score


class Standing(Struct, omit_defaults=True, gc=False):
    """One player's place in a ranking. For an unranked player, rank and score are null."""

    leaderboard: str
    period: str
    total: int
    player_id: str
    rank: int | None
    score: Score | None
    achieved_at: datetime | None
    top_percent: float | None
    exact: bool
    around_me: list[Entry]
    next_rank: Annotated[NextRank | None, Meta(description="With `around`, unless they lead.")] = None
    subscore: Score | None = None
    revision: int | None = None  # in a closed period
    tier: str | None = None
    next_tier: NextTier | None = None
    name: str | None = None
    metadata: dict[str, Any] | None = None


class Standings(Struct, gc=False):
    """One player's standings across leaderboards."""

    player_id: str
    standings: list[Standing]
    next_cursor: str | None


class Ranks(Struct, gc=False):
    """Ranks and scores in the order asked, null for the unranked."""

    total: int
    ranks: list[int | None]
    scores: list[Score | None]
    exact: bool = True


class Place(Struct, gc=False):
    """The rank that a score or percentile corresponds to, with the entry that holds that place now."""

    leaderboard: str
    period: str
    total: int
    rank: int | None
    top_percent: float | None
    entry: Entry | None
    around: list[Entry]


class Bucket(Struct, gc=False):
    """How many players have a score from `low` to `high`, both included."""

    low: Score
    high: Score
    count: int


class Distribution(Struct, gc=False):
    leaderboard: str
    period: str
    total: int
    buckets: list[Bucket]


class PastResult(Struct, omit_defaults=True, gc=False):
    match_id: str
    score: Score
    finished_at: datetime
    received_at: datetime
    timeless: bool
    attributes: dict[str, str] | None = None
    metadata: dict[str, Any] | None = None
    flag: Annotated[str | None, Meta(description="Why it does not count: `overflow`, `held` or `void`.")] = None
    stats: dict[str, Score] | None = None
    replay_url: str | None = None
    replay: Annotated[bytes | None, Meta(description="In an export only, as is `leaderboard`.")] = None
    leaderboard: str | None = None
    subscore: Score | None = None
    left_out_of: Annotated[list[str] | None, Meta(description="Tournaments that it does not count in.")] = None


class History(Struct, gc=False):
    results: list[PastResult]
    next_cursor: str | None


class Boards(Struct, gc=False):
    leaderboards: list[Board]
    next_cursor: str | None


class Profile(Struct, gc=False):
    player_id: str
    name: str | None
