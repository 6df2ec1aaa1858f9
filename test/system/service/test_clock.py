"""The clock jumps and the machine sleeps, in a guest."""

import datetime
import tempfile

import pytest

import harness
from service.helpers import sequence_of
from testbed import DebianGuest

pytestmark = pytest.mark.guest

SCRIPT = r"""
folder=/var/lib/perfsnap/snapshots
has() { ls $folder/*-"$1".xml.gz; }

mkdir -p /etc/perfsnap
printf '%s\n' '[Daemon]' Interval=0 Keep=1d CallGraph=fp >/etc/perfsnap/perfsnap.conf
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
rtcwake -m mem -s 5 >out/sleep 2>&1 && wait_until has 4 || echo failed >>out/sleep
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
def out():
    with tempfile.TemporaryDirectory(prefix="perfsnap-") as work:
        spin = harness.compile_program(f"{work}/spin", "spin.c")
        yield DebianGuest(work).run(SCRIPT, files=[spin]).out


@pytest.fixture(scope="module")
def snapshots(out):
    return [harness.Snapshot(path) for path in sorted(out.glob("*.xml.gz"), key=sequence_of)]


def span(snapshot):
    return [datetime.datetime.fromisoformat(snapshot.root.get(edge)) for edge in ("start", "end")]


def spin_samples(snapshot):
    return sum(snapshot.own_samples(name="spin").values())


def test_a_jump_erases_and_overwrites_nothing(snapshots):
    assert [sequence_of(each.path) for each in snapshots] == list(range(1, len(snapshots) + 1))
    assert 0 not in [spin_samples(each) for each in snapshots[:4]]


def test_no_window_spans_a_jump(snapshots):
    assert [span(each)[0].year for each in snapshots[:4]] == [2030, 2030, 2040, 2030]
    for each in snapshots:
        start, end = span(each)
        assert 0 <= (end - start).total_seconds() < 600


def test_the_schedule_follows_a_clock_that_went_back(snapshots):
    assert sum(span(each)[0].year == 2020 for each in snapshots) >= 2


def test_a_sleep_is_a_gap_after_which_sampling_goes_on(out, snapshots):
    assert "failed" not in (out / "sleep").read_text()
    before, after = snapshots[3:5]
    assert (span(after)[0] - span(before)[1]).total_seconds() > 1
    assert sum(spin_samples(each) for each in snapshots[4:]) > 0
