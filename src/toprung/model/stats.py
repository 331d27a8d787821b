"""Scores from the facts of a game: a weighted sum, in decimal arithmetic."""

import decimal
from collections.abc import Mapping
from decimal import Decimal

from toprung.model import limits, parse
from toprung.model.errors import Invalid, shown
from toprung.model.scores import Score
from toprung.model.text import checked_text

_LARGEST = 10**18
_WIDE = decimal.Context(prec=100, rounding=decimal.ROUND_HALF_EVEN)


def check(what: str, numbers: Mapping[str, Score]) -> None:
    limits.within(f"the number of {what}", len(numbers), 1, limits.STATS)
    for name, number in numbers.items():
        checked_text(f"a name in {what}", name)
        if not (Decimal(number).is_finite() and -_LARGEST <= number <= _LARGEST):
            raise Invalid(f"{name} in {what} must be a number within {_LARGEST:.0e} of zero")
    if len(parse.encode(numbers)) > limits.METADATA_BYTES:
        raise Invalid(f"{what} may be {limits.METADATA_BYTES:,} bytes of JSON")


def weighed(stats: Mapping[str, Score], weights: Mapping[str, Score], decimals: int) -> Decimal:
    """A missing stat is refused, not taken for zero: it is as likely to be misspelt."""
    total = Decimal(0)
    for name, weight in weights.items():
        if name not in stats:
            raise Invalid(f"stats lacks {shown(name)}, which the leaderboard's score is made from")
        total = _WIDE.fma(stats[name], weight, total)
    return _WIDE.quantize(total, Decimal(f"1e-{decimals}"))
