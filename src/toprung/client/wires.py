"""All that differs between the two clients: how they send and how they wait."""

import time
from collections.abc import AsyncGenerator
from typing import Protocol
lazy import asyncio

import httpx


class Wire(Protocol):
    @property
    def http(self) -> httpx.Client | httpx.AsyncClient: ...

    async def send(self, request: httpx.Request, stream: bool) -> httpx.Response: ...

    def pieces(self, reply: httpx.Response) -> AsyncGenerator[bytes]:
        """The body of a reply, which is then closed."""

    async def sleep(self, seconds: float) -> None: ...


class BlockingWire:
    def __init__(self, http: httpx.Client) -> None:
        self.http = http

    async def send(self, request: httpx.Request, stream: bool) -> httpx.Response:
        return self.http.send(request, stream=stream)

    async def pieces(self, reply: httpx.Response) -> AsyncGenerator[bytes]:
        try:
            for piece in reply.iter_bytes():
                yield piece
        finally:
            reply.close()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class AsyncWire:
    def __init__(self, http: httpx.AsyncClient) -> None:
        self.http = http

    async def send(self, request: httpx.Request, stream: bool) -> httpx.Response:
        return await self.http.send(request, stream=stream)

    async def pieces(self, reply: httpx.Response) -> AsyncGenerator[bytes]:
        try:
            async for piece in reply.aiter_bytes():
                yield piece
        finally:
            await reply.aclose()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
