"""diff, on real runs and on files whose answers are known."""

import os
import re

import pytest

import harness
from querying.documents import START, ask, ask_json, write


def changes(answer):
    return {row["name"]: row["own"]["change"] for row in answer["functions"] if row["own"]["real"]}


def record_side_by_side(work, spawn, programs):
    """
    On one CPU at once, so that whatever slows this machine slows all alike, and in user space only,
    where no interrupt for another program's sake is counted.
    """
    pin = ["taskset", "-c", min(os.sched_getaffinity(0))]
    record = [harness.BUILD / "perfsnap", "--socket", work / "none", "record", "-e", "cpu-clock:u"]
    recorders = [
        spawn(*record, "-F", 499, "-o", work / f"{name}.xml", "--", *pin, program, 6000)
        for name, program in programs.items()
    ]
    assert [recorder.wait(harness.PATIENCE_S) for recorder in recorders] == [0] * len(programs)


def test_a_regression_in_an_inlined_function_comes_first_and_the_same_build_is_no_change(
    work, spawn
):
    old, new = (
        harness.compile_program(work / name, "shop.c", flags=("-O2", "-g", f"-DROUNDS={rounds}"))
        for name, rounds in (("old", 1), ("new", 4))
    )
    record_side_by_side(work, spawn, {"old": old, "same": old, "new": new})
    gate = ["diff", "--per-run", "--fail-above", "10%", work / "old.xml"]

    answer = ask_json("diff", "--per-run", work / "old.xml", work / "new.xml")
    assert (answer["functions"][0]["name"], answer["functions"][0]["inlined"]) == ("checksum", True)
    assert answer["paths"][0]["path"][-3:] == ["main", "render_page", "checksum"]
    ask(*gate, work / "new.xml", status=3)
    assert ask_json(*gate, work / "same.xml")["functions"] == []

    hottest = max(
        ask_json("annotate", "checksum", work / "new.xml")["sources"][0]["lines"],
        key=lambda row: row["own"]["samples"],
    )
    assert "i < ROUNDS" in hottest["text"] or "sum = " in hottest["text"]


def test_functions_match_across_builds_with_their_clones(work):
    write(work / "a", {"main;f": 6000, "main;g(int)": 6000, "main;main.part": 600})
    after = {"main;f.constprop.0": 3000, "main;f;f.part.1.cold": 3000, "main;main.part": 6600}
    write(work / "b", {**after, "main;g(int) [clone .isra.0]": 6000}, module="/b", build_id="bb")
    answer = ask_json("diff", work / "a", work / "b")
    assert changes(answer) == {"main.part": pytest.approx(0.1)}
    assert [row["path"] for row in answer["paths"]] == [["main", "main.part"]]


def compare_modules(work, before, after):
    """Each side maps a module to its samples of `f`. Gives the rows' modules and own rates."""
    for side, modules in ("before", before), ("after", after):
        for number, (module, samples) in enumerate(modules.items()):
            build_id = (side + module).encode().hex()
            path = write(work / side, {"f": samples}, 0, "web1", module, build_id, pid=9 + number)
            path.rename(path.with_name(f"{number}.xml"))
    answer = ask_json("diff", "--all", "--per-run", work / "before", work / "after")
    assert all(row["module"] == row["modules"][0] for row in answer["functions"])
    return {
        " ".join(row["modules"]): (row["own"]["before"], row["own"]["after"])
        for row in answer["functions"]
    }


