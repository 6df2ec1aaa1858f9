"""Stages a case under a daemon of its own, and keeps the snapshots with a truth.json."""

import contextlib
import dataclasses
import json
import pathlib
import shutil
import tempfile

from profilers import Daemon
from slices import Slice
from staging import SPAN_S, Case, Stage


def record(case: Case, runs: pathlib.Path) -> None:
    with contextlib.ExitStack() as stack:
        temporary = tempfile.TemporaryDirectory(prefix="stage-", dir="/var/tmp")
        work = pathlib.Path(stack.enter_context(temporary))
        work.chmod(0o755)
        cgroups = Slice(f"{work.name}.slice")
        stack.callback(cgroups.remove)
        stage = stack.enter_context(contextlib.closing(Stage(work, cgroups, case.name)))
        case.prepare(stage)

        flags = ["--interval", "60s", "--cpu-budget", "0", "--include", f"cgroup:{cgroups.path}"]
        daemon = stack.enter_context(Daemon(work, flags))
        daemon.stop_watching()
        zero = stage.play()
        stage.wait_until(0)
        warm_up = daemon.snapshot()
        cores = cores_by_second(stage)
        last = daemon.snapshot()
        stage.check()

        snapshots = [path for path in last.parent.glob("*.xml.gz")
                     if warm_up.name < path.name <= last.name]
        keep(runs / case.name, snapshots, {
            "half": case.half, "about": case.about, "slice": cgroups.path, "zero": zero,
            "truth": case.truth and dataclasses.asdict(case.truth),
            "requests": len(stage.answered), "kernel_cores": cores})


def cores_by_second(stage: Stage) -> dict[str, list[float]]:
    """Waits out the span. This is the kernel's own account, to check a recording against."""
    readings = []
    for second in range(SPAN_S + 1):
        stage.wait_until(second)
        readings.append({unit: stage.cgroups.cpu_seconds(unit) for unit in stage.cgroups.units[:]})
    return {unit: [round(after.get(unit, 0) - before.get(unit, 0), 3)
                   for before, after in zip(readings, readings[1:])] for unit in readings[-1]}


def keep(folder: pathlib.Path, snapshots: list[pathlib.Path], facts: dict[str, object]) -> None:
    """truth.json comes last, so a folder that has one is whole."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for path in snapshots:
        shutil.copy(path, folder)
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in facts.items())
    (folder / "truth.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
