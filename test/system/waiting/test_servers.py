"""
Real servers with hundreds of parked threads or connections, first quiet and then in trouble.

A quiet one must show next to nothing, and the top row of a troubled one must be its trouble.
"""

import contextlib
import fcntl
import json
import os
import pathlib
import shutil
import signal
import socket
import struct
import tempfile
import time

import pytest

import harness
from service.users import needs_root

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized, needs_root]

POSTGRES = sorted(pathlib.Path("/usr/lib/postgresql").glob("*/bin"))
PARKED = 200
WATCHED_S = 4
NEXT_TO_NOTHING = 0.05  # threads


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Trial(contextlib.ExitStack):
    """A daemon that watches one server. Waits for a CPU, which other tests cause, are ignored."""

    def __init__(self, daemons):
        super().__init__()
        self.daemons = daemons
        self.port = free_port()
        self.daemon = self.exe = None

    def connect(self, request=b""):
        def attempt():
            with contextlib.suppress(ConnectionRefusedError):
                return socket.create_connection(("127.0.0.1", self.port), harness.PATIENCE_S)

        connection = self.enter_context(harness.wait_until(attempt, "the server"))
        connection.sendall(request)
        return connection

    def watch(self, act=lambda: time.sleep(0.1)):
        """A snapshot of some seconds in which `act` was repeated."""
        self.daemon.cli("snapshot")
        end = time.monotonic() + WATCHED_S
        while time.monotonic() < end:
            act()
        return self.daemon.snapshot()

    def waits(self, snapshot):
        return [wait for process in snapshot.processes(exe=self.exe)
                for wait in process.iter("Wait") if wait.get("kind") != "cpu"]

    def rows(self, snapshot, *words):
        pids = {process.get("pid") for process in snapshot.processes(exe=self.exe)}
        selection = [word for pid in pids for word in ("--pid", pid)]
        report = harness.perfsnap("report", "--waiting", "--json", *selection, *words,
                                  snapshot.path)
        return json.loads(report.stdout)["rows"]

    def threads_by_wait(self, snapshot):
        """The mean number of threads for each kind and target, the largest first."""
        rows = self.rows(snapshot, "--by", "wait", "--idle")
        threads = {(row["wait"], row["on"]): row["own"]["threads"] for row in rows
                   if row["wait"] != "cpu"}
        print({wait: round(count, 3) for wait, count in threads.items() if wait[0] != "idle"},
              f"idle: {sum(count for wait, count in threads.items() if wait[0] == 'idle'):.0f}")
        return threads

    def expect_quiet(self, exe, parked):
        self.exe = os.path.realpath(exe)
        self.daemon = self.daemons("--waiting-frequency", 20, "--include", f"program:{self.exe}")

        def watch_with_stacks():
            """On a busy machine, the first stacks come before the rules to unwind them."""
            snapshot = self.watch()
            waits = self.waits(snapshot)
            cut = sum(wait.get("truncated") == "true" for wait in waits)
            return cut < 0.1 * len(waits) and snapshot

        threads = self.threads_by_wait(harness.wait_until(watch_with_stacks, "whole stacks"))
        idle = sum(count for (kind, _), count in threads.items() if kind == "idle")
        assert idle > parked / 2  # the others may not have had their turn to park
        assert sum(threads.values()) - idle < NEXT_TO_NOTHING, threads

    def expect_trouble(self, snapshot, kind, function):
        """Returns what it waited on, and with how many threads."""
        threads = self.threads_by_wait(snapshot)
        top = next(wait for wait in threads if wait[0] != "idle")
        assert top[0] == kind, threads
        # A short wait may be over before its stack is copied, and then has no callers.
        names = {snapshot.frames[frame].name for wait in self.waits(snapshot)
                 if wait.get("kind") == kind for frame in wait.get("frames").split()}
        top_row = self.rows(snapshot)[0]["name"]
        assert function in names and top_row in names, (top_row, names)
        return top[1], threads[top]


@pytest.fixture
def trial(daemons, disk, spawn):
    """It ends before the servers are killed, and their folder is removed."""
    with Trial(daemons) as started:
        yield started


@pytest.fixture
def disk():
    """A folder for the user nobody where fsync() has something to wait for."""
    with tempfile.TemporaryDirectory(prefix="perfsnap-", dir="/var/tmp") as folder:
        shutil.chown(folder, "nobody")
        yield pathlib.Path(folder)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


class Session:
    """A connection to PostgreSQL."""

    def __init__(self, trial):
        startup = struct.pack("!I", 3 << 16) + b"user\0nobody\0database\0postgres\0\0"
        self.connection = trial.connect(struct.pack("!I", 4 + len(startup)) + startup)
        self.replies = trial.enter_context(self.connection.makefile("rb"))
        self.await_ready()

    def await_ready(self):
        kind = None
        while kind != b"Z":
            kind, size = struct.unpack("!cI", self.replies.read(5))
            body = self.replies.read(size - 4)
            assert kind != b"E", body

    def send(self, query):
        self.connection.sendall(struct.pack("!cI", b"Q", 5 + len(query)) + query + b"\0")

    def run(self, query):
        self.send(query)
        self.await_ready()


