"""
What users stored with release 1.0 opens whole, and programs written against it keep working.

That release wrote `fixtures/state-1.0`. Its daemon made two snapshots, which were pushed, and was
then killed. `recovered.xml.gz` is what it made of the unfinished spool when it started again.
"""

import collections
import json
import shutil

import pytest

import harness
from promises import keys

FIXTURES = harness.ROOT / "test" / "fixtures"
PUSHED_TO = "http://127.0.0.1:4040"


@pytest.fixture
def stored(work):
    return shutil.copytree(FIXTURES / "state-1.0", work / "stored")


def content(path):
    """Every element with its attributes and text. Only the format's version may differ."""
    root = harness.Snapshot(path).root
    del root.attrib["version"]
    return [(element.tag, element.attrib, (element.text or "").strip()) for element in root.iter()]


def test_the_daemon_carries_on_from_its_state(stored, daemons):
    before = {path.name: path.read_bytes() for path in (stored / "state/snapshots").iterdir()}
    daemon = daemons("--keep", "infinity", "--keep-free", 0, state=stored / "state")
    harness.wait_until(lambda: len(daemon.snapshot_paths()) == 3, "the spool's snapshot")

    *kept, recovered = daemon.snapshot_paths()
    assert {path.name: path.read_bytes() for path in kept} == before
    assert content(recovered) == content(stored / "recovered.xml.gz")
    assert harness.sequence_of(daemon.snapshot().path) == 4
    assert daemon.status()["history_snapshots"] == 4

    counters = json.loads(daemon.cli("counters", "--json").stdout)["counters"]
    online = {counter["cpu"] for counter in counters}
    assert {(each["cpu"], each["pmc"]) for each in counters if each["state"] == "disabled"} == {
        (cpu, pmc) for cpu, pmc in [(0, 3), (1, 5)] if cpu in online}


def test_a_report_finds_every_stored_sample(stored):
    folder = stored / "state/snapshots"
    expected = sum((snapshot.own_samples() for snapshot in harness.snapshots_in(folder)),
                   collections.Counter())
    report = json.loads(harness.perfsnap("report", "--json", "--idle", folder).stdout)
    found = collections.Counter()
    for row in report["rows"]:
        found[row["name"]] += row["own"]["samples"]
    assert +found == expected and expected.total() == 312


def test_push_remembers_what_it_sent(stored):
    """It runs without a network, and needs none."""
    result = harness.run("unshare", "--net", harness.BUILD / "perfsnap", "push", "--json",
                         "--url", PUSHED_TO, "--max-age", 0, "--retries", 0,
                         "--state-dir", stored / "push", stored / "state/snapshots")
    summary = json.loads(result.stdout)
    assert (summary["snapshots"]["earlier"], summary["requests"]) == (2, 0)


def test_every_key_is_still_there(work):
    released = json.loads((FIXTURES / "keys-1.0.json").read_text())
    found = keys.collect(work)
    assert [f"{name} {key}" for name, words in released.items() for key in words.split()
            if key not in found.get(name, ())] == []


@pytest.mark.parametrize("command", [
    "report --json", "report --json --by thread", "annotate --json hot",
    *(f"export -o - --format {name}"
      for name in "xml opreport pprof otlp folded csv html".split())])
def test_output_is_the_same_in_every_run(stored, command):
    """Each run seeds its hash tables anew."""
    outputs = {harness.perfsnap(*command.split(), stored / "state/snapshots").stdout
               for _ in range(3)}
    assert len(outputs) == 1
