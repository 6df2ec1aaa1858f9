"""pprof files as input. The truth is what `go tool pprof` says of the same file."""

import csv
import gzip
import io
import re
import shlex
import shutil
import subprocess

import pytest

import harness
from exporting import go_pprof, made
from querying.documents import ask, ask_json
from querying.pprof_files import by_hand, message

NO_STACK = "[no stack]"  # pprof counts such samples in the total alone


@pytest.fixture(scope="module")
def go(tmp_path_factory):
    """A folder of the profiles that Go's runtime writes."""
    folder = tmp_path_factory.mktemp("go")
    harness.run("go", "build", "-o", folder / "profiled", harness.PROGRAMS / "profiled.go")
    harness.run(folder / "profiled", folder)
    return folder


def by_pprof(path, *words):
    """The total, and each function's flat and cumulative value."""
    text = go_pprof.run("-top", "-nodefraction=0", "-symbolize=none", *words, path)
    rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*?)(?: \(\S*inline\))?$",
                      text, re.M)
    total = int(re.search(r"of (\d+)\w* total", text)[1])
    return total, {name: (int(flat), int(whole)) for flat, whole, name in rows if name != NO_STACK}


def by_perfsnap(*words, **options):
    answer = ask_json("report", *words, **options)
    return answer["total"]["weight"], {
        row["name"]: (row["own"]["weight"], row["cumulative"]["weight"])
        for row in answer["rows"] if row["name"] != NO_STACK}


def refusal(*words):
    result = ask(*words, status=1)
    assert result.stdout == ""
    return result.stderr


@pytest.mark.parametrize("name, event, unit, shown_unit", [
    ("cpu", "cpu", "nanoseconds", "ns"),
    ("heap", "inuse_space", "bytes", "B"),
    ("allocs", "alloc_space", "bytes", "B"),
    ("mutex", "delay", "nanoseconds", "ns"),
    ("block", "delay", "nanoseconds", "ns"),
    ("goroutine", "goroutine", "count", "count"),
])
def test_gos_profiles_read_as_in_pprof(go, name, event, unit, shown_unit):
    total, functions = by_pprof(go / name, f"-unit={shown_unit}")
    assert total > 0
    assert by_perfsnap(go / name) == (total, functions)
    answer = ask_json("report", go / name)
    assert (answer["event"], answer["unit"]) == (event, unit)
    assert ("cpu_seconds" in answer["total"]) == (name == "cpu")
    assert (answer["total"]["samples"] is None) == (name != "cpu")


@pytest.mark.slow
def test_the_go_compilers_profile_reads_as_in_pprof(work):
    root = harness.run("go", "env", "GOROOT").stdout.strip()
    flags = f"-cpuprofile={work}/cpu"
    harness.run("go", "build", f"-gcflags={flags}", "go/types", cwd=root)
    assert by_perfsnap(work / "cpu") == by_pprof(work / "cpu", "-unit=ns")


def test_event_and_label_choose_as_in_pprof(go):
    assert by_perfsnap("--event", "alloc_objects", go / "heap") == by_pprof(
        go / "heap", "-sample_index=alloc_objects")
    assert by_perfsnap("--label", "tenant=small", go / "cpu")[1] == by_pprof(
        go / "cpu", "-unit=ns", "-tagfocus=tenant=small")[1]
    assert "does not measure cycles, but cpu" in refusal("report", "--event=cycles", go / "cpu")


def test_a_file_is_known_by_its_content_also_from_a_pipe(go, work):
    expected = by_perfsnap(go / "cpu")
    (work / "plain.xml").write_bytes(gzip.decompress((go / "cpu").read_bytes()))
    assert by_perfsnap(work / "plain.xml") == expected
    with subprocess.Popen(["cat", go / "cpu"], stdout=subprocess.PIPE) as pipe:
        assert by_perfsnap("-", stdin=pipe.stdout) == expected
    assert by_perfsnap(go / "cpu", work / "plain.xml")[0] == 2 * expected[0]
    assert "no readable snapshot" in refusal("report", work)
    assert "name each profile of another program by itself" in refusal("report", go)
    assert "no readable profile" in refusal("report", go / "legacy")
    assert "no readable snapshot" in refusal("snapshots", go / "cpu")
    assert "it is not XML, and so no snapshot" in refusal("validate", go / "cpu")


