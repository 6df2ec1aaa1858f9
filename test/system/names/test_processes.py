"""Files and processes change under the daemon. No sample gets another program's name."""

import os
import shutil

import pytest

import harness
from names.stage import ROOMY_RINGS, Seen, build, build_library, in_namespace, include

BEFORE_AND_AFTER = pytest.mark.parametrize("early", [True, False], ids=["before", "after"])
HOT_NAMES = {"old", "new", "host", "guest"}


def start(stage, early, prepare):
    """Starts the daemon after `prepare` or before it."""
    prepared = prepare() if early else None
    daemon = stage.daemon()
    return daemon, prepared or prepare()


def build_named(work, name, *flags, **options):
    return build(work / name, f"-DHOT={name}", *flags, **options)


def hot_names(seen):
    return HOT_NAMES & set(seen.samples)


def assert_gets_names(daemon, actor, name):
    """Blanks may come first."""
    def names_after_cue():
        actor.cue()
        return HOT_NAMES & set(daemon.snapshot().own_samples(pid=actor.pid))

    assert harness.wait_until(names_after_cue, "names") == {name}


@BEFORE_AND_AFTER
@pytest.mark.parametrize("kind", ["program", "library"])
@pytest.mark.parametrize("fate", ["deleted", "replaced", "moved aside"])
def test_an_upgrade_while_it_runs(stage, work, early, kind, fate):
    make = build if kind == "program" else build_library
    path, new = make(work / "libfile.so", "-DHOT=old"), make(work / "new", "-DHOT=new")
    program = path if kind == "program" else build(work / "main", path, sources=["cued.c"])

    def run_and_upgrade():
        old = stage.actor(program)
        if fate == "deleted":
            path.unlink()
            shutil.copy(new, path)
        elif fate == "moved aside":
            path.rename(work / "aside").chmod(0o700)
        if fate != "deleted":
            new.rename(path)
        return old, stage.actor(program)

    daemon, actors = start(stage, early, run_and_upgrade)
    for actor in actors:
        actor.cue()
    snapshot = daemon.snapshot()
    assert [hot_names(Seen(snapshot, pid=actor.pid)) for actor in actors] == [{"old"}, {"new"}]


@pytest.mark.parametrize("keeps_date", [False, True])
def test_a_file_overwritten_in_place(stage, work, keeps_date):
    old, new = build_named(work, "old"), build_named(work, "new")
    assert old.stat().st_size == new.stat().st_size
    os.utime(old, (1, 1))
    daemon = stage.daemon()
    first = stage.actor(old)
    first.cue()
    assert hot_names(Seen(daemon.snapshot(), pid=first.pid)) == {"old"}
    first.perform()
    old.write_bytes(new.read_bytes())
    if keeps_date:
        os.utime(old, (1, 1))
    second = stage.actor(old)
    second.cue()
    snapshot = daemon.snapshot()
    assert hot_names(Seen(snapshot, pid=first.pid)) <= {"old"}
    assert hot_names(Seen(snapshot, pid=second.pid)) == {"new"}


@pytest.mark.parametrize("stacks", ["none", "dwarf"])
@pytest.mark.parametrize("keeps_date", [False, True])
def test_a_file_overwritten_twice_before_the_daemon_looks(stage, work, keeps_date, stacks):
    """With stacks, the samples of the runs that are over wait while the last one gives more."""
    old, new = build_named(work, "old"), build_named(work, "new")
    path = work / "program"
    daemon = stage.daemon(*ROOMY_RINGS, "-g", stacks)

    def overwrite(source):
        shutil.copy(source, path)
        if keeps_date:
            os.utime(path, (1, 1))

    def run_three_versions():
        path.unlink(missing_ok=True)
        with harness.frozen(daemon.process):
            over = []
            for _ in range(2):
                overwrite(old)
                over.append(stage.spawn(path, 0.05))
                assert over[-1].wait() == 0
            overwrite(new)
            last = stage.actor(path)
        for _ in range(3):
            last.cue()
        return *over, last

    (*over, last), snapshot = daemon.snapshot_with_samples(run_three_versions, 4)
    assert [Seen(snapshot, pid=run.pid).is_blank(path) for run in over] == [True, True]
    assert_gets_names(daemon, last, "new")


def test_a_program_started_twice_and_deleted_before_the_daemon_looks(stage, work):
    old = build_named(work, "old")
    daemon = stage.daemon()
    with harness.frozen(daemon.process):
        actors = [stage.actor(old), stage.actor(old)]
        old.unlink()
    for actor in actors:
        assert_gets_names(daemon, actor, "old")


def test_a_file_that_is_gone_before_the_daemon_looks(stage, work):
    """The next file is given its path, and by most file systems its inode too."""
    old, new = build_named(work, "old"), build_named(work, "new")
    daemon = stage.daemon(*ROOMY_RINGS)
    with harness.frozen(daemon.process):
        gone = stage.actor(old)
        gone.perform()
        old.unlink()
        shutil.copy2(new, old)
    assert Seen(daemon.snapshot(), pid=gone.pid).is_blank(old)


