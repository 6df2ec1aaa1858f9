"""Selection, report, annotate and snapshots, on files whose answers are known."""

import gzip

import pytest

from querying.documents import FIXTURE, ask, ask_json, own, write
from querying.screen import Screen


@pytest.mark.parametrize(
    "words, expected",
    [
        ("--by module", {"/opt/shop": 70, "/opt/backup": 30}),
        ("--by process", {"shop": 70, "backup": 30}),
        ("--by process --idle", {"shop": 70, "backup": 30, "swapper": 20}),
        ("--by thread", {"worker": 70, "backup": 30}),
        ("--by cgroup --comm shop", {"/system.slice/shop.service": 70}),
        ("--by cpu", {0: 70, 1: 50}),
        ("--by cpu --pid 400", {None: 70}),
        ("--by cpu --pid 400 --event page-faults", {1: 3}),
        ("--by host --label role=w*", {"shop1": 100}),
        ("--by process --pid 500,9", {"backup": 30}),
        ("--by process --comm /opt/shop", {"shop": 70}),
        ("--by process --unit shop", {"shop": 70}),
        ("--by process --unit user.slice", {"backup": 30}),
        ("--by process --cgroup /sys/fs/cgroup/system.slice/", {"shop": 70}),
        ("--by process --cgroup /system", {}),
        ("--since 2026-03-01T10:00:03 --until 2026-03-01T10:00:04", {"price": 48, "[unknown]": 3}),
    ],
)
def test_groupings_and_selections(words, expected):
    assert own(*words.split(), FIXTURE) == expected


def test_shares_seconds_and_cores():
    report = ask_json("report", FIXTURE)
    rows = {row["name"]: row for row in report["rows"]}
    assert rows["price"]["inlined"] and not rows["main"]["inlined"]
    scale = 122 / 120  # 2 samples were lost
    assert rows["price"]["own"] == pytest.approx(dict(
        samples=50, weight=500000000, percent=50, cpu_seconds=0.5 * scale, cores=0.05 * scale
    ), rel=1e-8, abs=0) and rows["price"]["own"]["weight"] == 500000000
    assert [rows[name]["cumulative"]["percent"] for name in ("main", "serve")] == [70, 50]
    assert [report["coverage"][key] for key in ("lost", "unnamed", "idle")] == [2, 30, 20]
    assert report["unnamed"][0]["module"] == "/opt/backup"
    assert "bb02" in report["unnamed"][0]["advice"]


def test_an_inlined_copy_counts_to_the_namesake_of_its_own_file(work):
    path = write(work, {"a": 3, "b": 5, "c": 7})
    text = path.read_text().replace('name="a"', 'name="init" file="/src/x.c"')
    text = text.replace('name="b"', 'name="init" file="/src/y.c"')
    inlined = '<Inlined name="init" file="/src/y.c" line="1"/></VmaOffsetTick>'
    path.write_text(text.replace('id="t2" offset="0"/>', f'id="t2" offset="0">{inlined}'))
    rows = [row for row in ask_json("report", path)["rows"] if row["name"] == "init"]
    assert {row["file"]: row["own"]["samples"] for row in rows} == {"/src/x.c": 3, "/src/y.c": 12}


def test_lines():
    rows = ask_json("report", "--by", "line", "-n", "1", FIXTURE)["rows"]
    assert [(row["file"], row["line"]) for row in rows] == [("/src/größe.h", 4)]


def test_callers_and_callees_count_a_recursion_once(work):
    write(work, {"main;a;f;f;leaf": 5, "main;b;f": 3, "main;a": 9})
    report = ask_json("report", "--callers", "f", "--callees", "f", work)

    def samples(rows):
        return {row["name"]: row["cumulative"]["samples"] for row in rows}

    assert samples(report["rows"])["f"] == 8
    assert samples(report["callers"]["rows"]) == {"a": 5, "b": 3}
    assert samples(report["callees"]["rows"]) == {"leaf": 5}
    assert report["callees"]["alone"]["samples"] == 3
    assert "try leaf" in ask("report", "--callers", "LEA", work, status=1).stderr


def test_a_spike_of_one_second_stands_out_and_can_be_opened():
    text = ask("report", "--timeline", FIXTURE, env={"LC_ALL": "C.UTF-8"}).stdout
    assert "\n   █\n   █\n" in text
    assert "Peak of 0.49 cores: --since '2026-03-01 10:00:03' --until '2026-03-01 10:00:04'" in text


