"""A slice of cgroups, with one for each unit, on cgroup v2 or a hybrid of v1 and v2."""

import contextlib
import os
import pathlib
import shlex
import signal
import time

CONTROLLERS = {"cpu", "cpuacct", "memory", "blkio", "io"}
PERIOD_US = 100_000

# As a multiple of the default, so that the machine's other work delays a slice little.
WEIGHT = 50


def hierarchies() -> list[pathlib.Path]:
    mounts = (line.split() for line in pathlib.Path("/proc/self/mounts").read_text().splitlines())
    return [pathlib.Path(folder) for _, folder, kind, options, *_ in mounts
            if kind == "cgroup2" or (kind == "cgroup" and CONTROLLERS & set(options.split(",")))]


class Slice:
    def __init__(self, name: str) -> None:
        self.path = f"/{name}"
        self.units: list[str] = []
        self._tops = [each / name for each in hierarchies()]
        for top in self._tops:
            top.mkdir()
            if (offered := top / "cgroup.controllers").exists():
                for controller in CONTROLLERS & set(offered.read_text().split()):
                    (top / "cgroup.subtree_control").write_text(f"+{controller}")
        self.set_weight("", WEIGHT)

    def add(self, unit: str) -> None:
        for top in self._tops:
            (top / unit).mkdir(exist_ok=True)
        if unit not in self.units:
            self.units.append(unit)

    def launcher(self, unit: str) -> list[str]:
        """The words that run a command in the unit, from its first instruction on."""
        self.add(unit)
        moves = (f"echo $$ >{shlex.quote(str(top / unit))}/cgroup.procs" for top in self._tops)
        return ["sh", "-ec", "; ".join([*moves, 'exec "$@"']), "sh"]

    def set_weight(self, unit: str, times_default: int) -> None:
        self._write(unit, {"cpu.shares": 1024 * times_default, "cpu.weight": 100 * times_default})

    def limit_cpu(self, unit: str, cores: float | None) -> None:
        quota_us = None if cores is None else round(cores * PERIOD_US)
        self._write(unit, {"cpu.cfs_quota_us": quota_us or -1, "cpu.max": quota_us or "max"})

    def limit_memory(self, unit: str, megabytes: int) -> None:
        self._write(unit, dict.fromkeys(["memory.limit_in_bytes", "memory.max"], megabytes << 20))

    def limit_reads(self, unit: str, file: pathlib.Path, per_second: int | None) -> None:
        """On the disk that holds `file`."""
        self._limit_disk(unit, file, "read", per_second)

    def limit_writes(self, unit: str, file: pathlib.Path, per_second: int | None) -> None:
        self._limit_disk(unit, file, "write", per_second)

    def _limit_disk(self, unit: str, file: pathlib.Path, way: str, per_second: int | None) -> None:
        number = file.stat().st_dev
        device = pathlib.Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}").resolve()
        whole = device.parent if (device / "partition").exists() else device
        disk = (whole / "dev").read_text().strip()
        self._write(unit, {f"blkio.throttle.{way}_iops_device": f"{disk} {per_second or 0}",
                           "io.max": f"{disk} {way[0]}iops={per_second or 'max'}"})

    def cpu_seconds(self, unit: str) -> float:
        lines = (line for file in self._files(unit, "cpu.stat")
                 for line in file.read_text().splitlines())
        return next(int(line.split()[1]) for line in lines if line.startswith("usage_usec")) / 1e6

    def remove(self) -> None:
        """Kills what is left in it."""
        for unit in self.units:
            while pids := {int(pid) for file in self._files(unit, "cgroup.procs")
                           for pid in file.read_text().split()}:
                for pid in pids:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
                time.sleep(0.1)
        for top in self._tops:
            for unit in [*self.units, ""]:
                (top / unit).rmdir()

    def _files(self, unit: str, name: str) -> list[pathlib.Path]:
        return [file for top in self._tops if (file := top / unit / name).exists()]

    def _write(self, unit: str, values: dict[str, object]) -> None:
        """`values` has one setting, by the names of its file in v1 and in v2."""
        found = [(file, values[name]) for name in values for file in self._files(unit, name)]
        if not found:
            raise RuntimeError(f"{self.path}/{unit} has no {' or '.join(values)}")
        for file, value in found:
            file.write_text(str(value))
