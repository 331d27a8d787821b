import json
import shutil
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from confluent_kafka import KafkaError
from confluent_kafka.admin import AdminClient
from support import ADMIN_KEY, NOW, Server, Store, pairs, play, unique
from test_cli import output

import toprung
from testbed.daemon import until
from testbed.kafka import PASSWORD, USER
from toprung import Kafka
from toprung.engine.finals.closer import Closer
from toprung.ingest.progress import Progress
from toprung.model import limits
from toprung.trouble import Trouble


@pytest.fixture
def topic(kafka):
    return Kafka(kafka.address, kafka.new_topic())


def publish(kafka, topic, *values, at=NOW):
    producer = kafka.producer()
    for i, value in enumerate(values):
        text = json.dumps(value) if isinstance(value, dict) else value
        producer.produce(topic.topic, text, partition=i % 3, timestamp=int(at.timestamp() * 1000))
    assert producer.flush(30) == 0


def result(player, score, **more):
    return {"leaderboard": "b", "player_id": player, "match_id": unique(), "score": score} | more


def drained(t):
    """Wait until the topic's records are all readable."""
    until(lambda: (status := t.operations.status()).kafka.lag == 0 and status.index.position == status.position)
    return t


def standings(t):
    return [t.ranking("b", period=period).top() for period in ("all", "2026-05-05")]


@pytest.mark.setups("embedded", "postgres", "redis")
def test_a_replay_changes_nothing_and_rebuilds_a_new_database(store, kafka, topic, tmp_path):
    then = datetime(2026, 5, 5, 1, 2, 3, tzinfo=UTC)
    twice = result("a", 5)
    publish(kafka, topic, twice, twice, *(result(f"p{i % 7}", i) for i in range(50)), at=then)
    publish(kafka, topic, result("a", 1, finished_at="2020-01-01T00:00:00Z"), result("c", 1, leaderboard="later"))
    store.t.put_board("b", operator="sum", grace_seconds=None)
    first = standings(t := drained(store.reopen(kafka=topic)))
    assert [(page.total, dict(pairs(page))["a"]) for page in first] == [(8, 6), (8, 5)]
    assert {entry.achieved_at for entry in first[1].entries} == {then}

    t.put_board("later")
    before, store.now = t.operations.status(), NOW + timedelta(days=400)
    t = drained(store.reopen(kafka=Kafka(kafka.address, topic.topic, group=unique("again"))))
    assert (standings(t), t.operations.status().set_aside) == (first, 1)
    assert t.operations.status().position == before.position

    with Store(tmp_path / "new") as new:
        new.t.put_board("b", operator="sum")
        assert standings(drained(new.reopen(kafka=topic))) == first


@pytest.mark.setups("embedded", "postgres")
def test_bad_records_are_set_aside_with_their_reasons_and_can_be_retried(store, kafka, topic, monkeypatch):
    good = result("a", 1)
    bad = {
        "not valid JSON": b"\xff\x00{",
        "truncated": None,
        "decimals": result("a", 1.5),
        "no leaderboard 'later'": result("a", 1, leaderboard="later"),
        "unknown field": {"a\x00": 1},
        "262,144 bytes": b" " * 300_000,
        "already has the score": good | {"score": 2},
    }
    store.t.put_board("b")
    publish(kafka, topic, good)
    t = drained(store.reopen(kafka=topic))
    publish(kafka, topic, *bad.values(), result("c", 2))
    assert pairs(drained(t).ranking("b").top()) == [("c", 2), ("a", 1)]
    monkeypatch.setattr(limits, "SET_ASIDE_PER_PAGE", 4)
    records = (page := t.operations.set_aside()).records + t.operations.set_aside(page.next_cursor).records
    assert [sum(cause in record.reason for record in records) >= 1 for cause in bad] == [True] * len(records)
    assert (records[0].partition, records[0].offset, records[0].published_at, records[0].value) == (
        0,
        1,
        NOW,
        "\\xff\0{",
    )

    t.put_board("later")
    retried = t.operations.retry_set_aside()
    assert (retried.counted, retried.still_set_aside, t.ranking("later").rank("a")) == (1, 6, 1)
    t.operations.clear_set_aside()
    assert t.operations.set_aside().records == []


