"""Writes histories of a known shape, from the format in docs/history-format.md."""

import gzip
import struct
import time
import zlib
from collections.abc import Mapping
from pathlib import Path

from history import second_lists

FREQUENCY_HZ = 20
START = 1772334000  # 2026-03-01 03:00 UTC
SPIKE = START + 9 * 3600 + 17 * 60 + 23  # 12:17:23
CARRIER_BYTES = 65000

API, DB, EVIL = "shop/api-7d9f/app", "db", "</script><img src=x onerror=alert(1)>&\"'"
SHOP_DB = "shop/db-0/db"  # which `--container db` would take too
PODS = [
    f"payments-production-eu-west-1/checkout-api-gateway-7d9f8b6c5d-x2k{number:02}/istio-proxy"
    for number in range(10)
]

Stacks = Mapping[str, int]


def _carriers(payload: bytes) -> bytes:
    members = b""
    for at in range(0, len(payload), CARRIER_BYTES):
        piece = payload[at:][:CARRIER_BYTES]
        extra = b"SF" + struct.pack("<H", len(piece)) + piece
        members += b"\x1f\x8b\x08\x04\0\0\0\0\0\x03" + struct.pack("<H", len(extra)) + extra
        members += b"\x03" + bytes(9)
    return members


def _labels(name: str) -> list[str]:
    if name.startswith("/"):
        return [name, name, "", "", "", "", "", "", ""]
    identifier = f"{zlib.crc32(name.encode()):08x}" * 8
    parts = name.split("/") if name.count("/") == 2 else ["", "", name]
    runtime = "kubernetes" if parts[0] else "docker"
    return [name, f"/{runtime}/{identifier}", runtime, identifier, *parts, "", ""]


def write_interval(
    directory: Path,
    start: int,
    cgroups: Mapping[str, Stacks],
    throttled_s: Mapping[str, float] | None = None,
    seconds: int = 60,
    event: str = "cpu-clock",
    timed: Mapping[str, Mapping[str, Mapping[int, int]]] | None = None,
) -> Path:
    """Each cgroup has stacks from its process on, and their samples; in `timed`, by second."""
    total = sum(sum(stacks.values()) for stacks in cgroups.values())
    index: list[list[object]] = [
        ["host", "web1"],
        ["start_ms", start * 1000],
        ["duration_ms", seconds * 1000],
        ["sampled_ns", seconds * 10**9],
        ["sampler", "bpf"],
        ["event", event],
        ["period", 10**9 // FREQUENCY_HZ],
        ["frequency_hz", FREQUENCY_HZ if event in ("cpu-clock", "wall") else 0],
        ["inlines", 0],
        ["samples", total],
        ["written", total],
    ]
    held = {name: int(time_s * 10**9) for name, time_s in (throttled_s or {}).items()}
    index += [["throttled", *_labels(name)[:2], 2, 600, 300, ns] for name, ns in held.items()]
    members = b""
    for name, stacks in cgroups.items():
        lines = "".join(f"{name};{stack} {count}\n" for stack, count in sorted(stacks.items()))
        member = gzip.compress(lines.encode(), 1)
        limit = [held[name], list(held).index(name) + 1] if name in held else [0, 0]
        counts = [len(member), zlib.crc32(member), sum(stacks.values()), 0, ""]
        index.append(["cgroup", *counts, *limit, *_labels(name)])
        members += member

    lists = b""
    if timed:
        for name in cgroups:
            lists += second_lists.write([each for _, each in sorted(timed[name].items())], seconds)
        index.append(["seconds", 1, len(lists), zlib.crc32(lists)])
    text = "".join("\t".join(map(str, line)) + "\n" for line in index).encode()
    packed = zlib.compress(text) + lists
    payload = f"stackfold-history 1 {len(packed)} {len(text)}\n".encode() + packed
    stamp = time.strftime("%Y%m%dT%H%M%S", time.gmtime(start))
    path = directory / f"{stamp}.000Z-{seconds * 1000}ms-{start}.folded.gz"
    directory.mkdir(exist_ok=True)
    path.write_bytes(_carriers(payload) + members)
    return path


def write_timed(
    directory: Path, start: int, timed: Mapping[str, Mapping[str, Mapping[int, int]]], seconds: int
) -> Path:
    sums = {
        name: {stack: sum(counts.values()) for stack, counts in stacks.items()}
        for name, stacks in timed.items()
    }
    return write_interval(directory, start, sums, seconds=seconds, timed=timed)


def write_spike(directory: Path) -> Path:
    """A day in hours, at 1.5 CPUs. For two seconds from SPIKE, the API takes three more."""
    for start in range(START, START + 86400, 3600):
        api = {"server;main;handle": dict.fromkeys(range(3600), FREQUENCY_HZ)}
        db = {"postgres;main;scan": dict.fromkeys(range(3600), FREQUENCY_HZ // 2)}
        if start <= SPIKE < start + 3600:
            api["server;main;collect"] = {SPIKE - start: 60, SPIKE - start + 1: 50}
        write_timed(directory, start, {API: api, DB: db}, 3600)
    return directory


def minute(number: float) -> float:
    return START + 60 * number


def write_deploy(directory: Path) -> Path:
    """An hour, less minutes 10 to 14. From 30 on, the API takes 2 CPUs for 1, and is throttled."""
    for number in (*range(10), *range(15, 60)):
        api = {"server;main;handle;parse": 900, "server;main;handle;render": 300}
        if number >= 30:
            api["server;main;handle;compile_regex"] = 1200
        cgroups = {
            API: api,
            DB: {"postgres;main;scan": 600},
            SHOP_DB: {"mysqld;main;join": 300},
            "/": {"kworker;worker_thread_[k]": 120},
            EVIL: {"evil;</script>": 60},
        }
        write_interval(directory, START + 60 * number, cgroups, {API: 15} if number >= 30 else {})
    return directory


def write_wide(directory: Path, nr_stacks: int) -> Path:
    """One interval, with about 200 bytes of folded text for each stack."""
    stacks = {f"server;{'deep' * 45};leaf_{number}": 1 for number in range(nr_stacks)}
    write_interval(directory, START, {DB: stacks})
    return directory
