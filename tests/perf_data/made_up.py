"""Writes recordings that the installed perf cannot be made to, and with a directory, fuzzing seeds.

The layouts are those of the kernel's linux/perf_event.h and tools/perf/Documentation.
"""

import struct
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

KERNEL, USER, GUEST = 1, 2, 4
IP, TID, TIME, READ, CALLCHAIN, PERIOD, BRANCHES, REGS, STACK, IDENTIFIER, CGROUP = (
    1 << bit for bit in (0, 1, 2, 4, 5, 8, 11, 12, 13, 16, 21)
)
IN_KERNEL, IN_USER, DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640
BUILD_ID, HOSTNAME, ARCH, EVENT_NAMES = 2, 3, 6, 12
TEXT = 0xFFFFFFFF81000000
MS = 1_000_000


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def string(text: str | Path) -> bytes:
    data = str(text).encode(errors="surrogateescape") + b"\0"
    return data + bytes(-len(data) % 8)


def counted(text: str) -> bytes:
    return struct.pack("<I", len(string(text))) + string(text)


def record(kind: int, body: bytes = b"", misc: int = 0) -> bytes:
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


ROUND = record(68)


@dataclass(frozen=True)
class Event:
    """By default cpu-clock at 1000 Hz, with call chains. The nth of a recording has the ID n."""

    name: str = "cpu-clock"
    type: int = 1
    config: int = 0
    more_fields: int = 0
    branches: int = 0
    registers: int = 0

    def attributes(self) -> bytes:
        fields = IDENTIFIER | IP | TID | TIME | PERIOD | CALLCHAIN | self.more_fields
        flags = 1 << 10 | 1 << 18  # freq and sample_id_all
        group_with_ids = 12
        start = struct.pack("<II", self.type, 128) + words(self.config, 1000, fields)
        rest = words(group_with_ids, flags, 0, 0, 0, self.branches, self.registers, 8192)
        return (start + rest).ljust(128, b"\0")


def change(kind: int, body: bytes, ms: float, misc: int = USER, event: int = 1) -> bytes:
    return record(kind, body + words(0, int(ms * MS), event), misc)


def name(pid: int, text: str, ms: float = 0, tid: int = 0, is_exec: bool = True) -> bytes:
    return change(3, struct.pack("<II", pid, tid or pid) + string(text), ms, is_exec << 13)


def fork(parent: int, pid: int, ms: float, tid: int = 0, kind: int = 7) -> bytes:
    return change(kind, struct.pack("<4IQ", pid, parent, tid or pid, parent, int(ms * MS)), ms)


def exit_of(pid: int, ms: float, tid: int = 0) -> bytes:
    return fork(1, pid, ms, tid, kind=4)


def mapping(
    pid: int,
    start: int,
    path: str | Path,
    ms: float = 0,
    *,
    size: int = 0x10000,
    offset: int = 0,
    build_id: bytes = b"",
    inode: int = 0,
    minor: int = 0,
    mode: int = USER,
) -> bytes:
    identity = (
        struct.pack("<I20s", len(build_id), build_id) if build_id else words(minor << 32, inode, 0)
    )
    body = struct.pack("<II3Q", pid, pid, start, size, offset) + identity + words(5) + string(path)
    return change(10, body, ms, mode | bool(build_id) << 14)


def kernel(start: int = TEXT, build_id: bytes = b"") -> bytes:
    path = "[kernel.kallsyms]_text"
    return mapping(0, start, path, size=1 << 24, offset=start, build_id=build_id, mode=KERNEL)


def kernel_symbol(start: int, text: str, ms: float, is_gone: bool = False) -> bytes:
    return change(17, struct.pack("<QIHH", start, 256, 1, is_gone) + string(text), ms)


def lost(count: int, ms: float) -> bytes:
    return change(2, words(1, count), ms)


def lost_samples(count: int, ms: float = 0, event: int = 1, misc: int = 0) -> bytes:
    return change(13, words(count), ms, misc, event)


def sample(
    pid: int,
    ms: float,
    user: Sequence[int] = (),
    in_kernel: Sequence[int] = (),
    *,
    tid: int = 0,
    period: int = MS,
    event: int = 1,
    mode: int = 0,
    counters: bytes = b"",
    more: bytes = b"",
) -> bytes:
    """Addresses come innermost first. `more` has the fields that follow the call chain."""
    chain = [IN_KERNEL, *in_kernel] * bool(in_kernel) + [IN_USER, *user] * bool(user)
    start = struct.pack("<QQIIQQ", event, chain[1], pid, tid or pid, int(ms * MS), period)
    body = start + counters + words(len(chain), *chain) + more
    return record(9, body, mode or (KERNEL if in_kernel else USER))


