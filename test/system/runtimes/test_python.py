"""CPython's frames, against what Python itself says of them."""

import collections
import functools
import json
import os
import pathlib
import shutil
import subprocess
import time
import types

import pytest

import harness

PROGRAMS = pathlib.Path(__file__).resolve().parent / "programs"
READER = harness.BUILD / "test/symbolizer/runtimes/read-runtime"
IMAGES = sorted(harness.ROOT.glob("test/fuzz/corpus/runtime/python-*"))
DEBIAN = "/usr/bin/python3"
OTHERS = [*(f"python=3.{minor}" for minor in (9, 10, 12, 13, 14, 15)),
          *(f"python-freethreading=3.{minor}" for minor in (13, 14))]


def install(folder, package):
    if not shutil.which("micromamba"):
        pytest.skip(f"micromamba is needed to install {package} from conda-forge")
    harness.run("micromamba", "create", "-y", "-p", folder / package, "-c", "conda-forge", package,
                timeout=None)
    return folder / package / "bin/python3"


@pytest.fixture(scope="module",
                params=["debian", *(pytest.param(name, marks=pytest.mark.slow) for name in OTHERS)])
def python(request, module_work):
    return DEBIAN if request.param == "debian" else install(module_work, request.param)


def script_of(stack):
    return [frame for frame in stack.frames if frame.module == "[python]"]


def names_of(frames):
    return [frame.name for frame in frames]


def line_of(frame):
    return int(frame.location.get("line", 0))


def record(work, *command):
    harness.perfsnap("record", "-F", 999, "-o", work / "profile.xml", "--", *command)
    return harness.Snapshot(work / "profile.xml").stacks()


def samples_by(stacks, key):
    samples = collections.Counter()
    for stack in stacks:
        samples[key(stack)] += stack.samples
    return samples


def through(stacks, name):
    return [stack for stack in stacks if name in names_of(script_of(stack))]


@functools.cache
def qualified_names(path):
    """By this Python's compiler, as 3.9 and 3.10 cannot say them."""
    codes = [compile(pathlib.Path(path).read_text(), path, "exec")]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    return {(code.co_name, code.co_firstlineno): code.co_qualname for code in codes}


def expected_of(name, file, line, first_line):
    if os.path.exists(file):
        name = qualified_names(file)[name, first_line]
    return name, os.fsencode(file).decode(errors="backslashreplace"), line, first_line


def await_waits(daemon, pid, condition):
    """The waits of the first snapshot that meets the condition, or else of the last one."""
    for attempt in range(1, 25):
        time.sleep(0.1 * attempt)
        if condition(waits := daemon.snapshot().waits(pid=pid)):
            break
    return waits


def test_a_forked_workers_threads_have_pythons_own_stacks(python, daemons, spawn):
    child = spawn(python, PROGRAMS / "parked.py", "fork", stdout=subprocess.PIPE)
    said = json.loads(child.stdout.readline())
    expected = {tuple(expected_of(*frame) for frame in stack) for stack in said["stacks"]}
    daemon = daemons("--waiting-frequency", 50, "--include", f"program:{os.path.realpath(python)}")

    def missing(waits):
        return expected - {
            tuple((frame.name, frame.symbol.get("file"), line_of(frame),
                   int(frame.symbol.get("line", 0))) for frame in script_of(wait))
            for wait in waits if not wait.truncated}

    assert not missing(await_waits(daemon, said["pid"], lambda waits: not missing(waits)))


def test_a_waiting_thread_shows_its_line(python, daemons, spawn):
    daemon = daemons("--waiting-frequency", 50, "--include", f"program:{os.path.realpath(python)}")
    child = spawn(python, PROGRAMS / "waits.py", stdin=subprocess.PIPE)
    source = (PROGRAMS / "waits.py").read_text().splitlines()
    expected = {("for_lock", "lock.acquire()", "lock"), ("for_socket", "ours.recv(1)", "network"),
                ("for_gil", "time.sleep(0.001)", "lock")}
    if "freethreading" in str(python):
        expected = {wait for wait in expected if wait[0] != "for_gil"}

    def seen(waits):
        return {(frame.name, source[line_of(frame) - 1].strip(), wait.kind)
                for wait in waits for frame in script_of(wait)[:1] if frame.name.startswith("for_")}

    assert expected <= seen(await_waits(daemon, child.pid, lambda waits: expected <= seen(waits)))


@pytest.fixture(scope="module")
def working(python, module_work):
    return record(module_work, python, PROGRAMS / "working.py", 0.5, "through_c", "without_gil",
                  "recompiles")


def test_c_code_stands_between_its_python_caller_and_callee(working):
    def order(stack):
        return tuple(name for name in names_of(stack.frames)
                     if name in ("compare", "bsearch", "through_c", "repeat"))

    orders = samples_by(through(working, "compare"), order)
    assert orders["compare", "bsearch", "through_c", "repeat"] > 0.9 * orders.total() > 0


def test_a_thread_without_the_gil_has_its_own_frames(working):
    stacks = [stack for stack in working if "deflate" in names_of(stack.frames)]
    places = samples_by(stacks, lambda stack: tuple(names_of(script_of(stack)[:3])))
    assert places["without_gil", "repeat", "Thread.run"] > 0.9 * places.total() > 0


def test_a_function_never_gets_the_name_of_the_next_at_its_address(working):
    for name in ("tick", "tock"):
        stacks = through(through(working, "spin"), name)
        assert stacks
        for stack in stacks:
            frame = script_of(stack)[1]
            assert (frame.name, frame.symbol.get("file", "")) in [
                (f"{name}_code", f"<{name}>"), ("[unknown]", "")]


@pytest.mark.slow
def test_a_perf_map_gives_no_function_twice(work):
    stacks = record(work, install(work, "python=3.13"), "-X", "perf", PROGRAMS / "working.py", 0.5,
                    "through_c")
    for pid in {stack.process.get("pid") for stack in stacks}:
        pathlib.Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    callers = samples_by(through(stacks, "spin"), lambda stack: tuple(
        frame.name for frame in stack.frames if frame.module in ("[python]", "[jit]"))[:4])
    assert callers["spin", "compare", "through_c", "repeat"] > 0.95 * callers.total() > 0


@pytest.mark.parametrize("image", IMAGES, ids=lambda path: path.name)
def test_each_versions_recorded_process_is_read(image):
    assert harness.run(READER, "--replay", image).stdout.splitlines() == [
        "thread", "Größe.__init__\t<string>\t4\t3\tentry", "make\t<string>\t6\t5\tentry",
        "<module>\t<string>\t7\t1\tentry"]


@pytest.mark.parametrize("version, reason", [
    (None, "older than 3.9"), (0x031000f0, "Python 3.16 is not among the known versions"),
    (0x030e00b1, "an alpha or a beta"), (0x030c00f0, "objects of an unknown layout")])
def test_an_unknown_build_is_refused_with_a_reason(version, reason, work, spawn):
    source = work / "fake.c"
    source.write_text("#include <stdio.h>\nvoid _PyEval_EvalFrameDefault(void) {}\n"
                      + (f"const long Py_Version = {version};\n" if version else "")
                      + 'int main(void) { fputs("\\n", stderr); return getchar(); }')
    child = spawn(harness.compile_program(work / "fake", source, flags=["-rdynamic"]),
                  stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    child.stderr.readline()
    assert reason in harness.run(READER, child.pid, status=1).stderr
