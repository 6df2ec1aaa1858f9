"""Stripped programs get their names from a debug file that matches and may be read, or none."""

import lzma
import os
import re

import pytest

import harness
from names.stage import (STEP_IN_HOT, STRANGER, Seen, as_user, build, build_id, build_id_path,
                         in_namespace, include, split_debug)


@pytest.mark.parametrize("debug_file, flags", [
    ("spin.debug", ()),
    (".debug/spin.debug", ("-Wl,--build-id=none",)),
])
def test_debuglink(stage, work, debug_file, flags):
    program = build(work / "spin", "-g", *flags)
    split_debug(program, work / debug_file, link=True)
    for seen in stage.watch(program):
        assert STEP_IN_HOT in seen.sources("hot")


@pytest.mark.parametrize("layout", ["build ID", "loose", "symbolic link"])
def test_debug_directory(stage, work, layout):
    program = build(work / "spin", "-g")
    debug_file = work / "debug" / ("spin.debug" if layout == "loose" else build_id_path(program))
    split_debug(program, debug_file)
    if layout == "symbolic link":
        debug_file.symlink_to(debug_file.rename(work / "elsewhere"))
    for seen in stage.watch(program, flags=("--debug-dir", work / "debug")):
        assert STEP_IN_HOT in seen.sources("hot")


def test_gnu_debugdata(stage, work):
    program = build(work / "spin")
    symbols = split_debug(program, work / "symbols")
    symbols.write_bytes(lzma.compress(symbols.read_bytes()))
    harness.run("objcopy", f"--add-section=.gnu_debugdata={symbols}", program)
    assert [seen.top for seen in stage.watch(program)] == ["hot", "hot"]


def test_a_stripped_function_is_one_entry_without_its_neighbours_name(stage, work):
    program = build(work / "spin", "-rdynamic", "-fno-toplevel-reorder")
    listing = harness.run("nm", "-nS", program).stdout
    found = re.search(r"T exported\n(\w+) (\w+) t hot", listing)
    address, size = int(found[1], 16), int(found[2], 16)
    harness.run("strip", program)
    for seen in stage.watch(program):
        assert seen.top == f"spin+{address:#x}"
        assert "exported" not in seen.samples
        symbol = seen.frames(seen.top)[0].symbol
        assert (symbol.get("size"), symbol.get("resolved")) == (str(size), "false")


@pytest.mark.parametrize("own_flags, other_flags", [
    ((), ()),
    (("-Wl,--build-id=none",), ("-Wl,--build-id=none",)),
    (("-Wl,--build-id=0xabcdef01",), ("-Wl,--build-id=0xabcdef01", "-O0")),
], ids=["by build ID", "by checksum", "with the same build ID"])
def test_another_programs_debug_file_is_not_used(stage, work, own_flags, other_flags):
    program = build(work / "spin", "-g", *own_flags)
    split_debug(program, work / "spin.debug", link=True)
    split_debug(build(work / "other", "-g", "-DHOT=other", *other_flags), work / "spin.debug")
    assert all(seen.is_blank(program) for seen in stage.watch(program))


@pytest.mark.parametrize("owner, has_names", [(0, False), (STRANGER, True)])
def test_a_debuglink_is_opened_with_the_users_rights(stage, work, owner, has_names):
    program = build(work / "spin", "-g")
    debug_file = split_debug(program, work / "spin.debug", link=True)
    os.chown(debug_file, owner, 0)
    debug_file.chmod(0o640)
    for seen in stage.watch(*as_user(STRANGER), program):
        assert ("hot" in seen.samples) == has_names


def test_a_fifo_is_not_opened(stage, work, spawn):
    program = build(work / "spin", "-g")
    debug_file = split_debug(program, work / "spin.debug", link=True)
    debug_file.unlink()
    os.mkfifo(debug_file)
    writer = spawn("sh", "-c", f": > {debug_file}")
    assert all(seen.is_blank(program) for seen in stage.watch(program))
    assert writer.poll() is None


@pytest.mark.parametrize("case, has_names", [
    ("inside", True), ("link to the host", False), ("a stranger's", False)])
def test_debug_files_in_a_containers_root(stage, work, case, has_names):
    root = work / "root"
    program = build(root / "spin", "-g", "-static")
    debug_file = split_debug(program, root / "usr/lib/debug" / build_id_path(program))
    if case == "link to the host":
        debug_file.symlink_to(debug_file.rename(work / "on-the-host"))
    if case == "a stranger's":
        os.chown(debug_file, STRANGER, STRANGER)
    contained = in_namespace(f"exec chroot {root} /spin")
    for seen in stage.watch(*contained, flags=include("/spin")):
        assert ("hot" in seen.samples) == has_names


def test_an_image_lends_no_names_to_a_program_of_the_host(stage, work):
    root = work / "root"
    program = build(work / "host/spin", "-g", "-static")
    forged = split_debug(program, root / "usr/lib/debug" / build_id_path(program))
    harness.run("objcopy", "--redefine-sym=hot=lie", forged)
    (root / "host").mkdir()
    script = f"mount --bind {program.parent} {root}/host; exec chroot {root} /host/spin"
    daemon = stage.daemon(*include("/host/spin"))
    for command in in_namespace(script), [program]:
        actor = stage.actor(*command)
        actor.cue()
        seen = Seen(daemon.snapshot(), pid=actor.pid)
    assert seen.top.startswith("spin+0x")


def test_the_daemon_leaves_debuginfod_alone(stage, work, monkeypatch, debuginfod):
    program = build(work / "spin", "-g")
    split_debug(program, work / "served" / "spin.debug")
    monkeypatch.setenv("DEBUGINFOD_URLS", debuginfod(work / "served", build_id(program)))
    assert all(seen.is_blank(program) for seen in stage.watch(program))


def test_an_unprivileged_daemon_names_its_users_processes(stage, work):
    if harness.paranoid_level() > 2:
        pytest.skip("perf_event_paranoid keeps ordinary users from sampling")
    perfsnap = harness.copy_programs(work)
    program = build(work / "spin", "-g")
    split_debug(program, work / "spin.debug", link=True).chmod(0o600)
    harness.run("chown", "-R", str(STRANGER), work)
    words = ["record", "-e", "cpu-clock:u", "-o", work / "a.xml", "--", program, "0.3"]
    harness.run(*as_user(STRANGER), perfsnap, "--socket", work / "none", *words)
    assert STEP_IN_HOT in Seen(harness.Snapshot(work / "a.xml")).sources("hot")


def test_the_report_says_what_to_install(stage, work):
    program = build(work / "spin", "-s")
    daemon = stage.daemon(*include("sha512sum"))
    harness.run(program, "0.2")
    harness.run("sh", "-c", "head -c 50M /dev/zero | sha512sum")
    path = daemon.snapshot().path
    assert build_id(program) in harness.perfsnap("report", "--comm", "spin", path).stdout
    report = harness.perfsnap("report", "--comm", "sha512sum", path).stdout
    assert "install coreutils-dbgsym" in report
