"""HotSpot's frames, with default flags, against the stack traces that Java itself gives."""

import collections
import json
import os
import pathlib
import shutil
import subprocess
import time

import pytest

import harness

PROGRAMS = pathlib.Path(__file__).resolve().parent / "programs"
OTHERS = ["openjdk=11", "openjdk=21", "openjdk=25"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


@pytest.fixture(scope="module",
                params=["debian", *(pytest.param(name, marks=pytest.mark.slow) for name in OTHERS)])
def jdk(request, module_work):
    if request.param == "debian":
        return pathlib.Path(shutil.which("javac")).resolve().parents[1]
    if not shutil.which("micromamba"):
        pytest.skip(f"micromamba is needed to install {request.param} from conda-forge")
    prefix = module_work / request.param
    harness.run("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", request.param,
                timeout=None)
    return prefix / "lib/jvm"


@pytest.fixture(scope="module")
def classes(jdk, module_work):
    harness.run(jdk / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-d", module_work,
                PROGRAMS / "Shop.java", PROGRAMS / "Tenants.java", PROGRAMS / "Waiters.java")
    harness.compile_program(module_work / "libshop.so", PROGRAMS / "shop-jni.c", flags=[
        "-O1", "-shared", "-fPIC", f"-I{jdk}/include", f"-I{jdk}/include/linux"])
    return module_work


def trace_of(stack):
    """As Shop prints a trace, which leaves out the classes that Java makes for its own needs."""
    return [
        f"{name}:{place.get('line', 0)}"
        for frame in stack.frames if frame.module == "[java]"
        for name, place in [*((each.get("name"), each) for each in frame.location.iter("Inlined")),
                            (frame.name, frame.location)]
        if "$$Lambda." not in name and not name.endswith("Thread.runWith")
    ]


def of_thread(stacks, name):
    return [stack for stack in stacks if stack.thread.get("name") == name]


def count(stacks, wanted=lambda stack: True):
    return sum(stack.samples for stack in stacks if wanted(stack))


def names_of(stack):
    return {frame.name for frame in stack.frames if frame.module in ("[jit]", "[hotspot]")}


def has_inlined(stack, name):
    return any(each.get("name") == name
               for frame in stack.frames for each in frame.location.iter("Inlined"))


def is_usable(stack):
    """It is whole and named, and in the call that comes from the line that was told."""
    return (not stack.truncated and not {"[unknown]", "Interpreter"} & names_of(stack)
            and any("java.lang.Long.toString:" in call for call in trace_of(stack)))


def test_stacks_are_those_that_java_gives(jdk, classes, spawn, daemons):
    java = spawn(jdk / "bin/java", "-cp", classes, "com.shop.Shop", classes / "libshop.so", **PIPES)
    told = {name: trace for name, *trace in (java.stdout.readline().split() for _ in range(3))}
    daemon = daemons("-F", 499, "--waiting-frequency", 19, "--include", "program:java")
    busy, waits = [], {}

    def has_all():
        time.sleep(0.5)
        snapshot = daemon.snapshot()
        busy[:] = of_thread(snapshot.stacks(pid=java.pid), "busy")
        waits.update((wait.thread.get("name"), wait) for wait in snapshot.waits(pid=java.pid)
                     if not wait.truncated and trace_of(wait)
                     and not {"[unknown]", "Interpreter"} & names_of(wait))
        inlined = count(busy, lambda stack: has_inlined(stack, "com.shop.Shop.discount")
                        and is_usable(stack))
        are_whole = count(busy, lambda stack: stack.truncated) < count(busy) / 10
        return inlined > 0 and are_whole and {"parked", "blocked"} <= set(waits)

    harness.wait_until(has_all, "whole stacks with inlined methods, and the waits")
    busy = [stack for stack in busy if is_usable(stack)]
    for stack in busy:
        assert trace_of(stack)[-len(told["busy"]):] == told["busy"]

    usual = max(busy, key=lambda stack: stack.samples)
    assert [frame.name for frame in usual.frames if "Shop" in frame.name][-5:-1] == [
        "com.shop.Shop$$Lambda.run", "com.shop.Shop.calledBack", "Java_com_shop_Shop_throughC",
        "com.shop.Shop.throughC"]
    (called_back,) = (frame for frame in usual.frames if frame.name.endswith("calledBack"))
    assert called_back.symbol.get("file") == "com/shop/Shop.java"

    assert trace_of(waits["blocked"]) == told["blocked"]
    assert trace_of(waits["parked"])[2:] == told["parked"]
    assert trace_of(waits["parked"])[0] == "jdk.internal.misc.Unsafe.park:0"


@pytest.mark.slow
def test_no_class_gets_the_name_of_a_later_one(jdk, classes, spawn, daemons):
    java = spawn(jdk / "bin/java", "-Xmx32m", "-cp", classes, "Tenants", **PIPES)
    java.stdout.readline()
    daemon = daemons("-F", 499, "--include", "program:java")
    samples = collections.Counter()

    def check():
        time.sleep(1)
        for stack in daemon.snapshot().stacks(pid=java.pid):
            thread = stack.thread.get("name")
            seen = {call.partition(".")[0] for call in trace_of(stack) if "Tenant" in call}
            assert seen <= {thread, "Tenants"}
            if thread.startswith("Tenant"):
                samples["named" if thread == "Tenant9999" and seen else "all"] += stack.samples
        return samples

    harness.wait_until(lambda: check()["all"] >= 300, "classes to come and go")
    os.write(java.stdin.fileno(), b"\n")
    harness.wait_until(lambda: check()["named"] > 0, "the last class's name")


def test_frames_tell_a_lock_from_a_parked_pool(jdk, classes, spawn, daemons):
    expected = {f"Waiters.{name}": name.partition("_")[0] for name in (
        "lock_monitor", "lock_reentrant", "lock_semaphore", "idle_queue", "other_future")}
    expected["java.util.concurrent.ThreadPoolExecutor.getTask"] = "idle"
    java = spawn(jdk / "bin/java", "-cp", classes, "Waiters")
    daemon = daemons("--waiting-frequency", 19)

    def has_all():
        found = set()
        time.sleep(0.3)
        daemon.snapshot()
        for kind in set(expected.values()):
            report = harness.perfsnap("report", "--json", "--pid", java.pid, "--wait", kind,
                                      daemon.snapshot_paths()[-1], status=None)
            rows = json.loads(report.stdout or "{}").get("rows", ())
            found |= {(row["name"], kind) for row in rows if row["name"] in expected}
        return found == set(expected.items())

    harness.wait_until(has_all, "each wait under its own kind")
