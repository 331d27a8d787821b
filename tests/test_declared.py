"""Boards in a TOML file."""

from decimal import Decimal

import pytest
from msgspec import structs
from support import ADMIN_KEY, NOW, Store, pairs, play, unique
from typer.testing import CliRunner

import toprung
from testbed.daemon import until
from toprung import Board
from toprung.cli import app
from toprung.model import declared
from toprung.services import Kafka

pytestmark = pytest.mark.setups("embedded")

EVERY_SETTING = """
[a]
order = "asc"
decimals = 9
periods = ["all", "weekly"]
timezone = "Europe/Berlin"
ties = "last"
numbering = "competition"
segments = ["country"]
min_score = 0.000000001
max_score = 9_223_372_036.854775807
grace_seconds = "none"
public = false
keep_periods = { weekly = 3 }
anomalies = "hold"
max_matches_per_minute = 5
verify_period = "weekly"
verify_top = 3
hold_seconds = 0
league = { divisions = ["étain", 'say "gold" 🏆'], promote = 0 }
teams = { attribute = "clan", best = 2 }
tiers = [{ name = "top", percent = 0.1 }, { name = "good", score = 1e3, periods = ["cup"] }]

[[a.seasons]]
name = "cup"
start = 2027-03-01T00:00:00+01:00
end = "2027-06-01T00:00:00Z"
tournament = {}

[0-b]
operator = "sum"
grace_seconds = 0.5
keep_results_days = 30
weights = { "head shots" = 0.1, kills = 100 }
registered_matches = true
max_points_per_second = 2.50
subscore = {}
teams = {}
"""


@pytest.fixture
def file(tmp_path):
    return tmp_path / "boards.toml"


@pytest.fixture
def boards(server):
    def command(*words):
        words = ["boards", *map(str, words), "--url", server.url]
        return CliRunner().invoke(app, words, env={"TOPRUNG_KEY": ADMIN_KEY}, catch_exceptions=False).output

    return command


def test_every_setting_goes_in_and_comes_out_exactly(server, boards, file):
    file.write_text(EVERY_SETTING)
    wanted = declared.read(file)
    assert {"id"}.union(*(declared.change(None, it).after for it in wanted)) == set(Board.__struct_fields__)
    assert "Changed 2 of the file's 2" in boards("apply", file)
    stored = server.call("GET", "/leaderboards/a")
    assert (stored["max_score"], stored["grace_seconds"]) == (Decimal("9223372036.854775807"), None)
    file.write_text(boards("export"))
    assert [it for it in declared.read(file) if it.id in ("a", "0-b")] == wanted[::-1]
    assert boards("apply", file).startswith("Changed 0 of")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(file, encoding):
    file.write_text(EVERY_SETTING)
    wanted = declared.read(file)
    file.write_text(EVERY_SETTING, encoding, newline="\r\n")
    assert declared.read(file) == wanted


@pytest.mark.setups("embedded", "postgres", "redis")
def test_what_is_left_out_returns_to_its_default_and_no_board_is_deleted(t):
    t.declare_boards({"a": {"max_score": 5, "periods": ["daily"]}, "b": {"order": "asc"}})
    play(t, "a", ("ada", 5))
    (foretold,) = t.declare_boards({"a": {"public": False}}, dry_run=True)
    assert (foretold.before["max_score"], set(foretold.after)) == (5, {"max_score", "periods", "public"})
    assert t.board("a").public
    assert t.declare_boards({"a": {"public": False}}) == [foretold]
    assert (t.board("a"), t.board("b").order) == (Board("a", public=False), "asc")
    assert t.ranking("a", period="all").rank("ada") == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[b]\ndecimal = 1", "'b': there is no setting 'decimal'"),
        ("[b]\nmin_score = 0.5", "'b': min_score 0.5 has more than"),
        ("[b]\nmax_score = inf", "'b': max_score must be a finite"),
        ("[b]\nmax_score = 1e99999999999999999999", "not valid TOML"),
        ("[b]\ngrace_seconds = nan", "'b': Expected"),
        ("[b]\nseasons = [{name = 's', start = 2027-01-01, end = 2027-02-01}]", "'b': Expected `datetime"),
        ("[B]", "'B': "),
        ("[[b]]", "'b': this is no leaderboard"),
        ("[b]\n[b]", "line 3"),
        ("[played]\norder = 'asc'", "'played': order cannot change"),
    ],
)
def test_a_bad_file_changes_nothing(server, boards, file, text, cause):
    server.call("PUT", "/leaderboards/played", {})
    server.call("POST", "/scores", {"leaderboard": "played", "player_id": "ada", "match_id": "m", "score": 1})
    file.write_text(f"[{(good := unique('good'))}]\n{text}")
    for options in ["--dry-run"], []:
        with pytest.raises(toprung.ToprungError, match=cause):
            boards("apply", file, *options)
    assert server.request("GET", f"/leaderboards/{good}").status_code == 404


def test_a_refused_refill_leaves_the_other_boards_unmade(t):
    t.put_board("a", operator="sum", periods=["daily"])
    play(t, "a", ("ada", 2**62, "2027-01-03T00:00:00Z"), ("ada", 2**62))
    with pytest.raises(toprung.ToprungError, match=r"'a': .*overflow"):
        t.declare_boards({"new": {}, "a": structs.asdict(Board("a", operator="sum"))})
    assert [board.id for board in t.boards().leaderboards] == ["a", "global"]


def test_a_node_does_not_start_with_boards_that_it_cannot_have(tmp_path):
    with Store(tmp_path) as store:
        play(store.t, "global", ("ada", 1), ("bob", 1))
    with pytest.raises(toprung.Conflict, match="'global': decimals cannot change"):
        Store(tmp_path, boards=[Board("global", decimals=2)])
    with Store(tmp_path, boards=[Board("global", ties="last")]) as store:
        assert store.t.ranking().rank("ada") == 2


def test_a_node_makes_its_boards_before_it_reads_from_kafka(kafka, tmp_path):
    boards = [*(Board(f"b{i}") for i in range(300)), Board("last", decimals=1)]
    record = '{"leaderboard": "last", "player_id": "ada", "match_id": "m", "score": 1.5, "finished_at": "%s"}'
    (producer := kafka.producer()).produce(topic := kafka.new_topic(), record % NOW.isoformat())
    assert producer.flush(30) == 0
    with Store(tmp_path, {"kafka": Kafka(kafka.address, topic)}, boards=boards) as store:
        until(lambda: store.t.operations.kafka().lag == 0)
        assert pairs(store.t.ranking("last").top()) == [("ada", Decimal("1.5"))]
