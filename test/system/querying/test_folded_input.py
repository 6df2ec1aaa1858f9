"""Folded stacks as input."""

import collections
import gzip
import os
import shutil

import pytest

import harness
from exporting import made
from querying.documents import ask, ask_json
from querying.saved import HOSTILE_NAME, SAVED

TEXT = "app;main;größe 30\napp;main 5\n"


@pytest.fixture
def folded(work):
    def write(text):
        path = work / "stacks"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path
    return write


def stacks(*words):
    return {";".join(row["stack"]): row["own"]["weight"]
            for row in ask_json("report", "--by", "stack", *words)["rows"]}


def sums_of(text):
    found = collections.Counter()
    for line in text.splitlines():
        stack, count = line.rsplit(" ", 1)
        found[stack] += int(count)
    return found


def test_repeated_stacks_add_up_and_comments_do_not(folded):
    assert stacks(folded(
        "# samples: 500\n#\n\nmain;operator new(unsigned long) 3\nmain;Thread 2\t4\n"
        "main;operator new(unsigned long);  5\n#private;inner 1\nnever 0\n 2\n")) == {
        "main;operator new(unsigned long)": 8, "main;Thread 2": 4, "#private;inner": 1,
        "[no stack]": 2}


def test_a_count_alone_is_not_called_code_without_a_name(folded):
    assert "gave no frames for this" in ask("report", folded("a;b 1\n 9\n")).stdout


def test_annotations_give_the_kind_of_code_and_split_no_function(folded):
    rows = ask_json("report", folded(
        "A.run_[j];B.get_[i] 1\nA.run_[0] 2\nA.run_[1];read;vfs_read+145_[k] 4\n"
        "A.run_[j];read;vfs_read+7_[k] 8\nlibz.so+0x10 16\n"))["rows"]
    assert {row["name"]: (row["module"], row["inlined"], row["own"]["weight"],
                          row["cumulative"]["weight"]) for row in rows} == {
        "A.run": ("[jit]", False, 2, 15), "B.get": ("[jit]", True, 1, 1),
        "read": ("[unknown]", False, 0, 12), "vfs_read": ("[kernel]", False, 12, 12),
        "libz.so+0x10": ("[unknown]", False, 16, 16)}


def test_a_kind_of_code_can_be_selected(folded):
    assert stacks("--module", "[kernel]", folded("a;b_[k] 1\na 2\n")) == {"a;b": 1}


def test_frames_of_python_have_files_and_lines(folded):
    path = folded("<module> (a.py:9);scan (a.py:3) 5\n<module> (a.py:9);scan (a.py:4) 2\n"
                  "<module> (a.py:8);scan (b (old).py:3) 1\n")

    def own(by):
        return {(row["name"], row["file"], row.get("line")): row["own"]["weight"]
                for row in ask_json("report", "--by", by, path)["rows"] if row["own"]["weight"]}

    assert "[python] a.py" in ask("report", path).stdout
    assert own("symbol") == {("scan", "a.py", None): 7, ("scan", "b (old).py", None): 1}
    assert own("line") == {("scan", "a.py", 3): 5, ("scan", "a.py", 4): 2,
                           ("scan", "b (old).py", 3): 1}


def test_fractions_are_counted_in_thousandths_and_keep_their_total(folded):
    path = folded("a 1.5\nb 2e+03\n" + "c 0.0004\n" * 1000)
    assert stacks("--event", "count-x1000", path) == {"a": 1500, "b": 2_000_000, "c": 400}


@pytest.mark.parametrize("text, event, expected", [
    ("a 0.075\nb 0.026\n", "count-x1000", {"a": 75, "b": 26}),
    ("a 0.0003\nb 0.0001\n", "count-x1000000", {"a": 300, "b": 100}),
    ("a 3e-9\nb 1e-9\n", "count-x1000000000000", {"a": 3000, "b": 1000}),
    ("a 0.0001 0.0003\n", "after-x1000000", {"a": 300}),
])
def test_small_fractions_get_a_larger_scale(folded, text, event, expected):
    assert ask_json("report", folded(text))["event"] == event
    assert stacks(folded(text)) == expected


def test_fractions_too_small_for_any_scale_are_refused(folded):
    assert "less than the limit of 1e-16" in ask("report", folded("a 1e-30\n"), status=1).stderr


