"""A leaderboard's settings, and which changes to them are allowed."""

import re
import zoneinfo
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Literal

from msgspec import Meta, Struct, structs

from toprung.model import limits, parse, seasons, stats, subscores, tiers
from toprung.model.contests import League, Teams
from toprung.model.errors import Conflict, Invalid, shown
from toprung.model.periods import KINDS, Kind
from toprung.model.scores import Score, from_units, to_units
from toprung.model.seasons import Season
from toprung.model.subscores import Packing, Subscore
from toprung.model.text import checked_board_id, checked_text
from toprung.model.tiers import Tier

DEFAULT_BOARD = "global"
_FIXED_BY_RESULTS = ("order", "operator", "decimals", "timezone", "subscore")
_ATTRIBUTE = re.compile(r"[A-Za-z0-9_-]{1,64}")


class Board(Struct, frozen=True, gc=False):
    """A leaderboard: a set of rules."""

    id: str
    order: Annotated[Literal["desc", "asc"], Meta(description="With desc, higher scores lead.")] = "desc"
    operator: Annotated[Literal["best", "sum", "latest"], Meta(description="How results make a score.")] = "best"
    decimals: Annotated[int, Meta(ge=0, le=9, description="Digits after the decimal point.")] = 0
    periods: Annotated[tuple[Kind, ...], Meta(max_length=20, description="The kinds of period to rank.")] = KINDS
    timezone: Annotated[str, Meta(description="The IANA zone in which days begin.")] = "UTC"
    ties: Annotated[Literal["first", "last"], Meta(description="Who leads of two with one score.")] = "first"
    numbering: Annotated[Literal["ordinal", "competition"], Meta(description="1 2 3 4 or 1 2 2 4.")] = "ordinal"
    segments: Annotated[
        tuple[str, ...], Meta(max_length=limits.SEGMENTS, description="Attributes whose values each get a ranking.")
    ] = ()
    min_score: Annotated[Score | None, Meta(description="A lower result is refused.")] = None
    max_score: Annotated[Score | None, Meta(description="A higher result is refused.")] = None
    grace_seconds: Annotated[
        Annotated[int, Meta(ge=0, le=10**9)] | Annotated[float, Meta(ge=0, le=10**9)] | None,
        Meta(description="How long after its end a period is due to close."),
    ] = 600
    public: Annotated[bool, Meta(description="Whether anyone may see the top 100.")] = True
    seasons: Annotated[tuple[Season, ...], Meta(max_length=limits.SEASONS, description="Named periods.")] = ()
    tiers: Annotated[tuple[Tier, ...], Meta(max_length=limits.TIERS, description="Reward tiers, best first.")] = ()
    keep_periods: Annotated[
        dict[str, Annotated[int, Meta(ge=1, le=10**9)]] | None,
        Meta(description="How many closed periods to keep, by kind or season. Others are all kept."),
    ] = None
    keep_results_days: Annotated[
        Annotated[int, Meta(ge=2, le=100_000)] | None, Meta(description="How long to keep results, if not for ever.")
    ] = None
    weights: Annotated[
        dict[str, Score] | None, Meta(description="The score is then the weighted sum of a result's `stats`.")
    ] = None
    registered_matches: Annotated[bool, Meta(description="Take results only of matches opened beforehand.")] = False
    max_points_per_second: Annotated[Score | None, Meta(description="Since a registered match's start.")] = None
    anomalies: Annotated[
        Literal["flag", "hold", "off"], Meta(description="With hold, an unusual result counts only once approved.")
    ] = "flag"
    max_matches_per_minute: Annotated[int, Meta(ge=1, le=limits.PAGE, description="More is an anomaly.")] = 30
    verify_period: Annotated[
        str | None, Meta(description="Hold results that would enter the top of this kind of period, for a verdict.")
    ] = None
    verify_top: Annotated[int, Meta(ge=1, le=limits.PAGE, description="How far down results are verified.")] = 100
    hold_seconds: Annotated[int, Meta(ge=0, le=30 * 86_400, description="How long closing waits for verdicts.")] = 3600

    subscore: Annotated[Subscore | None, Meta(description="A second score, which breaks ties before time does.")] = None
    league: Annotated[League | None, Meta(description="Divisions, played in groups.")] = None
    teams: Annotated[Teams | None, Meta(description="Also rank teams, by their members' standings.")] = None

    @property
    def packing(self) -> Packing:
        return subscores.packing(self.subscore, self.order)

    def units_of(self, score: Score, subscore: Score | None) -> int:
        """What the log and the index hold."""
        if self.subscore and subscore is not None:
            return subscores.units_of(score, subscore, self.decimals, self.subscore, self.order)
        if self.subscore or subscore is not None:
            raise Invalid(f"leaderboard {self.id!r} {'needs a' if self.subscore else 'has no'} subscore")
        return to_units(score, self.decimals)

    def score_of(self, units: int) -> Score:
        return from_units(self.packing.score(units) if self.subscore else units, self.decimals)

    def subscore_of(self, units: int) -> Score | None:
        return from_units(self.packing.subscore(units), self.subscore.decimals) if self.subscore else None

    @property
    def kinds(self) -> list[str]:
        return [*self.periods, *(season.name for season in self.seasons)]

    def ranks_like(self, other: Board, until: int) -> bool:
        """Whether the same results, finished by a time, give the same stored rankings under both."""
        has_same_seasons = seasons.as_of(self.seasons, until) == seasons.as_of(other.seasons, until)
        return has_same_seasons and all(
            getattr(self, it) == getattr(other, it) for it in ("ties", "periods", "segments")
        )


