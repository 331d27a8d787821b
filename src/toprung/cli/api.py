"""Commands speak the HTTP API: to a server, or to the same routes in this process when none holds the directory."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import msgspec

from toprung.directory import ADMIN_KEY_FILE, Directory, Held
from toprung.model import parse
from toprung.model.errors import DataError, Invalid, ToprungError, Unavailable

# (method, path, query string, body) to (status, body)
Transport = Callable[[str, str, str, bytes], tuple[int, bytes]]

_decode = msgspec.json.Decoder(float_hook=Decimal).decode


class Api:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def call(self, method: str, path: str, body: object = None, **query: object) -> Any:
        given = {name: value for name, value in query.items() if value is not None}
        try:
            status, text = self._transport(method, path, urlencode(given), b"" if body is None else parse.encode(body))
            answer = _decode(text) if text else None
        except UnicodeError:
            raise Invalid("an argument is not valid UTF-8") from None
        except msgspec.DecodeError:
            raise Unavailable(f"the server answered {status} without JSON; is it Toprung?") from None
        if status >= 300:
            detail = answer.get("detail") if isinstance(answer, dict) else None
            hint = ". Set TOPRUNG_KEY." if status == 401 else ""
            raise ToprungError(f"{detail or f'the server answered {status}'}{hint}")
        return answer

    def every(self, path: str, field: str, **query: object) -> list[Any]:
        """The items of all pages."""
        pages = [self.call("GET", path, **query)]
        while cursor := pages[-1]["next_cursor"]:
            pages.append(self.call("GET", path, cursor=cursor, **query))
        return [item for page in pages for item in page[field]]


@contextmanager
def connect(url: str | None, data: Path, *, create: bool = False) -> Iterator[Api]:
    key = os.getenv("TOPRUNG_KEY") or os.getenv("TOPRUNG_ADMIN_KEY")
    if url is not None:
        yield Api(partial(_remote, url, key))
        return
    is_shared = bool(os.getenv("TOPRUNG_DATABASE")) or Directory.is_a_nodes(data)
    if not (create and not is_shared) and not Directory.exists(data):
        raise DataError(f"there is no Toprung data in {data}; give --data DIR or --url URL")
    try:
        directory = Directory(data)
    except Held as held:
        if held.holder is None or held.holder.url is None:
            raise
        url = held.holder.url
    if url is None and is_shared:
        directory.release()
        raise DataError(f"the data is in PostgreSQL, and no server holds {data}; give the --url of a running one")
    if url is None:
        from toprung.cli.local import in_process

        with in_process(directory) as transport:
            yield Api(transport)
    else:
        stored = data / ADMIN_KEY_FILE
        yield Api(partial(_remote, url, key or (stored.read_text().strip() if stored.exists() else None)))


def _remote(url: str, key: str | None, method: str, path: str, query: str, body: bytes) -> tuple[int, bytes]:
    import httpx

    base, headers = url if "://" in url else f"http://{url}", {"authorization": f"Bearer {key}"} if key else {}
    # Slashes in a player's id are escaped too, or the client would resolve "a/../b".
    *fixed, last = path.split("/", -1 if path.split("/")[3:4] == ["periods"] else 4)
    target = f"{base.rstrip('/')}{quote('/'.join(fixed))}/{quote(last, safe='')}?{query}"
    try:
        # No limit on waiting: changing a large board's periods takes as long as reading its history.
        reply = httpx.request(method, target, content=body, headers=headers, timeout=httpx.Timeout(10, read=None))
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Unavailable(f"cannot reach {url}: {error}") from None
    return reply.status_code, reply.content
