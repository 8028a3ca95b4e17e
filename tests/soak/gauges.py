"""What a daemon holds, by its own metrics and as seen from outside."""

import contextlib
import os
import re
import urllib.request
from pathlib import Path

from bench.meter import memfds
from lib import bpf

Reading = dict[str, float]


def scrape(url: str) -> Reading:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"{url}/metrics", timeout=60) as reply:
        lines = re.findall(r"^stackfold_(\S+) (\S+)$", reply.read().decode(), re.M)
    return {name.replace('"', ""): float(value) for name, value in lines}


def heap_bytes(pid: int) -> int:
    found = re.search(r"^RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text(), re.M)
    return int(found[1]) * 1024 if found else 0


def map_bytes(pid: int) -> int:
    sizes: dict[int, int] = {}
    for fd in os.listdir(f"/proc/{pid}/fd"):
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(f"/proc/{pid}/fd/{fd}") == "anon_inode:bpf-map":
                sizes.update(bpf.map_sizes(bpf.fd_info(pid, fd).get("map_id", 0)))
    return sum(sizes.values())


def workers_of(pid: int) -> list[int]:
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def look(pid: int) -> Reading:
    """From /proc and the kernel's own figures for maps. "budgeted" is what --max-memory covers."""
    reading: Reading = {
        "heap": heap_bytes(pid),
        "names": sum(memfds(pid).values()),
        "maps": map_bytes(pid),
    }
    reading["budgeted"] = sum(reading.values())
    reading.update({"fds": len(os.listdir(f"/proc/{pid}/fd")), "workers": 0, "workers' fds": 0})
    for worker in workers_of(pid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError, PermissionError):
            reading["workers"] += heap_bytes(worker)
            reading["workers' fds"] += len(os.listdir(f"/proc/{worker}/fd"))
    return reading
