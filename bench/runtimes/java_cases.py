"""HotSpot, with default flags: javac on the JDK's own java.util, beside Java Flight Recorder."""

import collections
import pathlib
import re
import shutil
import subprocess
import zipfile

import yardsticks
from meter import Words
from results import Results
from yardsticks import UNNAMED, Stack, Window, running

CASE = "javac on java.util.concurrent"
PACKAGE = "java.base/java/util/concurrent/"
JFR_PERIOD_MS = 2


def extract_sources(results: Results) -> list[pathlib.Path]:
    yardsticks.need("javac", "run `sudo apt install default-jdk-headless`")
    archive = pathlib.Path(shutil.which("javac") or "").resolve().parents[1] / "lib/src.zip"
    if not archive.exists():
        raise SystemExit(f"{archive} is missing; run `sudo apt install openjdk-17-source`")
    with zipfile.ZipFile(archive) as sources:
        return [pathlib.Path(sources.extract(name, results.work)) for name in sources.namelist()
                if name.startswith(PACKAGE) and name.endswith(".java")]


def run_javac(results: Results, javac_flags: Words = (), flags: Words = ()) -> Window:
    """One whole run under a warm daemon, so all its names are new."""
    words = ["sh", "-c", 'read _; exec "$@"', "sh", "javac", *javac_flags, "-nowarn",
             "--patch-module", "java.base=java.base", "-d", "classes", *extract_sources(results)]
    with running(words, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, cwd=results.work) as java:
        return yardsticks.sample(results, "java", java.pid, java.communicate, flags)


def of_main_thread(stacks: list[Stack]) -> list[Stack]:
    """Those after the JVM has started. A frame without a name is in no language."""
    in_java = collections.Counter(stack.tid for stack in stacks if stack.functions)
    main = [stack for stack in stacks if stack.tid == in_java.most_common(1)[0][0]
            and "Threads::create_vm" not in " ".join(stack.names)]
    for stack in main:
        if {UNNAMED.name, "Interpreter"} & set(stack.names):
            stack.functions.append(UNNAMED)
    return main


def java_names(results: Results) -> None:
    """names and whole stacks of the main thread, and the cost of a sample"""
    each_us = []
    for runtimes in ("none", "java"):
        window = run_javac(results, flags=["--runtimes", runtimes])
        each_us.append(1e6 * window.cpu_s / yardsticks.count(window.stacks))
        results.detail({"A sample of": f"{CASE}, --runtimes {runtimes}",
                        "Daemon": f"{each_us[-1]:.1f} µs", "BPF": "none"})
    yardsticks.judge_names(results, CASE, of_main_thread(window.stacks))
    results.at_most(CASE, "{} µs a sample more than native", 10, each_us[1] - each_us[0])


def java_shares(results: Results) -> None:
    """shares, in the same run as JFR"""
    settings = results.work / "samples.jfc"
    settings.write_text(
        '<configuration version="2.0"><event name="jdk.ExecutionSample">'
        f'<setting name="enabled">true</setting><setting name="period">{JFR_PERIOD_MS} ms</setting>'
        "</event></configuration>")
    window = run_javac(
        results, [f"-J-XX:StartFlightRecording=filename=javac.jfr,settings={settings}"])
    printed = subprocess.check_output(
        ["jfr", "print", "--stack-depth", "1", results.work / "javac.jfr"], text=True)

    # JFR samples only a thread that is in Java code, and begins after its own start.
    stacks = [stack for stack in of_main_thread(window.stacks)
              if any(stack.names[0] == function.name for function in stack.functions)
              and not any(name.startswith("jdk.jfr.") for name in stack.names)]
    ours = yardsticks.own_samples(stacks, lambda function: f"`{function.name}`")
    theirs = collections.Counter(
        f"`{name}`" for name in re.findall(r"stackTrace = \[\s+([^\s(]+)\(", printed))
    yardsticks.judge_shares(results, CASE, ours, theirs, "JFR")


def java_compile(results: Results) -> None:
    """memory under a program that keeps loading, compiling and unloading classes"""
    yardsticks.need("javac", "run `sudo apt install default-jdk-headless`")
    source = yardsticks.PROGRAMS.parents[2] / "test/system/runtimes/programs/Tenants.java"
    subprocess.run(["javac", "-d", results.work, source], check=True)
    with running(["java", "-cp", results.work, "Tenants"], stdin=subprocess.PIPE,
                 stdout=subprocess.DEVNULL):
        yardsticks.judge_memory(results, "endless class loading", 60)


CASES = [java_names, java_shares, java_compile]
