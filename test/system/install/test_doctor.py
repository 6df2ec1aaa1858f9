"""perfsnap doctor, and the commands that it prints."""

import json
import os
import pathlib
import shlex

import pytest

import harness
from testbed import Container


def findings(result, check):
    report = json.loads(result.stdout)
    assert report["version"] == 1
    return [finding for finding in report["findings"] if finding["check"] == check]


def test_no_daemon_is_a_problem_with_a_command():
    lines = harness.perfsnap("doctor", status=1).stdout.splitlines()
    (at,) = [number for number, line in enumerate(lines) if line.split()[1] == "service"]
    assert lines[at].startswith("problem")
    assert lines[at + 1].split()[0] == "#" and "perfsnapd" in lines[at + 1]


def examine(daemon, check):
    """A crowded machine may add a problem of its own, such as lost samples."""
    result = daemon.cli("doctor", "--json", status=None)
    levels = {finding["level"] for finding in json.loads(result.stdout)["findings"]}
    assert result.returncode == ("problem" in levels)
    return findings(result, check)


def test_the_command_for_a_pause_mends_it(daemons):
    daemon = daemons()
    daemon.cli("pause")
    finding = examine(daemon, "recording")[0]
    assert (finding["level"], finding["mends"]) == ("problem", True)
    harness.perfsnap(*shlex.split(finding["command"])[1:])  # it names the daemon's socket
    (finding,) = examine(daemon, "recording")
    assert finding["level"] == "ok" or "lost" in finding["message"]


def test_a_missing_capability_is_named(daemons):
    daemon = daemons(wrapper=["setpriv", "--bounding-set=-syslog"])
    (finding,) = findings(daemon.cli("doctor", "--json", status=1), "capabilities")
    assert "CAP_SYSLOG" in finding["message"]


def test_waits_without_bpf_are_a_note_that_names_the_cause(daemons):
    if int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("the daemon needs CAP_SYS_ADMIN here, which also allows BPF")
    daemon = daemons("--waiting-frequency", 1, wrapper=["setpriv", "--bounding-set=-bpf"])
    (finding,) = harness.wait_until(lambda: examine(daemon, "waiting"))
    assert finding["level"] == "note"
    assert "CAP_BPF" in finding["message"]


def commands_after(daemons, *words, mends=True):
    """Other programs are kept out, as the daemon tells only the few worst modules."""
    daemon = daemons("-F", "499", "--include", f"program:{os.path.basename(words[0])}")
    harness.run("prlimit", "--cpu=2", *words, status=None)
    daemon.snapshot()
    found = examine(daemon, "debug_files")
    assert daemon.stop() == 0
    return [finding["command"] for finding in found if mends in (None, finding["mends"])]


def test_a_stripped_program_leads_to_its_debug_package(daemons):
    version = harness.run("dpkg-query", "--show", "--showformat=${Version}", "coreutils").stdout
    commands = commands_after(daemons, "sha512sum", "/dev/zero", mends=None)
    assert ["apt-get", "install", f"coreutils-dbgsym={version}"] in [
        shlex.split(command) for command in commands if command]


def test_the_command_for_a_program_of_no_package_installs_its_debug_file(work, daemons):
    whole = harness.compile_program(work / "whole", "spin.c")
    program = work / "unpackaged"
    harness.run("strip", "-o", program, whole)
    (command,) = [each for each in commands_after(daemons, program) if "build-id" in each]
    command = command.replace("/usr/lib/debug", f"{work}/debug")
    assert "set it to the debug file" in harness.run("bash", "-c", command, status=None).stderr
    harness.run("bash", "-c", command, env={**os.environ, "DEBUG_FILE": whole})

    later = daemons("-F", "499", settings=f"DebugDirectory={work}/debug\n")
    harness.run(program, "0.3")
    assert later.snapshot().own_samples(name="unpackaged")["hot"] > 0


SCRIPT = r"""
    mkdir -p /etc/perfsnap
    printf '[Daemon]\nSocket=/run/perfsnap/other one\n' >/etc/perfsnap/perfsnap.conf
    systemctl start perfsnapd
    perfsnap doctor >out/elsewhere || true
    eval "$(grep -A 1 ' service ' out/elsewhere | sed -n 's/^ *# //p')"
    perfsnap status

    systemd-run --wait --pipe -p SystemCallFilter=~perf_event_open -p SystemCallErrorNumber=EPERM \
        /usr/local/bin/perfsnap doctor --json >out/filtered || true
"""


@pytest.mark.container
def test_another_socket_and_a_seccomp_filter_are_recognized(work):
    out = Container(work).run(SCRIPT).out
    assert "# export PERFSNAP_SOCKET='/run/perfsnap/other one'" in (out / "elsewhere").read_text()
    found = {each["check"]: each for each in json.loads((out / "filtered").read_text())["findings"]}
    assert "seccomp" in found["kernel"]["message"] and not found["kernel"]["mends"]
    assert "pmu" not in found
