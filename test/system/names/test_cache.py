"""What is learned of a file outlives the daemon, and reaches no file that is not the same."""

import os
import shutil

import pytest

import harness
from names.stage import (STEP_IN_HOT, STRANGER, Seen, build, in_namespace, include, split_debug,
                         symbolizers)

SAME_ID = "-Wl,--build-id=0xabcdef01"


def see(stage, daemon, program):
    actor = stage.actor(program)
    actor.cue()
    seen = Seen(daemon.snapshot(), pid=actor.pid)
    actor.end()
    return seen


def see_with_new_daemon(stage, program):
    daemon = stage.daemon(state=stage.work / "state")
    seen = see(stage, daemon, program)
    assert daemon.stop() == 0, daemon.log()
    return seen


def files_with(work, text):
    return [path for path in (work / "state/cache").glob("*") if text in path.read_bytes()]


def test_a_second_daemon_adds_nothing_and_a_third_replaces_damage(stage, work):
    program = build(work / "spin", "-g")
    split_debug(program, work / "spin.debug", link=True)
    assert STEP_IN_HOT in see_with_new_daemon(stage, program).sources("hot")
    [cached] = files_with(work, b"hot.c")
    assert cached.stat().st_mode & 0o077 == cached.parent.stat().st_mode & 0o077 == 0

    # A unit that had been read from the debug file again would be appended again.
    count = cached.read_bytes().count(b"\x04step")
    assert STEP_IN_HOT in see_with_new_daemon(stage, program).sources("hot")
    assert cached.read_bytes().count(b"\x04step") == count == 1

    cached.write_bytes(cached.read_bytes().replace(b"\x04step", b"\x04stop"))
    assert STEP_IN_HOT in see_with_new_daemon(stage, program).sources("hot")
    assert files_with(work, b"\x04step") == [cached] and not files_with(work, b"\x04stop")


def test_compressed_dwarf_is_inflated_once_unless_its_copy_is_damaged(stage, work):
    filler = work / "filler.c"
    filler.write_text("".join(f"int padding_{i:0200};" for i in range(6000)))
    program = build(work / "spin", "-g", "-gz", filler)
    assert STEP_IN_HOT in see_with_new_daemon(stage, program).sources("hot")
    [sections] = files_with(work, b"padding_0")
    stored = sections.read_bytes()

    # Without its unit, the DWARF is opened again. What had to be inflated would be appended.
    for content in stored, stored.replace(b"step\0", b"stop\0"):
        sections.write_bytes(content)
        [units] = set(files_with(work, b"\x04step")) - {sections}
        units.unlink()
        assert STEP_IN_HOT in see_with_new_daemon(stage, program).sources("hot")
        assert sections.read_bytes() == stored


def test_a_debug_file_that_comes_later_is_used(stage, work):
    program = build(work / "spin", "-g")
    hidden = split_debug(program, work / "spin.debug", link=True).rename(work / "hidden")
    assert see_with_new_daemon(stage, program).is_blank(program)
    hidden.rename(work / "spin.debug")
    assert STEP_IN_HOT in see_with_new_daemon(stage, program).sources("hot")


def test_the_cache_may_be_deleted_and_a_foreign_one_is_left_alone(stage, work):
    first, second, third = (build(work / name, "-g", f"-DHOT={name}") for name in ("a", "b", "c"))
    cache = work / "state/cache"
    daemon = stage.daemon(state=work / "state")
    assert see(stage, daemon, first).top == "a"
    with harness.frozen(daemon.process):
        shutil.rmtree(cache)
    assert see(stage, daemon, second).top == "b"
    [cached] = files_with(work, b"hot.c")
    os.chown(cache, STRANGER, STRANGER)
    assert see(stage, daemon, third).top == "c"
    assert files_with(work, b"hot.c") == [cached]


def test_copies_share_and_a_forged_build_id_lends_nothing(stage, work):
    program = build(work / "spin", "-g", SAME_ID)
    copy = shutil.copy(program, work / "copy")
    forged = build(work / "forged", "-g", SAME_ID, "-DHOT=lie")
    os.chown(forged, STRANGER, STRANGER)
    daemon = stage.daemon(state=work / "state")
    actors = [stage.actor(path) for path in (forged, program, copy)]
    for actor in actors:
        actor.cue()
    snapshot = daemon.snapshot()
    assert [Seen(snapshot, pid=actor.pid).top for actor in actors] == ["lie", "hot", "hot"]
    assert STEP_IN_HOT in Seen(snapshot, pid=actors[2].pid).sources("hot")
    assert len(symbolizers(daemon)) == 2
    assert [path.name.split("-")[0] for path in files_with(work, b"\x03lie")] == [str(STRANGER)]
    assert [path.name.split("-")[0] for path in files_with(work, b"\x03hot")] == ["0"]


def test_a_symbolizer_that_has_read_two_users_files_stores_nothing(stage, work):
    daemon = stage.daemon(state=work / "state")
    for owner, name in enumerate(("one", "two", "six"), STRANGER):
        program = build(work / name, "-g", f"-DHOT={name}")
        os.chown(program, STRANGER if name == "six" else owner, -1)
        assert see(stage, daemon, program).top == name
    assert [path.name.split("-")[0] for path in files_with(work, b"hot.c")] == [str(STRANGER)]


def test_a_users_debug_file_never_enters_roots_cache(stage, work):
    program = build(work / "spin", "-g")
    os.chown(split_debug(program, work / "spin.debug", link=True), STRANGER, STRANGER)
    assert STEP_IN_HOT in see_with_new_daemon(stage, program).sources("hot")
    assert [path.name.split("-")[0] for path in files_with(work, b"hot.c")] == [str(STRANGER)]


def test_roots_file_in_an_image_reaches_neither_roots_symbolizer_nor_the_cache(stage, work):
    build(work / "root/spin", "-g", "-static", "-DHOT=guest")
    daemon = stage.daemon(*include("/spin"), state=work / "state")
    guest = stage.actor(*in_namespace(f"exec chroot {work}/root /spin"))
    guest.cue()
    assert Seen(daemon.snapshot(), pid=guest.pid).top == "guest"
    assert see(stage, daemon, build(work / "spin", "-g", "-DHOT=host")).top == "host"
    assert files_with(work, b"\x04host") and not files_with(work, b"\x05guest")


def test_record_without_the_service_caches_in_the_users_folder(work):
    program = build(work / "spin", "-g")
    harness.perfsnap("record", "-e", "cpu-clock:u", "-F", "999", "-o", work / "out.xml", "--",
                     "sh", "-c", f"echo | {program}", env={"XDG_CACHE_HOME": str(work)})
    assert any(b"hot.c" in path.read_bytes() for path in (work / "perfsnap/names").iterdir())


@pytest.mark.parametrize("foreign", ["home", "home/link"])
def test_root_caches_nothing_by_way_of_another_users_path(work, foreign):
    for folder in "home", "elsewhere":
        (work / folder).mkdir()
    (work / "home/link").symlink_to(work / "elsewhere")
    os.lchown(work / foreign, STRANGER, STRANGER)
    harness.perfsnap("record", "-e", "cpu-clock:u", "-o", work / "out.xml", "--", "true",
                     env={"XDG_CACHE_HOME": str(work / "home/link")})
    assert list((work / "elsewhere").iterdir()) == []
