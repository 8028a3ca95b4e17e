"""The daemon once it is warm, beside the always-on peers.

The workload runs first. The warm-up lasts until an interval has ended and been written, so that the
files in use are loaded and named. Each window is then one whole interval, with its naming and
writing, and is the same for all the profilers. Their CPU is a share of the workload's own.
"""

import contextlib
import math
import time
from dataclasses import dataclass
from pathlib import Path

from bench import stacks
from bench.markdown import megabytes, rounded, stack_cells, title
from bench.meter import Meter
from bench.profilers import Daemon, Profiler
from bench.stacks import LEAST_WHOLE_PERCENT
from bench.stage import OURS, Plan, check_language, check_other_builds, judge, stage
from bench.table import Figures, Report, Runs
from bench.workloads import WORKLOADS, Maker, Workload
from lib import bpf

FREQUENCY_HZ = 19
MOST_CPU_PERCENT = {"steady": 0.1, "mixed": 0.2, "polyglot": 0.2}
MOST_PEAK_MB = {"mixed": 64}
RUNTIMES = "java", "node", "dotnet", "php", "ruby", "perl"
MOST_OF_PEERS_CPU = {"steady": 1 / 6, "mixed": 0.25, "polyglot": 0.25}
MOST_OF_PEERS_CPU |= dict.fromkeys(RUNTIMES, 1 / 3)
USUAL_MOST_OF_PEERS_CPU = 0.5
MOST_OF_PEERS_MEMORY = {"mixed": 0.25, "polyglot": 0.25, **dict.fromkeys(RUNTIMES, 1 / 3)}
# A window's edges lie this share of an interval after the intervals' own, where nothing happens.
LAG = 1 / 12


@dataclass(frozen=True)
class Schedule:
    frequency_hz: int
    interval_s: int
    warm_up_s: float
    windows: int


@dataclass(frozen=True)
class Reading:
    time_s: float
    workload_cpu_s: float
    process_cpu_s: float
    bpf_cpu_s: float
    held_bytes: int

    def since(self, earlier: "Reading") -> Figures:
        profiled_s = self.workload_cpu_s - earlier.workload_cpu_s
        bpf_s = self.bpf_cpu_s - earlier.bpf_cpu_s
        return {
            "busy CPUs": profiled_s / (self.time_s - earlier.time_s),
            "CPU %": 100 * (self.process_cpu_s - earlier.process_cpu_s + bpf_s) / profiled_s,
            "in BPF %": 100 * bpf_s / profiled_s,
            "held MB": self.held_bytes / 1e6,
        }


def read(meter: Meter, workload: Workload) -> Reading:
    meter.read()
    costs = meter.process_cpu_s, meter.bpf_cpu_s, meter.latest_bytes
    return Reading(time.monotonic(), workload.cgroup.cpu_seconds(), *costs)


def watch(
    meters: dict[Profiler, Meter], workload: Workload, schedule: Schedule
) -> dict[int, dict[Profiler, Reading]]:
    """The readings at the windows' edges, by the Unix time at which an interval ended."""
    first = math.ceil((time.time() + schedule.warm_up_s) / schedule.interval_s)
    edges = {}
    for number in range(first, first + schedule.windows + 1):
        end_s = number * schedule.interval_s
        time.sleep(max(0, end_s + LAG * schedule.interval_s - time.time()))
        for profiler in meters:
            profiler.check_alive()
            if isinstance(profiler, Daemon):
                profiler.wait_for_interval(end_s)
        edges[end_s] = {profiler: read(meter, workload) for profiler, meter in meters.items()}
    return edges


def stored(daemon: Daemon, workload: Workload, moment_s: float) -> Figures:
    """Of the interval that holds this Unix time."""
    moment = int(moment_s)
    profile = daemon.read("--since", moment, "--until", moment)
    distinct = len(profile.counts(lambda stack: stack.frames))
    figures = stacks.judge(profile, workload.programs, profile.lost, workload.own_function)
    del figures["dropped %"]
    return {**figures, "stacks": distinct, "lost": profile.lost}


