"""The walk is the true stack at every instruction, from ld.so's first to exit's last."""

import platform

import pytest

import harness
from stacks import frames

STEPPER = harness.BUILD / "test/daemon/unwind/unwind-stepper"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="atomics cannot be stepped on arm64")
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
    *differences, summary = harness.run(STEPPER, program, 0, *frames.CASES).stdout.splitlines()
    steps = {key: int(value) for key, value in (word.split("=") for word in summary.split())}
    assert differences == []
    assert steps["exact"] > 10000 and steps["short"] == steps["wrong"] == 0
