"""What the daemon costs with default settings. Its variants run side by side, under one load."""

import collections
import contextlib
import dataclasses
import os
import pathlib
import statistics
import subprocess
import time
from typing import Iterator, Sequence

import loads
import resources
import summing
import waiting
from meter import MB, Cost, ThreadUse, Words, bpf_statistics
from profilers import (CPU_ALONE, EVERYTHING, RELEASE, Daemon, Variant, read_snapshot,
                       snapshot_totals, with_release)
from results import Results

WARM_UP_S = 30
MINUTE_S = 60
SETTLE_S = 2
SNAPSHOT_WORKERS = {"perfsnap-exporter", "perfsnap-history"}
LANGUAGES = ("python", "java", "node", "php")


@dataclasses.dataclass
class Reading:
    cpu_s: float
    bpf_s: float
    written_bytes: int
    threads: ThreadUse


def read(daemon: Daemon) -> Reading:
    return Reading(daemon.cpu_s(), daemon.bpf_s(), daemon.written_bytes(), daemon.thread_use())


@dataclasses.dataclass
class Minute:
    """The mean of the minutes that were measured."""
    cpu_ms: dict[str, float]  # by thread, worker or other part
    wake_ups: dict[str, float]
    median_mb: float
    peak_mb: float
    written_kb: float
    snapshot_kb: float
    snapshots: list[pathlib.Path]

    @property
    def percent(self) -> float:
        return 100 * sum(self.cpu_ms.values()) / (1000 * MINUTE_S) / (os.cpu_count() or 1)


def by_name(counts: collections.Counter[tuple[str, str]], divisor: float) -> dict[str, float]:
    sums: dict[str, float] = collections.defaultdict(float)
    for (_, name), count in counts.items():
        sums[f"`{name}`"] += count / divisor
    return sums


def mean_minute(daemon: Daemon, before: Reading, after: Reading,
                snapshots: list[pathlib.Path]) -> Minute:
    minutes, history = len(snapshots), daemon.folder / "history"
    sums = Cost()
    if daemon.variant == EVERYTHING:
        sums = summing.share(history, snapshots[-1], minutes + WARM_UP_S / MINUTE_S)
    cpu_ms = by_name(after.threads.cpu_ns - before.threads.cpu_ns, 1e6 * minutes)
    ended_ms = 1000 * (after.cpu_s - before.cpu_s) / minutes - sum(cpu_ms.values())
    cpu_ms["the exporter, the history's worker and all else that ended"] = ended_ms
    cpu_ms["the history's sums"] = 1000 * sums.cpu_s
    cpu_ms["BPF, at samples, execs and exits"] = 1000 * (after.bpf_s - before.bpf_s) / minutes
    median = statistics.median(daemon.resident)
    return Minute(
        cpu_ms, by_name(after.threads.wake_ups - before.threads.wake_ups, minutes),
        median / MB, max(*daemon.resident, median + sums.peak_bytes) / MB,
        (after.written_bytes - before.written_bytes) / minutes / 1000,
        statistics.mean(path.stat().st_size for path in snapshots) / 1000, snapshots,
    )


def settle(daemons: Sequence[Daemon]) -> None:
    """Waits until the last snapshots have entered the history."""
    time.sleep(SETTLE_S)
    while any(name in SNAPSHOT_WORKERS
              for daemon in daemons for _, name in daemon.thread_use().cpu_ns):
        time.sleep(0.1)


def measure(results: Results, case: str, *variants: Variant) -> dict[str, Minute]:
    with contextlib.ExitStack() as stack:
        stack.enter_context(bpf_statistics())
        daemons = [stack.enter_context(Daemon(results.work, variant=variant))
                   for variant in with_release(results, *variants)]
        time.sleep(WARM_UP_S)
        start = time.monotonic()
        for daemon in daemons:
            daemon.snapshot()
        settle(daemons)
        for daemon in daemons:
            daemon.resident.clear()
        began, before, rounds = time.monotonic(), list(map(read, daemons)), []
        for minute in range(1, results.minutes + 1):
            time.sleep(max(start + minute * MINUTE_S - time.monotonic(), 0))
            rounds.append([daemon.snapshot() for daemon in daemons])
        settle(daemons)
        time.sleep(max(began + results.minutes * MINUTE_S - time.monotonic(), 0))
        after = list(map(read, daemons))
        for daemon in daemons:
            daemon.stop_watching()
            daemon.check_budget(results, case)
        minutes = {daemon.variant.name: mean_minute(daemon, first, last, list(snapshots))
                   for daemon, first, last, snapshots in zip(daemons, before, after, zip(*rounds))}
    describe(results, case, minutes)
    return minutes


