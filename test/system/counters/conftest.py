"""Fixtures for the tests of events and counters."""

import os
import subprocess

import pytest

import harness


class Session:
    """One connection, and so one owner of allocations."""

    def __init__(self, daemon):
        self.connection = daemon.connect()

    def ask(self, line):
        return harness.ask(self.connection, line)

    def ok(self, line):
        """The numbers of a reply that must be OK."""
        reply = self.ask(line)
        assert reply.startswith("OK"), reply
        return {key: int(value) for key, value in harness.values_in(reply).items()}


@pytest.fixture
def session():
    return Session


@pytest.fixture
def cpus():
    online = sorted(os.sched_getaffinity(0))
    if online != list(range(os.cpu_count())) or len(online) < 2:
        pytest.skip("needs two or more CPUs, all of them usable")
    return online


@pytest.fixture(scope="session")
def faults_program(tmp_path_factory):
    output = tmp_path_factory.mktemp("programs") / "faults"
    return harness.compile_program(output, "faults.c", flags=("-O1", "-g", "-pthread"))


@pytest.fixture
def waiting_faults(spawn, faults_program):
    """Starts `faults`, which has a thread and a child by then. Closing its input lets it go."""

    def start(pages):
        child = spawn(faults_program, pages, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert child.stdout.readline() == b"ready\n"
        return child

    return start


@pytest.fixture
def as_user(work):
    """Runs the command line as an ordinary user, who may not be able to reach the build."""
    if harness.paranoid_level() != 2:
        pytest.skip("needs kernel.perf_event_paranoid=2, the kernel's own default")
    home = work / "home"
    home.mkdir()
    uid = 1_000_000 + os.getpid()  # of its own, as the kernel counts locked rings by user
    os.chown(home, uid, uid)
    perfsnap = harness.copy_programs(home)

    def run(*words, socket="/nonexistent", wrapper=(), **options):
        user = {"user": uid, "group": uid, "extra_groups": [], "cwd": home}
        words = [*wrapper, perfsnap, "--socket", socket, *words]
        return harness.run(*words, **user, **options)

    run.home = home
    return run
