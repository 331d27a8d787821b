"""Metrics, the alerts that rest on them, and logs."""

import json
import logging
import re
import signal
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families
from support import ADMIN_KEY, JWT_SECRET, Server, token, unique

import toprung
from testbed.daemon import free_port, until
from testbed.postgres import Postgres
from testbed.redis import Redis
from toprung.http.logs import Lines
from toprung.services import FriendsService, Kafka, Services

ROOT = Path(__file__).parents[1]


def scrape(server):
    """Each sample's value, by its name and then its labels' values."""
    reply = server.request("GET", "/metrics").raise_for_status()
    samples = [it for family in text_string_to_metric_families(reply.text) for it in family.samples]
    return {" ".join([it.name.removeprefix("toprung_"), *it.labels.values()]): it.value for it in samples}


@pytest.mark.setups("embedded", "postgres", "redis")
def test_requests_and_results_are_counted_by_outcome(server):
    board, before = server.board(), scrape(server)
    results = [{"leaderboard": board, "player_id": p, "match_id": "m", "score": 1} for p in "abcc"]
    server.call("POST", "/scores/batch", {"results": [*results, results[0] | {"score": 2}, {}]}, wait=True)
    server.call("POST", "/scores/batch", {"results": results}, dry_run=True)
    server.request("POST", "/scores", results[0], key=None)
    server.request("GET", f"/leaderboards/{unique()}/top")
    expected = {"results_total accepted": 3, "results_total duplicate": 1, "results_total conflict": 1}
    expected |= {"results_total rejected": 1, "commit_seconds_count": 1, "visibility_seconds_count": 1}
    expected |= {"requests_total write ok": 2, "requests_total write 401": 1, "requests_total read 404": 1}
    expected |= {"request_seconds_count write": 3, "request_seconds_bucket write +Inf": 3}
    after = scrape(server)
    assert {name: after[name] - before.get(name, 0) for name in expected} == expected
    assert (after["ready"], after["database_up"], after["index_lag_entries"]) == (1, 1, 0)
    assert 0 < after["commit_seconds_sum"] - before["commit_seconds_sum"] < after["visibility_seconds_sum"]


@pytest.mark.setups("embedded")
def test_what_waits_shows(server, receiver):
    board, receiver.answer = server.board(grace_seconds=0, periods=["daily"]), lambda path: (500, b"")
    result = {"leaderboard": board, "player_id": "ada", "match_id": "m", "score": 1}
    server.call("PUT", f"/leaderboards/{board}/imports/slow")
    server.call("POST", "/scores", result | {"finished_at": "2026-01-01T00:00:00Z"})
    until(lambda: scrape(server)["closing_overdue_seconds"] > 0)
    server.call("DELETE", f"/leaderboards/{board}/imports/slow")
    until(lambda: scrape(server)["closing_overdue_seconds"] == 0)

    hook = server.call("POST", "/webhooks", {"url": receiver.url, "leaderboards": [board], "events": ["period.closed"]})
    server.call("POST", f"/leaderboards/{board}/periods/daily/close")
    until(lambda: scrape(server)["outbox_failing_messages"] == 1)
    server.call("DELETE", f"/webhooks/{hook['id']}")
    assert scrape(server)["outbox_messages"] == 0


def test_the_alerts_and_the_docs_name_the_metrics_that_exist(kafka, tmp_path):
    with toprung.open(tmp_path / "data") as t:
        t.checkpoint()
    with Server(tmp_path, "--kafka", kafka.address, "--topic", kafka.new_topic()) as server:
        until(lambda: scrape(server)["kafka_up"])
        served = set(re.findall(r"^# TYPE (\w+)", server.request("GET", "/metrics").text, re.MULTILINE))

    def named(page):
        return set(re.findall(r"\b((?:toprung|process)_\w+?)(?:_bucket)?\b", (ROOT / page).read_text()))

    assert named("examples/alerts.yml") | named("docs/runbook.md") <= named("docs/operations.md") <= served
    assert {name for name in served if name.startswith("toprung_")} <= named("docs/operations.md")


