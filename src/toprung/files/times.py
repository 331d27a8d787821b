"""Times as people write them: 2009, 16 AUG 2009, 16.08.2009 21:35, ISO 8601 and Unix time."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import msgspec
from dateutil import parser

from toprung.files.cells import Ambiguous, is_blank
from toprung.model.errors import Invalid, shown
from toprung.model.times import DAY, SECOND, from_micros

FORMATS = "day-first", "month-first", "unix", "unix-ms", "excel"
_NUMBER = re.compile(r"-?\d{1,19}(?:\.\d{1,20})?", re.ASCII)
_NUMERIC_DATE = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4})(?!\d)", re.ASCII)
_CLOCK = re.compile(r"\d\d:\d\d(:\d\d)?", re.ASCII)
_YEAR = re.compile(r"(?<![\d:])[12]\d{3}(?![\d:])", re.ASCII)
_ZONE_BEFORE_OFFSET = re.compile(r"(?:GMT|UTC) ?(?=[+-]\d)| \(.*\)$")  # dateutil reads GMT+2 as POSIX does: two behind
_MICROS_BY_DIGITS: dict[int, int | Decimal] = {9: SECOND, 10: SECOND, 12: 1000, 13: 1000, 16: 1, 19: Decimal("0.001")}
_EXCEL_EPOCH = datetime(1899, 12, 30)


class Times:
    """For one column. `01/02/2024` is read as the column's other dates say that it must be."""

    def __init__(self, zone: str, format: str | None, column: Callable[[], Iterable[object]]) -> None:
        if format is not None and format not in FORMATS and not re.search("%[YyG]", format):
            raise Invalid(f"--date-format is one of {', '.join(FORMATS)}, or a pattern with a year, as in %d/%m/%y")
        self._zone, self._format, self._column = ZoneInfo(zone), format, column
        self._is_pattern = format is not None and format not in FORMATS
        self._spelt = lru_cache(maxsize=65_536)(self._parse_spelt)

    def read(self, cell: object) -> datetime | None:
        try:
            if (moment := self._parse(cell)) is None:
                return None
            return moment if moment.utcoffset() is not None else moment.replace(tzinfo=self._zone).astimezone(UTC)
        except ValueError, ArithmeticError, re.error:  # strptime raises the last for a pattern that repeats a field
            raise Invalid(f"cannot read {shown(cell)} as a time; --date-format can say how") from None

    def _parse(self, cell: object) -> datetime | None:
        text = (
            cell
            if type(cell) is str
            else f"{cell:.6f}"
            if isinstance(cell, Decimal) and cell.copy_abs() < 1e20
            else str(cell)
        )
        if text[4:5] == "-" and not self._is_pattern:
            try:
                return datetime.fromisoformat(text)
            except ValueError:
                pass
        if is_blank(text):
            return None
        if self._is_pattern:
            return datetime.strptime(text, self._format or "")
        if _NUMBER.fullmatch(text):
            return self._counted(text)
        day, _, clock = text.rpartition(" ")
        if _CLOCK.fullmatch(clock) and ":" not in day:  # a file has few days, so those are worth remembering
            return datetime.combine(self._spelt(day), time.fromisoformat(clock))
        return self._spelt(text)

    def _counted(self, text: str) -> datetime:
        digits, _, fraction = text.partition(".")
        number = Decimal(text) if fraction else int(text)
        if self._format == "excel":
            return _EXCEL_EPOCH + timedelta(milliseconds=round(number * DAY / 1000))
        if unit := {"unix": SECOND, "unix-ms": 1000}.get(self._format or "") or _MICROS_BY_DIGITS.get(len(digits)):
            return from_micros(int(number * unit))
        if len(digits) in (4, 8, 14) and digits[:2] in ("18", "19", "20") and not int(fraction or 0):
            return datetime.strptime(digits, "%Y%m%d%H%M%S"[: len(digits) - 2])
        if len(digits) >= 4 and number > 0:
            raise Ambiguous(f"the time {text} could count days or seconds; say which with --date-format excel or unix")
        raise ValueError

    def _parse_spelt(self, text: str) -> datetime:
        if len(text) > 100:
            raise ValueError
        spelt = _NUMERIC_DATE.sub(self._in_iso_order, _ZONE_BEFORE_OFFSET.sub("", text), 1)
        moment: datetime = parser.parse(spelt, default=datetime(4, 1, 1), tzinfos=_offset)  # 4 is a leap year
        if moment.year == 4:
            raise ValueError
        if str(moment.year) not in _YEAR.findall(spelt):
            raise Ambiguous(f"the year in {shown(text)} is unclear; give a --date-format, such as %d/%m/%y")
        return moment

    def _in_iso_order(self, match: re.Match[str]) -> str:
        first, second = int(match[1]), int(match[3])
        if self._format in ("day-first", "month-first"):
            is_day_first = self._format == "day-first"
        elif match[2] == "." or first == second or max(first, second) > 12:
            is_day_first = second <= 12
        elif len(self._orders_in_use) == 1:
            (is_day_first,) = self._orders_in_use
        else:
            raise Ambiguous(f"{match[0]} could be either way round; give --date-format day-first or month-first")
        day, month = (first, second) if is_day_first else (second, first)
        return datetime(int(match[4]), month, day).date().isoformat()

    @cached_property
    def _orders_in_use(self) -> set[bool]:
        dates = filter(None, (_NUMERIC_DATE.search(cell) for cell in self._column() if type(cell) is str))
        pairs = {(int(it[1]), int(it[3])) for it in dates if it[2] != "."}
        return {first > 12 for first, second in pairs if (first > 12) != (second > 12)}


def in_iso_with_offsets(cells: Sequence[Any]) -> list[datetime] | None:
    """The usual column, at a third of the cost."""
    try:
        return msgspec.convert(cells, list[Annotated[datetime, msgspec.Meta(tz=True)]])
    except msgspec.ValidationError:
        return None


def _offset(name: str | None, seconds: int | None) -> int | None:
    if name and seconds is None:
        raise Invalid(f"the zone {name} means different things in different places; give an offset such as +01:00")
    return seconds
