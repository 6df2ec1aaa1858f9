"""Measures what a process and all its descendants cost."""

import collections
import contextlib
import ctypes
import dataclasses
import os
import pathlib
import platform
import re
import signal
import subprocess
import threading
import time
from typing import Any, Iterator, Self, Sequence

Words = Sequence[object]

MB = 1000 * 1000
POLL_S = 0.02
POLLS_FOR_EACH_LOOK_AT_RINGS = 25
BPF_PROG_TYPE_RAW_TRACEPOINT = "17"
LIBC = ctypes.CDLL(None)


@dataclasses.dataclass
class Cost:
    cpu_s: float = 0
    peak_bytes: int = 0
    written_bytes: int = 0

    def then(self, other: "Cost") -> "Cost":
        """The cost of running one after the other."""
        return Cost(
            self.cpu_s + other.cpu_s,
            max(self.peak_bytes, other.peak_bytes),
            self.written_bytes + other.written_bytes,
        )


def read_proc(path: str) -> str:
    """Empty once the process has gone."""
    try:
        return pathlib.Path("/proc", path).read_text()
    except OSError:
        return ""


def proc_number(path: str, key: str) -> int:
    _, found, rest = read_proc(path).partition(f"\n{key}:")
    return int(rest.split()[0]) if found else 0


def threads(pid: int) -> list[str]:
    try:
        return [f"{pid}/task/{tid}" for tid in os.listdir(f"/proc/{pid}/task")]
    except OSError:
        return []


def family(pid: int) -> Iterator[int]:
    yield pid
    for thread in threads(pid):
        for child in read_proc(f"{thread}/children").split():
            yield from family(int(child))


def unseen_ring_bytes(pid: int) -> int:
    """Newer kernels leave perf's rings out of the resident set."""
    rings = re.findall(
        r"\[perf_event\]\nSize: +(\d+).*?\nRss: +(\d+)", read_proc(f"{pid}/smaps"), re.DOTALL
    )
    return sum(1024 * (int(size) - int(resident)) for size, resident in rings)


def cpu_seconds(pid: int) -> float:
    """Exact for a live process. Children that it has waited for count in whole ticks."""
    clock = ctypes.c_int()
    fields = read_proc(f"{pid}/stat").rpartition(")")[2].split()
    with contextlib.suppress(OSError):
        if fields and LIBC.clock_getcpuclockid(pid, ctypes.byref(clock)) == 0:
            ticks = int(fields[13]) + int(fields[14])
            return time.clock_gettime(clock.value) + ticks / os.sysconf("SC_CLK_TCK")
    return 0


@contextlib.contextmanager
def bpf_statistics() -> Iterator[None]:
    """The kernel times BPF programs while this descriptor is open."""
    bpf, enable_stats = {"x86_64": 321, "aarch64": 280}[platform.machine()], 32
    descriptor = LIBC.syscall(bpf, enable_stats, ctypes.byref(ctypes.c_uint32(0)), 4)
    if descriptor < 0:
        raise SystemExit("the kernel does not time BPF programs")
    try:
        yield
    finally:
        os.close(descriptor)


def bpf_seconds(pid: int) -> float:
    """The time in a process's BPF programs that the kernel charges to others.

    An iterator, and a tracepoint's program that is attached to none, run in the thread that asks
    for them, and are already part of its CPU time.
    """
    infos = [dict(re.findall(r"^(\w+):\s+(\S+)", read_proc(f"{pid}/fdinfo/{fd}"), re.MULTILINE))
             for fd in os.listdir(f"/proc/{pid}/fdinfo")]
    links = {info.get("prog_id"): info["link_type"] for info in infos if "link_type" in info}

    def is_hook(info: dict[str, str]) -> bool:
        link: str | None = links.get(info["prog_id"])
        return link != "iter" if link else info["prog_type"] != BPF_PROG_TYPE_RAW_TRACEPOINT

    return sum({info["prog_id"]: int(info["run_time_ns"])
                for info in infos if "run_time_ns" in info and is_hook(info)}.values()) / 1e9


@dataclasses.dataclass
class ThreadUse:
    """Each counter is by the thread's id and name, or by its worker's name."""
    cpu_ns: collections.Counter[tuple[str, str]]
    wake_ups: collections.Counter[tuple[str, str]]


class Metered:
    """A running command. Its memory is the sum of the resident sets, mapped files and rings too."""

    def __init__(self, words: Words, memory: str = "VmRSS", **options: Any) -> None:
        self.memory = memory
        # As a service has, it gets a session, and with that its own share of a busy machine.
        self.process = subprocess.Popen(list(map(str, words)), start_new_session=True, **options)
        self.resident: list[int] = []
        self._ended = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self.process.kill()
        self.process.wait()

    def _watch(self) -> None:
        ring_bytes = 0
        while not self._ended.wait(POLL_S):
            if len(self.resident) % POLLS_FOR_EACH_LOOK_AT_RINGS == 0:
                ring_bytes = unseen_ring_bytes(self.process.pid)
            sets = (proc_number(f"{pid}/status", self.memory) for pid in family(self.process.pid))
            self.resident.append(1024 * sum(sets) + ring_bytes)

    def stop_watching(self) -> None:
        """Reading /proc fifty times a second is a load of its own."""
        self._ended.set()

    def cpu_s(self) -> float:
        return sum(map(cpu_seconds, family(self.process.pid)))

    def written_bytes(self) -> int:
        return sum(proc_number(f"{pid}/io", "write_bytes") for pid in family(self.process.pid))

    def thread_use(self) -> ThreadUse:
        use = ThreadUse(collections.Counter(), collections.Counter())
        for pid in family(self.process.pid):
            worker = pathlib.Path(read_proc(f"{pid}/cmdline").partition("\0")[0]).name
            for thread in threads(pid):
                name = read_proc(f"{thread}/comm").strip() if pid == self.process.pid else worker
                use.cpu_ns[thread, name] = int(read_proc(f"{thread}/schedstat").split(" ")[0] or 0)
                use.wake_ups[thread, name] = proc_number(f"{thread}/status",
                                                         "voluntary_ctxt_switches")
        return use

    def wait(self) -> Cost:
        _, status, usage = os.wait4(self.process.pid, 0)
        self.process.returncode = os.waitstatus_to_exitcode(status)
        self._ended.set()
        self._watcher.join()
        if self.process.returncode != 0:
            raise subprocess.CalledProcessError(self.process.returncode, self.process.args)
        return Cost(
            usage.ru_utime + usage.ru_stime, max(self.resident, default=0), 512 * usage.ru_oublock
        )

    def stop(self) -> Cost:
        os.kill(self.process.pid, signal.SIGTERM)
        return self.wait()


def measure(words: Words, **options: Any) -> Cost:
    with Metered(words, **options) as command:
        return command.wait()
