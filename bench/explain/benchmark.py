#!/usr/bin/python3
"""Stages incidents and quiet spans on real programs, and scores `perfsnap explain` on them."""

import argparse
import concurrent.futures
import importlib
import os
import pathlib
import sys
import time

from staging import SPAN_S, WARM_UP_S, Case

HERE = pathlib.Path(__file__).resolve().parent

# The clients and the daemons are outside the slices, and must keep up on a busy machine too.
NICENESS = -15


def all_cases() -> dict[str, Case]:
    return {case.name: case for path in sorted(HERE.glob("*_cases.py"))
            for case in vars(importlib.import_module(path.stem)).values() if isinstance(case, Case)}


def record_all(cases: list[Case], runs: pathlib.Path, jobs: int) -> bool:
    from recording import record

    def attempt(case: Case) -> bool:
        try:
            record(case, runs)
        except (OSError, RuntimeError) as error:
            print(f"{case.name}: {error}", file=sys.stderr)
            return False
        print(f"{case.name}: recorded", file=sys.stderr)
        return True

    os.nice(NICENESS)
    with concurrent.futures.ThreadPoolExecutor(jobs) as threads:
        attempts: list[concurrent.futures.Future[bool]] = []
        for case in cases:
            # Cases that start apart seldom want the CPUs in the same seconds.
            if 0 < len(attempts) < jobs:
                time.sleep((WARM_UP_S + SPAN_S) / jobs)
            attempts.append(threads.submit(attempt, case))
    return all(each.result() for each in attempts)


def main() -> None:
    # The daemon and the tables are those of bench/cost.
    sys.path.append(str(HERE.parent / "cost"))
    from scoring import score_all
    cases = all_cases()

    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="cases:\n" + "".join(f"  {name:22}{case.about}\n" for name, case in cases.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("step", choices=["record", "score"])
    parser.add_argument("runs", type=pathlib.Path, metavar="FOLDER", help="holds the recordings")
    parser.add_argument("names", nargs="*", metavar="CASE", help="or a half; all by default")
    parser.add_argument("-j", "--jobs", type=int, default=4, help="cases recorded side by side")
    arguments = parser.parse_intermixed_args()
    names = arguments.names or list(cases)
    if unknown := set(names) - set(cases) - {case.half for case in cases.values()}:
        parser.error(f"no case or half is called {unknown.pop()}; --help lists the cases")
    chosen = [case for name in names for case in cases.values() if name in (case.name, case.half)]

    if arguments.step == "score":
        print(score_all([arguments.runs.resolve() / case.name for case in chosen]), end="")
    elif os.geteuid() != 0:
        sys.exit("it makes cgroups and samples the whole machine, so run it as root")
    elif not record_all(chosen, arguments.runs, arguments.jobs):
        sys.exit(1)


if __name__ == "__main__":
    main()
