"""Each command that calls a server, from its start to its exit."""

import json
import os
import shlex
import subprocess
import sys
from functools import partial

import typer
from processes import KEY

from toprung import cli

_APART = {"serve", "demo"}  # their start is timed with the restart


def _names(command, words=()):
    inner = getattr(command, "commands", {})
    return [it for name, own in inner.items() for it in _names(own, (*words, name))] if inner else [" ".join(words)]


def every_row():
    return [f"toprung {name}" for name in _names(typer.main.get_command(cli.app)) if name not in _APART]


def _run(game, watch, name, arguments="", fails=False, url=True):
    command = [sys.executable, "-m", "toprung", *name.split(), *shlex.split(arguments)]
    env = os.environ | {"TOPRUNG_KEY": KEY, "TOPRUNG_YES": "1"} | ({"TOPRUNG_URL": game.server.url} if url else {})
    done = watch(f"toprung {name}", subprocess.run, command, env=env, cwd=game.server.folder, capture_output=True)
    assert bool(done.returncode) == fails, (command, done.stderr)
    return done.stdout


def quick(game, watch):
    run, n, member, day = partial(_run, game, watch), 10 * game.times, game.member, f"past {game.day}"
    for name in "--help", "status", "boards list", "keys list", "flags list", "bans list", "audit", "set-aside list":
        run(name)
    run("top", f"-n {10 * n}")
    run("rank", f"global {member} --around {n // 2}")
    run("league", f"clubs {member}")
    run("team", f"clubs t1 -n {n}")
    run("token", member)
    for verb in "set", "show", "delete":
        run(f"boards {verb}", "brief")
    (game.server.folder / "boards.toml").write_bytes(run("boards export"))
    run("boards apply", "boards.toml")
    run("keys revoke", json.loads(run("keys create", "one --role read --json"))["id"])
    hook = json.loads(run("webhooks create", "{url} --leaderboards none --json".format_map(game.webhook())))["id"]
    run("webhooks list")
    for verb in "deliveries", "retry", "delete":
        run(f"webhooks {verb}", hook)
    run("periods list", "past")
    run("periods winners", day)
    run("periods placings", f"past {member}")
    run("periods join", "clubs cup newcomer")
    run("periods entrant", "clubs cup newcomer")
    run("periods release-hold", "none", fails=True)
    for verb in "show", "approve", "reject":
        run(f"flags {verb}", game.held_flag())
    game.client.submit("leaver", 1, match_id="m", wait=True)
    run("voids undo", "global " + json.loads(run("voids add", "global --player leaver --match m --json"))["id"])
    some = " ".join(game.people.anyone(n))
    run("bans add", some)
    run("bans lift", some)
    run("players export", member)
    run("players erase", "leaver")
    run("matches register", f"global {game.name()} {some}")
    run("set-aside retry")
    run("set-aside clear")


def whole_game(game, watch):
    run, day = partial(_run, game, watch), f"{game.open_day()} {game.day}"
    run("periods close", day)
    run("periods reissue", day)
    run("export", "clubs -o clubs.csv")
    game.client.put_board("copy", periods=["all"])
    run("import", "clubs.csv --board copy")
    run("backup", "backup")
    run("restore", "backup --data restored", url=False)
    run("verify")
    run("rebuild")
