import json
import re
import socket
from contextlib import ExitStack
from decimal import Decimal
from urllib.parse import quote

import pytest
from openapi_spec_validator import OpenAPIV31SpecValidator
from support import ADMIN_KEY, token, unique

from testbed.daemon import until
from toprung.model import limits


def result(board, player="a", score=1, **more):
    return {"leaderboard": board, "player_id": player, "match_id": unique(), "score": score} | more


def test_a_result_is_accepted_once(server):
    first = result(board := server.board(periods=["all"]))
    replies = [server.request("POST", "/scores", body) for body in (first, first, first | {"score": 2})]
    assert [reply.status_code for reply in replies] == [202, 202, 409]
    assert [reply.json() for reply in replies[:2]] == [{"status": "accepted"}, {"status": "duplicate"}]
    waited = server.request("POST", "/scores", result(board, "b", 5), wait="true")
    standings = [{"period": "all", "rank": 1, "previous_rank": None, "score": 5, "improved": True}]
    assert (waited.status_code, waited.json()) == (200, {"status": "accepted", "standings": standings})


def test_a_batch_answers_for_each_item_in_order(server):
    good = result(board := server.board())
    items = [good, 7, good | {"score": "lots"}, good, good | {"score": 2}, result("nope"), result(board, "b")]
    answer = server.call("POST", "/scores/batch", {"results": items})["results"]
    expected = ["accepted", "rejected", "rejected", "duplicate", "conflict", "rejected", "accepted"]
    assert [item["status"] for item in answer] == expected
    assert ["detail" in item for item in answer] == [status in ("rejected", "conflict") for status in expected]


def test_scores_stay_exact_numbers_both_ways(server):
    board = server.board(decimals=2)
    text = json.dumps(result(board, score="SCORE", finished_at="1960-01-01T01:00:00.000001+01:00"))
    server.call("POST", "/scores", text.replace('"SCORE"', "90071992547409.93"), wait="true")
    entry = '{"rank":1,"player_id":"a","score":90071992547409.93,"achieved_at":"1960-01-01T00:00:00.000001Z"}'
    assert entry in server.request("GET", f"/leaderboards/{board}/top").text


@pytest.mark.parametrize("player", ["a/b", "a/../b", "50%25", "a+b c", "é?#&", "top", "null", "<b>", "/", "a\u2028"])
def test_any_id_travels_in_a_path_and_a_query(server, player):
    board, encoded = server.board((player, 1), ("other", 2)), quote(player, safe="")
    assert server.call("GET", f"/leaderboards/{board}/players/{encoded}")["rank"] == 2
    assert len(server.call("GET", f"/leaderboards/{board}/history/{encoded}")["results"]) == 1
    assert server.call("GET", f"/leaderboards/{board}/top", friends_of=player)["total"] == 1


def test_every_read_takes_the_view_parameters_together(server):
    board = server.board(segments=["country"])
    me, friend, abroad = unique("p"), unique("p"), unique("p")
    for player, score, country in (me, 1, "DE"), (friend, 2, "DE"), (abroad, 3, "FR"), ("stranger", 4, "DE"):
        at = "2026-05-05T00:00:00Z"
        server.call(
            "POST",
            "/scores",
            result(board, player, score, attributes={"country": country}, finished_at=at),
            wait="true",
        )
    assert server.call("PUT", f"/friends/{me}", {"friends": [friend, abroad, friend]}) == {"friends": [friend, abroad]}
    server.call("PUT", f"/players/{friend}", {"name": "Fritz"})
    view = {"period": "2026-W19", "segment": "country:DE", "friends_of": me, "approximate": "true", "key": token(me)}
    path = f"/leaderboards/{board}"
    assert [(e["player_id"], e.get("name")) for e in server.call("GET", f"{path}/top", **view)["entries"]] == [
        (friend, "Fritz"),
        (me, None),
    ]
    mine = server.call("GET", f"{path}/me", **view)
    assert (mine["rank"], mine["total"], mine["top_percent"], mine["exact"], len(mine["around_me"])) == (
        2,
        2,
        100,
        True,
        2,
    )
    assert server.call("GET", f"{path}/players/{abroad}", **view)["rank"] is None
    ranks = server.call("POST", f"{path}/ranks", {"player_ids": [me, abroad, friend]}, **view)
    assert ranks == {"total": 2, "ranks": [2, None, 1], "scores": [1, None, 2], "exact": True}
    assert server.call("GET", f"{path}/at", score=1, **view)["entry"]["player_id"] == me
    assert server.call("GET", f"{path}/at", percentile=50, **view)["entry"]["player_id"] == friend
    assert [bucket["count"] for bucket in server.call("GET", f"{path}/distribution", **view)["buckets"]] == [1, 1]
    assert [s["rank"] for s in server.call("GET", f"/standings/{me}", leaderboards=board)["standings"]] == [4]


