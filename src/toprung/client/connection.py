"""Requests to one server: retries, refusals, pages and events."""

import itertools
import random
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from decimal import Decimal
from typing import Any

import httpx
import msgspec

from toprung.client.wires import Wire
from toprung.model import parse
from toprung.model.errors import Invalid, TooFrequent, ToprungError, Unavailable, error_for

Query = Mapping[str, object]

_SILENT_SECONDS = 45  # a live stream is never quiet for this long
_NEVER_SENT = httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout


class _Problem(msgspec.Struct):
    status: int
    detail: str


_decode_plain = msgspec.json.Decoder(float_hook=Decimal).decode


class Connection[W: Wire]:
    def __init__(self, wire: W, url: str, key: str | None, retries: int) -> None:
        self.wire, self._retries = wire, retries
        self._url = (url if "://" in url else f"http://{url}").rstrip("/")
        self._headers = {"authorization": f"Bearer {key}"} if key else {}

    async def ask[T](
        self, kind: type[T], method: str, path: str, query: Query, body: object = None, *, is_safe: bool = True
    ) -> T:
        """A call that `is_safe` to repeat is retried even if the server may have acted on it."""
        reply = await self._send(self._request(method, path, query, body), is_safe, stream=False)
        text = reply.content or b"null"
        try:
            return _decode_plain(text) if kind is Any else msgspec.json.decode(text, type=kind)
        except msgspec.DecodeError as error:
            raise Unavailable(f"the answer from {self._url} cannot be read ({error}); is it Toprung?") from None

    async def every(self, kind: type[Any], field: str, path: str, query: Query) -> AsyncGenerator[Any]:
        """The items in one field of all pages."""
        cursor = None
        while True:
            page = await self.ask(kind, "GET", path, {**query, "cursor": cursor})
            for item in getattr(page, field):
                yield item
            if not (cursor := page.next_cursor):
                return

    async def download(self, path: str, query: Query, **more: Any) -> AsyncGenerator[bytes]:
        reply = await self._send(self._request("GET", path, query, None, **more), True, stream=True)
        try:
            async with aclosing(self.wire.pieces(reply)) as pieces:
                async for piece in pieces:
                    yield piece
        except httpx.HTTPError as error:
            raise Unavailable(f"the answer from {self._url} was cut short: {error}") from None

    async def watch[T](self, kind: type[T], path: str, query: Query) -> AsyncGenerator[T]:
        """Each new state of a view, for ever. It connects again after any outage."""
        last, timeout = b"", httpx.Timeout(10, read=_SILENT_SECONDS)
        while True:
            with suppress(Unavailable, TooFrequent):
                async with aclosing(self.download(path, query, timeout=timeout)) as pieces:
                    rest = b""
                    async for piece in pieces:
                        *events, rest = (rest + piece).split(b"\n\n")
                        for event in events:
                            data = event.partition(b"\ndata: ")[2]
                            if data and data != last and not event.startswith(b"event: problem"):
                                yield msgspec.json.decode(last := data, type=kind)
            await self.wire.sleep(random.uniform(0.1, 1))

    def _request(self, method: str, path: str, query: Query, body: object, **more: Any) -> httpx.Request:
        given: dict[str, Any] = {name: value for name, value in query.items() if value is not None}
        try:
            content = body if body is None or isinstance(body, bytes) else parse.encode(body)
            return self.wire.http.build_request(
                method, self._url + path, params=given, content=content, headers=self._headers, **more
            )
        except UnicodeError:
            raise Invalid("an argument is not valid UTF-8") from None
        except httpx.InvalidURL as error:
            raise Invalid(f"cannot use the URL {self._url}: {error}") from None

    async def _send(self, request: httpx.Request, is_safe: bool, stream: bool) -> httpx.Response:
        for attempt in itertools.count():
            pause = min(0.1 * 2**attempt, 5)
            try:
                if (reply := await self.wire.send(request, stream)).is_success:
                    return reply
                error = _refusal(reply.status_code, b"".join([piece async for piece in self.wire.pieces(reply)]))
                may_retry = isinstance(error, TooFrequent) or (is_safe and isinstance(error, Unavailable))
                if (advised := reply.headers.get("retry-after", "")).isdecimal():
                    pause = max(pause, min(int(advised), 30))
            except httpx.HTTPError as failure:
                error = Unavailable(f"cannot reach {self._url}: {failure}")
                may_retry = is_safe or isinstance(failure, _NEVER_SENT)
            if not may_retry or attempt >= self._retries:
                break
            await self.wire.sleep(pause * random.uniform(1, 1.5))
        raise error


def _refusal(status: int, body: bytes) -> ToprungError:
    try:
        return error_for(status, msgspec.json.decode(body, type=_Problem).detail)
    except msgspec.DecodeError:
        return error_for(status, f"the server answered {status} without saying why; is it Toprung?")
