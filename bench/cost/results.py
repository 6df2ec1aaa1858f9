"""The tables that the benchmark prints."""

import dataclasses
import pathlib
from typing import Sequence


@dataclasses.dataclass
class Results:
    work: pathlib.Path
    release: pathlib.Path | None = None  # a build to compare with
    minutes: int = 2  # how long the always-on cases measure
    budget_checks: list[tuple[str, int | None]] = dataclasses.field(default_factory=list)
    targets: list[list[str]] = dataclasses.field(default_factory=list)
    details: dict[tuple[str, ...], list[Sequence[str]]] = dataclasses.field(default_factory=dict)

    def judge(self, case: str, target: str, measured: str, met: bool, release: str = "") -> None:
        beside = [release] if self.release else []
        self.targets.append([case, target, *beside, measured, "met" if met else "**missed**"])

    def at_most(self, case: str, what: str, limit: float, value: float,
                release: float | None = None) -> None:
        """`what` has a {} for the number."""
        def show(number: float) -> str:
            return what.format(f"{number:.0f}" if number >= 100 else f"{number:.3g}")

        self.judge(case, what.format(f"{limit:g}"), show(value), value <= limit,
                   "" if release is None else show(release))

    def judge_budget(self) -> bool:
        """Whether every daemon that was asked said that its budget never engaged."""
        faults = [f"{case}: {'not reported' if times is None else f'{times} times'}"
                  for case, times in self.budget_checks if times != 0]
        if self.budget_checks:
            measured = "; ".join(faults) or f"in none of {len(self.budget_checks)} runs"
            self.judge("`CpuBudget=`", "never engaged", measured, not faults)
        return not faults

    def detail(self, row: dict[str, str]) -> None:
        """Rows with the same headings form one table."""
        self.details.setdefault(tuple(row), []).append(list(row.values()))

    def markdown(self) -> str:
        beside = ["The release"] if self.release else []
        tables = [table(["Case", "Target", *beside, "Measured", "Result"], self.targets)]
        return "\n".join(tables + [table(*detail) for detail in self.details.items()])


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [headings, ["---"] * len(headings), *rows])
