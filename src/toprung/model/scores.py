"""Scores are signed 64-bit counts of a board's smallest unit. They never pass through a float."""

import decimal
from decimal import Decimal

from toprung.model.errors import Invalid, shown

Score = int | Decimal

LOWEST = -(2**63)
HIGHEST = 2**63 - 1

# Our own context, as the thread's may round. 19 digits hold any score.
_EXACT = decimal.Context(prec=19, traps=[decimal.Inexact, decimal.InvalidOperation])
_WIDE = decimal.Context(prec=40)
_SCALES = [10**decimals for decimals in range(10)]
_STEPS = [Decimal(f"1e-{decimals}") for decimals in range(10)]


def to_units(score: Score, decimals: int, name: str = "score") -> int:
    units = score * _SCALES[decimals] if isinstance(score, int) else _decimal_units(score, decimals, name)
    if not LOWEST <= units <= HIGHEST:
        low, high = from_units(LOWEST, decimals), from_units(HIGHEST, decimals)
        raise Invalid(f"{name} is out of range: this leaderboard holds {low} to {high}")
    return units


def _decimal_units(score: Decimal, decimals: int, name: str) -> int:
    if not score.is_finite():
        raise Invalid(f"{name} must be a finite number, not {shown(score)}")
    try:
        return int(_EXACT.scaleb(_EXACT.quantize(score, _STEPS[decimals]), decimals))
    except decimal.Inexact:
        raise Invalid(f"{name} {shown(score)} has more than the leaderboard's {decimals} decimals") from None
    except decimal.InvalidOperation:  # more than 19 digits
        return HIGHEST + 1


def difference(one: Score, other: Score) -> Score:
    return one - other if isinstance(one, int) and isinstance(other, int) else _WIDE.subtract(one, other)


def from_units(units: int, decimals: int) -> Score:
    return _EXACT.scaleb(units, -decimals) if decimals else units


def wide_from_units(units: int, decimals: int) -> Decimal:
    """For a gap between two scores, which can have 20 digits."""
    return _WIDE.scaleb(units, -decimals)
