"""What an installed perfsnap must have made of main_job.sh."""

import json
import pathlib

import harness

SCRIPT = pathlib.Path(__file__).with_suffix(".sh")
PHP = "/usr/bin/php"

# The budget is on, but out of the reach of a slow build on a busy machine. There the short job may
# have too small a share of a window to count as hot, so all code is kept.
SETTINGS = ("[Daemon]\nInterval=0\nFrequency=199\nCpuBudget=100\nRuntimes=php\n"
            "WaitingFrequency=5\nResourceInterval=200ms\nBytes=all\n")


def only_its_programs(out):
    """Flags for a daemon that sees other tests, one of which runs the same job in a container."""
    programs = out / "short-job", SCRIPT.name, "flock", "php"
    return [f"--include=program:{program}" for program in programs]


def check(out):
    def read(name):
        return json.loads((out / f"{name}.json").read_text())

    def names(report):
        return [row["name"] for row in read(report)["rows"]]

    status = read("status")
    assert status["waiting"]["method"] == "bpf", status["waiting"]
    assert status["cpu_budget"]["percent"] == 100 and status["cpu_budget"]["used_percent"] > 0
    assert status["workers_killed"] == status["history_store"]["failures"] == 0
    levels = {finding["check"]: finding["level"] for finding in read("doctor")["findings"]}
    assert [levels[name] for name in ("waiting", "history", "workers")] == ["ok"] * 3
    assert (out / "cache").read_text()

    assert any("lock" in name and "out/held" in name for name in names("waits"))
    assert "render_page" in names("script")  # so few samples that PHP's start may lead
    assert names("parents") == ["main_job.sh"]
    assert names("users") == ["nobody"]
    assert read("resources")["machines"][0]["cpu_seconds"] > 0  # a host may have no cgroup in use

    recorded = sum(snapshot.own_samples(name="short-job")["hot"]
                   for snapshot in harness.snapshots_in(out / "snapshots"))
    (kept,) = (row["own"]["samples"] for row in read("history")["rows"] if row["name"] == "hot")
    assert 0 < kept <= recorded

    assert read("explain")["coverage"]["samples"] >= recorded
    assert read("annotate")["bodies"][0]["instructions"]
    assert " hot" in (out / "top-past").read_text()
    assert "render_page" in (out / "page.html").read_text()
