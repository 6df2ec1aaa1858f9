"""Stacks of real programs, from real samples."""

import re

import pytest

import harness
from stacks import frames

OPTIMIZED = ["-O2", "-g"]


def record(work, *command, flags=()):
    path = work / "profile.xml"
    harness.perfsnap("record", "-F", 1999, *flags, "-o", path, "--", *command, cwd=work)
    return harness.Snapshot(path).stacks()


def names(stack):
    return [frame.name for frame in stack.frames]


@pytest.fixture
def program(work):
    return harness.compile_program(work / "frames", "frames.c", flags=OPTIMIZED)


def test_hard_frames_reach_their_root(work, program):
    """The cases take turns, so that a ring that overflows for a moment costs none of them all."""
    frames.assert_every_case_reaches_its_root(record(work, program, 0.05, *4 * frames.CASES))


def test_a_stack_that_leaves_the_copy_is_marked(work, program):
    stacks = record(work, program, 0.1, *frames.CUT_SHORT)
    frames.assert_no_frame_is_invented(stacks)
    in_leaf = [stack for stack in stacks if names(stack)[0] == "leaf"]
    assert all(stack.truncated for stack in in_leaf)
    assert {tuple(frames.own_functions(stack)) for stack in in_leaf} == {
        ("leaf", "huge"),
        ("leaf", "handler"),
    }


def test_the_stack_size_sets_how_deep_stacks_go(daemons, program, spawn):
    daemon = daemons("-F", 499, "--stack-size", "2K", "--include", f"program:{program}")
    child = spawn(program, harness.PATIENCE_S, "recursion")

    def unwound():
        stacks = daemon.snapshot().stacks(pid=child.pid)
        return [stack for stack in stacks if names(stack)[:4] == ["leaf", *3 * ["descend"]]]

    for stack in harness.wait_until(unwound, "the first rules"):
        assert stack.truncated and 120 <= names(stack).count("descend") <= 2048 // 16


def test_short_lived_programs_get_whole_stacks(work, program):
    loop = f"for i in $(seq 100); do {program} 0.003 callback; done"
    stacks = [
        stack for stack in record(work, "sh", "-c", loop) if stack.process.get("name") == "frames"
    ]
    frames.assert_no_frame_is_invented(stacks)
    frames.assert_whole(stacks, lambda stack: "compare" in names(stack), "the program")
    frames.assert_whole(stacks, lambda stack: "_dl_start" in names(stack), "ld.so")


def test_code_without_information_is_unwound_by_its_instructions(work):
    flags = ["-O2", "-fno-asynchronous-unwind-tables"]
    program = harness.compile_program(work / "frames", "frames.c", flags=flags)
    stacks = record(work, program, 0.1, "recursion", "realigned")
    frames.assert_no_frame_is_invented(stacks)
    frames.assert_whole(stacks, lambda stack: names(stack).count("descend") == 300, "recursion")
    frames.assert_whole(stacks, lambda stack: "variable" in names(stack), "a realigned frame")


@pytest.mark.unsanitized
def test_a_debug_file_gives_the_missing_information(work):
    flags = [*OPTIMIZED, "-fno-asynchronous-unwind-tables"]
    program = harness.compile_program(work / "frames", "frames.c", flags=flags)
    harness.run("objcopy", "--only-keep-debug", program, work / "frames.debug")
    harness.run("objcopy", "--strip-all", f"--add-gnu-debuglink={work}/frames.debug", program)
    stacks = record(work, program, 0.1, "callback")
    frames.assert_whole(stacks, lambda stack: "compare" in names(stack), ".debug_frame")


@pytest.mark.unsanitized
def test_openssl_assembly(work):
    stacks = record(work, "openssl", "speed", "-seconds", 1, "rsa3072")
    frames.assert_whole(stacks, lambda stack: "libcrypto" in stack.frames[0].module, "RSA")


@pytest.mark.unsanitized
def test_stripped_go_keeps_the_caller_of_a_frameless_leaf(work):
    source = harness.PROGRAMS / "stacks.go"
    harness.run("go", "build", "-ldflags=-s -w", "-o", work / "stacks", source)
    stacks = [stack for stack in record(work, work / "stacks") if names(stack)[0] == "main.leaf"]
    assert {(*names(stack), stack.truncated) for stack in stacks} == {
        ("main.leaf", "main.middle", "main.main", "runtime.main", "runtime.goexit", False)
    }


@pytest.mark.unsanitized
def test_stacks_pass_through_jit_code_and_builtins(work):
    script = """
        function compare(a, b) { let x = a; for (let i = 0; i < 500; i++) x ^= i * b; return x; }
        function outer() { return Array.from({length: 200}, (_, i) => i).sort(compare); }
        while (process.cpuUsage().user < 6e5) outer();
    """
    stacks = record(work, "node", "-e", script)
    frames.assert_whole(stacks, lambda stack: "/" not in stack.frames[0].module, "JIT code")


def locations_by_eu_stack(pid):
    """Pairs of a build ID and an ELF address inside the call, for all frames but the first."""
    text = harness.run("eu-stack", "--build-id", "--quiet", "-n", 0, "-p", pid).stdout
    found = re.findall(r"#\d+ +0x(\w+)\n +\[(\w+)\]@0x(\w+)\+0x(\w+)", text)
    fixed = harness.run("readelf", "-h", f"/proc/{pid}/exe").stdout.count("EXEC (")
    return [
        (build_id, int(offset, 16) + (int(base, 16) if fixed and len(base) < 8 else 0))
        for _, build_id, base, offset in found[1:]
    ]


@pytest.mark.unsanitized
def test_eu_stack_finds_the_same_frames(work, spawn):
    """The loop in sum() calls only iterators, so the frames from the interpreter's on are fixed."""
    script = """if True:
        import itertools, json, pathlib, re
        def spin(_):
            pathlib.Path("ready").touch()
            sum(itertools.repeat(0))
        json.dumps([[object()]], default=lambda _: re.sub(".", lambda _: min([1], key=spin), "x"))
    """
    child = spawn("/usr/bin/python3", "-c", script, cwd=work)
    harness.wait_until((work / "ready").exists)
    path = work / "profile.xml"
    harness.perfsnap("record", "-p", child.pid, "-d", "1s", "--runtimes", "none", "-o", path)
    hottest = max(harness.Snapshot(path).stacks(), key=lambda stack: stack.samples)
    ours = [
        (frame.symbol.get("buildId"), int(frame.symbol.get("address"), 16) + offset)
        for frame in hottest.frames[1:]
        for offset in [int(frame.location.get("offset"))]
    ]
    theirs = locations_by_eu_stack(child.pid)
    shared = min(len(ours), len(theirs)) - 1
    assert shared > 25 and abs(len(ours) - len(theirs)) <= 1 and not hottest.truncated
    assert ours[-shared:] == theirs[-shared:]