def build_id_entry(path: str | Path, build_id: bytes, mode: int = USER) -> bytes:
    body = struct.pack("<i20sI", -1, build_id, len(build_id)) + string(path)
    return record(67, body, mode | 1 << 15)


def compressed(data: bytes, piece_bytes: int, is_padded: bool = False) -> bytes:
    """A zstd frame with one stored block, which is never ended, cut into records."""
    stream = b"\x28\xb5\x2f\xfd\x00\x58" + (len(data) << 3).to_bytes(3, "little") + data
    pieces = [stream[at : at + piece_bytes] for at in range(0, len(stream), piece_bytes)]
    if is_padded:
        return b"".join(record(83, words(len(p)) + p + bytes(-len(p) % 8)) for p in pieces)
    return b"".join(record(81, piece) for piece in pieces)


def _names(events: Sequence[Event]) -> bytes:
    each = (
        event.attributes() + struct.pack("<I", 1) + counted(event.name) + words(number)
        for number, event in enumerate(events, 1)
    )
    return struct.pack("<II", len(events), 128) + b"".join(each)


def as_file(
    *records: bytes,
    events: Sequence[Event] = (Event(),),
    features: Mapping[int, bytes] | None = None,
) -> bytes:
    sections = dict(sorted({EVENT_NAMES: _names(events), **(features or {})}.items()))
    ids = words(*range(1, len(events) + 1))
    entries = b"".join(e.attributes() + words(104 + 8 * i, 8) for i, e in enumerate(events))
    data, data_at = b"".join(records), 104 + len(ids) + len(entries)
    places, at = b"", data_at + len(data) + 16 * len(sections)
    for section in sections.values():
        places += words(at, len(section))
        at += len(section)
    bits = sum(1 << feature for feature in sections)
    header = words(104, 144, 104 + len(ids), len(entries), data_at, len(data), 0, 0, bits, 0, 0, 0)
    return b"".join([b"PERFILE2", header, ids, entries, data, places, *sections.values()])


def as_pipe(*records: bytes, events: Sequence[Event] = (Event(),)) -> bytes:
    described = [record(64, e.attributes() + words(n)) for n, e in enumerate(events, 1)]
    names = record(80, words(EVENT_NAMES) + _names(events))
    return b"".join([b"PERFILE2", words(16), *described, names, *records])


def seeds() -> dict[str, bytes]:
    story = [
        kernel(build_id=b"k" * 20),
        mapping(0, TEXT + (1 << 30), "/lib/a-b.ko", mode=KERNEL),
        kernel_symbol(TEXT + (2 << 28), "bpf_prog", 1),
        name(5, "shop", 1),
        mapping(5, 0x10000, "/shop", 2, build_id=b"s" * 20),
        mapping(5, 0x20000, "//anon", 2),
        fork(5, 6, 3),
        lost(2, 3),
        sample(6, 4, [0x10010, 0x20010, 0x10020], [TEXT + 9, TEXT + (1 << 30) + 9]),
        exit_of(6, 5),
    ]
    stack = words(64, 0x7010, 0x10020, 0x7020, 0x20010, 0x7030, 0x10040, 0, 0, 64)

    def copied(machine: str, mask: int, registers: bytes) -> bytes:
        event = Event(more_fields=REGS | STACK | CGROUP, registers=mask)
        taken = sample(5, 4, [0x10010], more=words(2) + registers + stack + words(1))
        cgroup = change(19, words(1) + string("/a"), 0)
        return as_file(
            *story[3:6], cgroup, taken, events=[event], features={ARCH: counted(machine)}
        )

    group = [Event("cycles", 0, 0, READ | BRANCHES, 1 << 11), Event("cpu_atom/cycles/u", 0, 1)]
    read = sample(5, 4, [0x10010], counters=words(2, 7, 1, 9, 2), more=words(1, 0x10020, 0, 0))
    return {
        "file": as_file(*story, ROUND, features={BUILD_ID: build_id_entry("/shop", b"s" * 20)}),
        "pipe": as_pipe(*story, ROUND, lost_samples(1)),
        "compressed": as_pipe(compressed(b"".join(story), 300)),
        "x86": copied("x86_64", 0x1C0, words(0x7000, 0x7000, 0x10010)),
        "arm64": copied("aarch64", 0xF << 29, words(0x7000, 0x10030, 0x7000, 0x10010)),
        "group": as_file(*story[3:6], read, events=group),
    }


if __name__ == "__main__":
    for seed, content in seeds().items():
        Path(sys.argv[1], seed).write_bytes(content)
