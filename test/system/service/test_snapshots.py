"""When snapshots are written, what they are called, and which are kept."""

import concurrent.futures
import gzip
import os
import re
import shutil
import signal

import harness
from harness import sequence_of
from service.users import needs_root


def test_scheduled_requested_and_last_snapshots_tile_the_time(daemons, busy, spin):
    """Windows would pile up while the daemon named every program of a busy machine."""
    daemon = daemons("-F", 199, "-g", "fp", f"--include=program:{spin}",
                     settings="Interval=500ms\n")
    harness.wait_until(lambda: len(daemon.snapshot_paths()) >= 2)
    daemon.configure()
    assert daemon.request("reload") == ["OK"]
    with concurrent.futures.ThreadPoolExecutor() as pool:
        replies = list(pool.map(daemon.request, ["snapshot"] * 4))
    assert len({reply[-1] for reply in replies if reply[-1].startswith("OK path=")}) == 4
    daemon.await_samples()
    taken = daemon.figure("samples")
    assert daemon.stop() == 0

    snapshots = harness.snapshots_in(daemon.state / "snapshots")
    assert [sequence_of(each.path) for each in snapshots] == list(range(1, len(snapshots) + 1))
    for earlier, later in zip(snapshots, snapshots[1:]):
        assert earlier.root.get("end") == later.root.get("start")
    assert sum(each.total() for each in snapshots) >= taken > 0
    for each in snapshots:
        span = "-".join(edge.strftime("%Y%m%dT%H%M%SZ") for edge in each.span)
        assert re.fullmatch(rf"{span}-[\w.-]+-\d+\.xml\.gz", each.path.name)
    assert not list((daemon.state / "spool").iterdir())
    assert not daemon.socket.exists()


def test_the_next_snapshot_is_aligned_to_the_clock(daemons):
    due = daemons("-e", "none", "--interval", "15min").status()["next_snapshot_time"]
    assert re.search(r":(00|15|30|45):00\.000Z$", due)


def test_a_copy_is_compressed_as_its_name_says(daemons, work):
    daemon = daemons("-e", "none")
    original = daemon.cli("snapshot", "-o", work / "plain.xml").stdout.strip()
    assert (work / "plain.xml").read_bytes() == gzip.open(original).read()
    original = daemon.cli("snapshot", "-o", work / "packed.xml.gz").stdout.strip()
    assert (work / "packed.xml.gz").read_bytes() == open(original, "rb").read()

    daemon.cli("snapshot", "-o", work / "missing" / "copy.xml", status=1)
    assert len(daemon.snapshot_paths()) == 2


def test_numbers_go_on_after_the_snapshots_were_taken_away(daemons):
    daemon = daemons("-e", "none")
    daemon.request("snapshot")
    daemon.stop()
    shutil.rmtree(daemon.state / "snapshots")
    assert sequence_of(daemons("-e", "none").snapshot().path) == 3


def test_a_killed_daemons_spool_becomes_a_snapshot_once(daemons, busy):
    daemon = daemons()
    daemon.await_samples()
    spool = daemon.state / "spool" / "1.spool"
    kept = daemon.state / "kept"
    harness.wait_until(spool.exists)
    os.link(spool, kept)
    first = daemon.snapshot()
    harness.wait_until((daemon.state / "spool" / "2.spool").exists)
    daemon.stop(signal.SIGKILL)

    # As if it had died between writing the snapshot and removing the spool.
    kept.rename(spool)
    daemon = daemons("-e", "none")
    last = daemon.snapshot()
    assert [sequence_of(path) for path in daemon.snapshot_paths()].count(1) == 1
    assert sequence_of(last.path) == 3 and not spool.exists()

    # As if it had died before writing it.
    daemon.stop()
    daemon = daemons()
    daemon.await_samples()
    spool = daemon.state / "spool" / "5.spool"
    harness.wait_until(spool.exists)
    os.link(spool, kept)
    first = daemon.snapshot()
    daemon.stop(signal.SIGKILL)
    first.path.unlink()
    kept.rename(spool)
    daemons("-e", "none").request("snapshot")
    assert harness.Snapshot(first.path).total() == first.total() > 0


