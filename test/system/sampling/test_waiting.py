"""Threads that wait for real locks, files, sockets and pipes, against their own measurements."""

import collections
import os
import pathlib
import subprocess
import time

import pytest

import harness

Truth = collections.namedtuple("Truth", "lasted ran runnable")

KINDS = {"on_mutex": "lock", "on_file_lock": "lock", "on_pipe": "pipe", "on_socket": "network",
         "on_timer": "sleep", "on_child": "child"}


@pytest.fixture(scope="module")
def blocked(module_work):
    return harness.compile_program(module_work / "blocked", "blocked.c",
                                   flags=("-O1", "-g", "-pthread", "-D_GNU_SOURCE"))


def need_bpf(daemon):
    waiting = daemon.status()["waiting"]
    if waiting["method"] != "bpf":
        pytest.skip(waiting["bpf_problem"])
    return daemon


def record(daemon, work, *words):
    """The recording, the program's port, and what each of its threads measured."""
    output = daemon.cli("record", "-o", work / "waits.xml", *words).stdout
    (_, port), *threads = map(str.split, output.splitlines())
    truths = {name: Truth(*map(float, figures)) for name, *figures in threads}
    return harness.Snapshot(work / "waits.xml"), port, truths


def waits_in(snapshot, function, **wanted):
    return [wait for wait in snapshot.waits(**wanted)
            if wait.thread.get("name") == function and wait.kind != "cpu"
            and function in (frame.name for frame in wait.frames)]


def total(waits):
    return sum(wait.seconds for wait in waits)


def longest(waits):
    return max(waits, key=lambda wait: wait.seconds)


def start_blocked(spawn, blocked, work):
    """Returns once all its threads are stuck."""
    child = spawn(blocked, 600, work, stdout=subprocess.PIPE)
    child.stdout.readline()
    child.stdout.close()
    tasks = pathlib.Path(f"/proc/{child.pid}/task")
    harness.wait_until(lambda: all(") S " in stat.read_text() for stat in tasks.glob("*/stat")))
    return child


def snapshot_after_passes(daemon, count=3):
    wanted = daemon.figure("waiting_passes") + count
    harness.wait_until(lambda: daemon.figure("waiting_passes") >= wanted, "passes")
    return daemon.snapshot()


def test_each_wait_has_its_kind_its_target_its_stack_and_its_time(daemons, work, blocked):
    daemon = need_bpf(daemons("--waiting-frequency", 1, "-g", "none"))
    snapshot, port, truths = record(daemon, work, "--waiting", blocked, 2, work)
    targets = {"on_file_lock": str(work / "locked"), "on_socket": f"127.0.0.1:{port}"}
    assert snapshot.root.find(".//Source").get("waitingFrequency") == "99"
    assert {process.get("exe") for process in snapshot.processes()} == {str(blocked)}
    for function, kind in KINDS.items():
        waits, truth = waits_in(snapshot, function), truths[function]
        wait = longest(waits)
        assert (wait.kind, wait.truncated) == (kind, False), function
        assert wait.on == targets.get(function, wait.on)
        assert wait.frames[0].module == "[kernel]"
        assert total(waits) == pytest.approx(truth.lasted - truth.ran - truth.runnable, abs=0.5)


@pytest.mark.unsanitized
@pytest.mark.parametrize("seconds, tolerance",
                         [(3, 0.3), pytest.param(30, 0.05, marks=pytest.mark.slow)])
def test_cpu_time_and_waiting_add_up_to_the_elapsed_time(daemons, work, blocked, seconds,
                                                         tolerance):
    daemon = need_bpf(daemons("--waiting-frequency", 1, "-g", "none"))
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    snapshot, _, truths = record(daemon, work, "--waiting", *one_cpu, blocked, seconds, work, "all")
    for name, truth in truths.items():
        waits = [wait for wait in snapshot.waits() if wait.thread.get("name") == name]
        ran = sum(stack.weight for stack in snapshot.stacks() if stack.thread.get("name") == name)
        runnable = total(wait for wait in waits if wait.kind == "cpu")
        print(f"{name}: {truth}; ran {ran / 1e9}, runnable {runnable}, waited {total(waits)}")
        assert ran / 1e9 + total(waits) == pytest.approx(truth.lasted, rel=tolerance), name
        assert runnable == pytest.approx(truth.runnable, abs=tolerance * seconds / 2), name

    synced = waits_in(snapshot, "on_disk")
    if total(synced) > seconds / 10:  # a file system in memory never waits
        assert (longest(synced).kind, longest(synced).on) == ("disk", str(work / "synced"))


