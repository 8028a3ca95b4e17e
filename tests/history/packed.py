"""Reads packs as docs/history-packs.md describes them, with none of the agent's code."""

import calendar
import re
import struct
import time
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import zstandard

NAME = re.compile(r"(\d{8}T\d{6})\.(\d{3})Z-(\d+)ms-(\d+)-(\d+)-(\d+)\.(?:wall-)?pack")
LABEL = struct.Struct("<16s6I")
NR_INDEX_STREAMS, NR_BLOCK_STREAMS = 7, 12


class Stream:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def __bool__(self) -> bool:
        return self.at < len(self.data)

    def take(self, size: int) -> bytes:
        self.at += size
        return self.data[self.at - size : self.at]

    def number(self) -> int:
        value = shift = 0
        while (byte := self.take(1)[0]) >= 128:
            value, shift = value | (byte - 128) << shift, shift + 7
        return value | byte << shift

    def numbers(self, count: int) -> list[int]:
        return [self.number() for _ in range(count)]

    def text(self) -> str:
        return self.take(self.data.index(0, self.at) + 1 - self.at)[:-1].decode()


@dataclass(frozen=True)
class Line:
    stack: str
    samples: int
    seconds: dict[int, int]  # counted from the one in which the interval begins


@dataclass(frozen=True)
class Member:
    name: str
    lines: tuple[Line, ...]
    frame_files: str

    @property
    def stacks(self) -> Counter[str]:
        return Counter({line.stack: line.samples for line in self.lines})


@dataclass(frozen=True)
class Interval:
    number: int
    start_ms: int
    end_ms: int
    seconds_step: int
    facts: dict[str, str]
    members: tuple[Member, ...]


class Pack:
    """`places` has where each part of the file lies, such as "names 2" and "block db"."""

    def __init__(self, path: Path) -> None:
        self.path, self.data = path, path.read_bytes()
        magic, version, index_size, index_crc, names_size, blocks_size, crc = LABEL.unpack_from(
            self.data
        )
        assert (magic, version, crc) == (b"stackfold-pack\n\0", 1, zlib.crc32(self.data[:36]))
        self.places: dict[str, range] = {}
        at = 0
        for part, size in {
            **{"label 1": LABEL.size, "index 1": index_size, "names 1": names_size},
            **{"blocks": blocks_size},
            **{"index 2": index_size, "names 2": names_size, "label 2": LABEL.size},
        }.items():
            self.places[part], at = range(at, at + size), at + size
        assert at == len(self.data)
        for part in "label", "index", "names":
            assert self.part(f"{part} 1") == self.part(f"{part} 2")
        self.index = streams_of(self.part("index 1"), index_crc, NR_INDEX_STREAMS)
        at, blocks, owners = self.places["blocks"].start, *(Stream(s.data) for s in self.index[4:6])
        while blocks:
            size, _ = blocks.numbers(2)
            self.places[f"block {_fields(owners.text())[0]}"], at = range(at, at + size), at + size

    def part(self, name: str) -> bytes:
        return self.data[self.places[name].start : self.places[name].stop]

    def _names(self, chunks: Stream) -> Iterator[str]:
        data = Stream(self.part("names 1"))
        while chunks:
            count, size, crc = chunks.numbers(3)
            (text,) = streams_of(data.take(size), crc, 1)
            yield from (text.text() for _ in range(count))

    def intervals(self) -> list[Interval]:
        """Checks that the name, the index and the stacks agree."""
        stamps, facts, rows, reasons, blocks, owners, chunks = (Stream(s.data) for s in self.index)
        names, data, members = list(self._names(chunks)), Stream(self.part("blocks")), []
        while blocks:
            size, crc = blocks.numbers(2)
            name = _fields(owners.text())[0]
            streams = streams_of(data.take(size), crc, NR_BLOCK_STREAMS)
            members.append(_members(name, _stacks(names, streams[:6]), streams[6:]))

        intervals = []
        while stamps:
            number, start_ms, duration_ms, step, nr_rows = stamps.numbers(5)
            known = {key: value for key, value, *_ in map(_fields, facts.text().splitlines())}
            own = []
            for _ in range(nr_rows):
                block, samples, *_ = rows.numbers(5)
                reasons.text()
                own.append(next(members[block]))
                assert own[-1].stacks.total() == samples
            assert sum(each.stacks.total() for each in own) == int(known["written"])
            end_ms = start_ms + duration_ms
            intervals.append(Interval(number, start_ms, end_ms, step, known, tuple(own)))
        assert not rows and not reasons and not any(next(each, None) for each in members)
        self._check_name(intervals)
        return intervals

    def _check_name(self, intervals: list[Interval]) -> None:
        name = NAME.fullmatch(self.path.name)
        assert name, self.path
        start_ms = calendar.timegm(time.strptime(name[1], "%Y%m%dT%H%M%S")) * 1000 + int(name[2])
        assert start_ms == min(each.start_ms for each in intervals)
        assert start_ms + int(name[3]) == max(each.end_ms for each in intervals)
        numbers = intervals[0].number, intervals[-1].number, len(intervals)
        assert tuple(map(int, name.groups()[3:])) == numbers


def _fields(line: str) -> list[str]:
    return [*line.split("\t"), ""]


def streams_of(section: bytes, crc: int, count: int) -> list[Stream]:
    assert zlib.crc32(section) == crc
    data = Stream(section)
    frames = [data.take(data.number()) for _ in range(count)]
    assert not data
    return [Stream(frame and zstandard.decompress(frame)) for frame in frames]


def _steps(stream: Stream, how_many: int, count: int) -> Iterator[int]:
    position = 0
    for _ in range(how_many):
        position = (position + stream.number()) % count
        yield position


def _stacks(pack_names: list[str], streams: list[Stream]) -> list[str]:
    gaps, nr_callees, callees, kept, added, ranks = streams
    names, number = [], -1
    while gaps:
        number += gaps.number() + 1
        names.append(pack_names[number])
    outermost, *called_by = (
        list(_steps(callees, nr_callees.number(), len(names))) for _ in range(len(names) + 1)
    )
    stacks: list[str] = []
    frames: list[int] = []
    while added:
        del frames[kept.number() :]
        for _ in range(added.number()):
            choice = called_by[frames[-1]] if frames else outermost
            frames.append(choice[ranks.number() if len(choice) > 1 else 0])
        stacks.append(";".join(names[frame] for frame in frames))
    assert not any(streams)
    return stacks


def _members(name: str, stacks: list[str], streams: list[Stream]) -> Iterator[Member]:
    frame_files, steps, members, counts, gaps, second_counts = streams
    while members:
        nr_lines, has_seconds = members.numbers(2)
        lines = []
        for stack in _steps(steps, nr_lines, len(stacks)):
            samples, seconds, second = counts.number(), {}, -1
            left = samples if has_seconds else 0
            while left:
                second += gaps.number() + 1
                seconds[second] = second_counts.number() + 1 if left > 1 else 1
                left -= seconds[second]
            lines.append(Line(stacks[stack], samples, seconds))
        yield Member(name, tuple(lines), frame_files.text())
    assert not any(streams)


def packs_in(directory: Path) -> list[Path]:
    return sorted(path for path in directory.iterdir() if NAME.fullmatch(path.name))


def read_all(directory: Path) -> list[Interval]:
    """In the order of writing."""
    intervals = (each for path in packs_in(directory) for each in Pack(path).intervals())
    return sorted(intervals, key=lambda each: each.number)
