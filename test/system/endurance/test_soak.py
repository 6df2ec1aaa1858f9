"""Processes and binaries come and go, with a snapshot every second and everything on."""

import os
import shutil
import statistics
import subprocess
import time

import pytest

import harness
from endurance.truth import EVENT, WITH_TRACEFS, Ticker, span
from harness import sequence_of

CLOCK = "software/config=0,freq=49/"
PROCESSES_PER_S = 60
PROCESSES_PER_BINARY = 20
MINUTES = float(os.environ.get("PERFSNAP_SOAK_MINUTES", 30))


def footprint(daemon):
    """Resident KB and descriptors, of the daemon and its symbolizers."""
    kilobytes = descriptors = 0
    for pid in [daemon.process.pid, *harness.children_of(daemon.process.pid)]:
        try:
            with open(f"/proc/{pid}/status") as file:
                fields = dict(line.split(":", 1) for line in file)
            if not any(brief in fields["Name"] for brief in ("export", "histor")):
                kilobytes += int(fields["VmRSS"].split()[0])
                descriptors += len(os.listdir(f"/proc/{pid}/fd"))
        except (OSError, KeyError):
            pass
    return kilobytes, descriptors


def churn(daemon, work, seconds):
    """Returns how many processes ran, and the footprint of each second."""
    original = harness.compile_program(work / "original", "spin.c")
    binary, processes, footprints = work / "none", 0, []
    start = time.monotonic()
    while (elapsed := time.monotonic() - start) < seconds:
        if processes % PROCESSES_PER_BINARY == 0:
            binary.unlink(missing_ok=True)
            binary = shutil.copy(original, work / f"churn-{processes}")
            if processes % (2 * PROCESSES_PER_BINARY):  # the cache must not take all for one file
                with open(binary, "a") as file:
                    file.write(str(processes))
        subprocess.run([binary, "0.001"], check=True)
        processes += 1
        if elapsed > len(footprints):
            footprints.append(footprint(daemon))
        time.sleep(max(0, processes / PROCESSES_PER_S - elapsed))
    return processes, footprints


def soak(daemons, work, spawn, seconds):
    ticker = Ticker(work, spawn)
    daemon = daemons("-e", EVENT, "-c", 1, "-e", CLOCK, "--interval", "1s",
                     "--waiting-frequency", 1, wrapper=WITH_TRACEFS, runtimes="all")
    ready = time.time()
    processes, footprints = churn(daemon, work, seconds)
    done = time.time()
    daemon.cli("pause")
    last = sequence_of(daemon.snapshot().path)
    harness.wait_until(lambda: list(map(sequence_of, daemon.snapshot_paths()))[:last] == list(
        range(1, last + 1)), "the windows before the pause")
    status = daemon.status()

    samples = lost = ticks = 0
    spans = []
    for path in daemon.snapshot_paths():
        snapshot = harness.Snapshot(path)
        if snapshot.root.find(".//Event") is not None:  # or it is of the pause
            samples += snapshot.total()
            lost += snapshot.total("lost")
            ticks += ticker.samples_in(snapshot)
            spans.append(span(snapshot))
    print(f"\n{processes} processes of {processes // PROCESSES_PER_BINARY} binaries, "
          f"{len(spans)} snapshots, {samples} samples, {lost} lost; "
          f"{ticks} ticks sampled of {ticker.between(spans[0][0], spans[-1][1])}")

    assert (samples, lost) == (status["samples"], status["lost"])
    assert all(before[1] == after[0] for before, after in zip(spans, spans[1:]))
    assert ticker.between(ready, done)[0] <= ticks + lost
    assert ticks <= ticker.between(spans[0][0], spans[-1][1])[1]
    return daemon, footprints


def test_every_sample_is_accounted_for(daemons, work, spawn):
    soak(daemons, work, spawn, 3)


@pytest.mark.slow
@pytest.mark.unsanitized
def test_a_long_run_leaves_memory_and_descriptors_flat(daemons, work, spawn):
    daemon, footprints = soak(daemons, work, spawn, 60 * MINUTES)
    middle = harness.Snapshot(daemon.snapshot_paths()[len(footprints) // 2])
    assert middle.root.find(".//Source").get("waitingFrequency") == "1"
    assert middle.root.find(".//Machine/Usage") is not None
    assert middle.root.find(".//SymbolData[@module='[python]']") is not None
    assert daemon.status()["history_store"]["steps"]

    size = len(footprints) // 6
    sixths = [footprints[i * size:(i + 1) * size] for i in range(6)]
    medians = [[statistics.median(column) for column in zip(*sixth)] for sixth in sixths]
    for i, (kilobytes, descriptors) in enumerate(medians):
        minute = MINUTES * i / 6
        print(f"from minute {minute:.3g}: {kilobytes / 1024:.1f} MB, {descriptors} descriptors")

    # Caches fill in the first half. The second must stay within what that reached.
    for column in range(2):
        first_half, last = max(each[column] for each in medians[:3]), medians[-1][column]
        assert last <= 1.15 * first_half
