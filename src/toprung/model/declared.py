"""Boards that are declared whole: a setting that is not given has its default. A TOML file has a table for each."""

import codecs
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, structs

from toprung.model import boards, limits, parse
from toprung.model.boards import Board
from toprung.model.errors import Conflict, Invalid, shown

_NULL = "none"  # TOML has no null. Only grace_seconds needs one, as elsewhere it is the default.


class Change(Struct):
    leaderboard: str
    is_new: bool
    before: Annotated[dict[str, Any], Meta(description="The settings that differ; for a new board, their defaults.")]
    after: dict[str, Any]


def change(old: Board | None, new: Board) -> Change:
    before, after = structs.asdict(old or Board(new.id)), structs.asdict(new)
    names = [name for name in after if before[name] != after[name]]
    return Change(new.id, old is None, {it: before[it] for it in names}, {it: after[it] for it in names})


@contextmanager
def naming(board_id: str) -> Iterator[None]:
    try:
        yield
    except (Invalid, Conflict) as error:
        raise type(error)(f"leaderboard {shown(board_id)}: {error}") from None


def boards_of(settings: Mapping[str, object]) -> list[Board]:
    limits.within("the number of declared leaderboards", len(settings), 0, limits.BATCH)
    found = []
    for board_id, own in settings.items():
        with naming(board_id):
            if not isinstance(own, Mapping):
                raise Invalid("this is no leaderboard; settings go under a heading with its id, such as [global]")
            found.append(boards.changed(Board(board_id), own))
    return found


def read(file: Path) -> list[Board]:
    try:
        raw = file.read_bytes()
        text = raw.decode("utf-16" if raw[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
        tables = tomllib.loads(text, parse_float=Decimal)
    except OSError as error:
        raise Invalid(f"cannot read {file}: {error.strerror}") from None
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise Invalid(f"{file} is not valid TOML: {error}") from None
    for table in tables.values():
        if isinstance(table, dict) and table.get("grace_seconds") == _NULL:
            table["grace_seconds"] = None
    return boards_of(tables)


def as_toml(board: Board) -> str:
    """Its table, without the settings that have their defaults."""
    settings = msgspec.to_builtins(change(None, board).after, builtin_types=[Decimal])
    lines = [f"{name} = {_value(value)}" for name, value in settings.items()]
    return "\n".join([f"[{board.id}]", *lines, ""])


def _value(value: object) -> str:
    """A string or number is written as in JSON. Seasons and tiers get a line each, which suits a diff."""
    match value:
        case dict():
            pairs = [f"{_key(name)} = {_value(it)}" for name, it in value.items() if it is not None]
            return f"{{ {', '.join(pairs)} }}"
        case [dict(), *_]:
            return "[\n" + "".join(f"  {_value(item)},\n" for item in value) + "]"
        case [*items]:
            return f"[{', '.join(map(_value, items))}]"
    return parse.encode(_NULL if value is None else value).decode()


def _key(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else _value(name)
