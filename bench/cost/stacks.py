"""The cases on call stacks: how many are whole, and whether their callers are true."""

import collections
import os
import pathlib
import re
import signal
import socket
import subprocess
import time
import xml.etree.ElementTree as ElementTree
from typing import Iterator

import loads
from profilers import Daemon, read_snapshot
from results import Results

STOPS = 40
UNKNOWN_FRAME = 0


def count_stacks(results: Results, seconds: float) -> collections.Counter[tuple[str, bool]]:
    """User stacks, by the name of their process and whether they are whole."""
    with Daemon(results.work, ["-F", 999]) as daemon:
        time.sleep(seconds)
        profile = read_snapshot(daemon.snapshot())

    user_locations = {
        location.get("id")
        for symbol in profile.iter("SymbolData")
        if symbol.get("module") != "[kernel]"
        for location in symbol.iter()
    }
    samples: collections.Counter[tuple[str, bool]] = collections.Counter()
    for process in profile.iter("Process"):
        for stack in process.iter("Stack"):
            whole = stack.get("truncated") != "true"
            if not whole or not user_locations.isdisjoint(stack.attrib["frames"].split()):
                count = sum(int(count.attrib["samples"]) for count in stack.iter("Count"))
                samples[process.attrib["name"], whole] += count
    return samples


def roots(results: Results) -> None:
    """how many user stacks reach their root, on a mixed server and in hard programs"""

    def describe(title: str, names: list[str]) -> float:
        whole = sum(samples[name, True] for name in names)
        total = whole + sum(samples[name, False] for name in names)
        results.detail({
            "Program": title,
            "User stacks": f"{total:,}",
            "Reach their root": f"{whole / total:.1%}",
        })
        return whole / total

    def judge(title: str, names: list[str]) -> None:
        share = describe(title, names)
        results.judge(title, "97% of stacks reach their root", f"{share:.1%}", share >= 0.97)

    with loads.mixed_server(results.work):
        samples = count_stacks(results, 15)
    for title, names in loads.SERVER_PROGRAMS.items():
        describe(title, names)
    judge("mixed server", sum(loads.SERVER_PROGRAMS.values(), []))

    for title, (name, load) in loads.HARD_PROGRAMS.items():
        with load(results.work):
            samples = count_stacks(results, 8)
        judge(title, [name])


def busiest_process(name: str) -> int:
    """Among the processes with that name which this benchmark has started."""
    def ticks() -> collections.Counter[int]:
        found: collections.Counter[int] = collections.Counter()
        for pid in subprocess.check_output(["pgrep", "-x", name], text=True).split():
            fields = pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            if int(fields[3]) in loads.SESSIONS or int(fields[1]) in loads.SESSIONS:
                found[int(pid)] = int(fields[11])
        return found

    before = ticks()
    time.sleep(1)
    return (ticks() - before).most_common(1)[0][0]


def load_biases(pid: int) -> dict[str, int]:
    """What turns each mapped file's ELF addresses into the process's."""
    biases: dict[str, int] = {}
    for line in pathlib.Path(f"/proc/{pid}/maps").read_text().splitlines():
        bounds, _, offset, _, _, *path = line.split(maxsplit=5)
        if path and int(offset, 16) == 0:
            start = int(bounds.split("-")[0], 16)
            biases.setdefault(path[0], start if start >> 32 else 0)
    return biases


def stacks_at_stop(profile: ElementTree.Element, pid: int) -> Iterator[list[int]]:
    """The main thread's user frames as runtime addresses, where it left the CPU to stop."""
    biases = load_biases(pid)
    frames = {
        location.get("id"): (symbol, int(location.attrib["offset"]))
        for symbol in profile.iter("SymbolData")
        for location in [*symbol.iter("VmaOffsetTick"), *symbol.iter("CallSite")]
    }
    for stack in profile.iterfind(f".//Thread[@tid='{pid}']//Stack"):
        found = [frames[frame] for frame in stack.attrib["frames"].split()]
        if any(symbol.get("name") == "do_signal_stop" for symbol, _ in found):
            yield [
                biases.get(symbol.attrib["module"], 0)
                + int(symbol.get("address", "0"), 16) + offset
                for symbol, offset in found
                if symbol.get("module") != "[kernel]"
            ]


