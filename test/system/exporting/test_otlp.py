"""`perfsnap export --format otlp`."""

import ast
import dataclasses
import datetime
import gzip
import os
import re

import pytest

import harness
from exporting import made
from exporting.made import SHOP, At, Samples
from exporting.otlp_decoder import Message, path_of, totals
from exporting.test_export import FAULTS, export, otlp

PERIOD_NS = made.EVENTS["cpu-clock"][1]
CONTAINER = "3f4e" * 16
POD = "0a1b2c3d-1111-2222-3333-444455556666"
IN_POD = Samples(["main", "reply"], 5, program="api", exe="/api", pid=70, tid=70, cgroup=(
    f"/kubepods.slice/kubepods-pod{POD.replace('-', '_')}.slice/cri-containerd-{CONTAINER}.scope"))
SHOP_PATHS = {
    "main;serve;scan;next_row": 40, "main;serve;scan": 10, "main;serve;memcpy": 6,
    "main;walk;walk;walk;memcpy": 4, "main;write;vfs_write": 8, "[libz.so.1]": 2,
    "main;deflate": 30,
}


def exported(*words):
    return export("otlp", *words, text=False, errors=None).stdout


def test_each_event_has_its_samples_and_their_weight(work):
    samples = otlp(made.snapshot(work, [*SHOP, FAULTS]))
    assert totals(samples, path_of) == {**SHOP_PATHS, "main;grow": 7}
    assert totals(samples, path_of, "cpu/nanoseconds") == {
        path: count * PERIOD_NS for path, count in SHOP_PATHS.items()}
    assert totals(samples, path_of, "page_faults/count") == {"main;grow": 700}
    assert {(each.period_type, each.period) for each in samples} == {
        ("cpu/nanoseconds", PERIOD_NS), ("page_faults/count", 100)}
    assert {(each.time_ns, each.duration_ns) for each in samples} == {
        (int(made.START.timestamp()) * 10**9, 60 * 10**9)}


def test_a_resource_is_a_process_with_its_host_container_and_pod(work):
    [sample, _] = otlp(made.snapshot(work, [dataclasses.replace(IN_POD, cpu=0)]))
    assert sample.resource == {
        "service.name": "api", "host.name": "web1", "host.id": "5c1e" * 8, "host.arch": "amd64",
        "os.type": "linux", "process.pid": 70, "process.title": "api",
        "process.executable.name": "api", "process.executable.path": "/api",
        "process.linux.cgroup": IN_POD.cgroup, "container.id": CONTAINER,
        "container.runtime.name": "containerd", "k8s.pod.uid": POD}
    assert sample.attributes == {"thread.id": 70, "thread.name": "worker-70",
                                 "cpu.logical_number": 0}