def measure(
    profilers: list[Profiler],
    make_workload: Maker,
    schedule: Schedule,
    keep: Path | None = None,
) -> tuple[Runs, dict[str, Figures]]:
    """The figures of each window, and those of the whole run with its warm-up."""
    with stage(profilers) as place, bpf.timing_programs():
        workload = make_workload(*place)
        with workload.running(), contextlib.ExitStack() as stack:
            meters = {each: stack.enter_context(Meter(each.home)) for each in profilers}
            for profiler in profilers:
                profiler.launch(workload.cgroup, schedule.frequency_hz)
            for profiler in profilers:
                profiler.wait_for_sampling()
            edges = watch(meters, workload, schedule)
            workload.freeze()
            for profiler in profilers:
                profiler.stop()

        windows: Runs = {profiler.name: [] for profiler in profilers}
        whole_run = {}
        for profiler, meter in meters.items():
            for start_s, end_s in zip(edges, list(edges)[1:]):
                figures = edges[end_s][profiler].since(edges[start_s][profiler])
                if isinstance(profiler, Daemon):
                    figures.update(stored(profiler, workload, (start_s + end_s) / 2))
                windows[profiler.name].append(figures)
            whole_run[profiler.name] = judge(profiler, meter, workload, keep)
            whole_run[profiler.name]["peak MB"] = meter.peak_bytes / 1e6
        return windows, whole_run


def publish(name: str, profiler: str, warm: Figures, whole_run: Figures, report: Report) -> None:
    row = {
        "Workload": title(name),
        "Profiler": title(profiler),
        "CPU": f"{rounded(warm['CPU %'])}%",
        "Of that in BPF": f"{rounded(warm['in BPF %'])}%",
        "Memory held": megabytes(warm["held MB"]),
        "Peak memory": megabytes(whole_run["peak MB"]),
    }
    report.publish("The daemon", row | stack_cells(whole_run))


def compare(name: str, plan: Plan, report: Report) -> None:
    frequency_hz = plan.frequency_hz or FREQUENCY_HZ
    schedule = Schedule(frequency_hz, plan.interval_s, plan.warm_up_s, plan.repeats)
    windows: Runs = {}
    whole_run: dict[str, Figures] = {}
    for group in plan.groups(plan.daemons(plan.interval_s) + plan.always_on_peers()):
        figures = measure(group, WORKLOADS[name], schedule, plan.keep)
        windows.update(figures[0])
        whole_run.update(figures[1])

    what = f"daemon, {name}"
    method = f"{plan.repeats} warm intervals of {plan.interval_s} s at {frequency_hz} Hz"
    warm = report.table(f"{what}: {method}", windows)
    check_other_builds(what, warm, ["CPU %"], plan, report)
    if name in MOST_CPU_PERCENT:
        report.at_most(f"{what}, CPU %", warm[OURS]["CPU %"], MOST_CPU_PERCENT[name])
    if name in LEAST_WHOLE_PERCENT:
        report.at_least(f"{what}, whole %", warm[OURS]["whole %"], LEAST_WHOLE_PERCENT[name])
    for peer in plan.commands:
        ratio = warm[OURS]["CPU %"] / warm[peer]["CPU %"]
        most = MOST_OF_PEERS_CPU.get(name, USUAL_MOST_OF_PEERS_CPU)
        report.at_most(f"{what}, CPU against {peer}", ratio, most)

    rows = {label: [figures] for label, figures in whole_run.items()}
    report.table(f"{what}: the same run from its start", rows)
    for profiler in warm:
        publish(name, profiler, warm[profiler], whole_run[profiler], report)
    ours = whole_run[OURS]
    check_other_builds(what, whole_run, ["peak MB"], plan, report)
    check_language(what, whole_run, plan, report)
    if name in MOST_PEAK_MB:
        report.at_most(f"{what}, peak MB", ours["peak MB"], MOST_PEAK_MB[name])
    for peer in plan.commands:
        theirs = whole_run[peer]
        report.at_least(f"{what}, whole % against {peer}", ours["whole %"], theirs["whole %"])
        if name in MOST_OF_PEERS_MEMORY:
            ratio = ours["peak MB"] / theirs["peak MB"]
            report.at_most(f"{what}, peak memory against {peer}", ratio, MOST_OF_PEERS_MEMORY[name])


def run(plan: Plan, report: Report) -> None:
    for name in plan.choose("steady", *RUNTIMES, "mixed", "polyglot", "large"):
        compare(name, plan, report)
