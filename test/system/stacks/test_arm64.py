"""The same cases on arm64, on a processor that signs return addresses."""

import pytest

import harness
from stacks import frames
from testbed import Arm64Guest

CASES = " ".join(frames.CASES)
FLAGS = ["-O2", "-g", "-fomit-frame-pointer", "-mbranch-protection=standard"]


def boot(work):
    guest = Arm64Guest(work, cpus=1, cpu="max,pauth-impdef=on", icount=False)
    return guest, guest.compile_program(work / "frames", "frames.c", flags=FLAGS)


@pytest.mark.guest
def test_sampled_stacks(work):
    guest, program = boot(work)
    result = guest.run(
        f"""
        grep -q paca /proc/cpuinfo
        perfsnap record -F 499 -o out/frames.xml -- sh -c "frames 0.2 {CASES}; exec frames 0.5 {CASES}"
        """,
        files=[program],
    )
    # An emulated symbolizer is too slow for the first run's samples to wait for.
    snapshot = harness.Snapshot(result.out / "frames.xml")
    last = max(snapshot.processes(name="frames"), key=lambda process: process.get("started"))
    frames.assert_every_case_reaches_its_root(snapshot.stacks(started=last.get("started")))


@pytest.mark.guest
@pytest.mark.slow
def test_every_instruction(work):
    guest, program = boot(work)
    result = guest.run(
        f"unwind-stepper ./frames 0 {CASES}",
        files=[program, guest.build / "test/daemon/unwind/unwind-stepper"],
    )
    assert result.stdout.startswith("exact="), result.stdout
    assert result.stdout.split()[1:] == ["short=0", "wrong=0"]
