"""Allocations and system calls fail, one at a time. In a sanitized build, a leak fails too."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess

import pytest

import harness

SETTINGS = """[Daemon]
Interval=0
CpuBudget=100
Frequency=499
Label=role=db
Include=program:{program}
"""
REQUESTS = [
    "status", "counters", "disable 0 9", "allocate event=page-faults cpu=0", "snapshot",
    "record frequency=499 pid={pid}", "finish {id}", "reload", "pause", "resume",
    "forget since_ns=1 until_ns=2",
]


def install(work, program):
    shutil.copy(harness.BUILD / "test" / "perfsnapd-with-faults", work / "perfsnapd")
    for worker in ("perfsnap-exporter", "perfsnap-history", "perfsnap-symbolizer"):
        (work / worker).symlink_to(harness.BUILD / worker)
    (work / "faults.conf").write_text(SETTINGS.format(program=program))


def converse(connection, program):
    """Any request may be refused, or end the connection, but none may hang."""
    last_id = 0
    for request in REQUESTS:
        if request.startswith(("snapshot", "finish")):
            harness.run(program, 0.02)
        reply = harness.ask(connection, request.format(id=last_id, pid=os.getpid()))
        last_id = harness.values_in(reply).get("id", last_id)


def live(work, program, site=""):
    """One life of the daemon. Returns the sites that it reached."""
    for leftover in ("sites", "control"):
        (work / leftover).unlink(missing_ok=True)
    shutil.rmtree(work / "state", ignore_errors=True)
    flags = ["--config", "faults.conf", "--socket", work / "control"]
    flags += ["--state-dir", work / "state"]
    environment = {**os.environ, "PERFSNAP_FAULT": site, "PERFSNAP_FAULT_LOG": "sites"}
    with harness.Children() as children, socket.socket(socket.AF_UNIX) as connection:
        daemon = children.spawn(work / "perfsnapd", *flags, cwd=work, env=environment,
                                stderr=subprocess.PIPE, text=True)
        harness.wait_until(lambda: daemon.poll() is not None
                           or connection.connect_ex(str(work / "control")) == 0)
        connection.settimeout(harness.PATIENCE_S)
        if daemon.poll() is None:
            with contextlib.suppress(ConnectionError):
                converse(connection, program)
        daemon.send_signal(signal.SIGTERM)
        log = daemon.communicate(timeout=harness.PATIENCE_S)[1]

    assert "Sanitizer" not in log and "runtime error" not in log, (site, log)
    gave_up = daemon.returncode == 1 and "cannot" in log.lower()
    assert daemon.returncode == 0 or gave_up, (site, log)
    return dict(line.split() for line in (work / "sites").read_text().splitlines())


def check_state(daemons, state, site):
    """Every snapshot is valid, and a healthy daemon finds no damage and completes the history."""
    if list(state.glob("spool/*")) + list(state.glob("snapshots/*")):
        daemon = daemons("-e", "none")
        harness.wait_until(lambda: daemon.figure("snapshots_waiting") == 0)
        harness.await_history(daemon)
        assert daemon.stop() == 0
    assert not list(state.glob("spool/*")) + list(state.glob("damaged/*")), site
    if paths := list(state.glob("snapshots/*")):
        harness.perfsnap("validate", *paths)
        assert len({harness.sequence_of(path) for path in paths}) == len(paths), site


def inject(daemons, work, program, choose, enough=None):
    """Returns how many faults struck and were tried. Some sites are reached only now and then."""
    install(work, program)
    sites = live(work, program)
    assert {"malloc", "reallocarray", "openat64", "pwrite64", "linkat"} <= set(sites.values())

    struck, tried, failures = 0, 0, []
    for site in filter(choose, sorted(sites)):
        tried += 1
        try:
            struck += site in live(work, program, site)
            check_state(daemons, work / "state", site)
        except (AssertionError, OSError, subprocess.TimeoutExpired) as failure:
            failures.append(f"{sites[site]} at {site}: {failure!r}")
        if enough in (struck, len(failures)):
            break
    print(f"{struck} faults struck, of {tried} tried and {len(sites)} sites")
    assert not failures, "\n".join(failures)
    return struck, tried


def test_a_few_faults(daemons, work, spin):
    """A site's name is a hash, so the first are a random choice, but the same for one build."""
    struck, _ = inject(daemons, work, spin, lambda site: True, enough=8)
    assert struck == 8


@pytest.mark.slow
@pytest.mark.parametrize("part", range(8))
def test_every_fault(daemons, work, spin, part):
    struck, tried = inject(daemons, work, spin, lambda site: int(site, 16) % 8 == part)
    assert struck > tried / 2
