import subprocess
import sys
from pathlib import Path

import pytest
from support import Server

ROOT = Path(__file__).parents[1]


def test_the_command_line_loads_no_compiled_code():
    check = "import sys, toprung.cli, toprung.http.server; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "False\n"


def test_the_embedded_engine_and_the_client_load_no_driver(tmp_path):
    use = f"import sys, toprung.cli.local, toprung.http.server; toprung.open({str(tmp_path)!r}).close()"
    check = "print(*sys.modules.keys() & {'psycopg', 'redis', 'confluent_kafka', 'greenlet', 'pyarrow', 'apsw'})"
    assert subprocess.check_output([sys.executable, "-c", f"{use}; {check}"], text=True) == "apsw\n"


@pytest.mark.slow
def test_the_wheel_runs_outside_the_checkout_without_a_compiler(tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    install = ["--python", tmp_path / "venv/bin/python", "install", "--only-binary=:all:", "--no-compile"]
    subprocess.run([*pip, *install, *tmp_path.glob("*.whl")], check=True)
    with Server(tmp_path, command=[tmp_path / "venv/bin/toprung"], PATH="", XDG_CACHE_HOME=str(tmp_path)) as server:
        assert server.call("GET", f"/leaderboards/{server.board(('ada', 1))}/players/ada")["rank"] == 1
        assert server.status("/static/common/docs.css") == 200