def test_lines_are_pprofs(go):
    _, lines = by_pprof(go / "allocs", "-unit=B", "-lines")
    [(place, (flat, _))] = [
        row for row in lines.items() if row[0].startswith("main.allocate ") and row[1][0] > 3e5]
    [source] = ask_json("annotate", "main.allocate", go / "allocs")["sources"]
    assert max((row["own"]["weight"], row["line"]) for row in source["lines"]) == (
        flat, int(place.split(":")[-1]))


def test_frames_are_dropped_as_in_pprof(work):
    path = by_hand(work / "p", {
        "main;f;malloc;brk": [1, 1], "main;g+runtime.new+x;y": [1, 2], "main;runtime.panic": [1, 4],
        "runtime.main;main;operator new[](long);malloc": [1, 8], "malloc": [1, 16],
    }, drop_frames=r"malloc|operator new(\[\])?|runtime\..*", keep_frames=r"runtime\.panic")
    assert by_perfsnap(path) == by_pprof(path, "-unit=ns")
    assert by_perfsnap(path)[1]["g"] == (2, 2)
    by_hand(path, {"main": [1, 1]}, drop_frames="((a{99}){99}){99}")
    assert "its drop_frames is a pattern of a kind that is not supported" in refusal("report", path)


def test_code_without_names_counts_under_its_module(work):
    path = by_hand(work / "p", {"main;0x1234": [3, 30], "main;0x1238": [1, 10], "": [1, 10]})
    answer = ask_json("report", path)
    assert answer["total"]["weight"] == 50
    unnamed = answer["unnamed"][0]
    assert (unnamed["module"], unnamed["percent"]) == ("/lib/libx.so", 80)


def test_a_file_without_modules_shows_none(work):
    (work / "a").write_text("main;f 10\n5\n")
    (work / "b").write_text("main;f 30\n5\n")
    assert {row["module"] for row in ask_json("report", work / "a")["rows"]} == {None}
    row = ask_json("diff", work / "a", work / "b")["functions"][0]
    assert (row["name"], row["module"], row["modules"]) == ("f", None, [])
    assert "Module" not in ask("diff", work / "a", work / "b").stdout


def test_a_program_without_a_pid_has_no_count_of_processes(work):
    def sample(*labels):
        return 2, message((2, 1), *((3, message((1, key), (2, text))) for key, text in labels))
    strings = [(6, word) for word in (b"", b"comm", b"pid", b"with", b"without", b"7")]
    path = work / "p"
    path.write_bytes(message((1, b""), sample((1, 3), (2, 5)), sample((1, 4)), *strings))
    rows = ask_json("report", "--by=program", path)["rows"]
    assert {row["name"]: row["processes"] for row in rows} == {"with": 1, "without": None}
    assert re.search(r" - +without", ask("report", "--by=program", path).stdout)
    assert re.search(r" unknown +without", ask("report", "--by=process", path).stdout)


def test_a_weight_without_samples_makes_all_shares_go_by_weight(work):
    path = by_hand(work / "p", {"0x1234": [1, 750], "main": [0, 250]})
    assert "Samples: not counted, 75.0% without a name" in ask("report", path).stdout
    counted = by_hand(work / "counted", {"0x1234": [1, 1000]})
    assert "Samples: not counted, 87.5% without a name" in ask("report", path, counted).stdout


@pytest.mark.parametrize("types, values, expected", [
    (["samples/count"], [3], {"cpu": 30_000}),
    (["cpu/nanoseconds", "samples/count"], [29_000, 3], {"cpu": 29_000, "samples": 3}),
    (["samples/count", "alloc_samples/count"], [3, 50], {"cpu": 30_000, "alloc_samples": 50}),
])
def test_the_period_makes_cpu_time_only_of_the_cpus_samples(work, types, values, expected):
    path = by_hand(work / "p", {"main": values}, types, period_ns=10_000)
    assert {event: by_perfsnap("--event", event, path)[0] for event in expected} == expected


