"""The limits of docs/limits.md, from both sides, on a server whose memory and CPU time are capped.

Other files try those on streams, exports, rates, imported lines, Kafka records and outside services.
"""

import base64
import json
import select
import socket
import sys
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
import pytest
from fuzzing import TIMES
from support import ADMIN_KEY, Server, token, unique

from testbed.daemon import until
from toprung import Invalid
from toprung.model import limits

KIB, MIB = 1 << 10, 1 << 20
CPU_SECONDS = 5  # for one request; the dearest takes about a fifth of that
LOWERED = {
    "HEAD_SECONDS": 2, "BODY_SECONDS": 2, "STALLED_SECONDS": 2,
    "KEYS": 8, "REVISIONS": 3, "VOIDED_RESULTS": 5, "STREAMS": 3,
}  # fmt: skip


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    command = [sys.executable, Path(__file__).with_name("capped.py")]
    with Server(tmp_path_factory.mktemp("capped"), command=command, LOWERED_LIMITS=json.dumps(LOWERED)) as server:
        server.worker = psutil.Process(server.pids()[-1])
        yield server
        assert "Traceback" not in server.output.read_text()


def send(server, call, body=None, **more):
    began = sum(server.worker.cpu_times()[:2])
    reply = server.request(*call.split(), body, **more)
    assert sum(server.worker.cpu_times()[:2]) - began < CPU_SECONDS
    return reply


def names(n, prefix="p"):
    return [f"{prefix}{i}" for i in range(n)]


def result(**fields):
    return {"player_id": "a", "match_id": unique(), "score": 1} | fields


def score(**fields):
    return "POST /scores", result(**fields)


def board(**settings):
    return f"PUT /leaderboards/{unique('b')}", settings


def read(query):
    return f"GET /leaderboards/global/{query}", None


def padded(call, body, size):
    return call, json.dumps(body).encode().ljust(size)


def seasons(n, **when):
    return board(seasons=[{"name": name} | when for name in names(n)])


YEAR_1000, LISTS = datetime(1000, 1, 1, tzinfo=UTC), dict.fromkeys(names(99), names(1000))

