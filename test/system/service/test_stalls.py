"""A file system or a worker hangs, and the daemon goes on answering."""

import os
import select
import signal

import pytest

import harness

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="mounts")


@pytest.fixture
def server(work, spawn):
    """Serves work/source at work/mount. While it is frozen, every call there hangs."""
    for name in ("source", "mount"):
        (work / name).mkdir()
    bindfs = spawn("bindfs", "-f", work / "source", work / "mount")
    harness.wait_until((work / "mount").is_mount, "bindfs")
    yield bindfs
    harness.run("umount", "--lazy", work / "mount")


def send(daemon, lines):
    connection = daemon.connect()
    connection.sendall(lines.encode() + b"\n")
    return connection


def reply_on(connection):
    with connection, connection.makefile() as replies:
        return replies.readline().rstrip("\n")


def assert_only_it_waits(daemon, connection):
    for _ in range(5):
        assert daemon.request("status")[-1].startswith("OK")
    assert select.select([connection], [], [], 0.1)[0] == []


def state_of(daemon, pmc):
    (row,) = [row for row in daemon.request("counters") if f"cpu=0 pmc={pmc} " in row]
    return harness.values_in(row)["state"]


@pytest.mark.parametrize("verb", ["disable", "enable"])
def test_a_counter_is_held_back_until_its_change_is_stored(work, server, daemons, verb):
    daemon = daemons("-e", "none", state=work / "mount/state")
    if verb == "enable":
        daemon.request("disable 0 3")
    with harness.frozen(server):
        connection = send(daemon, f"{verb} 0 3")
        assert_only_it_waits(daemon, connection)
        assert state_of(daemon, 3) == "disabled"
    assert reply_on(connection) == "OK"
    stored = (work / "source/state/counters").read_text()
    assert ("cpu 0 disabled 3\n" in stored) == (verb == "disable")
    assert state_of(daemon, 3) == {"disable": "disabled", "enable": "free"}[verb]


def test_changes_from_clients_that_hung_up_are_all_stored(work, server, daemons):
    daemon = daemons("-e", "none", state=work / "mount/state")
    with harness.frozen(server):
        send(daemon, "disable 0 3\ndisable 0 4").close()
        connection = send(daemon, "disable 0 5")
        assert_only_it_waits(daemon, connection)
    assert reply_on(connection) == "OK"
    stored = work / "source/state/counters"
    harness.wait_until(lambda: "cpu 0 disabled 3-5\n" in stored.read_text())


def test_a_reload_waits_for_its_files_alone(work, server, daemons):
    daemon = daemons("-e", "none")
    (work / "source/late.conf").write_text("[Daemon]\nInterval=1h\n")
    (work / "perfsnap.conf.d").symlink_to(work / "mount")
    with harness.frozen(server):
        daemon.process.send_signal(signal.SIGHUP)
        connections = [send(daemon, "reload") for _ in range(3)]
        assert_only_it_waits(daemon, connections[0])
        assert daemon.figure("interval_ns") == 0
    assert [reply_on(each) for each in connections] == ["OK"] * 3
    assert daemon.figure("interval_ns") == 3600 * 10**9


def test_a_snapshot_waits_for_the_disk_alone(work, server, daemons):
    daemon = daemons("-e", "none", state=work / "mount/state")
    daemon.snapshot()
    with harness.frozen(server):
        connection = send(daemon, "snapshot")
        assert_only_it_waits(daemon, connection)
    assert harness.values_in(reply_on(connection))["sequence"] == "2"


def test_an_abandoned_spool_is_counted_and_removed_off_the_loop(work, daemons, busy):
    killed = daemons("-g", "none")
    spools = killed.state / "spool"
    killed.await_samples()
    harness.wait_until(lambda: any(each.stat().st_size for each in spools.iterdir()), "a spool")
    killed.stop(signal.SIGKILL)
    for sequence in range(2, 258):
        (spools / f"{sequence}.spool").touch()

    # The archive's thread waits for this exporter, while the backlog is full.
    programs = harness.copy_programs(work).parent
    exporter, gate = programs / "perfsnap-exporter", work / "gate"
    exporter.rename(work / "real")
    exporter.write_text(f'#!/bin/sh\nuntil [ -e {gate} ]; do /bin/sleep 0.02; done\n'
                        f'exec {work}/real "$@"\n')
    exporter.chmod(0o755)
    daemon = daemons("-g", "none", programs=programs)
    daemon.await_samples(5)
    assert "too many snapshots wait" in daemon.request("snapshot")[-1]
    assert (spools / "258.spool").exists()

    gate.touch()
    harness.wait_until(lambda: daemon.figure("lost") >= 5, "the count")
    assert not (spools / "258.spool").exists()
