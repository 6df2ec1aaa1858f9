"""`perfsnap stat`, and recordings of one process."""

import json
import shutil
import signal
import subprocess

import pytest

import harness

PAGES = 2000


def counts_in(path):
    return {row["event"]: row for row in json.loads(path.read_text())["counts"]}


def test_a_commands_counts_agree_with_perf(work, faults_program):
    command = ["--", faults_program, PAGES]
    quiet = {"stdin": subprocess.DEVNULL}
    ours = harness.perfsnap("stat", "--json", "-o", work / "counts", *command, **quiet)
    assert ours.stdout == "ready\n"
    counts = counts_in(work / "counts")
    theirs = harness.run("perf", "stat", "-x,", "-e", "page-faults", *command, **quiet).stderr
    assert counts["page-faults"]["value"] == pytest.approx(int(theirs.split(",")[0]), rel=0.005)
    assert counts["page-faults"]["value"] >= 5 * PAGES
    assert counts["task-clock"]["unit"] == "nanoseconds" and not counts["task-clock"]["scaled"]
    assert counts["cycles"]["status"] in ("counted", "not supported")


def test_modifiers_part_user_space_from_the_kernel(work):
    read_into_fresh_pages = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=1"]
    events = "faults:u,faults:k,faults:uk"
    harness.perfsnap("stat", "-e", events, "--json", "-o", work / "counts", *read_into_fresh_pages)
    user, kernel, both = (row["value"] for row in counts_in(work / "counts").values())
    assert user > 0 and kernel > 0 and user + kernel == both


def test_cpus_and_intervals_add_up(cpus):
    words = ["-A", "-I", "50ms", "-d", "220ms", "-e", "cpu-clock", "-e", "cs", "--json"]
    report = json.loads(harness.perfsnap("stat", *words).stdout)
    for event in ("cpu-clock", "cs"):
        total, *each = (row for row in report["counts"] if row["event"] == event)
        assert [row["cpu"] for row in [total, *each]] == [None, *cpus]
        assert total["value"] == sum(row["value"] for row in each)
        spans = [row for span in report["intervals"] for row in span["counts"]]
        assert total["value"] == sum(
            row["value"] for row in spans if row["event"] == event and row["cpu"] is None
        )
    assert report["counts"][1]["value"] >= 0.99 * report["elapsed_ns"] >= 0.99 * 220e6


def test_an_interrupt_prints_the_totals(daemons, spawn):
    daemon = daemons("-e", "none")
    words = [harness.BUILD / "perfsnap", "--socket", daemon.socket, "stat", "-C", 0, "-I", "10ms"]
    stat = spawn(*words, stdout=subprocess.PIPE, text=True)
    assert stat.stdout.readline().startswith("From 0.000 to")
    stat.send_signal(signal.SIGINT)
    totals = stat.stdout.read().split("\nIn ")[1]
    assert stat.wait() == 0 and " ms  cpu-clock" in totals and " CPUs" in totals


@pytest.mark.parametrize(
    "words, status, said",
    [
        (["sh", "-c", "exit 7"], 7, ""),
        (["--", "/no/such/program"], 127, "cannot run"),
        (["-e", "task-clok", "true"], 1, "did you mean task-clock"),
        (["-C", "8000", "-d", "1ms"], 1, "no such CPU"),
        (["-p", "1", "true"], 2, "-p goes with none"),
        (["-A", "true"], 2, "add -a"),
        (["-I", "1ms"], 2, "too short"),
    ],
)
def test_exit_statuses(words, status, said):
    assert said in harness.perfsnap("stat", *words, status=status).stderr


def test_a_recording_of_a_process_has_every_thread_and_child(daemons, work, spawn, waiting_faults):
    daemon = daemons()
    child = waiting_faults(PAGES)
    words = ["record", "-e", "faults", "-c", 10, "-g", "none", "-p", child.pid]
    words += ["-o", work / "r.xml"]
    recorder = spawn(harness.BUILD / "perfsnap", "--socket", daemon.socket, *words)
    harness.wait_until(lambda: "state=running event=faults" in " ".join(daemon.request("counters")))
    child.communicate()
    assert recorder.wait() == 0
    recording = harness.Snapshot(work / "r.xml")
    assert recording.own_samples()["touch"] == pytest.approx(5 * PAGES / 10, rel=0.02)
    assert len({stack.thread.get("tid") for stack in recording.stacks()}) == 5


def test_an_ordinary_user_counts_and_records_their_own_command(daemons, as_user, faults_program):
    """The daemon refuses them, so a private one serves."""
    options = {"socket": daemons("-e", "none").socket, "stdin": subprocess.DEVNULL}
    command = ["--", shutil.copy(faults_program, as_user.home), PAGES]
    counted = as_user("stat", "-e", "faults", "--json", "-o", "counts", *command, **options)
    assert "only user space" in counted.stderr and "perf_event_paranoid" in counted.stderr
    faults = counts_in(as_user.home / "counts")["faults"]
    assert faults["user_only"] and faults["value"] >= 5 * PAGES

    recorded = as_user("record", "-e", "faults", "-c", 100, "-o", "r.xml", *command, **options)
    assert "only user space" in recorded.stderr
    recording = harness.Snapshot(as_user.home / "r.xml")
    assert recording.root.find(".//Event").get("name") == "faults:u"
    assert recording.own_samples()["touch"] > 0


@pytest.mark.parametrize(
    "words, said",
    [
        (["stat", "-a", "-d", "1ms"], "sysctl kernel.perf_event_paranoid=0"),
        (["record", "-a", "-d", "1ms", "-o", "r.xml"], "sysctl kernel.perf_event_paranoid=0"),
        (["stat", "-e", "cs:k", "true"], "sysctl kernel.perf_event_paranoid=1"),
        (["stat", "-p", "1", "-d", "1ms"], "belongs to another user"),
    ],
)
def test_an_ordinary_user_is_told_what_stands_in_the_way(as_user, words, said):
    assert said in as_user(*words, status=1).stderr