# What is limited: the limit, the request for any size, and the refusal if that is not 422.
LIMITS = {
    "player id": (128, lambda n: score(player_id="é" * 60 + "x" * (n - 120))),
    "match id": (128, lambda n: score(match_id=10 ** (n - 1))),
    "attribute name": (128, lambda n: score(attributes={"x" * n: 1})),
    "attribute value": (128, lambda n: score(attributes={"a": "x" * n})),
    "player's name": (256, lambda n: ("PUT /players/a", {"name": "x" * n})),
    "key's name": (256, lambda n: ("POST /keys", {"name": "x" * n, "role": "read"})),
    "highest score": (2**63 - 1, lambda n: score(score=n)),
    "lowest score": (2**63, lambda n: score(score=-n)),
    "earliest time": (0, lambda n: score(finished_at=(YEAR_1000 - timedelta(microseconds=n)).isoformat())),
    "minutes ahead": (5, lambda n: score(finished_at=(datetime.now(UTC) + timedelta(minutes=n)).isoformat())),
    "attributes": (16, lambda n: score(attributes=dict.fromkeys(names(n), 1))),
    "metadata": (4096, lambda n: score(metadata={"a": "x" * (n - 8)})),
    "metadata's depth": (16, lambda n: score(metadata={"a": json.loads("[" * (n - 1) + "]" * (n - 1))})),
    "stats": (32, lambda n: score(stats=dict.fromkeys(names(n), 1))),
    "a stat": (10**18, lambda n: score(stats={"a": -n})),
    "bytes of stats": (4096, lambda n: score(stats={"a": "1." + "0" * (n - 8)})),
    "weights": (32, lambda n: board(weights=dict.fromkeys(names(n), 1))),
    "replay": (128 * KIB, lambda n: score(replay=base64.b64encode(bytes(n)).decode())),
    "URL": (2048, lambda n: score(replay_url="http://127.0.0.1/".ljust(n, "x"))),
    "batch": (10_000, lambda n: ("POST /scores/batch", {"results": [result(player_id=it) for it in names(n)]})),
    "ranks": (10_000, lambda n: ("POST /leaderboards/global/ranks", {"player_ids": names(n)})),
    "among": (10_000, lambda n: ("POST /leaderboards/global/among", {"player_ids": names(n)})),
    "roster": (10_000, lambda n: ("POST /leaderboards/global/matches", {"match_id": 1, "players": names(n)})),
    "bulk ban": (10_000, lambda n: ("POST /bans", {"player_ids": names(n, "cheat")})),
    "friends": (10_000, lambda n: ("PUT /friends/a", {"friends": names(n)})),
    "friends added": (10_000, lambda n: ("POST /friends", {"friends": {"b": names(n)}})),
    "friend lists": (10_000, lambda n: ("POST /friends", {"friends": {it: ["a"] for it in names(n)}})),
    "friendships": (100_000, lambda n: ("POST /friends", {"friends": {"c": names(n - 99_000)} | LISTS})),
    "names": (10_000, lambda n: ("POST /players", {"names": dict.fromkeys(names(n), "x")})),
    "reason": (1024, lambda n: (f"PUT /bans/{unique()}", {"reason": "x" * n})),
    "page": (1000, lambda n: read(f"top?n={n}")),
    "offset": (2**31 - 1, lambda n: read(f"top?offset={n}")),
    "neighbours": (100, lambda n: read(f"players/a?around={n}")),
    "buckets": (200, lambda n: read(f"distribution?buckets={n}")),
    "segments": (8, lambda n: board(segments=names(n))),
    "board's id": (64, lambda n: (f"PUT /leaderboards/{'b' * n}", {})),
    "segment's name": (64, lambda n: board(segments=["s" * n])),
    "season's name": (64, lambda n: board(seasons=[{"name": "s" * n, "cron": "0 0 * * *"}])),
    "declared": (10_000, lambda n: ("PUT /leaderboards?dry_run=true", {"leaderboards": {it: {} for it in names(n)}})),
    "decimals": (9, lambda n: board(decimals=n)),
    "subscore": (10**12, lambda n: board(subscore={"max": n})),
    "grace": (10**9, lambda n: board(grace_seconds=n)),
    "duration": (10**9, lambda n: seasons(1, cron="0 0 * * *", duration_seconds=n)),
    "kept periods": (10**9, lambda n: board(keep_periods={"daily": n})),
    "kept results": (100_000, lambda n: board(keep_results_days=n)),
    "hold": (30 * 86_400, lambda n: board(hold_seconds=n)),
    "verified top": (1000, lambda n: board(verify_top=n)),
    "matches a minute": (1000, lambda n: board(max_matches_per_minute=n)),
    "boards of a key": (1000, lambda n: ("POST /keys", {"name": "k", "role": "read", "leaderboards": names(n)})),
    "seasons": (100, lambda n: seasons(n, start="2020-01-01T00:00:00Z", end="2021-01-01T00:00:00Z")),
    "crons": (8, lambda n: seasons(n, cron="* * * * *")),
    "a cron": (200, lambda n: seasons(1, cron="* * * * *".ljust(n))),
    "tiers": (50, lambda n: board(tiers=[{"name": f"t{i}", "top": i + 1} for i in range(n)])),
    "divisions": (50, lambda n: board(league={"divisions": names(n)})),
    "group": (200, lambda n: board(league={"divisions": ["a"], "group_size": n})),
    "counted members": (1000, lambda n: board(teams={"best": n})),
    "token's life": (366 * 86_400, lambda n: ("POST /tokens", {"player_id": "a", "seconds": n})),
    "query string": (4096, lambda n: read("top?" + "n=1".ljust(n, "&"))),
    "body": (256 * KIB, lambda n: padded(*score(), n), 413),
    "body of a list": (4 * MIB, lambda n: padded("PUT /friends/a", {"friends": []}, n), 413),
    "body of a batch": (16 * MIB, lambda n: padded("POST /scores/batch", {"results": [result()]}, n), 413),
    "body in chunks": (256 * KIB, lambda n: ("POST /scores", [padded(*score(), n)[1]]), 413),
}  # fmt: skip


def stored(server):
    """Whatever a refused call above could have changed."""
    lists = [server.call("GET", path) for path in ("/keys", "/friends/a", "/friends/b", "/friends/c", "/players/a")]
    return server.call("GET", "/status")["position"], lists


@pytest.mark.parametrize("what", LIMITS)
def test_a_limit_can_be_reached_but_not_passed(capped, what):
    limit, request, *status = LIMITS[what]
    before = stored(capped)
    assert [send(capped, *request(limit + 1)).status_code] == (status or [422])
    assert stored(capped) == before
    assert (reply := send(capped, *request(limit))).is_success, reply.text


