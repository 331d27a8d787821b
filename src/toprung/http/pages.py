"""Encoded top pages with their ETags, kept until anything changes."""

from collections.abc import Hashable
from typing import NamedTuple

import xxhash

from toprung.http.routing import ANY_ORIGIN, JSON, Reply
from toprung.model import parse
from toprung.model.answers import Page

_CACHED_BYTES = 16 << 20
_ENTRY_BYTES = 1000  # what a cached page costs beside its body


class Encoded(NamedTuple):
    reply: Reply
    etag: str
    is_public: bool

    @classmethod
    def of(cls, page: Page, is_public: bool) -> Encoded:
        body = parse.encode(page)
        etag = f'"{xxhash.xxh3_64_hexdigest(body)}"'
        headers = [("etag", etag), ("cache-control", "no-cache"), ("access-control-expose-headers", "etag")]
        return cls(Reply(200, JSON + ANY_ORIGIN + headers, body), etag, is_public)

    def reply_to(self, if_none_match: str | None) -> Reply:
        if if_none_match and (self.etag in if_none_match or if_none_match == "*"):
            return Reply(304, self.reply.headers[len(JSON) :])
        return self.reply


class PageCache:
    """A page is stored under the state read before it was made, so it can be newer than its key but never older."""

    def __init__(self) -> None:
        self._state: Hashable = None
        self._pages: dict[Hashable, Encoded] = {}
        self._size = 0

    def get(self, state: Hashable, key: Hashable) -> Encoded | None:
        return self._pages.get((state, key))

    def put(self, state: Hashable, key: Hashable, page: Encoded) -> None:
        if state != self._state or self._size > _CACHED_BYTES:
            self._state, self._pages, self._size = state, {}, 0
        self._pages[state, key] = page
        self._size += len(page.reply.body) + _ENTRY_BYTES
