"""How much the watched load is slowed, from short phases with and without sampling."""

import contextlib
import dataclasses
import fcntl
import math
import os
import random
import signal
import statistics
import time
from typing import Iterator

import loads
from live import FAST_HZ
from meter import LIBC, Metered, family
from profilers import EVERYTHING, RELEASE, Daemon, perf_record, with_release
from results import Results

DEFAULT_HZ = 49
WARM_UP_S = 3
PHASE_S = 0.5
PAIRS = 40  # the profilers that are there to compare get half as many
STUDENT_T = 2.1  # for 95% of confidence, with 20 pairs or more
PIDFD_GETFD, PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_DISABLE = 438, 0x2400, 0x2401


@dataclasses.dataclass
class Loss:
    share: float  # of the load's pace
    margin: float  # half the width of the confidence interval
    off_s: float
    hertz: float = FAST_HZ


@contextlib.contextmanager
def clock_events(pid: int) -> Iterator[list[int]]:
    """A profiler's events that sample. Those that only tell of processes and files count 0."""
    with contextlib.ExitStack() as stack:
        pidfd, events = os.pidfd_open(pid), []
        stack.callback(os.close, pidfd)
        for name in os.listdir(f"/proc/{pid}/fd"):
            with contextlib.suppress(FileNotFoundError):
                if os.readlink(f"/proc/{pid}/fd/{name}") == "anon_inode:[perf_event]":
                    fd = LIBC.syscall(PIDFD_GETFD, pidfd, int(name), 0)
                    stack.callback(os.close, fd)
                    events += [fd] if any(os.read(fd, 256)[:8]) else []
        if len(events) < (os.cpu_count() or 1):
            raise SystemExit("the profiler lacks a clock on some CPU")
        yield events


def switch(pid: int, events: list[int], on: bool) -> None:
    """The profiler is stopped too, or work that it has put off would slow the other phase."""
    for event in events:
        fcntl.ioctl(event, PERF_EVENT_IOC_ENABLE if on else PERF_EVENT_IOC_DISABLE, 0)
    for member in family(pid):
        with contextlib.suppress(ProcessLookupError):
            os.kill(member, signal.SIGCONT if on else signal.SIGSTOP)


def pace(machine: loads.BusyMachine) -> list[float]:
    """Each worker's rounds a second, over one phase."""
    start, before = time.monotonic(), machine.count()
    time.sleep(PHASE_S)
    after, seconds = machine.count(), time.monotonic() - start
    return [(now - then) / seconds for then, now in zip(before, after)]


def alternate(machine: loads.BusyMachine, pid: int, pairs: int) -> Loss:
    paces: dict[bool, list[list[float]]] = {True: [], False: []}
    off_s = 0.0
    with clock_events(pid) as events:
        try:
            for _ in range(pairs):
                for on in random.sample([True, False], 2):
                    switch(pid, events, on)
                    start = time.monotonic()
                    paces[on].append(pace(machine))
                    off_s += 0 if on else time.monotonic() - start
        finally:
            switch(pid, events, True)
    usual = [statistics.mean(worker) for worker in zip(*paces[False])]
    losses = [statistics.mean((free - slow) / mean for slow, free, mean in zip(*pair, usual))
              for pair in zip(paces[True], paces[False])]
    margin = STUDENT_T * statistics.stdev(losses) / math.sqrt(pairs)
    return Loss(statistics.mean(losses), margin, off_s)


def alternate_daemon(machine: loads.BusyMachine, daemon: Daemon, pairs: int) -> Loss:
    """Where the kernel took fewer samples than it was asked to, each cost that much more."""
    before, start = daemon.status(), time.monotonic()
    loss = alternate(machine, daemon.process.pid, pairs)
    after, on_s = daemon.status(), time.monotonic() - start - loss.off_s
    samples = sum(after[key] - before[key] for key in ("samples", "lost"))
    hertz = samples / on_s / (os.cpu_count() or 1)
    if hertz > 1.5 * FAST_HZ:
        raise SystemExit("the daemon went on sampling in the phases without")
    return dataclasses.replace(loss, hertz=min(hertz, FAST_HZ))


def slowdown(results: Results) -> None:
    """the watched load's slowdown at 4,999 Hz, unwound, and scaled to 49 Hz"""
    found: dict[str, Loss] = {}
    with loads.BusyMachine(results.work) as machine:
        for variant in with_release(results, EVERYTHING):
            pairs = PAIRS // 2 if variant.is_release else PAIRS
            with Daemon(results.work, ["-F", FAST_HZ], variant) as daemon:
                daemon.stop_watching()
                time.sleep(WARM_UP_S)
                found[variant.name] = alternate_daemon(machine, daemon, pairs)
                daemon.check_budget(results, "slowdown")
        data = results.work / "perf.data"
        with Metered(perf_record(data, FAST_HZ, "dwarf", 2 * PAIRS * PHASE_S + 5)) as perf:
            perf.stop_watching()
            time.sleep(2)
            found["perf"] = alternate(machine, perf.process.pid, PAIRS // 2)
            os.killpg(perf.process.pid, signal.SIGKILL)
        data.unlink()

    scaled = {}
    for name, loss in found.items():
        shares = loss.share - loss.margin, loss.share, min(loss.share + loss.margin, 0.99)
        # The time that the same work takes longer is what grows with the rate.
        low, middle, high = (share / (1 - share) * DEFAULT_HZ / loss.hertz for share in shares)
        scaled[name] = f"{middle:.2%} ({low:.2%} to {high:.2%})", high
        results.detail({"Load slowed by": name, "Rate": f"{loss.hertz:,.0f} Hz",
                        "Its pace falls by": f"{loss.share:.1%} ± {loss.margin:.1%}",
                        f"At {DEFAULT_HZ} Hz it takes longer by": scaled[name][0]})
    text, high = scaled[EVERYTHING.name]
    results.judge(f"the load's slowdown, scaled to {DEFAULT_HZ} Hz", "under 0.3%", text,
                  high < 0.003, scaled[RELEASE][0] if RELEASE in scaled else "")
