"""The files that the manual shows are sound, and so are its links."""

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


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_leads_to_a_file_and_a_heading():
    pages = [harness.ROOT / "README.md", *harness.ROOT.glob("docs/*.md")]
    links = [(page, link) for page in pages
             for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))]
    assert links
    assert [(page.name, link) for page, link in links if not leads_somewhere(page, link)] == []
