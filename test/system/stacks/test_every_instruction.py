"""The walk is the true stack at every instruction, from ld.so's first to exit's last."""

import platform

import pytest

import harness
from stacks import frames

STEPPER = harness.BUILD / "test/daemon/stacks/unwind-stepper"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="test_arm64.py has its cases")
@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", ""),
        ("gcc", "-static"),
        pytest.param("clang", "-fuse-ld=lld -no-pie", marks=pytest.mark.unsanitized),
        pytest.param(
            "gcc", "-fuse-ld=mold -g -fno-asynchronous-unwind-tables", marks=pytest.mark.unsanitized
        ),
    ],
)
def test_every_instruction(work, compiler, flags):
    program = harness.compile_program(
        work / "frames", "frames.c", flags=["-O2", *flags.split()], compiler=compiler
    )
    frames.assert_every_step_is_exact(harness.run(STEPPER, program, 0, *frames.CASES).stdout)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 is followed from an entry")
@pytest.mark.unsanitized
@pytest.mark.parametrize("flags", ["-O2", "-Os -s -fno-asynchronous-unwind-tables"])
def test_musl_has_no_wrong_step(work, flags):
    """musl has no tables. The few instructions before an indirect tail call may stop the walk."""
    program = harness.compile_program(
        work / "frames", "frames.c", flags=["-static", *flags.split()], compiler="musl-gcc"
    )
    summary = harness.run(STEPPER, program, 0, *frames.CASES).stdout.splitlines()[-1]
    steps = {key: int(value) for key, value in (word.split("=") for word in summary.split())}
    assert steps["exact"] > 10000 and steps["short"] < 20 and steps["wrong"] == 0