def test_damaged_state_is_set_aside_and_named(daemons):
    daemon = daemons("-e", "none")
    daemon.stop()
    (daemon.state / "archive").write_bytes(b"\0" * 40)
    (daemon.state / "spool" / "7.spool").write_bytes(b"not a spool" * 100)

    daemon = daemons("-e", "none")
    assert sequence_of(daemon.snapshot().path) == 8
    for name in ("archive", "7.spool"):
        assert (daemon.state / "damaged" / name).exists()
        assert f"set aside as {daemon.state}/damaged/{name}" in daemon.log()


def test_pruning_by_size_takes_the_oldest_and_only_our_own(daemons):
    daemon = daemons("-e", "none", "--max-size", "1K")
    first = daemon.snapshot().path
    strangers = [
        first.with_name("notes.txt"),
        first.with_name(first.name + ".keep"),
        first.with_name("20200101T000000Z-20200101T000100Z-another-host-1.xml.gz"),
    ]
    for stranger in strangers:
        stranger.write_bytes(b"x" * 5000)
    for _ in range(8):
        daemon.request("snapshot")

    assert all(stranger.exists() for stranger in strangers)
    ours = [path for path in daemon.snapshot_paths() if path not in strangers]
    assert [sequence_of(path) for path in ours] == list(range(10 - len(ours), 10))
    size = sum(path.stat().st_size for path in ours)
    assert 512 < size == daemon.figure("history_bytes") <= 1024


def test_pruning_by_age(daemons):
    daemon = daemons("-e", "none", "--interval", "250ms", "--keep", "1s")
    harness.wait_until(lambda: daemon.figure("snapshots_written") >= 7)
    daemon.stop()
    paths = daemon.snapshot_paths()
    assert sequence_of(paths[0]) > 1
    assert paths[0].name[:16] < paths[-1].name[17:33]


def on_small_disks(daemons, work, *flags):
    """
    The mounts are the daemon's own, and are reached from here through /proc.

    The spools have their own, so that the room which one frees cannot let a snapshot through.
    """
    disks = (f"--mkdir -t tmpfs -o size=2M tmpfs {work}/state/{name}" for name in ("", "spool"))
    daemon = daemons(*flags, wrapper=harness.mounted(*disks))
    daemon.state = work.joinpath(f"/proc/{daemon.process.pid}/root", *daemon.state.parts[1:])
    return daemon


def fill_disks(daemon):
    """Returns the files that do it."""
    fillers = [daemon.state / "filler", daemon.state / "spool" / "filler"]

    def stay_full():
        """A history worker that is under way frees the room of its log as it ends."""
        for path in fillers:
            words = ["if=/dev/zero", f"of={path}", "bs=4k", "oflag=append", "conv=notrunc"]
            harness.run("dd", *words, status=1)
        return (not harness.children_of(daemon.process.pid, "^perfsnap-histor")
                and shutil.disk_usage(daemon.state).free == 0)

    harness.wait_until(stay_full, "a full disk")
    return fillers


@needs_root
def test_a_full_disk_loses_nothing_and_mends_by_itself(daemons, work, busy, spin):
    daemon = on_small_disks(daemons, work, "-F", 199, "-g", "none", "--keep-free", "0",
                            f"--include=program:{spin}")
    daemon.request("snapshot")
    (before,) = daemon.snapshot_paths()
    content = before.read_bytes()

    for _ in range(3):
        daemon.await_samples(20)
        fillers = fill_disks(daemon)
        assert "ENOSPC" in daemon.cli("snapshot", status=1).stderr
    daemon.cli("pause")
    assert list((daemon.state / "snapshots").iterdir()) == [before]
    assert "No space left" in daemon.status()["failure"]

    for filler in fillers:
        filler.unlink()
    harness.wait_until(lambda: len(daemon.snapshot_paths()) == 5)
    harness.wait_until(lambda: daemon.figure("snapshots_waiting") == 0)
    snapshots = harness.snapshots_in(daemon.state / "snapshots")
    assert sum(each.total() for each in snapshots) == daemon.figure("samples")
    assert before.read_bytes() == content and daemon.status()["failure"] is None
    harness.await_history(daemon)


