"""A file that harms the symbolizer costs its own names, and nothing else."""

import os
import pathlib
import shutil
import signal
import struct
import zlib

import pytest

import harness
from names.stage import (NOBODY, ROOMY_RINGS, STEP_IN_HOT, Seen, build, build_library, status_of,
                         symbolizers)


def assert_named(daemon, actor):
    actor.cue()
    seen = Seen(daemon.snapshot(), pid=actor.pid)
    assert seen.top == "hot"
    return seen


def test_the_worker_is_confined(stage, work):
    daemon = stage.daemon()
    assert_named(daemon, stage.actor(build(work / "spin")))
    pid, = symbolizers(daemon)
    status = status_of(pid)
    assert set(status["Uid"] + status["Gid"]) == {str(NOBODY)} and status["Groups"] == []
    assert {int(status[f"Cap{kind}"][0], 16) for kind in ("Inh", "Prm", "Eff", "Amb")} == {0}
    assert (status["NoNewPrivs"], status["Seccomp"]) == (["1"], ["2"])
    targets = [os.readlink(fd) for fd in pathlib.Path(f"/proc/{pid}/fd").iterdir()]
    assert not any("perf_event" in target or str(daemon.state) in target for target in targets)
    assert sum(target.startswith("socket:") for target in targets) == 2  # requests and needs

    os.kill(pid, signal.SIGSTOP)
    daemon.stop(signal.SIGKILL)
    harness.wait_until(lambda: not os.path.exists(f"/proc/{pid}/exe"), "the worker to end too")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_no_file_is_blamed_for_a_signal(stage, work, number):
    daemon = stage.daemon()
    assert_named(daemon, stage.actor(build(work / "first")))
    os.kill(symbolizers(daemon)[0], number)
    seen = assert_named(daemon, stage.actor(build(work / "second", "-g")))
    assert STEP_IN_HOT in seen.sources("hot")
    assert "goes without" not in daemon.log()


@pytest.fixture
def faulty_build(work):
    """The real programs, but for a symbolizer that obeys a section called .fault.KIND."""
    harness.copy_programs(work)
    faulty = harness.BUILD / "test/symbolizer/faulty-symbolizer"
    shutil.copy(faulty, work / "perfsnap-symbolizer")
    return work


@pytest.mark.parametrize("fault, complaint", [
    ("crash", "the symbolizer failed on it"),
    ("babble", "the symbolizer failed on it"),
    ("sleep", "reading it stalled"),
    pytest.param("spin", "reading it takes too long", marks=pytest.mark.slow),
])
def test_a_file_that_crashes_or_stalls_it(stage, work, faulty_build, fault, complaint):
    bad, good = build(work / "bad"), build(work / "good", "-g")
    harness.run("objcopy", f"--add-section=.fault.{fault}={__file__}", bad)
    daemon = stage.daemon(programs=faulty_build)
    culprit, bystander = stage.actor(bad), stage.actor(good)
    culprit.cue()
    assert Seen(daemon.snapshot(), pid=culprit.pid).is_blank(bad)
    assert f"{bad} goes without names: {complaint}" in daemon.log()
    assert (str(bad), "failed") in [(f["module"], f["cause"])
                                    for f in daemon.status()["unread_files"]]

    assert STEP_IN_HOT in assert_named(daemon, bystander).sources("hot")
    workers = symbolizers(daemon)
    culprit.cue()
    assert Seen(daemon.snapshot(), pid=culprit.pid).is_blank(bad)
    assert symbolizers(daemon) == workers


def replace_section(program, name, content, compressed=False):
    """Points a section's header at content that is appended to the file."""
    image = bytearray(program.read_bytes())
    headers, = struct.unpack_from("<Q", image, 0x28)
    count, names_index = struct.unpack_from("<HH", image, 0x3c)
    names, = struct.unpack_from("<Q", image, headers + 64 * names_index + 24)
    header = next(header for header in range(headers, headers + 64 * count, 64) if image.startswith(
        name.encode() + b"\0", names + struct.unpack_from("<I", image, header)[0]))
    offset, size = struct.unpack_from("<QQ", image, header + 24)
    content = content(bytes(image[offset:offset + size]))
    if compressed:
        content = struct.pack("<IIQQ", 1, 0, len(content), 1) + zlib.compress(content, 1)
        struct.pack_into("<Q", image, header + 8, 0x800)
    image += bytes(-len(image) % 8)
    struct.pack_into("<QQ", image, header + 24, len(image), len(content))
    program.write_bytes(image + content)
    return header