def test_the_events_name_gives_files_one_scale(work, folded):
    (work / "whole").write_text("a 2\n")
    both = work / "whole", folded("a 0.0004\n")
    assert "count-x1000000" in ask("report", *both, status=1).stderr
    assert stacks("--event", "count-x1000000", *both) == {"a": 2_000_400}


def test_two_counts_on_every_line_are_before_and_after(folded):
    path = folded("main;a 10 30\nmain;b 5 0\n")
    assert stacks(path) == {"main;a": 30}
    assert stacks("--event", "before", path) == {"main;a": 10, "main;b": 5}


def test_a_first_line_may_be_longer_than_what_tells_the_format(folded):
    path = folded(";".join(f"function_{i}" for i in range(8000)) + " 3\n")
    assert ask_json("report", "-n", 1, path)["rows"][0]["name"] == "function_7999"


def test_an_export_reads_back(work, folded):
    text = ask("export", "-f", "folded", "-o", "-", made.snapshot(work, made.SHOP)).stdout
    assert stacks(folded(text)) == sums_of(text)


@pytest.mark.parametrize("way", SAVED)
def test_a_saved_file_reads_like_a_clean_one(folded, way):
    assert stacks(folded(SAVED[way](TEXT))) == sums_of(TEXT)


def test_a_diff_with_a_snapshot_names_the_event_that_it_misses(work, folded):
    sides = folded("a;b 1\n"), made.snapshot(work, made.SHOP)
    assert "Events: cpu-clock, but not count" in ask("diff", *sides, status=1).stderr


@pytest.mark.parametrize("text, message", [
    ("a;b 1\r\n\r\na;c\r\n", 'line 3: it ends with "a;c", and not with a space and a count'),
    ("Tracing...\na;b 1\n", 'line 1: it ends with "Tracing..."'),
    ("a;b 1\na;c -4\n", 'line 2: it ends with "a;c -4"'),
    ("a;b 1\na;c 1,5\n", 'line 2: it ends with "a;c 1,5"'),
    ("a;b 1\na\0 2\n", "line 2: it holds a NUL byte"),
    ("a;b 1\nc 1e30\n", "line 2: its count is above the limit"),
    (f"a;b {2 ** 62}\n" * 2, "line 2: its counts add up to more than the limit"),
    ("a;" * 70000 + " 1\n", "line 1: a stack is deeper than the limit of 65536"),
    (TEXT.encode("utf-16")[:-3], "line 2: its UTF-16 is damaged or cut short"),
], ids=range(9))
def test_bad_input_is_refused_with_its_line(folded, text, message):
    path = folded(text)
    assert f"{path}: read as folded stacks, {message}" in ask("report", path, status=1).stderr


def test_a_file_past_the_limit_is_refused_unread(folded):
    path = folded(TEXT * 5000)
    os.truncate(path, 2 ** 29 + 1)
    assert "more than the limit of 512" in ask("report", path, status=1).stderr


@pytest.mark.slow
def test_gzip_past_the_limit_is_refused(folded):
    path = folded(gzip.compress(b"a;b 1\n" * 2 ** 20) * 100)
    assert "more than the limit of 512" in ask("report", path, status=1).stderr


def test_a_hostile_name_stays_text(folded):
    path = folded(f"main;{HOSTILE_NAME}".encode() + b"\xff 3\n")
    clean = HOSTILE_NAME.replace("\x1b", r"\x1b").replace("\u202e", r"\xe2\x80\xae") + r"\xff"
    assert clean in ask("report", path).stdout
    assert ask_json("report", path)["rows"][0]["name"] == clean
    assert "<img src=x" not in ask("export", "-f", "html", "-o", "-", path).stdout


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("perf"), reason="perf is not installed")
def test_what_perf_collapses(work, folded):
    recorded = harness.run("perf", "record", "-g", "-e", "cpu-clock", "-o", "perf.data", "--",
                           "sh", "-c", "head -c 100M /dev/urandom | cksum", cwd=work, status=None)
    text = harness.run("perf", "script", "report", "stackcollapse", "-i", "perf.data", cwd=work,
                       status=None).stdout
    if recorded.returncode != 0 or not text:
        pytest.skip("perf cannot record here, or has no Python scripts")
    assert stacks(folded(text)) == sums_of(text)
