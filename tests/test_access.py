import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from support import ADMIN_KEY, JWT_KEY, Server, token, unique

from testbed.daemon import until
from testbed.postgres import execute

ROLES = ["anyone", "player", "read", "write", "admin"]
WEAKEST = {
    "anyone": "GET /leaderboards/{board}/top, GET /healthz, GET /readyz, GET /openapi.json, GET /docs",
    "player": """GET /leaderboards/{board}/players/{player}, POST /leaderboards/{board}/ranks, GET /friends/{player},
        GET /leaderboards/{board}/at, GET /leaderboards/{board}/distribution, GET /players/{player},
        GET /leaderboards/{board}/history/{player}, GET /standings/{player}, GET /leaderboards/{board}/me,
        POST /leaderboards/{board}/among, GET /leaderboards/{board}/periods,
        GET /leaderboards/{board}/placings/{player}""",
    "read": """GET /leaderboards, GET /leaderboards/{board}, GET /status, GET /leaderboards/{board}/periods/{period},
        GET /leaderboards/{board}/periods/{period}/winners, GET /leaderboards/{board}/periods/{period}/withdrawn""",
    "write": "POST /scores, POST /scores/batch, PUT /friends/{player}, PUT /players/{player}",
    "admin": """PUT /leaderboards/{board}, DELETE /leaderboards/{board}, POST /keys, GET /keys, DELETE /keys/{key_id},
        POST /tokens, POST /index/rebuild, POST /index/verify, GET /set-aside, POST /set-aside/retry,
        DELETE /set-aside, DELETE /holds/{hold}, POST /leaderboards/{board}/periods/{period}/close,
        POST /leaderboards/{board}/periods/{period}/reissue, POST /webhooks, GET /webhooks,
        DELETE /webhooks/{webhook_id}, GET /webhooks/{webhook_id}/deliveries, POST /webhooks/{webhook_id}/retry""",
}


def status(server, path, key, **query):
    return server.request("GET", path, key=key, **query).status_code


def test_every_route_against_every_role(server):
    weakest = {tuple(call.split()): role for role, calls in WEAKEST.items() for call in calls.split(",")}
    documented = server.call("GET", "/openapi.json")["paths"]
    assert set(weakest) == {(method.upper(), path) for path, methods in documented.items() for method in methods}
    keys = [None, token("me"), server.key("read"), server.key("write"), server.key("admin")]
    for (method, template), needed in weakest.items():
        path = template.format(
            board=server.board(), player="me", key_id="none", period="2026-01", hold="none", webhook_id="none"
        )
        for role, key in zip(ROLES, keys, strict=True):
            code = server.request(method, path, None if method == "GET" else {}, key).status_code
            if ROLES.index(role) < ROLES.index(needed) or (template.endswith("/me") and role != "player"):
                assert code == (403 if key else 401), (method, path, role)
            else:
                assert code in (200, 204, 404, 409, 422), (method, path, role)


def test_anyone_sees_the_top_100_of_a_public_board_and_no_more(server):
    path = f"/leaderboards/{(board := server.board(*((i, i) for i in range(150))))}/top"
    after_60 = server.call("GET", path, n=60, key=None)["next_cursor"]
    deeper = [{"n": 101}, {"offset": 1}, {"cursor": after_60, "n": 41}, {"friends_of": "1"}, {"metadata": "true"}]
    for query in deeper:
        assert [status(server, path, key, **query) for key in (ADMIN_KEY, None)] == [200, 401]  # also once cached
    assert status(server, path, None, cursor=after_60, n=40) == status(server, path, None) == 200
    server.call("PUT", f"/leaderboards/{board}", {"public": False})
    assert [status(server, path, key) for key in (None, token("a"), None)] == [401, 200, 401]
    assert status(server, path, None, period="secret-season") == 401


def test_a_player_sees_only_their_own_friends_history_and_metadata(server):
    path = f"/leaderboards/{(board := server.board())}"
    for score, player in enumerate("ab"):
        body = {"leaderboard": board, "player_id": player, "match_id": "m", "score": score, "metadata": {"of": player}}
        server.call("POST", "/scores", body, wait="true")
    for target in (
        "/friends/b",
        f"{path}/history/b",
        f"{path}/placings/b",
        f"{path}/top?friends_of=b",
        f"{path}/me?friends_of=b",
    ):
        assert [status(server, target, token(player)) for player in "ba"] == [200, 403]
    for key, seen in (ADMIN_KEY, [{"of": "b"}, {"of": "a"}]), (token("a"), [None, {"of": "a"}]):
        top = server.call("GET", f"{path}/top", key=key, metadata="true")
        other = server.call("GET", f"{path}/players/b", key=key, metadata="true", around=1)
        assert [e.get("metadata") for e in top["entries"]] == [e.get("metadata") for e in other["around_me"]] == seen
        assert other.get("metadata") == seen[0]


