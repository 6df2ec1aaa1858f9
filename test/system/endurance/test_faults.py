"""Allocations and system calls fail, one at a time. In a sanitized build, a leak fails too."""

import contextlib
import os
import random
import shutil
import signal
import socket
import subprocess

import pytest

import harness
from service.helpers import sequence_of

SETTINGS = """[Daemon]
Interval=0
Frequency=499
Label=role=db
Include=program:spin
"""
REQUESTS = [
    "status", "counters", "disable 0 9", "allocate event=page-faults cpu=0", "snapshot",
    "record frequency=499 pid={pid}", "finish {id}", "reload", "pause", "resume",
]


def install(work):
    shutil.copy(harness.BUILD / "test" / "perfsnapd-with-faults", work / "perfsnapd")
    for worker in ("perfsnap-exporter", "perfsnap-symbolizer"):
        (work / worker).symlink_to(harness.BUILD / worker)
    (work / "faults.conf").write_text(SETTINGS)
    return harness.compile_program(work / "spin", "spin.c")


def converse(connection, program):
    """Any request may be refused, or end the connection, but none may hang."""
    replies = connection.makefile()
    last_id = 0
    for request in REQUESTS:
        if request.startswith(("snapshot", "finish")):
            harness.run(program, 0.02)
        connection.sendall(request.format(id=last_id, pid=os.getpid()).encode() + b"\n")
        reply = next((line for line in replies if not line.startswith("* ")), "")
        last_id = reply.partition("id=")[2].split(" ")[0].strip() or last_id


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
    """Every snapshot is valid, and a healthy daemon finds nothing damaged in what is left."""
    if list(state.glob("spool/*")):
        daemon = daemons("-e", "none")
        assert daemon.stop() == 0
    assert not list(state.glob("spool/*")) + list(state.glob("damaged/*")), site
    if paths := list(state.glob("snapshots/*")):
        harness.perfsnap("validate", *paths)
        assert len({sequence_of(path) for path in paths}) == len(paths), site


def inject(daemons, work, choose):
    program = install(work)
    sites = live(work, program)
    assert {"malloc", "reallocarray", "openat64", "pwrite64", "linkat"} <= set(sites.values())

    chosen = choose(sorted(sites))
    struck, failures = 0, []
    for site in chosen:
        try:
            struck += site in live(work, program, site)
            check_state(daemons, work / "state", site)
        except (AssertionError, OSError, subprocess.TimeoutExpired) as failure:
            failures.append(f"{sites[site]} at {site}: {failure!r}")
    print(f"{struck} faults struck, of {len(chosen)} tried and {len(sites)} sites")
    assert not failures, "\n".join(failures)
    assert struck > len(chosen) / 2


def test_a_few_faults(daemons, work):
    inject(daemons, work, lambda sites: random.Random(1).sample(sites, 8))


@pytest.mark.slow
@pytest.mark.parametrize("part", range(8))
def test_every_fault(daemons, work, part):
    inject(daemons, work, lambda sites: [site for site in sites if int(site, 16) % 8 == part])
