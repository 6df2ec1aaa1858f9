"""`perfsnap export` to XML, folded stacks, CSV and pprof."""

import collections
import csv
import dataclasses
import datetime
import gzip
import io

import pytest

import harness
from exporting import go_pprof, made, otlp_decoder
from exporting.made import SHOP, At, Samples
from querying.timed import Window, steady

FORMATS = ["xml", "opreport", "pprof", "otlp", "folded", "csv", "html"]
FAULTS = Samples(["main", "grow"], 7, event="page-faults")

SHOP_FOLDED = {
    "app;main;serve;scan;next_row": 40,
    "app;main;serve;scan": 10,
    "app;main;serve;memcpy": 6,
    "app;main;walk;walk;walk;memcpy": 4,
    "app;main;write;vfs_write": 8,
    "app;[truncated];[libz.so.1]": 2,
    "gzip;main;deflate": 30,
}


def export(kind, *words, **options):
    return harness.perfsnap("export", "--format", kind, "-o", "-", *words, **options)


def folded(*words):
    lines = [line.rpartition(" ") for line in export("folded", *words).stdout.split("\n")[:-1]]
    assert len({path for path, _, _ in lines}) == len(lines)
    return {path: int(count) for path, _, count in lines}


def table(*words):
    return list(csv.DictReader(io.StringIO(export("csv", *words).stdout, newline="")))


def pprof(*words):
    return go_pprof.Profile(export("pprof", *words, text=False, errors=None).stdout)


def otlp(*words):
    return otlp_decoder.Message(export("otlp", *words, text=False, errors=None).stdout).samples


def two_hosts(folder):
    made.snapshot(folder, SHOP, labels={"role": "tills"})
    made.snapshot(folder, SHOP, start=made.START + datetime.timedelta(minutes=1), host="web2")
    return folder


def test_xml_merges_hosts_into_one_valid_snapshot(work):
    harness.perfsnap("export", "-o", work / "all.xml.gz", two_hosts(work / "in"))
    merged = harness.Snapshot(work / "all.xml.gz")
    assert merged.total() == 200
    assert [source.get("host") for source in merged.root.iter("Source")] == ["web1", "web2"]
    assert folded(merged.path) == {path: 2 * count for path, count in SHOP_FOLDED.items()}
    assert folded(merged.path, "--since", "2026-03-01T03:13:30Z") == {"gzip;main;deflate": 30}


def test_folded_has_each_path_once_with_its_inlined_functions(work):
    path = harness.Snapshot(made.snapshot(work, SHOP)).path
    assert folded(path) == SHOP_FOLDED
    assert folded(path, "--weights", "--comm", "gzip") == {"gzip;main;deflate": 600_000_000}


def test_folded_keeps_its_separator_out_of_names(work):
    path = made.snapshot(work, [Samples(["Lapp/Main;run", "<[u8; 4]>::hash"], 3)])
    assert folded(path) == {"app;Lapp/Main:run;<[u8: 4]>::hash": 3}


def test_folded_never_adds_two_events_up(work):
    path = made.snapshot(work, [*SHOP, FAULTS])
    assert "here cpu-clock; --event chooses" in export("folded", path).stderr
    assert folded(path) == SHOP_FOLDED
    assert folded(path, "--event", "page-faults") == {"app;main;grow": 7}


def test_the_idle_loop_stays_unless_it_is_asked_out(work):
    path = made.snapshot(work, [*SHOP, made.IDLE])
    assert sum(folded(path).values()) == 150
    assert folded(path, "--no-idle") == SHOP_FOLDED
    assert "default_idle" not in export("html", path).stdout
    assert "default_idle" in export("html", path, "--idle").stdout


