import json
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import redis as redis_driver
from support import ADMIN_KEY, NOW, closed, play, unique
from typer.testing import CliRunner

import toprung
from testbed.daemon import until
from toprung.cli import app
from toprung.files import elsewhere, sheets
from toprung.files.match_ids import MatchIds
from toprung.files.numbers import Numbers
from toprung.files.times import Times
from toprung.model import limits

pytestmark = pytest.mark.setups("embedded")
everywhere = pytest.mark.setups("embedded", "postgres", "redis")


@pytest.fixture
def command(server):
    def run(*words):
        done = CliRunner().invoke(app, [*map(str, words), "--url", server.url], env={"TOPRUNG_KEY": ADMIN_KEY})
        if isinstance(done.exception, toprung.ToprungError):
            return 1, done.output + f"error: {done.exception}"
        assert isinstance(done.exception, SystemExit | None), done.exc_info
        return done.exit_code, done.output

    return run


@pytest.fixture
def bring(server, command, tmp_path):
    """Import text into a new board, or `board`; give the exit status, what was said, and the board's results."""

    def run(text, *options, name="scores.csv", board=None, **settings):
        board = board or server.board(**{"operator": "sum", "decimals": 2} | settings)
        (file := tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return *command("import", file, "--board", board, *options), results_of(server, board)

    return run


def results_of(server, board):
    lines = server.request("GET", f"/leaderboards/{board}/results", format="jsonl").content.splitlines()
    return [json.loads(line, parse_float=Decimal) for line in lines]


def scores(results):
    return [(it["player_id"], it["score"]) for it in results]


CLEAN = "player_id,score,finished_at\nJosé,1234.5,2026-03-24\n007,7285,2026-08-16\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffPlayer ID;Score;Date\r\nJosé;1.234,50;24.03.2026\r\n007;7.285;16.8.2026\r\n",
        'Results, final\n\n,,\nuser,Points,played at\n\nJosé,"1,234.5",3/24/2026\n,,\n007,2:01:25,8/16/2026\n\n',
        "sep=;\nplayerId;score;timestamp;\n José ; 1 234,5 ; 24 MAR 2026 ;\n007;121:25;August 16, 2026;",
        "Year\tAthlete\tTime (s)\tachieved_at\r2026\tJosé\t20:34.5\t1774310400\r2026\t007\t7'285\t1786838400000\r",
        "member|value|date\nJosé|1.2345e3|20260324\n007|+7285.00|2026-08-16 02:00:00 GMT+0200\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_same_results_and_ids(bring, text):
    status, said, results = bring(text)
    assert status == 0, said
    assert scores(results) == [("José", Decimal("1234.5")), ("007", 7285)]
    assert results == bring(CLEAN)[2]


def test_json_lines_and_parquet_give_the_same(bring, tmp_path):
    lines = '{"playerId": "José", "score": 1234.5, "date": "2026-03-24"}\n\n{"player_id": "007", "score": "7285",'
    assert bring(lines + ' "date": 1786838400}', "--source", "scores.csv", name="a.jsonl")[2] == bring(CLEAN)[2]
    days = [date(2026, 3, 24), date(2026, 8, 16)]
    for score, time in (pa.float32(), pa.date32()), (pa.decimal128(9, 3), pa.timestamp("ns", "Asia/Tokyo")):
        points = pa.array([Decimal("1234.5"), Decimal(7285)]).cast(score)
        table = pa.table({"player": ["José", "007"], "score": points, "date": pa.array(days).cast(time)})
        pq.write_table(table, tmp_path / "made")
        assert bring((tmp_path / "made").read_bytes(), "--source", "scores.csv", name="a.parquet")[2] == bring(CLEAN)[2]
    assert "as Parquet" in bring(CLEAN, name="a.parquet")[1]


@pytest.mark.parametrize(
    ("text", "option", "expected"),
    [
        ("player;score\na;1.234", ["--decimal-mark", ","], [("a", 1234)]),
        ("player,score\na,1.000", ["--decimal-mark", "."], [("a", 1)]),
        ("player,score,date\na,1,01/02/2026", ["--date-format", "day-first"], [("a", 1)]),
        ("player,score,date\na,1,16/08/09", ["--date-format", "%d/%m/%y"], [("a", 1)]),
        ("player,score,date\na,1,46085", ["--date-format", "excel"], [("a", 1)]),
        ("id,name,score\n1,a,5", ["--player", "NAME"], [("a", 5)]),
        ("who,score\na,5", ["--player", "who"], [("a", 5)]),
        ("player,goal\na,x", ["--each", "1"], [("a", 1)]),
        ("player,score\né,5".encode("cp1252"), ["--encoding", "cp1252"], [("é", 5)]),
        ("player,score\na,0.125", ["--round"], [("a", Decimal("0.13"))]),
    ],
)
def test_what_is_unclear_names_the_option_that_settles_it(bring, text, option, expected):
    status, said, results = bring(text)
    assert (status, results) == (1, [])
    assert option[0].replace("--each", "--score") in said
    assert scores(bring(text, *option)[2]) == expected


def test_a_late_row_settles_what_the_first_means(bring, monkeypatch):
    monkeypatch.setattr(sheets, "CHUNK_ROWS", 100)
    results = bring("player;score;date\na;1.234;01/02/2026\n" + "b;1;01/01/2026\n" * 300 + "c;0,5;02/13/2026")[2]
    assert (results[0]["score"], results[0]["finished_at"], len(results)) == (1234, "2026-01-02T00:00:00Z", 302)


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ("1:23.456", "83.456"),
        ("1:23,4", "83.4"),
        ("100:00:01", "360001"),
        ("1,23,456", "123456"),
        ("1.234.567", "1234567"),
        ("0,123", "0.123"),
        ("59.123", "59.123"),
        ("\N{MINUS SIGN}.5", "-0.5"),
        ("9223372036854775807", "9223372036854775807"),
        *((bad, None) for bad in ["", "1:60", "1:61:00", "12,34,56", "1 2", "1..2", ".", "5%", "nan", "1e999", "1_0"]),
    ],
)
def test_scores(text, score):
    read = Numbers(3, False, None, list).read
    if score is None:
        with pytest.raises(toprung.Invalid):
            read(text)
    else:
        assert read(text) == Decimal(score)


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("2009", "2008-12-31T23:00"),
        ("2009-08", "2009-07-31T22:00"),
        ("16 AUG 2009", "2009-08-15T22:00"),
        ("16-Aug-2009 21:35:00", "2009-08-16T19:35"),
        ("8/16/2009 9:35 PM", "2009-08-16T19:35"),
        ("2009/08/06 21:35", "2009-08-06T19:35"),
        ("06.08.2009", "2009-08-05T22:00"),
        ("Sun Aug 16 2009 21:35:00 GMT-0400 (Eastern Daylight Time)", "2009-08-17T01:35"),
        ("2009-08-16 21:35:00 UTC", "2009-08-16T21:35"),
        ("1250458500.25", "2009-08-16T21:35:00.25"),
        ("2026-10-25 02:30", "2026-10-25T00:30"),
        *(
            (bad, None)
            for bad in ["16 August", "21:35", "31/02/2009", "13/13/2009", "2009-08-16 21:35 CST", "soon", "7"]
        ),
    ],
)
def test_times_are_in_the_boards_zone_unless_they_have_an_offset(text, utc):
    read = Times("Europe/Berlin", None, list).read
    if utc is None:
        with pytest.raises(toprung.Invalid):
            read(text)
    else:
        assert read(text) == datetime.fromisoformat(f"{utc}Z")


