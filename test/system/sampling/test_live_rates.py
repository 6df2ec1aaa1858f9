"""Rates across a real pause and a real loss, against the load's own CPU clock."""

import json
import math
import os
import time

import pytest

import harness

pytestmark = pytest.mark.unsanitized


@pytest.fixture
def load(spawn, spin, work):
    """An estimate is right only for a load whose share of the busy time is steady.

    So it takes half a CPU whatever else runs, and no CPU is ever idle.
    """
    for cpu in os.sched_getaffinity(0):
        spawn("taskset", "-c", cpu, "chrt", "--idle", 0, spin, 600,
              start_new_session=False, process_group=0)
    return spawn(harness.compile_program(work / "periodic", "periodic.c"), 10, 5, 60_000)


def next_second():
    second = math.ceil(time.time())
    time.sleep(max(second - time.time(), 0))
    return second


def report(daemon, load, since, until):
    daemon.snapshot()
    merged = daemon.state / "merged.xml"
    daemon.cli("export", "--format", "xml", "-o", merged, daemon.state / "snapshots")
    parts, whole = (
        json.loads(daemon.cli("report", "--json", "--pid", load.pid, "--since", f"@{since}",
                              "--until", f"@{until}", path).stdout)
        for path in (daemon.state / "snapshots", merged))
    assert whole["total"] == pytest.approx(parts["total"], rel=1e-6)
    return parts


def test_a_pause_leaves_the_denominator(daemons, load):
    daemon = daemons("-F", 499, "-g", "fp")
    daemon.cli("pause")
    since = next_second()
    time.sleep(2)
    daemon.cli("resume")
    resumed, used = time.time(), harness.cpu_seconds(load.pid)
    time.sleep(1)
    until = next_second()
    cores = (harness.cpu_seconds(load.pid) - used) / (time.time() - resumed)

    answer = report(daemon, load, since, until)
    assert answer["total"]["cores"] == pytest.approx(cores, rel=0.15)
    assert answer["coverage"]["paused_seconds"] >= 2


def test_lost_samples_scale_the_cpu_time(daemons, load):
    daemon = daemons("-F", 999)
    since, used = next_second(), harness.cpu_seconds(load.pid)
    time.sleep(0.5)
    with harness.frozen(daemon.process):
        time.sleep(2.5)
    until = next_second()
    used = harness.cpu_seconds(load.pid) - used

    answer = report(daemon, load, since, until)
    assert answer["total"]["weight"] / 1e9 < 0.7 * used and answer["coverage"]["rates_estimated"]
    assert answer["total"]["cpu_seconds"] == pytest.approx(used, rel=0.15)
