"""Rates count only the time that was sampled, and seconds keep their place."""

import collections
import datetime
import random

import pytest
from pytest import approx

import harness
from querying.documents import FIXTURE_1_1, START, ask, ask_json
from querying.timed import Window, between, stalled, steady, unstalled


def merge(output, *words):
    ask("export", "--format", "xml", "-o", output, *words)
    return harness.Snapshot(output).path


def parts_and_merged(work, *windows):
    for window in windows:
        window.write(work / "in")
    return work / "in", merge(work / "merged.xml", work / "in")


def timeline(*words, key="weight"):
    return {int((datetime.datetime.fromisoformat(point["start"]) - START).total_seconds()):
            point[key] for point in ask_json("report", "--timeline", *words)["timeline"]}


def cores(*words):
    return ask_json("report", *words)["total"]["cores"]


def random_windows(chance, host):
    end = chance.randrange(2000)
    for _ in range(8):
        start, end = end, end + chance.choice([chance.randrange(1, 900), chance.randrange(1, 4000)])
        samples = {pid: [chance.randrange(start, end) for _ in range(chance.randrange(1, 40))]
                   for pid in (1, 2)}
        period_ns = chance.choice([2_000_000, 20_408_163])
        yield Window(start, end, host=host, event=None) if chance.random() < 0.2 else \
            Window(start, end, samples, host=host, period_ns=period_ns)