@BEFORE_AND_AFTER
@pytest.mark.parametrize("mount", [
    "mount -t tmpfs none app; cp guest app/spin",
    "mkdir up; mount -t tmpfs none up; mkdir up/per up/work low; cp guest low/spin;"
    "mount -t overlay -o lowerdir=low,upperdir=up/per,workdir=up/work none app",
    "mkdir up; mount -t tmpfs none up; mkdir up/per up/work up/low; cp guest up/low/spin;"
    "mount -t overlay -o lowerdir=up/low,upperdir=up/per,workdir=up/work none app; touch app/spin",
], ids=["tmpfs", "overlay", "overlay after a copy-up"])
def test_another_binary_at_the_same_path_in_a_container(stage, work, early, mount):
    host = build(work / "app" / "spin", "-DHOT=host")
    build_named(work, "guest")
    container = in_namespace(f"{mount}; exec {host}")
    daemon, actors = start(stage, early,
                           lambda: [stage.actor(host), stage.actor(*container, cwd=work)])
    for actor in actors:
        actor.cue()
    first = daemon.snapshot()
    for actor in actors:
        actor.perform()
    for snapshot in (first, daemon.snapshot()):
        assert [hot_names(Seen(snapshot, pid=a.pid)) for a in actors] == [{"host"}, {"guest"}]


def test_a_container_that_ends_before_the_first_snapshot(stage, work):
    host = build(work / "app" / "spin", "-DHOT=host")
    build_named(work, "guest")
    daemon = stage.daemon()
    script = f"mount -t tmpfs none app; cp guest app/spin; exec {host}"
    guest = stage.actor(*in_namespace(script), cwd=work)
    holders = ["find", "-L", f"/proc/{daemon.process.pid}/fd", "-maxdepth", 1, "-samefile"]
    harness.wait_until(lambda: harness.run(*holders, f"/proc/{guest.pid}/exe", status=None).stdout,
                       "the daemon to open the file")
    guest.perform()
    assert hot_names(Seen(daemon.snapshot(), pid=guest.pid)) == {"guest"}


def test_a_program_run_from_a_memfd(stage, work):
    with os.fdopen(os.memfd_create("payload"), "wb") as file:
        file.write(build(work / "spin").read_bytes())
        file.flush()
        path = f"/proc/{os.getpid()}/fd/{file.fileno()}"
        for seen in stage.watch(path, flags=include("/memfd:payload*")):
            assert (seen.top, seen.frames("hot")[0].module) == ("hot", "/memfd:payload")


@pytest.mark.parametrize("runs", [200, pytest.param(2000, marks=pytest.mark.slow)])
def test_many_runs_of_5_ms(stage, work, runs):
    program = build(work / "brief")
    daemon = stage.daemon()
    harness.run("sh", "-c", f"for i in $(seq {runs}); do {program} 0.005; done")
    seen = Seen(daemon.snapshot(), exe=program)
    assert seen.samples["hot"] > 3 * runs
    assert seen.names_in(program).isdisjoint({"[unknown]"})


@pytest.fixture
def lives(work):
    return build(work / "lives", "-DHOT=old", "-no-pie", sources=["lives.c", "hot.c"])


@BEFORE_AND_AFTER
def test_another_library_at_the_same_address(stage, work, lives, early):
    libraries = [build_library(work / f"{name}.so", f"-DHOT={name}") for name in ("old", "new")]
    daemon, actor = start(stage, early, lambda: stage.actor(lives, "swap-libraries", *libraries))
    first_address, second_address = actor.perform().split()
    assert first_address == second_address
    seen = Seen(daemon.snapshot(), pid=actor.pid)
    assert all(library.stem in seen.names_in(library) for library in libraries)
    assert 0.5 < seen.samples["old"] / seen.samples["new"] < 2


@BEFORE_AND_AFTER
def test_fork_without_exec(stage, lives, early):
    daemon, actor = start(stage, early, lambda: stage.actor(lives, "fork"))
    child = actor.perform()
    assert Seen(daemon.snapshot(), pid=child).top == "old"


@BEFORE_AND_AFTER
def test_exec_of_a_program_at_the_same_addresses(stage, work, lives, early):
    new = build_named(work, "new", "-no-pie")
    daemon, actor = start(stage, early, lambda: stage.actor(lives, "exec", new, "0.08"))
    actor.perform()
    snapshot = daemon.snapshot()
    assert hot_names(Seen(snapshot, pid=actor.pid, exe=lives)) == {"old"}
    assert hot_names(Seen(snapshot, pid=actor.pid, exe=new)) == {"new"}


@BEFORE_AND_AFTER
def test_the_main_thread_ends_first(stage, work, lives, early):
    library = build_library(work / "new.so", "-DHOT=new")
    daemon, actor = start(stage, early, lambda: stage.actor(lives, "end-main-thread", library))
    actor.perform()
    assert hot_names(Seen(daemon.snapshot(), pid=actor.pid)) == {"old", "new"}


def test_a_pid_used_again(stage, work):
    """clone3() takes the pid, so the machine's own count stays as it is."""
    old, new = build_named(work, "old", "-no-pie"), build_named(work, "new", "-no-pie")
    with_pid = build(work / "with-pid", sources=["with-pid.c"])
    first = stage.actor(old)
    daemon = stage.daemon()
    first.perform()
    harness.run(with_pid, first.pid, new, "0.08")
    snapshot = daemon.snapshot()
    assert hot_names(Seen(snapshot, pid=first.pid, exe=old)) == {"old"}
    assert hot_names(Seen(snapshot, pid=first.pid, exe=new)) == {"new"}
