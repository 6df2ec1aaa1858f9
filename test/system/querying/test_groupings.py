"""report --tree, --by stack and the lines of --timeline, and diff by any grouping."""

import re

import pytest

from querying import timed
from querying.documents import ask, ask_json
from querying.waits import Process, Wait, write

CPU = {"main;serve;parse": 500, "main;serve": 100, "main;serve;send;c:write": 200,
       "main;log;c:write": 195, "start": 5}
WAITS = (Wait("disk", "main;log;c:write;k:schedule", range(10), on="/var/log/a"),)


@pytest.fixture(scope="module")
def app(module_work):
    return write(module_work / "app", [Process(7, "app", CPU, WAITS)])


def tree(*words):
    return [(row["depth"], row["name"], row["cumulative"]["samples"], row["own"]["samples"])
            for row in ask_json("report", "--tree", *words)["tree"]]


def test_a_stack_is_a_row(app):
    rows = ask_json("report", "--by", "stack", app)["rows"]
    assert {";".join(row["stack"]): row["own"]["samples"] for row in rows} == {
        stack.replace("c:", ""): samples for stack, samples in CPU.items()}
    assert re.search(r"50.0% .* 500  parse < serve < main\n",
                     ask("report", "--by", "stack", app).stdout)
    [wait] = ask_json("report", "--by", "stack", "--waiting", app)["rows"]
    assert (wait["name"], wait["on"], wait["stack"][-1]) == ("log", "/var/log/a", "schedule")


def test_the_tree_goes_from_the_roots_down(app):
    assert tree(app) == [
        (0, "main", 995, 0), (1, "serve", 800, 100), (2, "parse", 500, 500), (2, "send", 200, 0),
        (3, "write", 200, 200), (1, "log", 195, 0), (2, "write", 195, 195), (0, "start", 5, 5)]
    assert [row[1] for row in tree("-n", 4, app)] == ["main", "serve", "parse", "send"]
    assert tree("--waiting", app) == [
        (0, "main", 10, 0), (1, "log", 10, 10), (2, "write", 10, 0), (3, "schedule", 10, 0)]
    text = ask("report", "--tree", app).stdout
    assert " 50.0%  50.0%   0.50      parse\n" in text
    assert "start" not in text and "1 smaller row is left out" in text


@pytest.mark.parametrize("from_pipe", [False, True])
def test_each_first_row_has_a_line_under_the_time_axis(work, from_pipe):
    steady, spike = list(range(0, 30_000, 20)), list(range(12_000, 13_000, 10))
    path = timed.Window(0, 30_000, {1: steady, 2: spike}).write(work)
    text = ask("report", "--timeline", "--by", "program", "-" if from_pipe else path,
               input=path.read_text(), env={"LC_ALL": "C", "TZ": "Asia/Kolkata"}).stdout
    assert ("+---------+---------+---------\n"
            "15:30:00  15:30:10  15:30:20\n"
            "##############################  0.50 app1\n"
            "            #                   1.00 app2\n") in text


@pytest.fixture(scope="module")
def sides(module_work):
    """The total stays, while time moves from the program to libc. The process has a new pid."""
    before = {"main;parse": 9000, "main;c:memcpy": 1000}
    after = {"main;parse": 4000, "main;c:memcpy": 6000}
    return (write(module_work / "before", [Process(7, "app", before)]),
            write(module_work / "after", [Process(8, "app", after)], minute=1))


@pytest.mark.parametrize("by, name, samples, gate", [
    ("module", "libc.so", 5000, "libc.so"), ("stack", "memcpy", 5000, "memcpy < main"),
    ("line", "memcpy", 5000, "[no line] libc.so memcpy"), ("process", "app", 10000, None),
    ("thread", "thread", 10000, None), ("program", "app", 0, None), ("cpu", None, 0, None),
])
def test_diff_compares_and_gates_any_grouping(sides, by, name, samples, gate):
    words = ["diff", "--by", by, "--all", "--fail-above", 10, *sides]
    answer = ask_json(*words, status=3 if gate else 0)
    first = answer["functions"][0]
    assert (first.get("name"), answer["gate"]["function"]) == (name, gate)
    assert first["own"]["change"] == pytest.approx(samples / 1000 / 60)
    assert (f"{gate} rose by 50.0%" if gate else "passed") in ask(*words, status=None).stdout


def test_a_modules_cumulative_time_counts_each_stack_once(sides):
    rows = {row["name"]: row for row in ask_json("diff", "--by", "module", *sides)["functions"]}
    assert rows["app"]["cumulative"]["after"] == pytest.approx(10 / 60)
    assert rows["app"]["own"]["after"] == pytest.approx(4 / 60)


@pytest.mark.parametrize("by, name", [("module", "app"), ("line", "log"), ("stack", "log")])
def test_diff_groups_waits_by_their_own_function(app, work, by, name):
    after = write(work, [Process(7, "app", CPU, (Wait("disk", WAITS[0].stack, threads=4),))])
    first = ask_json("diff", "--waiting", "--by", by, app, after)["functions"][0]
    assert (first["name"], first["own"]["after"]) == (name, pytest.approx(4))