def test_times_are_local():
    zone = {"TZ": "Asia/Kolkata"}
    text = ask("report", "--since", "2026-03-01 15:30:08", FIXTURE, env=zone).stdout
    assert "2026-03-01 15:30:08 to 15:30:10 IST" in text


def test_gaps_are_stated_and_files_outside_the_span_stay_closed(work):
    for minute in (0, 1, 3):
        write(work, {"f": 60}, minute)
    write(work, {"f": 60}, 9).write_text("damaged, and never opened")
    coverage = ask_json("report", "--until", "2026-03-01 10:09", work)["coverage"]
    assert coverage["seconds"] == 180
    assert coverage["gaps"] == [
        {"start": "2026-03-01T10:02:00.000Z", "end": "2026-03-01T10:03:00.000Z"}
    ]
    complaint = ask("report", "--since", "2026-03-02", work, status=1).stderr
    assert "2026-03-01 10:00:00 to 10:02:00 UTC; 2026-03-01 10:03:00" in complaint


def test_a_fleet_merges_by_build_id_and_a_copy_counts_once(work):
    first = write(work / "eu" / "a", {"f": 10}, host="a")
    write(work / "us" / "b", {"f": 20}, host="b", module="/opt/moved")
    write(work / "us" / "c", {"f": 40}, host="c", build_id="bb")
    (work / "copy.xml.gz").write_bytes(gzip.compress(first.read_bytes()))
    (work / "eu" / "loop").symlink_to(work)
    assert own("--by", "host", work, first, work) == {"a": 10, "b": 20, "c": 40}
    rows = ask_json("report", work)["rows"]
    assert [(row["build_id"], row["own"]["samples"]) for row in rows] == [("bb", 40), ("aa", 30)]
    assert "Hosts: a, b, c" in ask("report", "--host", "d", work, status=1).stderr


def test_the_table_fits_a_terminal_and_a_pipe_gets_it_whole(work, spawn):
    name = "begin" + "x" * 200 + "\u009b2Jend"
    write(work, {name: 1})
    assert "\033[" in Screen(spawn, "stdout", "report", work).finish()
    plain = Screen(spawn, "stdout", "report", work, NO_COLOR="1").finish()
    assert "\033" not in plain and "\u009b" not in plain
    row = plain.splitlines()[-1]
    assert len(row) <= 70 and "begin" in row and "…" in row and "end" in row
    assert "x" * 200 in ask("report", work).stdout


def test_annotate_needs_no_binary(work):
    (work / "cart.cc").write_text("".join(f"\tline {i}\r\n" for i in range(1, 30)))
    answer = ask_json("annotate", "cart<int>::total", "--source-dir", work, FIXTURE)
    lines = [row for row in answer["sources"][0]["lines"] if row["own"]["samples"]]
    assert [(row["text"].strip(), row["own"]["samples"]) for row in lines] == [
        ("line 12", 50),
        ("line 13", 20),
    ]
    code = [(row["text"], row["own"]["samples"]) for row in answer["bodies"][0]["instructions"]]
    assert code[1:4] == [("addl %edi, %eax", 50), ("decl %edi", 20), ("jne 0x1002", 0)]


def test_annotate_finds_inlined_functions_and_calls():
    assert ask_json("annotate", "price", FIXTURE)["sources"][0]["lines"][0]["line"] == 4
    lines = ask_json("annotate", "main", FIXTURE)["sources"][0]["lines"]
    assert {row["line"]: row["calls"]["samples"] for row in lines} == {5: 50, 6: 20}


def test_snapshots_lists_whole_files(work):
    paths = [str(write(work, {"f": 60}, minute)) for minute in range(3)]
    listed = ask_json("snapshots", "--since", "2026-03-01 10:01:30", work)["snapshots"]
    assert [(row["path"], row["samples"]) for row in listed] == [(path, 60) for path in paths[1:]]
    assert ask_json("snapshots", "--comm", "other", work)["snapshots"] == []


def test_the_default_is_the_folder_of_the_daemon(daemons):
    daemon = daemons()
    path = daemon.snapshot().path
    assert str(path) in daemon.cli("snapshots").stdout


@pytest.mark.parametrize(
    "words", ["--since soon", "--by colour", "--pid x", "--label role", "--since 2:00 --until 1:00"]
)
def test_wrong_usage(words):
    assert words.split()[0] in ask("report", *words.split(), FIXTURE, status=2).stderr
