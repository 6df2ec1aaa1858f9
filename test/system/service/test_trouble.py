"""What is taken from the daemon or a recording is made again or reported, and never in silence."""

import os
import shutil
import signal
import stat
import subprocess
import time

import pytest

import harness
from service.users import GROUP_FLAGS, OTHER_USER, USE_GROUP, USER, needs_root


def take_away(folder, how, aside):
    """The daemon must be frozen, or it would make files and folders between these steps."""
    if how == "removed":
        harness.remove_folder(folder)
        return
    folder.rename(aside)
    if how == "emptied":
        folder.mkdir()
    if how == "copied":
        shutil.copytree(aside, folder)


@needs_root
@pytest.mark.parametrize("name", ["snapshots", "spool", "."])
def test_a_folder_that_is_taken_away_is_made_again(daemons, busy, work, name):
    daemon = daemons("-F", 199, "-g", "none", *GROUP_FLAGS)
    for number, how in enumerate(["removed", "moved", "emptied", "copied"], 1):
        daemon.await_samples()
        harness.wait_until((daemon.state / "spool" / f"{number}.spool").exists)
        harness.wait_until(lambda: daemon.figure("history_store_waiting") == 0)
        with harness.frozen(daemon.process):
            take_away(daemon.state / name, how, work / how)
        snapshot = daemon.snapshot()
        assert harness.sequence_of(snapshot.path) == number and snapshot.total() > 0
        for path, mode in (snapshot.path.parent, 0o2750), (snapshot.path, 0o640):
            assert (path.stat().st_gid, stat.S_IMODE(path.stat().st_mode)) == (USE_GROUP, mode)
        assert stat.S_IMODE((daemon.state / "spool").stat().st_mode) == 0o700
    assert "was removed, moved or replaced" in daemon.log()
    assert daemon.figure("snapshots_abandoned") == 0


@needs_root
def test_a_new_state_folder_is_locked_and_keeps_the_disabled_counters(daemons, work):
    daemon = daemons("-e", "none")
    daemon.cli("disable", 0, 1)
    counters = daemon.state / "counters"
    before = counters.read_text()
    with harness.frozen(daemon.process):
        harness.remove_folder(daemon.state)
    daemon.snapshot()
    harness.wait_until(counters.exists)
    assert counters.read_text() == before
    second = harness.run(harness.BUILD / "perfsnapd", "--config", daemon.config, "--socket",
                         work / "second", "--state-dir", daemon.state, status=1)
    assert "another daemon" in second.stderr


def test_a_spool_of_junk_is_not_said_to_be_counted(daemons):
    daemon = daemons("-e", "none")
    daemon.stop()
    (daemon.state / "spool" / "90.spool").write_text("junk\n" * 100)
    daemon = daemons("-e", "none")
    daemon.snapshot()
    assert "how many samples it held is not known" in daemon.log()
    assert "count as lost" not in daemon.log() and "cannot count" not in daemon.log()