def changed(board: Board, settings: Mapping[str, object]) -> Board:
    """`board` with `settings` applied and checked."""
    if settings.get("id", board.id) != board.id:
        raise Invalid(f"id cannot be changed from {board.id!r}")
    if unknown := settings.keys() - Board.__struct_fields__:  # not left to the Struct, which older clients read with
        raise Invalid(f"there is no setting {shown(min(unknown))}")
    new = parse.convert({**structs.asdict(board), **settings}, Board)
    checked_board_id(new.id)
    if new.timezone != "UTC" and new.timezone not in _zones():
        raise Invalid(f"timezone must be an IANA name such as Europe/Berlin, not {shown(new.timezone)}")
    segments = {*new.segments, *([new.teams.attribute] if new.teams else [])}
    limits.within("the number of segments", len(segments), 0, limits.SEGMENTS)
    for name in segments:
        if not _ATTRIBUTE.fullmatch(name):
            raise Invalid(f"a segment's name is 1 to 64 letters, digits, '_' and '-', not {shown(name)}")
    for name, bound in ("min_score", new.min_score), ("max_score", new.max_score):
        if bound is not None:
            to_units(bound, new.decimals, name)
    if new.min_score is not None and new.max_score is not None and new.min_score > new.max_score:
        raise Invalid(f"min_score {new.min_score} is above max_score {new.max_score}")
    periods = tuple(kind for kind in KINDS if kind in new.periods)
    named = tuple(seasons.checked(season, new.timezone) for season in new.seasons)
    new = structs.replace(new, periods=periods, seasons=named, segments=tuple(sorted(segments)))
    _check_kinds(new)
    _check_guards(new)
    _check_contests(new)
    return new


def _check_guards(board: Board) -> None:
    if board.weights is not None:
        stats.check("weights", board.weights)
    if (pace := board.max_points_per_second) is not None:
        if to_units(pace, 9, "max_points_per_second") <= 0:
            raise Invalid("max_points_per_second must be above 0")
        if not board.registered_matches or board.order != "desc":
            raise Invalid("max_points_per_second needs registered_matches, and higher scores to lead")
    if board.verify_period is not None and board.verify_period not in board.kinds:
        raise Invalid(f"verify_period must be a period or season of the leaderboard, not {shown(board.verify_period)}")
    if board.verify_period is not None and board.operator != "best":
        raise Invalid("verify_period needs the operator best, where one result makes a standing")


def _check_contests(board: Board) -> None:
    subscores.packing(board.subscore, board.order)
    if board.teams and board.teams.best is None and board.order == "asc":
        raise Invalid("where lower scores lead, teams need `best`, or the smallest team would win")
    if league := board.league:
        if league.period == "all" or league.period not in board.kinds:
            raise Invalid(f"a league's period must be one that the leaderboard closes, not {shown(league.period)}")
        if len({checked_text("a division's name", name) for name in league.divisions}) < len(league.divisions):
            raise Invalid("two divisions have the same name")
        if league.promote + league.relegate > league.group_size:
            raise Invalid("a league's promote and relegate come to more than its group_size")
        if board.keep_results_days:
            raise Invalid("a league cannot have keep_results_days: a seat is known by the result that earned it")


def _check_kinds(board: Board) -> None:
    if not (kinds := board.kinds):
        raise Invalid("a leaderboard needs at least one of periods and seasons")
    if len(set(kinds)) < len(kinds):
        raise Invalid("two seasons have the same name")
    if sum(season.cron is not None for season in board.seasons) > limits.REPEATING_SEASONS:
        raise Invalid(f"at most {limits.REPEATING_SEASONS} seasons may have a cron")
    for kind in board.keep_periods or ():
        if kind not in kinds or kind == "all":
            raise Invalid(
                f"keep_periods names {shown(kind)}, which is not a kind of period that this leaderboard closes"
            )
    tiers.check(board.tiers, board.decimals, board.order == "desc", kinds)


def check_keeps_results(old: Board, new: Board) -> None:
    """Refuse a change that would give the results already on `old` another meaning."""
    for name in _FIXED_BY_RESULTS:
        if getattr(old, name) != getattr(new, name):
            raise Conflict(f"{name} cannot change: the leaderboard has results; make another, or delete it first")


@cache
def _zones() -> set[str]:
    return zoneinfo.available_timezones() - {"localtime"}