def test_csv_has_a_row_for_each_line_the_heaviest_first(work):
    rows = table(made.snapshot(work, [*SHOP, FAULTS]))
    assert rows[0] == {
        "host": "web1", "pid": "812", "program": "app", "cgroup": "/system.slice/shop.service",
        "tid": "815", "thread": "worker-815", "cpu": "", "module": made.APP, "symbol": "scan",
        "inlined": "next_row", "file": "/home/secret/row.h", "line": "7", "event": "cpu-clock",
        "unit": "nanoseconds", "samples": "40", "weight": "800000000",
    }
    assert [int(row["samples"]) for row in rows] == [40, 30, 10, 8, 6, 4, 2, 7]


def test_csv_cells_stay_text_in_a_spreadsheet(work):
    guarded = ["=1+1", "+x", "-[View draw]", "@SUM(A1)", " =A1", "1/2", "007", "1e5", "TRUE"]
    plain = ['a,"b"', "7z", "e", "x=1", "é"]
    rows = table(made.snapshot(work, [Samples([name], 1) for name in guarded + plain]))
    assert {row["symbol"] for row in rows} == {*("'" + name for name in guarded), *plain}


def test_pprof_has_lines_inlined_frames_and_labels(work):
    profile = pprof(made.snapshot(work, SHOP, labels={"role": "tills"}))
    assert profile.types == ["samples/count", "cpu/nanoseconds"]
    assert "PeriodType: cpu nanoseconds\nPeriod: 20000000\n" in profile.heading
    assert f"{made.APP} {made.build_id(made.APP)} [FN][FL][LN][IN]" in profile.mappings
    assert profile.paths() == {
        path.partition(";")[2].replace("[truncated];", ""): n for path, n in SHOP_FOLDED.items()
    }

    top = max(profile.samples, key=lambda sample: sample.values["samples/count"])
    assert top.values["cpu/nanoseconds"] == 800_000_000
    assert top.frames[-2:] == [("scan", "/home/secret/app.c", 42),
                               ("next_row", "/home/secret/row.h", 7)]
    assert top.labels == {"host": "web1", "comm": "app", "pid": "812", "tid": "815",
                          "thread": "worker-815", "cgroup": "/system.slice/shop.service",
                          "role": "tills"}


def test_pprof_ranks_and_filters_by_label_in_gos_tool(work):
    harness.perfsnap("export", "-o", work / "cpu.pb.gz", two_hosts(work / "in"))
    top = go_pprof.run("-top", "-tagfocus=host=web2", work / "cpu.pb.gz")
    assert "Duration: 120s" in top and "50.00% of 4000ms total" in top
    assert top.split("cum%\n")[1].split("\n")[0].split()[::5] == ["800ms", "next_row"]
    assert "next_row (inline)" in top


def test_pprofs_duration_is_the_time_that_any_host_sampled(work):
    for window in (Window(0, 5000, event=None), steady(5000, 9000),
                   steady(7000, 11000, host="web2"), steady(20000, 21000)):
        window.write(work / "in")
    harness.perfsnap("export", "-o", work / "cpu.pb.gz", work / "in")
    assert "Duration: 7s," in go_pprof.run("-top", work / "cpu.pb.gz")


def test_pprof_is_headed_by_the_busiest_module(work):
    rows = [Samples([At("main", "/bin/sh")], 1), *SHOP]
    assert pprof(made.snapshot(work, rows)).mappings.split()[2] == made.APP


def test_pprof_gives_each_event_its_own_values_and_keeps_names(work):
    names = [*made.AWKWARD_NAMES[:3], "std::vector<int>::at(unsigned long) const"]
    rows = [*(Samples([name], 2) for name in names), FAULTS]
    profile = pprof(made.snapshot(work, rows))
    assert profile.paths() == dict.fromkeys(names, 2)
    assert profile.paths("page_faults/count") == {"main;grow": 700}


@pytest.mark.parametrize("kind", FORMATS)
def test_redact_leaves_out_code_paths_and_hosts(work, kind):
    script = At("JS:*handle /home/secret user/shop.js:7", "[jit]")
    rows = [*SHOP, Samples([script], 1, cgroup="/secret.slice")]
    path = made.snapshot(work, rows, host="secret-host", labels={"rack": "secret-rack"})

    def exported(*words):
        harness.perfsnap("export", "--format", kind, "-o", work / "out.gz", path, *words)
        return gzip.decompress((work / "out.gz").read_bytes())

    assert b"secret" in exported()
    redacted = exported("--redact")
    assert b"JS:*handle shop.js:7" in redacted
    for private in ["secret", "/usr/lib", made.CODE, "5c1e5c1e", "d41bd41b"]:
        assert private.encode() not in redacted


