"""The installed service on Debian's own kernel, which refuses perf_event_open to all but admins."""

import json
import tempfile

import pytest

import harness
from testbed import DebianGuest

pytestmark = pytest.mark.guest

CAP_SYS_ADMIN = 1 << 21

SCRIPT = r"""
as_nobody() { setpriv --reuid=nobody --regid=nogroup --clear-groups "$@"; }
sysctls() { sysctl kernel.perf_event_paranoid kernel.perf_event_mlock_kb kernel.kptr_restrict; }
capabilities() { awk '/^CapPrm/ { print $2 }' "/proc/$(pidof -s perfsnapd)/status"; }

sysctls >out/sysctls-before
perfsnap doctor --json >out/doctor-stopped.json || true
systemctl start perfsnapd
as_nobody spin 3
timeout 2 dd if=/dev/urandom of=/dev/null bs=64K || true
capabilities >out/capabilities-at-3
perfsnap doctor --json >out/doctor.json || true
as_nobody perfsnap record -o /tmp/own.xml -- true 2>out/own-command || true
cat /sys/fs/cgroup/system.slice/perfsnapd.service/memory.max >out/memory-max
perfsnap stat -a -e sched:sched_process_exec -- true >out/tracepoint 2>&1

echo 0 >/sys/devices/system/cpu/cpu1/online
echo 1 >/sys/devices/system/cpu/cpu1/online
cp spin /tmp/returned
taskset -c 1 /tmp/returned 3
systemctl stop perfsnapd
cp -r /var/lib/perfsnap/snapshots out/default
sysctls >out/sysctls-after

sysctl kernel.perf_event_paranoid=2
systemctl start perfsnapd
capabilities >out/capabilities-at-2
perfsnap record -a -o out/at-2.xml -- spin 0.3
"""


@pytest.fixture(scope="module")
def out():
    with tempfile.TemporaryDirectory(prefix="perfsnap-") as work:
        spin = harness.compile_program(f"{work}/spin", "spin.c")
        yield DebianGuest(work).run(SCRIPT, files=[spin]).out


@pytest.fixture(scope="module")
def stacks(out):
    """The stacks of a program, over the snapshots taken at the default settings."""
    snapshots = [harness.Snapshot(path) for path in (out / "default").glob("*.xml.gz")]
    return lambda name: [stack for snapshot in snapshots for stack in snapshot.stacks(name=name)]


def samples(stacks, condition):
    return sum(stack.samples for stack in stacks if condition([f.name for f in stack.frames]))


def findings(path):
    return {finding["check"]: finding for finding in json.loads(path.read_text())["findings"]}


def test_the_machine_is_left_at_level_3(out):
    assert "perf_event_paranoid = 3" in (out / "sysctls-before").read_text()
    assert (out / "sysctls-after").read_text() == (out / "sysctls-before").read_text()


def test_another_users_program_is_sampled_named_and_unwound(stacks):
    assert samples(stacks("spin"), lambda names: names[:2] == ["hot", "main"]) > 70


def test_the_kernel_is_named(stacks):
    assert samples(stacks("dd"), lambda names: "vfs_read" in names) > 10


def test_a_cpu_that_returns_is_noticed_from_inside_the_private_network(stacks):
    assert samples(stacks("returned"), lambda names: names[0] == "hot") > 50


def test_tracepoints_open_from_inside_the_sandbox(out):
    assert "sched_process_exec" in (out / "tracepoint").read_text()


def test_the_memory_limit_is_in_force(out):
    assert int((out / "memory-max").read_text()) == 1 << 30


def test_sys_admin_is_kept_only_where_it_is_needed(out):
    assert int((out / "capabilities-at-3").read_text(), 16) & CAP_SYS_ADMIN
    assert not int((out / "capabilities-at-2").read_text(), 16) & CAP_SYS_ADMIN
    assert harness.Snapshot(out / "at-2.xml").own_samples(name="spin")["hot"] > 50


def test_an_ordinary_user_is_told_which_sysctl_is_in_the_way(out):
    assert "perf_event_paranoid" in (out / "own-command").read_text()


def test_doctor_says_how_to_start_the_service_and_is_then_content(out):
    stopped = findings(out / "doctor-stopped.json")["service"]
    assert (stopped["level"], stopped["command"]) == ("problem", "systemctl enable --now perfsnapd")
    running = findings(out / "doctor.json")
    assert [finding for finding in running.values() if finding["level"] == "problem"] == []
    assert running["capabilities"]["level"] == "ok"
    assert running["perf_event_paranoid"]["command"] == "sysctl kernel.perf_event_paranoid=2"
