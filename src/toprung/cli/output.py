"""Printing for people and for programs."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

import msgspec

from toprung.model import parse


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
    """Cells are plain text, never markup. In a pipe, no line is wrapped."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in columns:
        table.add_column(column, justify="right" if column in ("rank", "score") else "left", overflow="fold")
    for i, row in enumerate(rows):
        table.add_row(*(Text(shown(cell)) for cell in row), style="bold" if i == marked else None)
    console = Console()
    (console if console.is_terminal else Console(width=10_000)).print(table)
