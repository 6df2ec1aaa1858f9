"""Questions about waits, users and parents, on files whose answers are known."""

import datetime
import re

import pytest

from querying.documents import START, ask, ask_json, own
from querying.waits import Process, Wait, write

FSYNC = "main;save;c:fsync;k:ext4_sync_file;k:io_schedule;k:schedule"
LOCK = "main;serve;c:pthread_mutex_lock;k:futex_wait;k:schedule"
PARKED = "main;park;c:pthread_cond_wait;k:futex_wait;k:schedule"
READ = "main;query;c:read;k:tcp_recvmsg;k:schedule"
SLEEP = "main;nap;c:nanosleep;k:do_nanosleep;k:schedule"
PATH = '/srv/<a href="x">&%s\'ü.db'
MINUTES = 21
GROUPINGS = "symbol module line program process user parent cgroup".split()


def processes_of(minute):
    started = f"{START + datetime.timedelta(minutes=minute):%FT%T}Z"
    shop = {"uid": 33, "user": "www-data", "parent": "systemd", "cgroup": "/shop.service",
            "arguments": "shop 'a b'"}
    job = {"uid": 1000, "parent": "sh", "ancestor": "cron", "started": started}
    return [
        Process(7, "shop", {"main;serve": 40}, more=shop, waits=[
            Wait("disk", FSYNC, range(30), PATH, threads=3),
            Wait("disk", FSYNC, range(20), "/srv/log"),
            Wait("cpu", FSYNC, range(10)),
            Wait("lock", LOCK, range(15, 45), threads=2),
            Wait("idle", PARKED, threads=20),
        ]),
        Process(8, "report", waits=[Wait("network", READ, range(12), "10.0.0.1:5432")],
                more={"uid": 0, "user": "root", "parent": "sshd", "cgroup": "/report.service"}),
        Process(9, "kworker", waits=[Wait("disk", "k:kthread;k:wb_wait;k:schedule", range(6))]),
        *(Process(100 + 10 * minute + i, "job", {"main": 1} if i < 2 else {},
                  [Wait("sleep", SLEEP, range(3, 4))], job) for i in range(5)),
    ]


@pytest.fixture(scope="module")
def minute(module_work):
    return write(module_work / "minute", processes_of(0))


@pytest.fixture(scope="module")
def places(module_work):
    """Folders `with` and `without` waits, and a history of each."""
    for name, hertz in (("with", 1), ("without", 0)):
        for number in range(MINUTES):
            write(module_work / name, processes_of(number), number, hertz)
        ask("import", "--history", module_work / f"{name}.history", module_work / name)
    return module_work


def test_the_top_row_names_the_function_the_kind_and_the_target(minute):
    report = ask_json("report", "--waiting", minute)
    top = report["rows"][0]
    assert (top["name"], top["wait"], top["on"]) == ("save", "disk", PATH)
    assert (top["wait_percent"], top["on_percent"]) == pytest.approx((100 * 110 / 120, 75))
    assert top["own"] == pytest.approx(
        dict(samples=120, weight=120e9, percent=100 * 120 / 203, seconds=120, threads=2))
    assert (report["event"], report["total"]["seconds"]) == ("waiting", 203)
    assert (report["coverage"]["idle"], report["coverage"]["idle_seconds"]) == (1200, 1200)
    rows = {row["name"]: row for row in report["rows"]}
    assert [rows["schedule"][key]["seconds"] for key in ("own", "cumulative")] == [0, 203]
    assert rows["ext4_sync_file"]["module"] == "[kernel]" and "park" not in rows

    text = ask("report", "--waiting", minute).stdout
    assert text.startswith("Waiting time by symbol: 203.00 seconds, 3.38 threads\n")
    assert "1200 idle left out (1200 seconds, 20.0 threads" in text
    assert f"120.00 2.000 save app disk (92%) {PATH} (75%)\n" in re.sub(" +", " ", text)


