"""Snapshots whose every count is known, written without perfsnap's code."""

import collections
import dataclasses
import datetime
import gzip
import pathlib
import xml.etree.ElementTree as ElementTree

START = datetime.datetime(2026, 3, 1, 3, 12, tzinfo=datetime.timezone.utc)
APP = "/opt/secret/bin/app"
CODE = "FFCF75FC90C3"
WAITING = pathlib.Path(__file__).parents[2] / "fixtures" / "snapshot-1.1-waiting.xml"
EVENTS = {"cpu-clock": ("nanoseconds", 20_000_000), "page-faults": ("events", 100)}


@dataclasses.dataclass(frozen=True)
class At:
    """A location in a function. `inlined` holds names, innermost first."""

    name: str
    module: str = APP
    offset: int = 2
    line: int = 42
    inlined: tuple = ()


@dataclasses.dataclass
class Samples:
    """`path` holds locations or bare names, outermost first. `at` maps seconds to samples."""

    path: list
    count: int
    at: dict = None
    program: str = "app"
    exe: str = APP
    pid: int = 812
    tid: int = 815
    cgroup: str = "/system.slice/shop.service"
    event: str = "cpu-clock"
    cpu: int = None
    truncated: bool = False

    def __post_init__(self):
        self.path = [frame if isinstance(frame, At) else At(frame) for frame in self.path]


LIBC = "/usr/lib/libc.so.6"

# 100 samples of cpu-clock in two programs, with a spike in second 30.
SHOP = [
    Samples(["main", "serve", At("scan", inlined=("next_row",))], 40, at={5: 20, 6: 20}),
    Samples(["main", "serve", At("scan", offset=4, line=44)], 10, at={7: 10}),
    Samples(["main", "serve", At("memcpy", LIBC)], 6, at={8: 6}, tid=816),
    Samples(["main", "walk", "walk", "walk", At("memcpy", LIBC)], 4, at={9: 4}),
    Samples(["main", At("write", LIBC), At("vfs_write", "[kernel]")], 8, at={10: 8}),
    Samples([At("[unknown]", "/usr/lib/libz.so.1")], 2, at={11: 2}, truncated=True),
    Samples([At("main", "/bin/gzip"), At("deflate", "/bin/gzip")], 30, at={30: 30},
            program="gzip", exe="/bin/gzip", pid=900, tid=900, cgroup="/user.slice"),
]

IDLE = Samples([At("do_idle", "[kernel]"), At("default_idle", "[kernel]")], 50, at={1: 50},
               program="swapper", exe=None, pid=0, tid=0, cgroup=None)

AWKWARD_NAMES = [
    "</script><script>document.title='run'</script>",
    "<!--<script>",
    '<img src=x onerror="document.title=\'run\'">',
    'a;b "c" \\ &amp; é 日本',
    "=cmd|' /C calc'!A0",
    "@DATA@",
]


def add(parent, tag, **attributes):
    given = {key: str(value) for key, value in attributes.items() if value is not None}
    return ElementTree.SubElement(parent, tag, given)


def grouped(rows, key):
    groups = collections.defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups.items()


def symbol_of(frame):
    return frame.name, frame.module


def build_id(module):
    return None if module.startswith("[") else module.encode().hex()[-16:].rjust(16, "0")


