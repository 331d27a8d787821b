"""Starting, pinning and weighing the servers under test, and loading them with wrk."""

import os
import re
import secrets
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import httpx
import jwt

from testbed.daemon import Daemon

SERVER_CORE, LOAD_CORE = sorted(os.sched_getaffinity(0))[:2]
KEY, JWT_SECRET = secrets.token_hex(24), secrets.token_hex(32)


def token(player):
    return jwt.encode({"sub": player, "exp": int(time.time()) + 3600}, jwt.Key.load(JWT_SECRET, "HS256"))


def on_load_core(*command):
    done = subprocess.run(
        ["taskset", "-c", str(LOAD_CORE), *map(str, command)], check=True, capture_output=True, text=True
    )
    return done.stdout


def pin(servers, *cores):
    for pid in (pid for server in servers for pid in server.pids()):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), cores)


def memory(server, kind="Pss"):
    rollups = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in server.pids())
    return sum(int(re.search(rf"{kind}:\s+(\d+)", rollup)[1]) for rollup in rollups) * 1024


def cpu_seconds(*servers):
    stats = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for it in servers for pid in it.pids())
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")


class HttpServer(Daemon):
    def __init__(self, folder, **env):
        super().__init__(folder)
        self.env, self.url = os.environ | env, f"http://127.0.0.1:{self.port}"
        self.client = httpx.Client(base_url=self.url, headers={"authorization": f"Bearer {KEY}"}, timeout=3600)

    def is_ready(self):
        try:
            return self.client.get("/readyz").is_success
        except httpx.TransportError:
            return False

    def post_batches(self, bodies):
        """Send batches four at a time. Return results a second, and each batch's seconds until readable."""

        def post(body):
            began = time.monotonic()
            reply = self.client.post("/scores/batch?wait=true", content=body).raise_for_status()
            accepted = reply.content.count(b'"accepted"')
            assert accepted == body.count("match_id"), reply.text[:300]
            return accepted, time.monotonic() - began

        began, done, bodies = time.monotonic(), [], iter(bodies)
        with ThreadPoolExecutor(4) as pool:
            sent = [pool.submit(post, body) for body in islice(bodies, 8)]
            while sent:
                done.append(sent.pop(0).result())
                sent += [pool.submit(post, body) for body in islice(bodies, 1)]
        return sum(count for count, _ in done) / (time.monotonic() - began), [seconds for _, seconds in done]

    def hammer(self, folder, requests, seconds, connections=64):
        """Send (method, path, credential, body) in turn from the load core. Return the rate and (p50, p99, max)."""
        listing = folder / "requests.tsv"
        listing.write_text("".join("\t".join(request) + "\n" for request in requests))
        script = Path(__file__).with_name("replay.lua")
        text = on_load_core("wrk", "-t1", f"-c{connections}", f"-d{seconds}", "-s", script, self.url, "--", listing)
        rate, failed, *micros = map(float, text.splitlines()[-1].split())
        assert not failed, text
        return rate, [value / 1e6 for value in micros]


class Toprung(HttpServer):
    def __init__(self, folder, *options, **env):
        super().__init__(folder, TOPRUNG_ADMIN_KEY=KEY, TOPRUNG_JWT_SECRET=JWT_SECRET, **env)
        self.data, self._options = self.folder / "data", options

    def command(self):
        return [sys.executable, "-m", "toprung", "serve", "--data", self.data, "--port", self.port, *self._options]