@pytest.mark.parametrize("words, expected", [
    ("--waiting", {"save": 120, "serve": 60, "query": 12, "wb_wait": 6, "nap": 5}),
    ("--waiting --idle --pid 7", {"park": 1200, "save": 120, "serve": 60}),
    ("--wait idle", {"park": 1200}),
    ("--wait LOCK --wait cpu", {"serve": 60, "save": 10}),
    ("--waiting --by module", {"/bin/app": 197, "[kernel]": 6}),
    ("--by wait --comm shop", {f"disk {PATH}": 90, "lock": 60, "disk /srv/log": 20, "cpu": 10}),
    ("--waiting --by user", {"www-data": 180, "root": 12, "": 6, "1000": 5}),
    ("--waiting --by parent", {"systemd": 180, "sshd": 12, "": 6, "cron": 5}),
    ("--waiting --by cgroup --uid root", {"/report.service": 12}),
    ("--waiting --uid 0 --uid 1000", {"query": 12, "nap": 5}),
    ("--waiting --uid www-* --since 2026-03-01T10:00:25Z", {"serve": 40, "save": 15}),
    ("--by user", {"www-data": 40, "1000": 2}),
    ("--by parent --uid 1000", {"cron": 2}),
])
def test_groupings_and_selections(minute, words, expected):
    assert own(*words.split(), minute) == expected


def test_rows_say_how_many_processes_and_whose(minute):
    for words, count in (("--by program", 2), ("--by parent", 2), ("--by user --waiting", 5)):
        [row] = ask_json("report", *words.split(), "--comm", "job", minute)["rows"]
        assert row["processes"] == count
    row = ask_json("report", "--by", "process", minute)["rows"][0]
    assert (row["user"], row["arguments"]) == ("www-data", "shop 'a b'")
    row = ask_json("report", "--by", "wait", "--wait", "network", minute)["rows"][0]
    assert (row["wait"], row["on"]) == ("network", "10.0.0.1:5432")


def test_neighbours_and_the_timeline(minute):
    report = ask_json(
        *"report --waiting --timeline --callers fsync --callees fsync".split(), minute)
    assert [(row["name"], row["cumulative"]["seconds"])
            for key in ("callers", "callees") for row in report[key]["rows"]
            ] == [("save", 120), ("ext4_sync_file", 120)]
    assert [point["threads"] for point in report["timeline"]][2:5] == [7, 12, 7]
    assert "Peak of 12.00 threads" in ask("report", "--waiting", "--timeline", minute).stdout


def test_annotate_shows_the_line_that_waits(minute):
    answer = ask_json("annotate", "--waiting", "save", minute)
    [line] = answer["sources"][0]["lines"]
    assert (line["own"]["seconds"], line["own"]["threads"], line["calls"]["samples"]) == (120, 2, 0)
    assert ask_json("annotate", "--waiting", "main", minute)["calls"]["seconds"] == 197


def test_an_export_to_xml_keeps_both_kinds(minute, work):
    heading = ask("export", "-o", work / "all.xml", minute).stderr
    ask("export", "--no-idle", "-o", work / "busy.xml", minute)
    assert "Samples: 42," in heading
    assert own("--waiting", "--idle", work / "all.xml") == own("--waiting", "--idle", minute)
    assert own("--waiting", "--idle", work / "busy.xml") == own("--waiting", minute)
    assert own("--by", "cpu", work / "busy.xml") == {1: 42}


@pytest.mark.parametrize("question", [
    *(f"report --by {by} --json" for by in (*GROUPINGS, "cpu")),
    "report --timeline --idle", "report --comm report", "report --pid 8", "report --unit report",
    "report --uid root", "report --event nothing", "annotate serve", "annotate query",
    "diff --before 2026-03-01T10:00Z..2026-03-01T10:10Z --after 2026-03-01T10:10Z.. --all",
    "export -f folded -o -",
])
def test_waits_change_no_answer_about_the_cpu(places, question):
    def answer(*words):
        done = ask(*question.split(), *words, status=None)
        return done.returncode, done.stdout, re.sub(r"/with(out)?\b", "", done.stderr)

    assert answer(places / "with") == answer(places / "without")
    assert (answer("--history", places / "with.history")
            == answer("--history", places / "without.history"))


def test_snapshots_lists_one_kind(minute):
    cases = {"": [42], "--comm report": [], "--wait lock": [60], "--uid 33": [40]}
    for words, samples in cases.items():
        files = ask_json("snapshots", *words.split(), minute)["snapshots"]
        assert [file["samples"] for file in files] == samples, words


@pytest.mark.parametrize("question", [
    *(f"--waiting --by {by}" for by in (*GROUPINGS, "wait")),
    "--waiting --idle --timeline", "--by user", "--by parent", "--by program --uid 1000",
])
def test_a_history_answers_as_its_snapshots_do(places, question):
    words = ["report", *question.split()]
    expected = ask_json(*words, places / "with")
    assert ask_json(*words, "--history", places / "with.history") == expected


