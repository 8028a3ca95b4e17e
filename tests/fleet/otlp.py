"""Reads OTLP's profiles by their field numbers, with none of the agent's code.

It insists on what the protocol demands or advises of a dictionary, so every test that reads a
request through here also checks that.
"""

import gzip
import struct
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lib.pprof import Message, _one, _packed, fields

PATH = "/v1development/profiles"
MAPPINGS, LOCATIONS, FUNCTIONS, LINKS, STRINGS, ATTRIBUTES, STACKS = range(1, 8)


class Frame(NamedTuple):
    function: str
    file: str = ""
    type: str = ""
    mapping: str = ""
    build_id: str = ""
    is_inlined: bool = False

    def __str__(self) -> str:
        return f"{self.function} ({self.file})" if self.file else self.function


@dataclass
class Exported:
    size: int  # without compression
    resource: dict[str, str]
    id: bytes
    types: list[str]  # of the values, and then of the period
    period: int
    time_ns: int
    duration_ns: int
    frames: set[Frame] = field(default_factory=set)
    stacks: Counter[str] = field(default_factory=Counter)  # PROCESS;FRAMES, without endings
    times: Counter[tuple[str, int]] = field(default_factory=Counter)  # by stack, and time in ns


class _Dictionary:
    def __init__(self, data: bytes) -> None:
        self._tables = fields(data)
        self._used = {(table, 0) for table in range(1, 8)}
        assert fields(self._tables[LINKS][0]) == {1: [bytes(16)], 2: [bytes(8)]}
        assert all(self._tables[table][0] == b"" for table in range(1, 8) if table != LINKS)
        assert all(len(set(entries)) == len(entries) for entries in self._tables.values())

    def _take(self, table: int, index: int) -> bytes:
        self._used.add((table, index))
        return bytes(self._tables[table][index])

    def text(self, message: Message, number: int) -> str:
        return self._take(STRINGS, _one(message, number)).decode()

    def attributes(self, message: Message, number: int) -> dict[str, str]:
        entries = (fields(self._take(ATTRIBUTES, each)) for each in _repeated(message, number))
        return _unique((self.text(each, 1), _text_value(each)) for each in entries)

    def frames(self, stack: int) -> list[Frame]:
        """The outermost first."""
        frames = []
        for index in _repeated(fields(self._take(STACKS, stack)), 1):
            location = fields(self._take(LOCATIONS, index))
            mapping = fields(self._take(MAPPINGS, _one(location, 1)))
            kind = self.attributes(location, 4).get("profile.frame.type", "")
            build_id = self.attributes(mapping, 5).get("process.executable.build_id.gnu", "")
            for depth, line in enumerate(map(fields, location[3]), 1):
                function = fields(self._take(FUNCTIONS, _one(line, 1)))
                source = self.text(function, 1), self.text(function, 3)
                code = kind, self.text(mapping, 4), build_id
                frames.append(Frame(*source, *code, depth < len(location[3])))
        return frames[::-1]

    def is_all_used(self) -> bool:
        return len(self._used) == sum(map(len, self._tables.values()))


def _repeated(message: Message, number: int) -> list[int]:
    return _packed(b"".join(message[number]))


def _text_value(pair: Message) -> str:
    return str(fields(pair[2][0])[1][0].decode())


def _unique(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    listed = list(pairs)
    assert len(dict(listed)) == len(listed)
    return dict(listed)


def _only(message: Message, number: int) -> Any:
    (value,) = message[number]
    return value


def _add_sample(exported: Exported, dictionary: _Dictionary, sample: Message) -> None:
    frames = dictionary.frames(_one(sample, 1))
    process = dictionary.attributes(sample, 2)["process.executable.name"]
    stack = ";".join([process, *map(str, frames)])
    times = [time for (time,) in struct.iter_unpack("<Q", b"".join(sample[5]))]
    values = _repeated(sample, 4)
    # Pyroscope refuses a sample with more than one value.
    assert len(values) == (0 if times else 1)
    assert all(0 <= time - exported.time_ns < exported.duration_ns for time in times)
    exported.frames.update(frames)
    exported.stacks[stack] += len(times) or values[0]
    exported.times.update((stack, time) for time in times)


def read_request(body: bytes) -> Exported:
    """Of one profile."""
    plain = gzip.decompress(body)
    request = fields(plain)
    dictionary, of_resource = _Dictionary(_only(request, 2)), fields(_only(request, 1))
    of_scope = fields(_only(of_resource, 2))
    profile = fields(_only(of_scope, 2))
    pairs = map(fields, fields(_only(of_resource, 1))[1])
    types = (fields(_only(profile, number)) for number in (1, 5))
    exported = Exported(
        len(plain),
        _unique((pair[1][0].decode(), _text_value(pair)) for pair in pairs),
        _only(profile, 7),
        [f"{dictionary.text(each, 1)}:{dictionary.text(each, 2)}" for each in types],
        _only(profile, 6),
        int.from_bytes(_only(profile, 3), "little"),
        _only(profile, 4),
    )
    for sample in profile[2]:
        _add_sample(exported, dictionary, fields(sample))
    assert fields(_only(of_scope, 1)) == {1: [b"stackfold"]}
    assert dictionary.is_all_used() and len(exported.id) == 16 and any(exported.id)
    assert exported.times.total() in (0, exported.stacks.total())
    return exported


def stacks_in(profiles: Iterable[Exported]) -> Counter[str]:
    return sum((each.stacks for each in profiles), Counter())


def _short_field(number: int, data: bytes) -> bytes:
    assert len(data) < 128
    return bytes([number << 3 | 2, len(data)]) + data


def partial_success(nr_rejected: int, message: str) -> bytes:
    return _short_field(1, bytes([1 << 3, nr_rejected]) + _short_field(2, message.encode()))


def status(message: str) -> bytes:
    """Its code is spelled out as 0, so that a NUL comes before the text."""
    return bytes([1 << 3, 0]) + _short_field(2, message.encode())
