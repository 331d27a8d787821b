"""The API's routes, called in this process on a directory that it holds."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from queue import SimpleQueue
from types import SimpleNamespace
from urllib.parse import unquote

from toprung.cli.api import Transport
from toprung.directory import Directory, new_secret
from toprung.engine.toprung import Toprung
from toprung.http import tasks
from toprung.http.app import App
from toprung.http.bodies import Pieces
from toprung.http.call import RequestHeaders
from toprung.http.routing import Reply
from toprung.http.server import tokens_for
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
def in_process(directory: Directory) -> Iterator[Transport]:
    key = new_secret()  # whoever can open the directory is its admin
    app = App(RateLimits())

    def transport(method: str, path: str, query: str, body: bytes) -> tuple[int, bytes]:
        request = _Request(method, unquote(path), query, _Headers(authorization=f"Bearer {key}"), body)
        replies: SimpleQueue[Reply] = SimpleQueue()
        tasks.run(app.respond(request, request), replies.put)
        reply = replies.get()
        return reply.status, reply.body

    with Toprung(directory) as t:
        app.start(t, key, tokens_for(directory, t, TokenSettings.from_environment()))
        yield transport