@pytest.mark.parametrize("verb", ["report", "annotate save", "export -f folded -o -"])
def test_a_question_about_waiting_says_why_there_is_none(places, verb):
    done = ask(*verb.split(), "--waiting", places / "without", status=1)
    assert "waiting was not sampled" in done.stderr


def test_time_without_waiting_is_left_out_of_the_rate(work):
    write(work, processes_of(0))
    write(work, processes_of(1), minute=1, hertz=0)
    report = ask_json("report", "--wait", "lock", work)
    assert (report["total"]["threads"], report["coverage"]["paused_seconds"]) == (1, 60)


@pytest.mark.parametrize("words, message", [
    ("report --wait locks", "is not one of cpu, lock,"),
    ("report --by wait --event cpu-clock", "does not go with --waiting"),
    ("report --waiting --by cpu", "is on no CPU"),
    ("diff --by file a", "--by takes symbol,"),
    ("diff --waiting --by cpu a", "is on no CPU"),
    ("report --tree --by wait", "--tree shows functions"),
])
def test_wrong_usage(minute, words, message):
    assert message in ask(*words.split(), minute, status=2).stderr


def test_a_user_that_matches_nothing_gets_a_hint(minute):
    assert 'did you mean www-data?' in ask("report", "--uid", "www-date", minute).stderr


def compare(work, before, after, *words):
    sides = [write(work / name, [Process(7, "shop", {"main": 1}, waits)], hertz=100)
             for name, waits in (("before", before), ("after", after))]
    return ask_json("diff", "--waiting", *words, *sides)


STEADY = Wait("lock", LOCK, share=0.2)


@pytest.mark.parametrize("wait, is_real", [
    (Wait("disk", FSYNC, range(10, 30)), False),
    (Wait("disk", FSYNC, range(10, 30), threads=8), True),
    (Wait("disk", FSYNC, range(0, 60, 3)), True),
    (Wait("disk", FSYNC, range(5, 60)), True),
    (Wait("disk", FSYNC, share=0.1), True),
])
def test_diff_counts_a_long_wait_as_one_event(work, wait, is_real):
    answer = compare(work, [STEADY], [STEADY, wait], "--all")
    changes = {row["name"]: row["own"] for row in answer["functions"]}
    seconds = len(wait.seconds) * wait.threads * wait.share
    assert changes["save"]["after"] == pytest.approx(seconds / 60)
    assert (changes["save"]["real"], changes["serve"]["real"]) == (is_real, False)
    assert [path["path"] for path in answer["paths"]] == [["main", "save"]] * is_real
    assert answer["unit"] == "seconds"


def test_diff_by_group(work):
    after = [Wait("lock", LOCK, share=0.8), Wait("disk", FSYNC, on=PATH)]
    rows = compare(work, [STEADY], after, "--by", "wait")["functions"]
    assert [(row["wait"], row["on"], row["own"]["change"], row["own"]["real"]) for row in rows
            ] == [("disk", PATH, 1, True), ("lock", None, 0.6, True)]
    text = ask("diff", "--waiting", "--by", "program", work / "before", work / "after").stdout
    assert "Waiting time, in threads: 0.200 to 1.800" in text
    assert re.search(r"\+1\.600 +\S+ +0\.200 +1\.800 +shop\n", text)


def test_a_program_that_ran_and_never_waited_is_not_taken_for_a_misspelling(work):
    folder = write(work / "busy", [*processes_of(0), Process(5, "shot", {"main": 3})])
    said = ask("report", "--waiting", "--comm", "shot", folder).stderr
    assert "no wait in the span" in said and "did you mean" not in said


def test_centuries_of_waiting_are_refused_and_do_not_wrap_around(work):
    for minute in range(3):
        waits = [Wait("idle", PARKED, range(7)), Wait("lock", LOCK, range(1))]
        path = write(work / "long", [Process(7, "shop", waits=waits)], minute)
        path.write_text(path.read_text().replace(f'"{7 * 10**9}"', f'"{7 * 10**18}"'))
    coverage = ask_json("report", "--waiting", path.parent)["coverage"]
    assert coverage["idle_seconds"] == pytest.approx(21e9)
    assert "292 years" in ask("report", "--waiting", "--idle", path.parent, status=1).stderr
