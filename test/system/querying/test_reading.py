"""What the reader takes, and what it and validate refuse."""

import gzip
import re

import pytest

import harness
from querying.documents import FIXTURE, ask, ask_json, own

TEXT = FIXTURE.read_text()
EXPECTED = {"price": 50, "cart<int>::total(a &)": 20, "[unknown]": 30}


def test_format_1_0_stays_valid_and_readable():
    harness.Snapshot(FIXTURE)
    assert own(FIXTURE) == EXPECTED


def test_the_example_script_reads_a_snapshot():
    script = harness.ROOT / "docs" / "examples" / "top_functions.py"
    lines = harness.run(script, FIXTURE).stdout.splitlines()
    assert lines == [" 58.3%  cart<int>::total(a &)", " 25.0%  [unknown]", " 16.7%  default_idle"]


SPELLINGS = {
    "gzip": gzip.compress(TEXT.encode()),
    "two gzip members": gzip.compress(TEXT[:900].encode()) + gzip.compress(TEXT[900:].encode()),
    "byte-order mark and CRLF": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": TEXT.replace("UTF-8", "UTF-16").encode("utf-16"),
    "Latin-1": TEXT.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
    "single quotes": TEXT.replace('"', "'").encode(),
    "comments and CDATA": TEXT.replace("31C0", "<!-- x --><![CDATA[31c0]]>").encode(),
    "other ids": re.sub(r"\b([stc])(\d)\b", r"\1-\2", TEXT).encode(),
    "wrapped lists": TEXT.replace("t1 c1", " t1\n\t c1 ").encode(),
    "another zone": re.sub(r"T10(:[\d:.]+)Z", r"T11\1+01:00", TEXT).encode(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_another_spelling_reads_the_same(work, spelling):
    (work / "a.xml").write_bytes(SPELLINGS[spelling])
    ask("validate", work / "a.xml")
    words = ["report", "--by", "line", "--timeline"]
    assert ask_json(*words, work / "a.xml") == ask_json(*words, FIXTURE)


def test_a_pipe_is_read():
    assert ask_json("report", "-", input=TEXT)["total"]["samples"] == 100


def test_a_newer_minor_version_reads(work):
    newer = TEXT.replace('e version="1.0"', 'e version="1.9" mood="good"')
    (work / "a.xml").write_text(newer.replace("<StackList>", "<StackList><New><Stack/></New>"))
    assert own(work / "a.xml") == EXPECTED
    assert "newer than the schema" in ask("validate", work / "a.xml").stdout


def changed(old, new):
    assert old in TEXT
    return TEXT.replace(old, new, 1).encode()


UNREADABLE = {
    "it is empty": b"",
    "cut short": gzip.compress(TEXT.encode())[:-20],
    "gzip data are damaged": gzip.compress(TEXT.encode())[:-8] + bytes(8),
    "not well-formed": TEXT[:3000].encode(),
    "its root is html": b"<html/>",
    "its root is an element of another namespace": b'<xs:schema xmlns:xs="urn:x"/>',
    "format version 2.0": changed('e version="1.0"', 'e version="2.0"'),
    "no DOCTYPE": changed("<Profile", '<!DOCTYPE a [<!ENTITY b SYSTEM "absent">]><Profile'),
    "limit of 32": changed("<Label", "<a>" * 99 + "<Label"),
    "limit of 64 attributes": changed("<Label", "<a" + "".join(f' a{i}=""' for i in range(99999))),
    "longer than the limit": gzip.compress(changed("<Label", " " * 20_000_000 + "<Label")),
    'no CallSite with the id "c9"': changed("t1 c1", "t1 c9"),
    'no VmaOffsetTick with the id "c1"': changed("t1 c1", "c1 c1"),
    "more samples than its Count": changed("3*48", "3*49"),
    "the CPUs have 121": changed('samples="70" lost', 'samples="71" lost'),
    "its symbol has 9 bytes": changed("FAC3<", "FA<"),
}


@pytest.mark.parametrize("cause", UNREADABLE)
def test_a_damaged_file_is_named_and_skipped(work, cause):
    (work / "bad.xml").write_bytes(UNREADABLE[cause])
    result = ask("report", work, FIXTURE, status=1)
    assert f"skipped {work}/bad.xml" in result.stderr and cause in result.stderr
    assert "price" in result.stdout and "1 unreadable file skipped" in result.stdout
    ask("validate", work / "bad.xml", status=1)


def test_a_huge_file_is_refused_unread(work):
    with open(work / "huge.xml", "wb") as file:
        file.truncate(5 << 30)
    assert "limit of 4" in ask("report", work, status=1).stderr


def test_validate_notices_any_count_that_is_wrong(work):
    weights = list(re.finditer(r'weight="', TEXT))
    for i, match in enumerate(weights):
        (work / f"{i}.xml").write_text(TEXT[: match.end()] + "1" + TEXT[match.end():])
    verdicts = ask_json("validate", work, status=1)["files"]
    assert len(verdicts) == len(weights) > 30
    assert all("the sums do not hold" in verdict["error"] for verdict in verdicts)


@pytest.mark.parametrize(
    "old, new",
    [
        ('refid="s1"', 'refid="s9"'),
        ('<Count event="1"', '<Count event="7"'),
        ('<Process source="0"', '<Process source="3"'),
        ('id="c2"', 'id="t1"'),
        ('pid="400"', 'pid="x"'),
        ('pid="400"', 'pid="400" colour="red"'),
    ],
)
def test_the_schema_is_strict(work, old, new):
    (work / "a.xml").write_bytes(changed(old, new))
    harness.run("xmllint", "--noout", "--schema", harness.SCHEMA, work / "a.xml", status=3)
    assert "line " in ask("validate", work / "a.xml", status=1).stderr