def stack_by_eu_stack(pid: int) -> list[int]:
    """Like ours, an address is the last byte of a call, unless the frame was interrupted."""
    words = ["eu-stack", "--quiet", "--activation", "-1", "-n", "1024", "-p", str(pid)]
    text = subprocess.run(words, capture_output=True, text=True, check=False).stdout
    addresses: list[int] = []
    is_interrupted = True
    for word, in_call in re.findall(r"^#\d+ +0x(\w+)( - 1)?", text, re.MULTILINE):
        addresses.append(int(word, 16) - (not is_interrupted))
        is_interrupted = not in_call and not is_interrupted  # this is a signal's trampoline
    return addresses


def compare(ours: list[int], theirs: list[int], pid: int) -> str:
    """Without tables eu-stack trusts the frame pointer, and may skip callers or leave the code."""
    with open(f"/proc/{pid}/maps") as maps:
        code = [[int(bound, 16) for bound in line.split()[0].split("-")]
                for line in maps if "x" in line.split()[1]]
    in_code = [any(start <= address < end for start, end in code) for address in theirs]
    theirs = theirs[:(in_code + [False]).index(False)]

    if UNKNOWN_FRAME in ours:  # Go has switched stacks here, which eu-stack does not follow
        ours = ours[:ours.index(UNKNOWN_FRAME)]
    if ours[:len(theirs)] == theirs[:len(ours)]:
        return "The same"
    remaining = iter(ours)
    matched = [address in remaining for address in theirs]
    outlasts_ours = ours[-1] in theirs and all(matched[:theirs.index(ours[-1]) + 1])
    return "eu-stack skips a frame" if all(matched) or outlasts_ours else "Differ"


def take(connection: socket.socket, recording: str) -> ElementTree.Element:
    connection.sendall(f"take {recording}\n".encode())
    _, (fd,), _, _ = socket.recv_fds(connection, 4096, 1)
    with open(fd, "rb") as file:
        return ElementTree.parse(file).getroot()


def compare_at_stops(daemon: Daemon, pid: int) -> Iterator[tuple[str, int]]:
    """A thread that stops leaves its CPU, so sampling each switch gives the stack that it keeps."""
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile() as replies:
        connection.connect(str(daemon.socket))
        request = f"record pid={pid} event=context-switches period=1 bytes=none\n"
        connection.sendall(request.encode())
        reply = next(line for line in replies if not line.startswith("* "))
        (recording,) = re.findall(r"^OK id=(\d+)", reply)
        for _ in range(STOPS):
            take(connection, recording)
            time.sleep(0.05)
            os.kill(pid, signal.SIGSTOP)
            try:
                while ") T " not in pathlib.Path(f"/proc/{pid}/stat").read_text():
                    time.sleep(0.001)
                ours = list(stacks_at_stop(take(connection, recording), pid))
                theirs = stack_by_eu_stack(pid)
                # A second stack is that of eu-stack's last visit, after which it stopped again.
                if len(ours) == 1 and theirs:
                    yield compare(ours[0], theirs, pid), min(len(ours[0]), len(theirs))
            finally:
                os.kill(pid, signal.SIGCONT)


def callers(results: Results) -> None:
    """the hard programs' callers, beside eu-stack's at the same instants"""
    for title, (name, load) in loads.HARD_PROGRAMS.items():
        with load(results.work), Daemon(results.work, ["-e", "none"]) as daemon:
            compared = list(compare_at_stops(daemon, busiest_process(name)))
        outcomes = collections.Counter(outcome for outcome, _ in compared)
        results.detail({
            "Stopped and compared": title,
            "Frames": f"{sum(frames for _, frames in compared):,}",
            **{key: str(outcomes[key]) for key in ("The same", "eu-stack skips a frame", "Differ")},
        })
        measured = f"{outcomes['Differ']} of {len(compared)} stacks"
        is_met = len(compared) > 0 and outcomes["Differ"] == 0
        results.judge(title, "no caller differs from eu-stack's", measured, is_met)
