"""DWARF that does not fit in memory gives lines without inlined functions, or else names alone."""

import os
import pathlib
import struct

import pytest

import harness
from names import crosscheck
from names.stage import STEP_IN_HOT, Seen, build, status_of, symbolizers
from names.test_faults import assert_named, replace_section

MIB = 1 << 20


def ask_within(path, addresses, dwarf_max_bytes=0):
    """Gives the problem, and each address's frames."""
    result = harness.run(crosscheck.NAME_ADDRESSES, path, dwarf_max_bytes, timeout=None,
                         input="".join(f"{address:x}\n" for address in addresses))
    blocks = (block.split("\n")[1:] for block in result.stdout.split("\n\n")[:-1])
    return result.stderr.strip(), [[crosscheck.make_frame(*line.split("\t")) for line in block]
                                   for block in blocks]


def assert_lines_are_llvms(path, addresses, ours):
    innermost = [theirs.frames[0] for theirs in crosscheck.ask_llvm(path, addresses)]
    pairs = [(frames[0], theirs) for frames, theirs in zip(ours, innermost) if frames[0].line]
    assert len(pairs) > 0.9 * sum(frame.line > 0 for frame in innermost) > 0
    for mine, theirs in pairs:
        assert (os.path.basename(mine.file), mine.line) == (os.path.basename(theirs.file),
                                                            theirs.line)


def test_libc_within_ever_less_memory():
    libc = crosscheck.output_of("gcc", "-print-file-name=libc.so.6").strip()
    path = crosscheck.system_debug_file(libc)
    addresses = crosscheck.random_addresses(path, 200)

    problem, whole = ask_within(path, addresses)
    assert problem == "" and max(map(len, whole)) > 1

    problem, lines = ask_within(path, addresses, 6 * MIB)
    assert problem == "lines_only" and max(map(len, lines)) == 1
    assert_lines_are_llvms(path, addresses, lines)

    problem, names = ask_within(path, addresses, MIB // 4)
    assert problem == "dwarf_too_large"
    assert names == [[(frames[-1].name, "", 0)] for frames in whole]


def test_a_large_unit_gives_only_lines_and_costs_other_units_nothing(work):
    types = work / "types.h"
    types.write_text("".join(f"struct s{i} {{ int a, b, c, d; }};\n" for i in range(4000)))
    large = build(work / "large.o", "-g", "-c", "-fno-eliminate-unused-debug-types", "-include",
                  types, sources=["hot.c"])
    small = build(work / "small.o", "-g", "-c", "-DHOT=other", "-Dburn=burn2",
                  "-Dexported=exported2", sources=["hot.c"])
    program = build(work / "spin", large, small, sources=["cued.c"])
    addresses = crosscheck.random_addresses(program, 2000)

    problem, answers = ask_within(program, addresses, MIB // 4)
    assert problem == "lines_only"
    chains = {tuple((frame.name, frame.line) for frame in frames) for frames in answers}
    (_, _, in_step), (_, _, in_hot) = STEP_IN_HOT
    assert {(("hot", in_step),), (("step", in_step), ("other", in_hot))} <= chains


def test_status_says_what_is_lacking_and_the_worker_lives_on(stage, work):
    program = build(work / "spin", "-g")
    header = replace_section(program, ".debug_info", lambda units: units, compressed=True)
    with program.open("r+b") as file:
        file.seek(header + 24)
        file.seek(struct.unpack("<Q", file.read(8))[0] + 8)
        file.write(struct.pack("<Q", 1 << 30))  # the size that it claims to inflate to
    daemon = stage.daemon()
    step = STEP_IN_HOT[0]
    assert (("hot", *step[1:]),) in assert_named(daemon, stage.actor(program)).sources("hot")
    assert [(f["module"], f["cause"]) for f in daemon.status()["unread_files"]] == [
        (str(program), "lines_only")]
    assert "goes without" not in daemon.log()


@pytest.mark.unsanitized
def test_other_files_make_room(stage, work):
    """Together they inflate to more than the worker may hold."""
    first = build(work / "spin0", "-g")
    replace_section(first, ".debug_str", lambda text: text + bytes(180 * MIB), compressed=True)
    programs = [first, work / "spin1", work / "spin2"]
    for number, copy in enumerate(programs[1:]):
        copy.write_bytes(first.read_bytes() + bytes(1 + number))
        copy.chmod(0o755)
    daemon = stage.daemon()
    assert_named(daemon, stage.actor(build(work / "small")))
    workers = symbolizers(daemon)
    actors = [stage.actor(program) for program in programs]
    for actor in actors:
        actor.cue()
    snapshot = daemon.snapshot()
    for actor in actors:
        assert STEP_IN_HOT in Seen(snapshot, pid=actor.pid).sources("hot")
    assert symbolizers(daemon) == workers and not daemon.status()["unread_files"]
    assert int(status_of(workers[0])["VmHWM"][0]) < 416 * 1024


@pytest.mark.slow
def test_hotspots_debug_file():
    folder = pathlib.Path(os.environ.get("PERFSNAP_DEBUG_FILES", "/usr/lib/debug"))
    path = max(folder.rglob("*.debug"), key=lambda path: path.stat().st_size)
    if path.stat().st_size < 100 * MIB:
        pytest.skip("install openjdk-17-dbg, or unpack it in $PERFSNAP_DEBUG_FILES")
    addresses = crosscheck.random_addresses(path, 300)
    problem, lines = ask_within(path, addresses)
    assert problem == "lines_only"
    assert_lines_are_llvms(path, addresses, lines)
