"""Backing up and restoring with the command line, on SQLite and on PostgreSQL, and what a backup costs a writer."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

from files import timed
from processes import Toprung
from report import OURS, spread

from testbed.postgres import Postgres


def _writes_during(server, people, task):
    """Post one result after another, and return how long each took."""
    seconds = []
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(task)
        while not running.done():
            (result,), began = people.new_results(1), time.monotonic()
            server.client.post("/scores", content=result).raise_for_status()
            seconds.append(time.monotonic() - began)
        running.result()
    return seconds


def _back_up(server, own, file, people, report):
    for work, task in {
        "no backup": lambda: time.sleep(2),
        "--url": lambda: timed(report, "backup with --url", people.size, "backup", file, "--url", server.url),
        own[0]: lambda: timed(report, f"backup with {own[0]}", people.size, "backup", file, *own),
    }.items():
        seconds = _writes_during(server, people, task)
        report.add(OURS, f"one writer meanwhile, {work}", len(seconds) / sum(seconds), "writes/s", spread(seconds))


def measure(folder, people, report):
    file = folder / "toprung.backup"
    report.heading(f"Backups of {people.size:,} results, on SQLite")
    with Toprung(folder / "first") as server:
        server.post_batches(people.first_batches())
        _back_up(server, ["--data", server.data], file, people, report)
    shutil.rmtree(server.data)
    report.add(OURS, "the file", file.stat().st_size / people.size, "B/result")
    timed(report, "restore into a directory", people.size, "restore", file, "--data", server.data)
    with Toprung(server.folder) as server:
        report.add(OURS, "first start after it", server.start_seconds, "s")

    report.heading("The same on PostgreSQL")
    with Postgres(folder) as postgres:
        own = ["--database", postgres.new_database()]
        timed(report, "restore into a database", people.size, "restore", file, *own)
        with Toprung(folder / "node", *own) as server:
            report.add(OURS, "first start after it", server.start_seconds, "s")
            _back_up(server, own, file, people, report)
    shutil.rmtree(folder)