def test_samples_without_weights_are_exported_as_one_type(work):
    path = by_hand(work / "p", {"main;scan": [3]}, ["samples/count"])
    ask("export", "--format", "pprof", "-o", work / "out", path)
    assert re.search(r"^Samples:\nsamples/count\S*\n", go_pprof.run("-raw", work / "out"), re.M)
    assert by_perfsnap(work / "out") == by_pprof(path) == (3, {"scan": (3, 3), "main": (0, 3)})


@pytest.mark.parametrize("types, expected", [
    (["/", "/"], {"count": 5, "count_2": 3}),
    (["/bytes", "/count"], {"count": 5, "count_2": 3}),
    (["space/bytes", "Space/count"], {"Space": 5, "space_2": 3}),
])
def test_sample_types_of_one_name_stay_apart_also_in_an_export(work, types, expected):
    path = by_hand(work / "p", {"main": [3, 5]}, types=types)
    ask("export", "-o", work / "again.pb.gz", path)
    for each in path, work / "again.pb.gz":
        assert {event: by_perfsnap("--event", event, each)[0] for event in expected} == expected


def test_an_export_reads_back_where_its_spelling_makes_two_names_alike(work):
    path = by_hand(work / "p", {"main": [3, 5]}, types=["a-b/bytes", "a.b/bytes"])
    ask("export", "-o", work / "again.pb.gz", path)
    assert [by_perfsnap("--event", event, work / "again.pb.gz")[0]
            for event in ("a_b", "a_b_2")] == [5, 3]


def test_mangled_names_are_shown_as_in_snapshots_and_found_either_way(work):
    cxx, rust = "_ZN4shop4Cart3addEi", "_ZN4shop5total17h0123456789abcdefE"
    path = by_hand(work / "p", {f"main;{cxx}": [1, 10], f"{rust}+_RNvC4shop3tax;_Zebra": [2, 20],
                                "main;_Znwm;malloc": [4, 40]}, drop_frames="operator new")
    assert by_perfsnap(path) == (70, {
        "main": (40, 50), "shop::Cart::add(int)": (10, 10), "shop::total": (0, 20),
        "shop::tax": (0, 20), "_Zebra": (20, 20)})
    assert [by_perfsnap("--focus", name, path)[0] for name in (cxx, "shop::Cart::add")] == [10, 10]


def test_a_mistyped_label_is_not_taken_for_a_file_without_labels(go):
    assert "they have none with that key" in refusal("report", "--label", "tennant=a", go / "cpu")


def test_files_that_add_up_beyond_the_limit_are_refused(work):
    paths = [by_hand(work / name, {"main": [1, 2**62 + 2**61]}) for name in "abc"]
    assert "add up to more than the limit of 2^63" in refusal("report", *paths)


def test_what_a_file_lacks_is_said_and_not_invented(go, work):
    path = by_hand(work / "p", {"main": [2, 2500]}, types=["samples/count", "cpu/milliseconds"])
    assert ask("report", path).stdout.splitlines()[:4] == [
        "On-CPU time by symbol (cpu): 2.50 CPU seconds",
        "Covered: 1 file",
        "Samples: 2, 0.0% without a name",
        "Lacks:   date, duration, times of samples, host, programs, pids, threads, cgroups, CPUs"]
    answer = ask_json("report", path)
    assert answer["total"]["cores"] is None
    assert [answer["coverage"][key] for key in ("start", "end", "seconds", "hosts", "lost")] == [
        None] * 5
    by_hand(path, {"main": [2, 10**9]}, duration_ns=4 * 10**9)
    assert ask_json("report", path)["total"]["cores"] == 0.25
    rows = csv.DictReader(io.StringIO(ask("export", "-f", "csv", "-o", "-", go / "heap").stdout))
    assert {(row["samples"], row["pid"], row["tid"]) for row in rows} == {("", "", "")}


