"""What a profiler costs: all its processes, and what it keeps in the kernel.

CPU is the cgroup's own accounting plus the run time of the profiler's BPF programs. Time spent in
the timer interrupt itself is charged to the workload and counted for nobody, and with it perf's
copying of stacks.

Memory is the largest sum seen of proportional set sizes, memfd pages, perf rings and BPF maps, each
counted once and whether or not it is mapped. Files written to disk are left out, and so is their
page cache. A look takes milliseconds, and a process cannot grow without running. So the meter looks
50 times a second at a profiler that is busy, and every other second at one that is not.
"""

import contextlib
import os
import re
import threading
import time
from pathlib import Path

from lib import bpf
from lib.cgroup import Cgroup

INTERVAL_S = 0.02
LONGEST_INTERVAL_S = 2
CPU_BETWEEN_LOOKS_S = 0.002
# The share of a CPU that the looks may take, where a profiler has very many mappings.
MOST_BUSY = 0.2
# A process that is exiting refuses some of its files with EACCES.
GONE = FileNotFoundError, ProcessLookupError, PermissionError
MAPPING = re.compile(r"^\w+-\w+ \S+ \S+ \S+ \S+ *(.*)\nSize: +(\d+)(?s:.*?)^Pss: +(\d+)", re.M)


def mapped_bytes(pid: int) -> int:
    """Leaves out the mappings of what is counted by descriptor."""
    kilobytes = 0
    for name, size, pss in MAPPING.findall(Path(f"/proc/{pid}/smaps").read_text()):
        if name == "anon_inode:[perf_event]":
            kilobytes += int(size)
        elif name != "anon_inode:bpf-map":
            kilobytes += 0 if name.startswith("/memfd:") else int(pss)
    return kilobytes * 1024


def memfds(pid: int) -> dict[int, int]:
    """Bytes by inode. A memfd may be held by a descriptor or by a mapping alone."""
    sizes = {}
    for directory in ("fd", "map_files"):
        for link in Path(f"/proc/{pid}/{directory}").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if os.readlink(link).startswith("/memfd:"):
                    status = link.stat()
                    sizes[status.st_ino] = status.st_blocks * 512
    return sizes


class Meter:
    """Watches a cgroup during its `with` block. The figures are as of read(), or of the end."""

    def __init__(self, cgroup: Cgroup) -> None:
        self.process_cpu_s = 0.0
        self.bpf_cpu_s = 0.0
        self.bpf_samples = 0
        self.peak_bytes = 0
        self.latest_bytes = 0
        self._cgroup = cgroup
        self._programs = bpf.Programs()
        self._done = threading.Event()
        self._watcher = threading.Thread(target=self._watch)
        self._failure: Exception | None = None

    def __enter__(self) -> "Meter":
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._watcher.join()
        try:
            self.read()
        finally:
            self._programs.close()

    def read(self) -> None:
        if self._failure:
            raise self._failure
        self.process_cpu_s = self._cgroup.cpu_seconds()
        self.bpf_cpu_s = self._programs.cpu_seconds()
        self.bpf_samples = self._programs.samples()

    def _watch(self) -> None:
        due_cpu_s = due_time_s = 0.0
        try:
            with open(self._cgroup.path / "cpu.stat", "rb", buffering=0) as stat:
                while not self._done.wait(INTERVAL_S):
                    cpu_s = int(os.pread(stat.fileno(), 64, 0).split()[1]) / 1e6  # usage_usec
                    if cpu_s >= due_cpu_s or time.monotonic() >= due_time_s:
                        due_cpu_s = cpu_s + CPU_BETWEEN_LOOKS_S
                        due_time_s = time.monotonic() + LONGEST_INTERVAL_S
                        start_s = time.thread_time()
                        self.latest_bytes = self._look()
                        self.peak_bytes = max(self.peak_bytes, self.latest_bytes)
                        self._done.wait((time.thread_time() - start_s) / MOST_BUSY - INTERVAL_S)
        except Exception as failure:
            self._failure = failure

    def _look(self) -> int:
        mapped = 0
        files: dict[int, int] = {}
        map_ids: set[int] = set()
        for pid in self._cgroup.pids():
            with contextlib.suppress(*GONE):
                mapped += mapped_bytes(pid)
                files.update(memfds(pid))
                map_ids.update(bpf.held_by(pid, "map"), self._programs.find(pid))
        maps: dict[int, int] = {}
        for map_id in map_ids:
            with contextlib.suppress(FileNotFoundError):
                maps.update(bpf.map_sizes(map_id))
        return mapped + sum(files.values()) + sum(maps.values())
