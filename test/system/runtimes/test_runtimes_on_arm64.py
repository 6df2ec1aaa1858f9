"""Debian's runtimes on an emulated arm64 machine. In each program `outer` calls `inner`."""

import collections
import shutil

import pytest

import harness
from testbed import debian
from testbed.arm64 import TRIPLET, Arm64Guest

pytestmark = pytest.mark.slow

JVM = "usr/lib/jvm/java-17-openjdk-arm64"

Runtime = collections.namedtuple("Runtime", "package folders program command script source")

RUNTIMES = {
    "python": Runtime(
        "python3.11-minimal", ["usr/lib/python3.11"], "usr/bin/python3.11",
        "env PYTHONHOME=/usr python3.11 spin.py", "spin.py", """import time
def inner(): return sum(range(99999))
def outer(end):
    while time.time() < end: inner()
outer(time.time() + 20)
"""),
    "php": Runtime(
        "php8.2-cli", ["usr/share/zoneinfo"], "usr/bin/php8.2", "php8.2 -n spin.php", "spin.php",
        """<?php
function inner() { for ($i = 0; $i < 99999; $i++); }
function outer($end) {
    while (time() < $end) inner(); }
outer(time() + 20);
"""),
    "node": Runtime(
        "nodejs", ["usr/share/nodejs"], "usr/bin/node", "node spin.js", "spin.js", """let x = 0;
function inner() { for (let i = 0; i < 99999; i++) x ^= i; }
function outer(end) {
    while (Date.now() < end) inner(); }
outer(Date.now() + 60000);
"""),
    "java": Runtime(
        "openjdk-17-jre-headless", [JVM], f"{JVM}/lib/server/libjvm.so",
        f"/{JVM}/bin/java -Xmx32m Spin", "Spin.java", """class Spin { static int x;
static void inner() { for (int i = 0; i < 99999; i++) x = 3 * x ^ i; }
static void outer(long end) {
    while (System.currentTimeMillis() < end) inner(); }
public static void main(String[] words) { outer(System.currentTimeMillis() + 20000); } }
"""),
}


def functions(stack, module):
    """The last word of each name, innermost first, with the inlined functions."""
    frames = [frame for frame in stack.frames if frame.module == module]
    names = [name for frame in frames for name in (
        *(inlined.get("name") for inlined in frame.location.iter("Inlined")), frame.name)]
    return [name.rpartition(".")[2] for name in names]


@pytest.mark.parametrize("language", RUNTIMES)
def test_arm64_names_a_function_and_its_caller(language, work):
    runtime = RUNTIMES[language]
    guest = Arm64Guest(work, icount=False)
    tree = debian.unpacked("arm64", [runtime.package])
    guest.library_folders += [tree / "lib" / TRIPLET, tree / "usr/lib" / TRIPLET]
    for folder in runtime.folders:
        harness.run("cp", "--recursive", "--dereference", "--parents", folder, guest.root,
                    cwd=tree, status=None)  # some links lead to packages that are not needed
    files = [tree / runtime.program, work / runtime.script]
    files[1].write_text(runtime.source)
    if language == "java":
        harness.run("javac", "--release", 17, files[1])
        files[1] = work / "Spin.class"
        shutil.copy(tree / "lib" / TRIPLET / "libz.so.1", guest.root / "lib")

    result = guest.run(f"perfsnap record -F 49 -o out/a.xml -- {runtime.command}", files=files)
    callers, whole = collections.Counter(), 0
    for stack in harness.Snapshot(result.out / "a.xml").stacks():
        names = functions(stack, f"[{language}]")
        if "inner" in names:
            callers[tuple(names[names.index("inner") + 1:][:1])] += stack.samples
            whole += 0 if stack.truncated else stack.samples
    print(f"\n{language}: callers {dict(callers)}, {whole} whole")
    assert callers["outer",] > max(100, 0.9 * callers.total())
    assert whole > 0.9 * callers.total()
