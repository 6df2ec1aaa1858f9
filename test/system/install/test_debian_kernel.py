"""The installed service on Debian's own kernel, which refuses perf_event_open to all but admins."""

import json

import pytest

import harness
from testbed import DebianGuest

pytestmark = pytest.mark.guest

CAP_SYS_ADMIN = 1 << 21

SCRIPT = r"""
as_nobody="setpriv --reuid=nobody --regid=nogroup --clear-groups"
sysctls() { sysctl kernel.perf_event_paranoid kernel.perf_event_mlock_kb kernel.kptr_restrict; }
capabilities() { awk '/^CapPrm/ { print $2 }' "/proc/$(pidof -s perfsnapd)/status"; }
snapshot_has() {
    kill -CONT $! && sleep 1 && kill -STOP $! && perfsnap snapshot -o "out/$1.xml" &&
        perfsnap export --format folded --comm "$1" -o /tmp/folded "out/$1.xml" &&
        grep -q "$2" /tmp/folded
}

# sample NAME STACK COMMAND...: an emulated machine's speed is anyone's guess, so the command runs
# until a snapshot shows it. It is stopped while each is made, to leave the emulator to the daemon.
sample() {
    "${@:3}" &
    wait_until snapshot_has "$1" "$2"
    kill -KILL $!
}

# Another user's thread has been waiting for a lock since before the daemon started.
lock_shows() {
    sleep 1 && perfsnap snapshot -o "out/$1.xml" &&
        perfsnap report --wait lock --comm flock --cumulative --json "out/$1.xml" |
        grep -q libc_start
}
exec 9>/var/held
flock 9
$as_nobody flock /var/held true 9>&- &

echo CpuBudget=0 >/etc/perfsnap/perfsnap.conf  # an emulated machine would spend it at once
sysctls >out/sysctls-before
perfsnap doctor --json >out/doctor-stopped.json || true
systemctl start perfsnapd
sample spin 'main;hot' $as_nobody spin 9999
sample dd 'ksys_read.*;vfs_read' dd if=/dev/urandom of=/dev/null bs=64K
wait_until lock_shows waits-at-3
capabilities >out/capabilities-at-3
perfsnap doctor --json >out/doctor.json || true
$as_nobody perfsnap record -o /tmp/own.xml -- true 2>out/own-command || true
cat /sys/fs/cgroup/system.slice/perfsnapd.service/memory.max >out/memory-max
perfsnap stat -a -e sched:sched_process_exec -o out/tracepoint -- true

# Readings are costly in an emulator, so the daemon may leave out the one at a snapshot's end.
is_read_after() {
    sleep 1 && perfsnap snapshot && perfsnap resources --json --unit limited --since "@$1" |
        grep -q '"name": "/system.slice/limited.service"'
}
systemd-run --unit=limited -p CPUQuota=10% -p MemoryMax=32M -p IOAccounting=yes \
    -p OOMPolicy=continue sh -c 'dd if=/dev/nvme0n1 of=/dev/null bs=1M count=8 iflag=direct
        dd if=/dev/zero of=/dev/null bs=64M count=1; touch /tmp/limited; exec sleep 9999'
wait_until test -e /tmp/limited
cat /sys/fs/cgroup/system.slice/limited.service/cpu.stat >out/cpu.stat-before
wait_until is_read_after "$(date -d "1 second" +%s)"
perfsnap resources --json --unit limited >out/resources.json
cat /sys/fs/cgroup/system.slice/limited.service/cpu.stat >out/cpu.stat-after

echo 0 >/sys/devices/system/cpu/cpu1/online
echo 1 >/sys/devices/system/cpu/cpu1/online
cp spin /tmp/returned
sample returned ';hot' taskset -c 1 /tmp/returned 9999
sysctls >out/sysctls-after

sysctl kernel.perf_event_paranoid=2
systemctl restart perfsnapd
capabilities >out/capabilities-at-2
cp spin /tmp/at-2
sample at-2 ';hot' $as_nobody /tmp/at-2 9999
wait_until lock_shows waits-at-2

record_maze() {
    perfsnap record -g fp -F 99 -o "$1" -- ./maze 0.5 &&
        perfsnap export --format folded -o /tmp/folded "$1" &&
        grep -qE '(;wander){40}' /tmp/folded
}

systemctl stop perfsnapd
for limit in 40 300; do
    wait_until sysctl kernel.perf_event_max_stack=$limit
    wait_until record_maze out/max-stack-$limit.xml
done
"""


