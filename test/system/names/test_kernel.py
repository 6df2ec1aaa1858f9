"""The kernel's code has names, and its addresses stay secret."""

import pathlib
import re

import pytest

import harness
from names.stage import Seen, build, include
from testbed import DebianGuest

WITH_KERNEL = ("-F", "999", "-g", "fp", *include("dd"))
IN_KERNEL = ["cued.c", "in-kernel.c"]
HOT_BPF = re.compile(r"bpf_prog_\w+_hot")


def kernel_frames(snapshot, **wanted):
    return [frame for stack in snapshot.stacks(**wanted) for frame in stack.frames
            if re.fullmatch(r"\[(?!vdso|jit|unknown).*\]", frame.module)]


def copy_zeros(daemon, spawn):
    child = spawn("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=3000", "status=none")
    assert child.wait() == 0
    return kernel_frames(daemon.snapshot(), pid=child.pid)


def test_names_and_addresses_agree_with_kallsyms(daemons, spawn):
    frames = copy_zeros(daemons(*WITH_KERNEL), spawn)
    symbols = [line.split() for line in pathlib.Path("/proc/kallsyms").read_text().splitlines()]
    start = next(int(fields[0], 16) for fields in symbols if fields[2] == "_stext")
    known = {(fields[2], int(fields[0], 16) - start) for fields in symbols}
    found = {(frame.name, int(frame.symbol.get("address"), 16))
             for frame in frames if frame.module == "[kernel]"}
    assert "vfs_read" in dict(found)
    assert found <= known


def test_kallsyms_all_zeros(daemons, spawn, work):
    zeros = work / "zeros"
    zeros.write_text(re.sub(r"(?m)^\w+", "0" * 16, pathlib.Path("/proc/kallsyms").read_text()))
    daemon = daemons(*WITH_KERNEL, wrapper=harness.mounted(f"--bind {zeros} /proc/kallsyms"))
    frames = copy_zeros(daemon, spawn) + copy_zeros(daemon, spawn)
    assert {(f.name, f.symbol.get("address"), f.location.get("offset")) for f in frames} == {
        ("[unknown]", "0x0", "0")}
    assert daemon.log().count("CAP_SYSLOG") == 1


@pytest.fixture
def program(work):
    """One that loads a BPF program as it starts, and burns in it."""
    setting = pathlib.Path("/proc/sys/net/core/bpf_jit_kallsyms")
    if not setting.exists() or setting.read_text() != "1\n":
        pytest.skip("this kernel does not compile BPF programs, or does not list them")
    return build(work / "bpf", sources=IN_KERNEL)


def test_bpf_programs(stage, program):
    early = stage.actor(program)
    daemon = stage.daemons("-F", "999", "-g", "none", *include(program))
    late = stage.actor(program)
    early.cue()
    late.perform()
    snapshot = daemon.snapshot()
    for actor in (early, late):
        assert HOT_BPF.fullmatch(Seen(snapshot, pid=actor.pid).top)


def test_a_bpf_program_that_goes_while_its_samples_wait_for_rules(daemons, spawn, program):
    daemon = daemons("-F", "199", "-g", "dwarf", *include(program))

    def run_unseen():
        with harness.frozen(daemon.process):
            child = spawn(program, 0.1)
            assert child.wait() == 0
        return [child]

    [child], snapshot = daemon.snapshot_with_samples(run_unseen, 10)
    assert HOT_BPF.fullmatch(Seen(snapshot, pid=child.pid).top)


def test_a_bpf_program_whose_record_was_lost(stage, spawn, program):
    daemon = stage.daemons("-F", "199", "-g", "none", *include(program), *include("dd"))
    assert copy_zeros(daemon, spawn)  # so kallsyms has been read
    with harness.frozen(daemon.process):
        harness.flood_with_changes(spawn)
        actor = stage.actor(program)

    def is_named():
        actor.cue()
        samples = daemon.snapshot().own_samples(pid=actor.pid)
        return any(map(HOT_BPF.fullmatch, samples))

    harness.wait_until(is_named, "the program's name")
    assert daemon.figure("lost_changes") > 0


@pytest.mark.guest
@pytest.mark.slow
def test_a_module_and_a_bpf_program_loaded_after_the_start(work):
    files = [build(work / "bpf", sources=IN_KERNEL),
             build(work / "hash", '-DHASH="sha3-256"', sources=IN_KERNEL)]
    result = DebianGuest(work, modules=True).run("""
        echo Frequency=199 >>/etc/perfsnap/perfsnap.conf
        systemctl start perfsnapd
        dd if=/dev/zero of=/dev/null bs=1M count=100
        perfsnap snapshot
        if grep sha3 /proc/modules; then exit 1; fi
        ./hash 1
        ./bpf 1
        perfsnap snapshot -o out/a.xml
        grep -F '[sha3_generic]' /proc/kallsyms > out/symbols
        cat /sys/module/sha3_generic/sections/.text > out/text
    """, files=files)
    snapshot = harness.Snapshot(result.out / "a.xml")
    assert HOT_BPF.fullmatch(Seen(snapshot, name="bpf").top)

    seen = Seen(snapshot, name="hash")
    frame = seen.frames(seen.top)[0]
    address = int((result.out / "text").read_text(), 16) + int(frame.symbol.get("address"), 16)
    assert frame.module == "[sha3_generic]" and frame.symbol.get("buildId")
    assert re.search(rf"{address:x} [tT] {frame.name}\t", (result.out / "symbols").read_text())
