"""Each sample carries its cgroup, and Include= and Exclude= pick by it."""

import json
import pathlib

import pytest

import harness


@pytest.fixture
def cgroup(work):
    """A cgroup that does not exist yet."""
    mounts = harness.run("findmnt", "-n", "-t", "cgroup2", "-o", "TARGET", status=None).stdout
    if not mounts:
        pytest.skip("no cgroup2 hierarchy is mounted")
    folder = pathlib.Path(mounts.split()[0]) / f"{work.name}.service"
    yield folder
    folder.rmdir()


def run_in(cgroup, script):
    cgroup.mkdir(exist_ok=True)
    harness.run("sh", "-c", f"echo $$ >{cgroup}/cgroup.procs; {script}")


@pytest.mark.parametrize("made_before", [True, False])
def test_short_lived_processes_carry_their_cgroup(daemons, spin, cgroup, made_before):
    if made_before:
        cgroup.mkdir()
    daemon = daemons("-F", 999, "-g", "none")
    run_in(cgroup, f"for i in $(seq 40); do {spin} 0.005; done")

    processes = daemon.snapshot().processes(exe=spin)
    assert len(processes) > 30
    assert {process.get("cgroup") for process in processes} == {f"/{cgroup.name}"}


@pytest.mark.parametrize("has_hosts_mount", [True, False])
def test_in_a_cgroup_namespace_the_hosts_mount_gives_the_true_paths(
        cgroups, daemons, spin, work, has_hosts_mount):
    own, other = cgroups("v2", "daemon"), cgroups("v2", "other")
    if not own or own.parents[1].stat().st_ino != 1:
        pytest.skip("it takes the machine's whole cgroup2 hierarchy")
    (work / "host").mkdir()
    mounts = f"mount --bind {own.parents[1]} {work}/host && umount -l /sys/fs/cgroup && " + (
        f"mount --move {work}/host /sys/fs/cgroup" if has_hosts_mount
        else f"umount {work}/host && mount -t cgroup2 none /sys/fs/cgroup")
    daemon = daemons("-F", 99, "-g", "none", "--resource-interval", "1s", wrapper=[
        "sh", "-c", f'{joining(own)} exec "$@"', "sh",
        "unshare", "--cgroup", "--mount", "sh", "-c", f'{mounts} && exec "$@"', "sh"])
    harness.run("sh", "-c", f"{joining(other)} exec {spin} 0.3")

    paths = {process.get("cgroup") for process in daemon.snapshot().processes(exe=spin)}
    findings = json.loads(daemon.cli("doctor", "--json", status=None).stdout)["findings"]
    assert (f"/{work.name}/other" in paths) == has_hosts_mount
    assert any("cgroup namespace" in finding["message"] for finding in findings) != has_hosts_mount
    if has_hosts_mount:
        harness.wait_until(lambda: f"/{work.name}/daemon" in daemon.cli("resources").stdout,
                           "a reading of resources")
    daemon.process.terminate()


def test_what_is_left_out_shows_only_in_the_totals(daemons, work, cgroup):
    wanted, secret, outside = (
        harness.compile_program(work / name, "spin.c") for name in ("wanted", "secret", "outside"))
    settings = f"Include=cgroup:/{cgroup.name}\nExclude=program:secret\n"
    daemon = daemons("-F", 999, settings=settings)
    run_in(cgroup, f"{wanted} 0.2; {secret} 0.2")
    harness.run(outside, 0.2)
    snapshot = daemon.snapshot()

    assert snapshot.own_samples(exe=wanted)["hot"] > 100
    assert snapshot.own_samples(name="[excluded]")["[excluded]"] > 250
    assert len(snapshot.processes(name="[excluded]")) == 1
    said = {value for element in snapshot.root.iter() for value in element.attrib.values()}
    assert not [value for value in said if value.endswith(("secret", "outside"))]

    report = json.loads(harness.perfsnap("report", "--json", snapshot.path).stdout)
    assert "[excluded]" not in {row["module"] for row in report["unnamed"]}
    by_cgroup = harness.perfsnap("report", "--json", "--by", "cgroup", snapshot.path).stdout
    names = {row["name"] for row in json.loads(by_cgroup)["rows"]}
    assert names == {f"/{cgroup.name}", "[excluded]"}
    assert report["coverage"]["unnamed"] < 250


def test_a_parent_in_an_excluded_cgroup_is_hidden_and_its_own_parent_is_not(daemons, spin, cgroup):
    cgroup.mkdir()
    daemon = daemons("-F", 999, "-g", "none", settings=f"Exclude=cgroup:/{cgroup.name}\n")
    public = cgroup.with_name(f"public-{cgroup.name}")
    public.mkdir()
    try:
        run_in(cgroup, f"(echo 0 >{public}/cgroup.procs; exec {spin} 0.3); true")
    finally:
        public.rmdir()
    [process] = daemon.snapshot().processes(exe=spin, cgroup=f"/{public.name}")
    assert (process.get("parent"), process.get("parentPid")) == ("[excluded]", None)
    assert process.get("ancestor") == pathlib.Path("/proc/self/comm").read_text().strip()


