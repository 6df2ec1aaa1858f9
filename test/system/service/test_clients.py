"""Who may ask what, and what clients that misbehave can and cannot do."""

import contextlib
import os
import random
import resource
import socket

import pytest

import harness
from harness import ask
from service.users import (GROUP_FLAGS, MANAGE_GROUP, OTHER_USER, USE_GROUP, USER, acting_as,
                           needs_root)

pytestmark = needs_root

FOR_ANYONE = ["help", "version", "status", "counters", "events cpu-clock"]
FOR_THE_GROUP = ["snapshot", "spool", "record", "allocate event=cs cpu=0", "resolve cs"]
FOR_MANAGERS = ["disable 0 9", "enable 0 9", "pause", "resume", "reload"]


@pytest.mark.parametrize(
    "groups, allowed",
    [
        ((), FOR_ANYONE),
        ((*range(100, 200), USE_GROUP), FOR_ANYONE + FOR_THE_GROUP),
        ((MANAGE_GROUP,), FOR_ANYONE + FOR_THE_GROUP + FOR_MANAGERS),
    ],
    ids=["anyone", "group", "manager"],
)
def test_each_level_may_do_just_its_own(daemons, groups, allowed):
    daemon = daemons("-e", "none", *GROUP_FLAGS)
    with acting_as(USER, *groups):
        for line in FOR_ANYONE + FOR_THE_GROUP + FOR_MANAGERS:
            assert daemon.request(line)[-1].startswith("OK" if line in allowed else "ERR EPERM")


def test_a_reload_takes_a_right_from_an_open_connection(daemons):
    daemon = daemons("-e", "none", settings=f"ManageGroup={MANAGE_GROUP}\n")
    with acting_as(USER, MANAGE_GROUP):
        connection = daemon.connect()
    with connection:
        daemon.configure()
        assert ask(connection, "reload") == "OK"
        assert ask(connection, "pause").startswith("ERR EPERM")


def test_only_the_group_reads_snapshots_and_nobody_the_spool(daemons):
    daemon = daemons("-e", "none", *GROUP_FLAGS, umask=0)
    path = daemon.snapshot().path
    with acting_as(USER, USE_GROUP):
        assert path.read_bytes()
        assert not os.access(path.parent, os.W_OK, effective_ids=True)
        assert not os.access(path, os.W_OK, effective_ids=True)
        assert not os.access(daemon.state / "spool", os.X_OK, effective_ids=True)
    with acting_as(USER), pytest.raises(PermissionError):
        path.read_bytes()


def test_a_group_that_the_snapshots_cannot_be_given_to_is_named(daemons):
    without_chown = ["setpriv", "--bounding-set=-chown"]
    daemon = daemons("-e", "none", *GROUP_FLAGS, wrapper=without_chown)
    assert f"group {USE_GROUP} cannot read the snapshots" in daemon.log()


@pytest.mark.parametrize("socket_in, state_in", [("locked", "open"), ("open", "locked")])
def test_a_read_only_folder_is_met_with_the_units_remedy(work, socket_in, state_in):
    words = [*harness.mounted(f"--mkdir -t tmpfs -o ro tmpfs {work}/locked"),
             harness.BUILD / "perfsnapd", "--config", os.devnull, "-e", "none",
             "--socket", work / socket_in / "control", "--state-dir", work / state_in / "state"]
    assert "ReadWritePaths=" in harness.run(*words, status=1).stderr


def test_an_ordinary_user_learns_of_no_path_process_or_user(daemons, work, spawn):
    secret = harness.compile_program(work / "secret", "spin.c", flags=("-O1", "-s"))
    daemon = daemons("-F", 499, "--include", f"program:{secret}", *GROUP_FLAGS)
    process = spawn(secret, 600)
    harness.wait_until(lambda: daemon.request("snapshot") and daemon.status()["unnamed_modules"])
    with acting_as(OTHER_USER, USE_GROUP):
        connection = daemon.connect()
    with connection:
        assert ask(connection, f"allocate event=minor-faults pid={process.pid}").startswith("OK")
        with acting_as(USER):
            seen = " ".join(daemon.request("status") + daemon.request("counters"))
    assert "samples=" in seen
    for private in ("/", "secret", "minor-faults", "owner", "unnamed=", "lacks="):
        assert private not in seen


