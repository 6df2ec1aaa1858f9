"""Compares the symbolizer with llvm-symbolizer and eu-addr2line, at seeded random addresses.

    PYTHONPATH=test/system python3 test/system/names/crosscheck.py [-n ADDRESSES] [FILE...]

It prints how many addresses fall under each kind of difference, and fails if any is unexplained.
"""

import argparse
import bisect
import collections
import json
import os
import pathlib
import random
import re
import shutil
import sys
import tempfile

import harness

NAME_ADDRESSES = harness.BUILD / "test/symbolizer/name-addresses"
PROGRAMS = pathlib.Path(__file__).parent / "programs"
ENVIRONMENT = {**os.environ, "DEBUGINFOD_URLS": ""}
UNEXPLAINED = "UNEXPLAINED"

Frame = collections.namedtuple("Frame", "name file line")
Ours = collections.namedtuple("Ours", "start linkage_name name frames")
Theirs = collections.namedtuple("Theirs", "frames plain_names readable_names")


def output_of(*words, lines=(), status=0):
    text = "".join(f"{line}\n" for line in lines)
    return harness.run(*words, input=text, env=ENVIRONMENT, timeout=None, status=status).stdout


def build_inputs(folder):
    """The files to compare on: some of Debian's, and a Rust and a Go program."""
    harness.run("rustc", "-O", "-g", "-o", folder / "rust", PROGRAMS / "shapes.rs")
    go = {**os.environ, "GOCACHE": str(folder / "cache"), "CGO_ENABLED": "0"}
    harness.run("go", "build", "-o", folder / "go", PROGRAMS / "spin.go", env=go)
    libraries = [output_of("g++", f"-print-file-name={name}").strip()
                 for name in ("libc.so.6", "libstdc++.so.6")]
    node = shutil.which("node")
    libraries += re.findall(r"=> (\S*libnode\S*)", output_of("ldd", node))
    paths = [*libraries, node, "/usr/bin/python3", folder / "rust", folder / "go"]
    return [pathlib.Path(path).resolve() for path in paths]


def random_addresses(path, count):
    text = re.search(r" \.text +\w+ +(\w+) \w+ (\w+)", output_of("readelf", "-SW", path))
    start, size = int(text[1], 16), int(text[2], 16)
    seeded = random.Random(1)
    return [start + seeded.randrange(size) for _ in range(count)]


def make_frame(name, file, line):
    return Frame(name, os.path.normpath(file) if int(line) else "", int(line))


def ask_ours(path, addresses):
    for block in output_of(NAME_ADDRESSES, path, lines=map(hex, addresses)).split("\n\n")[:-1]:
        (start, *names), *frames = (line.split("\t") for line in block.split("\n"))
        yield Ours(int(start, 16), *names, [make_frame(*frame) for frame in frames])


def ask_llvm(path, addresses):
    def ask(functions):
        words = ["--output-style=JSON", "--no-demangle", f"--functions={functions}", "-e", path]
        lines = output_of("llvm-symbolizer", *words, lines=map(hex, addresses)).splitlines()
        return [[make_frame(frame["FunctionName"], frame["FileName"], frame["Line"])
                 for frame in json.loads(line)["Symbol"]] for line in lines]

    linkage, short = ask("linkage"), ask("short")
    names = sorted({frame.name for frames in linkage for frame in frames})
    readable = dict(zip(names, output_of("c++filt", "--no-verbose", lines=names).split("\n")))
    for frames, plain in zip(linkage, short):
        yield Theirs(frames, [frame.name for frame in plain],
                     [readable[frame.name] for frame in frames])


def system_debug_file(path):
    found = re.search(r"Build ID: (\w\w)(\w+)", output_of("readelf", "-n", path))
    return f"/usr/lib/debug/.build-id/{found[1]}/{found[2]}.debug" if found else "/dev/null"


class Symbols:
    """The functions that readelf lists, in the file and its debug file."""

    def __init__(self, path):
        self.at = collections.defaultdict(dict)
        pattern = r"^ *\d+: (\w+) +(\w+) (?:FUNC|IFUNC|NOTYPE) +\w+ +\w+ +\d+ ([^@\n]+)"
        listing = "".join(output_of("readelf", "-sW", file, status=None)
                          for file in (path, system_debug_file(path)))
        for address, size, name in re.findall(pattern, listing, re.MULTILINE):
            self.at[int(address, 16)][name] = int(size, 0)
        self.starts = sorted(self.at)

    def before(self, address):
        return self.at[self.starts[bisect.bisect_right(self.starts, address) - 1]]

    def covers(self, address):
        start = self.starts[bisect.bisect_right(self.starts, address) - 1]
        return 0 <= address - start < max(self.at[start].values())


