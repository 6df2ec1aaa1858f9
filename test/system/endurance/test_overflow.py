"""The daemon is stopped while the machine goes on."""

import os

import harness

# A thread that comes and goes is two records of 48 bytes or more, and a ring of changes holds
# 512 KB. The pauses let the daemons of other tests keep up.
THREADS = """
import threading, time
for _ in range(6000):
    threading.Thread().start()
    time.sleep(0.0002)
"""


def test_lost_samples_are_counted_and_new_programs_get_names(daemons, spawn, spin):
    daemon = daemons("-F", 999)
    with harness.frozen(daemon.process):
        floods = [spawn("taskset", "-c", cpu, "/usr/bin/python3", "-c", THREADS)
                  for cpu in os.sched_getaffinity(0)]
        assert {flood.wait() for flood in floods} == {0}
        child = spawn(spin, 1000)
        harness.wait_until(lambda: harness.cpu_seconds(child.pid) > 2.5)

    assert daemon.snapshot().total("lost") > 1000
    assert daemon.figure("lost_changes") > 0
    harness.wait_until(lambda: daemon.snapshot().own_samples(pid=child.pid, exe=spin)["hot"])
