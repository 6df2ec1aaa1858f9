"""CpuBudget= costs detail, and never totals."""

import json
import math
import pathlib

import pytest

import harness

TINY = "CpuBudget=0.00001%\n"  # no daemon fits it, on any machine


def budget_of(daemon):
    return daemon.status()["cpu_budget"]


def rates_of(daemon):
    (event,) = daemon.status()["events"]
    return event["frequency"], event["current_frequency"]


def level_of(snapshot):
    return int(snapshot.root.find("SampleInfo/Source").get("budgetLevel", 0))


def reload(daemon, settings):
    daemon.configure(settings)
    daemon.cli("reload")


def hot_stacks(snapshot, child):
    return [stack for stack in snapshot.stacks(pid=child.pid) if stack.frames[0].name == "hot"]


def has_lines(stacks):
    return any(stack.frames[0].location.get("line") for stack in stacks)


def test_past_the_budget_detail_goes_totals_stay_and_a_higher_one_restores_it(daemons, work, spawn):
    program = harness.compile_program(work / "spin", "spin.c")
    daemon = daemons("-F", 1999, "--stack-size", "4K", "--include", f"program:{program}")
    assert budget_of(daemon)["percent"] == 0
    daemon.snapshot()

    reload(daemon, TINY)
    harness.wait_until(lambda: daemon.figure("cpu_budget_level") >= 1)
    child = spawn(program, 9999)
    harness.wait_until(lambda: daemon.figure("cpu_budget_level") == 6)
    daemon.await_samples(10)
    falling = daemon.snapshot()
    status = daemon.cli("status").stdout
    assert "63/64 of the rate; raise CpuBudget=" in status
    assert " at 31 Hz: " in status and "changed that from 1999 Hz" in status
    assert rates_of(daemon) == (1999, 31)
    assert "to stay within CpuBudget=1e-05%, the recording gives up lines" in daemon.log()

    daemon.await_samples(10)
    reload(daemon, "CpuBudget=100")
    daemon.await_samples(200)
    rising = daemon.snapshot()
    ran_s = harness.cpu_seconds(child.pid)
    harness.wait_until(lambda: harness.cpu_seconds(child.pid) > ran_s + 0.1)
    with harness.frozen(child):
        restored = daemon.snapshot()
        ran_ns = int(pathlib.Path(f"/proc/{child.pid}/schedstat").read_text().split()[0])
    assert [level_of(each) for each in (falling, rising, restored)] == [6, 6, 0]
    assert rates_of(daemon) == (1999, 1999)
    assert budget_of(daemon) == {"percent": 100, "level": 0, "times_engaged": 1,
                                 "used_percent": pytest.approx(50, abs=49.99999)}

    stacks = hot_stacks(falling, child)
    assert stacks and not has_lines(stacks) and not falling.root.findall(".//Bytes")
    assert any(len(stack.frames) == 1 and stack.weight > stack.samples * 5.5e5 for stack in stacks)
    stacks = hot_stacks(restored, child)
    assert has_lines(stacks) and all(len(stack.frames) > 1 for stack in stacks)

    # Chance decides which of the processes on a CPU a sample hits.
    stacks = [stack for each in (falling, rising, restored) for stack in each.stacks(pid=child.pid)]
    deviation_ns = math.sqrt(sum(stack.weight ** 2 / stack.samples for stack in stacks))
    weight_ns = sum(stack.weight for stack in stacks)
    print(f"{weight_ns / 1e9} s sampled, and {ran_ns / 1e9} s by the scheduler")
    assert abs(weight_ns - ran_ns) < 0.1 * ran_ns + 4 * deviation_ns

    merged = work / "merged.xml"
    harness.perfsnap("export", "-o", merged, daemon.state / "snapshots")
    assert level_of(harness.Snapshot(merged)) == 6
    assert "reached its CpuBudget=" in harness.perfsnap("report", merged).stdout
    assert "CpuBudget" not in harness.perfsnap("report", restored.path).stdout
    assert "reached its CpuBudget=" in harness.perfsnap("explain", merged, status=None).stdout

    harness.await_history(daemon)
    report = harness.perfsnap("report", "--json", "--history", daemon.state / "history")
    assert json.loads(report.stdout)["coverage"]["budget_level"] == 6
