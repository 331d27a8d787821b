import json
import signal
import socket
from contextlib import ExitStack, contextmanager

import pytest
from support import ADMIN_KEY, Server, token, unique

from testbed.daemon import until
from toprung.model import limits

embedded = pytest.mark.setups("embedded")


@contextmanager
def watching(server, board, key=ADMIN_KEY, last_id=None, **query):
    """An iterator of events, as dicts."""
    headers = {"authorization": f"Bearer {key}"} if key else {}
    headers |= {"last-event-id": last_id} if last_id else {}

    def events(lines):
        fields = {}
        for line in lines:
            fields |= dict([line.split(": ", 1)]) if ": " in line else {}
            if not line and "data" in fields:
                yield fields | json.loads(fields.pop("data"))

    with server.client.stream(
        "GET", f"/leaderboards/{board}/stream", params=query, headers=headers, timeout=10
    ) as reply:
        assert reply.headers["content-type"] == "text/event-stream"
        yield events(reply.iter_lines())


def submit(server, board, player, score):
    server.call("POST", "/scores", {"leaderboard": board, "player_id": player, "match_id": unique(), "score": score})


def ids(entries):
    return [entry["player_id"] for entry in entries]


def streams(server):
    return server.call("GET", "/vitals")["streams"]


def test_a_top_page_a_player_and_friends_follow_results_and_bans(server):
    a, b, c = (unique("watched") for _ in range(3))
    board = server.board((a, 3), (b, 2), (c, 1))
    server.call("PUT", f"/friends/{c}", {"friends": [a]})
    with (
        watching(server, board, None, n=2) as top,
        watching(server, board, token(b), player=b, around=1) as me,
        watching(server, board, token(c), friends_of=c) as friends,
    ):
        assert (ids(next(top)["entries"]), next(me)["rank"], ids(next(friends)["entries"])) == ([a, b], 2, [a, c])
        submit(server, board, c, 9)
        assert [ids(next(it)["entries"]) for it in (top, friends)] == [[c, a], [c, a]]
        assert (moved := next(me))["event"] == "standing"
        assert (moved["rank"], ids(moved["around_me"])) == (3, [a, b])
        server.call("PUT", f"/bans/{c}", {})
        assert ids(next(top)["entries"]) == [a, b]
        submit(server, board, "last", 0)
        assert next(top)["total"] == 3


@embedded
def test_one_who_returns_is_sent_only_what_is_new(server):
    board = server.board(("a", 1))
    with watching(server, board) as events:
        last_id = next(events)["id"]
    with watching(server, board, last_id=last_id) as events:
        submit(server, board, "b", 2)
        assert ids(next(events)["entries"]) == ["b", "a"]
    with watching(server, board, last_id=last_id) as events:
        assert ids(next(events)["entries"]) == ["b", "a"]
    until(lambda: streams(server) == 0)


@embedded
def test_a_stream_ends_with_the_right_to_see_it(server):
    board, key = server.board(), server.call("POST", "/keys", {"name": "k", "role": "read"})
    with watching(server, board, None) as visitor, watching(server, board, key["key"]) as revoked:
        next(visitor), next(revoked)
        server.call("DELETE", f"/keys/{key['id']}")
        server.call("PUT", f"/leaderboards/{board}", {"public": False})
        submit(server, board, "secret", 1)
        assert [(it["event"], it["status"]) for it in visitor] == [("problem", 401)]
        assert list(revoked) == []


@embedded
def test_a_stream_does_not_give_away_a_shadow_ban(server):
    board = server.board((cheat := unique("cheat"), 5), ("b", 1))
    with watching(server, board, token(cheat)) as own, watching(server, board, token("b")) as others:
        next(own), next(others)
        server.call("PUT", f"/bans/{cheat}", {"shadow": True})
        assert (ids(next(others)["entries"]), list(own)) == (["b"], [])
    with watching(server, board, token(cheat)) as own:
        assert ids(next(own)["entries"]) == [cheat, "b"]


@embedded
def test_a_client_that_does_not_read_is_owed_only_the_latest(server):
    board = server.board(*((f"{i:0128}", 1) for i in range(1000)), anomalies="off")
    with socket.socket() as slow, watching(server, board, n=1000) as quick:
        slow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        slow.connect(("127.0.0.1", server.port))
        request = f"GET /leaderboards/{board}/stream?n=1000 HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {ADMIN_KEY}"
        slow.sendall(f"{request}\r\n\r\n".encode())
        for score in range(2, 82):
            submit(server, board, "climber", score)
            next(page for page in quick if page["entries"][0]["score"] == score)
        slow.settimeout(10)
        received = bytearray()
        while b'"score":81,' not in received[-100_000:]:
            received += slow.recv(65_536)
    assert received.count(b"event: top") < 60


@embedded
def test_a_player_has_a_limit_on_streams(server):
    request = f"GET /leaderboards/global/stream?n=1 HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {token('many')}"
    with ExitStack() as stack:
        for _ in range(limits.STREAMS_A_CALLER):
            line = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            line.sendall(f"{request}\r\n\r\n".encode())
            assert line.recv(12) == b"HTTP/1.1 200"
        refusal = server.request("GET", "/leaderboards/global/stream", key=token("many"))
        assert (refusal.status_code, "streams at once" in refusal.text) == (429, True)
    until(lambda: streams(server) == 0)


def test_streams_do_not_keep_a_server_from_stopping(tmp_path):
    with Server(tmp_path) as server, watching(server, "global") as events:
        next(events)
        server.process.send_signal(signal.SIGTERM)
        assert list(events) == []
        assert server.process.wait(10) == 0
