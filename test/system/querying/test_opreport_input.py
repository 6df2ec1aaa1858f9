"""OProfile's `opreport -X` as input."""

import collections
import csv
import io
import os
import xml.etree.ElementTree as ElementTree
from xml.sax.saxutils import quoteattr

import pytest

import harness
from exporting import made
from exporting.test_opreport import BY_CPU, REFERENCE, needs_reference
from querying.documents import ask, ask_json
from querying.saved import HOSTILE_NAME, SAVED

SEEDS = harness.ROOT / "test" / "fuzz" / "corpus" / "opreport"
THREADS = (SEEDS / "threads").read_text().split("\n", 1)[1]
CALLS = (SEEDS / "calls").read_text()


@pytest.fixture
def document(work):
    def write(text):
        path = work / "report"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path
    return write


def table(*words):
    return list(csv.DictReader(io.StringIO(ask("export", "-f", "csv", "-o", "-", *words).stdout)))


def sums(rows, *columns, of="samples"):
    found = collections.Counter()
    for row in rows:
        found[tuple(row[column] for column in columns)] += int(row[of])
    return found


def stated_counts(root):
    """Each count of the document, with the columns that it is the sum over."""
    events = {setup.get("id"): setup.get("eventname") for setup in root.iter("eventsetup")}
    classes = {item.get("name"): item.attrib for item in root.iter("class")}
    names = {data.get("id"): data.get("name") for data in root.iter("symboldata")}

    def walk(element, where):
        name = element.get("name", "").replace("/proc/kallsyms", "[kernel]")
        where = {**where, **{
            "process": {"pid": element.get("pid")}, "thread": {"tid": element.get("tid")},
            "binary": {"program": name.split("/")[-1], "module": name}, "module": {"module": name},
            "symbol": {"symbol": names.get(element.get("idref"))}}.get(element.tag, {})}
        for count in element.findall("count"):
            of = classes.get(count.get("class"), {})
            yield ({**where, "event": events[of.get("event", "0")], "cpu": of.get("cpu", "")},
                   int(count.text))
        if element.tag == "symbol" and element.get("detaillo"):
            details = root.findall(f".//symboldetails[@id='{element.get('idref')}']/detaildata")
            for detail in details[int(element.get("detaillo")):int(element.get("detailhi")) + 1]:
                yield {**where, "line": detail.get("line", "")}, int(detail.find("count").text)
        for child in element:
            if child.tag in ("process", "thread", "binary", "module", "symbol"):
                yield from walk(child, where)

    found = collections.Counter()
    for where, count in walk(root, {}):
        found[tuple(where.items())] += count
    return found


@needs_reference
@pytest.mark.parametrize("name", ["by-binary", "by-cpu-two-events", "by-thread-details",
                                  "callgraph"])
def test_every_count_that_oprofile_states_is_met(name):
    path = REFERENCE / f"{name}.xml"
    rows, stated = table(path), stated_counts(ElementTree.parse(path).getroot())
    assert len(stated) > 10
    for where, count in stated.items():
        columns, values = zip(*where)
        assert sums(rows, *columns)[values] == count, where


def test_events_masks_cpus_lines_and_samples_that_no_symbol_has(document):
    rows = table(document(THREADS))
    assert sums(rows, "program", "pid", "tid") == {("app", "7", "8"): 11}
    assert sums(rows, "event", "cpu", "module", "symbol", "file", "line", of="weight") == {
        ("CYCLES", "0", "/bin/app", "scan", "app.c", "4"): 5000,
        ("CYCLES", "0", "/bin/app", "[unknown]", "", ""): 1000,
        ("CYCLES", "0", "[xfs]", "[unknown]", "", ""): 3000,
        ("MISSES:0x41", "3", "/bin/app", "scan", "app.h", "9"): 20}


def test_a_call_graph_makes_no_stacks(document):
    rows = ask_json("report", document(CALLS))["rows"]
    assert {(row["name"], row["module"]): row["own"]["samples"] for row in rows} == {
        ("a<b>", "/bin/app"): 4, ("main", "[vdso]"): 1}
    assert [row["own"]["percent"] for row in rows] == [80, 20]


def test_merged_threads_have_no_number(document):
    rows = table(document(THREADS.replace('tid="8"', 'tid=""')))
    assert sums(rows, "pid") == {("7",): 11}


@pytest.mark.parametrize("words, columns", [
    (["--call-graph"], ["program"]), (["--by", "process"], ["pid", "tid"])])
