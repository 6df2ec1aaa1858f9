"""explain, on snapshots whose incidents are known, written with none of the product's code."""

import datetime
import os
import shlex

import pytest

import harness
from querying.documents import START, ask, ask_json
from querying.screen import Screen

MB = 1 << 20
FUNCTIONS = ["main", "serve", "export", "save"]


def process(pid, name, cgroup, body, more=""):
    return (f'<Process source="0" pid="{pid}" name="{name}" cgroup="{cgroup}" {more}>'
            f'<Thread tid="{pid}" name="{name}">{body}</Thread></Process>')


def counts(samples, ns):
    total = sum(samples.values())
    at = " ".join(f"{second}*{n}" for second, n in samples.items())
    return f'samples="{total}" weight="{total * ns}" at="{at}"'


def running(function, samples):
    return (f'<StackList><Stack frames="t{FUNCTIONS.index(function)} c0">'
            f'<Count event="0" {counts(samples, 20_000_000)}/></Stack></StackList>')


def waiting(kind, samples, on=""):
    return (f'<WaitList><Wait kind="{kind}" {on} frames="c3 c0" {counts(samples, 10**9)}/>'
            "</WaitList>")


def stamp(second):
    return f"{START + datetime.timedelta(seconds=second):%FT%T}.000Z"


def readings(figures):
    return "".join(f'<Usage at="{at}" seconds="10" {figures(at)}/>' for at in range(0, 600, 10))


def write_incidents(path):
    """Ten minutes, with one incident of each kind."""
    def each(first, end, samples):
        return dict.fromkeys(range(first, end), samples)

    def memory(at):
        size = (900 if 500 <= at < 540 else 100) * MB
        return f'memoryStart="{size}" memoryPeak="{size}" memory="{size}"'

    def quota(at):
        return f'periods="100" throttledPeriods="{90 if 400 <= at < 440 else 0}"'

    shop = "/it's a shop.service"
    processes = [
        process(10, "shop", shop, running("serve", each(0, 600, 20))),
        process(11, "shop", shop, running("export", each(50, 60, 75))),
        process(12, "db", "/db.service", waiting("disk", each(120, 150, 4), 'on="/srv/db"')),
        process(13, "db", "/db.service", waiting("cpu", each(200, 230, 3))),
        process(14, "xz", "/backup.service", running("save", each(200, 230, 100))),
        *(process(1000 + i, "grep", "/cron.service", running("serve", {300 + i // 20: 1}),
                  f'parent="find" started="{stamp(300 + i // 20)}"') for i in range(200)),
        '<Process source="0" pid="15" name="cache" cgroup="/cache.service">'
        f"<UsageList>{readings(memory)}</UsageList></Process>",
    ]
    symbols = "".join(
        f'<SymbolData id="s{i}" name="{name}" module="/bin/app" file="/src/app.c"'
        f' address="{i * 16:#x}" size="16"><VmaOffsetTickList>'
        f'<VmaOffsetTick id="t{i}" offset="0" line="{10 * i}"/></VmaOffsetTickList>'
        f'<CallSiteList><CallSite id="c{i}" offset="9"/></CallSiteList></SymbolData>'
        for i, name in enumerate(FUNCTIONS))
    span = f'start="{stamp(0)}" end="{stamp(600)}"'
    path.write_text(
        f'<Profile version="1.1" {span}><SampleInfo>'
        f'<Source id="0" host="web1" {span} waitingFrequency="1">'
        f"<Machine>{readings(lambda at: '')}</Machine><CgroupList>"
        f'<Cgroup path="/small.service" cpuLimit="0.1">{readings(quota)}</Cgroup></CgroupList>'
        '</Source><Event id="0" name="cpu-clock" unit="nanoseconds"><Cpu id="0" source="0" pmc="0"'
        f' samples="{12000 + 750 + 3000 + 200}" lost="0" throttled="0"/></Event></SampleInfo>'
        f"<SymbolDataList>{symbols}</SymbolDataList>"
        f"<ProcessList>{''.join(processes)}</ProcessList></Profile>")
    return path


@pytest.fixture
def incidents(work):
    return write_incidents(work / "ten $minutes.xml")


def run_as_printed(command):
    """In another zone than the one that it was printed in."""
    environment = {**os.environ, **harness.commands.ISOLATED, "TZ": "America/Denver",
                   "PATH": f"{harness.BUILD}:{os.environ['PATH']}"}
    return harness.run("sh", "-c", command, env=environment).stdout


def test_each_kind_is_found_once_and_its_command_shows_the_evidence(incidents):
    findings = ask_json("explain", incidents, env={"TZ": "Asia/Kolkata"})["findings"]
    expected = {
        "cpu": (50, 60, "export", {"program": "shop", "function": "export", "file": "/src/app.c",
                                   "line": 20, "caller": "main", "before": pytest.approx(0.4),
                                   "during": pytest.approx(1.9)}),
        "waiting": (120, 150, "save", {"wait": "disk", "on": "/srv/db", "during": 4}),
        "contention": (200, 230, "save", {"program": "xz", "victim": "db"}),
        "churn": (300, 310, "find", {"parent": "find", "program": "grep", "during": 20}),
        "throttled": (400, 440, "up to 90%", {"cgroup": "/small.service"}),
        "memory": (500, 540, "up to 900 MB", {"program": "cache", "during": 900 * MB}),
    }
    assert sorted(finding["kind"] for finding in findings) == sorted(expected)
    for finding in findings:
        first, end, evidence, facts = expected[finding["kind"]]
        assert (finding["start"], finding["end"]) == (stamp(first), stamp(end))
        assert {key: finding[key] for key in facts} == facts
        assert evidence in run_as_printed(finding["command"])


def test_a_command_keeps_the_history_and_the_filters(work, incidents):
    ask("import", "--history", work / "history", incidents)
    (finding,) = ask_json("explain", "--history", work / "history", "--pid", 12)["findings"]
    assert shlex.split(finding["command"])[-4:] == ["--history", f"{work}/history", "--pid", "12"]
    assert "/srv/db" in run_as_printed(finding["command"])


def test_a_span_within_an_incident_needs_a_baseline(incidents):
    within = ["explain", incidents, "--since", stamp(125), "--until", stamp(145)]
    assert "Nothing unusual" in ask(*within).stdout
    assert "db in db.service had 4.0 threads waiting for the disk, up from 0." in ask(
        *within, "--baseline", f"{stamp(0)}..{stamp(40)}").stdout
    assert "not a span" in ask(*within, "--baseline", "03:00", status=2).stderr
    assert "the baseline: no snapshot" in ask(
        *within, "--baseline", "2020-01-01..2020-01-02", status=1).stderr


def test_nothing_wraps_on_a_terminal(spawn, incidents):
    screen = Screen(spawn, "stdout", "explain", "-n", 3, incidents, COLUMNS="80", NO_COLOR="1")
    assert "and 3 lesser" in screen.finish()
    assert all(len(line) <= 80 or str(incidents) in line for line in screen.lines())
