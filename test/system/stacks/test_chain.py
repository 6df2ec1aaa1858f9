"""Stacks that the kernel's chain of frame pointers continues, where the copy ends."""

import collections
import platform

import pytest

import harness

FRAME_POINTERS = ["-O2", "-fno-omit-frame-pointer"]
TABLES = pytest.mark.parametrize("tables", ["-g", "-fno-asynchronous-unwind-tables"])

pytestmark = [
    pytest.mark.unsanitized,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the programs are x86's"),
]


def record(work, *command):
    """Samples by their functions in the program, innermost first, and whether they are whole."""
    path = work / "profile.xml"
    harness.perfsnap("record", "-F", 999, "-o", path, "--", *command, cwd=work)
    samples = collections.Counter()
    for stack in harness.Snapshot(path).stacks():
        names = [frame.name for frame in stack.frames
                 if frame.module == str(command[0]) or frame.name == "[unknown]" == frame.module]
        samples[" ".join(names), not stack.truncated] += stack.samples
    return samples


def assert_nearly_all(samples, callee, expected, whole):
    """A sample in a prologue may stop sooner, but is then marked and has no other callers."""
    below = {key: count for key, count in samples.items() if key[0].startswith(callee)}
    for names, is_whole in below:
        assert (names, is_whole) == (expected, whole) or expected.startswith(names) and not is_whole
    assert samples[expected, whole] > 0.9 * sum(below.values()) > 10, samples


@TABLES
@pytest.mark.parametrize("case, callers", [
    ("descend", "large " + 40 * "descend " + "outer main"),
    ("signalled", "handler interrupted signalled outer main"),
    ("frameless", "large frameless"),
])
def test_the_chain_is_followed_while_functions_keep_frame_pointers(work, tables, case, callers):
    """Debian's libc keeps none, so the chain ends at main's caller at the latest."""
    flags = [*FRAME_POINTERS, "-fno-ipa-cp", tables]
    program = harness.compile_program(work / "chain", "chain.c", flags=flags)
    samples = record(work, program, case)
    expected = f"leaf work {callers}"
    if callers.endswith("main"):  # whole, if a sample happened to fall into main's first moments
        samples[expected, False] += samples.pop((f"{expected} _start", True), 0)
    assert_nearly_all(samples, "leaf", expected, False)


def test_the_callers_of_main_come_from_an_earlier_stack(work):
    program = harness.compile_program(work / "chain", "chain.c", flags=FRAME_POINTERS)
    samples = record(work, program, "shallow-first")
    assert_nearly_all(samples, "leaf", "leaf work large outer main _start", True)


@pytest.mark.parametrize("flag, above_large, whole", [
    ("-fno-omit-frame-pointer", " outer _start", True),
    ("-fomit-frame-pointer", "", False),
])
def test_a_32_bit_program(work, flag, above_large, whole):
    flags = ["-m32", "-O2", flag, "-fno-pie", "-nostdlib", "-static"]
    samples = record(work, harness.compile_program(work / "i386", "i386.c", flags=flags))
    assert_nearly_all(samples, "leaf small", "leaf small outer _start", True)
    assert_nearly_all(samples, "leaf large", "leaf large" + above_large, whole)


def test_go_is_followed_back_to_its_goroutine(work):
    harness.run("go", "build", "-o", work / "switches", harness.PROGRAMS / "switches.go")
    samples = record(work, work / "switches")
    for callee, switch, callers in [
        ("spin", "runtime.asmcgocall", "main.inC"),
        ("runtime.Stack.func1", "runtime.systemstack", "main.onSystemStack"),
    ]:
        above = collections.Counter()
        for (names, whole), count in samples.items():
            if callee in names.split():
                above[names.replace(".abi0", "").partition(switch)[2], whole] += count
        (names, whole), count = above.most_common(1)[0]
        assert whole and count > 0.9 * above.total() > 10, above
        assert names.endswith(f" {callers} main.main runtime.main runtime.goexit")
        # Before Go 1.21 these have no frame, and the chain lacks their caller.
        assert names.split()[0] in ("[unknown]", switch, "runtime.Stack")
