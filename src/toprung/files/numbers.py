"""Scores as people write them: 1,234.5 and 1.234,5 and 1 234 and 2:01:25."""

import re
from collections.abc import Callable, Iterable
from datetime import timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import cached_property

from toprung.files.cells import Ambiguous, is_blank
from toprung.model.errors import Invalid, shown
from toprung.model.scores import Score

_WIDE = Context(prec=100, rounding=ROUND_HALF_UP, traps=[])
_OTHER = {".": ",", ",": "."}
_GAPS = " '\u2019_\u00a0\u2009\u202f"
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
_DURATION = re.compile(r"(?:(\d{1,9}):(?=[0-5]?\d:))?(\d{1,9}):([0-5]\d(?:[.,]\d{1,20})?)", re.ASCII)
_SHAPES = {
    mark: re.compile(
        rf"[+-]?(?=\{mark}?\d)(?:\d*|[1-9]\d{{0,2}}([{other}{_GAPS}])(?:(?:\d{{3}}\1)*|(?:\d\d\1)+)\d{{3}})"
        rf"(?:\{mark}\d*)?(?:[eE][+-]?\d{{1,2}})?",
        re.ASCII,
    )
    for mark, other in _OTHER.items()
}


def _reading(text: str, mark: str) -> Decimal | None:
    if match := _SHAPES[mark].fullmatch(text):
        return Decimal((text.replace(match[1], "") if match[1] else text).replace(",", "."))
    return None


def _seconds(text: str) -> Decimal | None:
    if match := _DURATION.fullmatch(text):
        return _WIDE.add(3600 * int(match[1] or 0) + 60 * int(match[2]), Decimal(match[3].replace(",", ".")))
    return None


class Numbers:
    """For one column. `1,234` is read as the column's other values say that it must be."""

    def __init__(self, decimals: int, rounds: bool, mark: str | None, column: Callable[[], Iterable[object]]) -> None:
        self._decimals, self._mark, self._column = decimals, mark, column
        self._step = Decimal(f"1e-{decimals}") if rounds else None
        self.is_european = False  # whether semicolons suggest a decimal comma

    def read(self, cell: object) -> Score:
        """Equal scores come out alike, however they were spelt."""
        if type(cell) is int:
            return cell
        number = self._parse(cell) if type(cell) is str else cell
        if isinstance(number, timedelta):
            number = _WIDE.scaleb(number // timedelta(microseconds=1), -6)
        if not isinstance(number, Decimal) or not number.is_finite():
            raise Invalid("the score is missing" if is_blank(cell) else f"the score {shown(cell)} is not a number")
        if abs(number.adjusted()) > 40:
            return number or 0  # for the board to refuse
        number = _WIDE.quantize(number, self._step) if self._step else number
        return whole if (whole := int(number)) == number else _WIDE.normalize(number)

    def _parse(self, text: str) -> Decimal | None:
        if len(text) > 80:
            return None
        if ":" in text:
            return _seconds(text)
        text = text.strip().replace("\N{MINUS SIGN}", "-")
        if self._mark:
            return _reading(text, self._mark)
        if text[-4:-3] in (".", ",") and _EITHER.fullmatch(text):
            return _reading(text, self._settled(text))
        return first if (first := _reading(text, ".")) is not None else _reading(text, ",")

    def _settled(self, text: str) -> str:
        if len(self._marks_in_use) == 1:
            return self._marks_in_use[0]
        has_point = text[-4] == "."
        if self._marks_in_use or self.is_european or has_point != (self._decimals >= 3):
            ways = f"{_reading(text, text[-4])} or {_reading(text, _OTHER[text[-4]])}"
            raise Ambiguous(f"the score {text} could be {ways}; say which with --decimal-mark . or --decimal-mark ,")
        return "."

    @cached_property
    def _marks_in_use(self) -> list[str]:
        texts = (cell for cell in self._column() if type(cell) is str and ("." in cell or "," in cell))
        fits = {tuple(mark for mark, shape in _SHAPES.items() if shape.fullmatch(text[:80])) for text in texts}
        return [marks[0] for marks in fits if len(marks) == 1]
