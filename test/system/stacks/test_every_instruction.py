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
