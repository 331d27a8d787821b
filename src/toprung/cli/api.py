"""Commands speak the HTTP API: to a server, or to the same routes in this process when none holds the directory."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import msgspec

from toprung.directory import ADMIN_KEY_FILE, Directory, Held
from toprung.model import parse
from toprung.model.errors import DataError, Invalid, ToprungError, Unavailable

# (method, percent-encoded path, query string, body) to (status, body)
Transport = Callable[[str, str, str, bytes], tuple[int, bytes]]

_decode = msgspec.json.Decoder(float_hook=Decimal).decode


def path(*segments: str) -> str:
    """Each stays one segment, whatever it holds."""
    if any(not segment.strip(".") and len(segment) < 3 for segment in segments):
        raise Invalid("an id cannot be empty, '.' or '..'")
    try:
        return "".join(f"/{quote(segment, safe='')}" for segment in segments)
    except UnicodeError:
        raise Invalid("an argument is not valid UTF-8") from None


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

    def pages(self, path: str, **query: object) -> Iterator[Any]:
        yield (page := self.call("GET", path, **query))
        while page["next_cursor"]:
            yield (page := self.call("GET", path, cursor=page["next_cursor"], **query))

    def every(self, path: str, field: str, most: int | None = None, /, **query: object) -> list[Any]:
        """The items of all pages."""
        return list(islice((item for page in self.pages(path, **query) for item in page[field]), most))


@contextmanager
def connect(url: str | None, data: Path, *, create: bool = False) -> Iterator[Api]:
    key = os.getenv("TOPRUNG_KEY") or os.getenv("TOPRUNG_ADMIN_KEY")
    if url is not None:
        yield Api(partial(_remote, url, key, None))
        return
    is_shared = bool(os.getenv("TOPRUNG_DATABASE")) or Directory.is_a_nodes(data)
    if not (create and not is_shared) and not Directory.exists(data):
        raise DataError(f"there is no Toprung data in {data}; give --data DIR or --url URL")
    try:
        directory = Directory(data)
    except Held as held:
        if held.holder is None or held.holder.url is None:
            raise
        url, certificate = held.holder.url, held.holder.certificate
    if url is None and is_shared:
        directory.release()
        raise DataError(f"the data is in PostgreSQL, and no server holds {data}; give the --url of a running one")
    if url is None:
        from toprung.cli.local import in_process

        with in_process(directory) as transport:
            yield Api(transport)
    else:
        stored = data / ADMIN_KEY_FILE
        key = key or (stored.read_text().strip() if stored.exists() else None)
        yield Api(partial(_remote, url, key, certificate))


def _remote(
    url: str, key: str | None, certificate: str | None, method: str, path: str, query: str, body: bytes
) -> tuple[int, bytes]:
    """A directory's own server is known by its `certificate`, whose name is seldom that of loopback."""
    import ssl

    import httpx

    base, headers = url if "://" in url else f"http://{url}", {"authorization": f"Bearer {key}"} if key else {}
    verify: ssl.SSLContext | bool = True
    if certificate:
        verify = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        verify.check_hostname, verify.verify_flags = False, ssl.VERIFY_X509_PARTIAL_CHAIN
        verify.load_verify_locations(certificate)
    # No limit on waiting: changing a large board's periods takes as long as reading its history.
    target, timeout = f"{base.rstrip('/')}{path}?{query}", httpx.Timeout(10, read=None)
    try:
        reply = httpx.request(method, target, content=body, headers=headers, timeout=timeout, verify=verify)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Unavailable(f"cannot reach {url}: {error}") from None
    return reply.status_code, reply.content
