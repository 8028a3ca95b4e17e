"""The time that sampling takes from the workload itself, beside that of an empty BPF program.

It is a few parts in ten thousand, far less than a real program's speed varies from run to run. So
the workload is one that times its own interruptions, which takes in the timer, the profiler's work
in it, and preemption, but not the refilling of caches. A run's figure is the median of its tenths
of a second, and the slowdown is the excess over that round's run with no profiler. Each profiler
runs alone, with no meter, and with the kernel's timing of BPF programs off.
"""

import contextlib
import ctypes
import fcntl
import os
import platform
import statistics
import struct
import subprocess
from collections.abc import Iterator

from bench.markdown import title
from bench.profilers import Profiler
from bench.stage import Plan, rotated, stage
from bench.table import Report, Runs, spread
from lib import bpf
from lib.build import build
from lib.cgroup import Cgroup

FREQUENCY_HZ = 99
DURATION_S = 2
WARM_UP_BLOCKS, BLOCKS_A_SECOND = 5, 10
NOTHING, EMPTY = "no profiler", "empty BPF program"

SYS_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}[platform.machine()]
TYPE_SOFTWARE, CPU_CLOCK, ATTR_BYTES, IOC_SET_BPF = 1, 0, 64, 0x40042408


@contextlib.contextmanager
def empty_program(frequency_hz: int) -> Iterator[None]:
    """On the agent's timer: one cpu-clock event of a fixed period for each CPU."""
    fields = struct.pack("IIQQ", TYPE_SOFTWARE, ATTR_BYTES, CPU_CLOCK, 10**9 // frequency_hz)
    attr = ctypes.create_string_buffer(fields, ATTR_BYTES)
    with bpf.load_empty_program() as program, contextlib.ExitStack() as events:
        for cpu in os.sched_getaffinity(0):
            fd = bpf.system_call(SYS_PERF_EVENT_OPEN, attr, -1, cpu, -1, 0)
            events.callback(os.close, fd)
            fcntl.ioctl(fd, IOC_SET_BPF, program)
        yield


def stolen_percent(cgroup: Cgroup, duration_s: float) -> float:
    blocks = WARM_UP_BLOCKS + max(1, int(duration_s * BLOCKS_A_SECOND))
    output, _ = cgroup.spawn(build("stolen.c"), blocks, stdout=subprocess.PIPE).communicate()
    return 100 * statistics.median(map(float, output.split()[WARM_UP_BLOCKS:]))


def measure(profiler: Profiler, frequency_hz: int, duration_s: float) -> float:
    with stage([profiler]) as (sandbox, _):
        target = sandbox.child("workload")
        profiler.launch(target, frequency_hz)
        profiler.wait_for_sampling()
        percent = stolen_percent(target, duration_s)
        profiler.check_alive()
        profiler.interrupt()
        return percent


def run(plan: Plan, report: Report) -> None:
    frequency_hz, duration_s = plan.frequency_hz or FREQUENCY_HZ, plan.duration_s or DURATION_S
    profilers = plan.captures() + plan.others()
    runs: Runs = {name: [] for name in (NOTHING, EMPTY, *(each.name for each in profilers))}
    for turn in range(plan.repeats):
        with Cgroup() as cgroup:
            stolen = {NOTHING: stolen_percent(cgroup, duration_s)}
            with empty_program(frequency_hz):
                stolen[EMPTY] = stolen_percent(cgroup, duration_s)
        for profiler in rotated(profilers, turn):
            stolen[profiler.name] = measure(profiler, frequency_hz, duration_s)

        for name, percent in stolen.items():
            excess = percent - stolen[NOTHING]
            costs = {"slowdown %": excess, "µs a sample": excess * 1e4 / frequency_hz}
            runs[name].append({"stolen %": percent, **(costs if name != NOTHING else {})})
    method = f"{plan.repeats} x {duration_s:g} s at {frequency_hz} Hz"
    medians = report.table(f"slowdown: {method}", runs)
    for name in (name for name in runs if name != NOTHING):
        row = {
            "Profiler": title(name),
            f"Time taken from the workload, at {frequency_hz} Hz": (
                f"{medians[name]['slowdown %']:.2f}%"
            ),
            "Its spread": f"{spread([run['slowdown %'] for run in runs[name]]):.2f}",
        }
        report.publish("Slowdown", row)
