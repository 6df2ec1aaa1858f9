"""What sampling the waiting threads adds. Two daemons run side by side, and one does without."""

import contextlib
import dataclasses
import os
import subprocess
import time
from typing import Iterator

import loads
from meter import MB, family, proc_number, threads
from profilers import Daemon
from results import Results

WARM_UP_S = 15
MINUTE_S = 60


@dataclasses.dataclass
class Minute:
    added_cores: float
    growth: float  # of the snapshot, as a share
    threads: int
    interval_s: float
    slowed: bool


def machine_threads() -> int:
    return sum(len(threads(int(pid))) for pid in os.listdir("/proc") if pid.isdigit())


@contextlib.contextmanager
def server(results: Results, total: int, waking: int, hertz: int) -> Iterator[None]:
    """Brings the machine up to `total` threads."""
    program = results.work / "threads"
    subprocess.run(["gcc", "-O2", "-g", "-pthread", "-o", str(program),
                    str(loads.HERE / "programs/threads.c")], check=True)
    parked = max(total - waking - machine_threads(), 0)
    read_end, write_end = os.pipe()
    words = [program, parked, waking, hertz]
    with open(read_end) as output, loads.running(words, stdout=write_end):
        os.close(write_end)
        output.readline()
        yield


def measure_minute(results: Results, name: str, warm_up_s: float = WARM_UP_S) -> Minute:
    with Daemon(results.work, ["--waiting-frequency", 0]) as off, Daemon(results.work) as on:
        daemons = off, on
        for daemon in daemons:
            daemon.stop_watching()
        time.sleep(warm_up_s)
        for daemon in daemons:
            daemon.snapshot()
        time.sleep(2)  # for the history to store those
        start, before = time.monotonic(), [daemon.cpu_s() for daemon in daemons]
        time.sleep(MINUTE_S - 4)
        sizes = [daemon.snapshot().stat().st_size for daemon in daemons]
        time.sleep(2)
        seconds = time.monotonic() - start
        cores = [(daemon.cpu_s() - then) / seconds for daemon, then in zip(daemons, before)]
        resident = [sum(1024 * proc_number(f"{pid}/status", "VmRSS")
                        for pid in family(daemon.process.pid)) for daemon in daemons]
        status = on.status()["waiting"]
    if status["method"] != "bpf":
        raise SystemExit(status["bpf_problem"])
    results.detail({
        "Without and with waiting": name,
        "Threads": f"{status['threads']:,}",
        "A look every": f"{status['interval_seconds']:.1f} s",
        "CPU, of one core": f"{cores[0]:.2%}, {cores[1]:.2%}",
        "Snapshot": f"{sizes[0] / 1000:,.0f} KB, {sizes[1] / 1000:,.0f} KB",
        "Resident": f"{resident[0] / MB:.0f} MB, {resident[1] / MB:.0f} MB",
    })
    return Minute(cores[1] - cores[0], sizes[1] / sizes[0] - 1, status["threads"],
                  status["interval_seconds"], status["slowed"])


def waits(results: Results) -> None:
    """waiting, with 500 threads of which 50 wake seldom, and then often"""
    with server(results, 500, 50, 2):
        seldom = measure_minute(results, "50 threads wake twice a second")
    with server(results, 500, 50, 400):
        often = measure_minute(results, "50 threads wake 400 times a second")
    share = 100 * seldom.added_cores / (os.cpu_count() or 1)
    results.at_most("waiting, 500 threads of which 50 ran", "{}% of the machine", 0.1, share)
    results.at_most("waiting, 200 times the context switches", "{} times the CPU", 1.2,
                    often.added_cores / seldom.added_cores)


def waits_many(results: Results) -> None:
    """waiting, with 20,000 threads"""
    with server(results, 20000, 50, 2):
        minute = measure_minute(results, "20,000 threads", warm_up_s=MINUTE_S)
    case = "waiting, 20,000 threads"
    results.at_most(case, "{}% of one core", 1, 100 * minute.added_cores)
    results.judge(case, "it looks less often, and says so", f"every {minute.interval_s:.1f} s",
                  minute.slowed)


def waits_busy(results: Results) -> None:
    """what waiting adds to a busy minute's snapshot"""
    with loads.BusyMachine(results.work), server(results, 500, 50, 2):
        minute = measure_minute(results, "the busy load, and 500 threads")
    results.at_most("waiting, a busy minute", "{}% more snapshot", 25, 100 * minute.growth)
