"""The clock jumps and the machine sleeps, in a guest."""

import pytest

import harness
from testbed import DebianGuest

pytestmark = [pytest.mark.guest, pytest.mark.slow]

SCRIPT = r"""
folder=/var/lib/perfsnap/snapshots
has() { ls $folder/*-"$1".xml.gz; }

printf '%s\n' '[Daemon]' Interval=0 Keep=1d CallGraph=fp CpuBudget=0 >/etc/perfsnap/perfsnap.conf
date -us '2030-01-01 12:00:00'
systemctl start perfsnapd
spin 0.3
perfsnap snapshot

spin 0.3
date -us '2040-01-01 12:00:00'
wait_until has 2
spin 0.3
date -us '2030-01-01 12:00:00'
wait_until has 3

spin 0.3
# The alarm is set first, and must not ring before a slow guest has fallen asleep.
sync
rtcwake -m mem -s 10 >out/sleep 2>&1 && wait_until has 4 || echo failed >>out/sleep
taskset -c 1 spin 0.3

printf '%s\n' Interval=3s >>/etc/perfsnap/perfsnap.conf
perfsnap reload
date -us '2020-01-01 12:00:00'
scheduled() { [ "$(ls $folder/2020* | wc -l)" -ge 2 ]; }
wait_until scheduled
systemctl stop perfsnapd
cp $folder/* out
"""


@pytest.fixture(scope="module")
def out(module_work, spin):
    return DebianGuest(module_work).run(SCRIPT, files=[spin]).out


@pytest.fixture(scope="module")
def snapshots(out):
    return harness.snapshots_in(out)


def spin_samples(snapshot):
    return sum(snapshot.own_samples(name="spin").values())


def test_a_jump_erases_and_overwrites_nothing(snapshots):
    numbers = [harness.sequence_of(each.path) for each in snapshots]
    assert numbers == list(range(1, len(snapshots) + 1))
    assert 0 not in [spin_samples(each) for each in snapshots[:4]]


def test_no_window_spans_a_jump(snapshots):
    assert [each.span[0].year for each in snapshots[:4]] == [2030, 2030, 2040, 2030]
    for each in snapshots:
        start, end = each.span
        assert 0 <= (end - start).total_seconds() < 600


def test_the_schedule_follows_a_clock_that_went_back(snapshots):
    assert sum(each.span[0].year == 2020 for each in snapshots) >= 2


def test_a_sleep_is_a_gap_after_which_sampling_goes_on(out, snapshots):
    assert "failed" not in (out / "sleep").read_text()
    before, after = snapshots[3:5]
    assert (after.span[0] - before.span[1]).total_seconds() > 1
    assert sum(spin_samples(each) for each in snapshots[4:]) > 0
