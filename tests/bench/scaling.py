"""The warm daemon's cost at ten times the rate, cgroups, stacks, threads or distinct programs.

Its start-up is left out, which would hide the growth. The load is always one CPU's worth. The rate
is high, so that nearly every stack is met in every interval.
"""

import functools
from dataclasses import astuple, dataclass, replace

from bench import daemon
from bench.markdown import rounded
from bench.profilers import Daemon
from bench.stage import OURS, Plan, rotated
from bench.table import Figures, Report, Runs
from bench.workloads import Tenancy, Tenants

INTERVAL_S = 3
WARM_UP_S = 2
MOST_COST_RATIO = 10
COSTS = {"CPU %": "Times the CPU", "peak MB": "Times the peak memory"}
USUAL = Tenancy(cgroups=20, paths=100, threads=200, programs=1)


@dataclass(frozen=True)
class Size:
    frequency_hz: int = 990
    tenancy: Tenancy = USUAL

    def __str__(self) -> str:
        return " ".join(map(str, (self.frequency_hz, *astuple(self.tenancy))))


def size_with(**changes: int) -> Size:
    return Size(tenancy=replace(USUAL, **changes))


STEPS = {
    "rate": ("99 Hz, 990 Hz", Size(frequency_hz=99), Size()),
    "cgroups": ("20, 200", Size(), size_with(cgroups=200)),
    "distinct stacks": ("100, 1,000", Size(), size_with(paths=1000)),
    "threads": ("200, 2,000", Size(), size_with(threads=2000)),
    "distinct programs": (
        "20, 200",
        size_with(cgroups=200, programs=20),
        size_with(cgroups=200, programs=200),
    ),
}


def measure(size: Size) -> Figures:
    windows, whole_run = daemon.measure(
        [Daemon(OURS, "--interval", INTERVAL_S)],
        functools.partial(Tenants, tenancy=size.tenancy),
        daemon.Schedule(size.frequency_hz, INTERVAL_S, WARM_UP_S, windows=1),
    )
    wanted = "samples", "stacks", "busy CPUs", "in BPF %", "whole %", "dropped %", *COSTS
    figures = {**whole_run[OURS], **windows[OURS][0]}
    return {column: figures[column] for column in wanted}


def run(plan: Plan, report: Report) -> None:
    sizes = list(dict.fromkeys(size for _, *both in STEPS.values() for size in both))
    runs: Runs = {str(size): [] for size in sizes}
    for turn in range(plan.repeats):
        for size in rotated(sizes, turn):
            runs[str(size)].append(measure(size))

    title = "scaling, by Hz, cgroups, call paths, threads and programs"
    medians = report.table(f"{title}: {plan.repeats} x {INTERVAL_S} s", runs)
    for name, (span, small, large) in STEPS.items():
        what = f"ten times the {name}"
        ratios = {cost: medians[str(large)][cost] / medians[str(small)][cost] for cost in COSTS}
        cells = {COSTS[cost]: rounded(ratio) for cost, ratio in ratios.items()}
        report.publish("Scaling", {"Ten times the": name.capitalize(), "From, to": span, **cells})
        for cost, ratio in ratios.items():
            report.at_most(f"{what}, times the {cost}", ratio, MOST_COST_RATIO)
        dropped = max(run["dropped %"] for size in (small, large) for run in runs[str(size)])
        report.at_most(f"{what}, dropped %", dropped, 0)