@pytest.mark.parametrize(
    "before, after, rows",
    [
        ({"/a": 1000, "/b": 4000}, {"/a": 4000, "/b": 1000}, {"/a": (1, 4), "/b": (4, 1)}),
        ({"/v1/a": 1000}, {"/v2/a": 2000, "/b": 3000}, {"/v2/a": (1, 2), "/b": (0, 3)}),
        ({"/ld": 1000, "/old": 2000}, {"/ld": 1000, "/new": 3000},
         {"/ld": (1, 1), "/new /old": (2, 3)}),
        ({"/a1": 1000, "/a2": 1000}, {"/b1": 1000, "/b2": 2000}, {"/b2 /b1 /a1 /a2": (2, 3)}),
        ({"/l.so.1": 2000}, {"/l.so.1": 1000, "/l.so.2": 1000}, {"/l.so.2": (2, 2)}),
        ({"/a": 1000, "/b": 2000, "/c": 3000}, {"/a": 1000, "/d": 4000},
         {"/a": (1, 1), "/b": (2, 0), "/c": (3, 0), "/d": (0, 4)}),
    ],
    ids=["namesakes", "a new namesake", "renamed", "all renamed", "a new version", "unrelated"],
)
def test_a_name_in_several_modules_is_several_functions_unless_they_replace_each_other(
    work, before, after, rows
):
    assert compare_modules(work, before, after) == rows


def test_the_table_names_both_modules_of_a_function_that_moved(work):
    write(work / "a", {"f": 1000}, module="/old")
    write(work / "b", {"f": 3000}, module="/new", build_id="bb")
    assert re.search(r" f +new, old$", ask("diff", work / "a", work / "b").stdout, re.MULTILINE)


def test_callers_that_the_cpu_budget_dropped_are_no_change(work):
    before = write(work / "a", {"main;f": 2000, "main;g": 2000})
    after = write(work / "b", {"f": 2000, "g": 6000})
    after.write_text(after.read_text().replace('"1.0"', '"1.1"')
                     .replace("<Source ", '<Source budgetLevel="3" ')
                     .replace("<Stack ", '<Stack truncated="true" '))
    answer = ask_json("diff", before, after)
    assert [row["name"] for row in answer["functions"]] == ["g"]
    assert answer["paths"] == []


def runs(work, flag, amounts):
    paths = [write(work / f"{flag}{i}", {"f": amount}, i) for i, amount in enumerate(amounts)]
    return [word for path in paths for word in (flag, path)]


@pytest.mark.parametrize(
    "before, after, flags, status",
    [
        ([50000, 50100, 49900], [53000, 53100, 52900], "--fail-above 5", 3),
        ([50000, 50100, 49900], [53000, 53100, 52900], "--fail-above 7", 0),
        ([40000, 60000, 50000], [45000, 65000, 58000], "--fail-above 5", 4),
        ([50000], [53000], "--fail-above 5", 4),
        ([50000], [52500], "--fail-above 5", 0),
        ([20], [30], "--fail-above 5", 4),
        ([50000], [25000], "--fail-above 5", 0),
        ([30000], [60000], "--fail-above 5 --before-work 100 --after-work 200", 0),
        ([60000], [60000], "--fail-above 5 --before-work 200 --after-work 100", 3),
        ([1], [1], "--before-work 1", 2),
        ([1], [1], "--fail-above 5 --comm absent", 1),
    ],
)
def test_the_gate(work, before, after, flags, status):
    words = runs(work, "--before", before) + runs(work, "--after", after)
    ask("diff", *words, *flags.split(), status=status)


def test_an_inconclusive_gate_asks_for_runs_that_settle_it(work):
    def gate(count):
        words = runs(work, "--before", [1000] * count) + runs(work, "--after", [1090] * count)
        return ["diff", "--per-run", "--fail-above", "5", *words]

    unsure = ask_json(*gate(1), status=4)["gate"]
    assert (unsure["verdict"], unsure["failed"]) == ("inconclusive", False)
    assert f"at least {unsure['runs_needed']} runs a side" in ask(*gate(1), status=4).stdout
    sure = ask_json(*gate(unsure["runs_needed"]), status=3)["gate"]
    assert (sure["verdict"], sure["failed"], sure["runs_needed"]) == ("failed", True, None)


def test_a_pass_names_the_rise_that_it_cannot_exclude(work):
    words = ["diff", "--per-run", "--fail-above", "5"]
    words += runs(work, "--before", [50000]) + runs(work, "--after", [51000])
    gate = ask_json(*words)["gate"]
    assert (gate["verdict"], gate["possible_rise_percent"]) == ("passed", pytest.approx(2 + 10))
    assert "up to 12.0% cannot be excluded" in ask(*words).stdout