@pytest.mark.unsanitized
def test_dwarf_that_needs_more_than_the_memory_limit_costs_only_lines(stage, work):
    def endless_rows(table):
        body = table[4:] + b"\x21" * 50_000_000
        return struct.pack("<I", len(body)) + body

    part = build(work / "hot.o", "-g", "-c", sources=["hot.c"])
    program = build(work / "spin", part, sources=["cued.c"])
    replace_section(program, ".debug_line", endless_rows, compressed=True)
    daemon = stage.daemon()
    assert assert_named(daemon, stage.actor(program)).sources("hot") == {(("hot", "", 0),)}
    assert [f["cause"] for f in daemon.status()["unread_files"]] == ["dwarf_too_large"]
    assert "Cannot allocate memory" not in daemon.log()


@pytest.mark.unsanitized
def test_a_gigabyte_of_dwarf_is_read_only_where_it_was_sampled(stage, work):
    unit_bytes, unit_count = 1 << 20, 1 << 10
    program = build(work / "spin", "-g")
    header = replace_section(program, ".debug_info", lambda units: units)
    with program.open("r+b") as file:
        file.seek(header + 24)
        offset, size = struct.unpack("<QQ", file.read(16))
        for unit in range(unit_count):
            file.seek(offset + size + unit * unit_bytes)
            file.write(struct.pack("<IHBBI", unit_bytes - 4, 5, 1, 8, 0))
        file.truncate(offset + size + unit_count * unit_bytes)
        file.seek(header + 32)
        file.write(struct.pack("<Q", size + unit_count * unit_bytes))
    daemon = stage.daemon()
    assert STEP_IN_HOT in assert_named(daemon, stage.actor(program)).sources("hot")
    assert int(status_of(symbolizers(daemon)[0])["VmHWM"][0]) < 100_000


@pytest.mark.parametrize("was_read", [False, True])
def test_a_truncated_library(stage, work, was_read):
    library = build_library(work / "libhot.so", "-g")
    daemon = stage.daemon(*ROOMY_RINGS)
    actor = stage.actor(build(work / "spin", library, sources=["cued.c"]))
    assert_named(daemon, actor if was_read else stage.actor(build(work / "first")))
    (worker,) = symbolizers(daemon)
    # A file that shrinks in the middle of an answer does end the worker.
    with harness.frozen(daemon.process):
        actor.perform()
        os.truncate(library, 100)
    assert Seen(daemon.snapshot(), pid=actor.pid).names_in(library)
    assert_named(daemon, stage.actor(build(work / "other")))
    assert symbolizers(daemon) == [worker]


# LeakSanitizer waits at exit for every thread, also for one that the server has stalled.
@pytest.mark.unsanitized
@pytest.mark.parametrize("early", [True, False], ids=["before the daemon", "once it is opened"])
def test_a_fuse_server_that_is_stopped(stage, work, early):
    build(work / "source" / "spin")
    mount = work / "mount"
    mount.mkdir()
    # Without the cache, any daemon's open() would drop the pages that the victim runs from.
    server = stage.spawn("bindfs", "-f", "-o", "kernel_cache", work / "source", mount)
    try:
        harness.wait_until((mount / "spin").exists, "bindfs")
        victim = stage.actor(mount / "spin", env={"LD_BIND_NOW": "1"})
        victim.cue()
        daemon = None if early else stage.daemon()
        if daemon:
            daemon.snapshot()
        with harness.frozen(server):
            daemon = daemon or stage.daemon()
            victim.cue()
            assert Seen(daemon.snapshot(), pid=victim.pid).is_blank(mount / "spin")
            assert daemon.request("status")[-1].startswith("OK")
            assert_named(daemon, stage.actor(build(work / "other")))
            assert daemon.stop() == 0
    finally:
        harness.run("umount", "--lazy", mount)


def test_a_tmpfs_can_be_unmounted_after_its_program_ends(stage, work):
    mount = work / "mount"
    mount.mkdir()
    harness.run("mount", "-t", "tmpfs", "none", mount)
    try:
        daemon = stage.daemon("-g", "dwarf")
        program = build(mount / "spin", "-g")
        actor = stage.actor(program)
        actor.perform()
        harness.wait_until(lambda: holds(daemon, program), "the daemon to open the file")
        harness.wait_until(lambda: harness.run("umount", mount, status=None).returncode == 0)
        assert STEP_IN_HOT in Seen(daemon.snapshot(), pid=actor.pid).sources("hot")
    finally:
        harness.run("umount", "--lazy", mount, status=None)


def holds(daemon, path):
    return any(str(path) in pathlib.Path(f"/proc/{pid}/maps").read_text()
               for pid in symbolizers(daemon))
