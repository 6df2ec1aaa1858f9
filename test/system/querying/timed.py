"""Snapshots that start and end at any millisecond, written with none of the product's code."""

import collections
import dataclasses
import datetime

from querying.documents import START


@dataclasses.dataclass
class Window:
    """
    Times are milliseconds after START. `samples` maps a pid to the times of its samples, and
    `losses` a second after START to the samples lost in it. With no `event`, it is a pause.
    """

    start: int
    end: int
    samples: dict = dataclasses.field(default_factory=dict)
    losses: dict = dataclasses.field(default_factory=dict)
    host: str = "web1"
    event: str = "cpu-clock"
    period_ns: int = 10_000_000
    version: str = "1.1"

    def second_of(self, ms):
        return (ms - self.start) // 1000 if self.version == "1.0" else \
            ms // 1000 - self.start // 1000

    def heading(self):
        if not self.event:
            return ""
        losses = "".join(
            f'<Loss source="0" at="{self.second_of(second * 1000)}" lost="{lost}"'
            f' missedWeight="{lost * self.period_ns}"/>'
            for second, lost in self.losses.items() if self.version != "1.0")
        return (f'<Event id="0" name="{self.event}" unit="nanoseconds"><Cpu id="0" source="0"'
                f' pmc="0" samples="{sum(map(len, self.samples.values()))}"'
                f' lost="{sum(self.losses.values())}" throttled="0"/>{losses}</Event>')

    def process(self, pid, times):
        seconds = collections.Counter(map(self.second_of, times))
        at = " ".join(f"{second}*{n}" for second, n in sorted(seconds.items()))
        return (f'<Process source="0" pid="{pid}" name="app{pid}"><Thread tid="{pid}" name="app">'
                f'<StackList><Stack frames="t1"><Count event="0" samples="{len(times)}"'
                f' weight="{len(times) * self.period_ns}" at="{at}"/></Stack></StackList>'
                "</Thread></Process>")

    def write(self, folder):
        span = f'start="{time_text(self.start)}" end="{time_text(self.end)}"'
        processes = "".join(self.process(*item) for item in self.samples.items() if item[1])
        folder.mkdir(exist_ok=True)
        path = folder / f"{self.host}-{self.start:07}.xml"
        path.write_text(
            f'<Profile version="{self.version}" {span}><SampleInfo>'
            f'<Source id="0" host="{self.host}" {span}/>{self.heading()}</SampleInfo>'
            '<SymbolDataList><SymbolData id="s1" name="main" module="/bin/app" address="0x0"'
            ' size="1"><VmaOffsetTickList><VmaOffsetTick id="t1" offset="0"/></VmaOffsetTickList>'
            f"</SymbolData></SymbolDataList><ProcessList>{processes}</ProcessList></Profile>")
        return path


def steady(start, end, losses=(), **options):
    """One core in pid 1. `losses` maps seconds to how many of their 100 samples are lost."""
    losses = dict(losses)
    times = [ms for ms in range(start, end, 10) if ms % 1000 >= 10 * losses.get(ms // 1000, 0)]
    return Window(start, end, {1: times}, losses, **options)


def stalled():
    """Pid 1 takes 98% of a core and pid 2 the rest. For 10 of 20 s, only the latter's are kept."""
    stall = range(5, 15)
    window = unstalled()
    window.samples[1] = [ms for ms in window.samples[1] if ms // 1000 not in stall]
    window.losses = dict.fromkeys(stall, 98)
    return window


def unstalled():
    times = range(0, 20000, 10)
    return Window(0, 20000, {1: [ms for ms in times if ms % 500],
                             2: [ms for ms in times if ms % 500 == 0]})


def time_text(ms):
    moment = START + datetime.timedelta(milliseconds=ms)
    return f"{moment:%FT%T}.{ms % 1000:03}Z"


def between(first, end):
    """The options that select these seconds after START."""
    return ["--since", f"@{START.timestamp() + first:.0f}",
            "--until", f"@{START.timestamp() + end:.0f}"]
