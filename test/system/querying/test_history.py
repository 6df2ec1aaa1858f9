"""perfsnap import, and the questions that a history answers."""

import json
import re
import shutil
import sqlite3

import pytest

import harness
from querying import timed
from querying.documents import FIXTURE, ask, ask_json, own, write

GROUPINGS = "symbol module program process thread line cgroup host".split()
MINUTES = 25
DAY = 24 * 60


def stacks_of(minute):
    return {"main;serve;parse": 10 + minute, "main;serve": 5, f"main;job{minute % 3}": 2}


@pytest.fixture(scope="module")
def fleet(module_work):
    """Two hosts, on two days. `fleet.parent / "history"` is their history."""
    folder = module_work / "fleet"
    for host in ("web1", "db_1"):
        for minute in (*range(MINUTES), DAY):
            write(folder / host, stacks_of(minute), minute, host, pid=7 + minute // 20)
    assert imported(module_work / "history", folder)["imported"] == 2 * (MINUTES + 1)
    return folder


@pytest.fixture
def history(fleet, work):
    return shutil.copytree(fleet.parent / "history", work / "history")


def imported(history, *words, **options):
    return ask_json("import", "--history", history, *words, **options)


@pytest.mark.parametrize("question", [
    *(f"report --by {by}" for by in GROUPINGS),
    "report --since 2026-03-01T10:03Z --until 2026-03-01T10:22Z --by program",
    "report --callers parse --host web1", "report --timeline --pid 8",
    "diff --before 2026-03-01T10:00Z..2026-03-01T10:10Z --after 2026-03-01T10:10Z..",
])
def test_a_history_answers_as_its_snapshots_do(fleet, question):
    words = [*question.split(), "--history", fleet.parent / "history"]
    expected = ask_json(*question.split(), fleet)
    assert ask_json(*words) == expected
    assert ask_json(*words, fleet) == expected


def test_a_program_adds_up_its_runs_on_all_hosts(fleet):
    [row] = ask_json("report", "--by", "program", "--history", fleet.parent / "history")["rows"]
    samples = 2 * sum(sum(stacks_of(minute).values()) for minute in (*range(MINUTES), DAY))
    assert (row["name"], row["processes"], row["own"]["samples"]) == ("app", 6, samples)


def test_what_is_there_already_is_skipped_under_any_name(fleet, history, work):
    copy = shutil.copy(next((fleet / "web1").iterdir()), work / "copy.xml")
    new = write(work / "new", {"main": 9}, MINUTES)
    counts = imported(history, fleet, copy, new)
    assert (counts["imported"], counts["skipped"]) == (1, 2 * (MINUTES + 1) + 1)
    assert own("--history", history) == own("--history", history, copy) == own(fleet, new)


def write_of_boot(folder, stacks, boot):
    path = write(folder, stacks, host="localhost")
    path.write_text(path.read_text().replace("<Source ", f'<Source bootId="{boot * 32}" '))
    return path


def test_two_machines_of_one_name_both_count_once(work):
    first = write_of_boot(work / "a", {"one": 1}, "a")
    second = write_of_boot(work / "b", {"two": 2}, "b")
    words = ["--history", work / "history"]
    imported(work / "history", first)
    assert own(*words, second) == own(*words, first, second) == {"one": 1, "two": 2}
    assert imported(work / "history", second)["imported"] == 1
    assert own(*words) == own(*words, second) == {"one": 1, "two": 2}

    first.write_text(first.read_text().replace("<Stack ", '<Stack frames="" '))
    assert imported(work / "history", first, second)["skipped"] == 2, "only headers are read"


def test_a_flag_that_is_left_out_erases_nothing(work):
    write(work / "in", {"old": 1})
    months = write(work / "new", {"new": 1}, DAY).read_text()
    (work / "in" / "months.xml").write_text(months.replace('end="2026-03', 'end="2026-08'))
    words = ["--history", work / "history"]
    imported(work / "history", "--history-keep", "200d", work / "in")
    imported(work / "history", work / "in")
    assert own(*words) == {"old": 1, "new": 1}
    imported(work / "history", "--history-keep", "90d", work / "in")
    assert own(*words) == {"new": 1}
    imported(work / "history", "--history-keep", "200d", work / "in")
    assert own(*words) == {"old": 1, "new": 1}


def test_an_export_of_several_hosts_enters_once(fleet, history, work):
    ask("export", "-o", work / "all.xml", fleet)
    imported(work / "other", work / "all.xml")
    assert own("--history", work / "other", "--by", "host") == own(fleet, "--by", "host")

    result = ask("import", "--history", history, work / "all.xml", status=1)
    assert "all.xml" in result.stderr and "might count twice" in result.stderr
    assert own("--history", history) == own(fleet)


def test_a_damaged_file_is_named_and_the_others_enter(work):
    write(work / "in", {"main": 1}, 0).write_text("<Profile")
    write(work / "in", {"main": 2}, 1)
    result = ask("import", "--history", work / "history", work / "in", status=1)
    assert "web1-0.xml" in result.stderr and "Imported 1 file;" in result.stdout
    assert own("--history", work / "history") == {"main": 2}


def test_the_oldest_time_is_erased_beyond_history_keep(fleet, work):
    assert imported(work / "history", "--history-keep", "6min", fleet)["erased"]
    coverage = ask_json("report", "--history", work / "history")["coverage"]
    assert (coverage["start"][11:16], coverage["seconds"]) == ("10:20", 360)


def test_import_says_what_smaller_limits_erase_and_what_has_aged_out(fleet, history):
    limits = ["--history-keep", "infinity", "--history-max-size", "infinity"]
    assert not imported(history, *limits, fleet)["erased"]
    counts = imported(history, "--history-keep", "1min", fleet)
    assert (counts["imported"], counts["erased"]) == (0, True)
    said = ask("import", "--history", history, fleet).stdout
    assert f"2 there already, {2 * MINUTES} aged out before" in said and "erased" not in said


@pytest.mark.parametrize("words, status, message", [
    ("import in", 2, "needs --history"),
    ("import --history h", 2, "needs a file"),
    ("import --history h --history-keep soon in", 2, "--history-keep"),
    ("import --history h --history-max-size 0 in", 2, "holds nothing"),
    ("import --history h missing", 1, "missing"),
    ("report --history missing", 1, "missing"),
    ("report --history a --history b", 2, "only one history"),
    ("snapshots --history h", 2, "snapshot files alone"),
    ("push --history h", 2, "snapshot files alone"),
])
def test_a_mistake_is_named(work, words, status, message):
    assert message in ask(*words.split(), cwd=work, status=status).stderr
    assert list(work.iterdir()) == []


def test_an_empty_selection_says_what_the_history_covers(history):
    result = ask("report", "--history", history, "--since", "2026-04-01", status=1)
    assert "2026-03-01 10:00:00 to 10:25:00" in result.stderr


@pytest.mark.parametrize("words, message", [
    ("history", "put --history before it"),
    ("--history .", "is a state folder"),
    ("--history history/web1", "is one host's folder"),
    ("--history fleet", "without --history"),
])
def test_a_folder_of_another_kind_is_explained(fleet, words, message):
    assert message in ask("report", *words.split(), cwd=fleet.parent, status=1).stderr


@pytest.mark.parametrize("copy", ["web1.bak/2026-03-01.db", "web1/2026-02-28.db"])
@pytest.mark.parametrize("by", ["host", "line"])
def test_a_copy_under_another_name_is_named_and_not_counted(fleet, history, copy, by):
    (history / copy).parent.mkdir(exist_ok=True)
    shutil.copy(history / "web1/2026-03-01.db", history / copy)
    result = ask("report", "--json", "--by", by, "--history", history, status=1)
    assert result.stderr.count(copy) == 1 and "if it is a copy" in result.stderr
    assert json.loads(result.stdout)["rows"] == ask_json("report", "--by", by, fleet)["rows"]


def spoil(path):
    path.write_bytes(b"\xff" * path.stat().st_size)


def make_newer(path):
    database = sqlite3.connect(path)
    database.execute("PRAGMA user_version = 99")
    database.close()


@pytest.mark.parametrize("harm", [spoil, make_newer])
def test_a_stretch_that_cannot_be_read_is_named_and_costs_no_other(fleet, history, harm):
    harm(history / "web1" / "2026-03-02.db")
    result = ask("report", "--json", "--by", "host", "--history", history, status=1)
    assert "web1/2026-03-02.db" in result.stderr
    expected = own(fleet, "--by", "host")
    expected["web1"] -= sum(stacks_of(DAY).values())
    rows = json.loads(result.stdout)["rows"]
    assert {row["name"]: row["own"]["samples"] for row in rows} == expected

    whole = ask_json("report", "--history", history, fleet, status=1)
    assert whole["rows"] == ask_json("report", fleet)["rows"]


def test_a_newer_releases_stretch_stops_only_its_own_days_import(fleet, history, work):
    make_newer(history / "web1" / "2026-03-02.db")
    counts = imported(history, fleet, write(work / "new", {"main": 9}, MINUTES), status=1)
    assert (counts["imported"], counts["damaged"]) == (1, 1)


def test_damaged_sums_give_way_to_what_they_were_made_of(fleet, history):
    database = sqlite3.connect(history / "web1" / "2026-03-01.db")
    with database:
        assert database.execute("UPDATE blobs SET data = zeroblob(length(data)) WHERE id IN"
                                " (SELECT id FROM parts WHERE is_sums)").rowcount > 0
    database.close()
    expected = ask_json("report", fleet)["rows"]
    some = sorted((fleet / "web1").iterdir())[:3]
    for files in ([], some, [fleet]):
        assert ask_json("report", "--history", history, *files, status=1)["rows"] == expected


@pytest.mark.parametrize("host, other", [("web1", "db_1"), ("db_1", "web1")])
def test_only_the_selected_hosts_files_are_opened(fleet, history, work, host, other):
    folder = shutil.copytree(fleet, work / "fleet")
    for path in (*(folder / other).iterdir(), *(history / other).iterdir()):
        spoil(path)
    assert own("--host", host, folder) == own(fleet / host)
    assert own("--host", host, "--history", history) == own(fleet / host)


def test_machine_code_comes_from_the_snapshots(work):
    source = harness.Snapshot(FIXTURE)
    start, end = (f"{moment:%Y%m%dT%H%M%SZ}" for moment in source.span)
    host = ask_json("report", FIXTURE)["coverage"]["hosts"][0]
    snapshot = shutil.copy(FIXTURE, work / f"{start}-{end}-{host}-1.xml")
    words = ["--history", work / "history"]
    imported(work / "history", snapshot)
    assert ask_json("annotate", "price", *words, snapshot) == ask_json("annotate", "price", FIXTURE)
    assert "<Bytes" in ask("export", "-o", "-", "--format", "xml", *words, snapshot).stdout

    assert "keeps no machine code" in ask("annotate", "price", *words).stdout
    ask("export", "-o", work / "b.xml", *words)
    assert harness.Snapshot(work / "b.xml").total() == source.total()


SPIKE_S = 3 * 60 + 12


@pytest.fixture(scope="module")
def aged(module_work):
    """Half an hour with a spike of pid 2, in a history too small to keep its first seconds."""
    folder = module_work / "seconds"
    for minute in range(30):
        start = minute * 60_000
        pids = range(100 * minute + 10, 100 * minute + 110)
        samples = {pid: [start + pid * 7919 * i % 60_000 for i in range(1, 6)] for pid in pids}
        samples[2] = [SPIKE_S * 1000] * 300 if minute == SPIKE_S // 60 else []
        path = timed.Window(start, start + 60_000, samples).write(folder)
        path.write_text(re.sub(r'name="app\d\d+"', 'name="job"', path.read_text()))
        path.rename(folder / f"20260301T10{minute:02}00Z-20260301T10{minute + 1:02}00Z-web1-1.xml")
    size = imported(module_work / "roomy", folder)["bytes"]
    counts = imported(module_work / "aged", "--history-max-size", size * 9 // 10, folder)
    assert not counts["erased"]
    return folder


def test_a_steps_totals_are_exact_and_its_short_lived_processes_merged(aged):
    words = ["--history", aged.parent / "aged"]
    by_program = ["report", "--by", "program"]
    assert ask_json(*by_program, *words)["rows"] == ask_json(*by_program, aged)["rows"]
    assert ask_json(*by_program, *words)["coverage"]["step_seconds"] >= 600
    assert ask_json(*by_program, *words, aged)["coverage"]["step_seconds"] == 1
    answer = ask_json("report", "--by", "process", *words)
    assert answer["coverage"]["step_seconds"] >= 600
    assert answer["total"] == ask_json("report", aged)["total"]
    assert (answer["rows"][0]["name"], answer["rows"][0]["pid"]) == ("job", None)


def test_the_heading_says_where_a_step_is_coarser_than_the_question(aged):
    words = ["report", "--history", aged.parent / "aged", *timed.between(60, 120)]
    text = ask(*words).stdout
    assert "Steps:   of up to " in text and "the span cuts a step" in text
    assert ask_json(*words)["coverage"]["estimated"] > 0
    assert ask_json(*words, aged) == ask_json("report", *timed.between(60, 120), aged)


def test_a_steps_busiest_second_is_found_and_exact(aged):
    words = ["--history", aged.parent / "aged"]
    assert "--since '2026-03-01 10:03:12'" in ask("report", "--timeline", *words).stdout
    second = ["--by", "program", *timed.between(SPIKE_S, SPIKE_S + 1)]
    assert own(*words, *second) == own(aged, *second)
    assert ask_json("report", *words, *second)["coverage"]["estimated"] == 0


def test_a_short_cut_of_a_step_gets_its_share_of_the_total(aged):
    """500 samples a minute are 25 in 3 s. They are spread over many entries."""
    for first in range(20, 50, 3):
        answer = ask_json("report", "--history", aged.parent / "aged",
                          *timed.between(first, first + 3))
        assert answer["total"]["samples"] in (24, 25, 26)


def test_a_pid_that_was_merged_is_explained(aged):
    said = ask("report", "--history", aged.parent / "aged", "--pid", 15, status=None).stderr
    assert "merged short-lived processes" in said and "2147483647" not in said