@pytest.mark.parametrize("words, lacking", [
    ("report --since -1h", "times of samples, which --since"),
    ("report --timeline", "times of samples, which --timeline"),
    ("report --by process", "pids, which --by process"),
    ("report --comm x", "programs, which --comm"),
    ("report --waiting", "threads' waits, which --waiting"),
    ("explain", "times of samples, which explain"),
    ("resources", "figures of cgroups or processes, which resources"),
    ("export -f xml -o -", "record of the machine and its sampling, which --format xml"),
    ("export -f opreport -o -", "count of samples, which --format opreport"),
])
def test_what_needs_more_than_the_file_has_is_refused(go, words, lacking):
    assert refusal(*words.split(), go / "heap") == (
        f"perfsnap: {go / 'heap'} has no {lacking} needs\n")


def test_our_own_export_reads_back(go, work):
    made.snapshot(work / "in", [*made.SHOP, made.Samples(["main"], 7, event="page-faults")])
    made.snapshot(work / "in", made.SHOP[:2], host="web2")
    ask("export", "-o", work / "all.pb.gz", work / "in")
    for words in ("--by symbol", "--by line", "--by thread", "--by cgroup", "--by host",
                  "--comm gzip", "--host web2"):
        expected, got = (ask_json("report", *words.split(), work / name)
                         for name in ("in", "all.pb.gz"))
        assert got["total"] == expected["total"]
        assert [(row["name"], row["own"], row["cumulative"]) for row in got["rows"]] == [
            (row["name"], row["own"], row["cumulative"]) for row in expected["rows"]]
    assert by_perfsnap("--event=page_faults", work / "all.pb.gz")[0] == 700

    ask("export", "--redact", "-o", work / "heap.pb.gz", go / "heap")
    assert by_pprof(work / "heap.pb.gz", "-unit=B") == by_pprof(go / "heap", "-unit=B")
    assert ask_json("report", work / "heap.pb.gz")["coverage"]["samples"] is None


def test_a_label_called_host_does_not_replace_the_host(work):
    snapshot = made.snapshot(work, made.SHOP, host="web2", labels={"host": "rack4"})
    ask("export", "-o", work / "all.pb.gz", snapshot)
    rows = ask_json("report", "--by", "host", work / "all.pb.gz")["rows"]
    assert [row["name"] for row in rows] == ["web2"]


def test_a_file_that_no_reader_takes_is_not_called_damaged(work):
    ask("export", "-o", work / "cpu.otlp", made.snapshot(work / "in", made.SHOP))
    assert "it is OTLP, which perfsnap writes but does not" in refusal("report", work / "cpu.otlp")
    (work / "script").write_text("app 7 1.5: 9 cpu-clock:\n\t1156 f<int>+0x1d (/bin/app)\n")
    assert "it is no snapshot, nor pprof, folded stacks or" in refusal("report", work / "script")
    (work / "script").write_text("app 7 1.500000: 9 cpu-clock:\n\t1156 f+0x1d (/bin/app)\n")
    assert "stackcollapse-perf.pl" in refusal("report", work / "script")
    (work / "threads").write_text("threadcreate profile: total 5\n5 @\n#\t0x0\n")
    assert "legacy formats" in refusal("report", work / "threads")


def test_a_snapshot_and_a_pprof_file_compare_in_cores(work):
    snapshot = made.snapshot(work, [made.Samples(["main", "f"], 1500)])
    path = by_hand(work / "p", {"main;f": [1000, 10 * 10**9]}, duration_ns=10 * 10**9)
    for sides, rates in ((snapshot, path), (0.5, 1)), ((path, snapshot), (1, 0.5)):
        row = ask_json("diff", *sides)["functions"][0]
        assert (row["name"], row["own"]["before"], row["own"]["after"]) == ("f", *rates)
        assert row["own"]["real"]
    ask("diff", "--fail-above", "5", snapshot, path, status=3)
    by_hand(path, {"main;f": [1000, 10 * 10**9]})
    assert "has no duration, so it has no rate; --per-run" in refusal("diff", snapshot, path)
    assert ask_json("diff", "--per-run", snapshot, path)["total"]["change"] == -20


