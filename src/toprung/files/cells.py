"""What reading any column has in common: blanks, ids, and values that could mean two things."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from toprung.model.errors import Invalid, shown
from toprung.model.text import as_text

_BLANKS = {"", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n"}
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d+")


class Ambiguous(Exception):
    """It stops the import, as every row like this one would be a guess."""


def is_blank(cell: object) -> bool:
    return cell is None or (type(cell) is str and cell.casefold() in _BLANKS)


def has_blanks(cells: Sequence[Any]) -> bool:
    return not _BLANKS.isdisjoint(map(str.casefold, map(str, cells)))


def read_each[T](
    cells: Sequence[Any], read: Callable[[Any], T], lines: Sequence[int], faults: dict[int, str]
) -> list[Any]:
    """A cell that cannot be read gives None, and its line's fault."""
    values: list[T | None] = []
    unread = iter(cells)
    while len(values) < len(cells):
        try:
            for cell in unread:
                values.append(read(cell))
        except Invalid as error:
            faults.setdefault(lines[len(values)], str(error))
            values.append(None)
        except Ambiguous as doubt:
            raise Invalid(f"line {lines[len(values)]:,}: {doubt}") from None
    return values


def ids_in(what: str, cells: Sequence[Any], lines: Sequence[int], faults: dict[int, str]) -> Sequence[Any]:
    def read(cell: object) -> str:
        if cell is None or cell == "":
            raise Invalid(f"the {what} is missing")
        if type(cell) is str and _ROUNDED.fullmatch(cell):
            raise Invalid(f"the {what} {cell} looks like a long id that a spreadsheet has rounded")
        if isinstance(cell, Decimal) and cell.is_finite() and cell.copy_abs() < 2**53 and cell == int(cell):
            return str(int(cell))
        if type(cell) not in (str, int):
            raise Invalid(f"the {what} must be text or an integer, not {shown(cell)}")
        return as_text(cell)  # type: ignore[arg-type]

    if set(map(type, cells)) == {str} and all(cells) and "E+" not in "".join(cells):
        return cells
    return read_each(cells, read, lines, faults)
