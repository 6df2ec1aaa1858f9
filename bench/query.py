#!/usr/bin/python3
"""Times report and diff over an hour and a day of one-minute snapshots from a busy machine.

It records a few whole minutes at the default rate, while compilers go through perfsnap's sources
and an interpreter through its own library. The day takes these in turn, and in each hour every
program and library has a new build ID, as after a deployment. Reading the hour with libxml2's own
xmllint, and doing nothing with it, is the peer. It needs the right to sample the machine.
"""

import argparse
import dataclasses
import datetime
import gzip
import os
import pathlib
import re
import signal
import struct
import subprocess
import tempfile
import time
import zlib

ROOT = pathlib.Path(__file__).resolve().parents[1]
MIDNIGHT = datetime.datetime(2026, 1, 1, tzinfo=datetime.timezone.utc)
FREQUENCY_HZ = 49

# sh -c LOAD sh ROOT BUILD
LOAD = """
find "$1/src" -name '*.c' | shuf -r |
    xargs -n 1 gcc -O2 -g -w -D_GNU_SOURCE -I"$1/src" -I"$2" -c -o /dev/null 2>/dev/null &
/usr/bin/python3 -c '
import ast, difflib, glob, json, os, random
paths = glob.glob(os.path.dirname(os.__file__) + "/*.py")
while True:
    text = open(random.choice(paths), errors="replace").read()
    tree = ast.parse(text)
    compile(tree, "", "exec")
    json.loads(json.dumps(ast.dump(tree).split()))
    list(difflib.unified_diff(text.splitlines(), ast.unparse(tree).splitlines()))'
"""


@dataclasses.dataclass
class Minute:
    """A snapshot whose body is packed once, so that only its heading is packed for each date."""

    heading: bytes
    body: bytes
    packed_body: bytes

    def write(self, folder: pathlib.Path, number: int) -> None:
        start, end = (MIDNIGHT + datetime.timedelta(minutes=number + i) for i in (0, 1))
        span = f'start="{start:%FT%T}.000Z" end="{end:%FT%T}.000Z"'.encode()
        heading = re.sub(rb'start="[^"]*" end="[^"]*"', span, self.heading)
        packer = zlib.compressobj(wbits=31)
        checksum = zlib.crc32(self.body, zlib.crc32(heading))
        name = f"{start:%Y%m%dT%H%M%SZ}-{end:%Y%m%dT%H%M%SZ}-bench-{number}.xml.gz"
        (folder / name).write_bytes(
            packer.compress(heading)
            + packer.flush(zlib.Z_FULL_FLUSH)
            + self.packed_body
            + struct.pack("<II", checksum, len(heading) + len(self.body))
        )


def record_minutes(build: pathlib.Path, path: pathlib.Path, count: int) -> list[bytes]:
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    flags = f"-a -C {cpus} -F {FREQUENCY_HZ} -d 60s --bytes hot -o".split()
    words = ["taskset", "-c", cpus, "sh", "-c", LOAD, "sh", str(ROOT), str(build)]
    minutes = []
    with subprocess.Popen(words, start_new_session=True) as load:
        try:
            for _ in range(count):
                subprocess.run([build / "perfsnap", "record", *flags, path], check=True)
                minutes.append(gzip.decompress(path.read_bytes()))
                print(f"  {len(minutes[-1]) / 1e6:.1f} MB of XML, "
                      f"{path.stat().st_size / 1e3:.0f} KB packed")
        finally:
            os.killpg(load.pid, signal.SIGKILL)
    return minutes


def redeploy(document: bytes, hour: int) -> Minute:
    heading, mark, rest = document.partition(b"<SymbolDataList>")
    body = mark + re.sub(rb'(="/[^"]*" buildId=")..', rb"\g<1>%02x" % hour, rest)
    packer = zlib.compressobj(wbits=-15)
    return Minute(heading, body, packer.compress(body) + packer.flush())


def write_day(documents: list[bytes], day: pathlib.Path) -> None:
    day.mkdir()
    for hour in range(24):
        minutes = [redeploy(document, hour) for document in documents]
        for minute in range(60):
            minutes[minute % len(minutes)].write(day, 60 * hour + minute)


def measure(title: str, *words: object) -> float:
    """Prints a row, and returns the CPU seconds. GNU time is small, so the peak is not ours."""
    began = time.monotonic()
    result = subprocess.run(
        ["/usr/bin/time", "-f", "%U %S %M", *map(str, words)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        check=True,
    )
    wall = time.monotonic() - began
    user, system, peak_kb = map(float, result.stderr.split()[-3:])
    print(f"{title:34}{wall:8.2f}{user + system:8.2f}{peak_kb / 1024:9.0f}", flush=True)
    return user + system


def compare(perfsnap: pathlib.Path, day: pathlib.Path) -> None:
    hour = ["--since", "2026-01-01T03:00Z", "--until", "2026-01-01T04:00Z"]
    spans = ["2026-01-01T02:00Z..2026-01-01T03:00Z", "2026-01-01T03:00Z..2026-01-01T04:00Z"]
    print(f"{'':34}{'wall s':>8}{'CPU s':>8}{'peak MB':>9}")
    ours = measure("report, an hour (target: 1 s)", perfsnap, "report", *hour, day)
    measure("report, a day (10 s, 200 MB)", perfsnap, "report", day)
    measure("diff, two hours", perfsnap, "diff", "--before", spans[0], "--after", spans[1], day)
    measure("snapshots, a day", perfsnap, "snapshots", day)
    files = sorted(day.iterdir())[:60]
    peer = measure("xmllint --sax, an hour", "xmllint", "--sax", "--noout", *files)
    print(f"report takes {ours / peer:.2f} of the CPU that xmllint takes only to parse the files")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=pathlib.Path, default=ROOT / "build")
    parser.add_argument("--recordings", type=int, default=4, help="distinct minutes (default: 4)")
    parser.add_argument("--keep", type=pathlib.Path, help="a folder that keeps the day for reuse")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        day = arguments.keep or pathlib.Path(scratch, "day")
        if not day.exists():
            path = pathlib.Path(scratch, "minute.xml.gz")
            write_day(record_minutes(arguments.build, path, arguments.recordings), day)
        compare(arguments.build / "perfsnap", day)


if __name__ == "__main__":
    main()