def test_bad_rows_are_told_by_line_and_the_rest_count(bring):
    rows = (
        'a,1,"two\nlines"',
        "b,x",
        ",3",
        "c,1,234,note",
        '"d"e,1',
        "f,500",
        "1.23457E+17,1",
        "g,2",
        'h,1,"open',
        "i,1",
    )
    status, said, results = bring("Title\nplayer,score,note\n" + "\n".join(rows), max_score=100)
    told = dict(line.split(": ", 1) for line in said.splitlines() if line.startswith("line "))
    causes = "not a number", "missing", "4 cells", "quote", "max_score", "rounded", "up to line 13"
    assert list(told) == [f"line {n}" for n in (5, 6, 7, 8, 9, 10, 12)]
    assert all(cause in reason for cause, reason in zip(causes, told.values(), strict=True))
    assert (status, scores(results)) == (1, [("a", 1), ("g", 2)])
    assert "Imported 2 of 9 rows; 7 bad." in said
    assert scores(bring("player,score\na,1\nb,2\nTotal,3")[2]) == [("a", 1), ("b", 2)]
    assert "a line may have" in bring("x" * 2 * limits.LINE_CHARACTERS)[1]


@everywhere
def test_importing_again_changes_nothing_and_equal_rows_all_count(server, bring):
    board, text = server.board(operator="sum"), "player,score\nz,5\nz,5\nb,10\na,10\n"
    assert "Would import 4 of 4" in bring(text, "--dry-run", board=board)[1]
    assert len(bring(text[:-10], board=board)[2]) == 2
    assert "Would import 2 of 4 rows; 2 already there" in bring(text, "--dry-run", board=board)[1]
    first = bring(text, board=board)[2]
    assert bring("Score;Player\n10;a\n5.0;z\n10;b\n5;z", board=board)[2] == first
    ranked = server.call("GET", f"/leaderboards/{board}/top")["entries"]
    assert [(it["player_id"], it["score"]) for it in ranked] == [("z", 10), ("b", 10), ("a", 10)]
    assert server.call("GET", f"/leaderboards/{board}/top", period="daily")["total"] == 0
    assert len(bring(text, "--source", "another", board=board)[2]) == 8


