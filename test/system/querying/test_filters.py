"""The filters on threads, stacks and modules, and how a function is named."""

import collections

import pytest

from querying import documents
from querying.documents import ask, ask_json, own
from querying.waits import Process, Wait, write

CPU = {
    "main;serve;long db::sum<int>(int*);c:memcpy": 40,
    "main;serve;long db::sum<int>(int*)": 30,
    "main;serve;Price::operator*(int)": 20,
    "main;serve;Price::operator+(int)": 8,
    "main;log;c:write;k:vfs_write": 2,
}
WAITS = (Wait("disk", "main;log;c:write;k:schedule", range(10)),
         Wait("lock", "main;serve;c:futex;k:schedule", range(25)))
SCRIPT = {"vm:main;/a.py@main;vm:eval;vm:lookup": 50, "vm:main;/a.py@main;vm:eval": 7,
          "vm:main;vm:collect": 3}


@pytest.fixture(scope="module")
def app(module_work):
    path = write(module_work / "app", [Process(7, "app", CPU, WAITS)])
    path.write_text(path.read_text().replace('"7002" name="thread"', '"7002" name="worker-2"'))
    return path


def samples(*words):
    return ask_json("report", *words)["total"]["samples"]


@pytest.mark.parametrize("words, expected", [
    ("--focus db::sum", 70), ("--focus log --focus db::sum<int>", 72), ("--ignore serve", 2),
    ("--focus serve --ignore memcpy --ignore Price::*", 30), ("--focus Price::operator?", 28),
    ("--focus Price::operator*", 20), ("--module libc", 40), ("--module [kernel]", 2),
    ("--module /bin/app --focus db::*", 30), ("--tid 7000", 100), ("--waiting --tid 7001", 10),
    ("--waiting --thread worker-*", 25), ("--waiting --focus futex", 25),
    ("--waiting --module app", 35),
])
def test_a_filter_takes_its_samples_from_files_and_the_history(app, work, words, expected):
    assert samples(app, *words.split()) == expected
    ask("import", "--history", work / "history", app)
    assert samples("--history", work / "history", *words.split()) == expected


def test_other_verbs_filter_and_find_functions_alike(app):
    folded = ask("export", "--format", "folded", "--focus", "log", "-o", "-", app).stdout
    assert len(folded.splitlines()) == 1 and "vfs_write" in folded
    assert ask_json("annotate", "db::sum", app)["own"]["samples"] == 30
    assert ask_json("report", "--callers", "Price::*", app)["callers"]["total"]["samples"] == 28
    assert ask_json("diff", "--ignore", "serve", app, app)["after"]["samples"] == 2
    assert ask_json("snapshots", "--focus", "log", "--module", "libc", app)["snapshots"] == []


def test_an_exact_name_wins_also_in_the_files_that_lack_it(work):
    other = documents.write(work, {"main;A::operator+(int)": 5}, 0)
    exact = documents.write(work, {"main;A::operator*(int)": 3}, 1)
    assert samples("--focus", "A::operator*", other) == 5
    assert samples("--focus", "A::operator*", work) == 3
    assert ask_json("annotate", "A::operator*", work)["own"]["samples"] == 3
    assert ask_json("diff", "--focus", "A::operator*", other, exact)["before"]["samples"] == 0


def test_naming_a_runtimes_function_or_module_shows_it(work):
    path = write(work, [Process(7, "app", SCRIPT)])
    assert own("--focus", "main", path) == {"main": 57, "collect": 3}
    assert own("--focus", "lookup", path) == {"lookup": 50}
    assert own("--module", "[python]", path) == {"main": 57}
    assert own("--module", "python3", path) == {"lookup": 50, "eval": 7, "collect": 3}
    write(work, [Process(7, "app", {"/a.py@main;vm:eval": 1})], minute=1)
    assert own("--ignore", "lookup", work) == {"eval": 8, "collect": 3}


@pytest.mark.parametrize("option, value, advice", [
    ("--focus", "sum", "did you mean long db::sum<int>(int*)"), ("--ignore", "serv", "mean serve"),
    ("--module", "libc.so.7", "mean libc.so.6"), ("--thread", "thraed", "mean thread"),
    ("--tid", "7", "mean 7000 (thread)"),
])
def test_a_filter_that_matches_nothing_suggests_what_is_near(app, option, value, advice):
    said = ask("report", option, value, app).stderr
    assert f'{option} "{value}" matches nothing' in said and advice in said


@pytest.fixture(scope="module")
def thinned(module_work):
    """A history whose first minutes are steps, and the samples that each function really has."""
    truth = collections.Counter()
    for minute in range(30):
        stacks = {f"main;a{i % 20};b{i // 20};c{minute};leaf": 1 for i in range(400)}
        documents.write(module_work / "many", stacks, minute)
        truth.update(name for stack in stacks for name in stack.split(";"))
    size = ask_json("import", "--history", module_work / "roomy", module_work / "many")["bytes"]
    ask("import", "--history", module_work / "thinned", "--history-max-size", size * 9 // 10,
        module_work / "many")
    return ["--history", module_work / "thinned"], truth


def test_thinned_stacks_bound_the_truth_and_say_so(thinned):
    history, truth = thinned
    focus = ask_json("report", "--focus", "c3", *history)["coverage"]
    assert focus["samples"] < truth["c3"] <= focus["samples"] + focus["undecided"]
    ignore = ask_json("report", "--ignore", "c3", *history)["coverage"]
    assert ignore["samples"] + focus["samples"] == truth["main"]
    assert ignore["undecided"] == focus["undecided"]
    assert f"of {focus['undecided']} samples" in ask("report", "--focus", "c3", *history).stderr
    exact = ask_json("report", "--focus", "leaf", "--module", "app", *history)["coverage"]
    assert exact["samples"] == truth["leaf"] and "undecided" not in exact


def test_the_time_of_merged_threads_is_left_out_and_named(thinned):
    history, _ = thinned
    early = ["--until", "2026-03-01T10:05Z"]
    said = ask("report", "--thread", "app", *history, *early, status=1).stderr
    assert "has merged the threads of 2026-03-01 10:00:00 to 10:05:00" in said
    late = documents.write(history[1].parent / "late", {"main": 60}, 40)
    answer = ask_json("report", "--tid", 7, *history, late)
    coverage = answer["coverage"]
    assert coverage["without_threads_seconds"] + coverage["seconds"] == 31 * 60
    assert coverage["samples"] == 60 + 400 * (coverage["seconds"] / 60 - 1)
