"""Importing and exporting with the command line. Each is timed from the command's start to its exit."""

import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pyarrow.csv
import pyarrow.parquet
from processes import KEY, Toprung
from report import OURS


def _write(path, people, header, line, count):
    """Times are spread over the last year, in order."""
    with path.open("w") as file:
        file.write(header)
        for step in (step[step < count] for step in people.steps()):
            times = (int(time.time()) - 365 * 86_400 + step * (364 * 86_400 / count)).astype("M8[s]").astype(str)
            columns = people.ids(step), people.scores(step).tolist(), step.tolist(), times
            file.writelines(map(line.format, *columns, strict=True))
    return path


def timed(report, work, rows, *words):
    began, env = time.monotonic(), os.environ | {"TOPRUNG_KEY": KEY}
    command = subprocess.Popen(
        [sys.executable, "-m", "toprung", *map(str, words)],
        env=env,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(command.pid, 0)
    command.returncode = status
    assert status == 0, words
    report.add(OURS, work, rows / (time.monotonic() - began), f"/s, {usage.ru_maxrss / 1e6:.2f} GB at most")


def measure(folder, people, report):
    folder.mkdir()
    count, tenth, data = people.size, people.size // 10, folder / "data"

    def bring(work, file, rows, *options):
        shutil.rmtree(data, ignore_errors=True)
        timed(report, work, rows, "import", file, *(options or ["--board", "global"]), "--data", data)

    report.heading(f"Files of {count:,} rows, with a data directory")
    dated = "player,score,match,finished_at\n", "{},{},{},{}Z\n"
    bring("CSV with times, four periods", _write(folder / "timed.csv", people, *dated, count), count)
    bring(
        "CSV of players and scores",
        plain := _write(folder / "a.csv", people, "player,score\n", "{},{}\n", count),
        count,
    )
    timed(report, "the same again, all duplicates", count, "import", plain, "--board", "global", "--data", data)
    for work, option in ("export of the ranking", []), ("export of the results", ["--results"]):
        timed(report, work, count, "export", "global", *option, "--data", data, "--output", folder / "out.csv")
        assert sum(1 for _ in (folder / "out.csv").open()) == count + 1

    report.heading(f"Files of {tenth:,} rows")
    plain = _write(folder / "a.csv", people, "player,score\n", "{},{}\n", tenth)
    pyarrow.parquet.write_table(pyarrow.csv.read_csv(plain), folder / "a.parquet")
    bring("CSV", plain, tenth)
    bring("Parquet", folder / "a.parquet", tenth)
    bring("JSON Lines", _write(folder / "a.jsonl", people, "", '{{"player":"{}","score":{}}}\n', tenth), tenth)
    bring(
        "semicolons and decimal commas", _write(folder / "b.csv", people, "player;score\n", "{};{},00\n", tenth), tenth
    )
    bring("names", _write(folder / "c.csv", people, "player,name\n", "{},n{}\n", tenth), tenth, "--as", "profiles")
    pairs = zip(people.ids(np.arange(tenth) // 20), people.anyone(tenth), strict=True)
    (folder / "d.csv").write_text("player,friend\n" + "".join(f"{one},{other}\n" for one, other in pairs))
    bring("friendships, 20 a player", folder / "d.csv", tenth, "--as", "friends")
    shutil.rmtree(data)
    with Toprung(folder) as server:
        timed(report, "CSV to a server", tenth, "import", plain, "--board", "global", "--url", server.url)
