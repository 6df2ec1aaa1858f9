"""perfsnap doctor on this machine. The service's findings are tested under systemd."""

import json
import shlex

import harness


def findings(result, check):
    report = json.loads(result.stdout)
    assert report["version"] == 1
    return [finding for finding in report["findings"] if finding["check"] == check]


def test_no_daemon_is_a_problem_with_a_command():
    lines = harness.perfsnap("doctor", status=1).stdout.splitlines()
    (at,) = [number for number, line in enumerate(lines) if line.split()[1] == "service"]
    assert lines[at].startswith("problem")
    assert lines[at + 1].split()[0] == "#" and "perfsnapd" in lines[at + 1]


def test_the_command_for_a_pause_mends_it(daemons):
    daemon = daemons()
    daemon.cli("pause")
    (finding,) = findings(daemon.cli("doctor", "--json", status=1), "recording")
    daemon.cli(*shlex.split(finding["command"])[1:])
    assert findings(daemon.cli("doctor", "--json"), "recording")[0]["level"] == "ok"


def test_a_missing_capability_is_named(daemons):
    daemon = daemons(wrapper=["setpriv", "--bounding-set=-syslog"])
    (finding,) = findings(daemon.cli("doctor", "--json", status=1), "capabilities")
    assert "CAP_SYSLOG" in finding["message"]


def test_a_stripped_program_leads_to_its_debug_package(daemons):
    daemon = daemons("-F", "499")
    harness.run("prlimit", "--cpu=2", "sha512sum", "/dev/zero", status=None)
    daemon.snapshot()
    found = findings(daemon.cli("doctor", "--json", status=None), "debug_files")
    assert "apt-get install coreutils-dbgsym" in [finding["command"] for finding in found]
