#!/usr/bin/python3
"""Measures the history: how fast it answers, how far it reaches, and what a minute costs.

It grows histories from the busiest whole minutes in a folder of real snapshots, which should be
those of 2 CPUs. docs/performance.md has the method. It needs GNU time, and about 1 GB of disk.
"""

import argparse
import contextlib
import dataclasses
import datetime
import json
import pathlib
import shutil
import sqlite3
import subprocess
import tempfile
import time

ROOT = pathlib.Path(__file__).resolve().parents[2]
MIDNIGHT = datetime.datetime(2026, 1, 1, tzinfo=datetime.timezone.utc)  # as in grow.c
MINUTE, DAY = datetime.timedelta(minutes=1), datetime.timedelta(days=1)
GROUPINGS = ("symbol", "program", "cgroup")
MINUTES_MAX = 20
KB, MB = 1 << 10, 1 << 20


@dataclasses.dataclass
class Case:
    copies: int
    cgroups: int
    days: int  # with 1, it is not asked anything
    snapshots: int
    hours: int = 1  # that are really stored; with more, only explain is asked


CASES = {
    "usual": Case(copies=1, cgroups=1, days=90, snapshots=60),
    "tenfold": Case(copies=10, cgroups=10, days=90, snapshots=6),
    "wide": Case(copies=32, cgroups=1, days=1, snapshots=1),
    "explain": Case(copies=1, cgroups=1, days=1, snapshots=0, hours=24),
}


@dataclasses.dataclass
class Run:
    output: str
    wall_s: float
    cpu_s: float
    peak_mb: float


def run(*words: object) -> Run:
    """GNU time is small, so the peak is not ours."""
    with tempfile.NamedTemporaryFile("r") as usage:
        command = ["/usr/bin/time", "-f", "%U %S %M", "-o", usage.name, *map(str, words)]
        began = time.monotonic()
        output = subprocess.check_output(command, text=True)
        wall_s = time.monotonic() - began
        user_s, system_s, peak_kb = map(float, usage.read().split())
    return Run(output, wall_s, user_s + system_s, peak_kb / KB)


def figures_of(report: Run) -> object:
    """A function whose source has several paths shows the first that was met."""
    answer = json.loads(report.output)
    return answer["total"], [row | {"file": None} for row in answer["rows"]]


def choose_minutes(folder: pathlib.Path) -> list[pathlib.Path]:
    """The largest whole minutes, as many as divide an hour, in order of time."""
    whole = []
    for path in folder.glob("*Z-*Z-*.xml.gz"):
        times = path.name.split("-")[:2]
        start, end = (datetime.datetime.strptime(text, "%Y%m%dT%H%M%SZ") for text in times)
        if end - start == MINUTE:
            whole.append(path)
    counts = [count for count in range(1, min(len(whole), MINUTES_MAX) + 1) if 60 % count == 0]
    if not counts:
        raise SystemExit(f"there is no snapshot of a whole minute in {folder}")
    return sorted(sorted(whole, key=lambda path: -path.stat().st_size)[: counts[-1]])


def stored_bytes(stretch: pathlib.Path, condition: str) -> int:
    with contextlib.closing(sqlite3.connect(f"{stretch.as_uri()}?immutable=1", uri=True)) as db:
        return int(db.execute(f"SELECT total(bytes) FROM parts WHERE {condition}").fetchone()[0])


def measure_real_minutes(
    build: pathlib.Path, minutes: list[pathlib.Path], history: pathlib.Path
) -> None:
    run(build / "perfsnap", "import", "--history", history, *minutes)
    report = json.loads(run(build / "perfsnap", "report", "--json", "--history", history).output)
    stretches = list(history.glob("*/*.db"))
    packed = sum(path.stat().st_size for path in minutes)
    print(f"{len(minutes)} real minutes with {len(report['rows']):,} functions. Each has "
          f"{report['total']['samples'] // len(minutes):,} busy samples, and takes")
    for title, size in (
        ("as .xml.gz", packed),
        ("in the history", sum(stored_bytes(path, "NOT is_sums") for path in stretches)),
        ("with its share of the sums and files", sum(path.stat().st_size for path in stretches)),
    ):
        print(f"  {title:38}{size / len(minutes) / KB:6.0f} KB{size / packed:6.2f}")