@needs_root
def test_few_descriptors_cost_names_and_nothing_else(daemons, spawn, spin, work):
    daemon = daemons("-F", 999, "-g", "fp", f"--include=program:{work}/*",
                     wrapper=["prlimit", f"--nofile={128 + 8 * os.cpu_count()}"])
    room = daemon.figure("pinned_files_max")
    copies = [shutil.copy(spin, work / f"copy{i}") for i in range(3 * room)]
    crowd = []
    for copy in copies:
        crowd.append(spawn(copy, 600))
        crowd[-1].send_signal(signal.SIGSTOP)

    def run_each_in_turn():
        for child in crowd:
            child.send_signal(signal.SIGCONT)
            time.sleep(0.02)
            child.send_signal(signal.SIGSTOP)
        return daemon.figure("refused_files") > 0

    harness.wait_until(run_each_in_turn)
    assert daemon.snapshot().total() > 0
    daemon.cli("record", "-o", work / "beside.xml", "--", spin, 0.01)
    assert "LimitNOFILE=" in daemon.log() and "LimitNOFILE=" in daemon.cli("status").stdout
    assert "Too many open files" not in daemon.log()

    # Files that are mapped but no longer sampled make way for one that is.
    harness.wait_until(lambda: daemon.figure("pinned_files") <= room - room // 4)
    daemon.snapshot()
    harness.run(shutil.copy(spin, work / "late"), 0.5)
    assert "hot" in daemon.cli("report", daemon.snapshot().path).stdout


def test_a_symbolizer_that_is_killed_while_idle_is_reported(daemons, busy, spin):
    daemon = daemons("-F", 499, f"--include=program:{spin}")
    harness.wait_until(lambda: daemon.snapshot().own_samples(pid=busy.pid)["hot"], "a name")
    assert daemon.status()["last_worker_kill_time"] is None
    victim = harness.children_of(daemon.process.pid, "perfsnap-symbol")[0]
    os.kill(victim, signal.SIGKILL)
    harness.wait_until(lambda: daemon.figure("workers_killed") == 1)
    assert f"the symbolizer, pid {victim}, was killed by signal 9" in daemon.log()
    assert "1 killed" in daemon.cli("status").stdout
    assert "workers were killed" in daemon.cli("doctor", status=None).stdout

    # The workers that the daemon ends itself do not count.
    daemon.cli("pause")
    daemon.snapshot()
    assert daemon.status()["workers_killed"] == 1


def test_an_exporter_that_is_killed_is_reported(daemons, work):
    harness.copy_programs(work)
    exporter = work / "perfsnap-exporter"
    exporter.rename(work / "real")
    exporter.write_text(f'#!/bin/sh\nmkdir {work}/once 2>/dev/null && kill -9 $$\n'
                        f'exec {work}/real "$@"\n')
    exporter.chmod(0o755)
    metrics = work / "metrics.prom"
    daemon = daemons("-e", "none", programs=work, settings=f"MetricsFile={metrics}\n")
    daemon.snapshot()
    harness.wait_until(lambda: metrics.exists()
                       and "perfsnap_workers_killed_total 1\n" in metrics.read_text())
    assert "the exporter, pid" in daemon.log()


@pytest.mark.slow
def test_no_verb_waits_for_ever_on_a_stopped_daemon(daemons, spawn, work):
    daemon = daemons("-e", "none")
    verbs = [["status"], ["snapshot"], ["pause"], ["counters"], ["stat", "true"],
             ["record", "-o", work / "out.xml", "true"]]
    with harness.frozen(daemon.process):
        for child in [spawn(harness.BUILD / "perfsnap", "--socket", daemon.socket, *words,
                            stderr=subprocess.PIPE, text=True) for words in verbs]:
            assert "ETIMEDOUT" in child.communicate(timeout=harness.PATIENCE_S)[1]
            assert child.returncode == 1


@pytest.mark.slow
def test_a_long_export_is_waited_for(daemons, work):
    harness.copy_programs(work)
    exporter = work / "perfsnap-exporter"
    exporter.rename(work / "real")
    exporter.write_text(f'#!/bin/sh\nmkdir {work}/once 2>/dev/null && sleep 20\n'
                        f'exec {work}/real "$@"\n')
    exporter.chmod(0o755)
    assert daemons("-e", "none", programs=work).snapshot().path.exists()


@needs_root
@pytest.mark.skipif(harness.paranoid_level() > 2, reason="ordinary users may not record")
@pytest.mark.parametrize("kind", [0o4755, 0o2755, 0o711, "capability", None])
def test_a_set_id_program_is_named(spin, work, kind):
    if os.statvfs(work).f_flag & os.ST_NOSUID:
        pytest.skip("set-ID bits have no effect here")
    perfsnap = harness.copy_programs(work)
    program = shutil.copy(spin, work / "raised")
    os.chown(work, USER, USER)
    os.chown(program, OTHER_USER, OTHER_USER)
    if kind == "capability":
        net_raw = (0x02000001).to_bytes(4, "little") + (1 << 13).to_bytes(16, "little")
        os.setxattr(program, "security.capability", net_raw)
    elif kind:
        os.chmod(program, kind)

    def messages(*words):
        return harness.run(perfsnap, "--socket", "/nonexistent", *words, user=USER, group=USER,
                           extra_groups=[]).stderr

    for command in [program, 0.01], ["sh", "-c", f"{program} 0.01; true"]:
        said = messages("record", "-o", work / "out.xml", "--", *command)
        assert ("raised went unsampled" in said and "record -a" in said) == bool(kind), said
    assert ("raised goes uncounted" in messages("stat", "--", program, 0.01)) == bool(kind)


def test_an_empty_recording_says_why_it_may_be(work):
    result = harness.perfsnap("record", "-c", 10**10, "-o", work / "out.xml", "--", "true")
    assert "the recording is empty" in result.stderr
