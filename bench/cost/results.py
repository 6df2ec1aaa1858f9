"""The tables that the benchmark prints."""

import dataclasses
import pathlib
from typing import Sequence


@dataclasses.dataclass
class Results:
    work: pathlib.Path
    targets: list[list[str]] = dataclasses.field(default_factory=list)
    details: dict[tuple[str, ...], list[Sequence[str]]] = dataclasses.field(default_factory=dict)

    def judge(self, case: str, target: str, measured: str, met: bool) -> None:
        self.targets.append([case, target, measured, "met" if met else "**missed**"])

    def at_most(self, case: str, what: str, limit: float, value: float) -> None:
        """`what` has a {} for the number."""
        shown = f"{value:.0f}" if value >= 100 else f"{value:.3g}"
        self.judge(case, what.format(f"{limit:g}"), what.format(shown), value <= limit)

    def detail(self, row: dict[str, str]) -> None:
        """Rows with the same headings form one table."""
        self.details.setdefault(tuple(row), []).append(list(row.values()))

    def markdown(self) -> str:
        tables = [table(["Case", "Target", "Measured", "Result"], self.targets)]
        return "\n".join(tables + [table(*detail) for detail in self.details.items()])


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [headings, ["---"] * len(headings), *rows])
