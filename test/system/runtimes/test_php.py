"""PHP's frames, against what PHP itself says of them."""

import collections
import json
import os
import pathlib
import re
import shutil
import subprocess

import pytest

import harness

PROGRAMS = pathlib.Path(__file__).resolve().parent / "programs"
READER = harness.BUILD / "test" / "symbolizer" / "runtimes" / "read-runtime"
FPM = next(pathlib.Path("/usr/sbin").glob("php-fpm*"), "php-fpm")

OPCACHE = ["-d", "zend_extension=opcache", "-d", "opcache.enable_cli=1", "-d",
           "opcache.file_update_protection=0"]
JIT = [*OPCACHE, "-d", "opcache.jit_buffer_size=8M", "-d", "opcache.jit=function"]


def expected_of(backtrace):
    """Names, files and lines. A backtrace has each function's name with its caller's place."""
    place = ("parked.php", 8)
    for call in [*backtrace, {"function": "include"}]:
        name = call["function"]
        if name in ("include", "eval"):
            name = f"{{main:{place[0]}}}"
        elif name.endswith("{closure}"):
            name = f"{{closure:{place[0]}:LINE}}"
        elif "class" in call and not name.startswith("{closure:"):
            name = call["class"].split("\0")[0] + "::" + name
        yield (name, *place)
        place = (os.path.basename(call.get("file", "")), call.get("line", 0))


def frames_of(pid):
    for line in harness.run(READER, pid).stdout.splitlines()[1:]:
        name, file, line, first_line, _ = line.split("\t")
        name = name.replace(f"{{closure:parked.php:{first_line}}}", "{closure:parked.php:LINE}")
        yield (name, os.path.basename(file), int(line))


def check_parked(spawn, *php):
    child = spawn(*php, PROGRAMS / "parked.php", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    for _ in range(6):
        expected = list(expected_of(json.loads(child.stdout.readline())))
        wchan = pathlib.Path(f"/proc/{child.pid}/wchan")
        harness.wait_until(lambda: "pipe" in wchan.read_text(), "PHP to read")
        assert list(frames_of(child.pid)) == [("fgets", "", 0), *expected]
        os.write(child.stdin.fileno(), b"\n")
        assert child.stdout.readline() == b"\n"
    assert child.wait() == 0


@pytest.mark.parametrize("flags", [[], OPCACHE, JIT], ids=["plain", "opcache", "jit"])
def test_frames_are_those_of_debug_backtrace(spawn, flags):
    check_parked(spawn, "php", "-n", *flags)


@pytest.mark.slow
def test_so_are_those_of_the_newest_version(spawn, work):
    if not shutil.which("micromamba"):
        pytest.skip("micromamba is needed to install PHP from conda-forge")
    harness.run("micromamba", "create", "-y", "-p", work / "php", "-c", "conda-forge", "php=8.5",
                timeout=None)
    for flags in ([], OPCACHE[2:], JIT[2:]):  # opcache is built in
        check_parked(spawn, work / "php" / "bin" / "php", "-n", *flags)


@pytest.mark.parametrize("variable, build_id, reason", [
    ("executor_globals_offset", "API20220829,TS", "thread-safe"),
    ("executor_globals", "API20210902,NTS", "8.2 to 8.5"),
    ("executor_globals", "API20220829,NTS,debug", "release build"),
], ids=["zts", "8.1", "debug"])
def test_other_builds_are_refused_with_a_reason(spawn, work, variable, build_id, reason):
    (work / "php.c").write_text(
        f'#include <stdio.h>\nlong {variable};\nvoid zend_vm_stack_init(void) {{}}\n'
        f'void execute_ex(void) {{}}\n'
        f'int main(void) {{ puts("{build_id}"); fflush(stdout); return getchar(); }}\n')
    program = harness.compile_program(work / "php", work / "php.c", flags=["-rdynamic"])
    child = spawn(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    child.stdout.readline()
    assert reason in harness.run(READER, child.pid, status=1).stderr


def script_frames(stack):
    return [frame for frame in stack.frames if frame.module == "[php]"]


def test_samples_and_waits_have_one_stack_with_lines(spawn, daemons):
    child = spawn("php", "-n", PROGRAMS / "busy.php")
    daemon = daemons("-F", 999, "--waiting-frequency", 49,
                     "--include", f"program:{os.path.realpath(shutil.which('php'))}")
    spinning, sleeping = [], []

    def has_both():
        snapshot = daemon.snapshot()
        spinning.extend(stack for stack in snapshot.stacks(pid=child.pid)
                        if len(script_frames(stack)) == 4 and stack.frames[0].name == "execute_ex")
        sleeping.extend(wait for wait in snapshot.waits(pid=child.pid)
                        if len(script_frames(wait)) == 3)
        return sleeping and sum(stack.samples for stack in spinning) >= 50

    harness.wait_until(has_both, "PHP's frames")
    usual = max(spinning, key=lambda stack: stack.samples)
    known = r"execute_ex|zend_call_function|zend_execute|__libc_start_main"
    assert [frame.name for frame in usual.frames
            if frame.module == "[php]" or re.fullmatch(known, frame.name)] == [
        "execute_ex", "{closure:busy.php:8}", "zend_call_function", "execute_ex", "array_map",
        "Cart::total", "{main:busy.php}", "zend_execute", "__libc_start_main"]

    # This line is only in a register, as nothing in the loop saves it.
    assert [frame.location.get("line") for frame in script_frames(usual)] == ["10", None, "8", "21"]
    assert [(frame.name, frame.location.get("line")) for frame in script_frames(sleeping[0])] == [
        ("usleep", None), ("rest", "17"), ("{main:busy.php}", "22")]


def test_requests_that_take_each_others_addresses_keep_their_names(spawn, daemons, work):
    """Without opcache, these pages differ only in their characters and their line."""
    pages = collections.deque([10, 11])
    for page in pages:
        (work / f"{page}.php").write_text(
            "<?php" + "\n" * (page - 1) + f"class C{page} {{ static function f{page}() "
            f"{{ for ($i = 0; $i < 3000000; $i++); }} }} C{page}::f{page}();")
    (work / "fpm.conf").write_text(
        f"error_log = {work}/fpm.log\n[www]\nlisten = {work}/fpm\npm = static\npm.max_children = 1")
    master = spawn(FPM, "-n", "-F", "-R", "-y", work / "fpm.conf")
    harness.wait_until((work / "fpm").exists, "FPM")
    daemon = daemons("-F", 999, "--include", f"program:{FPM}")
    names = set()

    def has_all():
        pages.rotate()  # the last one stays in memory
        for page in pages:
            harness.run("cgi-fcgi", "-bind", "-connect", work / "fpm", stdin=subprocess.DEVNULL,
                        env={"REQUEST_METHOD": "GET", "SCRIPT_FILENAME": f"{work}/{page}.php"})
        for stack in daemon.snapshot().stacks(pid=harness.children_of(master.pid)[0]):
            for frame in script_frames(stack):
                if "::" in frame.name:
                    page = frame.symbol.get("line")  # which was copied at the sample
                    assert frame.name == f"C{page}::f{page}"
                    assert frame.symbol.get("file") == f"{work}/{page}.php"
                    names.add(frame.name)
        return len(names) == len(pages)

    harness.wait_until(has_all, "each page's name")
