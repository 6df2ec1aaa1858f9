import pathlib
import tempfile

import pytest

import harness


@pytest.fixture(scope="package")
def spin():
    with tempfile.TemporaryDirectory(prefix="perfsnap-") as name:
        folder = pathlib.Path(name)
        folder.chmod(0o755)
        program = harness.compile_program(folder / "spin", "spin.c")
        program.chmod(0o755)
        yield program


@pytest.fixture
def busy(spawn, spin):
    """Keeps a CPU busy, as an idle one may give no samples."""
    return spawn("nice", spin, 600)
