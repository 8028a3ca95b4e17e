"""Measures a capture of Python beside `py-spy record --native`. Run it as root.

Each profiler attaches to the same running program, and its cost is counted from its own start until
named stacks are on disk.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

if not __package__:
    sys.dont_write_bytecode = True
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from bench.meter import Meter
from lib import bpf
from lib.build import AGENT, OUTPUT
from lib.cgroup import Cgroup
from python import interpreters

MOST_CPU_RATIO = 0.25


def measure(name: str, home: Cgroup, *command: object) -> float:
    with bpf.timing_programs(), Meter(home) as meter:
        home.run(*command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    cpu_s = meter.process_cpu_s + meter.bpf_cpu_s
    print(f"  {name:<10} {cpu_s:7.3f} s of CPU {meter.peak_bytes / 2**20:7.1f} MiB")
    return cpu_s


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duration", type=int, default=30, help="seconds a run (30)")
    seconds = parser.parse_args().duration
    spy = interpreters.conda("py-spy", "py-spy") / "py-spy"

    print(f"python: {seconds} s at 99 Hz", flush=True)
    with tempfile.TemporaryDirectory(dir=OUTPUT) as scratch, Cgroup() as sandbox:
        shop = interpreters.find("system").shop("threads")
        process = sandbox.child("workload").warm(*shop, stdout=subprocess.DEVNULL)
        common = ("-d", seconds, "-p", process.pid, "-o", Path(scratch, "out.folded"))
        ours = measure("stackfold", sandbox.child("ours"), AGENT, "--sampler", "bpf", *common)
        options = ("record", "--native", "--rate", 99, "--format", "raw")
        ratio = ours / measure("py-spy", sandbox.child("spy"), spy, *options, *common)

    print(f"  ours / py-spy {ratio:.2f}")
    print("All targets are met." if ratio <= MOST_CPU_RATIO else "MISSED a quarter of py-spy's CPU")
    return int(ratio > MOST_CPU_RATIO)


if __name__ == "__main__":
    sys.exit(main())
