"""The kind and the own function of the waits in a real runtime."""

import json
import os
import pathlib
import re
import time

import harness

PYTHON = "/usr/bin/python3"
PROGRAM = pathlib.Path(__file__).resolve().parent / "programs/waiters.py"
KINDS = ("lock", "idle", "other", "network", "child", "sleep")


def test_pythons_waits_are_of_the_kinds_that_their_functions_are_named_for(daemons, spawn):
    named = re.findall(rf"def (({'|'.join(KINDS)})_\w+)", PROGRAM.read_text())
    expected = {**dict(named), "_worker": "idle"}
    daemon = daemons("--waiting-frequency", 50, "--include", f"program:{os.path.realpath(PYTHON)}")
    child = spawn(PYTHON, PROGRAM)
    words = [word for kind in KINDS for word in ("--wait", kind)]
    for attempt in range(1, 25):
        time.sleep(0.1 * attempt)
        daemon.snapshot()
        report = harness.perfsnap("report", "--json", "--pid", child.pid, *words,
                                  daemon.snapshot_paths()[-1], status=None)
        rows = json.loads(report.stdout or "{}").get("rows", ())
        found = {row["name"]: row["wait"] for row in rows if row["name"] in expected}
        if found == expected:
            break
    assert found == expected
