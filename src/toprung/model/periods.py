"""Period keys: `all`, `2027-01-04`, `2027-W01` and `2027-01`."""

import re
from datetime import date
from functools import lru_cache
from typing import Literal, get_args
from zoneinfo import ZoneInfo

from toprung.model.errors import Invalid, shown
from toprung.model.times import SECOND, from_micros

Kind = Literal["all", "daily", "weekly", "monthly"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_SHAPES: dict[Kind, tuple[re.Pattern[str], str]] = {  # a key's shape, and what makes it an ISO date
    "daily": (re.compile(r"\d{4}-\d\d-\d\d", re.ASCII), ""),
    "weekly": (re.compile(r"\d{4}-W\d\d", re.ASCII), "-1"),
    "monthly": (re.compile(r"\d{4}-\d\d", re.ASCII), "-01"),
}


@lru_cache(maxsize=4096)
def keys_at(second: int, timezone: str) -> dict[Kind, str]:
    """The period of each kind that holds a second. Zone offsets are whole seconds, so none is split."""
    return _keys_on(from_micros(second * SECOND).astimezone(ZoneInfo(timezone)).date())


@lru_cache(maxsize=4096)
def _keys_on(day: date) -> dict[Kind, str]:
    year, week, _ = day.isocalendar()
    text = day.isoformat()
    return {"all": "all", "daily": text, "weekly": f"{year:04}-W{week:02}", "monthly": text[:7]}


def kind_of(period: str) -> Kind:
    """The kind that `period` names, or that it is a key of."""
    if period in KINDS:
        return period
    for kind, (shape, rest) in _SHAPES.items():
        if shape.fullmatch(period):
            try:
                date.fromisoformat(period + rest)
            except ValueError:
                raise Invalid(f"period {shown(period)} is not in the calendar") from None
            return kind
    raise Invalid(
        f"period must be all, daily, weekly, monthly or a key like 2027-01-04, 2027-W01 or 2027-01, not {shown(period)}"
    )
