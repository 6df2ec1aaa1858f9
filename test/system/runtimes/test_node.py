"""node's frames, against what V8 itself says of them."""

import json
import pathlib
import re
import shutil
import subprocess
import urllib.parse

import pytest

import harness

PROGRAMS = pathlib.Path(__file__).resolve().parent / "programs"
READER = harness.BUILD / "test" / "symbolizer" / "runtimes" / "read-runtime"
CASES = ["interpreted", "baseline", "turbofan", "loop", "unicode", "statics", "native", "awaits",
         "lines", "secret"]


def expected_of(stack):
    """A file is a path. The URL of `secret` is its source, which must not leave the process."""
    for name, file, line, first_line in stack:
        if file.startswith("file://"):
            file = urllib.parse.unquote(file.removeprefix("file://"))
        file = "data:" if file.startswith("data:") else file
        yield (name or f"(anonymous:{first_line})", file, line)


def stacks_of(pid):
    for thread in harness.run(READER, pid).stdout.split("thread\n"):
        rows = [line.split("\t") for line in thread.splitlines()]
        if rows:
            yield [(*row[:2], *map(int, row[2:3])) for row in rows]


def outside_node(stack):
    """V8's traces name node's own functions by what they were last assigned to."""
    return [frame[1:] if frame[1:] and frame[1].startswith("node:") else frame for frame in stack]


def check_parked(spawn, node, cases):
    child = spawn(node, "--allow-natives-syntax", PROGRAMS / "parked.js", *cases,
                  stdout=subprocess.PIPE)
    expected = [outside_node(expected_of(json.loads(child.stdout.readline()))) for _ in cases]

    def parked_stacks():
        stacks = list(stacks_of(child.pid))
        return [stack[0][0] for stack in stacks] == ["park"] * len(cases) and stacks

    stacks = harness.wait_until(parked_stacks, "the workers to park")
    assert sorted(map(outside_node, stacks), key=str) == sorted(expected, key=str)


def test_frames_of_every_tier_are_those_of_a_stack_trace(spawn):
    check_parked(spawn, "node", CASES)


def is_script(frame):
    return frame.module == "[node]"


def places(frames):
    """The names and lines in busy.js, inlined functions too, and the addon's functions."""
    for frame in frames:
        if frame.symbol.get("file", "").endswith("busy.js"):
            for inlined in frame.location.iter("Inlined"):
                yield f"{inlined.get('name')}:{inlined.get('line')}"
            yield f"{frame.name}:{frame.location.get('line', '')}"
        elif frame.module.endswith(".node"):
            yield frame.name


def check_busy(spawn, daemons, work, *node):
    addon = harness.compile_program(work / "addon.node", PROGRAMS / "addon.c",
                                    flags=["-O1", "-shared", "-fPIC", "-fomit-frame-pointer"])
    child = spawn(*node, PROGRAMS / "busy.js", addon, cwd=work)
    daemon = daemons("-F", 499, "--waiting-frequency", 49, "--include", "program:node")
    callers = r" calledBack:\d* calls_back serves:\d* \(anonymous:1\):\d*"
    unseen = {"mix:7 hot:13" + callers, "spins" + callers, r"rests:\d* \(anonymous:1\):\d*"}

    def has_all():
        snapshot = daemon.snapshot()
        for stack in snapshot.stacks(pid=child.pid) + snapshot.waits(pid=child.pid):
            seen = " ".join(places(stack.frames))
            if not stack.truncated:
                unseen.difference_update([each for each in unseen if re.fullmatch(each, seen)])
            if "hot:" in seen:
                assert seen.count("hot:") == 1
                assert not [frame for frame in stack.frames
                            if frame.module == "[jit]" and re.search(r"\bhot ", frame.name)]
        return not unseen

    try:
        harness.wait_until(has_all, "node's frames")
    finally:
        pathlib.Path(f"/tmp/perf-{child.pid}.map").unlink(missing_ok=True)
    assert daemon.stop() == 0


def test_one_stack_through_an_addon_and_beside_a_perf_map(spawn, daemons, work):
    check_busy(spawn, daemons, work, "node", "--perf-basic-prof")


def check_churn(spawn, daemons, node):
    child = spawn(node, "--expose-gc", "--stress-compaction", PROGRAMS / "churns.js")
    daemon = daemons("-F", 999, "--include", "program:node")
    numbers = set()

    def has_many():
        for stack in daemon.snapshot().stacks(pid=child.pid):
            frames = list(filter(is_script, stack.frames))
            for frame, caller in zip(frames, frames[1:]):
                if re.fullmatch(r"f\d+", frame.name) and caller.name.startswith("through"):
                    number = int(frame.name[1:])
                    assert caller.name == f"through{number % 3}"
                    assert frame.symbol.get("file") in (f"{number}.js", None)
                    assert frame.symbol.get("line") in (str(number), None)
                    if frame.symbol.get("file") and frame.symbol.get("line"):
                        numbers.add(number)
        return len(numbers) >= 30

    harness.wait_until(has_many, "the names of many functions")


@pytest.mark.slow
def test_functions_that_take_each_others_addresses_keep_their_names(spawn, daemons):
    check_churn(spawn, daemons, "node")


@pytest.mark.slow
@pytest.mark.parametrize("version", [18, 22, 24, 25, 26])
def test_other_versions(spawn, daemons, work, version):
    if not shutil.which("micromamba"):
        pytest.skip("micromamba is needed to install node from conda-forge")
    harness.run("micromamba", "create", "-y", "-p", work / "node", "-c", "conda-forge",
                f"nodejs={version}", timeout=None)
    node = work / "node" / "bin" / "node"
    # Maglev is new in 24, where it records no positions.
    check_parked(spawn, node, CASES + ["maglev"] * (version > 24))
    check_busy(spawn, daemons, work, node)
    check_churn(spawn, daemons, node)


@pytest.mark.parametrize("minor, tagged_size_log2, reason", [
    (9, 3, "V8 12.9 is not known"), (4, 2, "pointer compression"), (4, 3, "does not export v8dbg_"),
], ids=["version", "compressed", "constants"])
def test_other_builds_are_refused_with_a_reason(spawn, work, minor, tagged_size_log2, reason):
    (work / "node.c").write_text(
        f"#include <stdio.h>\nint v8dbg_off_fp_function = -16,"
        f" v8dbg_TaggedSizeLog2 = {tagged_size_log2},"
        f" _ZN2v88internal7Version6major_E = 12, _ZN2v88internal7Version6minor_E = {minor};\n"
        f'int main(void) {{ puts(""); fflush(stdout); return getchar(); }}\n')
    program = harness.compile_program(work / "node", work / "node.c", flags=["-rdynamic"])
    child = spawn(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    child.stdout.readline()
    assert reason in harness.run(READER, child.pid, status=1).stderr
