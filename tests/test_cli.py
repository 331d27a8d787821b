import json
import os
import stat
import subprocess
from datetime import UTC, datetime

import jwt
import pytest
from support import ADMIN_KEY, JWT_KEY, JWT_SECRET, TOPRUNG, Server

import toprung
from testbed.daemon import free_port, until
from toprung.cli.output import print_table

pytestmark = pytest.mark.setups("embedded")


def run(*words, **env):
    return subprocess.run(
        [*TOPRUNG, *map(str, words)], env=os.environ | env, capture_output=True, text=True, timeout=90
    )


def output(*words, **env):
    done = run(*words, **env)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def remote(server):
    return lambda *words: output(*words, "--url", server.url, TOPRUNG_KEY=ADMIN_KEY)


def test_top_and_rank_show_text_as_text(server, remote):
    board = server.board(("[red]a/../b[/red]", "0.000000001"), ("c", 0), ("d", -1), decimals=9)
    lines = [line.split() for line in remote("top", board, "-n", 2).splitlines()]
    assert lines[0][-2:] == ["3", "players"]
    assert [line[:3] for line in lines[-2:]] == [["1", "[red]a/../b[/red]", "0.000000001"], ["2", "c", "0.000000000"]]
    assert "is 1 of 3 with 0.000000001 (top 33.3%)" in remote("rank", board, "[red]a/../b[/red]")
    assert "not ranked" in remote("rank", board, "nobody", "--period", "weekly")
    assert json.loads(remote("rank", board, "c", "--json"))["rank"] == 2


def test_a_table_lines_up_wide_letters_and_hides_controls(capsys):
    print_table(["rank", "name"], [[9, "東京"], [10_000, "a\x1b[2J\nb"], [None, None]], marked=0)
    lines = capsys.readouterr().out.splitlines()
    assert lines == [" rank   name", "─" * 15, "    9   東京", "10000   a [2J b", "    -   -"]
    print_table(["name", "score"], [["東京", 1], ["abc", 2]])
    assert capsys.readouterr().out.splitlines()[2:] == ["東京       1", "abc        2"]


def test_boards_keys_and_tokens(server, remote):
    remote(
        "boards", "set", "laps", "--order", "asc", "--decimals", 3, "--periods", "all, weekly", "--max-score", "99.5"
    )
    remote("boards", "set", "laps", "--private", "--grace-seconds", "none")
    board = json.loads(remote("boards", "show", "laps", "--json"))
    assert [board[name] for name in ("periods", "max_score", "public", "grace_seconds")] == [
        ["all", "weekly"],
        99.5,
        False,
        None,
    ]
    assert "laps" in remote("boards", "list")
    key = remote("keys", "create", "website", "--role", "read").strip()
    assert server.call("GET", "/leaderboards/laps", key=key)["order"] == "asc"
    assert server.call("GET", "/leaderboards/laps/me", key=remote("token", "ada").strip())["player_id"] == "ada"
    remote("keys", "revoke", next(line for line in remote("keys", "list").splitlines() if "website" in line).split()[0])
    remote("boards", "delete", "laps", "--yes")
    assert [server.request("GET", "/leaderboards/laps", key=k).status_code for k in (key, ADMIN_KEY)] == [401, 404]


def test_periods_tiers_and_webhooks(server, remote):
    settings = "--tiers", '[{"name": "gold", "top": 1}]', "--keep-periods", '{"daily": 9}', "--keep-results-days", 30
    remote("boards", "set", board := server.board(("a", 5), ("b", 3)), *settings)
    assert "Next tier: gold, at 5 (2 away)" in remote("rank", board, "b", "--period", "monthly")
    assert "revision 1, 2 ranked" in remote("periods", "close", board, "monthly", "--yes")
    server.call("POST", "/scores", {"leaderboard": board, "player_id": "b", "match_id": "late", "score": 9})
    assert "0 added, 0 removed and 1 changed" in remote("periods", "reissue", board, "monthly")
    lists = [
        json.loads(remote("periods", "winners", board, "monthly", "--json", *more)) for more in ([], ["--withdrawn"])
    ]
    assert [[winner["player_id"] for winner in found] for found in lists] == [["b"], ["a"]]
    assert "gold" in remote("periods", "placings", board, "b")
    assert "closed" in remote("periods", "list", board)
    assert "(final, revision 1)" in remote("top", board, "--period", "monthly", "--revision", 1)
    hook = json.loads(
        remote("webhooks", "create", server.url, "--events", "period.closed", "--leaderboards", "none", "--json")
    )
    assert (hook["id"] in (listed := remote("webhooks", "list")), hook["secret"] in listed) == (True, False)
    remote("webhooks", "delete", hook["id"])
    assert "agrees" in remote("verify")