@pytest.mark.parametrize("seed", range(6))
def test_every_second_survives_any_merge(work, seed):
    chance = random.Random(seed)
    windows = [window for host in ("web1", "web2") for window in random_windows(chance, host)]
    truth = collections.Counter()
    for window in windows:
        for ms in window.samples.get(1, ()):
            truth[ms // 1000] += window.period_ns

    paths = [window.write(work / "in") for window in windows]
    chance.shuffle(paths)
    halves = [merge(work / f"{i}.xml", *paths[i::2]) for i in (1, 0)]
    cut = chance.choice(sorted(truth)[2:-2])
    pieces = [merge(work / f"from{first}.xml", *between(first, end), *halves)
              for first, end in [(0, cut), (cut, 99)]]
    for files in [paths, halves, [merge(work / "again.xml", *halves)], pieces]:
        assert timeline("--pid", 1, *files) == approx(dict(truth), abs=10)
        report = ask_json("report", "--pid", 1, *between(cut, cut + 1), *files)
        assert report["total"]["weight"] == approx(truth[cut], abs=10)
        assert ask_json("report", "--host", "web1", *files)["coverage"]["gaps"] == []


def test_the_seconds_of_version_1_0_are_divided_between_those_of_the_clock(work):
    edges = [300, 1800, 3300, 7900, 9000]
    windows = [steady(start, end, version="1.0") for start, end in zip(edges, edges[1:])]
    for files in parts_and_merged(work, *windows):
        assert timeline(files, key="samples") == {0: 70, **dict.fromkeys(range(1, 9), 100)}
        assert timeline(files, key="cores") == approx(dict.fromkeys(range(9), 1))


@pytest.mark.parametrize("version", ["1.0", "1.1"])
@pytest.mark.parametrize("other", [None, "task-clock"])
def test_time_without_the_event_is_a_pause_and_no_gap(work, version, other):
    windows = [Window(0, 4000, event=None), steady(4000, 6500), Window(6500, 9200, event=other),
               steady(9200, 12000), steady(12000, 20000)]
    for window in windows:
        window.version = version
    for files in parts_and_merged(work, *windows):
        for choice in ([], ["--event", "cpu-clock"]):
            report = ask_json("report", *choice, files)
            assert report["total"]["cores"] == approx(1)
            assert [report["coverage"][key] for key in ("seconds", "paused_seconds", "gaps")] == [
                13.3, 6.7, []]
        assert "Paused:  6.7s in all" in ask("report", files).stdout
        assert cores(*between(2, 5), files) == approx(1)
        assert timeline(files, key="cores") == approx(dict.fromkeys([4, 5, 6, *range(9, 20)], 1))
        middle = between(12, 13)[1]
        total = ask_json("diff", "--fail-above", 5, "--before", f"..{middle}", "--after",
                         f"{middle}..", files, status=None)["total"]
        assert (total["before"], total["after"]) == approx((1, 1))


def test_a_host_has_its_own_time(work):
    windows = [steady(0, 8000), steady(0, 2000, host="web2"),
               Window(2000, 8000, host="web2", event=None)]
    for files in parts_and_merged(work, *windows):
        rows = ask_json("report", "--by", "host", files)["rows"]
        assert {row["name"]: row["own"]["cores"] for row in rows} == approx({"web1": 1, "web2": 1})


def test_a_loss_scales_its_own_seconds_and_changes_no_count(work):
    lossy = steady(0, 10000, {5: 50, 6: 100, 7: 99})
    lossy.samples[2] = list(range(0, 2000, 10))
    for files in parts_and_merged(work, lossy, steady(10000, 20000)):
        report = ask_json("report", "--pid", 1, files)
        assert report["total"] == approx(
            dict(samples=1751, weight=17.51e9, percent=100, cpu_seconds=20, cores=1))
        assert report["coverage"]["rates_estimated"] and "estimated" in ask("report", files).stdout
        assert timeline("--pid", 1, files, key="cores") == approx(dict.fromkeys(range(20), 1))
        assert ask_json("report", "--pid", 2, files)["total"]["cpu_seconds"] == 2

        for first, end, lost in [(2, 5, 0), (5, 6, 50), (6, 9, 199), (8, 15, 0)]:
            exported = merge(work / "span.xml", "--pid", 1, *between(first, end), files)
            for words in ([exported], [*between(first, end), files]):
                report = ask_json("report", *words)
                assert (report["total"]["cores"], report["coverage"]["lost"]) == approx((1, lost))
                assert report["coverage"]["rates_estimated"] == (lost > 0)


def cpu_seconds(*words):
    return {row["pid"]: row["own"]["cpu_seconds"]
            for row in ask_json("report", "--by", "process", *words)["rows"]}


def test_what_survives_a_stall_does_not_stand_for_what_was_lost(work):
    for files in parts_and_merged(work, stalled()):
        for first, end in [(0, 20), (4, 12), (7, 16), (7, 13)]:
            exported = merge(work / "span.xml", *between(first, end), files)
            lost = 0.98 * (min(end, 15) - max(first, 5))
            for words in ([exported], [*between(first, end), files]):
                coverage = ask_json("report", *words)["coverage"]
                assert coverage["stalled_seconds"] == approx(lost / 0.98)
                if (first, end) == (7, 13):
                    assert cpu_seconds(*words) == approx({2: 0.12})
                    assert coverage["unestimated_seconds"] == 6
                    assert "what ran then is unknown" in ask("report", *words).stdout
                else:
                    truth = {1: 0.98 * (end - first), 2: 0.02 * (end - first)}
                    assert cpu_seconds(*words) == approx(truth, abs=0.021 * lost)
                    assert coverage["unestimated_seconds"] == 0


@pytest.mark.parametrize("span", [(0, 20), (4, 16), (7, 13)])
def test_a_gate_neither_passes_nor_fails_on_a_stall(work, span):
    files = [stalled().write(work / "a"), unstalled().write(work / "b")]
    for before, after in (files, files[::-1]):
        words = ["diff", "--fail-above", 5, *between(*span), before, after]
        answer = ask_json(*words, status=4)
        assert not answer["total"]["real"] and answer["functions"] == []
        assert "lost most samples, which may hide" in ask(*words, status=4).stdout


def test_a_short_stall_leaves_a_clear_verdict(work):
    before = steady(0, 100000, {50: 97}).write(work / "a")
    ask("diff", "--fail-above", 5, before, steady(0, 100000).write(work / "b"))
    doubled = Window(0, 100000, {1: range(0, 100000, 5)})
    ask("diff", "--fail-above", 5, before, doubled.write(work / "c"), status=3)


def test_a_loss_in_version_1_0_scales_its_own_snapshot(work):
    windows = [steady(0, 4000, dict.fromkeys(range(4), 75), version="1.0"),
               steady(4000, 8000, version="1.0")]
    for files in parts_and_merged(work, *windows):
        assert timeline(files, key="cores") == approx(dict.fromkeys(range(8), 1))
        assert [cores(*between(*span), files) for span in [(0, 8), (1, 2), (4, 8)]] == approx(
            [1, 1, 1])


def test_a_loss_is_no_change_but_widens_the_noise(work):
    before = steady(0, 60000).write(work)
    whole = ask_json("diff", before, steady(60000, 120000).write(work))["total"]
    lossy = steady(60000, 120000, dict.fromkeys(range(60, 120), 70))
    total = ask_json("diff", before, lossy.write(work))["total"]
    assert total["after"] == approx(1) and total["noise"] > 1.5 * whole["noise"]


def test_the_fixture_of_version_1_1():
    harness.Snapshot(FIXTURE_1_1)
    report = ask_json("report", FIXTURE_1_1)
    assert report["total"] == approx(
        dict(samples=440, weight=5.2e9, percent=100, cpu_seconds=6.5, cores=1))
    keys = "paused_seconds", "lost", "throttled_seconds", "scale", "cpus_without_counter"
    assert [report["coverage"][key] for key in keys] == [2, 100, 0.3, 1.25, ["1 of shop1"]]


@pytest.mark.parametrize("old, new, cause", [
    ('<Loss source="2" at="6"', '<Loss source="2" at="1"', "outside its Source"),
    ('atWeights="500000000 ', 'atWeights="', "atWeights"),
    ('atWeights="5', 'atWeights="95', "atWeights"),
])
def test_impossible_times_are_refused(work, old, new, cause):
    (work / "bad.xml").write_text(FIXTURE_1_1.read_text().replace(old, new))
    assert cause in ask("report", work / "bad.xml", status=1).stderr