def test_an_export_reads_back(work, document, words, columns):
    snapshot = made.snapshot(work, BY_CPU)
    text = ask("export", "-f", "opreport", "-o", "-", snapshot, *words).stdout
    columns = [*columns, "event", "cpu", "module", "symbol", "line"]
    assert sums(table(document(text)), *columns) == sums(table(snapshot), *columns)


WARNINGS = "Using /a<b/samples/ for samples directory.\nwarning: /no-vmlinux could not be found.\n"
WAYS = {
    **SAVED,
    "warnings": lambda text:
        (WARNINGS + text.replace("</setup>", "</setup>\nwarning: it was modified\n")).encode(),
    "warnings in UTF-16": lambda text: (WARNINGS + text).encode("utf-16"),
    "declared UTF-16": lambda text: text.replace("?>", 'encoding="UTF-16"?>').encode("utf-16"),
    "declared Latin-1":
        lambda text: text.replace("?>", 'encoding="ISO-8859-1"?>').encode("latin-1"),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_saved_file_reads_like_a_clean_one(document, way):
    rows = table(document(WAYS[way](CALLS.replace("main", "größe"))))
    assert sums(rows, "symbol") == {("a<b>",): 4, ("größe",): 1}


@pytest.mark.parametrize("old, new, message", [
    ('"3.1"', '"4.0"', "line 2: its schema is 4.0"),
    ("<profile", '<!DOCTYPE p [<!ENTITY e "x">]><profile', "line 2: a profile has no DOCTYPE"),
    ('event="1"', 'event="2"', "line 5: no eventsetup has the id 2"),
    ('"c1">2', '"c9">2', 'line 6: there is no class with the id "c9"'),
    (">9<", ">9,0<", 'line 6: a count that starts with "9,0" is not a whole number'),
    (">6<", ">4<", "line 9: the symbols up to here have 1 more samples than the count"),
    ('idref="1"', 'idref="5"', "line 10: no symboldata has the id 5"),
    ('detailhi="1"', 'detailhi="2000000000"', "line 9: the symbol's detaildata 2 is missing"),
    ('"4"><count class="c0">5', '"4"><count class="c0">6', "line 9: the symbol's details add up"),
    ('"1000"', f'"{2 ** 62}"', "line 9: its counts add up to more than the limit"),
    ("</detailtable></profile>\n", "", "line 17: not well-formed XML"),
], ids=range(11))
def test_bad_input_is_refused_with_its_line(document, old, new, message):
    path = document(THREADS.replace(old, new, 1))
    assert f"{path}: read as OProfile's XML, {message}" in ask("report", path, status=1).stderr


def test_a_file_past_the_limit_is_refused_unread(document):
    path = document(CALLS)
    os.truncate(path, 2 ** 29 + 1)
    assert "more than the limit of 512" in ask("report", path, status=1).stderr


def test_a_report_in_text_gets_the_option_that_it_needs(document):
    path = document("CPU: x, speed 2400 MHz (estimated)\n"
                    "Counted CYCLES events (cycles) with a unit mask of 0x00 (none) count 1000\n")
    assert "make it again with opreport -X" in ask("report", path, status=1).stderr


def test_a_file_in_a_folder_has_to_be_named(work):
    ask("export", "-f", "opreport", "-o", work / "a.xml", made.snapshot(work / "in", made.SHOP))
    assert "read it if you name the file" in ask("report", work, status=1).stderr


def test_machine_code_that_is_skipped_is_not_said_to_be_missing(work):
    ask("export", "-o", work / "a.opreport", made.snapshot(work / "in", made.SHOP))
    [hottest] = ask_json("report", "-n", "1", work / "a.opreport")["rows"]
    assert "from snapshots alone" in ask("annotate", hottest["name"], work / "a.opreport").stdout


def test_a_hostile_name_stays_text(document):
    name = HOSTILE_NAME.replace("\x1b", "\x9b")
    path = document(CALLS.replace('"/bin/app"', quoteattr(name)).replace('"main"', quoteattr(name)))
    clean = name.replace("\x9b", r"\xc2\x9b").replace("\u202e", r"\xe2\x80\xae")
    assert clean in ask("report", path).stdout
    assert sums(table(path), "symbol")[clean,] == 1
    assert "<img src=x" not in ask("export", "-f", "html", "-o", "-", path).stdout
    written = ElementTree.fromstring(ask("export", "-f", "opreport", "-o", "-", path).stdout)
    assert clean in [data.get("name") for data in written.iter("symboldata")]
