"""The daemon is stopped while the machine goes on."""

import harness


def test_lost_samples_are_counted_and_new_programs_get_names(daemons, spawn, spin):
    daemon = daemons("-F", 999)
    with harness.frozen(daemon.process):
        harness.flood_with_changes(spawn)
        child = spawn(spin, 1000)
        harness.wait_until(lambda: harness.cpu_seconds(child.pid) > 2.5)

    assert daemon.snapshot().total("lost") > 1000
    assert daemon.figure("lost_changes") > 0
    harness.wait_until(lambda: daemon.snapshot().own_samples(pid=child.pid, exe=spin)["hot"])