def test_a_process_that_moves_leaves_its_samples_behind(daemons, spawn, spin, cgroup):
    cgroup.mkdir()
    daemon = daemons("-F", 999, "-g", "none")
    child = spawn(spin, 600)
    harness.wait_until(lambda: harness.cpu_seconds(child.pid) >= 0.6)
    with harness.frozen(child):
        before = harness.cpu_seconds(child.pid)
        (cgroup / "cgroup.procs").write_text(str(child.pid))
    harness.wait_until(lambda: harness.cpu_seconds(child.pid) >= before + 0.3)
    with harness.frozen(child):
        after = harness.cpu_seconds(child.pid) - before
        child.kill()
    child.wait()
    snapshot = daemon.snapshot()

    def seconds(*words):
        report = harness.perfsnap("report", "--json", "--comm", spin, *words, snapshot.path)
        return [row["own"]["cpu_seconds"] for row in json.loads(report.stdout)["rows"]]

    assert len(snapshot.processes(exe=spin)) == 2
    assert seconds("--by", "cgroup") == pytest.approx(sorted([before, after])[::-1], rel=0.3)
    assert seconds("--by", "process") == pytest.approx([before + after], rel=0.3)
    assert seconds("--by", "process", "--unit", cgroup.name) == pytest.approx([after], rel=0.3)


def joining(*folders):
    return "".join(f"echo $$ >{folder}/cgroup.procs; " for folder in folders)


def test_v2_wins_over_systemd_and_that_over_cpu(cgroups, daemons, spawn, spin, work):
    folders = [cgroups("v2", "first"), cgroups("name=systemd", "second"), cgroups("cpu", "third")]
    if not all(folders):
        pytest.skip("it takes the root cgroup of a hybrid host")
    daemon = daemons("-F", 999, "-g", "none")
    children = [spawn("sh", "-c", f"{joining(*folders[i:])} exec {spin} 600") for i in range(3)]
    daemon.await_samples()
    harness.wait_until(lambda: all(harness.cpu_seconds(child.pid) > 0.1 for child in children))

    snapshot = daemon.snapshot()
    for child, folder in zip(children, folders):
        found = {process.get("cgroup") for process in snapshot.processes(pid=child.pid, exe=spin)}
        assert found == {f"/{work.name}/{folder.name}"}


@pytest.mark.parametrize("hierarchy", ["v2", "cpu"])
@pytest.mark.parametrize("wrapper", [[], ["unshare", "--cgroup"]])
def test_short_jobs_in_an_excluded_cgroup_never_show(cgroups, daemons, work, hierarchy, wrapper):
    private = cgroups(hierarchy, "private")
    if not private or (wrapper and "0::/\n" not in pathlib.Path("/proc/self/cgroup").read_text()):
        pytest.skip("it takes that hierarchy, and the root cgroup")
    secret, public = (
        harness.compile_program(work / name, "spin.c") for name in ("secret", "public"))
    daemon = daemons("-F", 999, "-g", "none", "--exclude", f"cgroup:/{work.name}/private",
                     wrapper=wrapper)
    for job in range(10):
        folder = private / str(job)
        folder.mkdir()
        harness.run("sh", "-c", f"{joining(folder)} exec {secret} {0.002 + job * 0.004}")
        folder.rmdir()
    harness.run(public, 0.5)

    snapshot = daemon.snapshot()
    assert not snapshot.processes(exe=secret)
    assert snapshot.processes(exe=public)


def test_a_sleeper_that_moves_between_v1_cgroups_takes_its_later_waits_along(
        cgroups, daemons, spawn, work):
    folders = [cgroups("cpu", "first"), cgroups("cpu", "second")]
    if not all(folders):
        pytest.skip("it takes the root cgroup of a host with cgroup v1")
    child = spawn("sh", "-c", f"{joining(folders[0])} exec sleep 600")
    daemon = daemons("--waiting-frequency", 20, "-g", "none", "--include", "program:sleep")

    def waits_in(folder):
        found = {wait.process.get("cgroup") for wait in daemon.snapshot().waits(pid=child.pid)}
        return found == {f"/{work.name}/{folder.name}"}

    harness.wait_until(lambda: waits_in(folders[0]))
    (folders[1] / "cgroup.procs").write_text(str(child.pid))
    harness.wait_until(lambda: waits_in(folders[1]))
    child.kill()
