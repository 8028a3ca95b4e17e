"""A capture without inlined calls, beside every peer.

The profilers start first, on an empty cgroup, and meet the workload cold. The cost of each is
counted from its own start until its stacks are on disk. They start and finish one at a time.
"""

import contextlib
import time

from bench.markdown import megabytes, share, stack_cells, title
from bench.meter import Meter
from bench.profilers import Profiler
from bench.stacks import LEAST_WHOLE_PERCENT
from bench.stage import OURS, OURS_WITHOUT_BPF, PERF_DWARF, Plan
from bench.stage import check_language, check_other_builds, judge, rotated, stage
from bench.table import Figures, Report, Runs
from bench.workloads import WORKLOADS
from lib import bpf

FREQUENCY_HZ = 99
DURATION_S = {"steady": 30, "storm": 30, "redis": 10, "python": 10, "mixed": 15}
DURATION_S |= {"java": 15, "node": 15, "java-runs": 20, "node-runs": 20}
DURATION_S |= {"dotnet": 15, "php": 15, "php-jit": 15, "ruby": 15, "perl": 15}
OTHER_DURATION_S = 15  # of the daemon's workloads, which are captured only when asked for
LEAST_NAMED_IN_LANGUAGE_PERCENT = {"java-runs": 95, "node-runs": 95}
COSTS = "CPU s", "peak MB"
MOST_OF_PERF_ON_STORM = {"CPU s": 1 / 5, "peak MB": 1 / 8}


def duration_of(name: str, plan: Plan) -> float:
    usual_s = DURATION_S.get(name, OTHER_DURATION_S)
    return plan.duration_s or usual_s


def measure(profilers: list[Profiler], name: str, plan: Plan) -> dict[str, Figures]:
    with stage(profilers) as place, bpf.timing_programs():
        workload = WORKLOADS[name](*place)
        with contextlib.ExitStack() as stack:
            meters = {each: stack.enter_context(Meter(each.home)) for each in profilers}
            for profiler in profilers:
                profiler.launch(workload.cgroup, plan.frequency_hz or FREQUENCY_HZ)
                profiler.wait_for_sampling()
            with workload.running():
                time.sleep(duration_of(name, plan))
                workload.freeze()
                for profiler in profilers:
                    profiler.check_alive()
                    profiler.stop()

        return {
            profiler.name: {
                "CPU s": meter.process_cpu_s + meter.bpf_cpu_s,
                "in BPF s": meter.bpf_cpu_s,
                "peak MB": meter.peak_bytes / 1e6,
                **profiler.written(),
                **judge(profiler, meter, workload, plan.keep),
            }
            for profiler, meter in meters.items()
        }


def check(name: str, medians: dict[str, Figures], plan: Plan, report: Report) -> None:
    what, ours = f"capture, {name}", medians[OURS]
    if name in LEAST_WHOLE_PERCENT:
        report.at_least(f"{what}, whole %", ours["whole %"], LEAST_WHOLE_PERCENT[name])
    for peer, theirs in medians.items():
        if peer not in (*plan.agents, OURS_WITHOUT_BPF):
            report.at_least(f"{what}, whole % against {peer}", ours["whole %"], theirs["whole %"])

    if least := LEAST_NAMED_IN_LANGUAGE_PERCENT.get(name):
        report.at_least(f"{what}, in lang. %", ours["in lang. %"], least)
    check_language(what, medians, plan, report)
    check_other_builds(what, medians, COSTS, plan, report)
    if PERF_DWARF not in medians or name not in ("steady", "storm"):
        return
    perf = medians[PERF_DWARF]
    for cost in COSTS:
        label, ratio = f"{what}, {cost} against {PERF_DWARF}", ours[cost] / perf[cost]
        if name == "storm":
            report.at_most(label, ratio, MOST_OF_PERF_ON_STORM[cost])
        else:
            report.below(label, ratio, 1)
    if OURS_WITHOUT_BPF in medians:
        label = f"{what}, whole % without BPF against {PERF_DWARF}"
        report.at_least(label, medians[OURS_WITHOUT_BPF]["whole %"], perf["whole %"])


def publish(name: str, duration_s: float, medians: dict[str, Figures], report: Report) -> None:
    for profiler, figures in medians.items():
        row = {"Workload": f"{title(name)}, {duration_s:g} s", "Profiler": title(profiler)}
        costs = {"CPU": f"{figures['CPU s']:.2f} s", "Peak memory": megabytes(figures["peak MB"])}
        if name in LEAST_NAMED_IN_LANGUAGE_PERCENT:
            row["Whole stacks"] = share(figures["whole %"])
            row["In lang."] = share(figures["in lang. %"])
            report.publish("Short runs", row | costs)
        else:
            report.publish("A capture", row | stack_cells(figures) | costs)


def run(plan: Plan, report: Report) -> None:
    for name in plan.choose(*DURATION_S):
        profilers = plan.captures() + plan.others()
        runs: Runs = {profiler.name: [] for profiler in profilers}
        for turn in range(plan.repeats):
            for group in plan.groups(rotated(profilers, turn)):
                for label, figures in measure(group, name, plan).items():
                    runs[label].append(figures)

        duration_s = duration_of(name, plan)
        method = f"{plan.repeats} x {duration_s:g} s at {plan.frequency_hz or FREQUENCY_HZ} Hz"
        medians = report.table(f"capture, {name}: {method}", runs)
        publish(name, duration_s, medians, report)
        check(name, medians, plan, report)