class Bench:
    def __init__(self, build: pathlib.Path, case: Case, folder: pathlib.Path) -> None:
        self.build, self.case, self.folder = build, case, folder
        self.history, self.snapshots = folder / "history", folder / "snapshots"

    def grow(self, minutes: list[pathlib.Path]) -> None:
        case = self.case
        self.snapshots.mkdir(parents=True)
        costs = run(self.build / "bench/history/bench-history-grow", self.history, case.days,
                    self.snapshots, case.snapshots, case.copies, case.cgroups, case.hours,
                    *minutes).output
        (self.folder / "costs.json").write_text(costs)

    def measure_ageing(self) -> None:
        """Coarsens a copy of the last hour, and scales what each step size takes up to a day."""
        *_, yesterday, today = sorted(self.history.glob("*/*.db"))
        costs_ns = json.loads((self.folder / "costs.json").read_text())
        costs_ms = {key: ns / 1e6 for key, ns in costs_ns.items()}
        hour = pathlib.Path(shutil.copy(today, self.folder / "hour.db"))
        sizes = [hour.stat().st_size]
        for step in ("10 minutes", "an hour"):
            cpu_s = run(self.build / "bench/history/bench-history-coarsen", hour).cpu_s
            costs_ms[f"coarsening to {step}"] = cpu_s * 1000 / 60
            sizes.append(hour.stat().st_size)
        print("CPU for a minute:", ", ".join(f"{key} {ms:.1f} ms" for key, ms in costs_ms.items()))

        day_sums = stored_bytes(yesterday, "is_sums AND level = 3")
        second, ten_minutes, hourly = ((24 * size + day_sums) / MB for size in sizes)
        print(f"A day takes {second:.0f} MB to the second, {ten_minutes:.1f} MB to 10 minutes and "
              f"{hourly:.1f} MB to the hour, with {day_sums / MB:.1f} MB of its own sums in each")
        print("A day to the second, a week to 10 minutes and 90 days to the hour take "
              f"{second + 6 * ten_minutes + 83 * hourly:.0f} MB")

    def report(
        self, by: str, start: datetime.datetime, end: datetime.datetime, *words: object
    ) -> Run:
        return run(self.build / "perfsnap", "report", "--json", "--limit", 20, "--by", by,
                   "--since", f"{start:%FT%RZ}", "--until", f"{end:%FT%RZ}", *words)

    def ask(self, title: str, start: datetime.datetime, end: datetime.datetime, tries: int) -> None:
        """Where the snapshots cover the span they are the peer, and must give the same answer."""
        for by in GROUPINGS:
            runs = [self.report(by, start, end, "--history", self.history) for _ in range(tries)]
            ours = min(runs, key=lambda each: each.wall_s)
            row = f"{title:12}{by:9}{ours.wall_s:7.2f}{ours.cpu_s:7.2f}{ours.peak_mb:9.0f}"
            if MIDNIGHT <= start and end <= MIDNIGHT + self.case.snapshots * MINUTE:
                peer = self.report(by, start, end, self.snapshots)
                if figures_of(ours) != figures_of(peer):
                    raise SystemExit(f"by {by}, the history and the snapshots differ")
                row += f"{peer.wall_s:11.2f}{peer.cpu_s:7.2f}{peer.peak_mb:9.0f}"
            print(row, flush=True)

    def ask_whole_sums(self, title: str, start: datetime.datetime, end: datetime.datetime) -> None:
        """A choice of programs, even of all, needs whole sums. The rows must be the same."""
        whole = self.report("symbol", start, end, "--history", self.history, "--comm", "*")
        if figures_of(whole) != figures_of(self.report("symbol", start, end, "--history",
                                                       self.history)):
            raise SystemExit("the whole and the abridged sums differ")
        print(f"{title:12}{'--comm':9}{whole.wall_s:7.2f}{whole.cpu_s:7.2f}{whole.peak_mb:9.0f}")

    def measure_questions(self, tries: int) -> None:
        """A long span ends at 00:59, so that it needs the most sums and windows that any can."""
        print(f"{'':21}{'wall s':>7}{'CPU s':>7}{'peak MB':>9}{'XML: wall':>11}{'CPU':>7}{'MB':>9}")
        self.ask("a minute", MIDNIGHT + 3 * MINUTE, MIDNIGHT + 4 * MINUTE, tries)
        count = self.case.snapshots
        self.ask(f"{count} minutes", MIDNIGHT, MIDNIGHT + count * MINUTE, tries)
        for title, days in (("a day", 1), ("a week", 7), ("90 days", 90)):
            start, end = MIDNIGHT - days * DAY + 60 * MINUTE, MIDNIGHT + 59 * MINUTE
            self.ask(title, start, end, tries)
            self.ask_whole_sums(title, start, end)

    def measure_explain(self, tries: int) -> None:
        """It reads windows too, so it needs a day that is really stored."""
        for title, end in ("an hour", MIDNIGHT + 60 * MINUTE), ("a day", MIDNIGHT + DAY):
            runs = [run(self.build / "perfsnap", "explain", "--json", "--history", self.history,
                        "--since", f"{MIDNIGHT:%FT%RZ}", "--until", f"{end:%FT%RZ}")
                    for _ in range(tries)]
            best = min(runs, key=lambda each: each.wall_s)
            answer = json.loads(best.output)
            print(f"explain, {title}: {best.wall_s:.2f} s, {best.cpu_s:.2f} s of CPU time, "
                  f"{best.peak_mb:.0f} MB; {len(answer['findings'])} findings, and "
                  f"{answer.get('summed_seconds', 0) / 3600:.1f} hours judged by their sums")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("snapshots", type=pathlib.Path, help="such as /var/lib/perfsnap/snapshots")
    parser.add_argument("--build", type=pathlib.Path, default=ROOT / "build")
    parser.add_argument("--case", choices=CASES, action="append", help="it repeats (default: all)")
    parser.add_argument("--tries", type=int, default=1, help="show the quickest of so many")
    parser.add_argument("--keep", type=pathlib.Path, help="a folder that keeps what was grown")
    arguments = parser.parse_args()
    build, minutes = arguments.build.resolve(), choose_minutes(arguments.snapshots)
    with tempfile.TemporaryDirectory() as scratch:
        measure_real_minutes(build, minutes, pathlib.Path(scratch, "real"))
        for name in arguments.case or CASES:
            case = CASES[name]
            print(f"\n{name}: {case.copies} times the minutes, in {case.cgroups} times the cgroups")
            bench = Bench(build, case, (arguments.keep or pathlib.Path(scratch)).resolve() / name)
            if not bench.folder.exists():
                bench.grow(minutes)
            if case.hours > 1:
                bench.measure_explain(arguments.tries)
                continue
            bench.measure_ageing()
            if case.days > 1:
                bench.measure_questions(arguments.tries)


if __name__ == "__main__":
    main()
