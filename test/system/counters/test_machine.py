"""Events and CPUs as the machine has them. Other machines are made by mounts over sysfs."""

import json
import pathlib

import pytest

import harness
from harness import mounted

CPU_FOLDER = "/sys/devices/system/cpu"
SIX_EVENTS = ["-e", "cpu-clock,task-clock,cs,faults,minor-faults,migrations"]


def events(run, *words):
    listed = json.loads(run("events", "--json", *words).stdout)
    return {row["name"]: row for row in listed["events"]}


def write_tree(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")


@pytest.fixture
def spin_on(spin):
    return lambda cpu: harness.run("taskset", "-c", cpu, spin, 0.1)


def cpus_of(snapshot, spin, event=0):
    counts = snapshot.root.iterfind(f".//Process[@exe='{spin}']/SampleInfo/Count")
    return {int(count.get("cpu")) for count in counts if count.get("event") == str(event)}


def test_events_are_searched_and_really_tried():
    found = events(harness.perfsnap, "FAULT")
    assert found["page-faults"]["opens"] and "cpu-clock" not in found
    assert "major-faults" in events(harness.perfsnap, "waited for I/O")

    perf_counts = "<not" not in harness.run("perf", "stat", "-e", "cycles", "true").stderr
    assert events(harness.perfsnap, "cycles")["cycles"]["opens"] == perf_counts
    assert ("cycles" in events(harness.perfsnap, "--usable")) == perf_counts
    assert "no event has" in harness.perfsnap("events", "no-such-thing").stderr


def test_without_a_pmu_cycles_are_refused_and_not_replaced(work):
    if events(harness.perfsnap, "cycles")["cycles"]["opens"]:
        pytest.skip("this machine has a PMU")
    for verb in (["record", "-o", work / "r.xml"], ["stat"]):
        refusal = harness.perfsnap(*verb, "-e", "cycles", "--", "true", status=1).stderr
        assert "no hardware counters" in refusal and "try -e cpu-clock" in refusal
    assert not (work / "r.xml").exists()


def test_an_event_from_sysfs_counts_but_cannot_be_sampled(work):
    if not pathlib.Path("/sys/bus/event_source/devices/msr/events/tsc").exists():
        pytest.skip("this machine has no msr PMU")
    counted = harness.perfsnap("stat", "--json", "-e", "msr/tsc/,msr/event=0x0/", "true").stdout
    assert all(row["value"] > 0 for row in json.loads(counted)["counts"])
    words = ["record", "-e", "msr/tsc/", "-d", "1ms", "-o", work / "r.xml"]
    assert "counted, but not sampled" in harness.perfsnap(*words, status=1).stderr


def test_tracepoints_come_from_tracefs(daemons, work):
    daemon = daemons("-e", "none", wrapper=mounted("-t tracefs nodev /sys/kernel/tracing"))
    exits = "sched:sched_process_exit"
    assert events(daemon.cli, exits)[exits]["opens"] is True
    assert events(daemon.cli, "*:*")["sched:sched_switch"]["opens"] is None

    command = ["--", "sh", "-c", "/bin/true; /bin/true; /bin/true; :"]
    counted = json.loads(daemon.cli("stat", "--json", "-e", exits, *command).stdout)
    assert counted["counts"][0]["value"] == 4
    daemon.cli("record", "-e", exits, "-c", 1, "-o", work / "r.xml", *command)
    assert harness.Snapshot(work / "r.xml").total() == 4


def test_each_kind_of_core_is_served_by_its_own_pmu(daemons, work, spin, spin_on, cpus):
    """Both PMUs are the software one. Its code 0 is a clock, and code 8 never happens."""
    little = f"1-{cpus[-1]}"
    write_tree(work / "pmus", {
        "cpu_core/type": 1, "cpu_core/cpus": 0, "cpu_atom/type": 1, "cpu_atom/cpus": little,
        "cpu_core/events/both": "config=0", "cpu_atom/events/both": "config=1",
        "cpu_core/events/big": "config=0", "cpu_atom/events/big": "config=8",
        "cpu_atom/events/little": "config=0",
    })
    wrapper = mounted(f"--bind {work}/pmus /sys/bus/event_source/devices")
    daemon = daemons("-e", "both,big,little", "-F", 499, "-g", "none", "--separate-cpu",
                     wrapper=wrapper)
    spin_on(0)
    spin_on(1)
    snapshot = daemon.snapshot()
    assert [cpus_of(snapshot, spin, event) for event in range(3)] == [{0, 1}, {0}, {1}]

    moves = f"taskset -c 0 {spin} 0.05; taskset -c 1 {spin} 0.05"
    counted = daemon.cli("stat", "--json", "-e", "both,task-clock", "sh", "-c", moves).stdout
    both, clock = json.loads(counted)["counts"]
    assert both["value"] == pytest.approx(clock["value"], rel=0.1)
    assert both["running_ns"] == pytest.approx(both["enabled_ns"], rel=0.01)


def test_a_cpu_is_sampled_on_its_return_without_a_uevent(daemons, work, spin, spin_on, cpus):
    write_tree(work, {"online": 1, "possible": "0-299"})
    mounts = (f"--bind {work}/{name} {CPU_FOLDER}/{name}" for name in ("online", "possible"))
    daemon = daemons("-F", 499, "-g", "none", "--separate-cpu", wrapper=mounted(*mounts))
    for cpu in (0, 299):
        assert daemon.request(f"disable {cpu} 99")[0].startswith("ERR ENXIO")
        assert daemon.request(f"allocate event=cs cpu={cpu}")[0].startswith("ERR ENXIO")
    assert daemon.request("disable 300 0")[0].startswith("ERR EINVAL")
    spin_on(0)
    spin_on(1)
    assert cpus_of(daemon.snapshot(), spin) == {1}

    def rings():
        return pathlib.Path(f"/proc/{daemon.process.pid}/maps").read_text().count("[perf_event]")

    before = rings()
    (work / "online").write_text("0-1\n")
    harness.wait_until(lambda: rings() == 2 * before, "the rings of CPU 0")
    daemon.request("version")
    spin_on(0)
    assert cpus_of(daemon.snapshot(), spin) == {0}


def test_a_rate_above_the_kernels_limit_is_lowered_and_said(work):
    words = ["record", "-F", 999999, "-g", "none", "-o", work / "r.xml", "--", "true"]
    assert "perf_event_max_sample_rate" in harness.perfsnap(*words).stderr
    event = harness.Snapshot(work / "r.xml").root.find(".//Event")
    assert int(event.get("frequency")) <= 100000


def test_a_low_soft_limit_on_descriptors_is_raised(daemons, cpus):
    daemon = daemons(*SIX_EVENTS, wrapper=["prlimit", f"--nofile=24:{1024 + 16 * len(cpus)}"])
    assert len(daemon.snapshot().root.findall(".//Cpu")) == 6 * len(cpus)


def test_a_low_hard_limit_on_descriptors_is_named(work):
    words = ["record", *SIX_EVENTS, "-d", "1ms", "-o", work / "r.xml"]
    limited = ["prlimit", "--nofile=24", harness.BUILD / "perfsnap", "--socket", "/nonexistent"]
    assert "RLIMIT_NOFILE" in harness.run(*limited, *words, status=1).stderr


def test_rings_shrink_to_the_memory_that_may_be_locked(as_user, spin):
    """The kernel allows each user 516 KB a CPU beyond RLIMIT_MEMLOCK."""
    unlocked = {"wrapper": ["prlimit", "--memlock=0"]}
    as_user("record", "-o", "r.xml", "--", spin, 0.1, **unlocked)
    assert harness.Snapshot(as_user.home / "r.xml").own_samples()["hot"] > 0
    refusal = as_user("record", *SIX_EVENTS, "-o", "r.xml", "--", "true", status=1, **unlocked)
    assert "RLIMIT_MEMLOCK is 0" in refusal.stderr
