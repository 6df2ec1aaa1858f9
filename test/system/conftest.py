"""Fixtures for tests that run the real programs."""

import pathlib
import shutil
import tempfile

import pytest

import harness


@pytest.fixture
def work():
    """A folder that any user may enter, with a path short enough for a socket."""
    folder = pathlib.Path(tempfile.mkdtemp(prefix="perfsnap-"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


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
