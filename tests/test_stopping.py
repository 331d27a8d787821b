"""Signals, and what is left after them."""

import itertools
import json
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil
import pytest
from support import ADMIN_KEY, TOPRUNG, Server
from test_monitoring import scrape

from testbed.daemon import free_port, is_running, until

pytestmark = pytest.mark.slow


def kill_the_parent(process):
    children = psutil.Process(process.pid).children(recursive=True)
    assert children
    process.kill()
    try:
        until(lambda: not any(is_running(child.pid) for child in children), seconds=15)
    finally:
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()


def test_sigterm_answers_what_it_has_taken_and_leaves_nothing_to_replay(tmp_path):
    board, acknowledged, matches = "totals", [], itertools.count()
    (file := tmp_path / "boards.toml").write_text("[totals]\noperator = 'sum'")

    def result():
        return {"leaderboard": board, "player_id": "ada", "match_id": next(matches), "score": 1}

    def send(size):
        with suppress(httpx.TransportError):
            while True:
                server.call("POST", "/scores/batch", {"results": [result() for _ in range(size)]})
                acknowledged.append(size)

    with Server(tmp_path, "--boards", file) as server, ThreadPoolExecutor(6) as pool:
        slow = socket.create_connection(("127.0.0.1", server.port))
        body = json.dumps(result())
        head = f"POST /scores HTTP/1.1\r\nhost: a\r\nauthorization: Bearer {ADMIN_KEY}\r\ncontent-length: {len(body)}"
        with slow:
            slow.sendall(f"{head}\r\n\r\n".encode())
            senders = pool.map(send, [1, 1, 1, 1, 30, 500])
            until(lambda: 500 in acknowledged and len(acknowledged) > 50)
            assert scrape(server)["checkpoint_lag_entries"] > 500
            server.process.terminate()
            list(senders)
            slow.sendall(body.encode())
            assert slow.recv(12) == b"HTTP/1.1 202"
        assert server.process.wait(30) == 0
        assert {json.loads(line)["level"] for line in server.output.read_text().splitlines()} == {"info"}

        server.start()
        assert server.call("GET", f"/leaderboards/{board}/players/ada")["score"] == sum(acknowledged) + 1
        assert scrape(server)["checkpoint_lag_entries"] == 0
        kill_the_parent(server.process)


def test_a_hangup_stops_it_and_a_stalled_client_does_not_keep_it(tmp_path):
    with (
        Server(tmp_path, "--drain-seconds=1") as server,
        socket.create_connection(("127.0.0.1", server.port)) as stalled,
    ):
        head = f"POST /scores HTTP/1.1\r\nhost: a\r\nauthorization: Bearer {ADMIN_KEY}\r\ncontent-length: 9"
        stalled.sendall(f"{head}\r\n\r\n".encode())
        server.board()
        server.signal(signal.SIGHUP)
        assert server.process.wait(15) == 0
        assert "cutting off" in server.output.read_text()


def test_a_killed_demo_leaves_no_process_and_no_data(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [*TOPRUNG, "demo", "--players", "100", "--port", str(free_port())]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        next(line for line in demo.stdout if "#key=" in line)
        kill_the_parent(demo)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.setups("embedded")
def test_a_killed_import_takes_its_reader_with_it(server, tmp_path, monkeypatch):
    monkeypatch.setenv("TOPRUNG_KEY", ADMIN_KEY)
    (file := tmp_path / "a.csv").write_text("player,score\n" + "".join(f"player-{i},1\n" for i in range(400_000)))
    command = [*TOPRUNG, "import", file, "--board", (board := server.board()), "--url", server.url]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as importer:
        until(lambda: server.call("GET", f"/leaderboards/{board}/top")["total"])
        kill_the_parent(importer)
