"""A real daemon, and its socket."""

import contextlib
import json
import signal
import socket
import subprocess

from .commands import BUILD, PATIENCE_S, perfsnap, run, wait_until
from .snapshot import Snapshot, sequence_of


def values_in(line):
    return dict(word.split("=", 1) for word in line.split() if "=" in word)


def ask(connection, line):
    """The last line of one reply, on a connection that stays open. It is empty if that ends."""
    connection.sendall(line.encode() + b"\n")
    with connection.makefile() as replies:
        return next((reply for reply in replies if not reply.startswith("* ")), "").rstrip("\n")


class Daemon:
    """perfsnapd with its socket, state and settings in a folder.

    Unless its flags or settings say otherwise, it snapshots on request only and samples no waits.
    It reads no runtime unless asked to, as the tests' own Python is on the machine too.
    It has no CPU budget, which a slow build on a busy machine would soon spend.
    """

    def __init__(self, folder, flags=(), settings="", wrapper=(), programs=BUILD, state=None,
                 runtimes="none", **options):
        self.socket = folder / "control"
        self.state = state or folder / "state"
        self.config = folder / "perfsnap.conf"
        self.log_path = folder / "daemon.log"
        self.runtimes = runtimes
        self.configure(settings)
        words = [*wrapper, programs / "perfsnapd", "--config", self.config]
        words += ["--socket", self.socket, "--state-dir", self.state, *flags]
        with open(self.log_path, "ab") as log:
            self.process = subprocess.Popen([str(word) for word in words], stderr=log, **options)
        wait_until(self._answers, "the daemon")

    def configure(self, settings=""):
        """Writes the settings file anew, for the next reload."""
        self.config.write_text(
            "[Daemon]\nInterval=0\nWaitingFrequency=0\nCpuBudget=0\n"
            f"Runtimes={self.runtimes}\n{settings}")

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

    def status(self):
        return json.loads(self.cli("status", "--json").stdout)

    def figure(self, key):
        """One number of the status, without starting a program."""
        return int(values_in(self.request("status")[-1])[key])

    def await_samples(self, count=1):
        wanted = self.figure("samples") + count
        wait_until(lambda: self.figure("samples") >= wanted, "samples")

    def await_recording(self):
        """Returns once a client's recording samples, where there is no other."""
        wait_until(lambda: "state=running" in " ".join(self.request("counters")), "the recording")

    def snapshot(self):
        return Snapshot(self.cli("snapshot").stdout.strip())

    def snapshot_with_samples(self, act, least):
        """
        The processes that `act` returns and a snapshot, from the first time that each has `least`
        samples in it. What a full ring loses after those does not matter.
        """
        def attempt():
            self.request("snapshot")  # which empties the rings
            children, snapshot = act(), self.snapshot()
            counts = (snapshot.own_samples(pid=child.pid).total() for child in children)
            return min(counts) >= least and (children, snapshot)

        return wait_until(attempt, "samples of each process")

    def snapshot_paths(self):
        return sorted((self.state / "snapshots").glob("*.xml.gz"), key=sequence_of)

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        try:
            return self.process.wait(PATIENCE_S)
        except subprocess.TimeoutExpired:
            pid = self.process.pid
            threads = run("ps", "-Lo", "pid,comm,stat,time,wchan:32", "--pid", pid, "--ppid", pid)
            raise AssertionError(f"the daemon hangs:\n{threads.stdout}{self.log()}") from None
        finally:
            self.process.kill()
