"""Tells samples that the agent lost in silence from those that the machine never took.

Samples and cpu.stat differ when a hypervisor stalls a CPU: a long stall costs a timer some periods
that cpu.stat may still charge, and a short one is sampled though cpu.stat leaves it out as stolen.
A second sampling event, which the test opens on its own cgroup, then differs in the same way. Only
such a difference lets a test with the mark TIMERS_MAY_STALL run again.
"""

import contextlib
import ctypes
import mmap
import os
import struct
from pathlib import Path

from lib.cgroup import Cgroup
from lib.profile import Profile

EXCUSE = "the machine's clocks disagree"  # pytest.ini reruns on these words
ROOM = 0.04

PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}[os.uname().machine]
# The first version of perf_event_attr: type, size, config, period, and 40 bytes that stay zero.
ATTRIBUTES = struct.Struct("=IIQQ40x")
PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK = 1, 0
PERF_FLAG_PID_CGROUP, PERF_FLAG_FD_CLOEXEC = 4, 8
DATA_HEAD_OFFSET = 1024
SAMPLE_BYTES = 8  # a header, as no field is asked for


class ClocksDisagree(AssertionError):
    """The agent differs from cpu.stat, but agrees with the second event."""


def stolen_seconds() -> float:
    """From all CPUs since boot, to the clock tick."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def online_cpus() -> list[int]:
    lines = Path("/proc/stat").read_text().splitlines()[1:]
    return [int(line.split()[0][3:]) for line in lines if line.startswith("cpu")]


def open_ring(cgroup_fd: int, cpu: int, frequency: float) -> mmap.mmap:
    """A ring that is mapped read-only is overwritten, so its head counts every sample."""
    fields = PERF_TYPE_SOFTWARE, ATTRIBUTES.size, PERF_COUNT_SW_CPU_CLOCK, round(1e9 / frequency)
    numbers = map(ctypes.c_long, (cgroup_fd, cpu, -1, PERF_FLAG_PID_CGROUP | PERF_FLAG_FD_CLOEXEC))
    syscall = ctypes.CDLL(None, use_errno=True).syscall
    fd = syscall(ctypes.c_long(PERF_EVENT_OPEN), ATTRIBUTES.pack(*fields), *numbers)
    if fd < 0:
        raise OSError(ctypes.get_errno(), "cannot open cpu-clock on a v2 cgroup")
    with os.fdopen(fd, "rb"):
        return mmap.mmap(fd, 17 * mmap.PAGESIZE, mmap.MAP_SHARED, mmap.PROT_READ)


class Witness:
    """Measures a cgroup's CPU time from now on, both by cpu.stat and by sampling."""

    def __init__(self, cgroup: Cgroup, frequency: float = 999) -> None:
        self._cgroup = cgroup
        self._frequency = frequency
        self._rings: list[mmap.mmap] = []
        # Where perf_event is a v1 controller, no event can be opened on a v2 cgroup.
        if ":perf_event:" not in Path("/proc/self/cgroup").read_text():
            fd = os.open(cgroup.path, os.O_RDONLY)
            with contextlib.ExitStack() as stack:
                stack.callback(os.close, fd)
                self._rings = [open_ring(fd, cpu, frequency) for cpu in online_cpus()]
        self._began_s = cgroup.cpu_seconds()

    def close(self) -> None:
        for ring in self._rings:
            ring.close()

    def cpu_seconds(self) -> float:
        return self._cgroup.cpu_seconds() - self._began_s

    def sampled_seconds(self) -> float:
        if not self._rings:
            return self.cpu_seconds()
        heads = (struct.unpack_from("=Q", ring, DATA_HEAD_OFFSET)[0] for ring in self._rings)
        return float(sum(heads) / SAMPLE_BYTES / self._frequency)

    def assert_between(self, least_s: float, most_s: float, room: float = ROOM) -> None:
        """The agent says that the cgroup's CPU time lies between these two."""

        def fits(seconds: float) -> bool:
            return least_s <= seconds * (1 + room) and most_s >= seconds * (1 - room)

        charged, seen = self.cpu_seconds(), self.sampled_seconds()
        said = f"{least_s:.3f}" + (f" to {most_s:.3f}" if most_s != least_s else "")
        figures = f"the agent has {said} s, cpu.stat {charged:.3f} s, a second event {seen:.3f} s"
        print(figures)
        if not fits(charged):
            raise ClocksDisagree(f"{EXCUSE}: {figures}") if fits(seen) else AssertionError(figures)

    def assert_sampled(self, profile: Profile, room: float = ROOM) -> None:
        """Samples and losses together stand for the cgroup's CPU time."""
        stats = profile.stats
        taken_s = stats["samples"] / stats["frequency_hz"]
        # What perf's rings lose may be any task's.
        foreign = stats["lost"].get("ring_full", 0) if stats["sampler"] == "perf" else 0
        self.assert_between(taken_s - foreign / stats["frequency_hz"], taken_s, room)
