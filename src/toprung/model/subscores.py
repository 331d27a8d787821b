"""A second score that breaks ties. It shares the score's 64 bits, so that nothing below the model knows of it.

    units = score * 2^bits + subscore        the subscore is negated if its order is not the board's

Pairs then compare, add and repeat as their units do. `bits` has room for the subscore's sign and its `max`.
"""

from functools import lru_cache
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from toprung.model.errors import Invalid, shown
from toprung.model.scores import HIGHEST, Score, from_units, to_units


class Subscore(Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    order: Annotated[Literal["desc", "asc"], Meta(description="With asc, the lower one wins a tie.")] = "desc"
    decimals: Annotated[int, Meta(ge=0, le=9)] = 0
    max: Annotated[int, Meta(ge=1, le=10**12, description="How far from zero it may be, also as a total.")] = 1_000_000


class Packing(NamedTuple):
    limit: int  # in the subscore's own units, as are all numbers here in theirs
    bits: int
    sign: int

    def packed(self, score: int, subscore: int) -> int:
        return (score << self.bits) + self.sign * subscore

    def score(self, units: int) -> int:
        return units + (1 << self.bits >> 1) >> self.bits

    def subscore(self, units: int) -> int:
        return self.sign * (units - (self.score(units) << self.bits))


@lru_cache(maxsize=1024)
def packing(setting: Subscore | None, order: str) -> Packing:
    if setting is None:
        return Packing(0, 0, 1)
    limit = setting.max * 10**setting.decimals
    if limit > 10**12:
        raise Invalid("a subscore may have 12 digits, with its decimals")
    return Packing(limit, limit.bit_length() + 1, 1 if setting.order == order else -1)


def units_of(score: Score, subscore: Score, decimals: int, setting: Subscore, order: str) -> int:
    own = packing(setting, order)
    first, second = to_units(score, decimals), to_units(subscore, setting.decimals, "subscore")
    if abs(second) > own.limit:
        raise Invalid(f"subscore {shown(subscore)} is further from zero than the leaderboard's max of {setting.max:,}")
    if abs(first) > (most := HIGHEST >> own.bits):
        raise Invalid(
            f"score is out of range: beside its subscore, this leaderboard holds up to {from_units(most, decimals)}"
        )
    return own.packed(first, second)
