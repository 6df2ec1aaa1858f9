"""What the snapshots say is what happened."""

import collections
import os
import re

import pytest

import harness

FRAME_POINTERS = ("-O1", "-g", "-fno-omit-frame-pointer")


def file_offset(program, address):
    for line in harness.run("readelf", "-lW", program).stdout.splitlines():
        if line.split()[:1] == ["LOAD"]:
            offset, start, _, size = (int(word, 16) for word in line.split()[1:5])
            if start <= address < start + size:
                return offset + address - start


@pytest.mark.unsanitized
def test_known_shares_show_across_scheduled_snapshots_with_their_code(daemons, work, spawn):
    program = harness.compile_program(work / "shares", "shares.c")
    daemon = daemons("-F", 1999, "--interval", "1s", "--include", f"program:{program}")
    children = [spawn(program, 3), spawn(program, 3)]
    assert [child.wait() for child in children] == [0, 0]
    assert daemon.stop() == 0
    snapshots = harness.snapshots_in(daemon.state / "snapshots")

    for child in children:
        parts = [snapshot.own_samples(pid=child.pid) for snapshot in snapshots]
        assert sum(part["sixty"] > 0 for part in parts) >= 3
        samples = sum(parts, collections.Counter())
        shares = [100 * samples[name] / samples.total() for name in ("sixty", "thirty", "ten")]
        print(f"shares of pid {child.pid}: {shares} of {samples.total()} samples")
        assert shares == pytest.approx([60, 30, 10], abs=4)

    coded = [
        symbol
        for snapshot in snapshots
        for symbol in snapshot.root.iter("SymbolData")
        if symbol.get("module") == str(program) and symbol.findtext("Bytes")
    ]
    assert {symbol.get("name") for symbol in coded} >= {"sixty", "thirty", "ten"}
    for symbol in coded:
        start = file_offset(program, int(symbol.get("address"), 16))
        code = program.read_bytes()[start:start + int(symbol.get("size"))]
        assert bytes.fromhex(symbol.findtext("Bytes")) == code


# The interpreter's loop must lead by far, as chance decides between two functions that are close.
LOAD = """
/usr/bin/python3 -c 'any(i and not i for i in b"x" * 40_000_000)' &
g++ -O2 -x c++ -c -o /dev/null - <<'END'
#include <regex>
bool f(const char *s) { return std::regex_match(s, std::regex("a+")); }
END
wait
"""
INTERPRETER = "_PyEval_EvalFrameDefault"


def compared_name(name, module):
    """libc counts as one function: Debian 12's perf may name none of its code."""
    return "libc" if module.endswith("/libc.so.6") else None if name == "[unknown]" else name


@pytest.mark.unsanitized
def test_the_top_functions_agree_with_perf(daemons, work):
    daemon = daemons("-F", 2999, "-g", "none")
    (work / "load").write_text(LOAD)
    harness.run("perf", "record", "-a", "-e", "cpu-clock", "-F", 3011, "--no-buildid-cache",
                "-o", "perf.data",
                "--", "strace", "-f", "--seccomp-bpf", "-e", "execve", "-o", "execs", "sh", "load",
                cwd=work)
    pids = set(re.findall(r"^\d+", (work / "execs").read_text(), re.MULTILINE))

    ours = collections.Counter()
    for stack in daemon.snapshot().stacks():
        if stack.process.get("pid") in pids:
            symbol = stack.frames[0].symbol
            name = symbol.get("linkageName", symbol.get("name"))
            named = symbol.get("resolved") != "false"
            ours[compared_name(name if named else None, symbol.get("module"))] += stack.samples
    script = harness.run("perf", "script", "-i", work / "perf.data", "-F", "pid,ip,sym,dso",
                         "--pid", ",".join(pids), "--no-demangle").stdout
    rows = re.findall(r"^ *\d+ +\w+ ([^@ ]+).* \((.*)\)$", script, re.MULTILINE)
    perfs = collections.Counter(compared_name(*row) for row in rows)

    # In stripped code perf also gives a hidden function the name of its exported neighbour.
    top = [name for name, _ in ours.most_common(11) if name and not name.endswith("@plt")]
    assert top[0] == next(name for name, _ in perfs.most_common() if name) == INTERPRETER
    assert ours.total() == pytest.approx(perfs.total(), rel=0.1)
    for name in top:
        our_share, perfs_share = (100 * side[name] / side.total() for side in (ours, perfs))
        print(f"{our_share:5.1f}% {perfs_share:5.1f}% {name}")
        assert our_share == pytest.approx(perfs_share, abs=2), name


def test_frame_pointers_give_the_callers_of_a_process_older_than_the_daemon(daemons, work, spawn):
    program = harness.compile_program(work / "spin", "spin.c", flags=("-O0", "-g"))
    child = spawn(program, 1000)
    daemon = daemons("-F", 499, "-g", "fp")
    stacks = harness.wait_until(
        lambda: [each for each in daemon.snapshot().stacks(pid=child.pid)
                 if each.frames[0].name == "hot"])
    assert collections.Counter(each.frames[1].name for each in stacks).most_common()[0][0] == "main"
    assert stacks[0].process.get("exe") == str(program)


def test_several_events_count_by_period_on_each_cpu_apart(daemons, spin):
    cpu = max(os.sched_getaffinity(0))
    daemon = daemons("-e", "cpu-clock,page-faults", "-c", 1_000_000, "-g", "none", "--separate-cpu")
    harness.run("taskset", "-c", cpu, spin, 0.5)
    snapshot = daemon.snapshot()

    events = [(event.get("name"), event.get("period")) for event in snapshot.root.iter("Event")]
    assert events == [("cpu-clock", "1000000"), ("page-faults", "1000000")]
    (process,) = snapshot.processes(exe=spin)
    (count,) = process.findall("SampleInfo/Count[@event='0']")
    assert count.get("cpu") == str(cpu)
    assert int(count.get("weight")) == int(count.get("samples")) * 1_000_000
    assert int(count.get("weight")) == pytest.approx(0.5e9, rel=0.3)


def test_no_event_gives_a_valid_empty_snapshot(daemons):
    snapshot = daemons("-e", "none").snapshot()
    assert snapshot.processes() == []


def test_at_the_memory_cap_stacks_go_and_totals_stay(daemons, work):
    """Other programs are kept out, so that what fills the cap does not depend on other tests."""
    program = harness.compile_program(work / "maze", "maze.c", flags=FRAME_POINTERS)
    daemon = daemons("-F", 9999, "-g", "fp", "--memory-max", "8M", f"--include=program:{program}")
    harness.wait_until(lambda: harness.run(program, 0.5) and daemon.figure("reduced_samples") > 0)
    harness.run(program, 0.5)
    assert daemon.figure("recording_bytes") < 8 << 20
    daemon.cli("pause")
    snapshot = harness.Snapshot(harness.wait_until(daemon.snapshot_paths)[0])

    assert snapshot.root.find("SampleInfo/Source").get("reduced") in ("stacks", "detail")
    assert snapshot.total() == daemon.status()["samples"]
    depths = {len(stack.frames) for stack in snapshot.stacks(exe=program)}
    assert 1 in depths and max(depths) > 100