def test_spans_of_unequal_length_are_not_taken_for_runs_of_the_same_work(work):
    for minute in 0, 1:
        write(work, {"f": 6000}, minute)
    day = f"{START:%FT%H}"
    said = ask("diff", "--before", f"{day}:00:00Z..{day}:01:00Z",
               "--after", f"{day}:01:00Z..{day}:01:30Z", work).stdout
    assert "(30s)" in said and "--per-run" not in said


def test_a_clear_fall_leaves_no_rise_to_name(work):
    words = runs(work, "--before", [50000]) + runs(work, "--after", [25000])
    said = ask("diff", "--per-run", "--fail-above", "5", *words).stdout
    assert "that is no rise" in said and "cannot be excluded" not in said


def test_folders_of_unequal_numbers_of_runs_get_a_warning(work):
    for folder, count in [("a", 3), ("b", 2), ("c", 3)]:
        for minute in range(count):
            write(work / folder, {"f": 1000}, minute)
    said = ask("diff", "--per-run", work / "a", work / "b").stderr
    assert "a folder counts as one run, so 3 files before and 2 after" in said
    assert ask("diff", "--per-run", work / "a", work / "c").stderr == ""
    assert ask("diff", work / "a", work / "b").stderr == ""


def test_a_row_starts_with_the_figure_that_is_real(work):
    write(work / "a", {"outer": 1000, "outer;inner": 1000})
    write(work / "b", {"outer": 1000, "outer;inner": 3000})
    text = ask("diff", "--per-run", work / "a", work / "b").stdout
    assert re.search(r"Cumul\. .* Own .*\n *\+2\.000 +\S+ +2\.000 +4\.000 +~\+0\.000 +outer", text)
    assert not re.search(r"^ *~", text, re.MULTILINE)


def test_a_part_of_a_run_is_not_taken_for_the_whole_in_silence(work):
    for minute in range(3):
        write(work, {"f": 6000}, minute)

    def parts(*words):
        rows = ask_json("diff", "--per-run", *words)["partial_runs"]
        return [(row["seconds"], row["left_out_seconds"], row["unsampled_seconds"]) for row in rows]

    def spans(end):
        return ["--before", "..2026-03-01 10:01", "--after", f"2026-03-01 10:02..2026-03-01 {end}"]

    assert parts(*spans("10:03"), work) == []
    assert parts(*spans("10:02:20"), work) == [(20, 40, 0)]
    assert parts(*spans("10:04"), work) == [(60, 0, 60)]
    assert parts("--until", "2026-03-01 10:01", work, work) == [(60, 120, 0)] * 2
    assert "only a part of a run" in ask("diff", "--per-run", *spans("10:02:20"), work).stdout


def test_a_run_given_twice_is_one_run(work):
    words = runs(work, "--before", [50000]) + runs(work, "--after", [53000])
    answer = ask_json("diff", *words, *words)
    assert not answer["scatter_known"] and answer["before"]["samples"] == 50000


def test_spans_of_unequal_length_compare_in_cores_a_host(work):
    for minute in range(6):
        write(work, {"f": 6000, "g": 6000 if minute < 4 else 12000}, minute)
    write(work, {"f": 6000, "g": 6000}, host="web2")
    spans = ["--before", "..2026-03-01 10:04", "--after", "2026-03-01 10:04..2026-03-01 10:06"]
    answer = ask_json("diff", *spans, "--html", work / "page.html", work)
    assert changes(answer) == {"g": pytest.approx(0.1)}
    assert answer["scatter_known"]
    assert "<html" in (work / "page.html").read_text()


def test_a_limit_keeps_the_largest_changes_either_way(work):
    write(work / "a", {"up": 1000, "small": 1000, "down": 9000})
    write(work / "b", {"up": 9000, "small": 2000, "down": 2000})
    assert list(changes(ask_json("diff", "-n", "2", work / "a", work / "b"))) == ["up", "down"]