def test_top_names_the_function_that_waits_its_kind_and_its_target(daemons, spawn, work, blocked):
    child = start_blocked(spawn, blocked, work)
    daemon = need_bpf(daemons("--waiting-frequency", 1, "-g", "none"))

    def shows_the_lock():
        shown = daemon.cli("top", "--wait", "lock", "-n", 1, "-d", "1s", "-p", child.pid).stdout
        assert "on_pipe" not in shown
        rows = [line.split()[4:] for line in shown.splitlines()]
        return ["on_file_lock", "blocked", "lock", str(work / "locked")] in rows

    harness.wait_until(shows_the_lock, "a view with the lock")


def test_threads_that_were_stuck_before_the_daemon_show_in_every_window(daemons, spawn, work,
                                                                        blocked):
    child = start_blocked(spawn, blocked, work)
    daemon = need_bpf(daemons("--waiting-frequency", 10, "--include", f"program:{blocked}"))

    def whole_window():
        snapshot = snapshot_after_passes(daemon)
        return all(waits_in(snapshot, function, pid=child.pid) for function in KINDS)

    harness.wait_until(whole_window, "the stacks")
    snapshot = snapshot_after_passes(daemon)
    for function, kind in KINDS.items():
        (wait,) = waits_in(snapshot, function, pid=child.pid)
        assert (wait.kind, wait.truncated) == (kind, False), function
    assert {wait.process.get("exe") for wait in snapshot.waits()} == {str(blocked)}


def test_exclude_and_wait_targets_hold_for_the_daemon_and_its_clients(daemons, spawn, work,
                                                                      blocked):
    child = start_blocked(spawn, blocked, work)
    daemon = daemons("-g", "none", settings=f"WaitingFrequency=10\nExclude=program:{blocked}\n")
    snapshot = snapshot_after_passes(daemon)
    assert snapshot.waits() and not snapshot.waits(pid=child.pid)
    assert str(work / "locked") not in {wait.on for wait in snapshot.waits()}
    # A thread that starts a worker is truly held up, until that has reached its exec.
    own = {wait.kind for wait in snapshot.waits(pid=daemon.process.pid)
           if "kernel_clone" not in (frame.name for frame in wait.frames)}
    assert own.isdisjoint({"idle", "sleep", "network", "pipe", "child"})

    daemon.configure("WaitingFrequency=20\nWaitTargets=no\n")
    daemon.cli("reload")
    assert daemon.status()["waiting"]["frequency"] == 20
    for snapshot in (snapshot_after_passes(daemon),
                     record(daemon, work, "--waiting", blocked, 0.3, work / "state")[0]):
        assert snapshot.waits(exe=blocked)
        assert {wait.on for wait in snapshot.waits()} == {""}


def test_waiting_is_on_by_default_and_only_on_request_in_a_recording(daemons, work, blocked):
    daemon = daemons("-g", "none", settings="WaitingFrequency=\n")
    waiting = daemon.status()["waiting"]
    assert (waiting["frequency"], waiting["interval_seconds"]) == (1, 1)
    assert " threads at 1 Hz, through " in daemon.cli("status").stdout
    snapshot, _, _ = record(daemon, work, blocked, 0.1, work)
    assert not snapshot.waits()
    assert snapshot.root.find(".//Source").get("waitingFrequency") is None

    snapshot, _, _ = record(daemon, work, "--waiting-frequency", 50, "--no-wait-targets", blocked,
                            0.3, work)
    assert snapshot.root.find(".//Source").get("waitingFrequency") == "50"
    assert {wait.on for wait in snapshot.waits()} == {""}
    refusal = daemon.cli("record", "--waiting-frequency", 5000, "-o", work / "no.xml", status=2)
    assert "--waiting-frequency" in refusal.stderr

    daemon.cli("pause")
    assert daemon.status()["waiting"] is None


@pytest.mark.unsanitized
def test_the_passes_that_a_stopped_daemon_missed_count_as_lost(daemons, spawn, work, blocked):
    start_blocked(spawn, blocked, work)
    daemon = daemons("--waiting-frequency", 10, "-g", "none", "--include", f"program:{blocked}")
    snapshot_after_passes(daemon)
    with harness.frozen(daemon.process):
        time.sleep(2)
    snapshot = snapshot_after_passes(daemon)
    start, end = snapshot.span
    threads = len({wait.thread.get("tid") for wait in snapshot.waits()})
    losses = snapshot.root.iter("WaitLoss")
    lost = sum(int(loss.get("missedWeight")) for loss in losses) / 1e9
    assert lost / threads > 0.5
    assert (total(snapshot.waits()) + lost) / threads == pytest.approx(
        (end - start).total_seconds(), rel=0.3)
