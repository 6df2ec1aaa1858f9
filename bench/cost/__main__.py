"""Measures what perfsnap costs, beside perf, and prints the tables of docs/performance.md."""

import argparse
import os
import pathlib
import shutil
import sys
import tempfile

import live
import replayed
import resources
import stacks
import waiting
from loads import POSTGRESQL
from profilers import BUILD
from results import Results

CASES = {
    case.__name__.replace("_", "-"): case
    for case in [
        *(live.cold_fp, live.cold_dwarf, live.warm, live.busy, live.idle),
        *(waiting.waits, waiting.waits_many, waiting.waits_busy),
        *(stacks.roots, stacks.callers),
        *(replayed.scale, replayed.wide),
        *(resources.cgroups_50, resources.cgroups_2000),
    ]
}

# The programs that a case needs beyond the build's, by their Debian packages.
HARD_PROGRAM_NEEDS = {"chromium": "chromium", "golang-go": "go", "musl-tools": "musl-gcc",
                      "postgresql-15": f"{POSTGRESQL}/pgbench"}
NEEDS = {
    "cold-fp": {"linux-perf": "perf"},
    "cold-dwarf": {"linux-perf": "perf"},
    "roots": {"nodejs": "node", "ripgrep": "/usr/bin/rg", **HARD_PROGRAM_NEEDS},
    "callers": {"elfutils": "eu-stack", **HARD_PROGRAM_NEEDS},
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python3 bench/cost",
        description=__doc__,
        epilog="cases:\n" + "".join(f"  {name:14}{case.__doc__}\n" for name, case in CASES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help="all of them by default")
    names = parser.parse_args().cases or list(CASES)
    if unknown := set(names) - set(CASES):
        parser.error(f"no case is called {unknown.pop()}; there are {', '.join(CASES)}")
    if os.geteuid() != 0:
        sys.exit("it samples the whole machine, so run it as root")
    if not (BUILD / "bench/cost/drain").exists():
        sys.exit(f"nothing is built in {BUILD}; run `meson setup build && ninja -C build`")
    needs = {package: path for name in names for package, path in NEEDS.get(name, {}).items()}
    if missing := [package for package, path in needs.items() if not shutil.which(path)]:
        sys.exit(f"programs are missing; run `sudo apt install {' '.join(missing)}`")

    # /var/tmp is a disk, where /tmp may be memory, and perf writes over a gigabyte.
    with tempfile.TemporaryDirectory(prefix="perfsnap-", dir="/var/tmp") as work:
        results = Results(pathlib.Path(work))
        for name in names:
            print(f"{name}: {CASES[name].__doc__}", file=sys.stderr)
            CASES[name](results)
    print(results.markdown(), end="")


if __name__ == "__main__":
    main()
