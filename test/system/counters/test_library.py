"""libperfsnap, built against an installed copy with pkg-config."""

import os
import re
import shutil
import subprocess

import pytest

import harness

pytestmark = pytest.mark.unsanitized


class Installed:
    def __init__(self, root):
        harness.run("meson", "install", "-C", harness.BUILD, "--no-rebuild", "--destdir", root)
        (pc_file,) = root.rglob("perfsnap.pc")
        self.root, self.library = root, pc_file.parents[1] / "libperfsnap.so.1"
        found = {"PKG_CONFIG_LIBDIR": pc_file.parent, "PKG_CONFIG_SYSROOT_DIR": root}
        query = ["pkg-config", "--cflags", "--libs", "perfsnap"]
        self.flags = harness.run(*query, env={**os.environ, **found}).stdout.split()

    def build(self, work, source):
        """The program finds a copy of the library beside it, as any user."""
        shutil.copy(self.library, work)
        flags = ["-std=c99", "-Wall", "-Werror", "-pthread", "-Wl,-rpath,$ORIGIN", *self.flags]
        return harness.compile_program(work / "program", source, flags=flags)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return Installed(tmp_path_factory.mktemp("installed"))


def test_the_example_counts_its_own_faults(installed, daemons, work):
    (source,) = installed.root.rglob("libperfsnap-example.c")
    example = installed.build(work, source)
    environment = {"PERFSNAP_SOCKET": daemons().socket}
    said = harness.run(example, env=environment).stdout
    assert re.fullmatch(r"[1-9]\d* page-faults on counter 1, in [\d.]+ ms of CPU time\n", said)
    assert "did you mean" in harness.run(example, "page-fault", env=environment, status=1).stderr
    assert "refused" in harness.run(example, env={"PERFSNAP_SOCKET": "/none"}, status=1).stderr


def test_errors_threads_forks_and_a_daemon_that_ends(installed, daemons, work, spawn):
    program = installed.build(work, "library-user.c")
    daemon = daemons("-e", "none")
    environment = {"PERFSNAP_SOCKET": daemon.socket}
    harness.run(program, "be-refused", env=environment, user="nobody", group="nogroup")
    harness.run(program, "administer", env=environment)
    harness.run(program, "share", env=environment)

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    child = spawn(program, "outlive", env=environment, **pipes)
    assert child.stdout.readline() == b"ready\n"
    assert daemon.stop() == 0
    child.communicate()
    assert child.returncode == 0


def test_it_needs_libc_only_and_exports_what_is_declared_and_documented(installed):
    dynamic = harness.run("readelf", "--dynamic", installed.library).stdout
    needed = set(re.findall(r"\(NEEDED\).*\[(?!ld-linux)(.*)\]", dynamic))
    assert needed == {"libc.so.6"}

    (header,) = installed.root.rglob("pmc.h")
    declared = set(re.findall(r"^(?!typedef)\w+ \*?(pmc_\w+)\(", header.read_text(), re.MULTILINE))
    symbols = harness.run("nm", "--dynamic", "--defined-only", installed.library).stdout
    assert set(re.findall(r" T (\S+)", symbols)) == {f"{name}@@PERFSNAP_1" for name in declared}
    pages = {page.stem for page in installed.root.rglob("*.3") if page.exists()}
    assert pages == declared | {"libperfsnap"}
    harness.run("g++", "-fsyntax-only", "-Wall", "-Werror", "-x", "c++", header)
