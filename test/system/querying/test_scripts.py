"""What the verbs make of scripts' frames, and of their runtime's own functions."""

import csv
import dataclasses
import io
from xml.etree import ElementTree

import pytest

from querying.documents import ask, ask_json
from querying.waits import Process, Wait, write

LIBRARY = "/usr/lib/python3.11"
CPU = {
    "vm:main;/a/app.py@main;/a/app.py@total;vm:eval;vm:lookup": 500,
    "vm:main;/a/app.py@main;/a/app.py@total;vm:eval;c:malloc": 100,
    "vm:main;/a/app.py@main;vm:eval": 300,
    "vm:main;/b/app.py@main;vm:eval;compress;vm:lookup": 200,
    "vm:main;/b/app.py@main;vm:eval": 70,
    "vm:main;vm:lookup": 9,
}
WAITS = (
    Wait("network", f"/a/app.py@fetch;{LIBRARY}/socket.py@readinto;vm:eval;vm:recv;c:recv;k:wait"),
)
APP = Process(7, "app", CPU, WAITS)
SHOWN = {("total", "/a/app.py"): 500, ("malloc", None): 100, ("main", "/a/app.py"): 300,
         ("compress", "/src/app.c"): 200, ("main", "/b/app.py"): 70, ("lookup", None): 9}
NATIVE = {("lookup", None): 709, ("malloc", None): 100, ("eval", None): 370}


@pytest.fixture(scope="module")
def snapshot(module_work):
    return write(module_work / "one", [APP], runtimes="python")


def rows(*words, figure="own"):
    return {(row["name"], row.get("file")): row[figure]["samples"]
            for row in ask_json("report", *words)["rows"] if row[figure]["samples"]}


def test_a_runtimes_functions_count_to_the_script_unless_they_are_asked_for(snapshot):
    assert rows(snapshot) == SHOWN
    assert rows(snapshot, "--native") == NATIVE
    assert rows(snapshot, figure="cumulative")["main", None] == 9
    languages = {row["module"]: row.get("language") for row in ask_json("report", snapshot)["rows"]}
    assert languages["[python]"] == "python" and languages["/bin/python3"] is None
    text = ask("report", snapshot).stdout
    assert all(f"[python] {file}\n" in text for file in ("app.py", "/a/app.py", "/b/app.py"))


def test_to_name_a_runtimes_function_shows_them_all(snapshot, work):
    callers = ask_json("report", "--callers", "lookup", snapshot)["callers"]["rows"]
    assert [row["name"] for row in callers] == ["eval", "compress", "main"]
    assert ask_json("annotate", "eval", snapshot)["own"]["samples"] == 370
    assert rows("--callees", "main", snapshot) == SHOWN

    write(work, [Process(7, "app", {"/a/app.py@main;vm:eval": 30})], runtimes="python")
    write(work, [APP], minute=1, runtimes="python")
    assert rows("--callers", "lookup", work) == {**NATIVE, ("eval", None): 400}


def test_annotate_shows_a_scripts_source_and_no_instructions(snapshot, work):
    (work / "app.py").write_text("def total():\n    return sum(prices)\n")
    answer = ask_json("annotate", "total", "--source-dir", work, snapshot)
    [source] = answer["sources"]
    line = source["lines"][1]
    assert (line["text"], line["own"]["samples"], line["calls"]["samples"]) == (
        "    return sum(prices)", 500, 100)
    assert answer["bodies"] == []


def test_a_wait_is_on_the_programs_own_line(snapshot):
    assert rows("--waiting", "--by", "line", snapshot) == {("fetch", "/a/app.py"): 60}
    assert rows("--waiting", "--native", snapshot) == {("recv", None): 60}


def test_exports_hide_the_runtime_but_the_xml_keeps_all(snapshot, work):
    def export(*words):
        return ask("export", "-o", "-", "--format", *words, snapshot).stdout

    assert "app;main (/a/app.py);total 500\n" in export("folded")
    assert ";total;eval;lookup 500\n" in export("folded", "--native")
    assert {(row["symbol"], row["file"] or None): int(row["samples"])
            for row in csv.DictReader(io.StringIO(export("csv")))} == SHOWN
    assert '"/b/app.py"' in export("html") and '"eval"' not in export("html")

    (work / "all.xml").write_text(export("xml"))
    ask("validate", work / "all.xml")
    assert (rows(work / "all.xml"), rows(work / "all.xml", "--native")) == (SHOWN, NATIVE)
    assert ElementTree.parse(work / "all.xml").find(".//Source").get("runtimes") == "python"
    (work / "redacted.xml").write_text(export("xml", "--redact"))
    assert sorted(rows(work / "redacted.xml").values()) == sorted(SHOWN.values())


def test_a_history_answers_as_its_snapshots_do(work):
    for minute in (*range(21), 24 * 60):
        write(work / "files", [APP], minute, runtimes="python")
    ask("import", "--history", work / "history", work / "files")
    for words in ([], ["--native"], ["--by", "module"], ["--waiting"]):
        assert ask_json("report", *words, "--history", work / "history")["rows"] == \
            ask_json("report", *words, work / "files")["rows"]


def changes(before, after):
    answer = ask_json("diff", before, after)
    return {(row["name"], row.get("file")) for row in answer["functions"] + answer["paths"]
            if "name" in row}, answer["paths"]


def test_diff_keeps_scripts_apart_but_follows_one_to_a_new_folder(snapshot, work):
    def changed(cpu):
        return write(work, [dataclasses.replace(APP, cpu=cpu)], runtimes="python")

    slower = changed({**CPU, "vm:main;/b/app.py@main;vm:eval": 700})
    assert changes(snapshot, slower)[0] == {("main", "/b/app.py")}
    moved = changed({stack.replace("/a/", "/c/"): n for stack, n in CPU.items()})
    assert changes(snapshot, moved) == (set(), [])
    other = changed({stack.replace("/b/app.py", "/b/job.py"): n for stack, n in CPU.items()})
    assert changes(snapshot, other)[0] == {("main", "/b/app.py"), ("main", "/b/job.py")}


def test_diff_compares_native_functions_if_one_side_has_no_others(snapshot, work):
    cpu = {}
    for stack, samples in CPU.items():
        native = ";".join(frame for frame in stack.split(";") if "@" not in frame)
        cpu[native] = cpu.get(native, 0) + samples
    unread = write(work / "unread", [Process(7, "app", cpu)])
    for sides in ((unread, snapshot), (snapshot, unread)):
        assert changes(*sides) == (set(), [])
        assert "recorded without python frames" in ask("diff", *sides).stdout
    refused = ask("diff", "-", unread, input=snapshot.read_text(), status=1)
    assert "read twice" in refused.stderr

    quiet = write(work / "quiet", [Process(8, "other", {"main": 5})], runtimes="python")
    assert ("total", "/a/app.py") in changes(quiet, snapshot)[0]
