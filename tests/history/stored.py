"""Reads a history as docs/history-format.md describes it, with none of the agent's code."""

import calendar
import gzip
import re
import struct
import time
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from history import second_lists
from lib.profile import parse

NAME = re.compile(r"(\d{8}T\d{6})\.(\d{3})Z-(\d+)ms-(\d+)\.folded\.gz")
CARRIER = struct.Struct("<12x2sH")
CARRIER_TRAILER_BYTES = 10


@dataclass(frozen=True)
class Member:
    name: str
    offset: int
    size: int
    stacks: Counter[str]
    # The samples of each stack in each Unix second. Empty if the interval has no seconds.
    timed: Counter[tuple[str, int]]


@dataclass(frozen=True)
class Interval:
    path: Path
    start_ms: int
    end_ms: int
    number: int
    facts: dict[str, str]
    members: tuple[Member, ...]

    @property
    def total(self) -> int:
        return sum(member.stacks.total() for member in self.members)


def counts(folded: bytes, roots: int = 2) -> Counter[str]:
    stacks = parse(folded, roots=roots).stacks
    return Counter({";".join(stack.roots + stack.frames): stack.count for stack in stacks})


def _index(data: bytes) -> tuple[str, bytes, int]:
    """With what follows it, and the offset of the first member that has data."""
    payload, at = b"", 0
    while data[at : at + 4] == b"\x1f\x8b\x08\x04":
        subfield, size = CARRIER.unpack_from(data, at)
        assert subfield == b"SF"
        payload += data[at + CARRIER.size : at + CARRIER.size + size]
        at += CARRIER.size + size + CARRIER_TRAILER_BYTES
    first_line, _, packed = payload.partition(b"\n")
    inflater = zlib.decompressobj()
    index = inflater.decompress(packed)
    assert first_line.decode() == f"stackfold-history 1 {len(packed)} {len(index)}"
    return index.decode(), inflater.unused_data, at


def _timed(folded: bytes, lists: bytes, facts: dict[str, str]) -> Counter[tuple[str, int]]:
    lines = [line.rpartition(" ") for line in folded.decode().split("\n")[:-1]]
    first, start_ms = divmod(int(facts["start_ms"]), 1000)
    nr_seconds = (start_ms + int(facts["duration_ms"]) + 999) // 1000
    seconds = second_lists.read(lists, [int(count) for _, _, count in lines], nr_seconds)
    return Counter(
        {
            (stack, first + second): samples
            for (stack, _, _), each in zip(lines, seconds)
            for second, samples in each.items()
        }
    )


def read(path: Path) -> Interval:
    """Checks that the name, the index and the stacks agree."""
    data = path.read_bytes()
    index, seconds, at = _index(data)
    lines = [line.split("\t") for line in index.splitlines()]
    facts, members = {key: fields[0] for key, *fields in lines if key != "cgroup"}, []
    assert ("seconds" in facts) == (
        ["seconds", "1", str(len(seconds)), str(zlib.crc32(seconds))] in lines
    )
    lists = second_lists.split(seconds)
    for fields in (fields for key, *fields in lines if key == "cgroup"):
        size, crc, samples = map(int, fields[:3])
        packed = data[at : at + size]
        folded = gzip.decompress(packed)
        timed = _timed(folded, next(lists), facts) if seconds else Counter()
        members.append(Member(fields[7], at, size, counts(folded), timed))
        assert (zlib.crc32(packed), members[-1].stacks.total()) == (crc, samples), path
        at += size
    assert at == len(data), path

    name = NAME.fullmatch(path.name)
    assert name, path
    start_ms = calendar.timegm(time.strptime(name[1], "%Y%m%dT%H%M%S")) * 1000 + int(name[2])
    assert (str(start_ms), name[3]) == (facts["start_ms"], facts["duration_ms"]), path
    interval = Interval(path, start_ms, start_ms + int(name[3]), int(name[4]), facts, (*members,))
    lost = sum(map(int, re.findall(r"=(\d+)", facts.get("lost", ""))))
    assert interval.total == int(facts["written"]) == int(facts["samples"]) - lost, facts
    return interval


def size_of_seconds(path: Path) -> int:
    """All that the file would be shorter by without them."""
    index, seconds, _ = _index(path.read_bytes())
    plain = re.sub(r"(?m)^seconds\t.*\n", "", index)
    return len(seconds) + len(zlib.compress(index.encode())) - len(zlib.compress(plain.encode()))


def read_all(directory: Path) -> list[Interval]:
    """In the order of writing."""
    return sorted(map(read, directory.glob("*.folded.gz")), key=lambda each: each.number)


def sum_of(intervals: Iterable[Interval], *names: str) -> Counter[str]:
    """The stacks of those cgroups, or of all."""
    members = (member for interval in intervals for member in interval.members)
    return sum((each.stacks for each in members if not names or each.name in names), Counter())


def timed_sum_of(intervals: Iterable[Interval]) -> Counter[tuple[str, int]]:
    return sum((each.timed for interval in intervals for each in interval.members), Counter())
