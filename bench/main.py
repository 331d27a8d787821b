"""Toprung beside a bare Redis and a hand-made Starlette service, on the same players. See docs/performance.md."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import anomalies
import backups
import closing
import contests
import files
import mixed
import moderation
import peers
import scale
import shapes
import standing
import watchers
import width
from population import IDS, SCORES, Population
from processes import Toprung
from report import Report

PARTS = str.split("""peers rates mixed moderation watchers library shapes files backups contests anomalies closing
    postgres redis shared-closing shared-moderation width""")


def main():
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("--players", type=int, default=1_000_000, help="a fifth of them are also in each period")
    parser.add_argument("--ids", choices=IDS, default="uuid")
    parser.add_argument("--scores", choices=SCORES, default="smooth")
    parser.add_argument("--seconds", type=int, default=5, help="for each rate")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to run")
    parser.add_argument("--setups", nargs="+", choices=width.SETUPS, default=width.SETUPS, help="for the width part")
    parser.add_argument("--folder", help="where to put the data for the run; it should be on a real disk")
    parser.add_argument("--chart", type=Path, help="write the rates to this SVG file")
    args = parser.parse_args()
    if missing := [tool for tool in ("redis-server", "redis-benchmark", "wrk", "taskset") if not shutil.which(tool)]:
        sys.exit(f"The benchmark needs {', '.join(missing)}. On Debian: apt-get install redis-server wrk")

    people, report = Population(args.players, args.ids, args.scores), Report()
    print(f"{args.players:,} players, {args.ids} ids, {args.scores} scores, Python {sys.version.split()[0]}")
    with tempfile.TemporaryDirectory(dir=args.folder) as name:
        folder = Path(name)
        folder.chmod(0o711)  # PostgreSQL may run as another user
        # The peers go first and are gone before Toprung starts, so that each has the machine's memory to itself.
        sample = peers.measure(folder, people, args.seconds, report) if "peers" in args.only else people.sample()
        if {"rates", "mixed", "moderation", "watchers", "library"} & set(args.only):
            with Toprung(folder) as server:
                standing.load_and_restart(server, people, sample, report)
                if "rates" in args.only:
                    standing.rates(server, people, args.seconds, report)
                if "mixed" in args.only:
                    mixed.measure(server, people, args.seconds, report)
                if "moderation" in args.only:
                    moderation.measure(server, people, report)
                if "watchers" in args.only:
                    watchers.measure(server, people, report)
                    watchers.python_client(server, people, report)
            if "library" in args.only:
                standing.library(folder / "data", people, report)
        if "shapes" in args.only:
            shapes.measure(folder, report)
        if "files" in args.only:
            files.measure(folder / "files", people, report)
        if "backups" in args.only:
            backups.measure(folder / "backups", people, report)
        if "contests" in args.only:
            contests.measure(folder, people, report)
        if "anomalies" in args.only:
            anomalies.measure(folder / "anomalies", report)
        if "closing" in args.only:
            closing.measure(folder / "closing", people, args.seconds, report)
        if parts := {"postgres", "redis", "shared-moderation"} & set(args.only):
            scale.measure(folder, people, sample, args.seconds, report, parts)
        if "shared-closing" in args.only:
            scale.close_a_day(folder, people, args.seconds, report)
        if "width" in args.only:
            width.measure(folder, people, args.setups, report)
    if args.chart:
        report.chart(args.chart, f"{args.players:,} players")


if __name__ == "__main__":
    main()
