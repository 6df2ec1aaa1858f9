"""The counter table and its allocations, through the socket of a real daemon."""

import json
import shutil
import subprocess
import sys

import harness

PAGES = 2000


def unavailable(daemon):
    rows = json.loads(daemon.cli("counters", "--unavailable", "--json").stdout)["counters"]
    return {(row["cpu"], row["pmc"]): row["state"] for row in rows}


def test_the_checks_come_in_the_order_of_the_man_page(daemons, as_user):
    daemon = daemons()
    assert "EPERM" in as_user("disable", "-1", "99", socket=daemon.socket, status=1).stderr
    for cpu in ("-1", "x", "8192", "99999999999999999999"):
        assert "EINVAL: there is no such CPU" in daemon.cli("disable", cpu, 0, status=1).stderr
    for pmc in ("-1", "x", "64"):
        assert "EINVAL: there is no such counter" in daemon.cli("enable", 0, pmc, status=1).stderr
    assert daemon.request("disable 0 0") == [
        "ERR EBUSY counter 0 on CPU 0 is sampling cpu-clock for the always-on recording; "
        '"perfsnap pause" frees it'
    ]
    for request in ("enable 0 0", "disable 0 3", "disable 0 3", "enable 0 3", "enable 0 3"):
        assert daemon.request(request) == ["OK"]
    daemon.cli("disable", 0, status=2)


def test_all_changes_every_counter_or_none(daemons, session, cpus):
    daemon = daemons("-e", "none")
    owner = session(daemon)
    owner.ok("allocate event=cs cpu=1 pmc=7")
    assert "counter 7 on CPU 1" in daemon.cli("disable", "all", "all", status=1).stderr
    assert unavailable(daemon) == {(1, 7): "stopped"}
    daemon.cli("disable", "all", 2)
    assert unavailable(daemon) == {(1, 7): "stopped", **{(cpu, 2): "disabled" for cpu in cpus}}


def test_a_process_needs_its_number_on_every_cpu(daemons, session, cpus):
    daemon = daemons("-e", "none")
    owner = session(daemon)
    owner.ok("disable 1 0")
    assert owner.ok("allocate event=cs cpu=0")["pmc"] == 0
    assert owner.ok("allocate event=cs cpu=1")["pmc"] == 1
    assert owner.ok("allocate event=cs pid=self")["pmc"] == 2
    for cpu in cpus:
        assert "releases it or ends" in owner.ask(f"disable {cpu} 2")
        assert owner.ask(f"allocate event=cs cpu={cpu} pmc=2").startswith("ERR EBUSY")
    for _ in range(13):
        owner.ok("allocate event=cs pid=self")
    assert "EBUSY all 16 software counters" in owner.ask("allocate event=cs pid=self")


def test_wrong_allocations_are_refused_by_name(daemons, session):
    daemon = daemons("-e", "none")
    owner = session(daemon)
    for request, refusal in [
        ("event=cs", "EINVAL allocate needs either"),
        ("event=cs cpu=0 pid=1", "EINVAL allocate needs either"),
        ("cpu=0", "EINVAL allocate needs event"),
        ("event=cs cpu=all", "EINVAL there is no such CPU"),
        ("event=cs cpu=0 pmc=-1", "EINVAL there is no such counter"),
        ("event=cs cpu=0 on_exec=yes", "EINVAL on_exec"),
        ("event=page-fault cpu=0", "did you mean page-faults"),
        ("event=cs pid=2147483647", "ESRCH"),
    ]:
        assert refusal in owner.ask(f"allocate {request}")
    assert unavailable(daemon) == {}
    theirs = owner.ok("allocate event=cs cpu=0")["id"]
    assert session(daemon).ask(f"read {theirs}").startswith("ERR EINVAL")


def test_a_process_is_counted_with_old_and_new_threads_and_children(
    daemons, session, waiting_faults
):
    owner = session(daemons("-e", "none"))
    child = waiting_faults(PAGES)
    started, stopped = (owner.ok(f"allocate event=faults pid={child.pid}")["id"] for _ in "ab")
    for request in (f"start {started}", f"start {stopped}", f"stop {stopped}"):
        owner.ok(request)
    child.communicate()
    reading = owner.ok(f"read {started}")
    assert 5 * PAGES <= reading["value"] < 5.2 * PAGES
    assert 0 < reading["running"] == reading["enabled"]
    assert owner.ok(f"read {stopped}")["value"] < 0.1 * PAGES


