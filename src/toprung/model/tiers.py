"""Reward tiers. Each is the front of a ranking up to some line, and a player is in the first listed that holds them."""

import hashlib
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Annotated

from msgspec import Meta, Struct

from toprung.model import limits
from toprung.model.errors import Invalid
from toprung.model.scores import Score, to_units
from toprung.model.text import checked_text


class Tier(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """Give one of `top`, `percent` and `score`. After a tier with top 10, one with top 50 has the ranks 11 to 50."""

    name: str
    top: Annotated[int, Meta(ge=1, le=limits.PLAYERS)] | None = None
    percent: Annotated[float, Meta(gt=0, le=100)] | None = None
    score: Annotated[Score | None, Meta(description="This score or a better one.")] = None
    periods: Annotated[tuple[str, ...] | None, Meta(description="Only in these kinds of period or seasons.")] = None

    def last_rank(self, total: int) -> int | None:
        """A share is rounded up, so that a small ranking has a winner too."""
        return self.top if self.percent is None else math.ceil(total * Fraction(str(self.percent)) / 100)

    def holds(self, rank: int, score: Score, total: int, is_descending: bool) -> bool:
        if self.score is not None:
            return score >= self.score if is_descending else score <= self.score
        return rank <= (self.last_rank(total) or 0)


def check(tiers: Sequence[Tier], decimals: int, is_descending: bool, kinds: Sequence[str]) -> None:
    for tier in tiers:
        checked_text("a tier's name", tier.name)
        if [tier.top, tier.percent, tier.score].count(None) != 2:
            raise Invalid(f"tier {tier.name!r} needs exactly one of top, percent and score")
        if tier.score is not None:
            to_units(tier.score, decimals, f"the score of tier {tier.name!r}")
        if tier.periods is not None and not (tier.periods and set(tier.periods) <= set(kinds)):
            raise Invalid(f"the periods of tier {tier.name!r} must be some of the leaderboard's periods and seasons")
    for kind in kinds:
        _check_reachable(of_kind(tiers, kind), -1 if is_descending else 1, decimals)


def _check_reachable(tiers: list[Tier], sign: int, decimals: int) -> None:
    if len({tier.name for tier in tiers}) < len(tiers):
        raise Invalid("two tiers of one period have the same name")
    scores = [sign * to_units(it.score, decimals) for it in tiers if it.score is not None]
    for lines in [it.top for it in tiers if it.top], [it.percent for it in tiers if it.percent], scores:
        if lines != sorted(set(lines)):
            raise Invalid("tiers must be listed best first, or nobody would be left for the later ones")


def of_kind(tiers: Sequence[Tier], kind: str) -> list[Tier]:
    return [tier for tier in tiers if tier.periods is None or kind in tier.periods]


def payout_id(board_id: str, period: str, player_id: str, tier: str) -> str:
    """The same in every revision and every installation, so that a payout can be made idempotent."""
    return hashlib.sha256("\n".join([board_id, period, player_id, tier]).encode()).hexdigest()[:32]
