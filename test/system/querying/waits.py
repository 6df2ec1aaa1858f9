"""Snapshots with waits and lineage, written with none of the product's code."""

import dataclasses
import datetime
from xml.sax.saxutils import quoteattr

from querying.documents import START

SECOND_NS = 10**9
MODULES = {"k": "[kernel]", "c": "/lib/libc.so.6", "vm": "/bin/python3"}


@dataclasses.dataclass
class Wait:
    """A thread's wait. In a stack, `c:read` is in libc, `k:schedule` in the kernel and `vm:eval` in
    Python's interpreter, and `/a.py@main` is a script's."""
    kind: str
    stack: str
    seconds: range = range(60)
    on: str = ""
    threads: int = 1
    share: float = 1


@dataclasses.dataclass
class Process:
    pid: int
    name: str
    cpu: dict = dataclasses.field(default_factory=dict)
    waits: tuple = ()
    more: dict = dataclasses.field(default_factory=dict)


def attributes(**values):
    return " ".join(f"{key}={quoteattr(str(value))}"
                    for key, value in values.items() if value != "")


def script_symbol(number, frame):
    file, name = frame.split("@")
    place = attributes(name=name, module="[python]", language="python", file=file, line=1)
    return (
        f'<SymbolData id="s{number}" {place} address="0x0" size="0"><VmaOffsetTickList>'
        f'<VmaOffsetTick id="t{number}" offset="0" line="2"/></VmaOffsetTickList>'
        f'<CallSiteList><CallSite id="c{number}" offset="0" line="2"/></CallSiteList></SymbolData>'
    )


def symbol(number, frame):
    if "@" in frame:
        return script_symbol(number, frame)
    prefix, colon, name = frame.partition(":")
    module, name = (MODULES[prefix], name) if colon and prefix in MODULES else ("/bin/app", frame)
    source = {"file": "/src/app.c", "line": 10 * number + 1} if module == "/bin/app" else {}
    line = f'line="{10 * number + 2}"' if source else ""
    source["runtime"] = "python" if prefix == "vm" else ""
    return (
        f'<SymbolData id="s{number}" {attributes(name=name, module=module, **source)}'
        f' address="{number * 16:#x}" size="16"><VmaOffsetTickList>'
        f'<VmaOffsetTick id="t{number}" offset="0"/></VmaOffsetTickList>'
        f'<CallSiteList><CallSite id="c{number}" offset="9" {line}/></CallSiteList></SymbolData>'
    )


def threads_of(process, numbers, hertz):
    def frames(stack):
        return " c".join(str(numbers[name]) for name in reversed(stack.split(";")))

    stacks = "".join(
        f'<Stack frames="t{frames(stack)}"><Count event="0" samples="{n}" weight="{n * 10**6}"'
        f' at="{" ".join(["1"] * n)}"/></Stack>' for stack, n in process.cpu.items())
    threads = [f"<StackList>{stacks}</StackList>"] if stacks else []
    for wait in process.waits if hertz else ():
        at = [second for second in wait.seconds for _ in range(round(hertz * wait.share))]
        rest = attributes(kind=wait.kind, on=wait.on, samples=len(at), at=" ".join(map(str, at)),
                          weight=len(at) * SECOND_NS // hertz)
        body = f'<WaitList><Wait frames="c{frames(wait.stack)}" {rest}/></WaitList>'
        threads += [body] * wait.threads
    return "".join(f'<Thread tid="{process.pid * 1000 + i}" name="thread">{body}</Thread>'
                   for i, body in enumerate(threads))


def write(folder, processes, minute=0, hertz=1, runtimes=""):
    """One minute. With `hertz` at 0 it lacks the waits, and the processes that only waited."""
    start, end = (START + datetime.timedelta(minutes=minute + i) for i in (0, 1))
    span = f'start="{start:%FT%T}Z" end="{end:%FT%T}Z"'
    processes = [process for process in processes if hertz or process.cpu]
    stacks = [stack for process in processes for stack in process.cpu]
    stacks += [wait.stack for process in processes for wait in process.waits if hertz]
    names = dict.fromkeys(name for stack in stacks for name in stack.split(";"))
    numbers = {name: i for i, name in enumerate(names)}
    body = "".join(
        f"<Process {attributes(source=0, pid=process.pid, name=process.name, **process.more)}>"
        f"{threads_of(process, numbers, hertz)}</Process>" for process in processes)
    samples = sum(sum(process.cpu.values()) for process in processes)
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{start:%Y%m%dT%H%M%SZ}-{end:%Y%m%dT%H%M%SZ}-web1-{minute}.xml"
    path.write_text(
        f'<Profile version="1.1" {span}><SampleInfo>'
        f'<Source id="0" host="web1" {span}'
        f' {attributes(waitingFrequency=hertz or "", runtimes=runtimes)}/>'
        '<Event id="0" name="cpu-clock" unit="nanoseconds"><Cpu id="1" source="0" pmc="0"'
        f' samples="{samples}" lost="0" throttled="0"/></Event></SampleInfo><SymbolDataList>'
        f'{"".join(symbol(i, name) for name, i in numbers.items())}</SymbolDataList>'
        f"<ProcessList>{body}</ProcessList></Profile>"
    )
    return path
