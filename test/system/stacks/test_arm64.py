"""The same cases on arm64, on a processor that signs return addresses."""

import pytest

import harness
from stacks import frames
from testbed import Arm64Guest

CASES = " ".join(frames.CASES)
FLAGS = ["-O2", "-g", "-fomit-frame-pointer", "-mbranch-protection=standard"]

pytestmark = [pytest.mark.guest, pytest.mark.slow]


@pytest.fixture
def guest(work):
    return Arm64Guest(work, cpus=1, cpu="max,pauth-impdef=on", icount=False)


@pytest.fixture
def program(work, guest):
    return guest.compile_program(work / "frames", "frames.c", flags=FLAGS)


def test_every_instruction(guest, program):
    stepper = guest.build / "test/daemon/stacks/unwind-stepper"
    result = guest.run(f"unwind-stepper ./frames 0 {CASES}", files=[program, stepper])
    frames.assert_every_step_is_exact(result.stdout)


def test_sampled_stacks(guest, program):
    result = guest.run(
        f"""
        grep -q paca /proc/cpuinfo
        twice="frames 0.2 {CASES}; exec frames 0.5 {CASES}"
        perfsnap record -F 499 -o out/frames.xml -- sh -c "$twice"

        # The same boot tries the BPF program on this architecture's registers and system calls.
        mkfifo /tmp/fifo
        for seconds in 1 4 16; do
            perfsnap record --waiting -o out/waits.xml -- \\
                sh -c "sleep $seconds >/tmp/fifo & dd if=/tmp/fifo"
            ! grep -q 'on="/tmp/fifo"' out/waits.xml || break
        done
        """,
        files=[program],
    )
    # An emulated symbolizer is too slow for the first run's samples to wait for.
    snapshot = harness.Snapshot(result.out / "frames.xml")
    shell = min(int(process.get("pid")) for process in snapshot.processes(name="frames"))
    frames.assert_every_case_reaches_its_root(snapshot.stacks(name="frames", pid=shell))

    waits = harness.Snapshot(result.out / "waits.xml").waits()
    assert any(wait.on == "/tmp/fifo" and len(wait.frames) > 3 for wait in waits)
