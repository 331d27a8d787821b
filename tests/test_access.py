import json
import ssl
import subprocess
import time
from collections import defaultdict
from datetime import datetime

import httpx
import jwt
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from support import ADMIN_KEY, JWT_KEY, TOPRUNG, Server, token, unique

from testbed.daemon import until
from testbed.postgres import execute
from toprung.http.throttle import RateLimits, Throttle

ROLES = ["anyone", "player", "read", "write", "admin"]
WEAKEST = {
    "anyone": "GET /leaderboards/{board}/top, GET /healthz, GET /readyz, GET /openapi.json, GET /docs,"
    "GET /overview, GET /leaderboards/{board}/overview, GET /leaderboards/{board}/stream",
    "player": """GET /leaderboards/{board}/players/{player}, POST /leaderboards/{board}/ranks, GET /friends/{player},
        GET /leaderboards/{board}/at, GET /leaderboards/{board}/distribution, GET /players/{player},
        GET /leaderboards/{board}/history/{player}, GET /standings/{player}, GET /leaderboards/{board}/me,
        POST /leaderboards/{board}/among, GET /leaderboards/{board}/periods,
        GET /leaderboards/{board}/placings/{player}, GET /leaderboards/{board}/league/{player},
        GET /leaderboards/{board}/teams/{team}, GET /leaderboards/{board}/periods/{period}/entrants/{player}""",
    "read": """GET /leaderboards, GET /leaderboards/{board}, GET /status, GET /leaderboards/{board}/periods/{period},
        GET /leaderboards/{board}/periods/{period}/winners, GET /leaderboards/{board}/periods/{period}/withdrawn,
        GET /vitals, GET /metrics, GET /leaderboards/{board}/export, GET /leaderboards/{board}/results""",
    "write": """POST /scores, POST /scores/batch, PUT /friends/{player}, PUT /players/{player},
        POST /leaderboards/{board}/matches, POST /flags/{flag_id}/verdict, POST /friends, POST /players,
        PUT /leaderboards/{board}/imports/{import_id}, DELETE /leaderboards/{board}/imports/{import_id},
        PUT /leaderboards/{board}/periods/{period}/entrants/{player}""",
    "admin": """PUT /leaderboards/{board}, DELETE /leaderboards/{board}, POST /keys, GET /keys, DELETE /keys/{key_id},
        POST /tokens, POST /index/rebuild, POST /index/verify, GET /set-aside, POST /set-aside/retry,
        DELETE /set-aside, DELETE /holds/{hold}, POST /leaderboards/{board}/periods/{period}/close,
        POST /leaderboards/{board}/periods/{period}/reissue, POST /webhooks, GET /webhooks,
        DELETE /webhooks/{webhook_id}, GET /webhooks/{webhook_id}/deliveries, POST /webhooks/{webhook_id}/retry,
        GET /flags, GET /flags/{flag_id}, POST /flags/{flag_id}/approve, POST /flags/{flag_id}/reject, GET /audit,
        POST /leaderboards/{board}/voids, DELETE /leaderboards/{board}/voids/{void_id}, GET /bans, POST /bans,
        POST /unbans, PUT /bans/{player}, DELETE /bans/{player}, GET /personal-data/{player},
        DELETE /players/{player}, PUT /leaderboards, GET /backup""",
}


def status(server, path, key, **query):
    return server.request("GET", path, key=key, **query).status_code


def test_every_route_against_every_role(server):
    weakest = {tuple(call.split()): role for role, calls in WEAKEST.items() for call in calls.split(",")}
    documented = server.call("GET", "/openapi.json")["paths"]
    assert set(weakest) == {(method.upper(), path) for path, methods in documented.items() for method in methods}
    keys = [None, token("me"), server.key("read"), server.key("write"), server.key("admin")]
    for (method, template), needed in weakest.items():
        path = template.format_map(defaultdict(lambda: "none", board=server.board(), player="me", period="2026-01"))
        for role, key in zip(ROLES, keys, strict=True):
            headers = {"authorization": f"Bearer {key}"} if key else {}
            with server.client.stream(method, path, json=None if method == "GET" else {}, headers=headers) as reply:
                code = reply.status_code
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


@pytest.mark.setups("embedded")
def test_a_visitor_is_told_of_public_boards_and_begun_seasons_only(server):
    seasons = [{"name": "secret", "start": "2999-01-01T00:00:00Z", "end": "2999-02-01T00:00:00Z"}]
    public, private = server.board(("a", 1), seasons=seasons, periods=["all"]), server.board(public=False)
    seen = [server.call("GET", "/overview", key=key)["leaderboards"] for key in (None, token("a"))]
    assert [(public in ids, private in ids) for ids in seen] == [(True, False), (True, True)]
    assert server.call("GET", "/overview", key=server.key("read", leaderboards=[private]))["leaderboards"] == [private]
    assert server.call("GET", f"/leaderboards/{public}/overview", key=None)["kinds"] == ["all"]
    assert [status(server, f"/leaderboards/{private}/{it}", None) for it in ("overview", "stream")] == [401, 401]
    for query in {"n": 101}, {"player": "a"}, {"friends_of": "a"}:
        assert status(server, f"/leaderboards/{public}/stream", None, **query) == 401
    assert status(server, f"/leaderboards/{public}/stream", token("b"), friends_of="a") == 403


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


