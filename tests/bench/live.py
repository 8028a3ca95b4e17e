"""Measures what `agent top` costs beside `perf top`. Run it as root, on a quiet machine.

All watch one process at once, at one rate, and each paints a terminal of its own once a second. The
target is set against plain `perf top`, which takes no stacks, and so shows no totals or callers.
"CPU %" is the steady cost after a warm-up, and "CPU s" all of a run, with its start.
"""

import argparse
import contextlib
import fcntl
import os
import pty
import statistics
import struct
import sys
import tempfile
import termios
import threading
import time
from pathlib import Path

if not __package__:
    sys.dont_write_bytecode = True
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from bench import bpf
from bench.meter import Meter
from bench.table import Figures, Report, Runs
from bench.workloads import WORKLOADS
from lib.build import AGENT, OUTPUT, ROOT
from lib.cgroup import Cgroup

MOST_OF_PERF_TOP = 0.5
SLICES = 5
ROWS, COLUMNS = 40, 120
OURS, PEER = "agent top", "perf top"
PERF_TOP = "perf", "top", "-e", "cpu-clock", "-d", 1
COMMANDS: dict[str, tuple[object, ...]] = {
    OURS: (AGENT, "top", "--sampler", "bpf"),
    PEER: PERF_TOP,
    "perf top, DWARF stacks": (*PERF_TOP, "--call-graph", "dwarf"),
}


class Screen:
    """A command on a terminal, whose output is counted and thrown away."""

    def __init__(self, home: Cgroup, directory: Path, *command: object) -> None:
        self.nr_bytes = 0
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
        variables = {"TERM": "xterm", "LANG": "C.UTF-8", "HOME": str(directory)}
        self.process = home.spawn(
            "setsid", "--ctty", *command, cwd=directory, env={**os.environ, **variables}, **streams
        )
        os.close(slave)
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                self.nr_bytes += len(os.read(self._master, 1 << 16))
        os.close(self._master)


def measure(workload_name: str, hz: int, warm_up_s: float, seconds: float) -> dict[str, Figures]:
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=OUTPUT)))
        stack.enter_context(bpf.timing_programs())
        sandbox = stack.enter_context(Cgroup())
        workload = WORKLOADS[workload_name](sandbox, directory)
        stack.enter_context(workload.running())
        workload.cgroup.wait_for_cpu(0.5)
        (pid,) = workload.cgroup.pids()
        meters, screens = {}, {}
        for number, (name, command) in enumerate(COMMANDS.items()):
            home = sandbox.child(f"profiler-{number}")
            meters[name] = stack.enter_context(Meter(home))
            screens[name] = Screen(home, directory, *command, "-F", hz, "-p", pid)

        def read(name: str) -> tuple[float, float, int]:
            meter = meters[name]
            meter.read()
            return meter.process_cpu_s + meter.bpf_cpu_s, meter.bpf_cpu_s, screens[name].nr_bytes

        time.sleep(warm_up_s)
        readings = [{name: read(name) for name in COMMANDS}]
        for _ in range(SLICES):
            time.sleep(seconds / SLICES)
            readings.append({name: read(name) for name in COMMANDS})
        figures = {}
        for name in COMMANDS:
            # By the median slice, or a start that outlasts the warm-up would count as steady cost.
            cpu_s, bpf_s, nr_bytes = (
                statistics.median(b[name][i] - a[name][i] for a, b in zip(readings, readings[1:]))
                for i in range(3)
            )
            if screens[name].process.poll() is not None or not nr_bytes:
                raise RuntimeError(f"{name} ended early, or painted nothing")
            figures[name] = {
                "CPU %": 100 * cpu_s * SLICES / seconds,
                "in BPF %": 100 * bpf_s * SLICES / seconds,
                "CPU s": readings[-1][name][0],
                "peak MB": meters[name].peak_bytes / 1e6,
            }
    return figures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", action="append", help="of one process (steady, python)")
    parser.add_argument("--frequency", action="append", type=int, help="in Hz (99, 999)")
    parser.add_argument("--warm-up", type=float, default=10, help="in seconds (10)")
    parser.add_argument("--duration", type=float, default=20, help="in seconds (20)")
    parser.add_argument("--repeats", type=int, default=1, help="(1)")
    options = parser.parse_args()
    report = Report(ROOT / "build/live.json")

    OUTPUT.mkdir(parents=True, exist_ok=True)
    for workload in options.workload or ("steady", "python"):
        for hz in options.frequency or (99, 999):
            runs: Runs = {name: [] for name in COMMANDS}
            for _ in range(options.repeats):
                for name, figures in measure(
                    workload, hz, options.warm_up, options.duration
                ).items():
                    runs[name].append(figures)
            medians = report.table(f"{workload} at {hz} Hz", runs)
            ratio = medians[OURS]["CPU %"] / medians[PEER]["CPU %"]
            report.at_most(f"{workload} at {hz} Hz, CPU against {PEER}", ratio, MOST_OF_PERF_TOP)
    return int(bool(report.missed))


if __name__ == "__main__":
    sys.exit(main())
