"""The tournaments that a result was left out of. They are stored as an attribute with no name, which no caller can
give, so that every replay counts the result as its admission did.
"""

from typing import Any

import msgspec


def marked(attributes: str | None, periods: list[str]) -> str:
    return msgspec.json.encode({"": " ".join(periods), **(attributes_in(attributes) or {})}).decode()


def left_out_of(attributes: str | None) -> list[str]:
    return msgspec.json.decode(attributes)[""].split() if attributes and attributes.startswith('{"":') else []


def attributes_in(attributes: str | None) -> dict[str, Any] | None:
    """The caller's own."""
    values: dict[str, str] = msgspec.json.decode(attributes) if attributes else {}
    values.pop("", None)
    return values or None
