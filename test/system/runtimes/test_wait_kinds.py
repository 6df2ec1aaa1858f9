"""The kind and the own function of the waits in real runtimes."""

import json
import pathlib
import re

import harness

PROGRAMS = pathlib.Path(__file__).resolve().parent / "programs"
NAMED_FOR_KIND = re.compile(r"\b(lock|idle|other|network|child|sleep)_\w+")


def assert_waits_as_named(work, source, *command):
    harness.perfsnap("record", "--waiting", "-o", work / "waits.xml", "--", *command)
    kinds = [word for kind in ("lock", "idle", "other", "network", "child", "sleep")
             for word in ("--wait", kind)]
    report = harness.perfsnap("report", "--json", *kinds, work / "waits.xml")
    rows = [row for row in json.loads(report.stdout)["rows"] if row["own"]["samples"]]
    found = {name[0]: row["wait"] for row in rows
             if "language" in row and (name := NAMED_FOR_KIND.search(row["name"]))}
    assert found == {name[0]: name[1] for name in NAMED_FOR_KIND.finditer(source.read_text())}
    return rows


def test_python(work):
    source = PROGRAMS / "waiters.py"
    rows = assert_waits_as_named(work, source, "/usr/bin/python3", source)
    assert [row["wait"] for row in rows if row["name"] == "_worker"] == ["idle"]
