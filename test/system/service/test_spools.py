"""The request that lets a client read the window under way."""

import errno
import os
import socket
import subprocess

import pytest

import harness
from service.users import GROUP_FLAGS, USE_GROUP, USER, acting_as, needs_root


def fetch_spools(daemon):
    """The descriptor of each spool, by its sequence."""
    spools = {}
    with daemon.connect() as connection:
        while True:
            connection.sendall(b"spool after=%d\n" % max(spools, default=0))
            reply, fds, _, _ = socket.recv_fds(connection, 1000, 1)
            if not fds:
                assert reply == b"OK\n"
                return spools
            spools[int(harness.values_in(reply.decode())["sequence"])] = fds[0]


def export(spool, path):
    with open(path, "wb") as output:
        subprocess.run([harness.BUILD / "perfsnap-exporter"], stdin=spool, stdout=output,
                       check=True)
    return harness.Snapshot(path)


def test_the_window_under_way_is_read_without_ending_it(daemons, work, busy):
    daemon = daemons()
    spools = harness.wait_until(lambda: fetch_spools(daemon))
    assert list(spools) == [1]
    harness.wait_until(lambda: os.fstat(spools[1]).st_size > 2000, "a flush")
    harness.wait_until(lambda: export(spools[1], work / "so-far.xml").total(), "its samples")
    so_far = export(spools[1], work / "so-far.xml")
    assert daemon.snapshot_paths() == []

    os.lseek(spools[1], 5, os.SEEK_SET)
    whole = daemon.snapshot()
    assert whole.span[0] == so_far.span[0]
    assert 0 < so_far.total() <= whole.total() == export(spools[1], work / "whole.xml").total()
    assert 1 not in fetch_spools(daemon)


@needs_root
def test_a_member_of_the_group_cannot_write_to_a_spool(daemons):
    daemon = daemons(*GROUP_FLAGS)
    with acting_as(USER, USE_GROUP):
        spool = harness.wait_until(lambda: fetch_spools(daemon))[1]
        with pytest.raises(OSError) as refusal:
            os.write(spool, b"x")
        assert refusal.value.errno == errno.EBADF
        with pytest.raises(PermissionError):
            os.open(f"/proc/self/fd/{spool}", os.O_WRONLY)
