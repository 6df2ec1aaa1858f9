"""The three contestants: perfsnap, perf, and a reader that only drains the rings."""

import dataclasses
import gzip
import json
import os
import pathlib
import re
import socket
import subprocess
import tempfile
import time
import xml.etree.ElementTree as ElementTree
from typing import Any

from meter import Cost, Metered, Words, bpf_seconds, measure
from results import Results

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("PERFSNAP_BUILD", ROOT / "build")).resolve()

# perf writes each copy to disk, so it gets the least that holds most stacks.
PERF_STACK_BYTES = 16384


@dataclasses.dataclass(frozen=True)
class Variant:
    """A build of perfsnap and its settings. The release is there to compare, and has no target."""
    name: str
    flags: tuple[object, ...] = ()
    build: pathlib.Path = BUILD

    @property
    def is_release(self) -> bool:
        return self.name == RELEASE


RELEASE = "the release"
EVERYTHING = Variant("everything on")
CPU_ALONE = Variant("CPU samples alone", ("--waiting-frequency", 0, "--resource-interval", 0,
                                          "--runtimes", "none", "--history-max-size", 0))


def with_release(results: Results, *variants: Variant) -> list[Variant]:
    return [*variants, *([Variant(RELEASE, build=results.release)] if results.release else [])]


@dataclasses.dataclass
class Totals:
    samples: int
    lost: int


def read_snapshot(path: pathlib.Path) -> ElementTree.Element:
    with gzip.open(path) as file:
        return ElementTree.parse(file).getroot()


def read_sample_info(path: pathlib.Path) -> ElementTree.Element:
    """It comes first, and the rest of a large snapshot takes seconds to parse."""
    with gzip.open(path) as file:
        elements = (element for _, element in ElementTree.iterparse(file))
        info: ElementTree.Element = next(each for each in elements if each.tag == "SampleInfo")
        return info


def snapshot_totals(path: pathlib.Path) -> Totals:
    cpus = list(read_sample_info(path).iter("Cpu"))
    return Totals(*(sum(int(cpu.attrib[key]) for cpu in cpus) for key in ("samples", "lost")))


class Daemon(Metered):
    """perfsnapd with default settings but for `flags`. It snapshots when asked and at its end.

    Its state folder is new, and so its cache is empty, unless it gets the `folder` of another.
    """

    def __init__(self, work: pathlib.Path, flags: Words = (), variant: Variant = EVERYTHING,
                 folder: pathlib.Path | None = None) -> None:
        self.variant = variant
        self.folder = folder or pathlib.Path(tempfile.mkdtemp(dir=work))
        self.socket = self.folder / "control"
        config = self.folder / "perfsnap.conf"
        config.write_text("[Daemon]\nInterval=0\n")
        words: list[object] = [variant.build / "perfsnapd", "--config", config]
        words += ["--socket", self.socket, "--state-dir", self.folder, *variant.flags, *flags]
        with open(self.folder / "log", "w") as log:
            super().__init__(words, stderr=log)
        while not self._answers():
            if self.process.poll() is not None:
                raise SystemExit((self.folder / "log").read_text())
            time.sleep(0.01)

    def _answers(self) -> bool:
        with socket.socket(socket.AF_UNIX) as connection:
            if connection.connect_ex(str(self.socket)) != 0:
                return False
            connection.sendall(b"version\n")
            return connection.recv(100).startswith(b"OK")

    def _ask(self, *request: str) -> str:
        words = [str(self.variant.build / "perfsnap"), "--socket", str(self.socket), *request]
        return subprocess.check_output(words, text=True).strip()

    def snapshot(self) -> pathlib.Path:
        return pathlib.Path(self._ask("snapshot"))

    def status(self) -> Any:
        return json.loads(self._ask("status", "--json"))

    def bpf_s(self) -> float:
        """It counts only while bpf_statistics() holds."""
        return bpf_seconds(self.process.pid)

    def check_budget(self, results: Results, case: str) -> None:
        """A daemon that gave up detail to stay within CpuBudget= was cheap for the wrong reason."""
        if not self.variant.is_release:
            times = self.status().get("cpu_budget", {}).get("times_engaged")
            results.budget_checks.append((f"{case}, {self.variant.name}", times))

    def last_snapshot(self) -> pathlib.Path:
        return max(self.folder.glob("snapshots/*.xml.gz"), key=lambda path: path.stat().st_mtime)


def perf_record(data: pathlib.Path, hertz: int, call_graph: str, seconds: float) -> Words:
    mode = f"dwarf,{PERF_STACK_BYTES}" if call_graph == "dwarf" else call_graph
    words = ["perf", "record", "--quiet", "--no-buildid-cache", "-a", "-e", "cpu-clock"]
    words += ["--mmap-pages", "16M"] if call_graph == "dwarf" else []
    return [*words, "-F", hertz, "--call-graph", mode, "-o", data, "--", "sleep", seconds]


def report_with_perf(data: pathlib.Path) -> tuple[Cost, Totals]:
    """At its cheapest: cumulative shares would triple its time, and inlined frames take minutes."""
    words = ["perf", "report", "-i", str(data)]
    quiet = subprocess.DEVNULL
    cost = measure([*words, "--stdio", "--no-inline", "--no-children"], stdout=quiet, stderr=quiet)
    statistics = subprocess.check_output([*words, "--stats"], text=True, stderr=quiet)
    records = statistics.partition("cpu-clock stats:")[2].partition(" stats:")[0]

    def count(kind: str) -> int:
        return sum(map(int, re.findall(rf"\b{kind} events: +(\d+)", records)))

    data.unlink()
    return cost, Totals(count("SAMPLE"), count("LOST_SAMPLES"))


def drain(hertz: int, call_graph: str, seconds: float) -> tuple[Cost, Totals]:
    words = [BUILD / "bench/cost/drain", hertz, call_graph, seconds]
    with tempfile.TemporaryFile("w+") as output:
        cost = measure(words, stdout=output)
        output.seek(0)
        return cost, Totals(*map(int, output.read().split()))
