"""The history's steps in each format."""

import collections
import datetime
import gzip
import xml.etree.ElementTree as ElementTree

import pytest

import harness
from exporting import long
from exporting.test_export import export, folded, otlp, pprof, table
from querying import documents


@pytest.mark.parametrize("words", [[], ["--redact"]])
def test_a_step_stays_one_in_valid_xml(work, words):
    harness.perfsnap("export", long.step(work), *words, "-o", work / "out.xml.gz")
    assert harness.Snapshot(work / "out.xml.gz").total() == 27055
    root = ElementTree.fromstring(gzip.decompress((work / "out.xml.gz").read_bytes()))
    source = root.find("SampleInfo/Source")
    assert (source.get("stepSeconds"), source.get("peak")) == ("600", "2026-03-01T03:05:00.000Z")
    assert [process.get("merged") for process in root.iter("Process")] == [None, "40"]

    total = documents.ask_json("report", work / "out.xml.gz")["total"]
    assert total["cpu_seconds"] == pytest.approx(301.5)


def test_merged_processes_have_no_pid_and_thinned_frames_show(work):
    path = long.step(work)
    assert folded(path) == {"app;main;scan": 26955, "cc;main;[thinned];parse": 100}
    assert [(row["program"], row["pid"], row["tid"], row["samples"]) for row in table(path)] == [
        ("app", "812", "812", "26955"), ("cc", "", "", "100")]
    assert sorted("pid" in sample.labels for sample in pprof(path).samples) == [False, True]
    assert {(each.resource.get("process.pid"), each.attributes.get("thread.id"))
            for each in otlp(path)} == {(812, 812), (None, None)}
    assert 'name="parse"' in export("opreport", path).stdout


def test_more_than_fits_in_memory_becomes_steps_with_the_same_totals(work):
    own = long.minutes(work / "in")
    whole = harness.perfsnap("export", work / "in", "-o", work / "whole.xml")
    small = harness.perfsnap("export", work / "in", "--max-memory=1M", "-o", work / "small.xml.gz")
    assert "thinned" not in whole.stderr and "stepSeconds" not in (work / "whole.xml").read_text()
    assert "thinned to fit --max-memory" in small.stderr and small.stderr.endswith(whole.stderr)

    snapshot = harness.Snapshot(work / "small.xml.gz")
    assert all(source.get("stepSeconds") and source.get("host") == "web1"
               for source in snapshot.root.iter("Source"))
    found = collections.Counter()
    for row in table(snapshot.path):
        found[row["symbol"]] += int(row["samples"])
    assert found == own


def test_no_step_is_much_longer_than_it_says(work):
    long.minutes(work / "in")
    for path in (work / "in").iterdir():  # a merge keeps windows with losses apart
        path.write_bytes(gzip.decompress(path.read_bytes()).replace(b'lost="0"', b'lost="1"'))
    harness.perfsnap("export", work / "in", "--max-memory=6M", "-o", work / "small.xml")
    for source in harness.Snapshot(work / "small.xml").root.iter("Source"):
        start, end = (datetime.datetime.fromisoformat(source.get(key)) for key in ("start", "end"))
        assert (end - start).total_seconds() <= 1.5 * int(source.get("stepSeconds"))


def test_a_pipe_is_read_once_though_the_export_must_be_thinned(work):
    long.minutes(work / "in")
    first, *others = sorted((work / "in").iterdir())
    (work / "bad.xml").write_text("<Profile")
    result = harness.perfsnap("export", "-", work / "bad.xml", *others, "--max-memory=1M", "-o",
                              work / "small.xml", input=gzip.open(first, "rt").read(), status=1)
    assert "thinned to fit" in result.stderr and result.stderr.count("perfsnap: skipped") == 1
    assert harness.Snapshot(work / "small.xml").total() == sum(
        harness.Snapshot(path).total() for path in (first, *others))


@pytest.mark.parametrize("old, new, message", [
    ('stepSeconds="600"', "", "not a whole second of a step"),
    ('pid="2147483647"', 'pid="7"', "as that of merged processes is"),
    ('atMissedWeights="1', 'atMissedWeights="2', '"atMissedWeights" must have'),
])
def test_a_step_that_contradicts_itself_is_refused(work, old, new, message):
    path = long.step(work)
    path.write_text(path.read_text().replace(old, new))
    assert message in export("csv", path, status=1).stderr


@pytest.mark.parametrize("words, message", [
    (["export", "-o", "p.html", "--max-size", "5K"], "at least 100"),
    (["export", "-o", "p.html", "--max-size", "large"], "--max-size: "),
    (["export", "-o", "p.csv", "--max-size", "1M"], "html"),
    (["export", "-o", "p.html", "--max-memory", "1G"], "follows --max-size"),
    (["diff", "a", "b", "--max-size", "1M"], "needs --html"),
])
def test_a_size_that_cannot_apply_is_refused(words, message):
    assert message in harness.perfsnap(*words, status=2).stderr
