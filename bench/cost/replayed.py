"""The cases that feed generated records through the real sampler, symbolizer and exporter."""

import concurrent.futures
import dataclasses
import pathlib
import shutil
import statistics
import subprocess
import tempfile

import summing
from meter import MB, Metered, measure
from profilers import EVERYTHING, RELEASE, Variant, read_snapshot, with_release
from results import Results


@dataclasses.dataclass
class Machine:
    cpus: int = 16
    hertz: int = 125
    seconds: int = 2
    processes: int = 10
    stacks: int = 100
    delay_ms: int = 0


@dataclasses.dataclass
class Outcome:
    cpu_s: float
    heap_bytes: float
    lost: int


def export(folder: pathlib.Path, build: pathlib.Path, with_history: bool) -> tuple[float, float]:
    """The CPU seconds that the spool takes to become a snapshot, and to enter a new history."""
    words: list[object] = [build / "perfsnap-exporter", "--gzip"]
    if with_history:
        words = ["sh", "-c", 'exec "$1" --columns --gzip 3>"$0"', folder / "columns", words[0]]
    with open(folder / "1.spool") as source, open(folder / "1.xml.gz", "w") as sink:
        export_s = measure(words, stdin=source, stdout=sink).cpu_s
    if not with_history:
        return export_s, 0
    history = folder / "history"
    history.mkdir()
    add_s = summing.add(history, folder / "columns").cpu_s
    return export_s, add_s + summing.share(history, folder / "1.xml.gz", minutes=1).cpu_s


def replay(results: Results, title: str, machine: Machine, variant: Variant = EVERYTHING,
           with_history: bool = False) -> Outcome:
    folder, build = pathlib.Path(tempfile.mkdtemp(dir=results.work)), variant.build
    snapshot = folder / "1.xml.gz"
    (folder / "perfsnap-symbolizer").symlink_to(build / "perfsnap-symbolizer")  # found beside it
    program = shutil.copy(build / "bench/cost/replay", folder)
    numbers = dataclasses.astuple(machine)
    words = [program, folder, *(numbers[:-1] if variant.is_release else numbers)]  # has no delay
    with Metered(words, memory="RssAnon", stdout=subprocess.PIPE) as sampler:
        sampling = sampler.wait()
        lost, generating_s = sampler.process.communicate()[0].split()
    export_s, history_s = export(folder, build, with_history)

    outcome = Outcome(
        sampling.cpu_s - float(generating_s) + export_s + history_s,
        statistics.median(sampler.resident),
        int(lost),
    )
    counts = [
        (stack.get("truncated") != "true", int(count.attrib["samples"]))
        for stack in read_snapshot(snapshot).iter("Stack")
        for count in stack
    ]
    samples = sum(samples for _, samples in counts)
    results.detail({
        "Replayed": title,
        "Samples": f"{samples:,}",
        "Lost": f"{outcome.lost:,}",
        "Whole stacks": f"{sum(samples for whole, samples in counts if whole) / samples:.0%}",
        "CPU": f"{outcome.cpu_s:.3f} s",
        "Of that the export": f"{export_s:.3f} s",
        "The history": f"{history_s:.3f} s" if with_history else "",
        "Median heap": f"{outcome.heap_bytes / MB:.0f} MB",
    })
    return outcome


def scale(results: Results) -> None:
    """ten times the duration, processes, distinct stacks and samples"""
    small = replay(results, "100 stacks, 2 s", Machine())
    long = replay(results, "100 stacks, 20 s", Machine(seconds=20))
    results.at_most("ten times the duration", "{} times the CPU", 10, long.cpu_s / small.cpu_s)
    dense = replay(results, "100 stacks, 20 s, ten times the rate", Machine(seconds=20, hertz=1250))
    growth = dense.heap_bytes / long.heap_bytes
    results.at_most("ten times the samples", "{} times the heap", 1.5, growth)

    # Each sample brings a new one, so that no other work hides how their cost grows.
    few = replay(results, "1,600 processes", Machine(hertz=50, processes=1600))
    many = replay(results, "16,000 processes", Machine(hertz=500, processes=16000))
    results.at_most("ten times the processes", "{} times the CPU", 10, many.cpu_s / few.cpu_s)
    few = replay(results, "8,000 stacks", Machine(hertz=125, seconds=4, stacks=8000))
    many = replay(results, "80,000 stacks", Machine(hertz=1250, seconds=4, stacks=80000))
    results.at_most("ten times the stacks", "{} times the CPU", 10, many.cpu_s / few.cpu_s)


def cpus_64(results: Results) -> None:
    """a minute of 64 CPUs' rings, with the export and the history"""
    machine = Machine(cpus=64, hertz=49, seconds=60, processes=1000, stacks=50000)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        futures = {variant.name: pool.submit(replay, results, f"64 CPUs, {variant.name}", machine,
                                             variant, with_history=not variant.is_release)
                   for variant in with_release(results, EVERYTHING)}
    outcome, release = futures[EVERYTHING.name].result(), futures.get(RELEASE)
    case = "64 CPUs, replayed, with the export and the history"
    results.at_most(case, "{} s of CPU a minute", 2, outcome.cpu_s,
                    release.result().cpu_s if release else None)
    results.at_most(case, "{} samples lost", 0, outcome.lost)


def wide(results: Results) -> None:
    """256 CPUs' rings at default settings"""
    machine = Machine(cpus=256, hertz=49, seconds=15, processes=1000, stacks=50000)
    outcome = replay(results, "256 CPUs, 1,000 processes, 50,000 stacks", machine)
    results.at_most("256 CPUs, replayed", "{} of one core", 0.25, outcome.cpu_s / machine.seconds)
    results.at_most("256 CPUs, replayed", "{} samples lost", 0, outcome.lost)
    held_up = replay(results, "the same, held up", dataclasses.replace(machine, delay_ms=250))
    results.at_most("256 CPUs, the reader held up for 250 ms", "{} samples lost", 0, held_up.lost)
