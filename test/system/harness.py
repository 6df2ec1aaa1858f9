"""Runs the built programs, and reads what they write with none of their own code."""

import collections
import contextlib
import gzip
import os
import pathlib
import signal
import socket
import subprocess
import time
import xml.etree.ElementTree as ElementTree

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("PERFSNAP_BUILD", ROOT / "build")).resolve()
PROGRAMS = ROOT / "test" / "system" / "programs"
SCHEMA = ROOT / "schema" / "profile.xsd"

# Only a hang should reach it.
PATIENCE_S = 90


def run(*words, status=0, **options):
    """Runs a command to its end. `status=None` takes any exit status."""
    options = {"text": True, "errors": "surrogateescape", "timeout": PATIENCE_S, **options}
    result = subprocess.run([str(word) for word in words], capture_output=True, **options)
    assert status in (None, result.returncode), (words, result.returncode, result.stderr)
    return result


def perfsnap(*words, **options):
    """Runs the command line, by default out of reach of any daemon that the machine runs."""
    environment = {**os.environ, "PERFSNAP_SOCKET": "/nonexistent", **options.pop("env", {})}
    return run(BUILD / "perfsnap", *words, env=environment, **options)


def compile_program(output, *sources, flags=("-O1", "-g"), compiler="gcc"):
    """Builds from files in `programs/`, or from absolute paths."""
    run(compiler, "-o", output, *(PROGRAMS / source for source in sources), *flags)
    return output


def wait_until(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


class Children(contextlib.ExitStack):
    def spawn(self, *words, **options):
        child = subprocess.Popen([str(word) for word in words], start_new_session=True, **options)
        self.callback(self._end, child)
        return child

    @staticmethod
    def _end(child):
        if child.returncode is None:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()


class Daemon:
    """perfsnapd with its socket, state and settings in a folder. It snapshots on request only."""

    def __init__(self, folder, flags=(), settings="", wrapper=(), **options):
        self.socket = folder / "control"
        self.state = folder / "state"
        self.config = folder / "perfsnap.conf"
        self.log_path = folder / "daemon.log"
        self.config.write_text("[Daemon]\nInterval=0\n" + settings)
        words = [*wrapper, BUILD / "perfsnapd", "--config", self.config, "--socket", self.socket]
        words += ["--state-dir", self.state, *flags]
        with open(self.log_path, "ab") as log:
            self.process = subprocess.Popen([str(word) for word in words], stderr=log, **options)
        wait_until(self._answers, "the daemon")

    def _answers(self):
        """The daemon answers its first request only once it samples."""
        assert self.process.poll() is None, self.log()
        with contextlib.suppress(OSError):
            return self.request("version")[-1].startswith("OK")

    @property
    def reaped(self):
        return self.process.returncode is not None

    def log(self):
        return self.log_path.read_text()

    def connect(self):
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(PATIENCE_S)
        connection.connect(str(self.socket))
        return connection

    def request(self, line):
        """The lines of the reply, on a connection of its own."""
        with self.connect() as connection:
            connection.sendall(line.encode() + b"\n")
            connection.shutdown(socket.SHUT_WR)
            return connection.makefile().read().splitlines() or [""]

    def cli(self, *words, **options):
        return perfsnap("--socket", self.socket, *words, **options)

    def snapshot(self):
        return Snapshot(self.cli("snapshot").stdout.strip())

    def snapshot_paths(self):
        paths = (self.state / "snapshots").glob("*.xml.gz")
        return sorted(paths, key=lambda path: int(path.name.split("-")[-1].split(".")[0]))

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        try:
            return self.process.wait(PATIENCE_S)
        finally:
            self.process.kill()


# `symbol` is the SymbolData element, and `place` the VmaOffsetTick or CallSite.
Frame = collections.namedtuple("Frame", "name module symbol place")
Stack = collections.namedtuple("Stack", "process thread frames truncated samples weight")


class Snapshot:
    """A snapshot that has passed the schema and `perfsnap validate`."""

    def __init__(self, path):
        self.path = pathlib.Path(path)
        run("xmllint", "--noout", "--stream", "--schema", SCHEMA, path)
        perfsnap("validate", path)
        with (gzip.open if self.path.suffix == ".gz" else open)(path, "rb") as file:
            self.root = ElementTree.parse(file).getroot()
        self.frames = {
            place.get("id"): Frame(symbol.get("name"), symbol.get("module"), symbol, place)
            for symbol in self.root.iter("SymbolData")
            for place in [*symbol.iter("VmaOffsetTick"), *symbol.iter("CallSite")]
        }

    def total(self, attribute="samples"):
        """The sum of `samples`, `lost` or `throttled` over all events and CPUs."""
        return sum(int(cpu.get(attribute)) for cpu in self.root.iter("Cpu"))

    def processes(self, **wanted):
        """The Process elements whose attributes have the values given."""
        return [
            process
            for process in self.root.iter("Process")
            if all(process.get(key) == str(value) for key, value in wanted.items())
        ]

    def stacks(self, event=0, **wanted):
        return [
            Stack(
                process,
                thread,
                [self.frames[frame] for frame in stack.get("frames").split()],
                stack.get("truncated") == "true",
                int(count.get("samples")),
                int(count.get("weight")),
            )
            for process in self.processes(**wanted)
            for thread in process.iter("Thread")
            for stack in thread.iter("Stack")
            for count in stack.iter("Count")
            if count.get("event") == str(event)
        ]

    def own_samples(self, **wanted):
        """Samples by the name of the function that they fell in."""
        samples = collections.Counter()
        for stack in self.stacks(**wanted):
            samples[stack.frames[0].name] += stack.samples
        return samples
