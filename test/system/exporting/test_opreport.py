"""`perfsnap export --format opreport`."""

import dataclasses
import itertools
import os
import pathlib
import xml.etree.ElementTree as ElementTree

import pytest

import harness
from exporting import made
from exporting.made import APP, LIBC, SHOP, Samples

# OProfile's schema and files that it wrote. Their licence keeps them out of this project.
REFERENCE = pathlib.Path(os.environ.get("PERFSNAP_OPROFILE_FILES", ""))
needs_reference = pytest.mark.skipif(
    "PERFSNAP_OPROFILE_FILES" not in os.environ,
    reason="PERFSNAP_OPROFILE_FILES names no folder with OProfile's schema and examples")

BY_CPU = [dataclasses.replace(row, cpu=cpu, event=event)
          for row in SHOP for cpu in (0, 1) for event in made.EVENTS]


class Report:
    def __init__(self, folder, rows, *words):
        self.path = folder / "opreport.xml"
        harness.perfsnap("export", "--format", "opreport", "-o", self.path,
                         made.snapshot(folder, rows), *words)
        self.root = ElementTree.parse(self.path).getroot()
        self.data = {symbol.get("id"): symbol for symbol in self.root.iter("symboldata")}

    def symbols(self, parent, path="symbol"):
        return {self.data[symbol.get("idref")].get("name"): symbol
                for symbol in parent.findall(path)}

    def counts(self, parent, path="symbol"):
        return {name: count(symbol) for name, symbol in self.symbols(parent, path).items()}


def count(element):
    return sum(int(child.text) for child in element.findall("count"))


def shapes(element, above=""):
    """Every path to an element or attribute."""
    path = f"{above}/{element.tag}"
    found = {path, *(f"{path}@{name}" for name in element.attrib)}
    return found.union(*(shapes(child, path) for child in element))


def test_by_binary_the_busiest_comes_first_and_leaves_its_modules_out(work):
    report = Report(work, SHOP)
    app, other = report.root.findall("binary")
    assert (app.get("name"), count(app), other.get("name")) == (APP, 50, "/bin/gzip")
    assert report.counts(app) == {"scan": 50}
    assert {module.get("name"): (count(module), report.counts(module))
            for module in app.findall("module")} == {
        LIBC: (10, {"memcpy": 10}),
        "[kernel]": (8, {"vfs_write": 8}),
        "/usr/lib/libz.so.1": (2, {"[unknown]": 2}),
    }


def test_by_process_each_symbol_points_at_its_own_details(work):
    report = Report(work, SHOP, "--by", "process")
    process = report.root.find("process")
    assert (process.get("pid"), count(process)) == ("812", 70)
    assert {thread.get("tid"): count(thread) for thread in process.iter("thread")} == {
        "815": 64, "816": 6}

    tables = {details.get("id"): list(details) for details in report.root.iter("symboldetails")}
    assert tables.keys() == report.data.keys()
    for symbol in report.root.iter("symbol"):
        first, last = int(symbol.get("detaillo")), int(symbol.get("detailhi"))
        assert sum(map(count, tables[symbol.get("idref")][first:last + 1])) == count(symbol)


def test_details_have_whole_addresses_lines_and_code(work):
    report = Report(work, SHOP)
    scan = report.symbols(report.root, "binary/symbol")["scan"].get("idref")
    assert report.data[scan].get("startingaddr") == "00001000"
    assert [(detail.attrib, count(detail))
            for detail in report.root.find(f"detailtable/symboldetails[@id='{scan}']")] == [
        ({"id": "0", "vmaoffset": "00001002", "file": "/home/secret/row.h", "line": "7"}, 40),
        ({"id": "1", "vmaoffset": "00001004", "line": "44"}, 10),
    ]
    assert {code.get("id"): code.text for code in report.root.iter("bytes")} == {scan: made.CODE}


def test_the_call_graph_counts_recursion_once(work):
    report = Report(work, SHOP, "--call-graph")
    symbols = report.symbols(report.root.find("binary"))
    assert report.counts(symbols["main"], "callees/symbol") == {
        "serve": 56, "walk": 4, "write": 8, "main": 0}
    assert report.counts(symbols["walk"], "callers/symbol") == {"main": 4, "walk": 4}
    assert report.counts(symbols["scan"], "callees/symbol[@self='true']") == {"scan": 50}
    memcpy = report.symbols(report.root, "binary/module/symbol")["memcpy"]
    assert report.counts(memcpy, "callers/module/symbol") == {"serve": 6, "walk": 4}


def test_events_and_cpus_become_classes(work):
    report = Report(work, [*BY_CPU, Samples(["scan"], 3, cpu=1, event="page-faults")])
    classes = {kind.get("name"): (kind.get("event"), kind.get("cpu"))
               for kind in report.root.iter("class")}
    counts = report.root.find("binary").findall("count")
    assert {classes[each.get("class")]: int(each.text) for each in counts} == {
        ("0", "0"): 50, ("0", "1"): 50, ("1", "0"): 50, ("1", "1"): 53}


def test_names_stay_text(work):
    report = Report(work, [Samples([name], 1) for name in made.AWKWARD_NAMES])
    assert set(report.symbols(report.root, "binary/symbol")) == set(made.AWKWARD_NAMES)


@needs_reference
@pytest.mark.parametrize("rows", [[*SHOP, made.IDLE], BY_CPU, [made.IDLE]])
def test_every_mix_of_options_is_valid(work, rows):
    for words in itertools.product(
            [[], ["--by", "process"]], [[], ["--call-graph"]], [[], ["--no-details"]]):
        report = Report(work, rows, *itertools.chain(*words))
        harness.run("xmllint", "--noout", "--schema", REFERENCE / "opreport.xsd", report.path)


@needs_reference
@pytest.mark.parametrize("example, rows, words", [
    ("by-binary.xml", SHOP, ["--no-details"]),
    ("by-cpu-two-events.xml", BY_CPU, ["--no-details"]),
    ("by-thread-details.xml", SHOP, ["--by", "process"]),
    ("callgraph.xml", SHOP, ["--call-graph", "--no-details"]),
])
def test_it_is_shaped_like_oprofiles_own(work, example, rows, words):
    ours = shapes(Report(work, rows, *words).root)
    theirs = shapes(ElementTree.parse(REFERENCE / example).getroot())
    # We always give the source, and OProfile gives a lone class an empty name.
    assert {shape.rpartition("@")[2] for shape in ours - theirs} <= {"debuginfo", "file", "line"}
    assert theirs - ours <= {"/profile/detailtable/symboldetails/detaildata/count@class"}
