"""Prints figures as medians with their spread, checks targets, and keeps both as JSON.

The rows that a part publishes go into a Markdown file beside that.
"""

import json
import statistics
from pathlib import Path

from bench.markdown import Page, Row

Figures = dict[str, float]
Runs = dict[str, list[Figures]]

DECIMALS = {
    "samples": 0,
    "stacks": 0,
    "lost": 0,
    "dropped %": 1,
    "whole %": 2,
    "named %": 1,
    "own code %": 1,
    "in lang. %": 1,
    "silent %": 1,
    "busy CPUs": 2,
    "paints/s": 2,
    "CPU %": 4,
    "in BPF %": 4,
    "CPU s": 3,
    "in BPF s": 3,
    "held MB": 1,
    "peak MB": 1,
    "written MB": 2,
    "first ms": 0,
    "stolen %": 3,
    "slowdown %": 3,
    "more CPU %": 3,
    "µs a sample": 1,
}


def spread(values: list[float]) -> float:
    return max(values) - min(values)


def print_row(label: str, cells: list[str]) -> None:
    print(f"  {label:<22}" + "".join(f"{cell:>12}" for cell in cells))


class Report:
    def __init__(self, path: Path) -> None:
        self.missed: list[str] = []
        self._path = path
        self._tables: dict[str, Runs] = {}
        self._targets: list[dict[str, object]] = []
        self._page = Page()

    def table(self, title: str, runs: Runs) -> dict[str, Figures]:
        """Returns each row's medians."""
        print(f"\n{title}")
        columns = [c for c in DECIMALS if any(c in row[0] for row in runs.values())]
        print_row("", columns)
        medians = {}
        for label, row in runs.items():
            values = {column: [run[column] for run in row] for column in row[0]}
            medians[label] = {column: statistics.median(each) for column, each in values.items()}
            lines = {label: medians[label]}
            if len(row) > 1:
                lines["  max - min"] = {column: spread(each) for column, each in values.items()}
            for name, line in lines.items():
                print_row(
                    name, [f"{line[c]:.{DECIMALS[c]}f}" if c in line else "-" for c in columns]
                )
        self._tables[title] = runs
        self._save()
        return medians

    def publish(self, heading: str, row: Row) -> None:
        self._page.add(heading, row)
        self._save()

    def at_most(self, what: str, value: float, limit: float) -> None:
        self._check(what, value, f"at most {limit:.5g}", value <= limit)

    def below(self, what: str, value: float, limit: float) -> None:
        self._check(what, value, f"below {limit:.5g}", value < limit)

    def at_least(self, what: str, value: float, limit: float) -> None:
        self._check(what, value, f"at least {limit:.5g}", value >= limit)

    def _check(self, what: str, value: float, target: str, met: bool) -> None:
        line = f"{what}: {value:.5g} (target: {target})"
        print(f"  {'met' if met else 'missed':<7}{line}")
        self.missed += [] if met else [line]
        self._targets.append({"what": what, "value": value, "target": target, "met": met})
        self._save()

    def _save(self) -> None:
        """After every step, so that a run that is cut short leaves what it has."""
        print(end="", flush=True)
        everything = {"tables": self._tables, "targets": self._targets}
        self._path.write_text(json.dumps(everything, indent=1) + "\n")
        if self._page.tables:
            self._path.with_suffix(".md").write_text(self._page.text(self.missed))
