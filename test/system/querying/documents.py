"""Snapshots with known answers, written with none of the product's code."""

import datetime
import json
from xml.sax.saxutils import quoteattr

import harness

FIXTURE = harness.ROOT / "test" / "fixtures" / "snapshot-1.0.xml"
FIXTURE_1_1 = FIXTURE.with_name("snapshot-1.1.xml")
START = datetime.datetime(2026, 3, 1, 10, tzinfo=datetime.timezone.utc)
PERIOD_NS = 1_000_000


def ask(*words, **options):
    options["env"] = {"TZ": "UTC", **options.get("env", {})}
    return harness.perfsnap(*words, **options)


def ask_json(*words, **options):
    answer = json.loads(ask(*words, "--json", **options).stdout)
    assert answer["version"] == 1
    return answer


def own(*words):
    """The own samples of each row of a report that has some."""
    rows = ask_json("report", *words)["rows"]
    return {row.get("name", row.get("cpu")): n for row in rows if (n := row["own"]["samples"])}


def write(folder, stacks, minute=0, host="web1", module="/bin/app", build_id="aa", pid=7):
    """One minute, with only what a reader needs. `stacks` maps "main;callee" to samples."""
    start, end = (START + datetime.timedelta(minutes=minute + i) for i in (0, 1))
    span = f'start="{start:%FT%T}Z" end="{end:%FT%T}Z"'
    names = sorted({name for stack in stacks for name in stack.split(";")})
    symbols = "".join(
        f'<SymbolData id="s{i}" name={quoteattr(name)} module="{module}" buildId="{build_id}"'
        f' address="{i * 16:#x}" size="16">'
        f'<VmaOffsetTickList><VmaOffsetTick id="t{i}" offset="0"/></VmaOffsetTickList>'
        f'<CallSiteList><CallSite id="c{i}" offset="9"/></CallSiteList></SymbolData>'
        for i, name in enumerate(names)
    )
    body = ""
    for stack, samples in stacks.items():
        frames = " c".join(str(names.index(name)) for name in reversed(stack.split(";")))
        count = f'<Count event="0" samples="{samples}" weight="{samples * PERIOD_NS}"/>'
        body += f'<Stack frames="t{frames}">{count}</Stack>'
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{start:%Y%m%dT%H%M%SZ}-{end:%Y%m%dT%H%M%SZ}-{host}-{minute}.xml"
    path.write_text(
        f'<Profile version="1.0" {span}><SampleInfo><Source id="0" host="{host}" {span}/>'
        '<Event id="0" name="cpu-clock" unit="nanoseconds"><Cpu id="0" source="0" pmc="0"'
        f' samples="{sum(stacks.values())}" lost="0" throttled="0"/></Event></SampleInfo>'
        f"<SymbolDataList>{symbols}</SymbolDataList><ProcessList>"
        f'<Process source="0" pid="{pid}" name="app"><Thread tid="{pid}" name="app">'
        f"<StackList>{body}</StackList></Thread></Process></ProcessList></Profile>"
    )
    return path
