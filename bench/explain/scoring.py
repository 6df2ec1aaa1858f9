"""Runs `perfsnap explain` on kept recordings, and holds its first finding against the truth."""

import dataclasses
import datetime
import json
import pathlib
import re
import shlex
import subprocess
import sys
from typing import Any

from profilers import BUILD
from results import table
from staging import Truth

Finding = dict[str, Any]


@dataclasses.dataclass
class Score:
    name: str
    half: str
    is_quiet: bool
    findings: list[Finding]
    faults: list[str]
    failed_commands: int


def perfsnap(words: list[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run([str(BUILD / "perfsnap"), *words], capture_output=True, text=True)


def runs_well(command: str) -> bool:
    program, *words = shlex.split(command)
    result = perfsnap(words)
    return program == "perfsnap" and result.returncode == 0 and bool(result.stdout)


def mismatches(finding: Finding, truth: Truth, slice_path: str, zero: float) -> list[str]:
    """A finding may leave out the program or the cgroup, but nothing else that the truth has."""
    start, end = (datetime.datetime.fromisoformat(finding[key]).timestamp() - zero
                  for key in ("start", "end"))
    faults = [] if start < truth.end and truth.start < end else [f"at {start:.0f} to {end:.0f} s"]

    owners = {"cgroup": re.escape(f"{slice_path}/{truth.cgroup}"), "program": truth.program}
    named = {key: pattern for key, pattern in owners.items() if pattern and finding.get(key)}
    wanted = {"kind": truth.kind, **(named or owners), "function": truth.function,
              "parent": truth.parent, "wait": truth.wait, "on": truth.on}
    faults += [f"{key} is {finding.get(key) or 'missing'}" for key, pattern in wanted.items()
               if pattern and not re.fullmatch(pattern, finding.get(key) or "")]
    return faults + [f"does not say {pattern}" for pattern in truth.says
                     if not re.search(pattern, finding["summary"])]


def score(folder: pathlib.Path) -> Score:
    facts = json.loads((folder / "truth.json").read_text())
    snapshots = sorted(map(str, folder.glob("*.xml.gz")))
    # The slice stands for the machine. The rest is other cases, and whatever else ran.
    result = perfsnap(["explain", "--json", "--cgroup", facts["slice"], *snapshots])
    findings = json.loads(result.stdout)["findings"] if result.returncode == 0 else []

    if result.returncode != 0:
        faults = [f"explain failed: {' '.join(result.stderr.split())}"]
    elif not facts["truth"]:
        faults = [finding["summary"] for finding in findings[:1]]
    elif not findings:
        faults = ["no finding"]
    else:
        faults = mismatches(findings[0], Truth(**facts["truth"]), facts["slice"], facts["zero"])
    return Score(folder.name, facts["half"], not facts["truth"], findings, faults,
                 sum(not runs_well(finding["command"]) for finding in findings))


def totals(half: str, scores: list[Score]) -> list[str]:
    incidents = [each for each in scores if not each.is_quiet]
    quiet = [each for each in scores if each.is_quiet]
    return [half,
            f"{sum(not each.faults for each in incidents)} of {len(incidents)}",
            f"{sum(len(each.findings) > 1 for each in incidents)} of {len(incidents)}",
            f"{sum(bool(each.faults) for each in quiet)} of {len(quiet)}",
            f"{sum(each.failed_commands for each in scores)} of "
            f"{sum(len(each.findings) for each in scores)}"]


def score_all(folders: list[pathlib.Path]) -> str:
    """Returns a table of the cases, and one of the halves."""
    if missing := [each for each in folders if not (each / "truth.json").exists()]:
        print(f"not recorded: {', '.join(each.name for each in missing)}", file=sys.stderr)
    scores = [score(each) for each in folders if each not in missing]
    cases = [[each.name, each.half, str(len(each.findings)),
              f"**wrong**: {'; '.join(each.faults)}" if each.faults else "right",
              str(each.failed_commands or "")] for each in scores]
    halves = [totals(half, [each for each in scores if each.half == half])
              for half in dict.fromkeys(each.half for each in scores)]
    return "\n".join([
        table(["Case", "Half", "Findings", "Result", "Commands that fail"], cases),
        table(["Half", "The first finding is the cause", "Incidents with further findings",
               "Quiet spans with a finding", "Commands that fail"], halves)])
