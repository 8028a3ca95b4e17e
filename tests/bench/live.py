"""Measures what `agent top` costs beside `perf top`. Run it as root, on a quiet machine.

All watch one process at once, at one rate, and each paints a terminal of its own once a second. The
target is set against plain `perf top`, which takes no stacks, and so shows no totals or callers.
"CPU %" is the steady cost after a warm-up, and "CPU s" all of a run, with its start.

The kernel books the timer interrupt to the workload. So of the work in it, "CPU %" has our BPF
program, and nothing of perf's. A last table has all of it for each, as the workload sees it.
"""

import argparse
import contextlib
import fcntl
import os
import pty
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import threading
import time
from pathlib import Path

if not __package__:
    sys.dont_write_bytecode = True
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from bench.meter import Meter
from bench.table import Figures, Report, Runs
from bench.workloads import WORKLOADS
from lib import bpf
from lib.build import AGENT, OUTPUT, ROOT, build
from lib.cgroup import Cgroup

MOST_OF_PERF_TOP = 0.5
SLICES = 5
ROWS, COLUMNS = 40, 120
PAUSE_BETWEEN_PAINTS_S = 0.4
# At a lower rate, the interrupts of the machine itself vary by more than is to be measured.
INTERRUPT_HZ = 9999
LONGEST_INTERRUPT_US = 70
WARM_UP_BLOCKS, BLOCKS = 2, 5  # of a tenth of a second
NOTHING = "no profiler"
OURS, PEER = "agent top", "perf top"
PERF_TOP = "perf", "top", "-e", "cpu-clock", "-d", 1
COMMANDS: dict[str, tuple[object, ...]] = {
    OURS: (AGENT, "top", "--sampler", "bpf"),
    PEER: PERF_TOP,
    "perf top -g": (*PERF_TOP, "-g"),
    "perf top, DWARF stacks": (*PERF_TOP, "--call-graph", "dwarf"),
}


class Screen:
    """A command on a terminal, whose bursts of output are counted and thrown away."""

    def __init__(self, home: Cgroup, directory: Path, *command: object) -> None:
        self.nr_paints = 0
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
        last_s = 0.0
        with contextlib.suppress(OSError):
            while os.read(self._master, 1 << 16):
                self.nr_paints += time.monotonic() - last_s > PAUSE_BETWEEN_PAINTS_S
                last_s = time.monotonic()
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

        def read(name: str) -> Figures:
            meter = meters[name]
            meter.read()
            return {
                "busy CPUs": workload.cgroup.cpu_seconds(),
                "paints/s": screens[name].nr_paints,
                "CPU %": 100 * (meter.process_cpu_s + meter.bpf_cpu_s),
                "in BPF %": 100 * meter.bpf_cpu_s,
            }

        time.sleep(warm_up_s)
        times, readings = [], []
        for number in range(SLICES + 1):
            time.sleep(seconds / SLICES if number else 0)
            times.append(time.monotonic())
            readings.append({name: read(name) for name in COMMANDS})
        figures = {}
        for name in COMMANDS:
            # By the median slice, or a start that outlasts the warm-up would count as steady cost.
            figures[name] = {
                column: statistics.median(
                    (readings[i + 1][name][column] - readings[i][name][column])
                    / (times[i + 1] - times[i])
                    for i in range(SLICES)
                )
                for column in readings[0][name]
            }
            figures[name]["CPU s"] = readings[-1][name]["CPU %"] / 100
            figures[name]["peak MB"] = meters[name].peak_bytes / 1e6
            if screens[name].process.poll() is not None or not figures[name]["paints/s"]:
                raise RuntimeError(f"{name} ended early, or painted nothing")
    return figures


def interrupted_share(command: tuple[object, ...] | None) -> float:
    """Of a loop that times its own interruptions, while this alone watches it."""
    with tempfile.TemporaryDirectory(dir=OUTPUT) as directory, Cgroup() as sandbox:
        words = "stdbuf", "-oL", build("stolen.c"), 2**30, LONGEST_INTERRUPT_US
        loop = sandbox.child("workload").warm(*words, stdout=subprocess.PIPE)
        screen = command and Screen(
            sandbox.child("profiler"), Path(directory), *command, "-F", INTERRUPT_HZ, "-p", loop.pid
        )
        shares: list[float] = []
        assert loop.stdout
        with loop.stdout as lines:
            while len(shares) < WARM_UP_BLOCKS + BLOCKS:
                share = float(lines.readline())
                if screen and screen.process.poll() is not None:
                    raise RuntimeError(f"{command} ended early")
                shares += [share] if not screen or screen.nr_paints > 1 else []
        return statistics.median(shares[WARM_UP_BLOCKS:])


def measure_interrupts(report: Report, repeats: int) -> None:
    runs: Runs = {name: [] for name in (NOTHING, *COMMANDS)}
    for _ in range(repeats):
        shares = {name: interrupted_share(COMMANDS.get(name)) for name in runs}
        for name, share in shares.items():
            excess_us = 1e6 * (share - shares[NOTHING]) / INTERRUPT_HZ
            runs[name].append({"stolen %": 100 * share, "µs a sample": excess_us})
    report.table(f"in the timer interrupt, at {INTERRUPT_HZ} Hz", runs)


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
    measure_interrupts(report, options.repeats)
    return int(bool(report.missed))


if __name__ == "__main__":
    sys.exit(main())
