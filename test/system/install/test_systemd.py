"""The installed units, under a real systemd in a container."""

import json

import pytest

import harness
from testbed import Container

pytestmark = pytest.mark.container

SCRIPT = r"""
snapshots() { find /var/lib/perfsnap/snapshots -name '*.xml.gz' | sort; }
has_snapshots() { [ "$(snapshots | wc -l)" -ge "$1" ]; }
keep() { mkdir "out/$1" && snapshots | xargs -r mv -t "out/$1"; }
configure() { printf '%s\n' '[Daemon]' CpuBudget=0 "$@" >/etc/perfsnap/perfsnap.conf; }
show() { systemctl show --value -p "$1" "${2:-perfsnapd}"; }
spin_as_nobody() { setpriv --reuid=nobody --regid=nogroup --clear-groups "$1" 0.5; }

mkdir /etc/systemd/system/perfsnap-snapshot.timer.d
systemd-analyze verify --man=no /usr/local/lib/systemd/system/perfsnap* >out/verify 2>&1
systemd-analyze security perfsnapd >out/security

systemctl start perfsnap-snapshot || true
show ActiveState >out/state-after-timer-alone

configure Interval=1s Frequency=499
systemctl start perfsnapd
wait_until has_snapshots 1
configure Interval=0 Frequency=499
systemctl reload perfsnapd
perfsnap snapshot
keep interval

install -d -o nobody -m 700 /home/nobody
install -o nobody -m 700 spin /home/nobody/in-home
install spin /tmp/in-tmp
spin_as_nobody /home/nobody/in-home
spin_as_nobody /tmp/in-tmp
printf '[Timer]\nOnCalendar=*:*:0/3\n' >/etc/systemd/system/perfsnap-snapshot.timer.d/often.conf
systemctl daemon-reload
systemctl start perfsnap-snapshot.timer
wait_until has_snapshots 1
systemctl stop perfsnap-snapshot.timer
# Or the start would only join the timer's last run.
has_no_job() { [ -z "$(show Job perfsnap-snapshot)" ]; }
wait_until has_no_job
systemctl start perfsnap-snapshot
stat -c '%U %G %a' /var/lib/perfsnap $(snapshots | head -n 1) >out/modes
keep timer
has_history() { perfsnap status | grep -q 'in steps of'; }
wait_until has_history
find /var/lib/perfsnap/history ! -name '.*' ! -name '*.db?*' \
    -printf '%u %g %m\n' | sort -u >out/history-modes

configure Interval=0 Frequency=many
systemctl reload perfsnapd || echo refused >out/bad-reload
configure Interval=0 Frequency=499 Label=reloaded=yes
systemctl reload perfsnapd
# The new recording starts its workers for this. The old one's last snapshot comes in its own time.
spin 0.1
perfsnap snapshot
wait_until has_snapshots 2
keep reloaded

perfsnap forget --since -3d --until -2d
perfsnap status --json >out/status

# A history worker may end between the list and its copy.
copy_statuses() {
    rm -f out/*.status
    for pid in $(pgrep -u perfsnap); do cp "/proc/$pid/status" "out/$pid.status" || return; done
}
wait_until copy_statuses
show MainPID >out/pid
show NRestarts >out/restarts

spin 0.5
systemctl stop perfsnapd
show Result >out/result
keep last
journalctl --sync
journalctl -u perfsnapd -o json >out/journal

mkdir /etc/systemd/system/perfsnapd.service.d
printf '[Service]\nWatchdogSec=5s\nWatchdogSignal=KILL\nRestartSec=0\n' \
    >/etc/systemd/system/perfsnapd.service.d/watchdog.conf
systemctl daemon-reload
systemctl start perfsnapd
last_ping=$(show WatchdogTimestampMonotonic)
pinged() { [ "$(show WatchdogTimestampMonotonic)" != "$last_ping" ]; }
wait_until pinged
kill -STOP "$(show MainPID)"
restarted() { [ "$(show NRestarts)" -ge 1 ] && perfsnap status; }
wait_until restarted
journalctl --sync
journalctl -u perfsnapd -o cat >out/watchdog
"""


@pytest.fixture(scope="module")
def out(module_work, spin):
    return Container(module_work).run(SCRIPT, files=[spin]).out


def process_status(path):
    return dict(line.split(":\t", 1) for line in path.read_text().splitlines())


def test_systemd_finds_no_fault_in_the_units(out):
    assert (out / "verify").read_text() == ""


def test_the_unit_stays_hardened(out):
    exposure = (out / "security").read_text().rsplit("perfsnapd.service: ", 1)[1].split()[0]
    assert float(exposure) <= 2.7


def test_the_interval_gives_valid_snapshots(out):
    assert len(harness.snapshots_in(out / "interval")) >= 2


@pytest.mark.parametrize("program", ["in-home", "in-tmp"])
def test_the_timer_gives_snapshots_that_name_another_users_program(out, program):
    taken = harness.snapshots_in(out / "timer")
    assert len(taken) >= 2
    assert sum(snapshot.own_samples(name=program)["hot"] for snapshot in taken) > 100


def test_the_timer_does_not_start_a_stopped_daemon(out):
    assert (out / "state-after-timer-alone").read_text() == "inactive\n"


def test_only_the_group_reads_the_snapshots(out):
    assert (out / "modes").read_text() == "perfsnap perfsnap 750\nperfsnap perfsnap 640\n"


def test_the_history_fills_and_only_the_group_reads_it(out):
    store = json.loads((out / "status").read_text())["history_store"]
    assert store["failures"] == 0 and store["steps"]
    assert (out / "history-modes").read_text() == "perfsnap perfsnap 640\nperfsnap perfsnap 750\n"


def test_reload_fails_on_bad_settings_and_takes_good_ones(out):
    assert (out / "bad-reload").exists()
    assert (out / "restarts").read_text() == "0\n"
    assert harness.snapshots_in(out / "reloaded")[-1].root.find(".//Label").get("key") == "reloaded"


def test_stopping_writes_the_last_snapshot(out):
    assert (out / "result").read_text() == "success\n"
    (last,) = harness.snapshots_in(out / "last")
    assert last.own_samples(name="spin")["hot"] > 100


def test_workers_have_no_capabilities(out):
    daemon = (out / "pid").read_text().strip()
    workers = [process_status(path) for path in out.glob("*.status") if path.stem != daemon]
    assert workers
    for worker in workers:
        assert int(worker["CapPrm"], 16) == int(worker["CapAmb"], 16) == 0


def test_the_hardening_refuses_the_daemon_nothing(out):
    entries = [json.loads(line) for line in (out / "journal").read_text().splitlines()]
    own = [entry for entry in entries if entry.get("_COMM") == "perfsnapd"]
    assert any("CODE_FUNC" in entry for entry in own)
    complaints = [entry["MESSAGE"] for entry in own if int(entry["PRIORITY"]) <= 4]
    assert [complaint for complaint in complaints if "many" not in complaint] == []


def test_the_watchdog_restarts_a_daemon_that_hangs(out):
    assert "Watchdog timeout" in (out / "watchdog").read_text()