def successes(server, request, refusal=422):
    """How often a request works before it is refused."""
    count = 0
    while (reply := send(server, *request())).is_success:
        count += 1
    assert reply.status_code == refusal
    return count


def test_what_adds_up_is_limited(capped, receiver):
    assert successes(capped, lambda: ("POST /webhooks", {"url": receiver.url, "leaderboards": ["none"]})) == 20
    successes(capped, lambda: ("POST /keys", {"name": "k", "role": "read"}))
    assert len(capped.call("GET", "/keys")["keys"]) == LOWERED["KEYS"]

    path, most = f"/leaderboards/{capped.board(('a', 1))}", LOWERED["VOIDED_RESULTS"]
    capped.call("POST", f"{path}/periods/monthly/close")
    assert successes(capped, lambda: (f"POST {path}/periods/monthly/reissue",), 409) == LOWERED["REVISIONS"] - 1
    boards = [capped.board(*((i, i) for i in range(n))) for n in (most, most + 1)]
    voids = [send(capped, f"POST /leaderboards/{it}/voids", {"since": "2020-01-01T00:00:00Z"}) for it in boards]
    assert [reply.status_code for reply in voids] == [200, 422]

    own = capped.board(segments=["s"], periods=["all"])
    results = [result(leaderboard=own, player_id=it, attributes={"s": it}) for it in names(10_001)]
    assert {it["status"] for it in send(capped, "POST /scores/batch", {"results": results[1:]}).json()["results"]} == {
        "accepted"
    }
    assert send(capped, "POST /scores", results[0]).status_code == 422


@pytest.mark.setups("embedded")
def test_boards_past_the_limit_are_refused_together(t, monkeypatch):
    monkeypatch.setattr(limits, "BOARDS", 3)
    with pytest.raises(Invalid, match="at most 3 leaderboards"):
        t.declare_boards({name: {} for name in "abc"})
    assert [it.id for it in t.boards().leaderboards] == ["global"]
    t.declare_boards({name: {} for name in "ab"})
    with pytest.raises(Invalid, match="at most 3 leaderboards"):
        t.put_board("c")


HUGE = ["1e999999999", "-1e999999999", "1e-999999999", "1e" + "9" * 30, "9" * 4000, "9" * 100_000, "0." + "9" * 100_000]
PLACES = [
    ("POST /scores", '{"player_id": "a", "match_id": "m", "score": X}'),
    ("POST /scores", '{"player_id": "a", "match_id": "m", "score": 1, "subscore": X}'),
    ("POST /scores", '{"player_id": "a", "match_id": "m", "score": 1, "finished_at": X}'),
    *(("PUT /leaderboards/b", f'{{"{name}": X}}') for name in ("min_score", "decimals", "max_points_per_second")),
    ("PUT /leaderboards/b", '{"tiers": [{"name": "t", "score": X}]}'),
]


def test_huge_numbers_and_deep_nesting_are_refused(capped):
    for value in [*HUGE, *(f'"{it}"' for it in HUGE), "[" * 100_000 + "]" * 100_000]:
        for call, body in PLACES:
            assert send(capped, call, body.replace("X", value)).status_code == 422, (body, value[:20])
    for value in HUGE[:5]:
        for query in "at?score=", "top?n=", "top?revision=":
            assert send(capped, *read(query + value)).status_code == 422
    for value in HUGE:
        assert send(capped, "POST /scores", f'{{"player_id": {value}, "match_id": 1, "score": 1}}').status_code == 422
    weighed = capped.board(weights={"a": "1e-999999999", "b": 1})
    assert send(capped, *score(leaderboard=weighed, stats={"a": "1e-999999999", "b": 1})).is_success


