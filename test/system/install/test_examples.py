"""The files that the manual shows are sound."""

import re

import harness


def example(page, language):
    text = (harness.ROOT / "docs" / page).read_text()
    return re.search(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)[1]


def test_the_snapshot_is_valid(work):
    (work / "a.xml").write_text(example("xml.md", "xml"))
    assert harness.Snapshot(work / "a.xml").own_samples() == {"total": 5}


def test_the_settings_are_taken(daemons):
    (event,) = daemons(settings=example("settings.md", "ini")).status()["events"]
    assert event["frequency"] == 99