@pytest.mark.setups("embedded")
def test_offsets_wait_for_the_log_and_an_outage_sets_nothing_aside(store, kafka, topic):
    store.t.put_board("b")
    t = store.reopen(kafka=topic)
    connection = t._log.database._writer
    connection.pragma("max_page_count", connection.pragma("page_count"))
    publish(kafka, topic, *(result(f"p{i}", i) for i in range(600)))
    until(lambda: "full" in (t.operations.status().kafka.problem or ""))
    stored = t.ranking("b").top().total
    assert 600 - stored <= t.operations.status().kafka.lag > 0
    t._writer.call(lambda: connection.pragma("max_page_count", 10**6))
    assert (drained(t).ranking("b").top().total, t.operations.status().set_aside) == (600, 0)

    t.operations.consumer._failed(KafkaError(KafkaError._TRANSPORT))  # a break that no record follows
    assert (t.operations.status().kafka.problem, [it for it in Trouble.ongoing() if topic.topic in it]) == (None, [])


@pytest.mark.setups("embedded")
def test_a_restored_log_reads_again_what_it_lacks(store, kafka, topic, tmp_path):
    store.t.put_board("b", periods=["daily"])
    store.t.backup(tmp_path / "backup")
    publish(kafka, topic, *(result(player, 1) for player in "abc"))
    group = drained(store.reopen(kafka=topic)).operations.status().kafka.group
    store.t.close()
    shutil.rmtree(store.path)
    toprung.restore(tmp_path / "backup", store.path)
    t = store.reopen()
    stalled = Progress(kafka.settings, topic.topic, group, t._log, t.clock, t._catalog.next_due)
    with closing(stalled):
        assert stalled.lag() == 3  # or a period could close before they are back
    assert drained(store.reopen(kafka=topic)).ranking("b", period="2027-01-04").top().total == 3


@pytest.mark.setups("postgres")
def test_nodes_share_the_partitions(store, kafka, topic):
    store.t.put_board("b", operator="sum")
    nodes = [store.reopen(kafka=topic), store.another_node(kafka=topic)]
    admin, group = AdminClient(kafka.settings), nodes[0].operations.status().kafka.group

    def shares():
        members = admin.describe_consumer_groups([group])[group].result(10).members
        return sorted(len(member.assignment.topic_partitions) for member in members)

    until(lambda: shares() == [1, 2])
    publish(kafka, topic, *(result("a", 1) for _ in range(300)))
    assert [pairs(drained(node).ranking("b").top()) for node in nodes] == [[("a", 300)]] * 2


@pytest.mark.setups("embedded", "postgres")
def test_closing_waits_for_what_was_published_even_while_nobody_consumes(store, kafka, topic):
    store.t.put_board("b", periods=["daily"])
    publish(kafka, topic, result("a", 1))
    drained(store.reopen(kafka=topic))
    t, producer = store.reopen(), kafka.producer(**{"transactional.id": unique()})
    producer.init_transactions(30)
    producer.begin_transaction()  # its marker takes an offset that no record has
    for i in range(3000):
        producer.produce(topic.topic, json.dumps(result(f"p{i}", i)), timestamp=int(NOW.timestamp() * 1000))
    producer.commit_transaction(30)
    store.now += timedelta(days=1)
    assert not Closer(t._catalog, t._editor, t._parts.verifier, t.clock).work()
    t = store.reopen(kafka=topic)
    until(lambda: t.periods("b").get("2027-01-04").state == "closed", seconds=20)
    assert t.periods("b").get("2027-01-04").total == 3001

    play(t := store.reopen(), "b", ("a", 1))
    store.now += timedelta(days=1)
    t.operations.release_hold(*t.operations.status().holds)
    until(lambda: t.periods("b").get("2027-01-05").state == "closed", seconds=20)


