"""Engines and servers for tests to use."""

import itertools
import os
import sys
import time
from datetime import UTC, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import jwt

from testbed.daemon import Daemon, until
from toprung.directory import Directory
from toprung.engine.options import Options
from toprung.engine.toprung import Toprung
from toprung.model.times import to_micros
from toprung.services import Services

NOW = datetime(2027, 1, 4, 12, tzinfo=UTC)
ADMIN_KEY, JWT_SECRET = "admin-key-for-tests", "a-secret-for-tests-that-is-long-enough"
JWT_KEY = jwt.Key.load(JWT_SECRET, "HS256")
TOPRUNG = [sys.executable, "-m", "toprung"]
_serial = itertools.count()


def unique(prefix="m"):
    return f"{prefix}{next(_serial)}"


def pairs(page):
    return [(entry.player_id, entry.score) for entry in page.entries]


def play(t, board, *results, **more):
    """Submit (player, score) or (player, score, finished_at) one by one, each in a match of its own."""
    for player, score, *at in results:
        outcome = t.submit(
            player, score, match_id=unique(), leaderboard=board, finished_at=at[0] if at else None, **more
        )
    return outcome


def closed(t, board, key):
    """Wait for a period to close by itself, and return it."""
    until(lambda: t.periods(board).get(key).state == "closed", seconds=20)
    return t.periods(board).get(key)


class Studio(ThreadingHTTPServer):
    """A studio's own server on loopback. `answer(path)` gives each request's status and body."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.requests = f"http://127.0.0.1:{self.server_port}", []
        self.answer = lambda path: (200, b"")

    def ids(self):
        return {headers["webhook-id"] for _, headers, _ in self.requests}

    def handle_error(self, request, address):
        """A client that has given up is no fault."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.requests.append((self.path, dict(self.headers), body))
        status, reply = self.server.answer(self.path)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST

    def log_message(self, *_):
        pass


class Store:
    def __init__(self, path, services=(), now=NOW, **options):
        self.path, self.now, self.services, self._others = path, now, dict(services), []
        tiny = {"node_room": 4, "page_bits": 6, "fewest_receipts": 16, "scan_step": 7, "checkpoint_after": 10**9}
        self.options = Options(clock=lambda: to_micros(self.now), **tiny | options)
        self.t = self._open()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for node in *self._others, self.t:
            node.close()

    def _open(self, **changes):
        directory = None if "database" in self.services else Directory(self.path)
        return Toprung(directory, self.options, Services(**self.services | changes))

    def reopen(self, **changes):
        self.t.close()
        self.t = self._open(**changes)
        return self.t

    def another_node(self, **changes):
        self._others.append(self._open(**changes))
        return self._others[-1]


def token(player, secret=JWT_SECRET, seconds=600):
    return jwt.encode({"sub": player, "exp": int(time.time()) + seconds}, jwt.Key.load(secret, "HS256"))


class Server(Daemon):
    def __init__(self, folder, *options, services=(), command=TOPRUNG, **env):
        super().__init__(folder)
        self.data, self.url = folder / "data", f"http://127.0.0.1:{self.port}"
        self.env = os.environ | {"TOPRUNG_ADMIN_KEY": ADMIN_KEY, "TOPRUNG_JWT_SECRET": JWT_SECRET} | env
        self.services = dict(services)
        named = [f"--{name}={value}" for name, value in self.services.items()]
        self._command = [*command, "serve", "--data", self.data, "--port", self.port, *named, *options]
        self.client = httpx.Client(base_url=self.url, timeout=60, trust_env=False)

    def __exit__(self, *_):
        self.kill()
        self.client.close()

    def command(self):
        return self._command

    def is_ready(self):
        return self.status("/readyz") == 200

    def status(self, path):
        try:
            return self.client.get(path).status_code
        except httpx.TransportError:
            return None

    def request(self, method, path, body=None, key=ADMIN_KEY, headers=(), **query):
        headers = dict(headers) | ({"authorization": f"Bearer {key}"} if key else {})
        content = {"json": body} if isinstance(body, dict) else {"content": body}
        return self.client.request(method, path, params=query or None, headers=headers, **content)

    def call(self, *args, **more):
        reply = self.request(*args, **more)
        assert reply.is_success, reply.text
        return reply.json(parse_float=Decimal) if reply.content else None

    def board(self, *results, **settings):
        """Make a board with these (player, score) results, and return its id."""
        board = unique("board")
        self.call("PUT", f"/leaderboards/{board}", settings)
        items = [{"leaderboard": board, "player_id": p, "match_id": unique(), "score": score} for p, score in results]
        self.call("POST", "/scores/batch", {"results": items}, wait="true")
        return board

    def key(self, role, **more):
        return self.call("POST", "/keys", {"name": "test", "role": role, **more})["key"]
