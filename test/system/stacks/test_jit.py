"""JIT code gives its true callers, whether or not it keeps a frame pointer, or a marked stack."""

import platform
import shutil

import pytest

import harness
from stacks import frames

pytestmark = [
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the code is x86-64's"),
    pytest.mark.unsanitized,
]


def record(work, *command, flags=()):
    path = work / "profile.xml"
    harness.perfsnap("record", "-F", 999, "-o", path, *flags, "--", *command, cwd=work)
    return harness.Snapshot(path).stacks()


def record_leaf(work, kind):
    flags = ["-O1", "-fno-omit-frame-pointer"]
    program = harness.compile_program(work / "generated", "generated.c", flags=flags)
    return [stack for stack in record(work, program, kind) if stack.frames[0].name == "leaf"]


@pytest.mark.parametrize("kind", ["trampoline", "saves-rbp"])
def test_code_without_a_frame_pointer_has_its_true_callers(work, kind):
    stacks = record_leaf(work, kind)
    frames.assert_whole(stacks, lambda stack: True, kind)
    for stack in stacks:
        callers = [frame.name for frame in stack.frames[2:5]]
        assert callers == ["inner", "outer", "main"][: len(callers)]


def test_code_that_is_not_understood_ends_the_stack(work):
    stacks = record_leaf(work, "opaque")
    assert sum(stack.samples for stack in stacks) > 100
    assert all(stack.truncated and len(stack.frames) <= 2 for stack in stacks)


@pytest.mark.parametrize("sign", "-+")
def test_java_skips_no_caller(work, sign):
    harness.run("javac", "-d", work, harness.PROGRAMS / "Chain.java")
    flags = [
        f"-XX:{sign}PreserveFramePointer",
        "-XX:CompileCommand=dontinline,Chain::*",
        "-XX:+UnlockDiagnosticVMOptions",
        "-XX:+DumpPerfMapAtExit",
    ]
    stacks = record(work, "java", *flags, "-cp", work, "Chain", flags=["--runtimes", "none"])
    stacks = [stack for stack in stacks if "Chain.leaf" in stack.frames[0].name]
    frames.assert_whole(stacks, lambda stack: True, "Java")
    for stack in stacks:
        in_java = [frame for frame in stack.frames if frame.module == "[jit]"]
        assert stack.truncated or len(in_java) == 5  # with main, and the stub that calls it
        for frame, method in zip(in_java, ["leaf", "inner", "outer", "main"]):
            assert "Chain." not in frame.name or f"Chain.{method}" in frame.name


def test_node_stays_whole_when_it_ends_before_its_code_is_read(daemons, work):
    program = work / "brief-node"
    program.symlink_to(shutil.which("node"))
    script = """
        function hot() { let x = 0; for (let i = 0; i < 1e7; i++) x = x * 3 + i | 0; return x; }
        while (process.cpuUsage().user < 2e5) hot();
    """
    daemon = daemons("-F", 499, "--include", f"program:{program.name}", "--runtimes", "none")
    for _ in range(3):
        harness.run(program, "-e", script)
    stacks = daemon.snapshot().stacks()
    frames.assert_whole(stacks, lambda stack: stack.frames[0].module == "[jit]", "JIT code")
