"""What it costs to read the resources of many cgroups."""

import contextlib
import dataclasses
import os
import pathlib
import subprocess
import time
from typing import Iterator

from meter import read_proc, threads
from profilers import Daemon
from results import Results

ACTIVE_CGROUPS = 50
MINUTES = 2
CONTROLLERS = {"cpu", "cpuacct", "memory", "blkio", "io"}

# Sampling is turned down, as its cost varies by more than resources take.
FLAGS = ["-F", 1, "-g", "none", "--bytes", "none", "--interval", "60s"]


def hierarchies() -> Iterator[pathlib.Path]:
    for line in read_proc("self/mounts").splitlines():
        _, folder, kind, options = line.split()[:4]
        if kind == "cgroup2" or (kind == "cgroup" and CONTROLLERS & set(options.split(","))):
            yield pathlib.Path(folder)


def remove_cgroup(folder: pathlib.Path) -> None:
    """Processes that were killed take a moment to leave it."""
    deadline = time.monotonic() + 10
    while (folder / "cgroup.procs").read_text() and time.monotonic() < deadline:
        time.sleep(0.05)
    folder.rmdir()


@contextlib.contextmanager
def cgroups(count: int) -> Iterator[list[pathlib.Path]]:
    """Gives the folder, in each hierarchy, that holds them as unit-N.service.

    Fifty hold a process, which runs too much for its intervals to merge.
    """
    with contextlib.ExitStack() as stack:
        tops = [each / f"perfsnap-bench-{os.getpid()}" for each in hierarchies()]
        for top in tops:
            for folder in top, *(top / f"unit-{i}.service" for i in range(count)):
                folder.mkdir()
                stack.callback(remove_cgroup, folder)
            if (offered := top / "cgroup.controllers").exists():
                for name in CONTROLLERS & set(offered.read_text().split()):
                    (top / "cgroup.subtree_control").write_text(f"+{name}")
        for i in range(ACTIVE_CGROUPS):
            words = ["bash", "-c", "while :; do for _ in {1..1000}; do :; done; read -t 0.5; done"]
            child = stack.enter_context(subprocess.Popen(words, stdin=subprocess.PIPE))
            stack.callback(child.kill)
            for top in tops:
                (top / f"unit-{i}.service/cgroup.procs").write_text(str(child.pid))
        yield tops


def reading_seconds(daemon: Daemon) -> float:
    return sum(int(read_proc(f"{thread}/schedstat").split()[0]) / 1e9
               for thread in threads(daemon.process.pid)
               if read_proc(f"{thread}/comm") == "resources\n")


@dataclasses.dataclass
class Added:
    cores: float
    reading_cores: float
    snapshot_bytes: int
    interval_s: float
    is_logged: bool


def measure(results: Results, count: int) -> Added:
    """Two daemons run side by side, and one reads no resources."""
    with (cgroups(count), Daemon(results.work, FLAGS) as reading,
          Daemon(results.work, [*FLAGS, "--resource-interval", 0]) as other):
        reading.stop_watching()
        other.stop_watching()
        time.sleep(65 - time.time() % 60)
        before = reading.cpu_s() - other.cpu_s(), reading_seconds(reading)
        time.sleep(60 * MINUTES)
        after = reading.cpu_s() - other.cpu_s(), reading_seconds(reading)
        return Added(
            (after[0] - before[0]) / (60 * MINUTES),
            (after[1] - before[1]) / (60 * MINUTES),
            reading.last_snapshot().stat().st_size - other.last_snapshot().stat().st_size,
            reading.status()["resource_interval_seconds"],
            "so it is done every" in (reading.folder / "log").read_text(),
        )


def detail(results: Results, count: int, added: Added) -> None:
    results.detail({
        "Cgroups": f"{count:,}",
        "Added, of one core": f"{100 * added.cores:.3f}%",
        "Of that, the readings": f"{100 * added.reading_cores:.3f}%",
        "Added to a snapshot": f"{added.snapshot_bytes / 1000:.1f} KB",
        "Interval in `status`": f"{added.interval_s:.0f} s",
    })


def cgroups_50(results: Results) -> None:
    """reading the resources of 50 cgroups"""
    added = measure(results, 50)
    share = 100 * added.cores / (os.cpu_count() or 1)
    results.at_most("resources of 50 cgroups", "{}% of the machine", 0.02, share)
    detail(results, 50, added)


def cgroups_2000(results: Results) -> None:
    """the same for 2,000"""
    added = measure(results, 2000)
    case = "resources of 2,000 cgroups"
    results.at_most(case, "{}% of one core", 1, 100 * added.cores)
    said = added.interval_s > 10 and added.is_logged
    results.judge(case, "it looks less often, and says so", "yes" if said else "no", said)
    detail(results, 2000, added)
