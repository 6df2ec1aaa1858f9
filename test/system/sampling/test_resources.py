"""What `resources` says of real cgroups is what the kernel has accounted for."""

import json
import os
import pathlib

import pytest

import harness

MB = 1 << 20
HOLD = "import sys; held = b'x' * (int(sys.argv[1]) << 20); print(flush=True); sys.stdin.read()"


def mount_of(*words):
    return harness.run("findmnt", "-nf", "-o", "TARGET", *words, status=None).stdout.strip()


class Cgroup:
    """One path in v2, and in each v1 hierarchy that accounts for something."""

    def __init__(self, name):
        self.path = f"/{name}"
        mounts = {mount_of("-t", "cgroup", "-O", controller)
                  for controller in ("cpu", "cpuacct", "memory", "blkio")}
        self.folders = [pathlib.Path(mount, name)
                        for mount in sorted(mounts | {mount_of("-t", "cgroup2")}) if mount]
        self.make()

    def make(self):
        for folder in self.folders:
            folder.mkdir()
        self.set("memory.max", "memory.limit_in_bytes", to=256 * MB)

    def remove(self):
        for folder in self.folders:
            harness.wait_until(lambda: harness.run("rmdir", folder, status=None).returncode == 0)

    def file(self, *names):
        found = [folder / name for name in names for folder in self.folders
                 if (folder / name).exists()]
        return found[0] if found else pytest.skip(f"a new cgroup has no {names[0]}")

    def set(self, *names, to):
        self.file(*names).write_text(str(to))

    def keyed(self, name):
        """A file of `KEY NUMBER` lines, from all hierarchies."""
        return {key: int(number) for folder in self.folders if (folder / name).exists()
                for key, number in map(str.split, (folder / name).read_text().splitlines())}

    def cpu_seconds(self):
        return (self.keyed("cpu.stat").get("usage_usec", 0) / 1e6
                or int(self.file("cpuacct.usage").read_text()) / 1e9)

    def command(self, *words):
        joining = "".join(f"echo $$ >{folder}/cgroup.procs && " for folder in self.folders)
        return ["sh", "-c", joining + 'exec "$@"', "sh", *words]


@pytest.fixture
def cgroup(work):
    made = Cgroup(f"{work.name}.service")
    yield made
    made.remove()


@pytest.fixture
def start(daemons):
    """Starts a daemon, and returns once it has taken its first reading."""
    def started(*flags):
        daemon = daemons("-g", "none", "--resource-interval", "500ms", *flags)
        harness.wait_until(lambda: daemon.figure("resource_interval_ns"), "the first reading")
        return daemon

    return started


def resources(*words):
    return json.loads(harness.perfsnap("resources", "--json", *words).stdout)


def test_a_quota_shows_with_the_kernels_figures_in_snapshots_and_the_history(cgroup, start, spin):
    cgroup.set("cpu.max", "cpu.cfs_quota_us", to=5000)
    harness.run(*cgroup.command("true"))
    cpu_before, before = cgroup.cpu_seconds(), cgroup.keyed("cpu.stat")
    daemon = start()
    snapshots = []
    for _ in range(2):
        harness.run(*cgroup.command(spin, 0.04))
        snapshots.append(daemon.snapshot().path)
    during = {key: value - before[key] for key, value in cgroup.keyed("cpu.stat").items()}

    answer = resources("--timeline", "--unit", cgroup.path[1:], *snapshots)
    (row,), (machine,) = answer["rows"], answer["machines"]
    assert (row["name"], row["cpu_limit_cores"]) == (cgroup.path, 0.05)
    assert row["cpu_seconds"] == pytest.approx(cgroup.cpu_seconds() - cpu_before, abs=0.002)
    throttled = during.get("throttled_usec", 0) / 1e6 or during["throttled_time"] / 1e9
    assert row["throttled_seconds"] == pytest.approx(throttled, abs=0.3)
    assert row["throttled_percent"] > 20
    assert sum(each["cpu_seconds"] for each in row["timeline"]) == pytest.approx(row["cpu_seconds"])
    assert [each["start"] for each in row["timeline"][1:]] == [
        each["end"] for each in row["timeline"][:-1]]
    assert row["end"] == answer["coverage"]["end"]
    assert machine["memory_limit_bytes"] == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert machine["cpu_seconds"] > 0

    report = harness.perfsnap("report", "--cgroup", cgroup.path, *snapshots).stdout
    assert f"Cgroup:  {cgroup.path} was throttled by its CPU quota of 0.05 cores in " in report
    report = json.loads(harness.perfsnap("report", "--json", *snapshots).stdout)
    assert cgroup.path in [each["name"] for each in report["held_back"]]
    assert report["coverage"]["throttled"] == 0
    text = harness.perfsnap("resources", "--timeline", "--cgroup", cgroup.path, *snapshots).stdout
    assert "\n  Throttled   " in text

    harness.perfsnap("import", "--history", daemon.state / "own", *snapshots)
    assert resources("--timeline", "--cgroup", cgroup.path,
                     "--history", daemon.state / "own")["rows"] == [row]