class Document:
    def __init__(self, rows, start, seconds, host, labels):
        self.events = list(dict.fromkeys(row.event for row in rows)) or ["cpu-clock"]
        self.ids = {}
        end = start + datetime.timedelta(seconds=seconds)
        span = {"start": f"{start:%FT%T}.000Z", "end": f"{end:%FT%T}.000Z"}
        self.root = ElementTree.Element("Profile", version="1.0", **span)
        self.add_heading(rows, span, host, labels)
        self.add_symbols(rows)
        processes = add(self.root, "ProcessList")
        for _, members in grouped(rows, lambda row: row.pid):
            self.add_process(processes, members)

    def id_of(self, prefix, thing):
        return self.ids.setdefault((prefix, thing), f"{prefix}{len(self.ids)}")

    def add_counts(self, parent, rows, timed=False):
        for (event, cpu), members in grouped(rows, lambda row: (row.event, row.cpu)):
            samples = sum(row.count for row in members)
            seconds = sum((collections.Counter(row.at) for row in members if timed),
                          collections.Counter())
            add(parent, "Count", event=self.events.index(event), cpu=cpu, samples=samples,
                weight=samples * EVENTS[event][1],
                at=" ".join(f"{second}*{n}" for second, n in sorted(seconds.items())) or None)

    def add_level(self, parent, tag, rows, **attributes):
        level = add(parent, tag, **attributes)
        self.add_counts(add(level, "SampleInfo"), rows)
        return level

    def add_heading(self, rows, span, host, labels):
        info = add(self.root, "SampleInfo")
        source = add(info, "Source", id=0, host=host, machineId="5c1e" * 8, bootId="d41b" * 8,
                     kernel="6.1.0", arch="x86_64", **span)
        for key, value in labels.items():
            add(source, "Label", key=key, value=value)
        for number, name in enumerate(self.events):
            unit, period = EVENTS[name]
            event = add(info, "Event", id=number, name=name, period=period, unit=unit)
            of_event = [row for row in rows if row.event == name]
            for cpu, members in grouped(of_event, lambda row: row.cpu or 0):
                add(event, "Cpu", id=cpu, source=0, pmc=number,
                    samples=sum(row.count for row in members), lost=0, throttled=0)
        self.add_counts(info, rows)

    def add_symbols(self, rows):
        symbols = add(self.root, "SymbolDataList")
        own = dict(grouped(rows, lambda row: symbol_of(row.path[-1])))
        calls = dict(grouped(dict.fromkeys(frame for row in rows for frame in row.path[:-1]),
                             symbol_of))
        for number, (name, module) in enumerate({**own, **calls}):
            members = own.get((name, module), [])
            symbol = self.add_level(
                symbols, "SymbolData", members, id=self.id_of("s", (name, module)), name=name,
                module=module, buildId=build_id(module), address=hex(0x1000 + 16 * number),
                size=6, file="/home/secret/app.c", line=40,
                resolved="false" if name == "[unknown]" else None)
            if module == APP:
                add(symbol, "Bytes").text = CODE
            if members:
                self.add_ticks(symbol, members)
            if (name, module) in calls:
                sites = add(symbol, "CallSiteList")
                for frame in calls[name, module]:
                    self.add_location(sites, "CallSite", "c", frame)

    def add_ticks(self, symbol, rows):
        lines = add(symbol, "LineNumberList")
        for line, members in grouped(rows, lambda row: row.path[-1].line):
            self.add_counts(add(lines, "LineNumber", line=line), members)
        ticks = add(symbol, "VmaOffsetTickList")
        for frame, members in grouped(rows, lambda row: row.path[-1]):
            self.add_counts(self.add_location(ticks, "VmaOffsetTick", "t", frame), members)

    def add_location(self, parent, tag, prefix, frame):
        element = add(parent, tag, id=self.id_of(prefix, frame), offset=frame.offset,
                      line=frame.line)
        for name in frame.inlined:
            add(element, "Inlined", name=name, file="/home/secret/row.h", line=7)
        return element

    def add_process(self, parent, rows):
        first = rows[0]
        process = self.add_level(parent, "Process", rows, source=0, pid=first.pid,
                                 name=first.program, exe=first.exe, cgroup=first.cgroup)
        for tid, members in grouped(rows, lambda row: row.tid):
            thread = self.add_level(process, "Thread", members, tid=tid, name=f"worker-{tid}")
            for name, inside in grouped(members, lambda row: row.path[-1].module):
                module = self.add_level(thread, "Module", inside, name=name, buildId=build_id(name))
                for symbol, own in grouped(inside, lambda row: symbol_of(row.path[-1])):
                    self.add_level(module, "Symbol", own, refid=self.id_of("s", symbol))
            self.add_stacks(add(thread, "StackList"), members)

    def add_stacks(self, parent, rows):
        for (path, truncated), members in grouped(rows, lambda row: (tuple(row.path),
                                                                     row.truncated)):
            frames = [self.id_of("t", path[-1]), *(self.id_of("c", at) for at in path[-2::-1])]
            stack = add(parent, "Stack", frames=" ".join(frames),
                        truncated="true" if truncated else None)
            self.add_counts(stack, members, timed=True)


def snapshot(folder, rows, start=START, seconds=60, host="web1", labels=None):
    """Writes one under the name that the daemon would give it."""
    end = start + datetime.timedelta(seconds=seconds)
    folder.mkdir(exist_ok=True)
    path = folder / f"{start:%Y%m%dT%H%M%S}Z-{end:%Y%m%dT%H%M%S}Z-{host}-1.xml.gz"
    root = Document(rows, start, seconds, host, labels or {}).root
    path.write_bytes(gzip.compress(ElementTree.tostring(root, encoding="utf-8"), 1))
    return path


def minutes_ago(minutes):
    return datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(minutes=minutes)