@pytest.mark.skipif(not POSTGRES, reason="PostgreSQL is not installed")
def test_postgresql_shows_a_row_lock_and_the_flushing_of_its_log(trial, disk, spawn):
    programs = POSTGRES[-1]
    harness.run(programs / "initdb", "--no-sync", "--auth=trust", disk, user="nobody", cwd=disk)
    server = spawn(programs / "postgres", "-D", disk, "-p", trial.port, "-h", "127.0.0.1", "-k", "",
                   "-N", PARKED + 10, user="nobody", cwd=disk)
    trial.callback(server.wait, harness.PATIENCE_S)
    trial.callback(server.send_signal, signal.SIGQUIT)  # its backends have sessions of their own
    harness.wait_until(lambda: harness.run(programs / "pg_isready", "-h", "127.0.0.1", "-p",
                                           trial.port, status=None).returncode == 0)
    holder, *others = [Session(trial) for _ in range(PARKED)]
    holder.run(b"CREATE TABLE stock AS SELECT 0 AS items")
    trial.expect_quiet(programs / "postgres", PARKED)

    update, waiters = b"UPDATE stock SET items = items + 1", others[:3]
    holder.run(b"BEGIN; " + update)
    for session in waiters:
        session.send(update)
    _, threads = trial.expect_trouble(trial.watch(), "lock", "ProcSleep")
    assert threads == pytest.approx(len(waiters), rel=0.1)
    holder.run(b"COMMIT")
    for session in waiters:
        session.await_ready()

    path, _ = trial.expect_trouble(trial.watch(lambda: holder.run(update)), "disk", "XLogFlush")
    assert path.startswith(f"{disk}/pg_wal/")


NGINX = """
daemon off;
pid {work}/nginx.pid;
worker_processes 2;
thread_pool default threads={threads};
events {{}}
http {{
    access_log off;
    server {{
        listen 127.0.0.1:{port};
        root {work};
        aio threads;
        location /logged {{ access_log {work}/log; log_not_found off; }}
    }}
}}
"""


@needs("nginx")
def test_nginx_shows_a_log_that_nobody_reads(trial, work, spawn):
    os.mkfifo(work / "log")
    trial.callback(os.close, os.open(work / "log", os.O_RDWR))
    (work / "index.html").write_text("hello")
    (work / "nginx.conf").write_text(NGINX.format(work=work, port=trial.port, threads=PARKED // 2))
    spawn("nginx", "-e", "stderr", "-c", work / "nginx.conf")
    for _ in range(PARKED):
        assert b"200 OK" in trial.connect(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n").recv(999)
    trial.expect_quiet(shutil.which("nginx"), PARKED)

    for _ in range(50):
        trial.connect(b"GET /logged?%s HTTP/1.0\r\n\r\n" % (b"x" * 4000))
    path, threads = trial.expect_trouble(trial.watch(), "pipe", "ngx_http_free_request")
    assert path == str(work / "log") and threads > 0.9


@needs("redis-server")
def test_redis_shows_the_flushing_of_its_log(trial, disk, spawn):
    threads = 100
    spawn("redis-server", "--bind", "127.0.0.1", "--port", trial.port, "--dir", disk, "--save", "",
          "--appendonly", "yes", "--appendfsync", "always", "--io-threads", threads,
          "--loglevel", "warning")
    clients = [trial.connect(b"PING\r\n") for _ in range(PARKED)]
    assert {client.recv(99) for client in clients} == {b"+PONG\r\n"}
    trial.expect_quiet(shutil.which("redis-server"), threads)

    def write():
        clients[0].sendall(b"INCR items\r\n")
        clients[0].recv(99)

    path, _ = trial.expect_trouble(trial.watch(write), "disk", "flushAppendOnlyFile")
    assert path.startswith(f"{disk}/") and path.endswith(".aof")


@needs("go")
def test_a_go_service_shows_a_file_lock(trial, work, spawn):
    service, lock = work / "service", work / "lock"
    harness.run("go", "build", "-o", service, harness.PROGRAMS / "service.go")
    lock.touch()
    spawn(service, trial.port, lock)
    for _ in range(PARKED):
        assert trial.connect(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n").recv(999)
    trial.expect_quiet(service, 300)

    fcntl.flock(trial.enter_context(lock.open()), fcntl.LOCK_EX)
    for _ in range(3):
        trial.connect(b"GET /lock HTTP/1.0\r\n\r\n")
    path, threads = trial.expect_trouble(trial.watch(), "lock", "main.takeLock")
    assert path == str(lock) and threads == pytest.approx(3, rel=0.1)


def test_the_kernels_threads_are_idle_or_wait_for_a_cpu_or_a_disk(trial):
    trial.daemon = trial.daemons("--waiting-frequency", 20)
    snapshot = trial.watch()
    seconds = (snapshot.span[1] - snapshot.span[0]).total_seconds()
    kernel = snapshot.processes(parentPid=2)
    if not kernel:
        pytest.skip("the kernel's threads are outside this pid namespace")
    others = [(process.get("name"), wait.get("kind"), int(wait.get("weight")) / 1e9 / seconds)
              for process in kernel for wait in process.iter("Wait")
              if wait.get("kind") not in ("idle", "cpu", "disk")]
    assert sum(threads for _, _, threads in others) < 0.5, others  # they work for other tests
