"""Measures the agent beside other profilers, and checks its targets. Run it as root.

Where costs and stacks are compared, the profilers watch the same run of a workload side by side,
each metered in a cgroup of its own, so that they meet the same work and the same noise. Each part
says its method at the top of its file, and peers.py what a command for --peer must do.
The tables of docs/performance.md are written beside the JSON file, as build/bench.md by default.
"""

import argparse
import os
import shlex
import signal
import sys
import time
from pathlib import Path

if not __package__:
    sys.dont_write_bytecode = True
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from bench import capture, daemon, scaling, seconds, slowdown, start_up
from bench.stage import BUILT_IN, OURS, Plan
from bench.table import Report
from bench.workloads import WORKLOADS
from lib.build import OUTPUT, ROOT

PARTS = {
    "daemon": daemon.run,
    "capture": capture.run,
    "start-up": start_up.run,
    "seconds": seconds.run,
    "slowdown": slowdown.run,
    "scaling": scaling.run,
}


def named(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not value or not name or "/" in name or name in (OURS, *BUILT_IN):
        raise argparse.ArgumentTypeError(f"{text!r} must begin with a new name and '='")
    return name, value


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--part", action="append", choices=PARTS, help="(all)")
    add("--workload", action="append", choices=WORKLOADS, help="for the first four parts")
    add("--profiler", action="append", choices=(*BUILT_IN, "none"), help="beside ours (all)")
    add("--peer", action="append", type=named, metavar="NAME=COMMAND", help="also from $PEERS")
    add("--agent", action="append", type=named, metavar="NAME=FILE", help="a build to keep up with")
    add("--repeats", type=positive, default=3, help="runs, or the daemon's windows (3)")
    add("--duration", type=positive, help="seconds of a capture (10 to 30) or of slowdown (2)")
    add("--frequency", type=positive, help="in Hz (19 for the daemon and start-up, else 99)")
    add("--interval", type=positive, default=60, help="the daemon's, in seconds (60)")
    add("--warm-up", type=positive, default=30, help="the daemon's, in seconds at least (30)")
    add("--alone", action="store_true", help="give each profiler runs of its own, in turns")
    add("--keep", type=Path, metavar="DIR", help="leave each profiler's last stacks there")
    add("--json", type=Path, default=ROOT / "build/bench.json", help="(build/bench.json)")
    peers = [f"--peer={peer}" for peer in shlex.split(os.environ.get("PEERS", ""))]
    return parser.parse_args([*peers, *sys.argv[1:]])


def main() -> int:
    options = parse_options()
    plan = Plan(
        workloads=options.workload or [],
        built_in=options.profiler or BUILT_IN,
        commands=dict(options.peer or []),
        other_agents={name: Path(file).resolve() for name, file in options.agent or []},
        repeats=options.repeats,
        duration_s=options.duration,
        frequency_hz=options.frequency,
        interval_s=options.interval,
        warm_up_s=options.warm_up,
        alone=options.alone,
        keep=options.keep,
    )
    for directory in (OUTPUT, options.json.parent, options.keep or OUTPUT):
        directory.mkdir(parents=True, exist_ok=True)
    # So that the cgroups are emptied and removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    report = Report(options.json)
    for part in options.part or PARTS:
        start_s, start_cpu_s = time.monotonic(), time.process_time()
        PARTS[part](plan, report)
        took_s, cpu_s = time.monotonic() - start_s, time.process_time() - start_cpu_s
        print(f"\n{part} took {took_s:.0f} s, and the benchmark itself {cpu_s:.1f} s of CPU")

    if not plan.commands:
        print("No always-on peer was given, so the targets against one were not checked.")
    if skipped := [part for part in PARTS if part not in (options.part or PARTS)]:
        print(f"Not run, so not checked: {', '.join(skipped)}.")
    print("\n".join(f"MISSED {miss}" for miss in report.missed) or "The checked targets are met.")
    return 1 if report.missed else 0


if __name__ == "__main__":
    sys.exit(main())
