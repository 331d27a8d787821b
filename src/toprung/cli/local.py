"""The API's routes, called in this process on a directory that it holds."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from toprung.cli.api import Transport
from toprung.directory import Directory, new_secret
from toprung.engine.toprung import Toprung
from toprung.http.call import RequestHeaders
from toprung.http.server import app_for
from toprung.http.tokens import TokenSettings


@dataclass
class _Request:
    method: str
    path: str
    query_string: str
    headers: RequestHeaders
    body: bytes

    async def read(self) -> bytes:
        return self.body

    async def reader(self) -> AsyncIterator[bytes]:
        yield self.body


@contextmanager
def in_process(directory: Directory) -> Iterator[Transport]:
    key = new_secret()  # whoever can open the directory is its admin
    app = app_for(directory, key, TokenSettings.from_environment())

    def transport(method: str, path: str, query: str, body: bytes) -> tuple[int, bytes]:
        request = _Request(method, path, query, {"authorization": f"Bearer {key}"}, body)
        reply = asyncio.run(app.respond(request, request))
        return reply.status, reply.body

    with Toprung(directory) as t:
        app.start(t)
        yield transport