def test_commands_work_on_a_directory_that_no_server_holds(tmp_path):
    output("boards", "set", "b", "--operator", "sum", "--data", tmp_path)
    with toprung.open(tmp_path) as t:
        t.submit_many([toprung.Result("ada", match, 2, "b") for match in "xy"])
        assert "in use by process" in run("top", "b", "--data", tmp_path).stderr
    assert json.loads(output("top", "b", "--json", TOPRUNG_DATA=str(tmp_path)))["entries"][0]["score"] == 4


def test_a_token_needs_only_the_secret():
    assert jwt.decode(output("token", "ada", TOPRUNG_JWT_SECRET=JWT_SECRET).strip(), JWT_KEY)["sub"] == "ada"


def test_errors_name_the_cause_without_a_traceback(server, tmp_path):
    (tmp_path / "bad").mkdir()
    (tmp_path / "bad/log.sqlite").write_text("not a database, " * 99)
    fresh = "serve", "--data", tmp_path / "new"
    cases = {
        "no leaderboard 'nope'": run("top", "nope", "--url", server.url),
        "Set TOPRUNG_KEY": run("rank", "global", "a", "--url", server.url),
        "cannot reach": run("top", "--url", f"127.0.0.1:{free_port()}"),
        "no Toprung data": run("top", "--data", tmp_path / "nothing"),
        "must be a number": run("boards", "set", "b", "--max-score", "many"),
        f"serves it at {server.url}": run("serve", "--data", server.data, "--port", free_port()),
        "already in use": run(*fresh, "--port", server.port),
        "at least 16": run(*fresh, TOPRUNG_ADMIN_KEY="short"),
        "at least 32": run(*fresh, TOPRUNG_JWT_SECRET="short"),
        "not a database": run("serve", "--data", tmp_path / "bad", "--port", free_port()),
    }
    for cause, done in cases.items():
        assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (1, True, False), done.stderr


def test_a_first_start_makes_its_secrets_and_says_how_to_submit(tmp_path):
    with Server(tmp_path, "--log-format=text", TOPRUNG_ADMIN_KEY="", TOPRUNG_JWT_SECRET="") as server:
        until(lambda: "/top" in server.output.read_text())
        said, key = server.output.read_text(), (server.data / "admin.key").read_text().strip()
        assert key not in said
        for name in ".", "admin.key", "jwt.secret", "log.sqlite":
            assert stat.S_IMODE((server.data / name).stat().st_mode) & 0o077 == 0
        subprocess.run(said[said.index("curl") :], shell=True, check=True, capture_output=True)
        assert "ada is 1 of 1 with 1200" in output("rank", "global", "ada", "--data", server.data)
        player = output("token", "ada", "--data", server.data).strip()

        server.process.terminate()
        assert server.process.wait(30) == 0
        server.start(lambda: server.status("/healthz") == 200)
        loading = server.request("GET", "/leaderboards/global/top", key=None)
        assert (loading.status_code, loading.headers["retry-after"]) == (503, "1")
        until(lambda: server.status("/readyz") == 200)
        assert server.call("GET", "/leaderboards/global/me", key=player)["rank"] == 1
        assert server.call("GET", "/keys", key=key) == {"keys": []}


def test_contests(server, remote, tmp_path):
    cup = '[{"name": "cup", "cron": "0 0 1 1 *", "tournament": {"must_join": true}}]'
    contests = "--league", '{"divisions": ["tin", "gold"]}', "--teams", "{}", "--subscore", '{"order": "asc"}'
    remote("boards", "set", "contest", "--seasons", cup, *contests)
    assert json.loads(remote("periods", "join", "contest", "cup", "a", "--json"))["has_entered"]
    now = f"{datetime.now(UTC):%F %T}"
    (file := tmp_path / "a.csv").write_text(f"player,score,subscore,team,date\na,5,0,red,{now}\nb,5,-1,red,{now}")
    assert "1 stored, but left out of a tournament" in remote("import", file, "--board", "contest")
    assert "Next rank: 6 takes it from b (1 away)" in remote("rank", "contest", "a")
    assert remote("league", "contest", "a").splitlines()[-1].split()[:5] == ["2", "a", "5", "0", "promotion"]
    assert remote("top", "contest", "--teams").splitlines()[-1].split()[:3] == ["1", "red", "10"]
    assert remote("team", "contest", "red").splitlines()[-1].split() == ["2", "a", "5", "50.0%"]
    assert remote("export", "contest").splitlines()[-1].endswith("Z,0")
