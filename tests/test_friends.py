"""Friends from a studio's own service, or from the caller."""

import time

import pytest
from support import Server, pairs, play, token

from testbed.daemon import until
from toprung import Conflict, FriendsService, Unavailable


def test_the_service_takes_the_place_of_stored_lists_and_is_cached(store, receiver):
    store.t.set_friends("a/?", ["c"])
    t = store.reopen(friends=FriendsService(f"{receiver.url}/of/{{player}}", "their-token", cache_seconds=0.5))
    play(t, "global", ("a/?", 1), (7, 2), ("c", 3))
    receiver.answer = lambda path: (200, b'{"friends": [7, "nobody"], "more": 1}')
    assert (pairs(t.ranking(friends_of="a/?").top()), t.friends("a/?")) == ([("7", 2), ("a/?", 1)], ["7", "nobody"])
    assert [(path, headers["authorization"]) for path, headers, _ in receiver.requests] == [
        ("/of/a%2F%3F", "Bearer their-token")
    ]
    receiver.answer = lambda path: (200, b'["c"]')
    until(lambda: t.friends("a/?") == ["c"], seconds=5)
    with pytest.raises(Conflict, match="friends service"):
        t.set_friends("a", [])


@pytest.mark.setups("embedded")
@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda path: (404, b""), "answered 404"),
        (lambda path: (200, b"<html>"), "bad answer"),
        (lambda path: (200, b'["a\\nb"]'), "control"),
        (lambda path: (200, b" " * 5_000_000), "more than"),
        (lambda path: time.sleep(1), "within 0.3 s"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_service_that_fails_gives_no_board(store, receiver, answer, cause):
    receiver.answer = answer
    t = store.reopen(friends=FriendsService(f"{receiver.url}/?p={{player}}", timeout_seconds=0.3))
    with pytest.raises(Unavailable, match=cause):
        t.ranking(friends_of="a").top()


def test_a_hanging_service_gives_503_and_holds_up_no_other_read(tmp_path, receiver):
    with Server(tmp_path, "--friends-url", f"{receiver.url}/{{player}}") as server:
        others = []
        receiver.answer = lambda path: others.append(server.status("/leaderboards/global/top")) or (500, b"")
        reply = server.request("GET", "/leaderboards/global/top", friends_of="a")
        assert (reply.status_code, reply.json()["detail"], others) == (503, "the friends service answered 500", [200])


def test_a_board_of_the_players_that_the_caller_names(server):
    path = f"/leaderboards/{server.board(('me', 1), ('friend', 2), ('stranger', 3))}/among"
    page = server.call("POST", path, {"player_ids": ["friend", "friend", "nobody"]}, token("me"))
    assert [(entry["rank"], entry["player_id"]) for entry in page["entries"]] == [(1, "friend"), (2, "me")]
    assert server.call("POST", path, {"player_ids": []})["entries"] == []