def test_memory_its_limit_and_oom_kills_show(cgroup, start, spawn):
    for name, limit in ("memory.swap.max", 0), ("memory.memsw.limit_in_bytes", 256 * MB):
        for path in (folder / name for folder in cgroup.folders if (folder / name).exists()):
            path.write_text(str(limit))
    daemon = start("--include", f"cgroup:{cgroup.path}")
    harness.run(*cgroup.command("/usr/bin/python3", "-c", HOLD, 300), status=-9)
    holder = spawn(*cgroup.command("/usr/bin/python3", "-c", HOLD, 100), stdin=-1, stdout=-1)
    holder.stdout.readline()
    path = daemon.snapshot().path

    (row,) = resources(path)["rows"]
    used = int(cgroup.file("memory.current", "memory.usage_in_bytes").read_text())
    assert (row["name"], row["oom_kills"], row["memory_limit_bytes"]) == (cgroup.path, 1, 256 * MB)
    assert row["memory_bytes"] == pytest.approx(used, abs=2 * MB)
    assert row["memory_peak_bytes"] >= row["memory_bytes"] >= row["memory_change_bytes"] > 100 * MB

    (process,) = resources("--by=process", "--pid", holder.pid, "--comm", "python3", path)["rows"]
    pages = int(pathlib.Path(f"/proc/{holder.pid}/statm").read_text().split()[1])
    assert process["memory_bytes"] == pytest.approx(pages * os.sysconf("SC_PAGE_SIZE"), abs=MB)
    assert {each["cgroup"] for each in resources("--by", "process", path)["rows"]} == {cgroup.path}
    holder.kill()


def test_io_shows(cgroup, start, work):
    harness.run("truncate", "--size", "8M", work / "disk")
    disk = harness.run("losetup", "--find", "--show", work / "disk", status=None).stdout.strip()
    if not disk:
        pytest.skip("there is no loop device")
    try:
        limit = cgroup.file("io.max", "blkio.throttle.read_bps_device")
        if limit.name != "io.max":  # v1 counts only for a disk that has a limit
            device = os.stat(disk).st_rdev
            limit.write_text(f"{os.major(device)}:{os.minor(device)} {1 << 40}")
        daemon = start()
        for words in (["if=/dev/zero", f"of={disk}", "oflag=direct", "count=3"],
                      [f"if={disk}", "of=/dev/null", "iflag=direct", "count=5"]):
            harness.run(*cgroup.command("dd", "bs=1M", *words))
        (row,) = resources("--cgroup", cgroup.path, daemon.snapshot().path)["rows"]
    finally:
        harness.run("losetup", "--detach", disk)
    assert row["written_bytes"] == 3 * MB
    assert row["read_bytes"] == pytest.approx(5 * MB, abs=MB / 2)  # dd may have to be read too


def test_a_cgroup_that_is_made_anew_counts_from_nothing(cgroup, start, spin):
    harness.run(*cgroup.command(spin, 0.05))
    daemon = start("--resource-interval", "1d")
    cgroup.remove()
    cgroup.make()
    harness.run(*cgroup.command(spin, 0.1))
    (row,) = resources("--cgroup", cgroup.path, daemon.snapshot().path)["rows"]
    assert row["cpu_seconds"] == pytest.approx(cgroup.cpu_seconds(), abs=0.002)


def test_a_child_of_a_cgroup_that_had_none_is_found(cgroup, start):
    daemon = start("--resource-interval", "1d")
    daemon.snapshot()
    children = [folder / "child" for folder in cgroup.folders]
    for child in children:
        child.mkdir()
    path = daemon.snapshot().path
    for child in children:
        child.rmdir()
    names = [row["name"] for row in resources("--cgroup", cgroup.path, path)["rows"]]
    assert sorted(names) == [cgroup.path, f"{cgroup.path}/child"]


def test_the_window_under_way_has_figures_but_none_of_what_is_excluded(cgroup, start, spawn, busy):
    holder = spawn(*cgroup.command("/usr/bin/python3", "-c", HOLD, 100), stdin=-1, stdout=-1)
    holder.stdout.readline()
    daemon = start("--exclude", f"cgroup:{cgroup.path}")
    harness.wait_until(lambda: "[machine]" in daemon.cli("resources", status=None).stdout)
    snapshot = daemon.snapshot()
    said = {value for element in snapshot.root.iter() for value in element.attrib.values()}
    assert resources(snapshot.path)["machines"]
    assert cgroup.path not in said and not snapshot.processes(pid=holder.pid)
    holder.kill()


def test_an_interval_of_0_reads_nothing(daemons):
    daemon = daemons("--resource-interval", 0)
    path = daemon.snapshot().path
    assert resources(path)["machines"] == resources(path)["rows"] == []
    assert "No resources were read" in harness.perfsnap("resources", path).stdout
    assert daemon.status()["resource_interval_seconds"] == 0
