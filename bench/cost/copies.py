"""What it costs when each process has its own copy of a library, as containers do."""

import contextlib
import json
import pathlib
import shutil
import subprocess

import loads
from meter import MB, Cost, bpf_statistics
from profilers import BUILD, CPU_ALONE, EVERYTHING, RELEASE, Daemon, with_release
from results import Results

PROCESSES = 300


def unnamed_share(snapshot: pathlib.Path, program: pathlib.Path) -> float:
    words = [BUILD / "perfsnap", "report", "--json", "--comm", program, snapshot]
    coverage = json.loads(subprocess.check_output(list(map(str, words))))["coverage"]
    return float(coverage["unnamed"] / coverage["samples"])


def measure(results: Results, program: pathlib.Path,
            folders: list[pathlib.Path]) -> dict[str, tuple[Cost, float]]:
    """By variant, the cost from start to exit and the share of the samples without a name."""
    case = f"{PROCESSES} processes, {len(folders)} of libc"
    flags = ["-F", 199, "--include", f"program:{program}"]
    outcomes = {}
    with contextlib.ExitStack() as stack:
        stack.enter_context(bpf_statistics())
        daemons = [stack.enter_context(Daemon(results.work, flags, variant))
                   for variant in with_release(results, EVERYTHING, CPU_ALONE)]
        for i in range(PROCESSES):
            job = stack.enter_context(subprocess.Popen(
                [program], stdout=subprocess.PIPE,
                env={"LD_LIBRARY_PATH": str(folders[i % len(folders)])}))
            stack.callback(job.kill)
            if not job.stdout or not job.stdout.readline():
                raise SystemExit(f"{program} failed")
        for daemon in daemons:
            unnamed = unnamed_share(daemon.snapshot(), program)
            daemon.check_budget(results, case)
            cost = Cost(daemon.bpf_s()).then(daemon.stop())
            outcomes[daemon.variant.name] = cost, unnamed
            results.detail({
                "Copies": f"{case}: {daemon.variant.name}",
                "CPU": f"{cost.cpu_s:.2f} s",
                "Peak memory": f"{cost.peak_bytes / MB:.0f} MB",
                "Unnamed": f"{unnamed:.1%}",
            })
    return outcomes


def copies(results: Results) -> None:
    """300 processes with a copy of libc each, against the same with one"""
    program = results.work / "job"
    subprocess.run(["gcc", "-O2", "-o", str(program), str(loads.HERE / "programs/job.c")],
                   check=True)
    libc = subprocess.check_output(["gcc", "-print-file-name=libc.so.6"], text=True).strip()
    folders = [results.work / f"lib{i}" for i in range(PROCESSES)]
    for folder in folders:
        folder.mkdir()
        shutil.copy(libc, folder)
    one, many = measure(results, program, folders[:1]), measure(results, program, folders)

    cpu = {name: many[name][0].cpu_s / cost.cpu_s for name, (cost, _) in one.items()}
    memory = {name: many[name][0].peak_bytes / cost.peak_bytes for name, (cost, _) in one.items()}
    case, ours = f"{PROCESSES} copies of a library", (EVERYTHING.name, CPU_ALONE.name)
    unnamed = {name: 100 * share for name, (_, share) in many.items()}
    for what, limit, figures in (("{} times the CPU of one", 3, cpu),
                                 ("{} times the memory", 1.5, memory),
                                 ("{}% of samples unnamed", 10, unnamed)):
        results.at_most(case, what, limit, max(figures[name] for name in ours),
                        figures.get(RELEASE))
