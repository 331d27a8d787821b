"""Cursors: opaque to callers, and checked on the way back like any other input."""

import base64
from typing import TypeForm

import msgspec

from toprung.model.errors import Invalid


def pack(value: object) -> str:
    return base64.urlsafe_b64encode(msgspec.msgpack.encode(value)).decode().rstrip("=")


def unpack[T](cursor: str, kind: TypeForm[T]) -> T:
    try:
        return msgspec.msgpack.decode(base64.urlsafe_b64decode(cursor + "=="), type=kind)
    except ValueError, msgspec.MsgspecError:
        raise Invalid("cursor is not a next_cursor from this kind of page") from None
