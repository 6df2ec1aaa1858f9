#!/usr/bin/python3
"""Stages the incident of docs/walkthrough.md, for a daemon that is already running."""

import argparse
import contextlib
import os
import pathlib
import sys

import services
from benchmark import NICENESS
from slices import Slice
from staging import Stage

EXPORTS_START_S = 150
EXPORTS_END_S = 185
END_S = 240
QUOTA_CORES = 1


def play(folder: pathlib.Path) -> None:
    with contextlib.ExitStack() as stack:
        cgroups = Slice("web.slice")
        stack.callback(cgroups.remove)
        stage = stack.enter_context(contextlib.closing(Stage(folder, cgroups, "walkthrough")))
        shop = services.django(stage)
        cgroups.limit_cpu("shop.service", QUOTA_CORES)
        services.node(stage)
        services.redis(stage)
        services.cron(stage)
        stage.traffic(shop.get("/export"), 20, clients=2, start=EXPORTS_START_S, end=EXPORTS_END_S)
        stage.play()
        stage.wait_until(END_S)
        stage.check()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path, metavar="FOLDER",
                        help="is made for the servers' files, and is left for `annotate` to read")
    folder = parser.parse_args().folder.resolve()
    if os.geteuid() != 0:
        sys.exit("it makes cgroups, so run it as root")
    os.nice(NICENESS)
    try:
        folder.mkdir(parents=True)
        play(folder)
    except (OSError, RuntimeError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
