"""Generated code is named by its process's own map, and by no other."""

import os
import pathlib

import pytest

import harness
from names.stage import (PROGRAMS, STRANGER, Seen, as_user, build, build_library, in_namespace,
                         include, status_of, symbolizers)

CODE_ADDRESS, PAGE = 0x200000000, 0x1000


def contained(command, *flags):
    """With a /tmp of its own, so that no map is left behind."""
    return in_namespace(f"mount -t tmpfs none /tmp; exec {command}", *flags)


NAMESPACES = pytest.mark.parametrize("flags", [(), ("--pid", "--fork")], ids=["mount", "pid"])


@NAMESPACES
def test_node(stage, work, flags):
    (work / "spin.js").write_text((PROGRAMS / "spin.js").read_text())
    command = 'node --perf-basic-prof -e "$(cat spin.js)"'
    unread = [*include("node"), "--runtimes", "none"]
    for seen in stage.watch(*contained(command, *flags), flags=unread, cwd=work):
        assert "hotInScript" in seen.top
        assert seen.frames(seen.top)[0].module == "[jit]"


def test_node_with_a_jitdump_file(stage, work):
    """V8 buffers the file, so it is whole only once the process has ended."""
    daemon = stage.daemon(*include("node"), "--runtimes", "none")
    (work / "spin.js").write_text((PROGRAMS / "spin.js").read_text())
    actor = stage.actor("node", "--perf-prof", "spin.js", cwd=work)
    for _ in range(5):
        actor.cue()
    holders = ["find", f"/proc/{daemon.process.pid}/fd", "-lname", f"/proc/{actor.pid}/mem"]
    harness.wait_until(lambda: harness.run(*holders, status=None).stdout, "a look at the process")
    actor.end()
    seen = Seen(daemon.snapshot(), pid=actor.pid)
    assert "hotInScript" in seen.top
    # node 20 writes garbage for the names of files, which must not be shown.
    assert {file for (_, file, _), in seen.sources(seen.top)} <= {"", "spin.js"}


@pytest.mark.parametrize("place, name", [
    ("memfd", "generated"), ("forked", "generated"), ("unloaded-library", "generated"),
    ("moved-program", "count"), ("moved-library", "hot")])
def test_code_wherever_it_lies(stage, work, place, name):
    build(work / "placed", sources=["cued.c", "placed.c"])
    build_library(work / "libhot.so")
    for seen in stage.watch(*contained(f"env PLACE={place} ./placed"), cwd=work):
        assert seen.top == name


def test_java_in_a_container(stage, work):
    harness.run("javac", "-d", work, PROGRAMS / "Spin.java")
    script = "mount -t tmpfs none /tmp; cp Spin.class /tmp; cd /tmp; exec java Spin"
    container = in_namespace(script, "--pid", "--fork", "--mount-proc")
    for seen in stage.watch(*container, flags=[*include("java"), "--runtimes", "none"], cwd=work):
        assert "void Spin.hot()" in seen.names_in("[jit]")


@pytest.fixture
def jit(stage, work):
    """A stranger's process, and the path of its map."""
    # Static, as one stray sample in libc.so adds 12 MB of its debug data to a symbolizer's memory.
    build(work / "jit", "-static", sources=["cued.c", "jit.c"])
    actor = stage.actor(*contained(" ".join([*as_user(STRANGER), "./jit"])), cwd=work)
    return actor, pathlib.Path(f"/proc/{actor.pid}/root/tmp/perf-{actor.pid}.map")


def append(path, *entries):
    with path.open("a") as file:
        for page, name in entries:
            file.write(f"{CODE_ADDRESS + page * PAGE:x} {PAGE:x} {name}\n")
    os.chown(path, STRANGER, STRANGER)


def top_after_cue(daemon, actor):
    actor.cue()
    return Seen(daemon.snapshot(), pid=actor.pid).top


def test_a_map_that_grows_is_rewritten_and_ends_with_its_container(stage, jit):
    actor, path = jit
    daemon = stage.daemon()
    append(path, (0, "older"), (0, "newer"), (1, "older"))
    assert top_after_cue(daemon, actor) == "newer"
    append(path, (1, "appended"), (2, "older"))
    assert top_after_cue(daemon, actor) == "appended"
    path.write_text("")
    append(path, (2, "rewritten"), *[(9, "filler")] * 9, (3, "last"))
    assert top_after_cue(daemon, actor) == "rewritten"
    actor.perform()
    assert Seen(daemon.snapshot(), pid=actor.pid).top == "last"


def test_a_map_that_is_not_the_processes_own(stage, jit):
    def make_unreadable():
        os.chown(path, 0, 0)
        path.chmod(0o600)

    actor, path = jit
    daemon = stage.daemon()
    faults = {
        "stale": lambda: os.utime(path, (path.stat().st_mtime - 60,) * 2),
        "foreign": lambda: os.chown(path, STRANGER + 1, STRANGER + 1),
        "unreadable": make_unreadable,
        "link": lambda: path.symlink_to(path.rename(path.with_name("target")).name),
        "sound": lambda: None,
    }
    for page, (name, spoil) in enumerate(faults.items()):
        path.unlink(missing_ok=True)
        append(path, (page, name))
        spoil()
        assert top_after_cue(daemon, actor) == ("sound" if name == "sound" else "[unknown]")


@pytest.mark.unsanitized
def test_memory_levels_off_while_a_map_keeps_growing(stage, work, jit):
    actor, path = jit
    daemon = stage.daemon()
    for page in range(4):
        cold = ((1000 + page * 500000 + i, "cold") for i in range(500000))
        append(path, *cold, (page, f"hot{page}"))
        assert top_after_cue(daemon, actor) == f"hot{page}"
    # An index of all these entries would alone take 32 MB.
    assert int(status_of(symbolizers(daemon)[0])["VmHWM"][0]) < 30_000
