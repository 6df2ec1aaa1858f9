"""The daemon is stopped while the machine goes on."""

import os
import signal
import time

import harness

THREADS = """
import threading
for _ in range(12000):
    thread = threading.Thread()
    thread.start()
    thread.join()
"""


def test_lost_samples_are_counted_and_programs_started_meanwhile_get_names(daemons, work, spawn):
    program = harness.compile_program(work / "spin", "spin.c")
    daemon = daemons("-F", 999)
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        # Each thread that comes and goes is two records, and fills the rings of changes too.
        for cpu in os.sched_getaffinity(0):
            harness.run("taskset", "-c", cpu, "/usr/bin/python3", "-c", THREADS)
        child = spawn(program, 1000)
        time.sleep(3)
    finally:
        daemon.process.send_signal(signal.SIGCONT)

    first = daemon.snapshot()
    assert first.total("lost") > 1000
    assert " lost_changes=0 " not in daemon.request("status")[-1]
    harness.wait_until(lambda: daemon.snapshot().own_samples(pid=child.pid, exe=program)["hot"])
