"""The cases that sample this machine."""

import os
import statistics
import time

import loads
from meter import MB, Cost
from profilers import Daemon, Totals, drain, record_with_perf, report_with_perf, snapshot_totals
from results import Results

FAST_HZ = 4999
COLD_S = 8
MODES = {"fp": "frame pointers", "dwarf": "unwound"}


def cold(results: Results, call_graph: str, share_of_perf: float, peak_mb: int) -> None:
    data = results.work / "perf.data"
    with loads.BusyMachine(results.work) as machine:
        time.sleep(1)
        with machine.pace() as free_pace:
            time.sleep(COLD_S)
        with machine.pace() as floor_pace:
            floor = drain(FAST_HZ, call_graph, COLD_S)
        with Daemon(results.work, ["-F", FAST_HZ, "-g", call_graph]) as daemon:
            with machine.pace() as our_pace:
                time.sleep(COLD_S)
            ours = daemon.stop()
        with machine.pace() as perf_pace:
            recording = record_with_perf(data, FAST_HZ, call_graph, COLD_S)
    reporting, perf_totals = report_with_perf(data)
    perf, our_totals = recording.then(reporting), snapshot_totals(daemon.last_snapshot())

    def describe(name: str, cost: Cost, totals: Totals, pace: list[float]) -> None:
        slowdown = 1 - statistics.mean(now / free for now, free in zip(pace, free_pace))
        results.detail({
            f"{FAST_HZ:,} Hz for {COLD_S} s": f"{name}, {MODES[call_graph]}",
            "CPU": f"{cost.cpu_s:.3f} s",
            "Peak memory": f"{cost.peak_bytes / MB:,.0f} MB",
            "Written": f"{cost.written_bytes / MB:,.1f} MB",
            "Samples": f"{totals.samples:,}",
            "Lost": f"{totals.lost:,}",
            "Load slowed by": f"{slowdown:.0%}",
        })

    describe("draining only", *floor, floor_pace)
    describe("perfsnap", ours, our_totals, our_pace)
    describe("perf", perf, perf_totals, perf_pace)
    case = f"cold start to XML, {MODES[call_graph]}"
    results.at_most(case, "{} of perf's CPU", share_of_perf, ours.cpu_s / perf.cpu_s)
    results.at_most(case, "{} MB at peak", peak_mb, ours.peak_bytes / MB)
    results.at_most(case, "{} samples lost", 0, our_totals.lost)


def cold_fp(results: Results) -> None:
    """4,999 Hz for 8 s from a cold start, with frame pointers"""
    cold(results, "fp", 0.5, 96)


def cold_dwarf(results: Results) -> None:
    """the same, unwound"""
    cold(results, "dwarf", 0.1, 128)


def warm_window(results: Results, hertz: int, call_graph: str) -> tuple[float, int]:
    """CPU seconds and samples of 10 s, with two writes of the spool and no export in them."""
    with Daemon(results.work, ["-F", hertz, "-g", call_graph]) as daemon:
        time.sleep(12)
        daemon.snapshot()
        before = daemon.cpu_s()
        time.sleep(10)
        cpu_s = daemon.cpu_s() - before
        return cpu_s, snapshot_totals(daemon.snapshot()).samples


def warm(results: Results) -> None:
    """each further sample"""
    with loads.BusyMachine(results.work):
        for call_graph, limit_us in (("fp", 0.5), ("dwarf", 5)):
            slow_s, slow_samples = warm_window(results, 49, call_graph)
            fast_s, fast_samples = warm_window(results, FAST_HZ, call_graph)
            each_us = 1e6 * (fast_s - slow_s) / (fast_samples - slow_samples)
            results.at_most(f"warm, {MODES[call_graph]}", "{} µs a sample", limit_us, each_us)


def busy(results: Results) -> None:
    """default settings on a busy machine, for a minute and its snapshot"""
    with loads.BusyMachine(results.work), Daemon(results.work) as daemon:
        time.sleep(30)
        daemon.snapshot()
        start, cpu_s, written = time.monotonic(), daemon.cpu_s(), daemon.written_bytes()
        daemon.resident.clear()
        time.sleep(60)
        kept = daemon.snapshot().stat().st_size
        share = (daemon.cpu_s() - cpu_s) / (time.monotonic() - start) / (os.cpu_count() or 1)
        written, resident = daemon.written_bytes() - written, daemon.resident[:]

    case = "default settings, busy"
    results.at_most(case, "{}% of the machine", 0.1, 100 * share)
    results.at_most(case, "{} MB resident at most", 48, max(resident) / MB)
    results.at_most(case, "{} KB of disk a minute", 250, kept / 1000)
    results.detail({
        "Default settings": "a busy minute",
        "Median memory": f"{statistics.median(resident) / MB:.0f} MB",
        "Written, with the spool": f"{written / 1000:.0f} KB",
    })


def idle(results: Results) -> None:
    """default settings on an idle machine"""
    with Daemon(results.work) as daemon:
        daemon.stop_watching()
        time.sleep(10)
        before = daemon.wake_ups()
        time.sleep(20)
        rate = (daemon.wake_ups() - before) / 20
    results.judge("default settings, idle", "under 5 wake-ups a second", f"{rate:.1f}", rate < 5)
