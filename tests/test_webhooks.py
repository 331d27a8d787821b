import json
import threading
from datetime import timedelta

import pytest
from standardwebhooks import Webhook
from support import NOW, closed, play

from testbed.daemon import free_port, until
from toprung import Invalid


def told(receiver, path="/"):
    return [
        (message["type"], message["data"])
        for at, _, body in receiver.requests
        if at == path and (message := json.loads(body))
    ]


def all_delivered(t):
    until(lambda: not any(hook.waiting for hook in t.webhooks.all()), seconds=20)


def test_closing_and_reissuing_are_announced_once_and_signed(store, receiver):
    t = store.t
    if store.services:
        store.another_node()
    hook = t.webhooks.create(receiver.url, ["period.closed", "period.reissued"], ["global"])
    t.put_board("other")
    play(t, "global", ("a", 1), ("imported", 1, "2020-02-02T00:00:00Z"))
    play(t, "other", ("a", 1))
    store.now += timedelta(days=1)
    for board, key in ("global", "2027-01-04"), ("global", "2020-02"), ("other", "2027-01-04"):
        closed(t, board, key)
    play(t, "global", ("late", 1, NOW))
    t.periods().reissue("2027-01-04")
    all_delivered(t)
    day = {"leaderboard": "global", "period": "2027-01-04", "kind": "daily"}
    day |= {"starts_at": "2027-01-04T00:00:00Z", "ends_at": "2027-01-05T00:00:00Z"}
    assert sorted(told(receiver)) == [
        ("period.closed", day | {"revision": 1, "total": 1}),
        ("period.reissued", day | {"revision": 2, "total": 2, "added": 1, "removed": 0, "changed": 0}),
    ]
    for _, headers, body in receiver.requests:
        assert Webhook(hook.secret).verify(body, headers) == json.loads(body)


def test_a_failure_is_visible_and_is_tried_again_after_a_restart_with_the_same_id(store, receiver):
    receiver.answer = lambda path: (500, b"")
    failing, dead = (store.t.webhooks.create(url).id for url in (receiver.url, f"http://127.0.0.1:{free_port()}"))
    store.t.periods().close("daily")
    until(lambda: [hook.failing for hook in store.t.webhooks.all()] == [1, 1])
    (first,), (second,) = (store.t.webhooks.deliveries(hook).deliveries for hook in (failing, dead))
    assert (first.attempts, first.last_error, first.next_attempt_at) == (
        1,
        "it answered 500",
        NOW + timedelta(seconds=5),
    )
    assert "ConnectError" in second.last_error
    store.t.webhooks.delete(dead)

    store.now += timedelta(days=30)
    t = store.reopen()
    until(lambda: t.webhooks.deliveries(failing).deliveries[0].attempts == 2)
    receiver.answer = lambda path: (204, b"")
    t.webhooks.retry(failing)
    all_delivered(t)
    assert (len(receiver.requests), receiver.ids()) == (3, {first.id})


@pytest.mark.setups("embedded")
def test_a_slow_receiver_holds_up_nothing_else(t, receiver):
    release = threading.Event()
    receiver.answer = lambda path: (path != "/slow" or release.wait(30)) and (200, b"")
    for path in "/slow", "/quick":
        t.webhooks.create(receiver.url + path, ["period.closed"])
    try:
        for key in "daily", "weekly", "monthly":
            t.periods().close(key)
        until(lambda: len(told(receiver, "/quick")) == 3, seconds=10)
        assert len(told(receiver, "/slow")) == 1
    finally:
        release.set()
    all_delivered(t)


def test_a_new_leader_is_announced_unless_they_come_from_history(store, receiver):
    t = store.t
    t.put_board("b", periods=["all"])
    play(t, "b", ("before", 1))
    store.now += timedelta(seconds=1)
    t.webhooks.create(receiver.url, ["leader.changed"])

    def lead(*result, **more):
        play(t, "b", result, **more)
        until(lambda: t._log.sql.rows("SELECT player FROM toprung.leaders") == [result[:1]], seconds=20)

    lead("before", 0, NOW - timedelta(days=9))
    lead("ada", 5)
    lead("ada", 6)
    lead("imported", 7, timeless=True)
    lead("old", 8, "2020-01-01T00:00:00Z")
    all_delivered(t)
    t = store.reopen()
    lead("bo", 9)
    all_delivered(t)
    assert [(data["player_id"], data["score"], data["previous_player_id"]) for _, data in told(receiver)] == [
        ("ada", 5, "before"),
        ("bo", 9, "old"),
    ]


@pytest.mark.setups("embedded")
@pytest.mark.parametrize(
    "url",
    [
        "ftp://host",
        "host/path",
        "http://",
        "http://a b",
        "http://host:port",
        "http://h\n",
        "http://127.0.0.999",
        "http://\N{SNOWMAN}",
    ],
)
def test_a_bad_url_is_refused(t, url):
    with pytest.raises(Invalid, match="url"):
        t.webhooks.create(url)
