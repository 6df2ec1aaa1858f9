"""Reads pprof files with Go's own tool."""

import collections
import functools
import re
import tempfile

import harness

Sample = collections.namedtuple("Sample", "values frames labels")
Line = collections.namedtuple("Line", "name file line")


@functools.cache
def tool():
    """Newer versions of Go build it on demand, which is slow."""
    return harness.run("go", "tool", "-n", "pprof").stdout.strip()


def run(*words):
    result = harness.run(tool(), *words)
    assert result.stderr == ""
    return result.stdout


class Profile:
    """A sample's `values` go by type, and its `frames` are outermost first."""

    def __init__(self, data):
        with tempfile.NamedTemporaryFile() as file:
            file.write(data)
            file.flush()
            text = run("-raw", file.name)
        self.heading, samples, locations, self.mappings = re.split(
            r"^(?:Samples:|Locations|Mappings)\n", text, flags=re.M)
        types, *lines = samples.splitlines()
        self.types = types.replace("[dflt]", "").split()
        lines_by_id = self.read_locations(locations)
        self.samples = []
        for line in lines:
            if found := re.fullmatch(r"([\d ]+): ([\d ]+)", line):
                values = dict(zip(self.types, map(int, found[1].split())))
                frames = [frame for id_ in found[2].split() for frame in lines_by_id[id_]]
                self.samples.append(Sample(values, frames[::-1], {}))
            else:
                self.samples[-1].labels.update(re.findall(r"(\S+?):\[(.*?)\](?: |$)", line))

    @staticmethod
    def read_locations(text):
        lines_by_id = collections.defaultdict(list)
        id_ = None
        for line in text.split("\n")[:-1]:
            found = re.fullmatch(r" *(?:(\d+): 0x\w+ M=\d+ )?(.*?) (\S*?):(\d+)(?::0)? s=.*", line)
            id_ = found[1] or id_
            lines_by_id[id_].append(Line(found[2], found[3], int(found[4])))
        return lines_by_id

    def paths(self, kind="samples/count"):
        totals = collections.Counter()
        for sample in self.samples:
            totals[";".join(frame.name for frame in sample.frames)] += sample.values[kind]
        return +totals
