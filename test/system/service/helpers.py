"""What the tests of the daemon's service share."""

import contextlib
import json
import os
import shutil

import pytest

import harness

# Numbers that need no entry in /etc/passwd or /etc/group.
USER, OTHER_USER, USE_GROUP, MANAGE_GROUP = 64101, 64102, 64201, 64202
GROUP_FLAGS = ("--group", USE_GROUP, "--manage-group", MANAGE_GROUP)

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="acts as other users, or mounts")


@contextlib.contextmanager
def acting_as(user, *groups):
    """Connections made and files opened inside have these credentials."""
    former = os.getgroups()
    os.setgroups(groups)
    os.setegid(user)
    os.seteuid(user)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(0)
        os.setgroups(former)


def copy_programs(work):
    """The build folder may be closed to other users."""
    folder = work / "bin"
    folder.mkdir()
    folder.chmod(0o755)
    for name in ("perfsnap", "perfsnapd", "perfsnap-exporter", "perfsnap-symbolizer"):
        shutil.copy(harness.BUILD / name, folder)
        (folder / name).chmod(0o755)
    return folder


def status(daemon):
    return json.loads(daemon.cli("status", "--json").stdout)


def figure(daemon, key):
    """One number of the status, without starting a program."""
    words = daemon.request("status")[-1].split()[1:]
    return int(dict(word.split("=", 1) for word in words)[key])


def await_samples(daemon, count=1):
    wanted = figure(daemon, "samples") + count
    harness.wait_until(lambda: figure(daemon, "samples") >= wanted, "samples")


def sequence_of(path):
    return int(path.name.rsplit("-", 1)[1].split(".")[0])


def ask(connection, line):
    """The lines of one reply, on a connection that stays open."""
    connection.sendall(line.encode() + b"\n")
    lines = []
    with connection.makefile() as file:
        while not lines or lines[-1].startswith("* "):
            lines.append(file.readline().rstrip("\n"))
    return lines


def start_alone(work, *flags, **options):
    """Runs a daemon that is expected to end by itself."""
    (work / "empty.conf").touch()
    words = ("--config", work / "empty.conf", *flags)
    return harness.run(harness.BUILD / "perfsnapd", *words, **options)
