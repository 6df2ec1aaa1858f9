"""Files, flags, reloading and pausing."""

import os
import signal
import socket

import pytest

import harness
from service.users import needs_root


def start_alone(work, *flags, **options):
    """Runs a daemon that is expected to end by itself."""
    (work / "empty.conf").touch()
    words = ("--config", work / "empty.conf", *flags)
    return harness.run(harness.BUILD / "perfsnapd", *words, **options)


def labels(snapshot):
    return {label.get("key"): label.get("value") for label in snapshot.root.iter("Label")}


def test_drop_ins_follow_the_file_and_flags_win(daemons, work):
    drop_ins = work / "perfsnap.conf.d"
    drop_ins.mkdir()
    (drop_ins / "10-a.conf").write_text("[Daemon]\nLabel=role=web\nLabel=zone=<1>\n")
    (drop_ins / "20-b.conf").write_text("[Daemon]\nLabel=role=db\n")
    (drop_ins / "30-c.conf.dpkg-old").write_text("rubbish")
    daemon = daemons("-e", "page-faults", "-c", 500, settings="Event=cpu-clock\nFrequency=9\n")

    (event,) = daemon.status()["events"]
    assert (event["name"], event["frequency"], event["period"]) == ("page-faults", 0, 500)
    assert labels(daemon.snapshot()) == {"role": "db", "zone": "<1>"}


@pytest.mark.parametrize(
    "content, complaint",
    [
        (b"[Daemon]\nKeep=1d\nEvent=cpu-clok\n", "bad.conf:3: Event=: "),
        (b"[Daemon]\nCpus=8000\n", "bad.conf:2: Cpus=: "),
        ("[Daemon]\nKeep=1d\n".encode("utf-16"), "bad.conf:1: this is not UTF-8 text"),
        (b"#" * (2 << 20), "holds at most 1 MB"),
        (None, "No such file"),
    ],
    ids=["event", "cpu", "utf-16", "huge", "missing"],
)
def test_check_config_says_file_line_and_cause(work, content, complaint):
    if content:
        (work / "bad.conf").write_bytes(content)
    result = start_alone(work, "--config", work / "bad.conf", "--check-config", status=1)
    assert complaint in result.stderr


def test_check_config_passes_the_example_and_touches_nothing(work):
    example = harness.ROOT / "src" / "daemon" / "settings" / "perfsnap.conf"
    start_alone(work, "--config", example, "--state-dir", work / "state", "--check-config")
    assert not (work / "state").exists()


@pytest.mark.parametrize("flags", ["--fast", "-F", "-F x", "-F 9 -c 9", "-e none -e cs", "status"])
def test_wrong_flags_are_wrong_usage(work, flags):
    assert "--help" in start_alone(work, "--check-config", *flags.split(), status=2).stderr


def test_a_failed_reload_leaves_the_old_settings_and_window_running(daemons):
    daemon = daemons(settings="Frequency=59\n")
    for content in ("Frequency=69\nKeep=soon\n", "Frequency=69\nEvent=r1:u,software/config=99/\n"):
        daemon.configure(content)
        assert "the old settings run on" in daemon.cli("reload", status=1).stderr
        assert daemon.status()["events"][0]["frequency"] == 59
    assert daemon.snapshot().path.name.endswith("-1.xml.gz")


def test_sighup_applies_new_settings_on_the_same_counter(daemons):
    daemon = daemons(settings="Frequency=59\n")
    daemon.configure("Frequency=69\nLabel=a=b\n")
    daemon.process.send_signal(signal.SIGHUP)
    harness.wait_until(lambda: daemon.status()["events"][0]["frequency"] == 69)

    snapshot = daemon.snapshot()
    assert labels(snapshot) == {"a": "b"}
    assert {cpu.get("pmc") for cpu in snapshot.root.iter("Cpu")} == {"0"}
    harness.wait_until(lambda: len(daemon.snapshot_paths()) == 2)
    first = harness.Snapshot(daemon.snapshot_paths()[0])
    assert first.root.find(".//Event").get("frequency") == "59"


