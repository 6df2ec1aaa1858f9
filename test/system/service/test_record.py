"""perfsnap record and top, through the daemon and without it."""

import os
import pty
import re
import select
import signal
import subprocess

import pytest

import harness
from service.users import USER, needs_root


def pids(snapshot):
    return {int(process.get("pid")) for process in snapshot.processes()}


def test_a_command_is_recorded_with_its_children_beside_the_always_on(daemons, work, spin, busy):
    daemon = daemons()
    script = f"{spin} 0.3; echo out; exit 7"
    result = daemon.cli("record", "-g", "-o", work / "a.xml", "--", "sh", "-c", script, status=7)
    assert result.stdout == "out\n"

    recorded = harness.Snapshot(work / "a.xml")
    assert f"wrote {recorded.total()} samples" in result.stderr
    assert 200 < recorded.own_samples(name="spin")["hot"] < 400
    assert busy.pid not in pids(recorded)
    assert not recorded.processes(name="perfsnap")
    assert recorded.root.find(".//SymbolData[@name='hot']/Bytes") is not None
    assert daemon.snapshot().path.name.endswith("-1.xml.gz")


def test_a_running_process_is_recorded_until_it_ends(daemons, work, spawn, spin):
    child = spawn(spin, 600)
    daemon = daemons("-e", "none")
    words = ("--socket", daemon.socket, "record", "-p", child.pid, "-o", work / "p.xml.gz")
    record = spawn(harness.BUILD / "perfsnap", *words)
    daemon.await_recording()
    enough_s = harness.cpu_seconds(child.pid) + 0.3
    harness.wait_until(lambda: harness.cpu_seconds(child.pid) >= enough_s)
    child.kill()
    assert record.wait(harness.PATIENCE_S) == 0
    recorded = harness.Snapshot(work / "p.xml.gz")
    assert pids(recorded) == {child.pid} and recorded.own_samples()["hot"] > 0


def test_without_a_daemon_a_private_one_records_the_machine(work, busy):
    harness.perfsnap("record", "-d", "500ms", "-F", 499, "-o", work / "all.xml")
    recorded = harness.Snapshot(work / "all.xml")
    assert recorded.root.find(".//Event").get("frequency") == "499" and recorded.total() > 100
    assert (work / "all.xml").stat().st_mode & 0o077 == 0


def test_the_duration_ends_a_command(work):
    harness.perfsnap("record", "-d", "100ms", "-o", work / "a.xml", "sleep", 600)
    harness.Snapshot(work / "a.xml")


def test_a_command_that_a_signal_ends_gives_the_shells_status(work):
    harness.perfsnap("record", "-o", work / "a.xml", "sh", "-c", "kill -9 $$", status=137)


@pytest.mark.parametrize(
    "words, exit_status, complaint",
    [
        ("-- /nonexistent", 127, "cannot run /nonexistent"),
        ("-e cpu-clok -- touch ran", 1, "EINVAL"),
        ("-o missing/a.xml -- touch ran", 1, "missing"),
        ("-p 2147483647", 1, "No such process"),
        ("-p 1 -a", 2, "either"),
        ("-F 9 -c 9", 2, "either"),
        ("-g lbr", 2, "none, fp or dwarf"),
        ("-d soon", 2, "not a span"),
    ],
)
def test_a_failure_runs_nothing_and_leaves_the_old_file(work, words, exit_status, complaint):
    (work / "a.xml").write_text("old")
    result = harness.perfsnap("record", "-o", "a.xml", *words.split(), status=exit_status, cwd=work)
    assert complaint in result.stderr
    assert os.listdir(work) == ["a.xml"] and (work / "a.xml").read_text() == "old"


def test_a_terminal_shows_progress_and_ctrl_c_writes_the_file(work, spawn, busy):
    ours, theirs = pty.openpty()
    words = (harness.BUILD / "perfsnap", "--socket", work / "none", "record", "-o", work / "a.xml")
    record = spawn("env", "TERM=xterm", *words, stderr=theirs)
    shown = b""
    while not re.search(rb"[1-9]\d* samples", shown):
        assert select.select([ours], [], [], harness.PATIENCE_S)[0], shown
        shown += os.read(ours, 4096)
    os.killpg(record.pid, signal.SIGINT)
    assert record.wait(harness.PATIENCE_S) == 0
    assert harness.Snapshot(work / "a.xml").total() > 0
    os.close(ours)
    os.close(theirs)


def test_a_daemon_that_ends_is_a_failure_and_no_hang(daemons, work, spawn):
    daemon = daemons("-e", "none")
    words = ("--socket", daemon.socket, "record", "-o", work / "a.xml")
    record = spawn(harness.BUILD / "perfsnap", *words, stderr=subprocess.PIPE, text=True)
    daemon.await_recording()
    assert daemon.stop() == 0
    assert "ECONNRESET" in record.communicate(timeout=harness.PATIENCE_S)[1]
    assert record.returncode == 1 and not (work / "a.xml").exists()


@needs_root
def test_an_ordinary_user_records_their_own_command_and_nothing_else(daemons, work, spin):
    daemon = daemons("-e", "none")
    perfsnap = (harness.copy_programs(work), "--socket", daemon.socket)
    home = work / "home"
    home.mkdir()
    os.chown(home, USER, USER)
    as_user = {"user": USER, "group": USER, "extra_groups": [], "cwd": home}

    machine = harness.run(*perfsnap, "record", "-a", "-d", 1, "-o", "a.xml", status=1, **as_user)
    assert "EPERM" in machine.stderr
    other = harness.run(*perfsnap, "record", "-p", os.getpid(), "-o", "a.xml", status=1, **as_user)
    assert "EACCES" in other.stderr

    own = harness.run(*perfsnap, "record", "-o", "a.xml", spin, 0.5, status=None, **as_user)
    if harness.paranoid_level() > 2:
        assert own.returncode == 1 and "perf_event_paranoid" in own.stderr
        return
    assert own.returncode == 0, own.stderr
    assert harness.Snapshot(home / "a.xml").own_samples()["hot"] > 100


@needs_root
def test_a_pid_from_another_namespace_is_not_taken_for_one_of_ours(daemons, work, spin):
    daemon = daemons("-e", "none")
    words = (harness.BUILD / "perfsnap", "--socket", daemon.socket, "record", "-o", work / "a.xml")
    harness.run("unshare", "--pid", "--fork", "--mount-proc", *words, spin, 0.2)
    assert harness.Snapshot(work / "a.xml").own_samples(name="spin")["hot"] > 100


def test_top_prints_views_in_a_pipe_and_cuts_no_window(daemons, spawn, spin):
    daemon = daemons()
    process = spawn(spin, 600)
    shown = daemon.cli("top", "-n", 2, "-d", "400ms", "-p", process.pid).stdout
    assert shown.count("cpu-clock by symbol") == 2 and re.search(r"\bhot\b", shown)
    assert daemon.status()["snapshots_written"] == 0
