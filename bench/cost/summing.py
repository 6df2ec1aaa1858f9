"""A minute's share of the history's sums, which are made once a span of time is over."""

import datetime
import os
import pathlib
import shutil
import subprocess
import tempfile
import xml.etree.ElementTree as ElementTree

from meter import Cost, measure
from profilers import BUILD, read_sample_info

SPANS_S = (600, 3600, 86400)
LIMITS = (f"keep_ns={90 * 86400 * 10**9}", f"max_bytes={2 << 30}", "keep_free_bytes=1")


def ask_worker(history: pathlib.Path, verb: str, source: object = os.devnull) -> tuple[Cost, str]:
    words = ["sh", "-c", 'exec "$@" 3<"$0"', history, BUILD / "perfsnap-history", verb, *LIMITS]
    with open(str(source)) as columns, tempfile.TemporaryFile("w+") as reply:
        cost = measure(words, stdin=columns, stdout=reply)
        reply.seek(0)
        return cost, reply.read()


def add(history: pathlib.Path, columns: pathlib.Path) -> Cost:
    return ask_worker(history, "add", columns)[0]


def maintain(history: pathlib.Path) -> Cost:
    cost, reply = ask_worker(history, "maintain")
    return cost.then(maintain(history)) if "more=1" in reply else cost


def add_empty_window(history: pathlib.Path, source: ElementTree.Element, start_s: int) -> None:
    times = {key: f"{datetime.datetime.fromtimestamp(seconds, datetime.UTC):%FT%T}.000Z"
             for key, seconds in (("start", start_s), ("end", start_s + 1))}
    profile = ElementTree.Element("Profile", {"version": "1.1", **times})
    ElementTree.SubElement(ElementTree.SubElement(profile, "SampleInfo"), "Source",
                           {**source.attrib, **times})
    profile.extend(map(ElementTree.Element, ["SymbolDataList", "ProcessList"]))
    snapshot, columns = history.with_suffix(".xml"), history.with_suffix(".columns")
    ElementTree.ElementTree(profile).write(snapshot)
    with open(snapshot) as text, open(columns, "w") as sink:
        subprocess.run([str(BUILD / "perfsnap-exporter"), "--from-snapshot"], stdin=text,
                       stdout=sink, check=True)
    add(history, columns)


def share(history: pathlib.Path, last_snapshot: pathlib.Path, minutes: float) -> Cost:
    """The CPU time for each of the `minutes` that a history holds, and the worker's peak.

    In a copy, an empty window ends the 10 minutes, another the hour, and a third the day. Each
    time the worker reads what stands for one part of that span: the minutes themselves, one sum of
    10 minutes, and one of an hour. It also writes the whole sum, so this errs on the high side.
    """
    copy = shutil.copytree(history, history.with_name("summed"))
    (source,) = read_sample_info(last_snapshot).iter("Source")
    end_s = int(datetime.datetime.fromisoformat(source.attrib["end"]).timestamp())
    total = Cost()
    for span_s, part_minutes in zip(SPANS_S, (min(minutes, 10), 10, 60)):
        end_s = (end_s // span_s + 1) * span_s
        add_empty_window(copy, source, end_s)
        cost = maintain(copy)
        # The daemon sums in the worker that adds a window, so that start is already paid for.
        cost.cpu_s = max(cost.cpu_s - maintain(copy).cpu_s, 0) / part_minutes
        total = total.then(cost)
    return total
