"""How the daemon fills its history, shares it, mends it and erases from it."""

import concurrent.futures
import datetime
import fcntl
import json
import os
import shutil
import signal
import subprocess
import time

import pytest

import harness
from harness import await_history, starts_in_history, stretches_in
from service.users import GROUP_FLAGS, OTHER_USER, USE_GROUP, USER, acting_as, needs_root


def take_snapshots(daemon, count):
    for _ in range(count):
        assert daemon.request("snapshot")[-1].startswith("OK")


def in_a_second_of_its_own(daemon):
    """Ends the window, and returns a whole second that only the next one touches."""
    take_snapshots(daemon, 1)
    second = int(time.time()) + 1
    time.sleep(second + 1 - time.time())
    return second


def test_each_window_enters_once_and_status_shows_the_reach(daemons, busy):
    daemon = daemons("-g", "fp")
    daemon.await_samples()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        list(pool.map(daemon.request, ["snapshot"] * 8))
    await_history(daemon)

    store = daemon.status()["history_store"]
    start = harness.Snapshot(daemon.snapshot_paths()[0]).root.get("start")
    assert store["steps"] == [{"step_seconds": s, "start": start} for s in (1, 600, 3600, 86400)]
    assert store["bytes"] >= sum(path.stat().st_size for path in stretches_in(daemon.state)) > 0
    assert "in steps of 1s back to" in daemon.cli("status").stdout

    daemon.stop()
    await_history(daemons("-e", "none"))
    assert daemon.log().count("history") == daemon.log().count("to the history")


def test_it_is_off_at_a_size_of_0_and_catches_up_when_turned_on(daemons, busy):
    daemon = daemons("-g", "fp", settings="HistoryMaxSize=0\n")
    daemon.await_samples()
    take_snapshots(daemon, 4)
    assert daemon.status()["history_store"] is None and not (daemon.state / "history").exists()

    daemon.configure("Keep=2d\n")
    daemon.cli("reload")
    await_history(daemon)
    assert daemon.status()["history_store"]["keep_seconds"] == 2 * 86400


def test_a_snapshot_that_cannot_be_read_keeps_no_other_out(daemons):
    daemon = daemons("-e", "none", "--history-max-size", 0)
    take_snapshots(daemon, 2)
    daemon.stop()
    broken, *sound = daemon.snapshot_paths()
    broken.write_bytes(b"not XML")

    daemon = daemons("-e", "none")
    harness.wait_until(lambda: f"{broken.name} is left out of the history" in daemon.log())
    broken.unlink()
    await_history(daemon)
    assert len(starts_in_history(daemon.state)) == len(sound)


def test_a_damaged_stretch_is_set_aside_named_and_rebuilt(daemons):
    daemon = daemons("-e", "none")
    take_snapshots(daemon, 3)
    await_history(daemon)
    daemon.stop()
    stretch = stretches_in(daemon.state)[0]
    stretch.write_bytes(b"\xff" * 5000)

    daemon = daemons("-e", "none")
    await_history(daemon)
    assert daemon.status()["history_store"]["damaged"] == [f"{stretch}.damaged"]
    assert f"{stretch}.damaged is a damaged" in daemon.log()
    assert f"{stretch}.damaged is a damaged" in daemon.cli("doctor", status=None).stdout


def test_a_stretch_from_a_newer_release_is_named_and_left_alone(daemons):
    daemon = daemons("-e", "none")
    take_snapshots(daemon, 1)
    await_history(daemon)
    daemon.stop()
    stretch = stretches_in(daemon.state)[0]
    content = bytearray(stretch.read_bytes())
    content[60:64] = (99).to_bytes(4, "big")  # SQLite's user_version
    stretch.write_bytes(content)

    daemon = daemons("-e", "none")
    take_snapshots(daemon, 1)
    harness.wait_until(lambda: daemon.status()["history_store"]["newer"] == [str(stretch)])
    daemon.stop()
    assert stretch.read_bytes() == content


def test_a_history_that_cannot_be_written_costs_no_snapshot(daemons, work):
    (work / "state").mkdir()
    (work / "state" / "history").write_text("in the way")
    daemon = daemons("-e", "none")
    take_snapshots(daemon, 2)
    harness.wait_until(lambda: daemon.status()["history_store"]["failure"])
    findings = json.loads(daemon.cli("doctor", "--json", status=1).stdout)["findings"]
    assert [each["level"] for each in findings if each["check"] == "history"] == ["problem"]

    (daemon.state / "history").unlink()
    take_snapshots(daemon, 1)
    await_history(daemon)
    harness.wait_until(lambda: daemon.status()["history_store"]["failure"] is None)


def test_a_worker_that_hangs_holds_up_neither_requests_nor_snapshots(daemons, work):
    harness.copy_programs(work)
    worker, gate = work / "perfsnap-history", work / "gate"
    worker.rename(work / "real")
    worker.write_text(f'#!/bin/sh\nuntil [ -e {gate} ]; do sleep 0.1; done\n'
                      f'exec {work}/real "$@"\n')
    worker.chmod(0o755)
    daemon = daemons("-e", "none", programs=work)
    take_snapshots(daemon, 7)
    assert not stretches_in(daemon.state)
    gate.touch()
    await_history(daemon)


