"""The blocking client and the asynchronous one."""

from typing import Any, Self

import httpx

from toprung.client.calls import ServerCalls
from toprung.client.connection import Connection
from toprung.client.wires import AsyncWire, BlockingWire

_DEFAULTS: dict[str, Any] = {"timeout": httpx.Timeout(30, connect=5)}


class Client(ServerCalls[BlockingWire]):
    """`key` is an API key or a player's token. Other options, such as `timeout` and `verify`, go to httpx."""

    def __init__(self, url: str, key: str | None = None, *, retries: int = 6, **options: Any) -> None:
        super().__init__(Connection(BlockingWire(httpx.Client(**_DEFAULTS | options)), url, key, retries))

    def close(self) -> None:
        self._connection.wire.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(ServerCalls[AsyncWire]):
    """`Client` for asyncio."""

    def __init__(self, url: str, key: str | None = None, *, retries: int = 6, **options: Any) -> None:
        super().__init__(Connection(AsyncWire(httpx.AsyncClient(**_DEFAULTS | options)), url, key, retries))

    async def close(self) -> None:
        await self._connection.wire.http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
