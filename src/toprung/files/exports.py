"""Entries and results as JSON Lines, or as CSV in which no text can act as a formula."""

import csv
import io
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from operator import attrgetter
from typing import Any

import msgspec

from toprung.model import parse
from toprung.model.answers import Entry
from toprung.model.results import Result

COLUMNS: dict[type, list[str]] = {
    Entry: ["rank", "player_id", "name", "score", "achieved_at", "subscore"],
    Result: [name for name in Result.__struct_fields__ if name != "leaderboard"],
}
_NUMBERS = "rank", "score", "subscore"
_ROWS_A_PIECE = 200  # each may have a replay
# Where a cell may begin. In much of Europe a spreadsheet splits lines at semicolons, whatever the quotes.
_RISKY = re.compile(r"(^|;)(?=[\s'=+\-@\uff1d\uff0b\uff0d\uff20])")
_GUARD = re.compile(r"(^|;)'")
_encode_lines = msgspec.json.Encoder(decimal_format="number").encode_lines


def unguarded(cell: str) -> str:
    return _GUARD.sub(r"\1", cell) if "'" in cell else cell


def encoded(kind: type, items: Iterator[Any], format: str) -> Iterator[bytes]:
    """At least one piece, and none before the first item has been read."""
    columns = COLUMNS[kind]
    head = b"" if format == "jsonl" else ",".join(columns).encode() + b"\r\n"
    while some := list(islice(items, _ROWS_A_PIECE)):
        yield head + (_encode_lines(some) if format == "jsonl" else _csv(some, columns))
        head = b""
    yield head


def _csv(items: list[Any], columns: list[str]) -> bytes:
    cells = (_cells(name, list(map(attrgetter(name), items))) for name in columns)
    csv.writer(text := io.StringIO()).writerows(zip(*cells, strict=True))
    return text.getvalue().encode()


def _cells(name: str, values: list[Any]) -> list[Any]:
    if name in _NUMBERS:
        return [f"{value:f}" for value in values] if isinstance(values[0], Decimal) else values
    if not any(values):
        return [""] * len(values)
    plain = msgspec.to_builtins(values, builtin_types=[Decimal])
    texts = [it if type(it) is str else parse.encode(it).decode() if it else "" for it in plain]
    may_be_risky = ";" in "".join(texts) or any(map(_RISKY.match, {text[:1] for text in texts}))
    return [_RISKY.sub(r"\1'", text) for text in texts] if may_be_risky else texts