def test_put_keeps_the_settings_that_it_omits(server):
    path = f"/leaderboards/{server.board(decimals=2, max_score=9.58, grace_seconds=None)}"
    board = server.call("PUT", path, {"public": False})
    assert (board["max_score"], board["grace_seconds"], board["public"]) == (Decimal("9.58"), None, False)
    assert server.call("PUT", path, server.request("GET", path).content) == board
    assert server.call("PUT", path, {"max_score": None})["max_score"] is None
    assert [server.request("DELETE", path).status_code for _ in range(2)] == [204, 404]


@pytest.mark.parametrize(
    ("call", "body", "status", "cause"),
    [
        ("POST /scores", b"{", 400, "not valid JSON"),
        ("POST /scores", b"", 400, "not valid JSON"),
        ("POST /scores", b'{"player_id": "\xff"}', 400, "not valid JSON"),
        ("POST /scores", b'{"score": "lots", oops', 400, "not valid JSON"),
        ("POST /scores", b'{"metadata": {"a": ' + b"[" * 100_000, 422, "nested"),
        ("POST /scores", {"player_id": "a", "score": 1}, 422, "match_id"),
        ("POST /scores", result("nope"), 404, "no leaderboard 'nope'"),
        ("POST /scores", b" " * 3_000_000, 413, "262,144 bytes"),
        ("POST /scores", [b" " * 300_000], 413, "262,144 bytes"),
        ("POST /scores/batch", {"results": [{}] * 10_001}, 422, "10000"),
        ("POST /leaderboards/global/ranks", {"player_ids": ["abc", "a\nb"]}, 422, "control"),
        ("PUT /leaderboards/Bad", {}, 422, "leaderboard id"),
        ("PUT /leaderboards/b", {"id": "c"}, 422, "id cannot"),
        ("PUT /friends/a", {"friends": ["b"] * 10_001}, 422, "10000"),
        ("GET /leaderboards/global/top?n=1001", None, 422, "1000"),
        ("GET /leaderboards/global/top?peroid=daily", None, 422, "peroid"),
        ("GET /leaderboards/global/top?period=2026-W54", None, 422, "calendar"),
        ("GET /leaderboards/global/top?cursor=%C3%A9", None, 422, "cursor"),
        ("GET /leaderboards/global/top?cursor=kwEBoWE&offset=1", None, 422, "not both"),
        ("GET /leaderboards/global/top?friends_of=%ff", None, 422, "UTF-8"),
        ("GET /leaderboards/global/top?n=1&n=2", None, 422, "repeats"),
        ("GET /leaderboards/global/at", None, 422, "score or percentile"),
        ("GET /leaderboards/global/at?percentile=nan", None, 422, "0 to 100"),
        ("GET /leaderboards/global/at?score=snan", None, 422, "finite"),
        ("GET /leaderboards/global/players/a%00", None, 422, "control"),
        ("PUT /friends/%ff", {"friends": []}, 422, "UTF-8"),
        ("PUT /players/%ff", {"name": "x"}, 422, "UTF-8"),
        ("GET /leaderboards/nope/top", None, 404, "no leaderboard"),
        ("GET /nope", None, 404, "/docs"),
        ("GET /scores", None, 405, "POST"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_are_problem_documents_that_name_the_cause(server, call, body, status, cause):
    reply = server.request(*call.split(), body)
    assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json")
    assert reply.json()["status"] == status
    assert cause in reply.json()["detail"]


def test_a_body_may_come_in_chunks(server):
    text = json.dumps(result(server.board())).encode()
    assert server.call("POST", "/scores", iter([text[:9], text[9:]])) == {"status": "accepted"}


def raw_post(server, body, length):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=20)
    head = f"POST /scores/batch HTTP/1.1\r\nauthorization: Bearer {ADMIN_KEY}\r\ncontent-length: {length}\r\n\r\n"
    connection.sendall(head.encode() + body)
    return connection


def test_clients_that_hang_up_harm_nobody(server):
    board = server.board()
    for size in 1, 100, 1000:
        body = json.dumps({"results": [result(board) for _ in range(size)]}).encode()
        for sent in body, body[:-5]:
            raw_post(server, sent, len(body)).close()
    assert server.call("POST", "/scores", result(board, "b", 2), wait="true")["standings"][0]["rank"] == 1
    assert "Traceback" not in server.output.read_text()


def test_large_bodies_share_a_budget(server):
    body = json.dumps({"results": [result(server.board())] * 100})
    with ExitStack() as stalled:

        def is_refused():
            stalled.enter_context(raw_post(server, b"{", limits.BATCH_BODY_BYTES))
            return server.request("POST", "/scores/batch", body).headers.get("retry-after")

        until(is_refused, seconds=10)
        assert server.request("POST", "/scores", result(server.board())).status_code == 202
    until(lambda: server.request("POST", "/scores/batch", body).status_code == 202, seconds=10)


@pytest.mark.parametrize("header", ["authorization", "if-none-match", "content-type"])
def test_a_header_that_is_not_text_is_no_fault_of_the_server(server, header):
    assert server.client.get("/leaderboards/global/top", headers={header: b"Bearer \xff"}).status_code in (
        200,
        400,
        401,
    )
    assert server.status("/readyz") == 200


def test_an_etag_holds_until_the_page_changes(server):
    player = unique("p")
    path = f"/leaderboards/{(board := server.board((player, 1)))}/top"
    changes = [("POST", "/scores?wait=true", result(board, player, 2)), ("PUT", f"/players/{player}", {"name": "Ada"})]
    for change in changes:
        asked = {"if-none-match": server.request("GET", path).headers["etag"]}
        server.board(("elsewhere", 1))
        assert server.request("GET", path, headers=asked).status_code == 304
        server.call(*change)
        assert server.request("GET", path, headers=asked).status_code == 200
    assert server.request("HEAD", path).content == b""


def test_other_sites_may_read_but_not_write(server):
    def allowed(path):
        return server.request("OPTIONS", path, key=None).headers.get("access-control-allow-methods")

    assert [allowed(path) for path in ("/leaderboards/global/ranks", "/friends/a", "/scores")] == ["POST", "GET", None]
    for key in None, token("a"):
        assert server.request("GET", "/leaderboards/global/me", key=key).headers["access-control-allow-origin"] == "*"


def test_the_api_describes_itself_without_other_hosts(server):
    document = server.request("GET", "/openapi.json", key=None).json()
    OpenAPIV31SpecValidator(document).validate()
    page = server.client.get("/docs").text
    assert all(path in page for path in document["paths"])
    assert set(re.findall(r'href="#(\w+)"', page)) <= set(re.findall(r'id="(\w+)"', page))
    assert "//" not in page
    assert server.status("/static/common/docs.css") == 200