def test_a_descriptor_from_a_client_is_not_kept(daemons):
    daemon = daemons("-e", "none")
    read_end, write_end = os.pipe()
    with daemon.connect() as connection, open(read_end) as pipe:
        try:
            socket.send_fds(connection, [b"version\n"], [write_end])
        except PermissionError:  # A newer kernel refuses it on the daemon's behalf.
            connection.send(b"version\n")
        os.close(write_end)
        assert connection.recv(100) == b"OK protocol=1\n"
        assert pipe.read() == ""


@contextlib.contextmanager
def crowd(daemon, users, each):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with contextlib.ExitStack() as stack:
        connections = []
        for user in users:
            with acting_as(user):
                for _ in range(each):
                    connections.append(stack.enter_context(socket.socket(socket.AF_UNIX)))
                    connections[-1].connect(str(daemon.socket))
        yield connections


def send_what_fits(connection, data):
    with contextlib.suppress(OSError):
        connection.send(data, socket.MSG_DONTWAIT)


@pytest.mark.parametrize(
    "users, each, limit",
    [([USER], 3000, 64), (range(USER, USER + 60), 50, 512), ([0], 3000, 256)],
    ids=["one-user", "many-users", "root"],
)
def test_thousands_of_connections_keep_nobody_out(daemons, users, each, limit):
    daemon = daemons("-e", "none")
    with crowd(daemon, users, each):
        assert daemon.figure("connections") <= limit + 1
        with acting_as(OTHER_USER):
            assert daemon.request("version") == ["OK protocol=1"]
    harness.wait_until(lambda: daemon.figure("connections") == 1)
    assert 0 < daemon.log().count("limit on connections") <= 10


def test_clients_that_misbehave_cost_no_sample_and_do_not_delay_root(daemons, busy):
    daemon = daemons()
    daemon.await_samples()
    junk = random.Random(7)
    with crowd(daemon, range(USER, USER + 4), 60) as connections:
        for never_reads in connections[0::4]:
            send_what_fits(never_reads, b"status\ncounters\nhelp\n" * 10000)
        for endless in connections[1::4]:
            send_what_fits(endless, b"x" * 200000)
        for binary in connections[2::4]:
            send_what_fits(binary, junk.randbytes(100000))
        for half in connections[3::4]:
            send_what_fits(half, b"stat")
            half.close()

        # The event loop's CPU time stands for the wait, as other work may hold the machine up.
        with daemon.connect() as root:
            assert ask(root, "status").startswith("OK")
            before_s = harness.cpu_seconds(daemon.process.pid)
            assert ask(root, "status").startswith("OK")
            assert harness.cpu_seconds(daemon.process.pid) - before_s < 0.5
        daemon.await_samples(20)
        assert daemon.snapshot().total("lost") == 0
    harness.wait_until(lambda: daemon.figure("connections") == 1)


def test_short_of_descriptors_the_daemon_still_answers_and_writes(daemons):
    daemon = daemons("-e", "none", wrapper=("prlimit", "--nofile=256"))
    with crowd(daemon, [USER, OTHER_USER, 0], 300):
        assert daemon.snapshot().total() == 0


def test_a_user_has_a_share_of_recordings_which_end_with_the_connection(daemons):
    daemon = daemons("-e", "none", *GROUP_FLAGS)
    line = "record frequency=1 call_graph=none"
    with acting_as(USER, USE_GROUP), daemon.connect() as connection:
        verdicts = [ask(connection, line).split()[:2] for _ in range(9)]
        assert [verdict[0] for verdict in verdicts[:8]] == ["OK"] * 8
        assert verdicts[8] == ["ERR", "EDQUOT"]
        connection.sendall(f"finish {verdicts[0][1][3:]}\n".encode())
    harness.wait_until(lambda: daemon.status()["recordings"] == 0)
    assert "sampling" not in " ".join(daemon.request("counters"))


def test_the_socket_works_from_socat(daemons):
    daemon = daemons("-e", "none")
    words = ("socat", "-t", harness.PATIENCE_S, "-", f"UNIX-CONNECT:{daemon.socket}")
    lines = harness.run(*words, input="version\r\nsnapshot\nnonsense\n").stdout.splitlines()
    assert lines[0] == "OK protocol=1"
    assert lines[1] == f"OK path={daemon.snapshot_paths()[0]} sequence=1"
    assert lines[2].startswith("ERR EINVAL ")


def test_a_new_daemon_does_not_claim_to_read_no_cgroups(daemons):
    """The line appears with the sampler's first round, which may follow the first answer."""
    daemon = daemons()
    said = harness.wait_until(
        lambda: "Resources:" in (text := daemon.cli("status").stdout) and text)
    assert " 0 cgroups" not in said
