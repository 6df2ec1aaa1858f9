#!/usr/bin/python3
"""Measures the names and the cost of each language's runtime, beside its own profiler."""

import argparse
import importlib
import os
import pathlib
import sys
import tempfile

HERE = pathlib.Path(__file__).resolve().parent


def main() -> None:
    # The meters and tables are those of bench/cost. Each LANGUAGE_cases.py lists its CASES.
    sys.path.append(str(HERE.parent / "cost"))
    from results import Results
    cases = {case.__name__.replace("_", "-"): case
             for path in sorted(HERE.glob("*_cases.py"))
             for case in importlib.import_module(path.stem).CASES}

    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="cases:\n" + "".join(f"  {name:16}{case.__doc__}\n" for name, case in cases.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help="all of them by default")
    names = parser.parse_args().cases or list(cases)
    if unknown := set(names) - set(cases):
        parser.error(f"no case is called {unknown.pop()}; there are {', '.join(cases)}")
    if os.geteuid() != 0:
        sys.exit("it samples the whole machine, so run it as root")

    with tempfile.TemporaryDirectory(prefix="perfsnap-", dir="/var/tmp") as work:
        results = Results(pathlib.Path(work))
        for name in names:
            print(f"{name}: {cases[name].__doc__}", file=sys.stderr)
            cases[name](results)
    print(results.markdown(), end="")


if __name__ == "__main__":
    main()
