"""Commands speak the HTTP API: to a server, or to the same routes in this process when none holds the directory."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any
lazy import ssl

lazy import httpx

from toprung.directory import ADMIN_KEY_FILE, Directory, Held
from toprung.model.errors import DataError
lazy from toprung.cli.local import in_process
lazy from toprung.client import Client
lazy from toprung.engine.toprung import Toprung


class Api:
    def __init__(self, client: Client, engine: Toprung | None = None) -> None:
        """There is an `engine` if it runs in this process."""
        self.client, self.engine, self.call = client, engine, client.request

    def pages(self, path: str, **query: object) -> Iterator[Any]:
        yield (page := self.call("GET", path, **query))
        while page["next_cursor"]:
            yield (page := self.call("GET", path, cursor=page["next_cursor"], **query))

    def every(self, path: str, field: str, most: int | None = None, /, **query: object) -> list[Any]:
        """The items of all pages."""
        return list(islice((*page[field] for page in self.pages(path, **query)), most))


@contextmanager
def connect(url: str | None, data: Path, *, create: bool = False, retries: int = 0) -> Iterator[Api]:
    key = os.getenv("TOPRUNG_KEY") or os.getenv("TOPRUNG_ADMIN_KEY")
    if url is not None:
        with _remote(url, key, None, retries) as client:
            yield Api(client)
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
        with in_process(directory) as (client, t):
            yield Api(client, t)
    else:
        stored = data / ADMIN_KEY_FILE
        key = key or (stored.read_text().strip() if stored.exists() else None)
        with _remote(url, key, certificate, retries) as client:
            yield Api(client)


def _remote(url: str, key: str | None, certificate: str | None, retries: int) -> Client:
    """A directory's own server is known by its `certificate`, whose name is seldom that of loopback."""
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]  # its own command, which takes 30 ms to load
    verify: ssl.SSLContext | bool = True
    if certificate:
        verify = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        verify.check_hostname, verify.verify_flags = False, ssl.VERIFY_X509_PARTIAL_CHAIN
        verify.load_verify_locations(certificate)
    elif not url.lower().startswith("https:"):
        verify = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # trusts nobody, and saves 25 ms of reading certificates
    # No limit on waiting: changing a large board's periods takes as long as reading its history.
    return Client(url, key, retries=retries, timeout=httpx.Timeout(10, read=None), verify=verify)
