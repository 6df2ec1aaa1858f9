"""kill -9 at any moment loses at most 5 s, counts nothing twice and leaves no partial file."""

import contextlib
import functools
import os
import pathlib
import random
import signal
import tempfile
import time

import pytest

import harness
from endurance.truth import EVENT, WITH_TRACEFS, Ticker, span
from testbed import DebianGuest

LOSS_MAX_S = 5


@pytest.fixture
def daemons(daemons):
    """With their state in memory: a disk that others keep busy can hold a spool up for seconds."""
    with tempfile.TemporaryDirectory(prefix="perfsnap-", dir="/dev/shm") as state:
        yield functools.partial(daemons, state=pathlib.Path(state))


def kill(pid):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


def crash(daemon, victim, chance):
    """Returns when the daemon was ended."""
    workers = harness.children_of(daemon.process.pid)
    if victim == "worker":
        for pid in chance.sample(workers, min(1, len(workers))):
            kill(pid)
        time.sleep(chance.uniform(0, 0.5))
    for pid in workers if victim == "all" else []:
        kill(pid)
    ended = time.time()
    if victim == "worker":
        assert daemon.stop() == 0, daemon.log()
    else:
        daemon.stop(signal.SIGKILL)
    return ended


def check_crashes(daemons, work, spawn, seed, lives):
    chance = random.Random(seed)
    ticker = Ticker(work, spawn)
    flags = ("-e", EVENT, "-c", 1)
    history = []
    for life_s, victim, interval in lives(chance):
        born = time.time()
        daemon = daemons(*flags, "--interval", interval, wrapper=WITH_TRACEFS)
        ready = time.time()
        time.sleep(life_s)
        history.append((born, ready, crash(daemon, victim, chance), time.time(), victim))
        assert sorted(os.listdir(daemon.state / "snapshots")) == sorted(
            path.name for path in daemon.snapshot_paths())

    daemon = daemons("-e", "none")
    harness.wait_until(lambda: daemon.figure("snapshots_waiting") == 0)
    harness.await_history(daemon)
    assert not list(daemon.state.glob("history/*/*.damaged"))
    assert daemon.stop() == 0
    assert os.listdir(daemon.state / "spool") == []
    snapshots = harness.snapshots_in(daemon.state / "snapshots")
    spans = [span(snapshot) for snapshot in snapshots]
    assert all(before[1] <= after[0] for before, after in zip(spans, spans[1:]))

    worst_s = 0
    for born, ready, ended, gone, victim in history:
        own = [each for each in snapshots if born <= span(each)[0] < gone]
        samples = sum(ticker.samples_in(each) for each in own)
        safe_until = ended if victim == "worker" else ended - LOSS_MAX_S
        assert ticker.between(ready, safe_until)[0] <= samples, (victim, ended - ready)
        assert samples <= ticker.between(born, max([born] + [span(each)[1] for each in own]))[1]
        made = ticker.between(ready, ended)[0]
        worst_s = max(worst_s, (ended - ready) * (1 - samples / made) if made else 0)
    print(f"{len(history)} kills, {len(snapshots)} snapshots, at worst {worst_s:.1f} s lost")


def random_lives(count, longest_s):
    def lives(chance):
        for i in range(count):
            victim = ("daemon", "worker", "all")[i % 3]
            yield chance.uniform(0, longest_s), victim, chance.choice(["0", "1s"])

    return lives


def test_a_few_kills(daemons, work, spawn):
    def lives(chance):
        return [(6, "all", "0"), *random_lives(5, 1.5)(chance)]

    check_crashes(daemons, work, spawn, 1, lives)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_fifty_kills(daemons, work, spawn, seed):
    check_crashes(daemons, work, spawn, seed, random_lives(50, 9))


BEFORE_A_CUT = """
printf '%s\\n' '[Daemon]' Interval={interval} CallGraph=fp CpuBudget=0 >/etc/perfsnap/perfsnap.conf
sync
systemctl start perfsnapd
perfsnap snapshot
spin {seconds}
cp /var/lib/perfsnap/snapshots/* out
date +%s.%N >out/cut
power_cut
"""

AFTER_THE_CUTS = """
systemctl start perfsnapd
perfsnap snapshot
caught_up() { perfsnap status --json | tr -d ' \\n' | grep -q '"waiting":0,'; }
wait_until caught_up
systemctl stop perfsnapd
ls -A /var/lib/perfsnap/spool >out/spool
cp -r /var/lib/perfsnap/snapshots /var/lib/perfsnap/history out
"""


@pytest.mark.slow
@pytest.mark.guest
def test_power_cuts_keep_every_finished_snapshot_and_the_spool(work, spin):
    guest = DebianGuest(work)
    finished, cuts = {}, []
    for interval, seconds in [("1s", 2.3), ("0", 12), ("1s", 3.05)]:
        out = guest.run(BEFORE_A_CUT.format(interval=interval, seconds=seconds), files=[spin]).out
        finished.update({path.name: path.read_bytes() for path in out.glob("*.xml.gz")})
        cuts.append(float((out / "cut").read_text()))

    out = guest.run(AFTER_THE_CUTS).out
    assert (out / "spool").read_text() == ""
    assert {name: (out / "snapshots" / name).read_bytes() for name in finished} == finished
    spans = sorted(span(harness.Snapshot(path)) for path in (out / "snapshots").iterdir())
    assert all(before[1] <= after[0] for before, after in zip(spans, spans[1:]))
    entered = [start / 1e9 for start in harness.starts_in_history(out)]
    starts = [start for start, end in spans if start < end]
    assert len(entered) >= len(starts) - 1  # The last may enter at the next start.
    assert entered == pytest.approx(starts[:len(entered)], abs=1e-4, rel=0)
    assert not list(out.glob("history/*/*.damaged"))
    for cut in cuts:
        lost_s = cut - max(end for start, end in spans if start < cut)
        print(f"{len(finished)} snapshots kept, {lost_s:.1f} s lost")
        assert lost_s < LOSS_MAX_S + 1
