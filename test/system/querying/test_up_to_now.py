"""With no file named, a question reaches into the window under way."""

import json
import subprocess

import pytest

import harness


def report(daemon, *words):
    result = daemon.cli("report", "--json", "--idle", *words, status=None)
    return result.returncode == 0 and json.loads(result.stdout)


def with_samples(daemon, *words):
    def attempt():
        answer = report(daemon, *words)
        return answer and answer["total"]["samples"] > 0 and answer

    return harness.wait_until(attempt, "samples in the window under way")


def test_the_last_seconds_are_read_without_ending_their_window(daemons, work, busy):
    daemon = daemons()
    coverage = with_samples(daemon, "--since", "-20s")["coverage"]
    assert (coverage["under_way"], coverage["files"]) == (True, 0)
    daemon.cli("export", "-o", work / "now.xml")
    assert harness.Snapshot(work / "now.xml").total() >= coverage["samples"]
    assert daemon.snapshot_paths() == []
    assert json.loads(daemon.cli("snapshots", "--json").stdout)["snapshots"] == []


def test_a_window_counts_once_as_it_moves_on(daemons, busy):
    daemon = daemons("-g", "fp")
    with_samples(daemon)
    snapshots = [daemon.snapshot()]
    daemon.await_samples()
    daemon.cli("pause")
    snapshots.append(daemon.snapshot())
    harness.wait_until(lambda: len(daemon.snapshot_paths()) == 3, "the window before the pause")
    for by in ("symbol", "process"):
        answer = report(daemon, "--by", by)
        assert answer["coverage"]["overlap_seconds"] == 0
        assert answer["total"] == report(daemon, "--by", by, daemon.state / "snapshots")["total"]
        assert answer["total"]["samples"] >= sum(snapshot.total() for snapshot in snapshots) > 0


def test_import_leaves_the_daemons_history_alone(daemons):
    daemon = daemons()
    path = daemon.snapshot().path
    result = daemon.cli("import", "--history", daemon.state / "history", path, status=1)
    assert "the daemon's own history" in result.stderr


@pytest.mark.slow
def test_names_that_were_left_for_later_are_there_for_a_question(daemons, spawn):
    """The names in an old file are postponed once it has been mapped for 20 s."""
    script = """if True:
        import time
        time.sleep(24)
        until = time.process_time() + 1
        while time.process_time() < until:
            sum(number * number for number in range(10000))
        time.sleep(3)
        print(flush=True)
        time.sleep(600)"""
    daemon = daemons("--runtimes", "none")
    child = spawn("/usr/bin/python3", "-c", script, stdout=subprocess.PIPE)
    child.stdout.readline()
    answer = report(daemon, "--since", "-15s", "--pid", child.pid)
    assert "_PyEval_EvalFrameDefault" in json.dumps(answer["rows"])
    assert "pending" not in json.dumps(answer["unnamed"])


def test_a_daemon_without_samples_yet_says_to_ask_again(daemons):
    assert "ask again in a few seconds" in daemons("-e", "none").cli("report", status=1).stderr
