"""Typed values from callers' JSON or Python objects, with every refusal as one of our errors."""

from collections.abc import Callable, Iterable
from typing import Any, TypeForm, cast

import msgspec

from toprung.model.errors import Invalid, Malformed, ToprungError

encode = msgspec.json.Encoder(decimal_format="number").encode


def decode[T](text: bytes | msgspec.Raw, kind: TypeForm[T]) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.ValidationError as error:
        decode(text, msgspec.Raw)  # bad syntax further on is the graver fault
        raise Invalid(str(error)[:300]) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Malformed(f"the body is not valid JSON: {error}") from None
    except RecursionError:
        raise Invalid("the JSON is nested too deeply") from None


def convert[T](value: Any, kind: TypeForm[T], *, strict: bool = True) -> T:
    try:
        return cast(T, msgspec.convert(value, kind, strict=strict))
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Invalid(str(error)[:300]) from None


def each[T](items: Iterable[Any], parse_one: Callable[[Any], T]) -> list[T | ToprungError]:
    """Parse every item, with the error in the place of one that is bad."""
    parsed: list[T | ToprungError] = []
    for item in items:
        try:
            parsed.append(parse_one(item))
        except ToprungError as error:
            parsed.append(error.detached())
    return parsed
