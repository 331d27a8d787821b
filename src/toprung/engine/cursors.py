"""Cursors: opaque to callers, and checked on the way back like any other input."""

import base64
from typing import Any, TypeVar

import msgspec

from toprung.model.errors import Invalid

T = TypeVar("T")


def pack(value: object) -> str:
    return base64.urlsafe_b64encode(msgspec.msgpack.encode(value)).decode().rstrip("=")


def unpack(cursor: str, kind: type[T] | Any) -> T:
    try:
        return msgspec.msgpack.decode(base64.urlsafe_b64decode(cursor + "=="), type=kind)
    except (ValueError, msgspec.MsgspecError):
        raise Invalid("cursor is not a next_cursor from this kind of page") from None
