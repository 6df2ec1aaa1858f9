"""Each process has its user and its parents, and on request its arguments."""

import json
import os
import pwd
import shlex
import signal

import pytest

import harness

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="acts as other users")

NOBODY = pwd.getpwnam("nobody").pw_uid
WITHOUT_BPF = harness.mounted("-t tmpfs none /sys/kernel/btf")


@pytest.fixture(scope="module")
def starter(module_work):
    return harness.compile_program(module_work / "starter", "starter.c")


@pytest.fixture(scope="module")
def job(module_work):
    return harness.compile_program(module_work / "job", "spin.c", flags=("-O1", "-static"))


def with_hook(daemon):
    if "may lack their users and arguments" in daemon.log():
        pytest.skip(daemon.log())
    return daemon


def snapshot_of(daemon, *commands):
    """From the first time that no record of a fork or an exec is lost."""
    def attempt():
        lost = daemon.figure("lost_changes")
        for command in commands:
            harness.run(*command)
        snapshot = daemon.snapshot()
        return daemon.figure("lost_changes") == lost and snapshot

    return harness.wait_until(attempt, "a window without loss")


def values(snapshot, exe, *keys):
    return {tuple(map(process.get, keys)) for process in snapshot.processes(exe=exe)}


def said(snapshot):
    return " ".join(value for element in snapshot.root.iter() for value in element.attrib.values())


def test_a_storm_of_short_runs_has_one_program_one_starter_and_one_user(daemons, starter, job):
    daemon = with_hook(daemons("-F", 1999, "-g", "none"))
    snapshot = snapshot_of(daemon, [starter, 100, NOBODY, f"{job} 0.002; true"])

    def rows(grouping):
        words = "report", "--json", "--comm", job, "--by", grouping, snapshot.path
        return json.loads(harness.perfsnap(*words).stdout)["rows"]

    assert values(snapshot, job, "uid", "user", "parent", "ancestor", "arguments") == {
        (str(NOBODY), "nobody", "sh", "starter", None)}
    [program] = rows("program")
    assert program["name"] == "job" and 50 < program["processes"] <= 100
    assert [row["name"] for row in rows("parent")] == ["starter"]
    assert [row["name"] for row in rows("user")] == ["nobody"]


def test_arguments_are_kept_on_request_as_a_shell_would_take_them(daemons, job):
    daemon = with_hook(daemons("-F", 999, "-g", "none", settings="CommandLines=yes\n"))
    odd = [str(job), "0.01", "", "two words", "it's <&> $HOME", "naïve"]
    snapshot = snapshot_of(daemon, odd, [job, "0.01", "x" * 5000])
    whole, cut = sorted((line for line, in values(snapshot, job, "arguments")), key=len)
    assert shlex.split(whole) == odd
    assert cut == f"{job} 0.01 {'x' * 5000}"[:2048] + "…"


def test_a_user_under_another_root_has_a_number_and_no_name(daemons, job):
    daemon = with_hook(daemons("-F", 999, "-g", "none"))
    snapshot = snapshot_of(
        daemon, ["chroot", f"--userspec=+{NOBODY}:+{NOBODY}", job.parent, "/job", 0.02])
    [process] = snapshot.processes(name="job", parentPid=os.getpid())
    assert (process.get("uid"), process.get("user")) == (str(NOBODY), None)


def test_an_excluded_starter_leaves_no_name_and_no_argument(daemons, work, job):
    secret = harness.compile_program(work / "hush-hush", "starter.c")
    daemon = daemons("-F", 999, "-g", "none", "--command-lines", "--exclude", f"program:{secret}")
    snapshot = snapshot_of(daemon, [secret, 5, "+0064177", f"exec {job} 0.01"])
    assert values(snapshot, job, "parent", "parentPid") == {("[excluded]", None)}
    assert "+0064177" not in said(snapshot)
    assert not [each for each in snapshot.root.iter("Process")
                if "hush-hush" in (each.get("parent"), each.get("ancestor"))]


def test_without_bpf_a_short_run_has_its_parents_and_no_wrong_user(daemons, starter, job):
    daemon = daemons("-F", 999, "-g", "none", wrapper=WITHOUT_BPF)
    snapshot = snapshot_of(daemon, [starter, 20, NOBODY, f"{job} 0.002; true"])
    assert values(snapshot, job, "parent", "ancestor") == {("sh", "starter")}
    assert values(snapshot, job, "uid") <= {(str(NOBODY),), (None,)}
    assert "may lack their users and arguments" in daemon.log()


def test_without_bpf_processes_that_are_older_than_the_daemon_are_known(
        daemons, spawn, starter, job, spin):
    """One old job has our root folder, and the other has its own."""
    command = f"{spin} 600 & chroot --userspec=+{NOBODY}:+{NOBODY} {job.parent} /job 600; true"
    old = spawn(starter, 1, 0, f"setpriv --reuid {NOBODY} {command}", start_new_session=True)
    try:
        daemon = daemons("-F", 999, "-g", "none", "--command-lines", wrapper=WITHOUT_BPF)
        keys = "uid", "user", "parent", "ancestor", "arguments"
        wanted = {(str(NOBODY), "nobody", "sh", "starter", f"{spin} 600"),
                  (str(NOBODY), None, "sh", "starter", "/job 600")}
        harness.wait_until(lambda: wanted <= {
            tuple(map(process.get, keys)) for process in daemon.snapshot().processes()})
    finally:
        os.killpg(old.pid, signal.SIGKILL)


@pytest.mark.parametrize("asks", [False, True])
def test_record_keeps_arguments_only_if_it_is_asked_itself(daemons, work, job, asks):
    daemon = daemons("-e", "none", *([] if asks else ["--command-lines"]))
    flags = ["--command-lines"] if asks else []
    daemon.cli("record", "-o", work / "run.xml.gz", *flags, "--", job, 0.2)
    assert values(harness.Snapshot(work / "run.xml.gz"), job, "user", "parent", "arguments") == {
        ("root", "perfsnap", f"{job} 0.2" if asks else None)}


def test_a_daemon_in_a_pid_namespace_notes_short_runs_by_its_own_pids(daemons, work, starter, job):
    with_hook(daemons("-g", "none")).stop()
    harness.run("unshare", "--pid", "--fork", "--mount-proc", harness.BUILD / "perfsnap",
                "--socket", work / "none", "record", "-g", "none", "-o", work / "run.xml", "--",
                starter, 10, NOBODY, f"{job} 0.002; true")
    assert values(harness.Snapshot(work / "run.xml"), job, "user", "ancestor") == {
        ("nobody", "starter")}
