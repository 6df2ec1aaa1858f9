"""
Collects the keys of every JSON output and of every reply of the daemon.

Run as a program, it prints those of the build in PERFSNAP_BUILD, which is how a release's fixture
is made: `cd test/system && python3 -m promises.keys`.
"""

import collections
import dataclasses
import json
import pathlib
import tempfile

import harness
from exporting import made
from exporting.stores import Store

GROUPINGS = "symbol module process thread line cgroup cpu host".split()
DIFF = "diff --before in --after slower"
QUERIES = [
    *(f"report --by {grouping} in" for grouping in GROUPINGS),
    "report --callers scan in", "report --callees serve in", "report --cumulative --idle in",
    "report --timeline in", "report --event page-faults in", "report gaps",
    "annotate scan in", "annotate --all memcpy in", "snapshots in", "snapshots gaps",
    "validate in", "validate gaps",
    DIFF, f"{DIFF} --all", f"{DIFF} --per-run --fail-above 5",
    f"{DIFF} --before-work 1 --after-work 1",
]
WITH_DAEMON = [
    "status", "counters", "events cpu-clock", "doctor", "stat -e cpu-clock -- true",
    "stat -e cpu-clock --all --per-cpu --interval 100ms --duration 250ms",
]
# ID stands for the last id that the daemon gave.
REQUESTS = [
    "version", "status", "snapshot", "counters", "events cpu-clock", "resolve cpu-clock",
    "record frequency=9 call_graph=none", "progress ID", "take ID", "finish ID",
    "allocate event=cpu-clock pid=self", "read ID",
]


def keys_by_path(value, path="", found=None):
    """`{"a": [{"b": 1}]}` gives `{".": {"a"}, ".a[]": {"b"}}`."""
    found = collections.defaultdict(set) if found is None else found
    if isinstance(value, dict):
        for key, member in value.items():
            found[path or "."].add(key)
            keys_by_path(member, f"{path}.{key}", found)
    elif isinstance(value, list):
        for member in value:
            keys_by_path(member, f"{path}[]", found)
    return found


def run_json(perfsnap, command, *more, **options):
    verb, *words = command.split()
    result = perfsnap(verb, "--json", *words, *more, status=None, **options)
    assert result.stdout, (command, result.stderr)
    return json.loads(result.stdout)


def outputs_of_queries(work):
    faults = made.Samples(["main", "grow"], 7, event="page-faults")
    slower = [dataclasses.replace(row, count=20 * row.count, at=None) for row in made.SHOP]
    made.snapshot(work / "in", [*made.SHOP, made.IDLE, faults])
    made.snapshot(work / "slower", slower)
    for minutes in 3, 6:
        made.snapshot(work / "gaps", made.SHOP, start=made.minutes_ago(minutes))
    (work / "gaps/damaged.xml").write_text("<Profile")

    for command in QUERIES:
        yield command, run_json(harness.perfsnap, command, cwd=work)
    with Store() as store:
        yield "push", run_json(harness.perfsnap, "push --state-dir push gaps --url", store.url,
                               cwd=work, env={"no_proxy": "*"})


def replies(daemon):
    last_id = ""
    with daemon.connect() as connection, connection.makefile() as lines:
        for request in REQUESTS:
            connection.sendall(request.replace("ID", last_id).encode() + b"\n")
            rows = []
            while (line := next(lines)).startswith("* "):
                rows.append(harness.values_in(line))
            assert line.startswith("OK"), (request, line)
            last_id = harness.values_in(line).get("id", last_id)
            yield f"request {request}", {"OK": harness.values_in(line), "*": rows}


def outputs_of_the_daemon(work):
    nameless = harness.compile_program(work / "nameless", "spin.c", flags=["-O1", "-s"])
    with harness.Children() as children:
        daemon = harness.Daemon(work, ["--include", "program:nameless"])
        children.callback(daemon.stop)
        children.spawn(nameless, 600)
        harness.wait_until(lambda: daemon.cli("snapshot") and daemon.status()["unnamed_modules"],
                           "samples without names")
        for command in WITH_DAEMON:
            yield command, run_json(daemon.cli, command)
        yield from replies(daemon)


def collect(work):
    """The set of keys of each object, under a name such as `status: .events[]`."""
    return {f"{command}: {path}": keys
            for command, output in [*outputs_of_queries(work), *outputs_of_the_daemon(work)]
            for path, keys in keys_by_path(output).items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        collected = collect(pathlib.Path(folder))
    print(json.dumps({name: " ".join(sorted(keys)) for name, keys in collected.items()}, indent=0))