def test_hosts_keep_their_labels_and_times_and_share_the_dictionary(work):
    labels = {"role": "tills", "host.name": "mine", "service_name": "ours"}
    made.snapshot(work, SHOP, labels=labels)
    made.snapshot(work, SHOP, start=made.START + datetime.timedelta(minutes=1), host="web2")
    message = Message(exported(work))
    start_s = made.START.timestamp()
    assert totals(message.samples, lambda each: (
        each.resource["host.name"], each.resource["service.name"], each.resource.get("role"),
        each.time_ns // 10**9 - start_s)) == {
            ("web1", "shop", "tills", 0): 70, ("web1", "gzip", "tills", 0): 30,
            ("web2", "shop", None, 60): 70, ("web2", "gzip", None, 60): 30}
    assert message.samples[0].resource.items() >= {
        "label.host.name": "mine", "label.service_name": "ours"}.items()
    assert len(message.tables["stack_table"]) == 1 + len(SHOP)
    assert set(message.scopes) == {"perfsnap"}


def test_frames_have_their_lines_build_ids_and_types(work):
    types = {"[python]": "cpython", "[java]": "jvm", "[hotspot]": "jvm", "[node]": "v8js",
             "[php]": "php", "[kernel]": "kernel", "[ext4]": "kernel", "[vdso]": "native",
             made.APP: "native", "[jit]": None, "[unknown]": None}
    rows = [SHOP[0], SHOP[5], Samples([At("run", module) for module in types], 1)]
    by_count = {each.value: each for each in otlp(made.snapshot(work, rows))}
    assert {frame.module: frame.type for frame in by_count[1].frames} == types
    inlined, holder = by_count[40].frames[:2]
    code = "native", made.APP, made.build_id(made.APP), 0x1002
    assert inlined == ("next_row", "/home/secret/row.h", 7, *code)
    assert holder == ("scan", "/home/secret/app.c", 42, *code)
    assert by_count[2].attributes["perfsnap.stack.truncated"] is True


@pytest.mark.parametrize("ending, kind", [(".go", "go"), (".rs", "rust")])
def test_go_and_rust_are_known_by_their_sources(work, ending, kind):
    text = gzip.decompress(made.snapshot(work, [IN_POD]).read_bytes()).decode()
    (work / "other.xml").write_text(text.replace("app.c", "app" + ending))
    assert {frame.type for frame in otlp(work / "other.xml")[0].frames} == {kind}


def test_waiting_is_time_off_a_cpu():
    [wait] = otlp("--waiting", made.WAITING)
    assert (wait.type, wait.period, wait.value) == ("off_cpu/nanoseconds", 0, 3 * 10**9)
    assert path_of(wait) == "main;fsync" and wait.resource["process.user.name"] == "www-data"
    assert wait.attributes.items() >= {
        "perfsnap.wait.kind": "disk", "perfsnap.wait.on": "/srv/app.db"}.items()
    assert totals(otlp(made.WAITING), path_of) == {"main": 250}


def test_a_selection_and_redaction_leave_no_orphans_or_duplicates(work):
    twin = Samples([At("main", "/usr/bin/gzip"), At("deflate", "/usr/bin/gzip")], 3, pid=901)
    path = made.snapshot(work, [*SHOP, made.IDLE, IN_POD, twin])
    assert totals(otlp("--comm", "gzip", path), path_of) == {"main;deflate": 30}
    redacted = otlp("--redact", path)
    assert totals(redacted, lambda each: each.resource["process.pid"]) == {
        812: 70, 900: 30, 0: 50, 70: 5, 901: 3}
    assert {key for each in redacted for key in each.resource} == {
        "service.name", "host.name", "host.arch", "os.type", "process.pid", "process.title",
        "process.executable.name"}


def test_names_stay_text_and_nothing_is_a_valid_message(work):
    samples = otlp(made.snapshot(work / "odd", [Samples(made.AWKWARD_NAMES, 1)]))
    assert [frame.name for frame in samples[0].frames] == made.AWKWARD_NAMES[::-1]
    assert otlp(made.snapshot(work / "empty", [])) == []


def test_the_ending_chooses_the_format_and_help_names_the_version(work):
    path = made.snapshot(work, SHOP)
    harness.perfsnap("export", "-o", work / "cpu.otlp.gz", path)
    assert gzip.decompress((work / "cpu.otlp.gz").read_bytes()) == exported(path)
    assert re.search(r"OTLP 1\.\d+.*follows the specification",
                     harness.perfsnap("export", "--help").stdout, re.DOTALL)


def parse_text_format(text):
    """What `protoc --decode` prints, in the shape that `decode` gives."""
    open_messages = [{}]
    for line in map(str.strip, text.splitlines()):
        name, _, value = line.replace(" {", ": {", line.endswith("{")).partition(": ")
        if line == "}":
            open_messages.pop()
            continue
        if value.startswith('"'):
            value = ast.literal_eval("b" + value)
            value = value if name.endswith("_id") else value.decode()
        else:
            value = {} if value == "{" else 1 if value == "true" else int(value)
        open_messages[-1].setdefault(name, []).append(value)
        if isinstance(value, dict):
            open_messages.append(value)
    return open_messages[0]


@pytest.mark.skipif("PERFSNAP_OTLP_FILES" not in os.environ,
                    reason="PERFSNAP_OTLP_FILES names no checkout of opentelemetry-proto")
@pytest.mark.parametrize("package, file, message", [
    ("profiles", "profiles.proto", "ProfilesData"),
    ("collector.profiles", "profiles_service.proto", "ExportProfilesServiceRequest")])
def test_protoc_reads_the_same_with_the_official_files(work, package, file, message):
    package = f"opentelemetry.proto.{package}.v1development"
    rows = [*SHOP, FAULTS, made.IDLE, dataclasses.replace(IN_POD, cpu=1),
            Samples(made.AWKWARD_NAMES, 1)]
    for words in [made.snapshot(work, rows)], ["--waiting", made.WAITING]:
        data = exported(*words)
        text = harness.run("protoc", "-I", os.environ["PERFSNAP_OTLP_FILES"],
                           f"--decode={package}.{message}", f"{package.replace('.', '/')}/{file}",
                           input=data, text=False, errors=None).stdout
        assert parse_text_format(text.decode()) == Message(data).tree