def test_heaps_compare_by_their_totals_without_a_verdict(go, work):
    before, after = (by_pprof(go / name, "-unit=B")[1] for name in ("early-heap", "heap"))
    answer = ask_json("diff", go / "early-heap", go / "heap")
    assert (answer["unit"], answer["per"]) == ("bytes", "run")
    changes = {name: after.get(name, [0])[0] - before.get(name, [0])[0] for name in before | after}
    assert {row["name"]: row["own"]["change"] for row in answer["functions"]
            if row["own"]["change"] and row["name"] != NO_STACK} == {
                name: size for name, size in changes.items() if size}
    assert (answer["total"]["real"], answer["total"]["noise"]) == (None, None)
    assert "which --fail-above needs" in refusal("diff", "--fail-above=5", go / "heap", go / "heap")
    assert "does not measure inuse_space, but cpu" in refusal("diff", go / "heap", go / "cpu")
    other = by_hand(work / "p", {"main": [1]}, types=["inuse_space/pages"])
    assert "in bytes before and in pages after" in refusal("diff", go / "heap", other)
    assert "and the files before it in" in refusal("report", go / "heap", other)


def test_negative_values_refuse_their_event_alone(work):
    path = by_hand(work / "p", {"main;f": [30, 8], "main;g": [50, -20], "main": [1, 1]},
                   types=["alloc_space/bytes", "inuse_space/bytes"])
    assert by_perfsnap("--event=alloc_space", path) == by_pprof(
        path, "-unit=B", "-sample_index=alloc_space")
    for words in "report", "report --event=inuse_space", "export -f csv -o -":
        assert re.search("negative values of inuse_space.*--event: alloc_space$",
                         refusal(*words.split(), path))
    assert "inuse" not in ask("export", "--event=alloc_space", "-f", "csv", "-o", "-", path).stdout


def test_damaged_and_oversized_files_are_refused_with_the_cause(go, work):
    whole = gzip.decompress((go / "cpu").read_bytes())
    path = work / "p"
    for data, cause in [
        (whole[:-1], "it is cut short or damaged at byte"),
        (whole + message((2, message((1, 9999), (2, 1), (2, 1)))), "it lacks location 9999"),
        (whole + message((2, message((2, 1)))), "a sample has 1 values for 2 sample types"),
        (whole + message((2, message((2, 1), (2, -5)))), "has negative values of cpu"),
        (whole + message((2, message((2, 1), (2, 2**63 - 1)))), "more than the limit of 2^63"),
        (whole + message((2, b"")) * 4_000_000, "more than the limit of 4000000 records"),
        (whole + message((2, message((2, 1), (2, 1), *[(3, b"")] * 1025))), "1024 labels or lines"),
        (message((1, b""), (6, b""), (6, b"x" * 16000)) +
         message((2, message((2, 1), *[(3, message((1, 1), (2, 1)))] * 1000))) * 100,
         "more than the limit of 2.0 GB of text"),
        ((go / "legacy").read_bytes(), "convert it with: go tool pprof -proto"),
    ]:
        path.write_bytes(data)
        assert cause in refusal("report", path)
    path.write_bytes(gzip.compress(whole) + gzip.compress(bytes(2**20)) * 4000)
    assert "it holds more than the limit of 256 MB" in refusal("report", path)


@pytest.mark.skipif(not shutil.which("perf"), reason="perf is not installed")
def test_the_command_for_a_perf_data_converts_it(go, work):
    path = work / "it's perf.data"
    recorded = harness.run("perf", "record", "-N", "-g", "-e", "cpu-clock", "-F", "199", "-o", path,
                           go / "profiled", work, status=None)
    if recorded.returncode != 0:
        pytest.skip(f"perf cannot record here: {recorded.stderr}")
    command = re.search(r"with: (.*)", refusal("report", path))[1]
    assert str(path) in shlex.split(command)
    harness.run("sh", "-c", command, cwd=work)
    samples = harness.run("perf", "script", "-F", "period", "-G", "-i", path).stdout.split()
    total, functions = by_perfsnap(work / "perf.folded")
    assert total == len(samples)
    assert functions["main.burn"][1] > 0
