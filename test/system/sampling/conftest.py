"""Cgroups of a test's own."""

import pathlib

import pytest

import harness


@pytest.fixture
def cgroups(work):
    """Makes the cgroup /WORK/NAME in "v2" or a v1 hierarchy. None where a sample cannot show it."""
    tops = set()

    def make(hierarchy, name):
        lines = pathlib.Path("/proc/self/cgroup").read_text().splitlines()
        ours = {kind: path for _, kinds, path in (line.split(":", 2) for line in lines)
                for kind in (kinds or "v2").split(",")}
        order = ["v2", "name=systemd", "cpu"]
        outranked = any(ours.get(kind, "/") != "/" for kind in order[:order.index(hierarchy)])
        words = ["-t", "cgroup2"] if hierarchy == "v2" else ["-t", "cgroup", "-O", hierarchy]
        mount = harness.run("findmnt", "-nf", "-o", "TARGET", *words, status=None).stdout.strip()
        if outranked or not mount:
            return None
        top = pathlib.Path(mount, work.name)
        tops.add(top)
        (top / name).mkdir(parents=True)
        return top / name

    yield make
    for top in tops:
        harness.wait_until(lambda: harness.run("find", top, "-type", "d", "-delete",
                                               status=None).returncode == 0, "empty cgroups")