def test_a_dry_run_tells_of_refusals_and_leaves_no_flag(server, bring):
    board = server.board(max_score=5)
    status, said, results = bring("player,score,match\na,1,m\na,2,m\nb,9,m", "--dry-run", board=board)
    assert (status, results, server.call("GET", "/flags", leaderboard=board)["flags"]) == (1, [], [])
    assert "line 3: player 'a' already has" in said
    assert "line 4: score 9 is above" in said


def test_equal_rows_are_numbered_across_any_chunks():
    rows = [str(random.Random(i).randrange(300)) for i in range(5000)]
    ids = MatchIds("s")
    chunked = [it for start in range(0, 5000, 37) for it in ids.next_for(rows[start : start + 37])]
    assert chunked == MatchIds("s").next_for(rows)
    assert len(set(chunked)) == 5000


def test_a_large_file_is_read_by_another_process_into_a_data_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(elsewhere, "WORTH_BYTES", 0)
    start = datetime(2026, 1, 1, tzinfo=UTC)
    rows = (f"p{i % 900},{i},{start + timedelta(minutes=i)}\n" for i in range(25_000))
    (file := tmp_path / "a.csv").write_text("player,score,date\n" + "".join(rows) + "late,1,01/02/2026")
    done = CliRunner().invoke(app, ["import", str(file), "--board", "global", "--data", str(tmp_path / "data")])
    assert "line 25,002: 01/02/2026 could be either" in str(done.exception)
    assert "It stopped early. Imported 20,000 of" in done.output
    with toprung.open(tmp_path / "data") as t:
        assert [t.ranking(period=it).top(1).entries[0].score for it in ("all", "2026-01-02")] == [19_999, 2879]


def test_segments_and_attributes_come_from_columns(bring):
    text = "player,score,Country,Rig,secret\na,1,NA,pc,x\nb,2,,,x"
    results = bring(text, "--attribute", "platform=rig", segments=["country"])[2]
    assert [it.get("attributes") for it in results] == [{"country": "NA", "platform": "pc"}, None]


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_exported_results_import_to_the_same_board(server, command, tmp_path, format):
    settings = {"operator": "sum", "decimals": 9, "segments": ["country"]}
    source, copy = server.board(**settings), server.board(**settings)
    players = ["=cmd|' /C calc'!A0", " padded ", "'quoted", "a;-1", "007", 'x,"y"', "NA", "line\u2028end"]
    extras = {"attributes": {"country": "@;=1"}, "metadata": {"n": [1.5, "\n"]}, "stats": {"k": 1}, "replay": "+/8="}
    items = [
        {"leaderboard": source, "player_id": player, "match_id": f"-{i}", "score": f"-{i}e-9", "timeless": i == 1}
        | (extras if i % 2 else {})
        for i, player in enumerate(players)
    ]
    server.call("POST", "/scores/batch", {"results": items}, wait="true")
    server.call("POST", f"/leaderboards/{source}/voids", {"player_id": "007", "match_id": "-4"})
    assert command("export", source, "--results", "-o", file := tmp_path / f"out.{format}")[0] == 0
    assert command("import", file, "--board", copy)[0] == 0
    assert len(results_of(server, copy)) == 7
    assert results_of(server, copy) == results_of(server, source)
    assert "'=cmd|' /C calc'!A0,,0.000000000," in command("export", source)[1]


