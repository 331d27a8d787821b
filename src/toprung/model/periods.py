"""Period keys: `all`, `2027-01-04`, `2027-W01` and `2027-01`."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import Literal, get_args
from zoneinfo import ZoneInfo

from toprung.model.errors import Invalid, shown
from toprung.model.times import SECOND, from_micros, to_micros

Kind = Literal["all", "daily", "weekly", "monthly"]
KINDS: tuple[Kind, ...] = get_args(Kind)
Span = tuple[int, int]  # a period's start, and the first moment after it

FRINGE = 3 * 3600  # seconds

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


def kind_of(key: str) -> Kind:
    return _parse(key)[0]


@lru_cache(maxsize=4096)
def _parse(key: str) -> tuple[Kind, date]:
    for kind, (shape, rest) in _SHAPES.items():
        if shape.fullmatch(key):
            with suppress(ValueError):
                if 1 < (first_day := date.fromisoformat(key + rest)).year < 9999:
                    return kind, first_day
            raise Invalid(f"period {shown(key)} is not in the calendar")
    raise Invalid(f"a period's key is like 2027-01-04, 2027-W01 or 2027-01, not {shown(key)}")


@lru_cache(maxsize=16_384)
def span_of(key: str, timezone: str) -> Span:
    """Where clocks go back over midnight, a day begins twice. A span reaches from its first start to its last end."""
    kind, first = _parse(key)
    next_month = (first + timedelta(31)).replace(day=1)
    after = next_month if kind == "monthly" else first + timedelta(7 if kind == "weekly" else 1)
    return min(_beginnings(first, timezone)), max(_beginnings(after, timezone))


def _beginnings(day: date, timezone: str) -> list[int]:
    midnights = [to_micros(datetime.combine(day, time(fold=fold), ZoneInfo(timezone))) for fold in (0, 1)]

    def has_begun(moment: int) -> bool:
        return keys_at(moment // SECOND, timezone)["daily"] >= day.isoformat()

    return [it for it in midnights if has_begun(it) and not has_begun(it - SECOND)] or midnights[:1]


@lru_cache(maxsize=16_384)
def clocks_change_near(second: int, timezone: str) -> bool:
    """Close to such a change, a day can begin twice."""
    before, after = (from_micros((second + it) * SECOND).astimezone(ZoneInfo(timezone)) for it in (-FRINGE, FRINGE))
    return before.utcoffset() != after.utcoffset()
