"""Measures a capture of one load, spread over few containers and over many. Run it as root.

The load is the same 1,000 spinners in both cases, which take turns two at a time, so that only the
number of cgroups differs. Each cgroup is a Docker container with a name to be read. Costs are
counted as in meter.py. Runs are interleaved, and medians shown.
"""

import argparse
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

if not __package__:
    sys.dont_write_bytecode = True
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from bench.meter import Meter
from containers.host import Host, names_in, unique
from lib import bpf
from lib.build import OUTPUT
from lib.capture import Capture
from lib.cgroup import Cgroup
from lib.wait import wait_until

FEW, MANY = 10, 1000
MOST_CPU_RATIO = 2
MOST_EXTRA_MB = 10
Figures = dict[str, float]
DECIMALS = {"samples": 0, "names": 0, "CPU s": 3, "in BPF s": 3, "peak MB": 1}


def measure(containers: int, target: str, options: argparse.Namespace) -> Figures:
    with tempfile.TemporaryDirectory(dir=OUTPUT) as scratch, Cgroup() as sandbox:
        host, tag = Host(Path(scratch), sandbox.child("host")), unique("load")
        names = [f"{tag}-{number}" for number in range(containers)]
        cgroups = [host.container(name) for name in names]
        spinner = host.spinner()
        processes = []
        for number in range(MANY):
            process = cgroups[number % containers].spawn(spinner)
            wait_until(lambda: spinner.samefile(f"/proc/{process.pid}/exe"), "a spinner")
            process.send_signal(signal.SIGSTOP)
            processes.append(process)

        home = sandbox.child("profiler")
        selection = target, (host.top.path if target == "--cgroup" else f"{tag}-*")
        arguments = "--host-root", host.root, *selection
        with bpf.timing_programs(), Meter(home) as meter:
            capture = Capture(home, Path(scratch, "out"), *arguments, frequency=options.frequency)
            for pair in zip(processes[::2], processes[1::2]):
                for process in pair:
                    process.send_signal(signal.SIGCONT)
                time.sleep(options.duration / (MANY / 2))
                for process in pair:
                    process.send_signal(signal.SIGSTOP)
            profile = capture.stop()

        found = names_in(profile)
        if not found or found - set(names):
            raise RuntimeError(f"not every sample has its container's name: {profile}")
        return {
            "samples": profile.total,
            "names": len(found),
            "CPU s": meter.process_cpu_s + meter.bpf_cpu_s,
            "in BPF s": meter.bpf_cpu_s,
            "peak MB": meter.peak_bytes / 1e6,
        }


def compare(target: str, options: argparse.Namespace) -> list[str]:
    """Prints one table, and returns the targets that were missed."""
    print(f"{target}: {options.repeats} x {options.duration:g} s at {options.frequency} Hz")
    runs: dict[int, list[Figures]] = {FEW: [], MANY: []}
    for _ in range(options.repeats):
        for containers in runs:
            runs[containers].append(measure(containers, target, options))

    print(f"  {'cgroups':<10}" + "".join(f"{column:>11}" for column in DECIMALS))
    medians = {}
    for containers, figures in runs.items():
        median = {column: statistics.median(run[column] for run in figures) for column in DECIMALS}
        print(f"  {containers:<10}" + "".join(f"{median[c]:>11.{DECIMALS[c]}f}" for c in DECIMALS))
        medians[containers] = median

    ratio = medians[MANY]["CPU s"] / medians[FEW]["CPU s"]
    extra_mb = medians[MANY]["peak MB"] - medians[FEW]["peak MB"]
    print(f"  {MANY} cost {ratio:.2f} times the CPU of {FEW}, and {extra_mb:+.1f} MB\n", flush=True)
    missed = []
    if ratio > MOST_CPU_RATIO:
        missed.append(f"{target}: more than {MOST_CPU_RATIO} times the CPU")
    if extra_mb > MOST_EXTRA_MB:
        missed.append(f"{target}: more than {MOST_EXTRA_MB} MB more memory")
    return missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duration", type=float, default=30, help="seconds a run (30)")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each spread (3)")
    parser.add_argument("--frequency", type=int, default=99, help="in Hz (99)")
    parser.add_argument("--by", action="append", choices=("cgroup", "container"), help="(both)")
    options = parser.parse_args()

    OUTPUT.mkdir(parents=True, exist_ok=True)
    targets = [f"--{by}" for by in options.by or ("cgroup", "container")]
    missed = [miss for target in targets for miss in compare(target, options)]
    print("\n".join(f"MISSED {miss}" for miss in missed) or "All targets are met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