@everywhere
def test_friends_and_profiles(server, command, tmp_path):
    a, b, c, d = (unique("friend") for _ in range(4))
    server.call("PUT", f"/friends/{a}", {"friends": [d]})
    (edges := tmp_path / "e.csv").write_text(f"User ID;Friend\n{a};{b}\n{c};{a}\n{a};\n")
    (lists := tmp_path / "l.jsonl").write_text(json.dumps({"player": d, "friends": [7, a]}))
    (names := tmp_path / "n.csv").write_text(f"id,display name\n{a},Ada\n{b},{'x' * 300}\n")
    for _ in range(2):
        assert "line 4: the friend is missing" in command("import", edges, "--as", "friends", "--mutual")[1]
    assert command("import", lists, "--as", "friends")[0] == 0
    assert [server.call("GET", f"/friends/{it}")["friends"] for it in (a, b, d)] == [[d, b, c], [a], ["7", a]]
    assert "line 3: name must be" in command("import", names, "--as", "profiles")[1]
    assert [server.call("GET", f"/players/{it}")["name"] for it in (a, b)] == ["Ada", None]


def test_a_redis_sorted_set(server, command, redis):
    key, best, total = unique("zset"), server.board(decimals=1), server.board(decimals=1, operator="sum")
    with redis_driver.Redis.from_url(redis.url) as old:
        old.zadd(key, {f"p{i}": i / 10 for i in range(3000)} | {b"\xff": 1, "far": "inf"})
        for board in best, total:
            assert "Imported 3,000 of 3,002" in command("import", redis.url, "--sorted-set", key, "--board", board)[1]
        old.zadd(key, {"p1": 1000})
    said = [command("import", redis.url, "--sorted-set", key, "--board", board)[1] for board in (best, total)]
    assert "Imported 1 of 3,002 rows; 2,999 already there" in said[0]
    assert "'p1' already has the score 0.1" in said[1]
    tops = [server.call("GET", f"/leaderboards/{board}/top", n=1)["entries"][0]["score"] for board in (best, total)]
    assert tops == [1000, Decimal("299.9")]
    assert "no sorted set 'nothing'" in command("import", redis.url, "--sorted-set", "nothing", "--board", best)[1]


@everywhere
def test_closing_waits_for_an_import_but_not_for_a_dead_one(store, t):
    for board in "done", "dead", "other":
        t.put_board(board, periods=["daily"], grace_seconds=0)
        play(t, board, ("a", 1))
    store.now = NOW + timedelta(hours=12, seconds=-1)
    t.periods("done").wait_for_import("i")
    t.periods("dead").wait_for_import("i")
    store.now += timedelta(seconds=5)
    closed(t, "other", "2027-01-04")
    t.periods("done").end_import("i")
    closed(t, "done", "2027-01-04")
    assert t.periods("dead").get("2027-01-04").state == "open"
    store.now += timedelta(seconds=limits.IMPORT_SECONDS)
    until(lambda: t.periods("dead").get("2027-01-04").state == "closed")


@pytest.mark.parametrize("zone", ["UTC", "America/Havana", "Australia/Lord_Howe"])
def test_history_in_bulk_falls_into_the_same_periods_as_one_by_one(t, zone):
    seasons = [
        {"name": "brief", "start": "2026-10-30T10:00:07Z", "end": "2026-10-30T13:00:09Z"},
        {"name": "shift", "cron": "0 */8 * * *", "duration_seconds": 3601},
    ]
    first, draw = datetime(2026, 10, 28, tzinfo=UTC), random.Random(zone).randrange
    times = [first + timedelta(seconds=900 * draw(600) + draw(-10, 10)) for _ in range(1500)]
    for board, step in ("bulk", 1500), ("few", 50):
        t.put_board(board, timezone=zone, seasons=seasons, periods=["daily"], grace_seconds=None, anomalies="off")
        for start in range(0, 1500, step):
            t.submit_many(toprung.Result(i, "m", i, board, times[i]) for i in range(start, start + step))
    keys = [[it.period for it in t.periods(board).list().periods] for board in ("bulk", "few")]
    assert keys[0] == keys[1]
    for key in keys[0]:
        assert list(t.ranking("bulk", period=key).export()) == list(t.ranking("few", period=key).export())
