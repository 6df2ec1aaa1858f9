"""Hardware counters and hotplug, on QEMU's emulated PMU. arm64_counters.sh makes what is read."""

import json
import pathlib

import pytest

import harness
from testbed import Arm64Guest

pytestmark = [pytest.mark.guest, pytest.mark.slow]


class Results:
    def __init__(self, out):
        self.out = out

    def text(self, name):
        return (self.out / name).read_text()

    def json(self, name):
        return json.loads(self.text(f"{name}.json"))

    def refusal(self, name):
        return self.text(f"{name}.refusal")

    def snapshot(self, name):
        return harness.Snapshot(self.out / f"{name}.xml")

    def cpus_with_hot(self, name):
        counts = self.snapshot(name).root.iterfind(".//SymbolData[@name='hot']/SampleInfo/Count")
        return {int(count.get("cpu")) for count in counts}


def run_in_guest(work, script, **options):
    guest = Arm64Guest(work, **options)
    programs = [guest.compile_program(work / name, f"{name}.c") for name in ("spin", "loops")]
    return Results(guest.run(script, files=programs).out)


@pytest.fixture(scope="module")
def a57(tmp_path_factory):
    script = pathlib.Path(__file__).with_name("arm64_counters.sh").read_text()
    work = tmp_path_factory.mktemp("a57")
    return run_in_guest(work, script, cpus=4, kernel_arguments="maxcpus=3")


def test_cpu_cycles_through_libpfm_give_a_symbolized_snapshot(a57):
    snapshot = a57.snapshot("cycles")
    assert snapshot.root.find(".//Event").get("name") == "CPU_CYCLES"
    assert {cpu.get("pmc") for cpu in snapshot.root.iter("Cpu")} == {"16"}
    assert snapshot.own_samples(name="spin").most_common(1)[0][0] == "hot"
    assert snapshot.root.find(".//SymbolData[@name='hot']").get("file").endswith("spin.c")
    assert a57.cpus_with_hot("cycles") == {0, 1, 2}


def test_hardware_counters_and_events_are_listed(a57):
    hardware = [row for row in a57.json("counters")["counters"] if row["class"] == "hardware"]
    expected = [(cpu, pmc) for cpu in range(3) for pmc in range(16, 23)]
    assert [(row["cpu"], row["pmc"]) for row in hardware] == expected
    assert (hardware[0]["state"], hardware[0]["event"]) == ("running", "CPU_CYCLES")

    events = {row["name"]: row for row in a57.json("events")["events"]}
    assert (events["CPU_CYCLES"]["source"], events["CPU_CYCLES"]["opens"]) == ("libpfm4", True)
    assert events["cycles"]["opens"] and events["node-loads"]["opens"] is False


def test_with_all_of_them_disabled_no_hardware_event_is_allocated(a57):
    assert "EBUSY: counter 16 on CPU 0 is sampling CPU_CYCLES" in a57.refusal("held")
    for name in ("disabled-system", "disabled-process", "disabled-record"):
        assert "EBUSY" in a57.refusal(name) and "all 7 hardware counters" in a57.refusal(name)
    assert a57.json("starved")["events"][0]["unsampled"] == "0-3"
    assert 0 in a57.cpus_with_hot("enabled-again")
    assert a57.snapshot("enabled-again").root.find(".//Cpu").get("pmc") == "20"


def test_an_offline_cpu_gives_enxio_and_is_sampled_on_its_return(a57):
    assert "ENXIO: CPU 3 is offline" in a57.refusal("offline-at-start")
    assert "ENXIO: CPU 1 is offline" in a57.refusal("offline")
    gap = a57.json("gap")
    assert gap["offline_cpus"] == [1]
    assert {row["cpu"] for row in gap["counters"] if row["pmc"] == 22} == {0, 2, 3}
    assert a57.cpus_with_hot("returned") == {1, 3}
    assert a57.cpus_with_hot("blinked") == {2}


def test_an_allocation_counts_on_after_its_cpu_returns(a57):
    clock, cycles = a57.json("across-hotplug")["intervals"][-2]["counts"]
    assert clock["value"] > 0 and cycles["value"] > 0


def test_multiplexed_counts_are_scaled_and_marked(a57):
    instructions, cycles = a57.json("alone")["counts"]
    assert not instructions["scaled"]
    assert instructions["ipc"] == pytest.approx(instructions["value"] / cycles["value"])
    for count in a57.json("multiplexed")["counts"]:
        assert count["scaled"] and count["raw_value"] < 0.93 * instructions["value"]
        assert count["value"] == pytest.approx(instructions["value"], rel=0.05)
    assert a57.text("multiplexed.txt").count("scaled from") == 7
    assert "instructions a cycle" in a57.text("defaults.txt")
    assert "EBUSY" in a57.refusal("eighth")


def test_a_rate_is_lowered_and_throttling_is_counted(a57):
    assert "from 4000 Hz to 500 Hz" in a57.text("lowered.txt")
    assert a57.snapshot("lowered").root.find(".//Event").get("frequency") == "500"
    assert a57.snapshot("throttled").total("throttled") > 0


def test_an_ordinary_user_is_told_of_debians_sysctl(a57):
    assert "kernel.perf_event_paranoid is 3" in a57.refusal("paranoid")
    assert "sysctl kernel.perf_event_paranoid=2" in a57.refusal("paranoid")


def test_a_processor_that_libpfm_does_not_know_has_generic_raw_and_sysfs_events(work):
    script = """
        perfsnap events --json cycles >out/events.json
        pmu=$(basename /sys/bus/event_source/devices/armv8*)
        perfsnap record -g none -c 1000000 -e "cycles,r11,$pmu/event=0x11/,$pmu/cpu_cycles/" \\
            -o out/all.xml -- spin 0.1
    """
    results = run_in_guest(work, script, cpu="max,pauth=off", cpus=1)
    assert "libpfm4" not in {row["source"] for row in results.json("events")["events"]}
    recording = results.snapshot("all")
    for event in range(4):
        assert "hot" in {stack.frames[0].name for stack in recording.stacks(event)}