@pytest.mark.servers
def test_outages_show_in_metrics_and_logs_and_no_secret_does(tmp_path, receiver):
    receiver.answer = lambda path: (500, b"")
    with Postgres() as postgres, Redis(tmp_path / "redis") as redis:
        redis.client.config_set("requirepass", "redis/Pa55word")
        services = {"database": postgres.url().replace("@", ":postgres%40Pa55word@")}
        services["redis"] = redis.url.replace("//", "//:redis%2FPa55word@")
        options = f"--friends-url=http://127.0.0.1:{free_port()}/{{player}}", "--drain-seconds=0.2"
        with Server(tmp_path, *options, services=services, TOPRUNG_FRIENDS_TOKEN="Pa55word\n") as node:
            key, hook = node.key("write"), node.call("POST", "/webhooks", {"url": f"{receiver.url}/Pa55word"})
            board = node.board(("ada", 1))
            for credential in key, key[:-1], token("ada"), token("ada", JWT_SECRET[::-1]):
                node.request("GET", f"/leaderboards/{board}/top", key=credential, friends_of="ada")
            node.call("POST", f"/leaderboards/{board}/periods/daily/close")
            until(lambda: scrape(node)["outbox_failing_messages"])

            redis.kill()
            node.call("POST", "/scores", {"player_id": "ada", "match_id": "m", "score": 1})
            until(lambda: "trouble update the index in Redis" in scrape(node))
            assert [(it := scrape(node))["ready"], it["database_up"], it["index_lag_entries"] > 0] == [0, 1, True]
            postgres.signal(signal.SIGSTOP)
            assert [(it := scrape(node))["database_up"], it["results_total accepted"]] == [0, 2]

            node.process.terminate()
            node.process.wait(30)
            postgres.kill()
            node.start(lambda: "cannot start" in node.output.read_text())
            until(lambda: node.status("/healthz"))
            assert scrape(node) == {"ready": 0}
    said = node.output.read_text()
    assert "update the index in Redis" in [json.loads(line).get("work") for line in said.splitlines()]
    assert "stopping takes too long" in said
    assert [it for it in ("Pa55word", ADMIN_KEY, JWT_SECRET, key[:-1], hook["secret"], "eyJ") if it in said] == []


@pytest.mark.parametrize("is_json", [True, False])
def test_an_error_that_quotes_a_secret_is_logged_without_it(is_json, tmp_path, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", 'a "quoted" öne')
    kafka = Kafka("brokers", "topic", options={"sasl.password": "of.kafka", "client.id": "no secret"})
    friends = FriendsService("http://friends/{player}", "of-friends\n")
    services = Services("host=db password=of-postgres", "redis://:of%2Fredis@cache", kafka=kafka, friends=friends)
    with toprung.open(tmp_path) as t:
        made = t.create_key("a", "read").key, t.webhooks.create(f"http://127.0.0.1:{free_port()}").secret, token("ada")
    secrets = *made, 'a "quoted" öne', "of.kafka", "of-friends", "of-postgres", "of%2Fredis", "of/redis"
    error = ValueError(text := " ".join([*secrets, "https://a:b@studio/", "no secret"]))
    record = logging.LogRecord("any", logging.ERROR, "", 0, "%s", (text,), (ValueError, error, None))
    line, left = (
        Lines(is_json, services.secrets()).format(record),
        "[secret] " * 9 + "https://[secret]@studio/ no secret",
    )
    assert line.count(left) == 2


@pytest.mark.parametrize(
    "urls", [["postgresql://a:Pa@55@db"], ["postgresql://a:Pa/55@db"], ["", "redis://:1#Pa@cache"]]
)
def test_a_password_that_a_driver_would_take_for_a_host_is_refused(urls):
    with pytest.raises(toprung.Invalid, match=r"^in the \w+ URL, percent-encode"):
        Services(*urls)
    Services("postgresql://a:P%40@db/name?application_name=a@b", "redis://:P@a@cache")
