"""The cases that sample this machine."""

import dataclasses
import pathlib
import time

import loads
from meter import MB, Cost, bpf_statistics, measure
from profilers import (CPU_ALONE, EVERYTHING, RELEASE, Daemon, Totals, Variant, drain, perf_record,
                       report_with_perf, snapshot_totals, with_release)
from results import Results

FAST_HZ = 4999
COLD_S = 8
MODES = {"fp": "frame pointers", "dwarf": "unwound"}


@dataclasses.dataclass
class Run:
    cost: Cost  # with the time in BPF
    totals: Totals
    bpf_s: float = 0
    folder: pathlib.Path | None = None


def run_daemon(results: Results, call_graph: str, variant: Variant,
               folder: pathlib.Path | None = None) -> Run:
    flags = ["-F", FAST_HZ, "-g", call_graph]
    with bpf_statistics(), Daemon(results.work, flags, variant, folder) as daemon:
        time.sleep(COLD_S)
        daemon.check_budget(results, f"{FAST_HZ:,} Hz, {MODES[call_graph]}")
        bpf_s = daemon.bpf_s()
        cost = daemon.stop()
    cost.cpu_s += bpf_s
    return Run(cost, snapshot_totals(daemon.last_snapshot()), bpf_s, daemon.folder)


def cold(results: Results, call_graph: str, share_of_perf: float, peak_mb: int,
         second_share: float | None = None) -> None:
    data = results.work / "perf.data"
    shares: dict[str, float] = {}
    with loads.BusyMachine(results.work):
        time.sleep(1)
        runs = {"draining only": Run(*drain(FAST_HZ, call_graph, COLD_S))}
        for variant in with_release(results, EVERYTHING, CPU_ALONE):
            first = runs[variant.name] = run_daemon(results, call_graph, variant)
            if not variant.is_release:
                shares[variant.name] = share_of_perf
                if second_share:
                    name = f"{variant.name}, a second run"
                    runs[name] = run_daemon(results, call_graph, variant, first.folder)
                    shares[name] = second_share
        recording = measure(perf_record(data, FAST_HZ, call_graph, COLD_S))
    reporting, perf_totals = report_with_perf(data)
    runs["perf"] = Run(recording.then(reporting), perf_totals)

    for name, run in runs.items():
        results.detail({
            f"{FAST_HZ:,} Hz for {COLD_S} s": f"{MODES[call_graph]}: {name}",
            "CPU": f"{run.cost.cpu_s:.3f} s",
            "Of that in BPF": f"{run.bpf_s:.3f} s",
            "Peak memory": f"{run.cost.peak_bytes / MB:,.0f} MB",
            "Written": f"{run.cost.written_bytes / MB:,.1f} MB",
            "Samples": f"{run.totals.samples:,}",
            "Lost": f"{run.totals.lost:,}",
        })
    of_perf = {name: run.cost.cpu_s / runs["perf"].cost.cpu_s for name, run in runs.items()}
    case = f"{FAST_HZ:,} Hz, {MODES[call_graph]}"
    for name, share in shares.items():
        results.at_most(f"{case}, {name}", "{} of perf's CPU", share, of_perf[name],
                        of_perf.get(RELEASE))
    peaks = {name: run.cost.peak_bytes / MB for name, run in runs.items()}
    results.at_most(case, "{} MB at peak", peak_mb, max(peaks[name] for name in shares),
                    peaks.get(RELEASE))
    results.at_most(case, "{} samples lost", 0, sum(runs[name].totals.lost for name in shares))


def cold_fp(results: Results) -> None:
    """4,999 Hz for 8 s from a cold start, with frame pointers"""
    cold(results, "fp", 0.45, 96)


def cold_dwarf(results: Results) -> None:
    """the same, unwound, and a second run with the cache of the first"""
    cold(results, "dwarf", 0.1, 128, second_share=0.07)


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


def idle(results: Results) -> None:
    """default settings on an idle machine"""
    with Daemon(results.work) as daemon:
        daemon.stop_watching()
        time.sleep(10)
        before = daemon.thread_use().wake_ups.total()
        time.sleep(20)
        rate = (daemon.thread_use().wake_ups.total() - before) / 20
    results.judge("default settings, idle", "under 5 wake-ups a second", f"{rate:.1f}", rate < 5)