def test_tokens_from_a_login_that_publishes_and_rotates_its_keys(tmp_path, receiver):
    keys = {kid: ec.generate_private_key(ec.SECP256R1()) for kid in ("old", "new")}

    def publish(kid):
        jwk = jwt.algorithms.ECAlgorithm.to_jwk(keys[kid].public_key(), as_dict=True) | {"kid": kid}
        receiver.answer = lambda path: (200, json.dumps({"keys": [jwk]}).encode())

    def signed(kid="old", key=None, **claims):
        claims = {"sub": "a", "exp": int(time.time()) + 60, "aud": "game", "iss": "login"} | claims
        return jwt.encode(claims, key or jwt.Key.load(keys[kid], "ES256"), headers={"kid": kid})

    publish("old")
    options = "--jwks-url", receiver.url, "--jwt-audience", "game", "--jwt-issuer", "login"
    with Server(tmp_path, *options, TOPRUNG_JWT_SECRET="") as server:
        tokens = signed(), signed(aud="other"), signed(iss="other"), signed(key=JWT_KEY)
        assert [status(server, "/leaderboards/global/me", it) for it in tokens] == [200, 401, 401, 401]
        publish("new")
        until(lambda: status(server, "/leaderboards/global/me", signed("new")) == 200, seconds=10)
        assert {status(server, "/leaderboards/global/me", signed(sub=str(i))) for i in range(20)} == {401}
        assert len(receiver.requests) <= 3  # an unknown key does not have them fetched every time


def test_players_and_addresses_are_limited_and_keys_are_not(tmp_path):
    def codes(count, key=None, forwarded=None, path="/leaderboards/global/top"):
        headers = {"x-forwarded-for": forwarded} if forwarded else {}
        return [server.request("GET", path, key=key, headers=headers).status_code for _ in range(count)]

    with Server(tmp_path, "--player-rate", "0.2", "--anonymous-rate", "0.1") as server:
        assert codes(5, token("a")) == [200, 200, 200, 429, 429]
        assert 1 <= int(server.request("GET", "/players/a", key=token("a", seconds=9)).headers["retry-after"]) <= 5
        assert codes(1, token("b")) + codes(20, ADMIN_KEY) + codes(9, path="/readyz") == [200] * 30
        assert codes(3, forwarded="192.0.2.1") + codes(1, forwarded="192.0.2.2") == [200, 200, 429, 200]
        assert codes(1, forwarded="made-up, 192.0.2.9, 192.0.2.1, 127.0.0.7") == [429]
        assert codes(3, "a.b.c", "192.0.2.3") == [401, 401, 429]


@pytest.mark.parametrize(
    ("peer", "forwarded", "address"),
    [
        ("192.0.2.1:5", ["198.51.100.1"], "192.0.2.1"),
        ("10.0.0.1:5", [], "10.0.0.1"),
        ("10.0.0.1:5", ["203.0.113.9, 198.51.100.1", "10.1.1.1"], "198.51.100.1"),
        ("[::ffff:10.0.0.1]:5", ["198.51.100.1:4711"], "198.51.100.1"),
        ("10.0.0.1:5", ["[2001:db8::1]:4711"], "20010db800000000/64"),
        ("10.0.0.1:5", ["2001:db8::2"], "20010db800000000/64"),
        ("10.0.0.1:5", ["198.51.100.1, nonsense"], "unknown"),
    ],
)
def test_only_trusted_proxies_can_name_the_address(peer, forwarded, address):
    assert Throttle(RateLimits(trusted_proxies=["10.0.0.0/8"])).address(peer, forwarded) == address


def certificate(folder):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=scores.example")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, datetime(2020, 1, 1), datetime(2099, 1, 1))
    (folder / "cert").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM))
    (folder / "key").write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return folder / "cert", folder / "key"


@pytest.mark.parametrize("is_mutual", [False, True])
def test_tls(tmp_path, is_mutual):
    def client(*identity):
        context = ssl.create_default_context(cafile=cert)
        context.check_hostname = False
        if identity:
            context.load_cert_chain(*identity)
        return httpx.Client(base_url=server.url.replace("http", "https"), verify=context, trust_env=False)

    cert, key = certificate(tmp_path)
    server = Server(tmp_path, "--tls-cert", cert, "--tls-key", key, *["--tls-client-ca", cert] * is_mutual)
    plain, server.client = server.client, client(cert, key)
    with server, plain, client() as nameless:
        for refused in [plain, nameless][: 1 + is_mutual]:
            with pytest.raises(httpx.TransportError):
                refused.get("/readyz")
        if not is_mutual:
            assert nameless.get("/readyz").status_code == 200
            assert "0 players" in subprocess.check_output(
                [*TOPRUNG, "top", "--data", server.data], env=server.env, text=True
            )
    wrong = subprocess.run([*TOPRUNG, "serve", "--tls-cert", key, "--tls-key", key], capture_output=True, text=True)
    assert "the TLS files must be PEM" in wrong.stderr
