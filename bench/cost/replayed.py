"""The cases that feed generated records through the real sampler, symbolizer and exporter."""

import dataclasses
import pathlib
import shutil
import statistics
import subprocess
import tempfile

from meter import MB, Metered, measure
from profilers import BUILD, read_snapshot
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


def replay(results: Results, title: str, machine: Machine) -> Outcome:
    folder = pathlib.Path(tempfile.mkdtemp(dir=results.work))
    spool, snapshot = folder / "1.spool", folder / "1.xml.gz"
    (folder / "perfsnap-symbolizer").symlink_to(BUILD / "perfsnap-symbolizer")  # found beside it
    program = shutil.copy(BUILD / "bench/cost/replay", folder)
    words = [program, folder, *dataclasses.astuple(machine)]
    with Metered(words, memory="RssAnon", stdout=subprocess.PIPE) as sampler:
        sampling = sampler.wait()
        lost, generating_s = sampler.process.communicate()[0].split()
    with open(spool) as source, open(snapshot, "w") as sink:
        exporting = measure([BUILD / "perfsnap-exporter", "--gzip"], stdin=source, stdout=sink)

    outcome = Outcome(
        sampling.cpu_s - float(generating_s) + exporting.cpu_s,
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


def wide(results: Results) -> None:
    """256 CPUs' rings at default settings"""
    machine = Machine(cpus=256, hertz=49, seconds=15, processes=1000, stacks=50000)
    outcome = replay(results, "256 CPUs, 1,000 processes, 50,000 stacks", machine)
    results.at_most("256 CPUs, replayed", "{} of one core", 0.25, outcome.cpu_s / machine.seconds)
    results.at_most("256 CPUs, replayed", "{} samples lost", 0, outcome.lost)
    held_up = replay(results, "the same, held up", dataclasses.replace(machine, delay_ms=250))
    results.at_most("256 CPUs, the reader held up for 250 ms", "{} samples lost", 0, held_up.lost)