@pytest.fixture(scope="module")
def out(module_work, spin):
    flags = ("-O1", "-fno-omit-frame-pointer", "-DDEPTH=200")
    maze = harness.compile_program(module_work / "maze", "maze.c", flags=flags)
    return DebianGuest(module_work).run(SCRIPT, files=[spin, maze]).out


def stacks(out, program):
    """The names in each of a program's stacks, innermost first."""
    found = harness.Snapshot(out / f"{program}.xml").stacks(name=program)
    return [" ".join(frame.name for frame in stack.frames) for stack in found]


def cpu_seconds(cpu_stat):
    return int(dict(map(str.split, cpu_stat.read_text().splitlines()))["usage_usec"]) / 1e6


def findings(path):
    return {finding["check"]: finding for finding in json.loads(path.read_text())["findings"]}


def test_the_machine_is_left_at_level_3(out):
    assert "perf_event_paranoid = 3" in (out / "sysctls-before").read_text()
    assert (out / "sysctls-after").read_text() == (out / "sysctls-before").read_text()


def test_another_users_program_is_sampled_named_and_unwound(out):
    assert any("hot main" in stack for stack in stacks(out, "spin"))


def test_call_chains_are_cut_and_marked_at_the_kernels_limit_and_no_sooner(out):
    cut, whole = (harness.Snapshot(out / f"max-stack-{limit}.xml").stacks(name="maze")
                  for limit in (40, 300))
    assert {(len(stack.frames), stack.truncated) for stack in cut if len(stack.frames) >= 40} == {
        (40, True)}
    assert any(len(stack.frames) > 200 and "main" in [frame.name for frame in stack.frames]
               for stack in whole)


def test_the_kernel_is_named(out):
    assert any("vfs_read ksys_read" in stack for stack in stacks(out, "dd"))


def test_a_cpu_that_returns_is_noticed_from_inside_the_private_network(out):
    assert any("hot" in stack.split() for stack in stacks(out, "returned"))


def test_tracepoints_open_from_inside_the_sandbox(out):
    assert "sched_process_exec" in (out / "tracepoint").read_text()


def test_the_memory_limit_is_in_force(out):
    assert int((out / "memory-max").read_text()) == 1 << 30


def test_the_resources_of_a_unit_are_read_on_cgroup_v2(out):
    (row,) = json.loads((out / "resources.json").read_text())["rows"]
    before, after = (cpu_seconds(out / f"cpu.stat-{when}") for when in ("before", "after"))
    assert row["name"] == "/system.slice/limited.service"
    assert (row["cpu_limit_cores"], row["memory_limit_bytes"]) == (0.1, 32 << 20)
    assert before - 0.01 <= row["cpu_seconds"] <= after + 0.01  # the unit may still be running
    assert row["throttled_seconds"] > 0 and row["cpu_pressure_percent"] > 0
    assert row["oom_kills"] == 1
    assert row["read_bytes"] >= 8 << 20


def test_sys_admin_is_kept_only_where_it_is_needed(out):
    assert int((out / "capabilities-at-3").read_text(), 16) & CAP_SYS_ADMIN
    assert not int((out / "capabilities-at-2").read_text(), 16) & CAP_SYS_ADMIN
    assert any("hot" in stack.split() for stack in stacks(out, "at-2"))


@pytest.mark.parametrize("level", [3, 2])
def test_a_wait_has_its_file_and_both_halves_of_its_stack(out, level):
    waits = harness.Snapshot(out / f"waits-at-{level}.xml").waits(name="flock")
    assert {(wait.kind, wait.on) for wait in waits} == {("lock", "/var/held")}
    whole = [" ".join(frame.name for frame in wait.frames) for wait in waits if not wait.truncated]
    assert any("sys_flock" in stack and "libc_start" in stack for stack in whole)


def test_an_ordinary_user_is_told_which_sysctl_is_in_the_way(out):
    assert "perf_event_paranoid" in (out / "own-command").read_text()


def test_doctor_says_how_to_start_the_service_and_finds_it_well_equipped(out):
    stopped = findings(out / "doctor-stopped.json")["service"]
    assert (stopped["level"], stopped["command"]) == ("problem", "systemctl enable --now perfsnapd")
    running = findings(out / "doctor.json")
    for check in "kernel", "kptr_restrict", "capabilities", "open_files", "waiting", "snapshots":
        assert running[check]["level"] == "ok", running[check]
    assert running["perf_event_paranoid"]["command"] == "sysctl kernel.perf_event_paranoid=2"
