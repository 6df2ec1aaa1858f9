"""Waiting, resources and lineage in each format of `export`, and in `push`."""

import csv
import io
import shutil
import xml.etree.ElementTree as ElementTree

import harness
from exporting import go_pprof
from exporting.made import WAITING
from exporting.stores import Store


def export(*words):
    return harness.perfsnap("export", "-o", "-", *words, WAITING).stdout


def waits_of(document):
    return [(wait.get("kind"), wait.get("on"), wait.get("weight"))
            for wait in ElementTree.fromstring(document).iter("Wait")]


def test_folded_stacks_name_the_wait_after_the_function_that_asked():
    disk = "app;main;[wait: disk];[on /srv/app.db];fsync 3000000000"
    assert export("-f", "folded").splitlines() == ["app;main 250"]
    assert export("-f", "folded", "--waiting").splitlines() == [disk]
    assert export("-f", "folded", "--waiting", "--idle").splitlines() == [
        disk, "listener;[truncated];accept;[wait: idle] 1900000000"]


def test_csv_has_two_more_columns_only_for_waiting():
    [row] = csv.DictReader(io.StringIO(export("-f", "csv", "--waiting")))
    assert row.items() >= {"symbol": "main", "event": "waiting", "weight": "3000000000",
                           "wait": "disk", "on": "/srv/app.db"}.items()
    [on_cpu] = csv.DictReader(io.StringIO(export("-f", "csv")))
    assert list(on_cpu) == list(row)[:-2]


def test_pprof_has_its_own_sample_type_and_labels(work):
    harness.perfsnap("export", "--waiting", "-o", work / "waits.pb", WAITING)
    profile = go_pprof.Profile((work / "waits.pb").read_bytes())
    assert profile.types == ["samples/count", "waiting/nanoseconds"]
    assert profile.paths("waiting/nanoseconds") == {"main;fsync": 3e9}
    assert profile.samples[0].labels.items() >= {"wait": "disk", "on": "/srv/app.db"}.items()


def test_opreport_refuses_waiting():
    result = harness.perfsnap("export", "-f", "opreport", "--waiting", "-o", "-", WAITING, status=2)
    assert "only time on a CPU" in result.stderr
    assert "listener" not in export("-f", "opreport")


def test_xml_holds_everything_unless_it_is_narrowed(work):
    disk, idle = ("disk", "/srv/app.db", "3000000000"), ("idle", None, "1900000000")
    for words, waits, has_cpu in [((), [disk, idle], True), (["--waiting"], [disk, idle], False),
                                  (["--wait", "disk"], [disk], False)]:
        document = export("-f", "xml", *words)
        assert waits_of(document) == waits
        assert ("<Count" in document) == has_cpu
        assert document.count("<Usage ") == 4 and 'user="www-data"' in document
        (work / "export.xml").write_text(document)
        harness.perfsnap("validate", work / "export.xml")


def test_redaction_drops_targets_users_arguments_and_cgroups():
    for words in (["xml"], *([name, "--waiting"] for name in ("html", "csv", "folded"))):
        text = export("--redact", "-f", *words)
        assert "disk" in text
        for secret in ("app.db", "www-data", "uid=", "--title", "app.service"):
            assert secret not in text
    document = export("--redact", "-f", "xml")
    assert document.count("<Usage ") == 2 and 'ancestor="systemd"' in document


def test_the_history_gives_back_what_it_was_given(work):
    harness.perfsnap("import", "--history", work / "history", WAITING)
    stored = harness.perfsnap("export", "--history", work / "history", "--since", "2026-02-28",
                              "-f", "xml", "-o", "-").stdout

    def describe(document):
        return sorted(sorted((key, value) for key, value in element.items() if key != "frames")
                      for element in ElementTree.fromstring(document).iter()
                      if element.tag in ("Wait", "Usage", "Cgroup", "Process"))

    assert describe(stored) == describe(WAITING.read_text())


def test_the_history_and_its_sums_answer_as_the_snapshots_do(work):
    (work / "in").mkdir()
    for minute in range(25):
        text = WAITING.read_text().replace("T10:00:", f"T10:{minute:02}:")
        (work / "in" / f"{minute}.xml").write_text(text)
    harness.perfsnap("import", "--history", work / "history", work / "in")

    def answer(question, *source):
        result = harness.perfsnap(*question.split(), "--since", "2026-02-28", *source)
        return result.stdout.partition("\n\n")[2], result.stderr

    for question in ("report", "report --by program", "report --by parent", "report --waiting",
                     "report --waiting --idle --by user", "report --waiting --by wait",
                     "report --wait disk --cumulative", "resources", "resources --by process",
                     "resources --unit app", "resources --uid www-data"):
        table, warnings = answer(question, work / "in")
        assert table and not warnings
        assert answer(question, "--history", work / "history") == (table, ""), question


def test_push_sends_waiting_only_when_asked_and_remembers_it_apart(work):
    (work / "in").mkdir()
    shutil.copy(WAITING, work / "in")
    with Store() as store:
        def push(*words):
            harness.perfsnap("push", "--url", store.url, "--state-dir", work / "state",
                             "--store", "parca", *words, work / "in", env={"no_proxy": "*"})
            return [(each.labels["__name__"], each.labels.get("wait"), each.profile.types[1])
                    for each in store.stored]

        on_cpu = ("process_cpu", None, "cpu/nanoseconds")
        assert push() == [on_cpu]
        assert push("--waiting") == [on_cpu, ("process_waiting", "disk", "waiting/nanoseconds")]
        assert push("--waiting") == push() and len(store.stored) == 2
        assert store.stored[1].profile.paths("waiting/nanoseconds") == {"main;fsync": 3e9}
        assert set(store.stored[1].labels) == {"__name__", "service_name", "host", "wait"}
