"""Long spans whose every count is known: a step of the history, and more than a page holds."""

import collections
import datetime
import random

from exporting import made
from exporting.made import Samples

# Ten minutes. 599 s of `scan` at half a core, a tenth of which was lost; and in second 300, two
# cores of `parse` in 40 processes, half of which was lost.
STEP = """<Profile version="1.1" {span}><SampleInfo>
<Source id="0" host="web1" {span} stepSeconds="600" peak="2026-03-01T03:05:00.000Z"/>
<Event id="0" name="cpu-clock" unit="nanoseconds">
<Cpu id="0" source="0" pmc="0" samples="27055" lost="3095" throttled="0"/>
<Loss source="0" lost="3095"/></Event></SampleInfo>
<SymbolDataList>{symbols}</SymbolDataList><ProcessList>
<Process source="0" pid="812" name="app"><Thread tid="812" name="app"><StackList>
<Stack frames="t1 c2"><Count event="0" samples="26955" weight="269550000000"
 missedWeight="29950000000"/></Stack></StackList></Thread></Process>
<Process source="0" pid="2147483647" merged="40" name="cc"><Thread tid="2147483647" name="cc">
<StackList><Stack frames="t3 c4 c2"><Count event="0" samples="100" weight="1000000000" at="300*100"
 missedWeight="1000000000" atMissedWeights="1000000000"/></Stack></StackList></Thread></Process>
</ProcessList></Profile>"""

SYMBOL = """<SymbolData id="s{0}" name="{1}" module="{2}" address="0x{0}" size="0">
<VmaOffsetTickList><VmaOffsetTick id="t{0}" offset="0"/></VmaOffsetTickList>
<CallSiteList><CallSite id="c{0}" offset="0"/></CallSiteList></SymbolData>"""

MINUTES = 40
SPIKE = Samples(["main", "rotate", "deflate"], 500, at={30: 500}, program="gzip", pid=9)
SPIKE_MINUTE = 17


def step(folder):
    names = [("scan", "/bin/app"), ("main", "/bin/app"), ("parse", "/bin/cc"), ("[thinned]",) * 2]
    path = folder / "step.xml"
    path.write_text(STEP.format(
        span='start="2026-03-01T03:00:00.000Z" end="2026-03-01T03:10:00.000Z"',
        symbols="".join(SYMBOL.format(number, *name) for number, name in enumerate(names, 1))))
    return path


def minutes(folder):
    """Stacks and pids that never repeat, and one spike. Returns each function's own samples."""
    chance = random.Random(1)
    own = collections.Counter()
    for minute in range(MINUTES):
        rows = [SPIKE] if minute == SPIKE_MINUTE else []
        for number in range(60):
            path = ["main", *(f"caller{chance.randrange(50)}" for _ in range(8)),
                    f"leaf{chance.randrange(20)}"]
            at = dict.fromkeys(chance.sample(range(60), 20), 1)
            rows.append(Samples(path, 20, at, program="cc", pid=100 + 6 * minute + number // 10))
        made.snapshot(folder, rows, start=made.START + datetime.timedelta(minutes=minute))
        for row in rows:
            own[row.path[-1].name] += row.count
    return own