@needs_root
def test_the_cache_takes_no_room_on_a_small_disk(daemons, work, spin):
    daemon = on_small_disks(daemons, work, "-F", 999, f"--include=program:{spin}", "--keep-free", 0)
    harness.run(spin, 0.1)
    daemon.cli("snapshot")
    assert harness.Snapshot(daemon.snapshot_paths()[0]).own_samples()["hot"] > 0
    assert not list(daemon.state.glob("cache/*"))


def test_short_of_free_space_the_cache_goes(daemons, work):
    cached = work / "state/cache/0-0123456789abcdef.tables"
    cached.parent.mkdir(parents=True)
    cached.write_bytes(b"x")
    daemon = daemons("-e", "none")
    daemon.snapshot()
    assert cached.exists()
    daemon.configure(f"KeepFree={shutil.disk_usage(work).total}\n")
    daemon.cli("reload")
    harness.wait_until(lambda: not cached.exists())


@needs_root
def test_the_history_catches_up_after_its_disk_was_full(daemons, work, busy):
    disk = f"--mkdir -t tmpfs -o size=2M tmpfs {work}/state/history"
    daemon = daemons("-g", "none", "--keep-free", "0", wrapper=harness.mounted(disk))
    daemon.state = work.joinpath(f"/proc/{daemon.process.pid}/root", *daemon.state.parts[1:])
    daemon.request("snapshot")
    harness.await_history(daemon)

    filler = daemon.state / "history" / "filler"
    harness.run("dd", "if=/dev/zero", f"of={filler}", "bs=4k", status=1)
    for _ in range(3):
        daemon.await_samples()
        daemon.cli("snapshot")
    harness.wait_until(lambda: "No space" in (daemon.status()["history_store"]["failure"] or ""))
    filler.unlink()
    daemon.request("snapshot")
    harness.await_history(daemon)


@needs_root
def test_forget_reaches_the_windows_that_wait_for_a_full_disk(daemons, work, busy):
    daemon = on_small_disks(daemons, work, "-g", "none", "--keep-free", "0")
    daemon.await_samples()
    fillers = fill_disks(daemon)
    for _ in range(2):
        daemon.cli("snapshot", status=1)
    said = daemon.cli("forget", "--since", "-1h", "--until", "now").stdout
    assert said.startswith("Erased 0 snapshots and 3 not yet written")
    assert daemon.figure("snapshots_waiting") == daemon.figure("snapshots_abandoned") == 0

    for filler in fillers:
        filler.unlink()
    daemon.cli("snapshot")
    assert [sequence_of(path) for path in daemon.snapshot_paths()] == [4]
    harness.await_history(daemon)


@needs_root
def test_short_of_free_space_the_archive_stops_growing(daemons, work):
    daemon = on_small_disks(daemons, work, "-e", "none", "--keep-free", "1M")
    for _ in range(5):
        daemon.request("snapshot")
    (daemon.state / "filler").write_bytes(b"x" * (1 << 20))
    daemon.request("snapshot")
    kept = [sequence_of(path) for path in daemon.snapshot_paths()]
    assert kept in ([2, 3, 4, 5, 6], [3, 4, 5, 6])


@needs_root
def test_beyond_the_backlog_samples_are_counted_as_lost_even_across_a_pause(daemons, work, busy):
    daemon = on_small_disks(daemons, work, "-g", "none")
    daemon.request("pause")
    harness.wait_until(lambda: daemon.figure("snapshots_written") == 1, "the first window")
    fill_disks(daemon)
    with concurrent.futures.ThreadPoolExecutor(64) as pool:
        list(pool.map(daemon.request, ["snapshot"] * 260))
    assert daemon.figure("snapshots_abandoned") > 0
    assert daemon.figure("snapshots_waiting") <= 257

    assert daemon.figure("lost") == 0
    daemon.request("resume")
    daemon.await_samples(10)
    daemon.request("pause")
    daemon.request("snapshot")
    daemon.request("resume")
    harness.wait_until(lambda: daemon.figure("lost") >= 10)
    daemon.stop(signal.SIGKILL)
