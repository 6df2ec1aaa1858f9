"""What holds for every runtime: which processes are read, when, and within which bounds."""

import json
import os
import pathlib
import shutil
import signal
import time

import pytest

import harness

PROGRAMS = pathlib.Path(__file__).parent / "programs"
PYTHON = pathlib.Path("/usr/bin/python3").resolve()
IN_CONTAINER = ["unshare", "--pid", "--fork", "--mount-proc"]


def scripts_of(stack):
    return [frame.name for frame in stack.frames if frame.module == "[python]"]


def jobs_by_worker(snapshot, exe):
    jobs = {}
    for stack in snapshot.stacks(exe=exe):
        for name in scripts_of(stack):
            if name.startswith("job_"):
                jobs.setdefault(stack.process.get("name"), set()).add(name)
    return jobs


def await_jobs(daemon, exe, numbers):
    """Until a snapshot has each worker's own function. None may ever have another's."""
    def attempt():
        daemon.await_samples(200)
        jobs = jobs_by_worker(daemon.snapshot(), exe)
        assert all(names == {worker} for worker, names in jobs.items()), jobs
        return {f"job_{number:03}" for number in numbers} <= jobs.keys()

    harness.wait_until(attempt, "the workers' functions")


def pids_whose_memory_is_open(daemon):
    pids = []
    for descriptor in pathlib.Path(f"/proc/{daemon.process.pid}/fd").iterdir():
        try:
            target = pathlib.Path(os.readlink(descriptor))
        except FileNotFoundError:
            continue
        if target.name == "mem":
            pids.append(int(target.parent.name))
    return pids


def test_workers_in_a_container_beside_an_impostor_and_a_program_left_out(work, daemons, spawn):
    hidden = work / "hidden"
    hidden.mkdir()
    python = hidden / "python3"
    spawn(*IN_CONTAINER, "sh", "-c",
          'mount -t tmpfs none "$1" && cp "$2" "$3" && touch "$4" && exec "$3" "$5" 3 0.01',
          "sh", hidden, PYTHON, python, work / "copied", PROGRAMS / "prefork.py")
    harness.wait_until((work / "copied").exists)
    left_out = spawn(PYTHON, PROGRAMS / "prefork.py", 1, 0.02)
    daemon = daemons("-F", 999, "--include", f"program:{work}/*")
    spawn(harness.compile_program(work / "impostor", PROGRAMS / "impostor.c",
                                  flags=("-O1", "-rdynamic")))
    await_jobs(daemon, python, range(3))

    read = pids_whose_memory_is_open(daemon)
    assert len(read) >= 3 and not set(read) & {left_out.pid, *harness.children_of(left_out.pid)}
    first = next(pid for pid in read
                 if pathlib.Path(f"/proc/{pid}/comm").read_text() == "job_000\n")
    os.kill(first, signal.SIGKILL)
    daemon.snapshot()
    await_jobs(daemon, python, [1, 2])

    unnamed = {module["module"]: module["samples"] for module in daemon.status()["unnamed_modules"]}
    assert unnamed.get(str(python), 0) < daemon.figure("named_samples") / 20

    unread, = harness.wait_until(lambda: daemon.status()["unread_runtimes"])
    assert (unread["program"], unread["runtime"]) == ("impostor", "python")
    sentence = f"impostor lacks its python frames: {unread['reason']}"
    assert unread["reason"] and sentence in " ".join(daemon.cli("status").stdout.split())
    findings = json.loads(daemon.cli("doctor", "--json", status=None).stdout)
    assert "impostor lacks its python frames" in json.dumps(findings)
    counts = {runtime["name"]: runtime["processes"] for runtime in daemon.status()["runtimes"]}
    assert counts.pop("python") in (2, 3) and counts == {"java": 0, "node": 0, "php": 0}


def record(work, *flags, name="brief"):
    harness.perfsnap("record", *flags, "-o", work / "out.xml", "--", PYTHON,
                     PROGRAMS / "ever_new.py", 0.2, name)
    return [scripts_of(stack) for stack in harness.Snapshot(work / "out.xml").stacks()]


def test_a_script_of_200_ms_gets_its_names_cut_and_cleaned(work):
    """A loaded machine can keep the daemon from running for as long as the script lives."""
    name, shown = "\x1b[2J<" + "x" * 5000, "\\x1b[2J<" + "x" * 1019
    harness.wait_until(lambda: [shown, "main", "<module>"] in record(work, name=name))


def test_a_runtime_can_be_left_out(work):
    assert not any(record(work, "--runtimes", "Java, php"))
    refusal = harness.perfsnap("record", "--runtimes", "python,ruby", "-o", work / "x", status=2)
    assert '"ruby" is not python, java, node or php' in refusal.stderr


@pytest.mark.slow
def test_200_workers_get_their_names_within_bounds(work, daemons, spawn):
    python = shutil.copy(PYTHON, work / "python3")
    daemon = daemons("-F", 999, "--include", f"program:{work}/*")
    daemon.snapshot()
    bytes_before = daemon.figure("resident_bytes")
    master = spawn(python, PROGRAMS / "prefork.py", 200, 4)
    named = set()

    def attempt():
        time.sleep(10)
        jobs = jobs_by_worker(daemon.snapshot(), python)
        assert all(names == {worker} for worker, names in jobs.items()), jobs
        named.update(jobs)
        return len(named) == 200

    harness.wait_until(attempt, "200 workers' functions")
    more_mb = (daemon.figure("resident_bytes") - bytes_before) / 2**20
    print(f"\n{more_mb:.1f} MB more")
    assert more_mb < 64
    assert len(pids_whose_memory_is_open(daemon)) in (200, 201)
    os.killpg(master.pid, signal.SIGKILL)
    harness.wait_until(lambda: not pids_whose_memory_is_open(daemon), "their memory to be closed")


@pytest.mark.slow
def test_memory_levels_off_under_a_program_that_keeps_compiling(work, daemons, spawn):
    python = shutil.copy(PYTHON, work / "python3")
    daemon = daemons("-F", 4999, "--include", f"program:{work}/*", "--memory-max", "32M")
    spawn(python, PROGRAMS / "ever_new.py", 3600)
    names, sizes = 0, []
    while names < 40_000:
        time.sleep(2)
        path = daemon.cli("snapshot").stdout.strip()
        names += int(harness.run("zgrep", "-c", 'name="fresh_', path, status=None).stdout)
        sizes.append(daemon.figure("resident_bytes") / 2**20)
        assert len(sizes) < 300, names
    print(f"\n{names} functions; MB resident:", *(f"{size:.0f}" for size in sizes))
    half = len(sizes) // 2
    assert max(sizes[half:]) < max(sizes[:half]) + 4
    assert daemon.figure("reduced_samples") == 0
