"""What packs take and give, for history.py: on its generated day, and on a real history.

The week is that day's packs seven times, with other dates. The real history is of the mixed host,
and its daemon's CPU for a sample is also what packing the generated day is compared with.
Run by itself, this measures only the real history, which needs root.
"""

import argparse
import calendar
import json
import math
import os
import re
import resource
import signal
import subprocess
import sys
import time
import urllib.request
import zlib
from pathlib import Path

import zstandard

if not __package__:
    sys.dont_write_bytecode = True
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from bench import daemon
from bench.meter import Meter
from bench.profilers import Daemon
from bench.stage import stage
from bench.timed import Timed
from bench.workloads import WORKLOADS
from history import packed, stored
from lib import bpf
from lib.build import AGENT, OUTPUT

DAY_MS = 86_400_000
INTERVAL_S = 60
INTERVALS_IN_HOUR = 60
WARM_UP_S = 30
MOST_BYTES_FOR_SAMPLE = 15
MOST_CPU_PERCENT = 10
LEAST_DAYS = {1 << 30: 7, 4 << 30: 31}
# Under the unit, two queries share what the daemon leaves. Its quota doubles a query's time.
MOST_QUERY_MB, MOST_QUERY_CPU_S = (512 - 128) // 2, 60


def cpu_seconds(*command: str | Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def disk_bytes(directory: Path) -> int:
    return sum(file.stat().st_blocks for file in directory.iterdir()) * 512


def samples_in(history: Path) -> int:
    command = AGENT, "query", "--dir", history, "--timeline", "--json", "--step", "1d"
    steps = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["intervals"]
    return sum(cgroup["samples"] for step in steps for cgroup in step["cgroups"])


def pack(name: str, loose: Path, packs: Path, missed: list[str], spared: float = 0) -> float:
    """Prints the sizes, and returns the CPU seconds for a sample. `spared` bytes count for each."""
    packs.mkdir()
    cpu_s, samples = cpu_seconds(OUTPUT / "history_pack", loose, packs), samples_in(loose)
    before, after = disk_bytes(loose) / samples, disk_bytes(packs) / samples
    if samples != samples_in(packs):
        raise RuntimeError(f"{name}: the packs do not have its {samples} samples")
    print(f"Packing {name}, of {samples} samples, took {cpu_s:.2f} CPU s")
    print(f"  {before:.1f} bytes a sample on disk became {after:.1f}", flush=True)
    if spared:
        print(f"  Seconds in whole minutes would add about {spared:.1f}: {after + spared:.1f}")
    if after + spared > MOST_BYTES_FOR_SAMPLE:
        missed.append(f"{name}: more than {MOST_BYTES_FOR_SAMPLE} bytes a sample")
    return cpu_s / samples


def check_reach(day: Path, packs: Path, missed: list[str]) -> None:
    for room, least in LEAST_DAYS.items():
        days = room / 4 / disk_bytes(day) + room * 3 / 4 / disk_bytes(packs)
        print(f"  --max-disk {room >> 30}G holds {days:.1f} days")
        if days < least:
            missed.append(f"{room >> 30}G holds less than {least} days")


def _number(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _number(value >> 7)


def copy_later(path: Path, days: int, directory: Path) -> None:
    """Only the stamps in the index change."""
    old, stamps = packed.Pack(path), []
    while old.index[0]:
        number, start_ms, *rest = old.index[0].numbers(5)
        stamps.append([number + 1440 * days, start_ms + DAY_MS * days, *rest])
    streams = [b"".join(_number(each) for stamp in stamps for each in stamp)]
    frames = map(zstandard.compress, streams + [stream.data for stream in old.index[1:]])
    index = b"".join(_number(len(frame)) + frame for frame in frames)
    magic, version, _, _, *sizes, _ = packed.LABEL.unpack_from(old.data)
    label = packed.LABEL.pack(magic, version, len(index), zlib.crc32(index), *sizes, 0)[:-4]
    label += zlib.crc32(label).to_bytes(4, "little")
    start = time.strftime("%Y%m%dT%H%M%S", time.gmtime(stamps[0][1] // 1000))
    length = path.name.split("-")[1]
    name = f"{start}.000Z-{length}-{stamps[0][0]}-{stamps[-1][0]}-{len(stamps)}.pack"
    shared = index + old.part("names 1")
    (directory / name).write_bytes(label + shared + old.part("blocks") + shared + label)


def make_week(packs: Path, week: Path) -> None:
    week.mkdir()
    for days in range(7):
        for path in packs.iterdir():
            copy_later(path, days, week)


def ask_page(history: Path, route: str) -> tuple[bytes, float, float]:
    """The answer of a new `agent serve`, with its CPU seconds and its query's peak MB."""
    command = AGENT, "serve", "--dir", history, "--listen", "0", "--query-timeout", "1h"
    timed = Timed(*command, stderr=subprocess.PIPE, text=True)
    timer = timed.process
    assert timer.stderr
    try:
        links = (re.search(r"(http://\S+/)\?(token=\w+)", line) for line in timer.stderr)
        url, token = next(filter(None, links)).groups()
        bearer = {"Authorization": f"Bearer {token.partition('=')[2]}"}
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(urllib.request.Request(url + route, headers=bearer)) as response:
            body: bytes = response.read()
    finally:
        for server in Path(f"/proc/{timer.pid}/task/{timer.pid}/children").read_text().split():
            os.kill(int(server), signal.SIGTERM)
    with timer.stderr:
        print(timer.stderr.read(), end="", file=sys.stderr)
    usage = timed.wait()
    return body, usage.cpu_seconds, usage.peak_kib / 1024


def check_page(week: Path, missed: list[str]) -> None:
    routes = {
        "the chart": ("api/timeline?exact=1&step=1h", b'"intervals"'),
        "the flame graph": ("api/profile?exact=1&format=html", b"merged into their callers"),
    }
    for name, (route, sign) in routes.items():
        body, cpu_s, peak_mb = ask_page(week, route)
        if sign not in body:
            raise RuntimeError(f"{route} lacks {sign!r}")
        figures = f"{cpu_s:.1f} CPU s, {peak_mb:.0f} MB at most, {len(body) / 1e6:.1f} MB sent"
        print(f"  On the page, {name} of the whole week: {figures}", flush=True)
        if cpu_s > MOST_QUERY_CPU_S or peak_mb > MOST_QUERY_MB:
            missed.append(f"{name} of a week: over {MOST_QUERY_CPU_S} s or {MOST_QUERY_MB} MB")


def copy_intervals(profiler: Daemon, since_s: int, until_s: int) -> Path:
    """Prints what they are like, so that two daemons' can be compared."""
    history, copy = profiler.directory / "history", profiler.directory / "chosen"
    copy.mkdir()
    for path in history.glob("*.folded.gz"):
        if since_s <= calendar.timegm(time.strptime(path.name[:15], "%Y%m%dT%H%M%S")) < until_s:
            (copy / path.name).hardlink_to(path)
    members = [interval.members for interval in stored.read_all(copy)]
    sums = {
        "samples": samples_in(copy),
        "cgroups": sum(map(len, members)),
        "stacks": sum(len(member.stacks) for each in members for member in each),
        "bytes": disk_bytes(copy),
    }
    means = ", ".join(f"{total / len(members):.0f} {what}" for what, total in sums.items())
    print(f"  {profiler.name}: {len(members)} intervals, on average of {means}", flush=True)
    return copy


def check_real_hour(options: argparse.Namespace, missed: list[str]) -> float:
    """Returns the CPU seconds for a sample of a warm daemon at the default rate, with BPF.

    A second daemon beside it is sped up, and so gathers an hour's samples and intervals sooner.
    Those are what is packed. They have less time in which programs and their work can change.
    """
    rates = [(daemon.FREQUENCY_HZ * each, INTERVAL_S // each) for each in (1, options.speedup)]
    usual, quick = (Daemon(f"{hz} Hz, {s} s", "--interval", s) for hz, s in rates)
    schedule = daemon.Schedule(*rates[0], WARM_UP_S, INTERVALS_IN_HOUR // options.speedup)
    print(f"A real history of the {options.workload} host, by two daemons at once", flush=True)
    with stage([usual, quick]) as (sandbox, directory), bpf.timing_programs():
        workload = WORKLOADS[options.workload](sandbox, directory)
        with workload.running(), Meter(usual.home) as meter:
            for profiler, (frequency_hz, _) in zip((usual, quick), rates):
                profiler.launch(workload.cgroup, frequency_hz)
                profiler.wait_for_sampling()
            edges = daemon.watch({usual: meter}, workload, schedule)
            usual.stop()
            quick.stop()
        first, last = edges[min(edges)][usual], edges[max(edges)][usual]
        cpu_s = last.process_cpu_s + last.bpf_cpu_s - first.process_cpu_s - first.bpf_cpu_s
        minutes, hour = (copy_intervals(each, min(edges), max(edges)) for each in (usual, quick))
        daemon_s = cpu_s / samples_in(minutes)
        print(f"  The first took {cpu_s:.2f} CPU s in those, with BPF")
        name, spared = "the second's history", math.log2(options.speedup) / 8
        check_cpu(name, pack(name, hour, directory / "packs", missed, spared), daemon_s, missed)
    return daemon_s


def check_cpu(name: str, packing_s: float, daemon_s: float, missed: list[str]) -> None:
    percent = 100 * packing_s / daemon_s
    figures = f"{packing_s * 1e6:.1f} µs a sample, {percent:.1f}% of the daemon's"
    print(f"  Packing {name} takes {figures} {daemon_s * 1e6:.0f} µs")
    if percent > MOST_CPU_PERCENT:
        missed.append(f"packing {name}: more than {MOST_CPU_PERCENT}% of the daemon's CPU")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--speedup",
        type=int,
        choices=[each for each in range(61) if not each or INTERVAL_S % each == 0],
        default=20,
        help="how many times faster the real hour is gathered (20), or 0 to leave it out",
    )
    parser.add_argument("--workload", choices=WORKLOADS, default="mixed", help="of that hour")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    options = parser.parse_args()
    if not options.speedup:
        parser.error("--speedup 0 leaves nothing to measure")
    missed: list[str] = []
    check_real_hour(options, missed)
    print("\n".join(f"MISSED {miss}" for miss in missed) or "All targets are met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