def test_counters_are_freed_when_their_owner_dies(daemons, spawn):
    daemon = daemons("-e", "none")
    script = (
        "import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]);"
        "s.send(b'allocate event=cs cpu=0\\n'); input()"
    )
    owner = spawn(sys.executable, "-c", script, daemon.socket, stdin=subprocess.PIPE)
    harness.wait_until(lambda: unavailable(daemon))
    assert f"process {owner.pid} of user 0" in daemon.request("disable 0 0")[0]
    owner.kill()
    harness.wait_until(lambda: not unavailable(daemon))


def test_ordinary_users_learn_nothing_of_owners(daemons, session, as_user):
    daemon = daemons()
    owner = session(daemon)
    owner.ok("allocate event=major-faults pid=self")
    listed = as_user("counters", "-u", "-C", 0, "--json", socket=daemon.socket).stdout
    told = [(row["event"], row["owner"], row["scope"]) for row in json.loads(listed)["counters"]]
    assert told == [("cpu-clock", None, None), (None, None, None)]
    assert "major-faults" in daemon.cli("counters").stdout


def test_a_disabled_counter_is_given_to_nobody_even_after_a_restart(daemons, work, spin, cpus):
    daemon = daemons("-F", 499, "-g", "none")
    daemon.cli("pause")
    daemon.cli("disable", 1, "all")
    daemon.cli("disable", 0, 0)
    assert daemon.stop() == 0

    daemon = daemons("-F", 499, "-g", "none")
    states = unavailable(daemon)
    assert (states[0, 0], states[0, 1], states[1, 15]) == ("disabled", "running", "disabled")
    assert "unsampled=1" in " ".join(daemon.request("status"))
    for scope in (["-d", "10ms"], ["--", "true"]):
        assert "EBUSY" in daemon.cli("record", "-o", work / "r.xml", *scope, status=1).stderr
        assert "EBUSY" in daemon.cli("stat", *scope, status=1).stderr

    daemon.cli("enable", 1, 9)
    assert unavailable(daemon)[1, 9] == "running"
    harness.run("taskset", "-c", 1, spin, 0.1)
    snapshot = daemon.snapshot()
    report = daemon.cli("report", snapshot.path).stdout
    assert "CPU 1 of " in report and "had no counter" in report
    (counted,) = snapshot.root.iterfind(".//Cpu[@id='1']")
    assert counted.get("pmc") == "9" and int(counted.get("samples")) > 0
    assert "had no counter" not in daemon.cli("report", daemon.snapshot().path).stdout


def test_the_recording_starts_where_a_counter_is_freed(daemons, session):
    daemon = daemons()
    owner = session(daemon)
    daemon.cli("pause")
    held = [owner.ok("allocate event=cs cpu=0")["id"] for _ in range(16)]
    daemon.cli("resume")
    assert "unsampled=0" in " ".join(daemon.request("status"))
    owner.ok(f"release {held[4]}")
    assert "always-on" in owner.ask("disable 0 4")


def test_the_first_version_of_the_state_file_is_read(daemons, work):
    (work / "state").mkdir()
    shutil.copy(harness.ROOT / "test/fixtures/counters-1", work / "state/counters")
    assert unavailable(daemons("-e", "none"))[0, 3] == "disabled"


def test_a_damaged_state_file_is_set_aside_and_named(daemons, work):
    (work / "state").mkdir()
    (work / "state/counters").write_text("perfsnap-counters 1\ncpu 0 disabled 3\n")
    daemon = daemons("-e", "none")
    (aside,) = daemon.state.glob("counters*")
    assert aside.name in daemon.log() and "cut short" in daemon.log()
    assert unavailable(daemon) == {}


def test_a_change_that_cannot_be_stored_is_not_made(daemons):
    daemon = daemons("-e", "none")
    (daemon.state / "counters.new").mkdir()
    assert "nothing has changed" in daemon.cli("disable", 0, 3, status=1).stderr
    assert unavailable(daemon) == {}
