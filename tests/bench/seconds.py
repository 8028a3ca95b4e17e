"""What keeping each sample's second costs: the daemon beside one with --no-seconds.

Both watch the same run, in the windows of daemon.py. Two daemons never draw the same stacks, and
their files differ by more than the seconds do. So the disk is measured within the first one's own
files: each against itself, less its seconds. history.py does that on the generated day.
"""

import math
from pathlib import Path

from bench import daemon
from bench.profilers import Daemon
from bench.stage import OURS, Plan
from bench.table import Report
from bench.workloads import WORKLOADS
from history import packed, stored
from lib.profile import Profile

PLAIN = "no-seconds"
MOST_RATIO = 1.1
BLOCK_BYTES = 4096  # --max-disk rounds each file up to it


def on_disk(size: int) -> int:
    return math.ceil(size / BLOCK_BYTES) * BLOCK_BYTES


def disk_ratio(sizes: list[tuple[int, int]]) -> float:
    """As --max-disk counts, from the size of each file and that of its seconds."""
    size, seconds = (sum(each) / len(each) for each in zip(*sizes))
    plain = sum(on_disk(size - seconds) for size, seconds in sizes)
    ratio = sum(on_disk(size) for size, _ in sizes) / plain
    shares = f"{seconds / (size - seconds):.1%} to its bytes, and {ratio - 1:.1%} to its blocks"
    print(f"  A file has {size:.0f} bytes. Its seconds are {seconds:.0f}, which add {shares}")
    return ratio


def size_in_pack(path: Path) -> int:
    """Of the seconds, which are the last two streams of each block."""
    pack, size = packed.Pack(path), 0
    blocks = packed.Stream(pack.part("blocks"))
    while blocks:
        streams = [blocks.take(blocks.number()) for _ in range(packed.NR_BLOCK_STREAMS)]
        size += sum(map(len, streams[-2:]))
    return size


class Weighed(Daemon):
    """Notes the sizes of its files while they are still there."""

    sizes: list[tuple[int, int]]

    def read(self, *selection: object) -> Profile:
        files = sorted(self.directory.glob("history/*.folded.gz"))[1:-1]  # the whole intervals
        self.sizes = [(file.stat().st_size, stored.size_of_seconds(file)) for file in files]
        return super().read(*selection)


def run(plan: Plan, report: Report) -> None:
    frequency_hz = plan.frequency_hz or daemon.FREQUENCY_HZ
    schedule = daemon.Schedule(frequency_hz, plan.interval_s, plan.warm_up_s, plan.repeats)
    for name in plan.choose("steady", "mixed"):
        ours = Weighed(OURS, "--interval", plan.interval_s)
        plain = Daemon(PLAIN, "--interval", plan.interval_s, "--no-seconds")
        windows, _ = daemon.measure([ours, plain], WORKLOADS[name], schedule)

        what = f"seconds, {name}"
        title = f"{what}: {plan.repeats} warm intervals of {plan.interval_s} s at {frequency_hz} Hz"
        warm = report.table(title, windows)
        report.at_most(f"{what}, CPU", warm[OURS]["CPU %"] / warm[PLAIN]["CPU %"], MOST_RATIO)
        report.at_most(f"{what}, disk", disk_ratio(ours.sizes), MOST_RATIO)
