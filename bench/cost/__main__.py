"""Measures what perfsnap costs, beside perf, and prints the tables of docs/performance.md."""

import argparse
import os
import pathlib
import shutil
import sys
import tempfile
import time
import traceback

import always_on
import copies
import live
import replayed
import resources
import slowdown
import stacks
import waiting
from loads import POSTGRESQL
from profilers import BUILD
from results import Results

USUAL_CASES = [always_on.busy, always_on.mixed, replayed.cpus_64, live.cold_fp, live.cold_dwarf,
               copies.copies, slowdown.slowdown]
CASES = {
    case.__name__.replace("_", "-"): case
    for case in [
        *USUAL_CASES,
        *(live.warm, live.idle),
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
    "slowdown": {"linux-perf": "perf"},
    "mixed": {"default-jdk-headless": "javac", "nodejs": "node", "php-cli": "php", "git": "git",
              "ripgrep": "/usr/bin/rg", "postgresql-15": f"{POSTGRESQL}/pgbench"},
    "roots": {"nodejs": "node", "ripgrep": "/usr/bin/rg", **HARD_PROGRAM_NEEDS},
    "callers": {"elfutils": "eu-stack", **HARD_PROGRAM_NEEDS},
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python3 bench/cost",
        description=__doc__,
        epilog="cases:\n" + "".join(f"  {name:14}{case.__doc__}\n" for name, case in CASES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", default=list(CASES)[:len(USUAL_CASES)],
                        help=f"the first {len(USUAL_CASES)} by default")
    parser.add_argument("--release", type=pathlib.Path, metavar="BUILD",
                        help="a build of commit 419bf40, to measure in the same run")
    parser.add_argument("--minutes", type=int, default=Results.minutes, choices=range(1, 61),
                        metavar="N", help="how long busy and mixed measure (default: %(default)s)")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"no case is called {unknown.pop()}; there are {', '.join(CASES)}")
    return arguments


def check_needs(names: list[str], release: pathlib.Path | None) -> None:
    if os.geteuid() != 0:
        sys.exit("it samples the whole machine, so run it as root")
    for build in filter(None, [BUILD, release]):
        if not all((build / program).exists() for program in ("perfsnapd", "bench/cost/replay")):
            sys.exit(f"perfsnapd and bench/cost/replay must be built in {build}; "
                     "docs/performance.md says how")
    needs = {package: path for name in names for package, path in NEEDS.get(name, {}).items()}
    if missing := [package for package, path in needs.items() if not shutil.which(path)]:
        sys.exit(f"programs are missing; run `sudo apt install {' '.join(missing)}`")


def run(name: str, results: Results) -> bool:
    """A case that fails does not cost the figures of the others."""
    print(f"{name}: {CASES[name].__doc__}", file=sys.stderr)
    start = time.monotonic()
    try:
        CASES[name](results)
    except (Exception, SystemExit):
        traceback.print_exc()
        results.judge(name, "it can be measured", "it failed", False)
        return False
    print(f"{name}: took {time.monotonic() - start:.0f} s", file=sys.stderr)
    return True


def main() -> None:
    arguments = parse_arguments()
    release = arguments.release and arguments.release.resolve()
    check_needs(arguments.cases, release)
    start = time.monotonic()
    # /var/tmp is a disk, where /tmp may be memory, and perf writes over a gigabyte.
    with tempfile.TemporaryDirectory(prefix="perfsnap-", dir="/var/tmp") as work:
        results = Results(pathlib.Path(work), release, arguments.minutes)
        try:
            successes = [run(name, results) for name in arguments.cases]
        finally:
            is_valid = results.judge_budget()
            print(results.markdown(), end="")
    print(f"in all: {(time.monotonic() - start) / 60:.1f} minutes", file=sys.stderr)
    sys.exit(0 if is_valid and all(successes) else 1)


if __name__ == "__main__":
    main()
