"""Engines and servers for tests to use."""

import itertools
import os
import signal
import socket
import subprocess
import sys
import time
from datetime import UTC, datetime
from decimal import Decimal

import httpx
import jwt

from toprung.directory import Directory
from toprung.engine.options import Options
from toprung.engine.toprung import Toprung
from toprung.model.times import to_micros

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


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.02)


class Store:
    def __init__(self, path, **options):
        self.path, self.now = path, NOW
        tiny = {"node_room": 4, "page_bits": 6, "fewest_receipts": 16, "scan_step": 7, "checkpoint_after": 10**9}
        self.options = Options(clock=lambda: to_micros(self.now), **tiny | options)
        self.t = Toprung(Directory(path), self.options)

    def reopen(self):
        self.t.close()
        self.t = Toprung(Directory(self.path), self.options)
        return self.t


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def token(player, secret=JWT_SECRET, seconds=600):
    return jwt.encode({"sub": player, "exp": int(time.time()) + seconds}, jwt.Key.load(secret, "HS256"))


class Server:
    def __init__(self, folder, *options, command=TOPRUNG, **env):
        self.data, self.output, self.port = folder / "data", folder / "output", free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = os.environ | {"TOPRUNG_ADMIN_KEY": ADMIN_KEY, "TOPRUNG_JWT_SECRET": JWT_SECRET} | env
        self.command = [*command, "serve", "--data", self.data, "--port", str(self.port), *options]
        self.client = httpx.Client(base_url=self.url, timeout=60, trust_env=False)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self.client.close()

    def start(self, wait_for="/readyz"):
        with self.output.open("a") as output:
            self.process = subprocess.Popen(
                self.command, env=self.env, cwd=self.data.parent, stdout=output, stderr=output, start_new_session=True
            )

        def is_up():
            assert self.process.poll() is None, self.output.read_text()
            return self.status(wait_for) == 200

        until(is_up)

    def status(self, path):
        try:
            return self.client.get(path).status_code
        except httpx.TransportError:
            return None

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        until(lambda: self.status("/healthz") is None)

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
        self.call("POST", "/scores/batch", {"results": items})
        return board

    def key(self, role, **more):
        return self.call("POST", "/keys", {"name": "test", "role": role, **more})["key"]
