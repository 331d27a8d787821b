"""Printing for people and for programs."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

import msgspec
import typer
from rich.cells import cell_len

from toprung.model import parse

_CONTROLS = dict.fromkeys([*range(32), *range(127, 160)], " ")  # a terminal would obey them


def print_json(value: object) -> None:
    print(msgspec.json.format(parse.encode(value)).decode())


def shown(value: object) -> str:
    match value:
        case None | []:
            return "-"
        case bool():
            return "yes" if value else "no"
        case Decimal():
            return f"{value:f}"
        case list():
            return ", ".join(map(shown, value))
        case dict():
            return parse.encode(value).decode()
    return str(value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def print_list(items: list[dict[str, Any]], fields: list[str], json: bool) -> None:
    if json:
        print_json(items)
    else:
        print_table(fields, (list(map(item.get, fields)) for item in items))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], *, marked: int | None = None) -> None:
    """Cells are plain text. Rich's own tables would take half a millisecond a row."""
    cells = [list(columns), *([shown(cell).translate(_CONTROLS) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, column: str, width: int) -> str:
        gap = " " * (width - cell_len(cell))
        return gap + cell if column in ("rank", "score") else cell + gap

    head, *lines = ("   ".join(map(padded, row, columns, widths, strict=True)).rstrip() for row in cells)
    if marked is not None:
        lines[marked] = typer.style(lines[marked], bold=True)
    typer.echo("\n".join([head, "─" * (sum(widths) + 3 * len(widths) - 3), *lines]))