def describe(results: Results, case: str, minutes: dict[str, Minute]) -> None:
    for name, minute in minutes.items():
        totals = list(map(snapshot_totals, minute.snapshots))
        results.detail({
            "A minute": f"{case}: {name}",
            "CPU": f"{sum(minute.cpu_ms.values()):,.0f} ms",
            "Wake-ups": f"{sum(minute.wake_ups.values()):,.0f}",
            "Median memory": f"{minute.median_mb:.0f} MB",
            "Peak memory": f"{minute.peak_mb:.0f} MB",
            "Snapshot": f"{minute.snapshot_kb:,.0f} KB",
            "Written": f"{minute.written_kb:,.0f} KB",
            "Samples": f"{statistics.mean(each.samples for each in totals):,.0f}",
            "Lost": f"{statistics.mean(each.lost for each in totals):,g}",
        })

    def cell(minute: Minute, part: str) -> str:
        wake_ups = f" ({minute.wake_ups[part]:,.0f})" if part in minute.wake_ups else ""
        return f"{minute.cpu_ms[part]:.1f}{wake_ups}" if minute.cpu_ms.get(part) else ""

    most_ms = {part: max(minute.cpu_ms.get(part, 0) for minute in minutes.values())
               for each in minutes.values() for part in each.cpu_ms}
    for part in sorted(most_ms, key=lambda part: -most_ms[part]):
        results.detail({f"{case}: ms of CPU (and wake-ups) a minute": part,
                        **{name: cell(minute, part) for name, minute in minutes.items()}})


def judge(results: Results, case: str, minutes: dict[str, Minute], variant: Variant,
          percent: float, peak_mb: int | None = None) -> None:
    ours, release, case = minutes[variant.name], minutes.get(RELEASE), f"{case}, {variant.name}"
    results.at_most(case, "{}% of the machine", percent, ours.percent,
                    release.percent if release else None)
    if peak_mb:
        results.at_most(case, "{} MB resident at most", peak_mb, ours.peak_mb,
                        release.peak_mb if release else None)


def busy(results: Results) -> None:
    """default settings on a busy machine, with everything on and with CPU samples alone"""
    with loads.BusyMachine(results.work):
        minutes = measure(results, "busy", EVERYTHING, CPU_ALONE)
    judge(results, "busy", minutes, EVERYTHING, 0.2, 48)
    judge(results, "busy", minutes, CPU_ALONE, 0.12)
    release = minutes.get(RELEASE)
    results.at_most("busy, everything on", "{} KB of snapshots a minute", 250,
                    minutes[EVERYTHING.name].snapshot_kb, release.snapshot_kb if release else None)


@contextlib.contextmanager
def mixed_load(results: Results) -> Iterator[None]:
    programs = loads.HERE / "programs"
    subprocess.run(["javac", "-d", str(results.work), str(programs / "Service.java")], check=True)
    services: list[Words] = [
        loads.INTERPRETER, ["java", "-cp", results.work, "Service"],
        ["node", programs / "server.js"], ["php", programs / "service.php"],
        ["sh", programs / "errands.sh", loads.ROOT],
    ]
    with contextlib.ExitStack() as stack:
        tops = stack.enter_context(resources.cgroups(50))
        stack.enter_context(waiting.server(results, waiting.machine_threads() + 500, 50, 2))
        stack.enter_context(loads.database())
        for unit, words in enumerate(services):
            joins = "".join(f"echo $$ >{top}/unit-{unit}.service/cgroup.procs; " for top in tops)
            stack.enter_context(loads.running(["sh", "-ec", joins + 'exec "$@"', "sh", *words],
                                              stdout=subprocess.DEVNULL, cwd=results.work))
        yield


def mixed(results: Results) -> None:
    """a server with 50 cgroups, 500 threads, four runtimes and programs that come and go"""
    with mixed_load(results):
        minutes = measure(results, "mixed server", EVERYTHING)
    judge(results, "mixed server", minutes, EVERYTHING, 0.4, 96)

    # A runtime that is not read costs nothing.
    profile = read_snapshot(minutes[EVERYTHING.name].snapshots[-1])
    modules = {symbol.get("module") for symbol in profile.iter("SymbolData")}
    seen = [language for language in LANGUAGES if f"[{language}]" in modules]
    programs = {process.get("name") for process in profile.iter("Process")}
    results.judge("mixed server, everything on", "frames of 4 runtimes",
                  f"{len(seen)}, among {len(programs)} programs", len(seen) == len(LANGUAGES))
