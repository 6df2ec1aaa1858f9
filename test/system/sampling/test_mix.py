"""A random mix of loads, with pauses and restarts, against the kernel's own count of CPU time."""

import collections
import json
import math
import random
import shutil
import subprocess

import pytest

import harness

FREQUENCY = 999
KINDS = ["periodic", "bursty", "forking", "moving"]

Load = collections.namedtuple("Load", "program cgroups child")


def run_all(loads, milliseconds):
    """The CPU seconds of each program in each cgroup. The loads rest before and after."""
    for load in loads:
        print(milliseconds, file=load.child.stdin, flush=True)
    return {(load.program, cgroup): int(word) / 1e9 for load in loads
            for cgroup, word in zip(load.cgroups, load.child.stdout.readline().split(),
                                    strict=True)}


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 12))])
def test_every_program_and_cgroup_is_within_its_sampling_error(cgroups, daemons, spawn, work, seed):
    chance = random.Random(seed)
    v2 = [cgroups("v2", name) for name in "abc"]
    if not all(v2):
        pytest.skip("no cgroup2 hierarchy is mounted")
    v1 = [folder for folder in (cgroups("name=systemd", "d"), cgroups("cpu", "e")) if folder]
    mix = harness.compile_program(work / "mix", "mix.c")

    loads = []
    homes = chance.sample(v2 + v1, len(v2 + v1))
    for number, kind in enumerate(KINDS + chance.choices(KINDS, k=2)):
        # A move on v1 may be noticed late, so the moves are on v2.
        folders = chance.sample(v2, 2) if kind == "moving" else [homes[number % len(homes)]]
        program = shutil.copy(mix, work / f"{kind}-{number}")
        child = spawn(program, kind, chance.getrandbits(31),
                      *(folder / "cgroup.procs" for folder in folders),
                      stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        loads.append(Load(program, [f"/{work.name}/{folder.name}" for folder in folders], child))
    run_all(loads, 0)

    flags = ("-F", FREQUENCY, "-g", "none")
    daemon = daemons(*flags)
    truth = collections.Counter(run_all(loads, 1500))
    for gap in chance.sample(["pause", "restart"] * 2, 4):
        if gap == "pause":
            daemon.cli("pause")
            run_all(loads, chance.randrange(300, 900))
            daemon.cli("resume")
            daemon.await_samples()
        else:
            assert daemon.stop() == 0
            run_all(loads, chance.randrange(300, 900))
            daemon = daemons(*flags)
        truth.update(run_all(loads, chance.randrange(1000, 2200)))
    assert daemon.stop() == 0
    lost = sum(one.total("lost") for one in harness.snapshots_in(daemon.state / "snapshots"))

    def check(option, name, seconds):
        report = harness.perfsnap("report", "--json", option, name, daemon.state / "snapshots")
        reported = json.loads(report.stdout)["total"]["cpu_seconds"]
        # Five standard deviations of a count of samples, and any that the daemon says it lost.
        error = (5 * math.sqrt(seconds * FREQUENCY) + lost) / FREQUENCY
        print(f"{name}: {reported:.3f} s reported, {seconds:.3f} s true, error {error:.3f} s")
        assert reported == pytest.approx(seconds, abs=error), name

    for part, option in enumerate(["--comm", "--cgroup"]):
        for name in {key[part] for key in truth}:
            check(option, name, sum(seconds for key, seconds in truth.items() if key[part] == name))
