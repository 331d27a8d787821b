"""The API's routes, called in this process on a directory that it holds."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from queue import SimpleQueue
from types import SimpleNamespace
from typing import Any

import httpx

from toprung.client import Client
from toprung.directory import Directory, new_secret
from toprung.engine.options import Options
from toprung.engine.toprung import Toprung
from toprung.http import tasks
from toprung.http.app import App
from toprung.http.bodies import Pieces
from toprung.http.call import RequestHeaders
from toprung.http.outlets import Download
from toprung.http.settings import tokens_for
from toprung.http.throttle import RateLimits
from toprung.http.tokens import TokenSettings


class _Headers(dict[str, str]):
    def get_all(self, name: str) -> list[str]:
        return [self[name]] if name in self else []


@dataclass
class _Request:
    method: str
    path: str
    query_string: str
    headers: RequestHeaders
    body: bytes
    client = "127.0.0.1:0"

    def read(self, on_data: Callable[[bytes], object], on_error: object) -> None:
        on_data(self.body)

    def reader(self) -> Pieces:
        return SimpleNamespace(read=lambda on_data, on_error: on_data(self.body, True))


@contextmanager
def in_process(directory: Directory) -> Iterator[tuple[Client, Toprung]]:
    key = new_secret()  # whoever can open the directory is its admin
    app = App(RateLimits())
    with (
        Toprung(directory, Options(checkpoints_meanwhile=False)) as t,
        Client("local", key, retries=0, transport=_Transport(app), trust_env=False) as client,
    ):
        app.start(t, key, tokens_for(directory, t, TokenSettings.from_environment()))
        yield client, t


class _Transport(httpx.BaseTransport):
    def __init__(self, app: App) -> None:
        self._app = app

    def handle_request(self, sent: httpx.Request) -> httpx.Response:
        headers = _Headers(authorization=sent.headers["authorization"])
        request = _Request(sent.method, sent.url.path, sent.url.query.decode(), headers, sent.read())
        answers: SimpleQueue[Any] = SimpleQueue()
        tasks.run(self._app.respond(request, request), answers.put)
        if isinstance(answer := answers.get(), Download):
            return httpx.Response(200, content=answer.pieces)
        return httpx.Response(answer.status, content=answer.body)