def test_a_key_limited_to_boards_reaches_no_others(server):
    mine, other = server.board(("a", 1)), server.board(("a", 1), public=False)
    key = server.key("write", leaderboards=[mine])
    items = [{"leaderboard": board, "player_id": "b", "match_id": "m", "score": 1} for board in (mine, other)]
    assert [server.request("POST", "/scores", item, key).status_code for item in items] == [202, 403]
    answer = server.call("POST", "/scores/batch", {"results": items}, key)
    assert [item["status"] for item in answer["results"]] == ["duplicate", "rejected"]
    for tail in "", "/top", "/players/a", "/history/a":
        assert [status(server, f"/leaderboards/{board}{tail}", key) for board in (mine, other)] == [200, 403]
    assert [board["id"] for board in server.call("GET", "/leaderboards", key=key)["leaderboards"]] == [mine]
    assert {s["leaderboard"] for s in server.call("GET", "/standings/a", key=key)["standings"]} == {mine}
    assert status(server, "/standings/a", key, leaderboards=other) == 403


def test_a_key_is_stored_hashed_and_revoked_at_once(server):
    made = server.call("POST", "/keys", {"name": unique(), "role": "read"})
    stored = b"".join(path.read_bytes() for path in server.data.glob("log.sqlite*"))
    if database := server.services.get("database"):
        stored = str(execute(database, "SELECT * FROM toprung.keys")).encode()
    assert made["id"].encode() in stored
    assert made["key"].encode() not in stored
    assert made["key"] not in server.request("GET", "/keys").text
    assert status(server, "/leaderboards", made["key"]) == 200
    server.call("DELETE", f"/keys/{made['id']}")
    assert status(server, "/leaderboards", made["key"]) == 401


@pytest.mark.setups("embedded")
@pytest.mark.parametrize(
    "bad",
    [
        token("a", secret="x" * 64),
        token("a", seconds=-5),
        token("a\n"),
        jwt.encode({"sub": "a"}, JWT_KEY),
        jwt.encode({"exp": 2**40}, JWT_KEY),
        jwt.encode({"sub": ["a"], "exp": 2**40}, JWT_KEY),
        jwt.encode({"sub": "a", "exp": 2**40}, None, "none"),
        "a.b.c",
        "x" * 9000,
    ],
    ids=lambda _: "",
)
def test_a_bad_credential_gets_401_even_where_none_is_needed(server, bad):
    reply = server.request("GET", "/leaderboards/global/top", key=bad)
    assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer")


@pytest.mark.setups("embedded")
def test_a_token_stops_working_when_it_expires(server):
    brief = server.call("POST", "/tokens", {"player_id": 7, "seconds": 2})["token"]
    assert server.call("GET", "/leaderboards/global/me", key=brief)["player_id"] == "7"
    until(lambda: status(server, "/leaderboards/global/me", brief) == 401, seconds=5)


def test_tokens_from_a_login_that_publishes_its_keys(tmp_path):
    private = ec.generate_private_key(ec.SECP256R1())
    signer = jwt.Key.load(private, "ES256")
    published = {"keys": [jwt.algorithms.ECAlgorithm.to_jwk(private.public_key(), as_dict=True) | {"kid": "k"}]}

    class Login(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(published).encode())

    def signed(key=signer, kid="k", **claims):
        claims = {"sub": "a", "exp": int(time.time()) + 60, "aud": "game", "iss": "login"} | claims
        return jwt.encode(claims, key, headers={"kid": kid})

    with HTTPServer(("127.0.0.1", 0), Login) as login:
        threading.Thread(target=login.serve_forever).start()
        options = (
            "--jwks-url",
            f"http://127.0.0.1:{login.server_port}/",
            "--jwt-audience",
            "game",
            "--jwt-issuer",
            "login",
        )
        try:
            with Server(tmp_path, *options, TOPRUNG_JWT_SECRET="") as server:
                tokens = signed(), signed(aud="other"), signed(iss="other"), signed(kid="x"), signed(JWT_KEY)
                assert [status(server, "/leaderboards/global/me", it) for it in tokens] == [200, 401, 401, 401, 401]
        finally:
            login.shutdown()