def test_redact_keeps_every_sample_and_its_time(work):
    twin = [dataclasses.replace(row, pid=813, tid=813) for row in SHOP[:1]]
    kept = Samples(["net/http.(*conn).serve", "operator/(A, A)"], 1, at={50: 1})
    made.snapshot(two_hosts(work / "in"), [*twin, kept], host="web3")
    harness.perfsnap("export", "--redact", "-o", work / "out.xml", work / "in")

    redacted = harness.Snapshot(work / "out.xml")
    hosts = collections.Counter(source.get("host") for source in redacted.root.iter("Source"))
    assert hosts == {"host-1": 1, "host-2": 1, "host-3": 1}
    for span in [], ["--since", "2026-03-01T03:12:06Z", "--until", "2026-03-01T03:13:08Z"]:
        assert folded(redacted.path, *span) == folded(work / "in", *span)


def test_a_window_without_samples_exports(work):
    path = made.snapshot(work, [])
    assert folded(path) == {} and table(path) == [] and pprof(path).samples == []
    assert "has no sample" in export("opreport", path, status=1).stderr


def test_a_damaged_file_is_named_and_the_rest_is_written(work):
    made.snapshot(work / "in", SHOP)
    (work / "in" / "torn.xml").write_text("<Profile")
    result = export("folded", work / "in", status=1)
    assert "torn.xml" in result.stderr and len(result.stdout.splitlines()) == len(SHOP_FOLDED)


def test_a_failure_leaves_the_old_file(work):
    path = made.snapshot(work, SHOP)
    (work / "old.csv").write_text("old")
    harness.perfsnap("export", "-o", work / "old.csv", path, "--since", "2030-01-01", status=1)
    assert (work / "old.csv").read_text() == "old"
    for kind in FORMATS:
        result = harness.perfsnap("export", "--format", kind, "-o", "/dev/full", path, status=1)
        assert "No space left" in result.stderr


@pytest.mark.parametrize("words, complaint", [
    (["--format", "csv"], "needs -o FILE"),
    (["-o", "out.txt"], "needs --format: xml, opreport"),
    (["--format", "svg", "-o", "out"], 'no format "svg"'),
    (["-o", "out.csv", "--call-graph"], "--call-graph is for --format opreport"),
    (["-o", "out.opreport", "--by", "thread"], "binary or process"),
])
def test_wrong_usage_is_explained(work, words, complaint):
    assert complaint in harness.perfsnap("export", *words, status=2, cwd=work).stderr
    assert not list(work.iterdir())


def test_all_formats_agree_on_a_real_recording(work):
    spin = harness.compile_program(work / "spin", "spin.c")
    harness.perfsnap("record", "-e", "cpu-clock:u", "-o", work / "spin.xml", "--", spin, "0.3")
    recorded = harness.Snapshot(work / "spin.xml")
    hot = recorded.own_samples()["hot"]
    called = sum(stack.samples for stack in recorded.stacks()
                 if [frame.name for frame in stack.frames[:2]] == ["hot", "main"])
    assert hot > recorded.total() / 2 and called > 0

    for paths in (folded(recorded.path), pprof(recorded.path).paths(),
                  otlp_decoder.totals(otlp(recorded.path), otlp_decoder.path_of)):
        assert sum(paths.values()) == recorded.total()
        assert sum(n for path, n in paths.items() if path.endswith("main;hot")) == called
        assert sum(n for path, n in paths.items() if path.split(";")[-1] == "hot") == hot
    assert sum(int(row["samples"]) for row in table(recorded.path) if row["symbol"] == "hot") == hot
