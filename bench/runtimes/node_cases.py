"""node: Debian's tsc, which checks the sources of Debian's eslint, beside `node --cpu-prof`."""

import collections
import json
import pathlib
import subprocess
from typing import Any

import yardsticks
from meter import Words
from results import Results
from yardsticks import Stack, Window, running

CASE = "tsc on eslint's sources"
MODULES = pathlib.Path("/usr/share/nodejs")
OPTIONS = ["--allowJs", "--checkJs", "--noEmit", "--target", "es2019", "--moduleResolution", "node"]


def run_tsc(results: Results, node_flags: Words = (), flags: Words = ()) -> tuple[int, Window]:
    """One whole run under a warm daemon, so all its names are new. The number is its pid."""
    for command in ("tsc", "eslint"):
        yardsticks.need(command, "run `sudo apt install node-typescript eslint`")
    sources = sorted(MODULES.glob("eslint/lib/source-code/**/*.js"))
    words = ["sh", "-c", 'read _; exec "$@"', "sh", "node", *node_flags,
             MODULES / "typescript/bin/tsc", *OPTIONS, *sources]
    with running(words, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, cwd=results.work) as tsc:
        return tsc.pid, yardsticks.sample(results, "node", tsc.pid, tsc.communicate,
                                          ["--include", "program:node", *flags])


def label(name: str, file: str) -> str:
    """An inlined function has no first line to tell it from others of its name."""
    return f"`{name}` {file.rpartition('/')[2]}"


def read_cpu_profile(profile: dict[str, Any]) -> collections.Counter[str]:
    """Builtins and regular expressions count to their caller. The collector has none."""
    nodes = {node["id"]: node["callFrame"] for node in profile["nodes"]}
    parents = {child: node["id"] for node in profile["nodes"] for child in node.get("children", [])}
    samples: collections.Counter[str] = collections.Counter()
    for node in profile["samples"]:
        while not nodes[node]["url"] and node in parents:
            node = parents[node]
        if url := nodes[node]["url"]:
            name = nodes[node]["functionName"] or f"(anonymous:{nodes[node]['lineNumber'] + 1})"
            samples[label(name, url)] += 1
    return samples


def runs_script(stack: Stack) -> bool:
    """Leaves out node's start and end. A stack that is cut may be a script's."""
    return bool(stack.functions) or not stack.whole or any(
        "v8::internal::Execution::" in name for name in stack.names)


def node_names(results: Results) -> None:
    """names and whole stacks of the main thread, and the cost of a sample"""
    each_us = []
    for runtimes in ("none", "node"):
        pid, window = run_tsc(results, flags=["--runtimes", runtimes])
        scale = 1e6 / yardsticks.count(window.stacks)
        each_us.append(scale * window.cpu_s)
        results.detail({"A sample of": f"{CASE}, --runtimes {runtimes}",
                        "Daemon": f"{scale * window.daemon_s:.1f} µs",
                        "BPF": f"{scale * window.kernel_s:.1f} µs"})
    yardsticks.judge_names(results, CASE,
                           [stack for stack in window.stacks
                            if stack.tid == pid and runs_script(stack)])
    results.at_most(CASE, "{} µs a sample more than native", 10, each_us[1] - each_us[0])


def node_shares(results: Results) -> None:
    """shares, in the same run as --cpu-prof"""
    _, window = run_tsc(results, ["--cpu-prof", "--cpu-prof-name", "tsc.cpuprofile"])
    stacks = [stack for stack in window.stacks
              if not any("CollectGarbage" in name for name in stack.names)]
    ours = yardsticks.own_samples(stacks, lambda function: label(function.name, function.file))
    theirs = read_cpu_profile(json.loads((results.work / "tsc.cpuprofile").read_text()))
    yardsticks.judge_shares(results, CASE, ours, theirs, "--cpu-prof")


def node_compile(results: Results) -> None:
    """memory under a program that keeps compiling"""
    source = "for (let n = 0; ; n++) eval(`(function f${n}() { for (let i = 1e5; i--; ); })`)()"
    with running(["node", "--eval", source]):
        yardsticks.judge_memory(results, "endless eval()", 60)


CASES = [node_names, node_shares, node_compile]
