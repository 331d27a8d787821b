"""The manual's examples run, and its links lead somewhere.

Each page's sh and python blocks run in order, unless the line above says `<!-- not run: REASON -->`. The commands of
those, and the servers that would never end, have their options checked.
"""

import os
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import typer
from support import Server
from typer.testing import CliRunner

from toprung.cli import app

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^(<!-- not run: .+ -->\n)?```(\w+)\n((?s:.*?))^```", re.MULTILINE)
SCORES = "player,score,date\nada,61,2027-01-04\nbob,62,2027-01-04\n"
FILES = {
    "scores.csv": SCORES,
    "laps.csv": SCORES,
    "friends.csv": "player,friend\nada,bob",
    "names.csv": "id,name\nada,A",
}
# A stream never ends, so it has a moment to send its first event.
SHELL = f"""set -eu
toprung() {{ {shlex.quote(sys.executable)} -m toprung "$@"; }}
curl() {{
  if [ "$1" = -N ]; then command curl -s --noproxy '*' -m 1 "$@" | grep ^event:
  else command curl -fsS --noproxy '*' "$@"; fi
}}
"""


def blocks(page):
    return BLOCK.findall((ROOT / page).read_text())


def commands(script):
    """A command goes on after a backslash or within quotes."""
    command = ""
    for line in script.replace("\\\n", "").replace("scripts/run ", "toprung ").splitlines(keepends=True):
        with suppress(ValueError):
            if words := shlex.split(command := command + line, comments=True):
                yield command, list(words[1:] if "=" in words[0] else words)
            command = ""
    assert not command


def check_options(words):
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command, words = command.get_command(None, words[0]), words[1:]
    command.make_context("toprung", words)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A server as a reader would start it, with the files that the pages speak of."""
    with Server(tmp_path_factory.mktemp("docs"), TOPRUNG_ADMIN_KEY="") as server:
        for name, text in FILES.items():
            (server.folder / name).write_text(text)
        yield server


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)])
def test_the_examples_run(page, site, receiver, tmp_path, monkeypatch, capsys):
    key = (site.data / "admin.key").read_text().strip()
    monkeypatch.setenv("TOPRUNG_KEY", key)
    for board in site.call("GET", "/leaderboards", key=key)["leaderboards"]:
        site.call("DELETE", f"/leaderboards/{board['id']}", key=key)
    site.call("PUT", "/leaderboards/global", {}, key=key)
    for is_left_out, language, code in blocks(page):
        code = re.sub(r"(localhost|127\.0\.0\.1):8400", f"127.0.0.1:{site.port}", code)
        code = code.replace("https://rewards.example", receiver.url)
        monkeypatch.chdir(tmp_path if language == "python" else site.folder)
        if "TOPRUNG_URL" in code:  # otherwise commands find the server through its data directory
            monkeypatch.setenv("TOPRUNG_URL", site.url)
        if language == "toml":
            Path(code.split()[1]).write_text(code)
        elif language == "python" and not is_left_out:
            check_hosts(code)
            exec(code, {})
            assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.*)", code)
        elif language == "sh":
            for command, words in commands(code):
                if not is_left_out and words[:2] not in (["toprung", "serve"], ["toprung", "demo"]):
                    run(command, words, key)
                elif words[0] == "toprung":
                    check_options(words[1:])


def check_hosts(code):
    assert set(re.findall(r"://([^:/\s]*)", code)) <= {"127.0.0.1"}


def run(command, words, key):
    """Toprung's own commands run in this process where no shell is needed, which is many times as quick."""
    check_hosts(command)
    if command.startswith("toprung ") and not set("$<>|&;") & set(command.partition(" # ")[0]):
        done = CliRunner().invoke(app, words[1:], catch_exceptions=False)
        assert done.exit_code == 0, (command, done.output)
    else:
        assert words[0] != "curl" or re.search(r"127\.0\.0\.1:|\$TOPRUNG_URL", command)
        done = subprocess.run(["bash", "-c", SHELL + command], env=os.environ | {"KEY": key}, capture_output=True)
        assert done.returncode == 0, (command, done.stdout, done.stderr)


def anchors(page):
    titles = re.findall(r"^#+ (.+)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_links_lead_somewhere():
    pages = [ROOT / page for page in [*PAGES, "CHANGELOG.md"]]
    links = [(page.parent, page, link) for page in pages for link in re.findall(r"]\(([^):]+)\)", page.read_text())]
    alerts = ROOT / "examples/alerts.yml"
    links += [(ROOT, alerts, link) for link in re.findall(r"runbook: (.+)", alerts.read_text())]
    broken = []
    for folder, page, link in links:
        name, _, anchor = link.partition("#")
        if not (target := folder / name if name else page).exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_lists_every_page():
    assert [page for page in PAGES[1:] if f"({page})" not in (ROOT / "README.md").read_text()] == []
