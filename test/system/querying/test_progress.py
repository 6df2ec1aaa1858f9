"""The line on a terminal that shows how long work is going, and leaves nothing behind."""

import os
import re
import signal
import subprocess
import time

import harness
from querying.documents import FIXTURE, write
from querying.screen import Screen

QUIET_S = 0.5  # for which work shows nothing

# With more, the thread that reports might read ahead, and wait on the pipe before it has spoken.
ONE_CPU = ["taskset", "-c", min(os.sched_getaffinity(0))]


def slow_selection(work):
    """A damaged file, whose message proves that reading has begun; a pipe; and one more file."""
    (work / "1.xml").write_text("<")
    os.mkfifo(work / "2.xml")
    write(work, {"f": 1}).rename(work / "3.xml")
    return [work / f"{number}.xml" for number in (1, 2, 3)]


def let_it_finish(work):
    time.sleep(QUIET_S)
    harness.run("cp", FIXTURE, work / "2.xml")


def test_a_long_read_counts_its_files_and_wipes_the_count(work, spawn):
    screen = Screen(spawn, "stderr", "report", *slow_selection(work), wrapper=ONE_CPU)
    screen.wait_for("skipped")
    let_it_finish(work)
    assert re.search(r"\rReading profiles: (1 of 3 \(33|2 of 3 \(66)%\) *\r", screen.finish(1))
    (line,) = screen.messages()
    assert line.startswith(f"perfsnap: skipped {work}/1.xml")


def test_a_pipe_gets_no_progress(work, spawn):
    words = [*ONE_CPU, harness.BUILD / "perfsnap", "report", *slow_selection(work)]
    child = spawn(*words, stderr=subprocess.PIPE, bufsize=0)
    assert b"skipped" in child.stderr.readline()
    let_it_finish(work)
    assert child.communicate(timeout=harness.PATIENCE_S)[1] == b""


def test_record_counts_samples_within_the_width_until_ctrl_c(work, spawn):
    idler = spawn("sleep", "infinity")
    idler.send_signal(signal.SIGSTOP)  # or its start might be sampled
    os.waitid(os.P_PID, idler.pid, os.WSTOPPED)
    screen = Screen(spawn, "stderr", "record", "-p", idler.pid, "-o", work / "a.xml", COLUMNS="50")
    screen.wait_for("writes the file")
    screen.process.send_signal(signal.SIGINT)
    drawn = re.findall(r"\r(recording: [^\r]*)", screen.finish())
    assert re.match(r"recording: \d+\.\d s, \d+ s", drawn[0])
    assert {len(line) for line in drawn} == {49}
    assert harness.Snapshot(work / "a.xml").total() == 0
    summary, warning = screen.messages()
    assert summary == f"perfsnap: wrote 0 samples to {work}/a.xml"
    assert "the recording is empty: the process may have only waited" in warning


def test_a_recorded_command_has_the_terminal_to_itself(work, spawn):
    screen = Screen(spawn, "stderr", "record", "-o", work / "a.xml", "--", "sleep", 2 * QUIET_S)
    assert "recording:" not in screen.finish()
    summary, *warnings = screen.messages()  # sleep may start and end between two samples
    assert summary.startswith("perfsnap: wrote ")
    assert all("the recording is empty" in warning for warning in warnings)