def compare_functions(address, ours, theirs, symbols):
    name = theirs.frames[-1].name.split("@")[0]
    here = symbols.at.get(ours.start, {})
    if ours.linkage_name == name:
        return None
    if not ours.linkage_name and not symbols.covers(address):
        return "function: no symbol covers the address, and llvm names the one before"
    if ours.linkage_name in here and name in here:
        return "function: another name for the same address"
    if ours.linkage_name in here and name in (alias.split(".")[0] for alias in here):
        return "function: we keep the suffix of a clone (.isra, .part, .cold)"
    if ours.linkage_name in here and not name:
        return "function: llvm does not read the debug file's symbol table"
    if ours.linkage_name in here and symbols.before(address).get(name) == 0:
        return "function: llvm names a label inside it"
    if name in here and as_go_prints(name) == as_go_prints(ours.linkage_name):
        return "function: Go's own table has no .abi0 and no type arguments"
    return UNEXPLAINED


def as_go_prints(name):
    return re.sub(r"\.abi0$|\[.*\]", "", name).replace("·", ".")


def is_doubled(ours, theirs):
    """`malloc/malloc/arena.c` for `malloc/arena.c`."""
    return theirs.endswith("/" + ours) and ours.startswith(theirs[:-len(ours)])


def compare_lines(path, address, ours, theirs):
    pairs = list(zip(ours.frames, theirs.frames))
    agree = [a.line == b.line and (a.file == b.file or is_doubled(a.file, b.file))
             for a, b in pairs]
    if len(ours.frames) == len(theirs.frames) and all(agree):
        names = zip(ours.frames[:-1], theirs.readable_names, theirs.plain_names)
        if not all(frame.name in options for frame, *options in names):
            return UNEXPLAINED
        if any(a.file != b.file for a, b in pairs):
            return "file: llvm 14 puts a unit's relative folder in twice"
        return None
    if ours.frames[-1].file == "<autogenerated>" and ours.frames[0][1:] == theirs.frames[0][1:]:
        return "line: Go's DWARF leaves out what is inlined into a generated wrapper"
    if ours.name == "[unknown]":
        return "line: padding between functions, to which llvm gives the line before"
    second = output_of("eu-addr2line", "-i", "-e", path, hex(address), status=None).splitlines()
    if [(os.path.basename(frame.file), frame.line) for frame in ours.frames] == [
            (os.path.basename(line.split(":")[0]), int(line.split(":")[1])) for line in second]:
        return "line: eu-addr2line agrees with us, and not with llvm"
    return UNEXPLAINED


def compare(path, count):
    """The addresses of each kind of difference. Those without any are under `same`."""
    addresses = random_addresses(path, count)
    symbols = Symbols(path)
    kinds = collections.defaultdict(list)
    for address, ours, theirs in zip(addresses, ask_ours(path, addresses),
                                     ask_llvm(path, addresses), strict=True):
        found = {compare_functions(address, ours, theirs, symbols),
                 compare_lines(path, address, ours, theirs)} - {None}
        if not found:
            found = {"same" if ours.linkage_name else "same: neither has a name"}
        for kind in found:
            kinds[kind].append((hex(address), ours, theirs.frames))
    return kinds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-n", type=int, default=5000, help="addresses in each file")
    parser.add_argument("files", nargs="*")
    options = parser.parse_args()
    unexplained = []
    with tempfile.TemporaryDirectory() as folder:
        for path in options.files or build_inputs(pathlib.Path(folder)):
            kinds = compare(path, options.n)
            print(path)
            for kind, cases in sorted(kinds.items(), key=lambda item: -len(item[1])):
                print(f"{len(cases):8}  {kind}")
            for case in kinds[UNEXPLAINED][:5]:
                print(*case, sep="\n    ")
            unexplained += kinds[UNEXPLAINED]
    return bool(unexplained)


if __name__ == "__main__":
    sys.exit(main())