def test_a_worker_whose_daemon_was_killed_as_it_started_writes_nothing(work):
    folder = work / "history"
    folder.mkdir()
    lifeline, daemons_end = os.pipe()
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    os.close(daemons_end)
    worker = subprocess.run(
        ["sh", "-c", 'exec "$0" maintain keep_ns=1 max_bytes=1 3<"$1" 4<&0',
         harness.BUILD / "perfsnap-history", folder], stdin=lifeline, stdout=subprocess.PIPE)
    os.close(lifeline)
    assert b"the daemon has ended" in worker.stdout
    assert not any(folder.iterdir())


@needs_root
def test_only_the_group_reads_it_and_a_new_group_gets_all_of_it(daemons):
    daemon = daemons("-e", "none", "--group", OTHER_USER, umask=0o077)
    take_snapshots(daemon, 1)
    await_history(daemon)
    daemon.stop()
    os.chown(daemon.state, -1, USE_GROUP)

    daemon = daemons("-e", "none", *GROUP_FLAGS, umask=0)
    await_history(daemon)
    stretch = stretches_in(daemon.state)[0]
    with acting_as(USER, USE_GROUP):
        assert stretch.read_bytes()
        for path in stretch, stretch.parent, stretch.parent.parent:
            assert not os.access(path, os.W_OK, effective_ids=True)
        assert daemon.request("forget since_ns=1 until_ns=2")[-1].startswith("ERR EPERM")
    daemon.state.chmod(0o755)
    with acting_as(OTHER_USER), pytest.raises(PermissionError):
        stretch.read_bytes()


@needs_root
def test_roots_worker_is_the_state_folders_owner_wherever_that_lies(daemons, work):
    state = work / "closed" / "state"
    state.mkdir(parents=True)
    shutil.chown(state, USER, USER)
    state.parent.chmod(0o700)
    daemon = daemons("-e", "none", state=state)
    take_snapshots(daemon, 1)
    await_history(daemon)
    assert {path.stat().st_uid for path in state.glob("history/*/*.db")} == {USER}


def test_forget_erases_a_span_for_good_and_nothing_else(daemons):
    daemon = daemons("-e", "none")
    second = in_a_second_of_its_own(daemon)
    take_snapshots(daemon, 2)
    before, _, after = daemon.snapshot_paths()

    said = daemon.cli("forget", "--since", f"@{second}", "--until", f"@{second + 1}").stdout
    assert said.startswith("Erased 1 snapshot, from") and "Erased from the history" in said
    said = daemon.cli("forget", "--since", "2099-01-01", "--until", "2099-01-02").stdout
    assert said == "Erased 0 snapshots.\nThe history had nothing of that span.\n"
    assert daemon.snapshot_paths() == [before, after] and daemon.figure("history_snapshots") == 2
    await_history(daemon)
    daemon.stop()
    await_history(daemons("-e", "none"))


@pytest.mark.parametrize("lateness", [0.01, 0.6])
def test_forget_spares_the_window_before_an_interval_only_if_it_ended_on_time(daemons, lateness):
    daemon = daemons("-e", "none")
    time.sleep((lateness - time.time()) % 1)
    take_snapshots(daemon, 1)
    await_history(daemon)
    [path] = daemon.snapshot_paths()
    [start] = starts_in_history(daemon.state)
    end = datetime.datetime.fromisoformat(harness.Snapshot(path).root.get("end"))
    second = int(end.timestamp())

    daemon.configure("Interval=1s\n")
    daemon.cli("reload")
    daemon.cli("forget", "--since", f"@{second}", "--until", f"@{second + 1}")
    daemon.stop()
    stays = end.microsecond < 250_000
    assert path.exists() == stays
    assert (start in starts_in_history(daemon.state)) == stays or end.microsecond == 250_000


def test_forget_reaches_the_window_under_way_and_a_history_that_is_off(daemons, spawn, spin):
    daemon = daemons("-g", "fp", "-F", 199)
    secret = spawn(spin, 600)
    daemon.await_samples(20)
    take_snapshots(daemon, 1)
    await_history(daemon)
    daemon.configure("HistoryMaxSize=0\n")
    daemon.cli("reload")
    daemon.await_samples(20)
    secret.kill()
    secret.wait()

    daemon.cli("forget", "--since", "-1h", "--until", "now")
    assert daemon.snapshot_paths() == starts_in_history(daemon.state) == []
    daemon.stop()
    assert [harness.sequence_of(path) for path in daemon.snapshot_paths()] == [3]


@pytest.mark.parametrize("words", [[], ["--since", "-1h"], ["--until", "now"],
                                   ["--since", "-1h", "--until", "-2h"],
                                   ["--since", "-1h", "--until", "now", "--comm", "sshd"]])
def test_forget_takes_nothing_but_a_whole_span(work, words):
    harness.perfsnap("--socket", work / "absent", "forget", *words, status=2)
