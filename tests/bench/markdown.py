"""The results as tables in the shape of docs/performance.md, to be copied there."""

import itertools
from dataclasses import dataclass, field

Row = dict[str, str]

TITLES = {
    "stackfold": "Stackfold",
    "stackfold-no-bpf": "Stackfold without BPF",
    "perf-fp": "perf, frame pointers",
    "perf-dwarf": "perf, DWARF",
    "bpftrace": "bpftrace",
    "otel": "OpenTelemetry",
    "empty BPF program": "An empty BPF program",
    "dotnet": ".NET",
    "php": "PHP",
    "php-jit": "PHP with JIT",
}


def title(name: str) -> str:
    """Of a profiler or a workload."""
    return TITLES.get(name) or name.replace("-", " ").capitalize()


def rounded(value: float) -> str:
    """To two significant digits, but with all those before the point."""
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


def share(percent: float) -> str:
    """Rounded down, so that it never claims a target that it misses."""
    return f"{int(round(percent * 10, 6)) / 10:g}%"


def megabytes(value: float) -> str:
    return f"{rounded(value)} MB"


def stack_cells(figures: dict[str, float]) -> Row:
    return {"Whole stacks": share(figures["whole %"]), "Named frames": share(figures["named %"])}


def line(cells: list[str]) -> str:
    return "|" + "".join(f" {cell} |" if cell else " |" for cell in cells)


def table(rows: list[Row]) -> str:
    """A first cell that repeats the one above it is left empty."""
    columns = list(dict.fromkeys(itertools.chain(*rows)))
    lines = [line(columns), "|" + "---|" * len(columns)]
    above = None
    for row in rows:
        first, *others = (row.get(column, "") for column in columns)
        lines.append(line(["" if first == above else first, *others]))
        above = first
    return "\n".join(lines)


@dataclass
class Page:
    tables: dict[str, list[Row]] = field(default_factory=dict)

    def add(self, heading: str, row: Row) -> None:
        self.tables.setdefault(heading, []).append(row)

    def text(self, missed: list[str]) -> str:
        parts = [f"## {heading}\n\n{table(rows)}" for heading, rows in self.tables.items()]
        if missed:
            parts.append("## Missed targets\n\n" + "\n".join(f"- {miss}" for miss in missed))
        return "\n\n".join(parts) + "\n"