@pytest.mark.slow
@pytest.mark.parametrize("item", ["{},", *["0,", "[],"] * (TIMES > 1)])
def test_a_body_full_of_tiny_values_fits_in_memory(capped, item):
    items = item * (16 * MIB // len(item) - 50) + "0"
    assert send(capped, "POST /scores/batch", f'{{"results": [{items}]}}').status_code == 422
    body = f'{{"results": [{{"player_id": 1, "match_id": 1, "score": 1, "metadata": {{"a": [{items}]}}}}]}}'
    assert "rejected" in send(capped, "POST /scores/batch", body).text


@pytest.mark.parametrize(
    ("call", "body"),
    [
        ("POST /players", lambda text: {"names": {"a": text}}),
        ("POST /leaderboards/global/ranks", lambda text: {"player_ids": [text]}),
        ("POST /scores/batch", lambda text: {"results": [result(player_id=text, score=[])]}),
        ("POST /scores/batch", lambda text: {"results": [result(player_id=text), result(score="0.5")]}),
    ],
)
def test_a_refused_body_is_not_kept(capped, call, body):
    text, before = json.dumps(body("x" * 4_000_000)), capped.worker.memory_info().rss
    for _ in range(40):
        assert (reply := send(capped, call, text)).status_code == 422 or "rejected" in reply.text
    assert capped.worker.memory_info().rss - before < 80 * MIB


def test_credentials(capped):
    def status(credential):
        return send(capped, *read("me"), key=credential).status_code

    assert [status(token("a").rjust(size)) for size in (8192, 8193)] == [200, 401]
    assert status(base64.urlsafe_b64encode(b"[" * 6000).decode() + ".e30.AAAA") == 401


@contextmanager
def connected(server, text):
    with socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        connection.settimeout(30)
        connection.connect(("127.0.0.1", server.port))
        with suppress(ConnectionError):
            connection.sendall(text.encode("latin-1"))
        yield connection


def head(call, *headers, key=ADMIN_KEY):
    return "\r\n".join([f"{call} HTTP/1.1", *[f"authorization: Bearer {key}"] * bool(key), *headers, "\r\n"])


def status_on(connection):
    return int(connection.recv(12)[9:] or 0)


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (head("GET /readyz", "x: " + "x" * 32_000), 200),
        (head("GET /readyz", "x: " + "x" * 70_000), 431),
        (head("GET /readyz", *["x: x"] * 99), 200),
        (head("GET /readyz", *["x: x"] * 100), 431),
        (head("GET /overview", "x-forwarded-for: \xff", key=None), 200),
        (head("GET /overview", "x-forwarded-for: " + "127.0.0.1," * 3000, key=None), 200),
        (head("POST /scores", "content-length: 2, 2") + "{}", 400),
        (head("POST /scores", "content-length: -1"), 400),
        (head("POST /scores", f"content-length: {2**62}"), 413),
        (head("POST /scores", "transfer-encoding: chunked") + "f" * 40 + "\r\n", 400),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_odd_and_huge_heads(capped, text, status):
    with connected(capped, text) as connection:
        assert status_on(connection) == status


def test_clients_that_stall_are_cut_off(capped):
    def open_ports():
        return {it.raddr.port for it in capped.worker.net_connections() if it.raddr}

    stalls = [
        ("", 0),
        ("GET /readyz HTTP/1.1\r\nhost:", 0),
        (head("GET /readyz"), 200),
        *((head("POST /scores", f"content-length: {size}") + "{", 408) for size in (10, 100_000)),
        (head("POST /scores", "transfer-encoding: chunked") + "1\r\n{\r\n", 408),
        *((head("POST /scores", f"content-length: {size}", key=None), 401) for size in (10, 100_000)),
        (head("GET /readyz", "content-length: 10"), 200),
    ]
    with ExitStack() as stack:
        stalled = [stack.enter_context(connected(capped, text)) for text, _ in stalls]
        deaf = stack.enter_context(connected(capped, head("GET /openapi.json") * 150))
        assert capped.status("/readyz") == 200
        assert list(map(status_on, stalled)) == [status for _, status in stalls]
        until(lambda: open_ports().isdisjoint(it.getsockname()[1] for it in [*stalled, deaf]), seconds=30)


def test_players_cannot_take_the_room_for_results(capped):
    def first_answer(players):
        """Each stalls on a body that may come to 4 MiB."""
        call = "POST /leaderboards/global/ranks", "transfer-encoding: chunked"
        stalled = [stack.enter_context(connected(capped, head(*call, key=token(it)))) for it in players]
        return status_on(select.select(stalled, [], [], 30)[0][0])

    with ExitStack() as stack:
        assert first_answer(["greedy"] * 2) == 429
        assert first_answer(names(17)) == 503
        assert send(capped, *padded(*score(), 100_000)).status_code == 202


def test_a_node_has_a_limit_on_streams(capped):
    with ExitStack() as stack:

        def opens():
            return status_on(stack.enter_context(connected(capped, head("GET /leaderboards/global/stream")))) == 200

        until(lambda: not opens(), seconds=10)
        assert capped.call("GET", "/vitals")["streams"] == LOWERED["STREAMS"]
