"""What is measured alike for every runtime: names, whole stacks, shares, cost and memory."""

import collections
import contextlib
import dataclasses
import math
import os
import pathlib
import shutil
import signal
import subprocess
import time
from typing import Any, Callable, Collection, Iterator, Mapping, NamedTuple

from meter import MB, Words, bpf_statistics, family, proc_number
from profilers import Daemon, read_snapshot
from results import Results

HERTZ = 999
FLAGS: Words = ("-F", HERTZ, "--waiting-frequency", 0)
WARM_UP_S = 4
PROGRAMS = pathlib.Path(__file__).resolve().parent / "programs"


class Function(NamedTuple):
    name: str
    file: str
    line: int


UNNAMED = Function("[unknown]", "", 0)


@dataclasses.dataclass
class Stack:
    functions: list[Function]  # the language's alone, innermost first; inlined ones have no line
    whole: bool
    samples: int
    tid: int
    names: list[str]  # of all frames


def need(command: str, remedy: str) -> None:
    if not shutil.which(command):
        raise SystemExit(f"{command} is missing; {remedy}")


@contextlib.contextmanager
def running(words: Words, **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """Ends the program and its children afterwards."""
    with subprocess.Popen(list(map(str, words)), start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def read_stacks(snapshot: pathlib.Path, language: str, pids: Collection[int]) -> list[Stack]:
    profile = read_snapshot(snapshot)
    names: dict[str, str] = {}
    functions: dict[str, list[Function]] = {}
    for symbol in profile.iter("SymbolData"):
        for location in [*symbol.iter("VmaOffsetTick"), *symbol.iter("CallSite")]:
            names[location.attrib["id"]] = symbol.attrib["name"]
            if symbol.get("module") == f"[{language}]":
                functions[location.attrib["id"]] = [
                    Function(each.attrib["name"], each.get("file", ""),
                             int(each.get("line", 0)) if each is symbol else 0)
                    for each in [*location.iter("Inlined"), symbol]]
    return [
        Stack([function for frame in frames for function in functions.get(frame, [])],
              stack.get("truncated") != "true",
              sum(int(count.attrib["samples"]) for count in stack.iter("Count")),
              int(thread.attrib["tid"]), [names[frame] for frame in frames])
        for process in profile.iter("Process") if int(process.attrib["pid"]) in pids
        for thread in process.iter("Thread")
        for stack in thread.iter("Stack")
        for frames in [stack.attrib["frames"].split()]
    ]


def count(stacks: list[Stack], wanted: Callable[[Stack], object] = lambda _: True) -> int:
    return sum(stack.samples for stack in stacks if wanted(stack))


def judge_names(results: Results, case: str, stacks: list[Stack]) -> None:
    """`stacks` are those of threads that run the script all the time."""
    total = count(stacks)
    named = count(stacks, lambda stack: stack.functions and UNNAMED not in stack.functions) / total
    whole = count(stacks, lambda stack: stack.whole) / total
    results.judge(case, "98% of samples named", f"{named:.2%} of {total:,}", named >= 0.98)
    results.judge(case, "97% of stacks whole", f"{whole:.2%}", whole >= 0.97)


def own_samples(stacks: list[Stack], label: Callable[[Function], str]) -> collections.Counter[str]:
    samples: collections.Counter[str] = collections.Counter()
    for stack in stacks:
        if stack.functions:
            samples[label(stack.functions[0])] += stack.samples
    return samples


def judge_shares(results: Results, case: str, ours: Mapping[str, int], theirs: Mapping[str, int],
                 other: str) -> None:
    """Compares the own shares of the 20 functions that the two together sampled most."""
    our_total, their_total = sum(ours.values()), sum(theirs.values())
    deviations = []
    for name, both in (collections.Counter(ours) + collections.Counter(theirs)).most_common(20):
        our_share, their_share = ours.get(name, 0) / our_total, theirs.get(name, 0) / their_total
        pooled = both / (our_total + their_total)
        error = math.sqrt(pooled * (1 - pooled) * (1 / our_total + 1 / their_total))
        deviations.append(abs(our_share - their_share) / error if error else 0)
        results.detail({case: name, "perfsnap": f"{our_share:.1%}", other: f"{their_share:.1%}",
                        "Standard errors": f"{deviations[-1]:.1f}"})
    results.at_most(case, f"top 20 shares within {{}} standard errors of {other}'s", 3,
                    max(deviations))


@dataclasses.dataclass
class Window:
    stacks: list[Stack]
    daemon_s: float  # with its symbolizers, and without the export
    kernel_s: float

    @property
    def cpu_s(self) -> float:
        return self.daemon_s + self.kernel_s


def sample(results: Results, language: str, pid: int, during: Callable[[], object],
           flags: Words = (), warm_up_s: float = WARM_UP_S) -> Window:
    """What a warm daemon sees of a process and its children while `during` runs, and the cost."""
    with Daemon(results.work, [*FLAGS, *flags]) as daemon, bpf_statistics():
        daemon.stop_watching()
        time.sleep(warm_up_s)
        daemon.snapshot()
        pids = set(family(pid))
        daemon_s, kernel_s = daemon.cpu_s(), daemon.bpf_s()
        during()
        daemon_s, kernel_s = daemon.cpu_s() - daemon_s, daemon.bpf_s() - kernel_s
        return Window(read_stacks(daemon.snapshot(), language, pids), daemon_s, kernel_s)


def judge_cost(results: Results, case: str, language: str, pid: int, seconds: float = 10,
               warm_up_s: float = WARM_UP_S) -> None:
    """What a sample of a steady load costs beyond one with `--runtimes none`."""
    each_us = []
    for runtimes in ("none", language):
        window = sample(results, language, pid, lambda: time.sleep(seconds),
                        ["--runtimes", runtimes], warm_up_s)
        scale = 1e6 / count(window.stacks)
        each_us.append(scale * window.cpu_s)
        results.detail({"A sample of": f"{case}, --runtimes {runtimes}",
                        "Daemon": f"{scale * window.daemon_s:.1f} µs",
                        "BPF": f"{scale * window.kernel_s:.1f} µs"})
    results.at_most(case, "{} µs a sample more than native", 10, each_us[1] - each_us[0])


def judge_memory(results: Results, case: str, seconds: float, flags: Words = ()) -> None:
    """Compares the peaks of the last two of four windows, under a load that is running."""
    peaks = []
    with Daemon(results.work, [*FLAGS, *flags]) as daemon:
        daemon.stop_watching()
        for _ in range(4):
            resident = []
            for _ in range(10):
                time.sleep(seconds / 40)
                pids = family(daemon.process.pid)
                resident.append(1024 * sum(proc_number(f"{pid}/status", "VmRSS") for pid in pids))
            peaks.append(max(resident) / MB)
            daemon.snapshot()
    results.judge(case, "memory levels off", ", ".join(f"{peak:.0f}" for peak in peaks) + " MB",
                  peaks[3] <= 1.05 * peaks[2])
