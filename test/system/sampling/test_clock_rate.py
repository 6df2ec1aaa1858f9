"""The sampling clock is in step with no timer, and its rings stay within their budget."""

import contextlib
import os
import subprocess

import pytest

import harness


def seconds_of(snapshot, **wanted):
    return sum(stack.weight for stack in snapshot.stacks(**wanted)) / 1e9


@pytest.mark.unsanitized
def test_a_job_whose_timer_has_the_nominal_period_shows_its_true_time(daemons, work):
    """At exactly 100 Hz it would be hit never or every time, which is five times its cost."""
    program = harness.compile_program(work / "periodic", "periodic.c")
    daemon = daemons("-F", 100, "-g", "none")
    true_seconds = float(harness.run("taskset", "-c", max(os.sched_getaffinity(0)),
                                     program, 10, 2, 400).stdout)
    snapshot = daemon.snapshot()
    assert snapshot.root.find("SampleInfo/Event").get("frequency") == "100"
    assert seconds_of(snapshot, exe=program) == pytest.approx(true_seconds, rel=0.5)


def test_a_period_is_taken_as_given(work, spin):
    harness.perfsnap("record", "-c", 1_000_000, "-o", work / "out.xml", "--", spin, 0.1)
    stacks = harness.Snapshot(work / "out.xml").stacks()
    assert {stack.weight / stack.samples for stack in stacks} == {1_000_000}


@pytest.mark.slow
@pytest.mark.parametrize("hertz", [49, 999])
def test_totals_are_within_a_percent_of_the_kernels_accounting(daemons, spawn, spin, hertz):
    """On an otherwise idle machine, where one process is seldom preempted."""
    daemon = daemons("-F", hertz)
    child = spawn(spin, 20, stdout=subprocess.DEVNULL)
    usage = os.wait4(child.pid, 0)[2]
    child.returncode = 0
    shown = seconds_of(daemon.snapshot(), pid=child.pid)
    print(f"{hertz} Hz: {shown:.3f} s shown, {usage.ru_utime + usage.ru_stime:.3f} s true")
    assert shown == pytest.approx(usage.ru_utime + usage.ru_stime, rel=0.01)


def mapped_ring_bytes(pid):
    """By the kernel's account, without each ring's header page."""
    with open(f"/proc/{pid}/maps") as maps:
        bounds = [line.split()[0].split("-") for line in maps if "[perf_event]" in line]
    return sum(int(end, 16) - int(start, 16) - os.sysconf("SC_PAGESIZE") for start, end in bounds)


@pytest.mark.unsanitized
def test_all_recordings_share_a_budget_for_rings(daemons, spawn):
    daemon = daemons("-e", "none")
    idle = spawn("sleep", 600)
    with contextlib.ExitStack() as connections:
        for _ in range(8):
            connection = connections.enter_context(daemon.connect())
            request = f"record pid={idle.pid} event=cpu-clock,task-clock frequency=4999"
            assert harness.ask(connection, request).startswith("OK")
        assert daemon.figure("ring_bytes") == mapped_ring_bytes(daemon.process.pid)
        assert 128 << 20 < daemon.figure("ring_bytes") <= 256 << 20
    harness.wait_until(lambda: mapped_ring_bytes(daemon.process.pid) == 0)
    assert daemon.figure("ring_bytes") == 0
