"""Fixtures for tests that run the real programs."""

import contextlib
import os
import pathlib
import shutil
import tempfile

import pytest

import harness


@contextlib.contextmanager
def open_folder():
    """A folder that any user may enter, with a path short enough for a socket."""
    folder = pathlib.Path(tempfile.mkdtemp(prefix="perfsnap-"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session", autouse=True)
def only_owners_write():
    """A program that its group may write is not cached, and goes to a second symbolizer."""
    former = os.umask(0o022)
    yield
    os.umask(former)


@pytest.fixture
def work():
    with open_folder() as folder:
        yield folder


@pytest.fixture(scope="module")
def module_work():
    with open_folder() as folder:
        yield folder


@pytest.fixture(scope="session")
def spin():
    """programs/spin.c, for any user. No test that runs at the same time has it at this path."""
    with open_folder() as folder:
        program = harness.compile_program(folder / "spin", "spin.c")
        program.chmod(0o755)
        yield program


@pytest.fixture
def daemons(work):
    """Starts daemons with the flags given, and expects those still running to stop cleanly."""
    started = []

    def start(*flags, **options):
        started.append(harness.Daemon(work, flags, **options))
        return started[-1]

    yield start
    statuses = [(daemon.stop(), daemon) for daemon in started if not daemon.reaped]
    for status, daemon in statuses:
        assert status == 0, daemon.log()


@pytest.fixture
def spawn():
    """Starts programs in the background, and ends them and their children with the test."""
    with harness.Children() as children:
        yield children.spawn


@pytest.fixture
def busy(spawn, spin):
    """Keeps a CPU busy, as an idle one may give no samples."""
    # In a session of its own, the scheduler's autogroups would give it a whole CPU despite nice.
    return spawn("nice", spin, 600, start_new_session=False, process_group=0)
