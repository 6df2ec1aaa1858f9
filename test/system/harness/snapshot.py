"""Reads snapshots with none of perfsnap's own code."""

import collections
import datetime
import gzip
import pathlib
import xml.etree.ElementTree as ElementTree

from .commands import SCHEMA, perfsnap, run

# `symbol` is the SymbolData element, and `location` the VmaOffsetTick or CallSite.
Frame = collections.namedtuple("Frame", "name module symbol location")
Stack = collections.namedtuple("Stack", "process thread frames truncated samples weight")
Wait = collections.namedtuple("Wait", "process thread kind on frames truncated seconds")


def sequence_of(path):
    return int(path.name.rsplit("-", 1)[1].split(".")[0])


def snapshots_in(folder):
    return [Snapshot(path) for path in sorted(folder.glob("*.xml.gz"), key=sequence_of)]


class Snapshot:
    """A snapshot that has passed the schema and `perfsnap validate`."""

    def __init__(self, path):
        self.path = pathlib.Path(path)
        run("xmllint", "--noout", "--stream", "--schema", SCHEMA, path)
        perfsnap("validate", path)
        with (gzip.open if self.path.suffix == ".gz" else open)(path, "rb") as file:
            self.root = ElementTree.parse(file).getroot()
        self.frames = {
            location.get("id"): Frame(symbol.get("name"), symbol.get("module"), symbol, location)
            for symbol in self.root.iter("SymbolData")
            for location in [*symbol.iter("VmaOffsetTick"), *symbol.iter("CallSite")]
        }

    @property
    def span(self):
        return [datetime.datetime.fromisoformat(self.root.get(edge)) for edge in ("start", "end")]

    def total(self, attribute="samples"):
        """The sum of `samples`, `lost` or `throttled` over all events and CPUs."""
        return sum(int(cpu.get(attribute)) for cpu in self.root.iter("Cpu"))

    def processes(self, **wanted):
        """
        The Process elements whose attributes have the values given.

        A name may be another test's too, and a pid covers what ran in it before its exec.
        """
        return [
            process
            for process in self.root.iter("Process")
            if all(process.get(key) == str(value) for key, value in wanted.items())
        ]

    def stacks(self, event=0, **wanted):
        return [
            Stack(
                process,
                thread,
                [self.frames[frame] for frame in stack.get("frames").split()],
                stack.get("truncated") == "true",
                int(count.get("samples")),
                int(count.get("weight")),
            )
            for process in self.processes(**wanted)
            for thread in process.iter("Thread")
            for stack in thread.iter("Stack")
            for count in stack.iter("Count")
            if count.get("event") == str(event)
        ]

    def waits(self, **wanted):
        return [
            Wait(
                process,
                thread,
                wait.get("kind"),
                wait.get("on", ""),
                [self.frames[frame] for frame in wait.get("frames").split()],
                wait.get("truncated") == "true",
                int(wait.get("weight")) / 1e9,
            )
            for process in self.processes(**wanted)
            for thread in process.iter("Thread")
            for wait in thread.iter("Wait")
        ]

    def own_samples(self, **wanted):
        """Samples by the name of the function that they fell in."""
        samples = collections.Counter()
        for stack in self.stacks(**wanted):
            samples[stack.frames[0].name] += stack.samples
        return samples
