"""The walk is the true stack at every instruction, from ld.so's first to exit's last."""

import platform

import pytest

import harness
from stacks import frames

STEPPER = harness.BUILD / "test/daemon/stacks/unwind-stepper"


def assert_no_step_is_wrong(program):
    *differences, summary = harness.run(STEPPER, program, 0, *frames.CASES).stdout.splitlines()
    steps = {key: int(value) for key, value in (word.split("=") for word in summary.split())}
    assert steps["exact"] > 10000 and steps["short"] < 20 and steps["wrong"] == 0, differences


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
    assert_no_step_is_wrong(program)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the filler is x86's")
@pytest.mark.unsanitized
@pytest.mark.parametrize("flags", ["-fno-omit-frame-pointer", "-fomit-frame-pointer -DFRAMELESS"])
def test_v8_amid_code_without_tables(work, flags):
    """As in Chromium. Frame pointers are relied on only if the file's functions do keep them."""
    flags = ["-O2", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", *flags.split()]
    assert_no_step_is_wrong(harness.compile_program(
        work / "frames", "frames.c", "v8-filler.S", flags=flags, compiler="clang"
    ))