@pytest.mark.setups("embedded")
def test_a_replay_of_trimmed_results_changes_nothing(store, kafka, topic):
    store.t.put_board("b", operator="sum", periods=["all"], keep_results_days=2)
    publish(kafka, topic, result("a", 1), result("a", 2))
    t = drained(store.reopen(kafka=topic))
    store.now += timedelta(days=9)
    until(lambda: t.operations.status().holds[f"kafka:{topic.topic}"] == store.now)
    store.now += timedelta(hours=1)
    until(lambda: not t.history("a", "b").results, seconds=20)
    t = drained(store.reopen(kafka=Kafka(kafka.address, topic.topic, group=unique("again"))))
    assert (pairs(t.ranking("b").top()), t.operations.status().set_aside) == ([("a", 3)], 0)


def test_tls_with_sasl_from_the_command_line(kafka, topic, tmp_path):
    options = "security.protocol=SASL_SSL", "sasl.mechanism=PLAIN", f"sasl.username={USER}"
    words = [f"--kafka-option={option}" for option in (*options, f"ssl.ca.location={kafka.certificate}")]
    words += "--kafka", kafka.secure_address, "--topic", topic.topic
    publish(kafka, topic, result("a", 1, leaderboard="global"), b"\x1b[2J", at=datetime.now(UTC))
    with Server(tmp_path / "wrong", *words, TOPRUNG_KAFKA_PASSWORD="not the password") as server:
        until(lambda: "uthentication" in server.output.read_text())
        assert "not the password" not in server.output.read_text()
    with Server(tmp_path, *words, TOPRUNG_KAFKA_PASSWORD=PASSWORD) as server:
        until(lambda: server.call("GET", "/status")["kafka"]["lag"] == 0)
        remote = {"TOPRUNG_URL": server.url, "TOPRUNG_KEY": ADMIN_KEY}
        assert "0 behind, 1 set aside" in output("status", **remote)
        assert "not valid JSON" in output("set-aside", "list", **remote)
        assert "Counted 0; 1 are still" in output("set-aside", "retry", **remote)
        assert server.call("GET", "/leaderboards/global/players/a")["rank"] == 1


@pytest.mark.parametrize("option", ["enable.auto.commit", "no.such.option"])
def test_options_that_are_unknown_or_would_lose_results_are_refused(tmp_path, topic, option):
    with pytest.raises(toprung.Invalid, match=option):
        toprung.open(tmp_path, kafka=Kafka(topic.brokers, topic.topic, options={option: "true"}))
    toprung.open(tmp_path).close()


@pytest.mark.setups("embedded", "redis")
def test_a_replay_undoes_no_moderation(store, kafka, topic):
    records = [result(player, 5) for player in ("honest", "void", "banned", "erased")]
    publish(
        kafka, topic, *records, result("wild", 999), result("erased", 999), result("erased", "x"), result("held", 9)
    )
    store.t.put_board("b", max_score=100, verify_period="all", periods=["all"])
    t = drained(store.reopen(kafka=topic))
    for flag in t.flags.list().flags:
        if flag.player_id != "held":
            t.flags.approve(flag.id)
    t.voids.create("b", player_id="void", match_id=records[1]["match_id"])
    t.bans.add("banned")
    t.privacy.erase("erased")
    before, store.now = (t.flags.list(), t.operations.set_aside()), NOW + timedelta(days=1)
    t = drained(store.reopen(kafka=Kafka(kafka.address, topic.topic, group=unique("again"))))
    assert (pairs(t.ranking("b").top()), t.history("erased", "b").results) == ([("honest", 5)], [])
    assert (t.flags.list(), t.operations.set_aside()) == before
    assert [flag.player_id for flag in before[0].flags] == ["held"]
    assert ["wild" in record.value for record in before[1].records if record.value] == [True]
