"""The time from executing a profiler to its first sample, with the workload already running.

Each runs alone, with its files in the page cache. For all that sample with BPF, the first sample is
when the run count of a program on a perf event is first seen above zero. For perf it is the time
that perf recorded with its first sample; perf is spared its look at the running processes. One
period of the timer is part of every figure.
"""

import contextlib
import itertools
import time

from bench.markdown import title
from bench.meter import GONE
from bench.peers import Perf
from bench.profilers import Capture, Profiler
from bench.stage import OURS, OURS_WITHOUT_BPF, Plan, check_other_builds, rotated, stage
from bench.table import Figures, Report, Runs
from bench.workloads import WORKLOADS
from lib import bpf
from lib.cgroup import Cgroup
from lib.wait import wait_until

FREQUENCY_HZ = 19
MOST_OF_PEERS_TIME = 0.2
POLLS_A_SEARCH = 5
# The workload's own start-up is over after this much CPU time.
SETTLED_CPU_S = {"mixed": 8}


def await_first_run(profiler: Profiler) -> float:
    polls = itertools.count()
    with contextlib.closing(bpf.Programs()) as programs:

        def has_sampled() -> bool:
            profiler.check_alive()
            # The search is dear, and a program is loaded at least a period before it runs.
            for pid in profiler.home.pids() if next(polls) % POLLS_A_SEARCH == 0 else ():
                with contextlib.suppress(*GONE):
                    programs.find(pid)
            return programs.samples() > 0

        wait_until(has_sampled, f"{profiler.name}'s first sample")
        return time.monotonic()


def measure(profiler: Profiler, target: Cgroup, frequency_hz: int) -> Figures:
    with stage([profiler]):
        profiler.launch(target, frequency_hz)
        seen_s = 0.0 if isinstance(profiler, Perf) else await_first_run(profiler)
        profiler.wait_for_sampling()
        if isinstance(profiler, Perf):
            target.wait_for_cpu(5 / frequency_hz)
        profiler.interrupt()
        first_s = profiler.first_sample_s() if isinstance(profiler, Perf) else seen_s
        return {"first ms": 1000 * (first_s - profiler.began_s)}


def compare(name: str, plan: Plan, report: Report) -> None:
    frequency_hz = plan.frequency_hz or FREQUENCY_HZ
    # A capture first loads the files of the running processes, so that its first sample is whole.
    profilers = [*plan.daemons(plan.interval_s), Capture("stackfold record", "--sampler", "bpf")]
    profilers += [each for each in plan.others() if each.name != OURS_WITHOUT_BPF]
    runs: Runs = {profiler.name: [] for profiler in profilers}
    with stage([]) as place, bpf.timing_programs():
        workload = WORKLOADS[name](*place)
        with workload.running():
            workload.cgroup.wait_for_cpu(SETTLED_CPU_S.get(name, 0.2))
            for turn in range(plan.repeats):
                for profiler in rotated(profilers, turn):
                    runs[profiler.name].append(measure(profiler, workload.cgroup, frequency_hz))

    medians = report.table(f"first sample, {name}: {plan.repeats} x at {frequency_hz} Hz", runs)
    for label, figures in medians.items():
        first = {f"First sample, at {frequency_hz} Hz": f"{figures['first ms']:.0f} ms"}
        report.publish(f"Start, on {name}", {"Profiler": title(label), **first})
    check_other_builds(f"first sample, {name}", medians, ["first ms"], plan, report)
    for peer in plan.commands:
        ratio = medians[OURS]["first ms"] / medians[peer]["first ms"]
        report.at_most(f"first sample, {name}, daemon against {peer}", ratio, MOST_OF_PEERS_TIME)


def run(plan: Plan, report: Report) -> None:
    for name in plan.choose("steady"):
        compare(name, plan, report)