def test_a_pause_gives_the_counters_up_and_takes_no_samples(daemons, busy):
    daemon = daemons()
    daemon.await_samples()
    assert "EBUSY" in daemon.cli("disable", "all", 0, status=1).stderr
    daemon.cli("pause")
    daemon.cli("pause")
    daemon.cli("disable", "all", "all")
    assert daemon.status()["state"] == "paused"
    assert daemon.snapshot().total() == 0

    daemon.cli("resume")
    assert daemon.figure("unsampled_cpus") == os.cpu_count()
    assert "unsampled on CPU" in daemon.cli("status").stdout
    daemon.cli("enable", "all", "all")
    daemon.await_samples()
    assert daemon.figure("unsampled_cpus") == 0


def test_a_pause_ends_by_itself(daemons):
    daemon = daemons()
    daemon.cli("pause", "--for", "1h")
    assert daemon.status()["resume_time"]
    daemon.cli("pause", "--for", "100ms")
    harness.wait_until(lambda: daemon.figure("paused") == 0)
    assert daemon.status()["resume_time"] is None
    daemon.cli("pause", "--for", "0", status=2)


def test_a_second_daemon_is_refused_and_harms_nothing(daemons, work):
    daemon = daemons("-e", "none")
    same_socket = ("--socket", daemon.socket, "--state-dir", work / "other")
    assert "another daemon" in start_alone(work, *same_socket, status=1).stderr
    same_state = ("--socket", work / "other.socket", "--state-dir", daemon.state)
    assert "another daemon" in start_alone(work, *same_state, status=1).stderr
    assert daemon.snapshot().path.name.endswith("-1.xml.gz")


def test_a_stale_socket_is_replaced_and_another_file_is_not(daemons, work):
    (work / "file").write_text("precious")
    flags = ("--socket", work / "file", "--state-dir", work / "state")
    assert "not a socket" in start_alone(work, *flags, status=1).stderr
    assert (work / "file").read_text() == "precious"

    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(work / "control"))
    assert daemons("-e", "none").request("version") == ["OK protocol=1"]


def test_systemd_hears_ready_then_the_watchdog_then_stopping(daemons, work, spawn):
    """Someone must listen from the start: the daemon waits once ten messages are unread."""
    notify, heard = work / "notify", work / "heard"
    heard.touch()
    spawn("socat", "-u", f"UNIX-RECV:{notify}", f"OPEN:{heard}")
    harness.wait_until(notify.exists)
    daemon = daemons(env={**os.environ, "NOTIFY_SOCKET": str(notify), "WATCHDOG_USEC": "600000"})
    harness.wait_until(lambda: "READY=1WATCHDOG=1" in heard.read_text())
    assert "STOPPING" not in heard.read_text()
    assert daemon.stop() == 0
    harness.wait_until(lambda: "STOPPING=1" in heard.read_text())


def test_the_metrics_file_follows_the_daemon(daemons, work, busy):
    path = work / "perfsnap.prom"

    def metrics():
        lines = path.read_text().splitlines() if path.exists() else []
        return {line.split()[0]: float(line.split()[1]) for line in lines if line[0] != "#"}

    daemon = daemons("--metrics-file", path)
    daemon.await_samples()
    daemon.cli("pause")
    harness.wait_until(lambda: metrics().get("perfsnap_snapshots_written_total") == 1)
    found = metrics()
    assert found["perfsnap_paused"] == 1
    assert found["perfsnap_samples_total"] == harness.Snapshot(daemon.snapshot_paths()[0]).total()
    assert found["perfsnap_snapshots_failed_total"] == found["perfsnap_unsampled_cpus"] == 0
    assert 0 < found["perfsnap_cpu_seconds_total"] and 1e6 < found["perfsnap_resident_bytes"]
    assert "# TYPE perfsnap_lost_samples_total counter" in path.read_text()


@needs_root
def test_every_thread_has_given_up_what_it_does_not_need(daemons):
    daemon = daemons()
    daemon.request("snapshot")
    chown, net_admin, sys_module, sys_admin = 0, 12, 16, 21
    unneeded = [chown, net_admin, sys_module]
    unneeded += [sys_admin] if harness.paranoid_level() <= 2 else []

    lines = harness.run("sh", "-c", f"cat /proc/{daemon.process.pid}/task/*/status", status=None)
    sets = [line for line in lines.stdout.splitlines() if line.startswith(("CapPrm", "CapBnd"))]
    assert len(sets) > 2
    assert not [line for line in sets for bit in unneeded if int(line.split()[1], 16) >> bit & 1]
