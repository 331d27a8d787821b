"""What ids and names may hold. None holds a newline, so lists of them travel as lines of one buffer."""

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, cast
from urllib.parse import quote, urlsplit

from toprung.model import limits, parse
from toprung.model.errors import Invalid, shown

Id = str | int

_FORBIDDEN = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_ASCII_CONTROLS = bytes([*range(32), 127])
_SLUG = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")


def as_text(value: str | int) -> str:
    """An integer stands for its digits."""
    return str(Decimal(value)) if type(value) is int else cast(str, value)  # str alone refuses a huge integer


def checked_text(name: str, value: str | int, limit: int = limits.ID_BYTES) -> str:
    text = value if type(value) is str else as_text(value)
    if not isinstance(text, str):
        raise Invalid(f"{name} must be text or an integer, not {shown(value)}")
    if not text.isprintable() and _FORBIDDEN.search(text):
        raise Invalid(f"{name} must be Unicode text without control characters, not {shown(text)}")
    size = len(text) if text.isascii() else len(text.encode())
    if not 0 < size <= limit:
        raise Invalid(f"{name} must be 1 to {limit} bytes long, not {size:,}")
    return text


def checked_player(value: str | int) -> str:
    if value == "." or value == "..":
        raise Invalid(f"player_id cannot be {value!r}, which a URL cannot carry")
    return checked_text("player_id", value)


def checked_board_id(value: str) -> str:
    if not _SLUG.fullmatch(value):
        raise Invalid(
            f"a leaderboard id is 1 to 64 of a-z, 0-9, '_' and '-', starting with a letter or digit, not {shown(value)}"
        )
    return value


def checked_board_ids(values: Sequence[str] | None) -> tuple[str, ...] | None:
    """The boards that a key or a webhook is limited to, if it is."""
    if values is None:
        return None
    limits.within("the number of leaderboards", len(values), 1, limits.KEY_BOARDS)
    return tuple(map(checked_board_id, parse.convert(values, list[str])))


def checked_url(name: str, value: str) -> str:
    """The message does not quote it, as it may hold a password."""
    with suppress(ValueError):
        parts = urlsplit(checked_text(name, value, limits.URL_BYTES))
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in value:
            return value
    raise Invalid(f"{name} must be an http:// or https:// URL")


def path(*segments: str | int) -> str:
    """For a URL. Each stays one segment, whatever it holds."""
    if not {"", ".", ".."}.isdisjoint(segments):
        raise Invalid("an id cannot be empty, '.' or '..'")
    try:
        return "".join(f"/{quote(as_text(segment), safe='')}" for segment in segments)
    except UnicodeError:
        raise Invalid("an argument is not valid UTF-8") from None


def board_path(board_id: str, *segments: Id) -> str:
    return path("leaderboards", checked_board_id(board_id), *segments)


def checked_players(name: str, values: Sequence[str | int], limit: int) -> Sequence[str]:
    if isinstance(values, str) or len(values) > limit:
        raise Invalid(f"{name} must be a list of at most {limit:,} players")
    if are_plain(values):
        return cast(Sequence[str], values)
    return [checked_player(value) for value in values]


def are_plain(values: Sequence[Any]) -> bool:
    """Whether all are surely valid ids, at a tenth of the cost of checking each."""
    try:
        joined = "".join(values).encode("ascii")
    except TypeError, UnicodeError:
        return False
    sizes = set(map(len, values))
    has_controls = len(joined.translate(None, _ASCII_CONTROLS)) < len(joined)
    has_dots = not sizes.isdisjoint((1, 2)) and ("." in values or ".." in values)
    return not (has_controls or has_dots) and all(0 < size <= limits.ID_BYTES for size in sizes)
