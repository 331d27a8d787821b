"""Periods that a studio names: once, from a start to an end, or again and again by a cron expression."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice
from typing import Annotated
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from msgspec import Meta, Struct, structs

from toprung.model.contests import Tournament
from toprung.model.errors import Invalid, shown
from toprung.model.periods import KINDS, Span
from toprung.model.times import EARLIEST, LATEST, MINUTE, SECOND, from_micros, to_micros

_NAME = re.compile(r"[a-z][a-z0-9_-]{0,63}")
_START = re.compile(r"((?:0[1-9]|[1-8]\d)\d\d-\d\d-\d\dT\d\d:\d\d)(b?)", re.ASCII)


class Season(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """A named period. Give `start` and `end`, or `cron` for one that repeats."""

    name: str
    start: datetime | None = None
    end: Annotated[datetime | None, Meta(description="The first moment that is outside it.")] = None
    cron: Annotated[str | None, Meta(description="When each begins, in the board's zone: `0 18 * * fri`.")] = None
    duration_seconds: Annotated[
        Annotated[int, Meta(ge=60, le=10**9)] | None, Meta(description="With `cron`; by default, until the next.")
    ] = None

    tournament: Annotated[Tournament | None, Meta(description="Limits on who plays, and how often.")] = None

    def span(self) -> Span:
        assert self.start and self.end
        return to_micros(self.start), to_micros(self.end)

    def latest(self, time: int, timezone: str) -> tuple[str, Span]:
        """The key and span of the last occurrence to begin by `time`, or of the only one."""
        if self.cron is None:
            return self.name, self.span()
        return _occurrence(self, timezone, time // MINUTE)

    def span_of(self, key: str, timezone: str) -> Span:
        if self.cron is None and key == self.name:
            return self.span()
        if self.cron and (match := _START.fullmatch(key.partition("@")[2])):
            try:
                start = datetime.fromisoformat(match[1]).replace(tzinfo=ZoneInfo(timezone), fold=len(match[2]))
                if (found := self.latest(to_micros(start), timezone))[0] == key:
                    return found[1]
            except ValueError:
                pass
        raise Invalid(f"period {shown(key)} is no occurrence of {self.name}; /periods lists their keys")


@lru_cache(maxsize=4096)
def _occurrence(season: Season, timezone: str, minute: int) -> tuple[str, Span]:
    """The key has the local time of the start, and a `b` if the clocks went back and showed that time before."""
    cron, time = season.cron or "", minute * MINUTE + MINUTE - SECOND
    # Only going forward defines the occurrences, as the two directions can differ where the clocks change.
    *_, earlier = islice(CronSim(cron, from_micros(time).astimezone(ZoneInfo(timezone)), reverse=True), 3)
    starts = CronSim(cron, earlier)
    start = earlier
    while to_micros(following := next(starts)) <= time:
        start = following
    first, end = to_micros(start), to_micros(following)
    if season.duration_seconds:
        end = min(end, first + season.duration_seconds * SECOND)
    return f"{season.name}@{start.isoformat()[:16]}{'b' * start.fold}", (first, end)


def checked(season: Season, timezone: str) -> Season:
    name = season.name
    if not _NAME.fullmatch(name) or name in KINDS:
        raise Invalid(
            f"a season's name is 1 to 64 of a-z, 0-9, '_' and '-' after a letter, and its own; not {shown(name)}"
        )
    if season.cron is not None and season.start is None and season.end is None:
        try:
            if len(season.cron.split()) != 5 or len(season.cron) > 200:
                raise CronSimError("it needs five fields")
            # Under the zone's lasting rules, since a cron may name only times that the clocks skip.
            next(CronSim(season.cron, datetime(2100, 1, 1, tzinfo=ZoneInfo(timezone))))
        except (CronSimError, StopIteration, ValueError) as error:
            raise Invalid(
                f"the cron {shown(season.cron)} of season {name}: {str(error) or f'it never occurs in {timezone}'}"
            ) from None
        return season
    if season.start is None or season.end is None or season.cron is not None or season.duration_seconds:
        raise Invalid(f"season {name} needs either start and end, or cron with an optional duration_seconds")
    if any(moment.utcoffset() is None or moment.microsecond for moment in (season.start, season.end)):
        raise Invalid(f"the start and end of season {name} must be whole seconds with a UTC offset")
    if not EARLIEST <= to_micros(season.start) < to_micros(season.end) <= LATEST:
        raise Invalid(f"season {name} must end after it starts, within the years 1000 to 9998")
    return structs.replace(season, start=season.start.astimezone(UTC), end=season.end.astimezone(UTC))


def as_of(seasons: tuple[Season, ...], time: int) -> set[object]:
    """What the seasons mean for results up to a time. Whatever lies later can change with no ranking affected."""
    begun = [structs.replace(season, tournament=None) for season in seasons if season.cron or season.span()[0] <= time]
    return {season if season.cron else (season.name, season.start, min(season.span()[1], time + 1)) for season in begun}
