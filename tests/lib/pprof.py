"""Reads pprof by its field numbers, with none of the agent's code.

It insists on all that Parca's server does before it stores a profile, so every test that reads a
profile through here also checks that.
"""

import gzip
from collections import defaultdict
from typing import Any, NamedTuple

Message = dict[int, list[Any]]


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def fields(data: bytes) -> Message:
    found, at = defaultdict[int, list[Any]](list), 0
    while at < len(data):
        tag, at = _varint(data, at)
        value, at = (8, at) if tag & 7 == 1 else _varint(data, at)
        assert tag & 7 in (0, 1, 2)
        found[tag >> 3].append(data[at : at + value] if tag & 7 else value)
        at += value if tag & 7 else 0
    return found


def _one(message: Message, number: int) -> Any:
    return message[number][-1] if message[number] else 0


def _packed(data: bytes) -> list[int]:
    values, at = [], 0
    while at < len(data):
        value, at = _varint(data, at)
        values.append(value - (value >> 63 << 64))
    return values


class Mapping(NamedTuple):
    path: str = ""
    build_id: str = ""
    start: int = 0
    end: int = 0
    offset: int = 0


class Line(NamedTuple):
    function: str
    file: str
    line: int
    is_inlined: bool
    address: int
    mapping: Mapping


class Sample(NamedTuple):
    lines: list[Line]  # outermost first
    values: list[int]
    labels: dict[str, str]  # those that are text
    time_ms: int | None


class Profile(NamedTuple):
    types: list[str]  # of the values, and then of the period
    period: int
    time_ns: int
    duration_ns: int
    comments: list[str]
    mappings: list[Mapping]
    samples: list[Sample]


def _by_id(kind: str, encoded: list[bytes], checks_ids: bool) -> dict[int, Message]:
    messages = {_one(each, 1): each for each in map(fields, encoded)}
    in_order = list(messages) == list(range(1, len(encoded) + 1))
    assert in_order or not checks_ids, f"{kind} n must have the ID n"
    return messages


def read(packed: bytes, checks_ids: bool = True) -> Profile:
    """Fails on a reference to a string, mapping, function or location that is not there."""
    profile = fields(gzip.decompress(packed))
    texts = [text.decode() for text in profile[6]]
    assert texts[0] == ""

    def text(message: Message, number: int) -> Any:
        return texts[_one(message, number)]

    mappings = {
        n: Mapping(text(each, 5), text(each, 6), _one(each, 2), _one(each, 3), _one(each, 4))
        for n, each in _by_id("mapping", profile[3], checks_ids).items()
    }
    functions = {
        n: (text(each, 2) or text(each, 3), text(each, 4), text(each, 3))
        for n, each in _by_id("function", profile[5], checks_ids).items()
    }
    locations = {}
    for n, each in _by_id("location", profile[4], checks_ids).items():
        mapping = mappings[_one(each, 2)] if _one(each, 2) else Mapping()
        locations[n] = [
            Line(*functions[_one(line, 1)][:2], _one(line, 2), depth > 0, _one(each, 3), mapping)
            for depth, line in enumerate(map(fields, reversed(each[4])))
        ]
    samples = []
    for each in map(fields, profile[2]):
        lines = [line for n in reversed(_packed(each[1][0])) for line in locations[n]]
        labels = {text(label, 1): text(label, 2) for label in map(fields, each[3]) if not label[4]}
        numbers = {text(label, 1): _one(label, 3) for label in map(fields, each[3]) if label[4]}
        samples.append(Sample(lines, _packed(each[2][0]), labels, numbers.get("time")))
        assert len(samples[-1].values) == len(profile[1]) and "" not in labels
    types = [f"{text(each, 1)}:{text(each, 2)}" for each in map(fields, profile[1] + profile[11])]
    comments = [texts[n] for each in profile[13] for n in _packed(each)]
    facts = _one(profile, 12), _one(profile, 9), _one(profile, 10)
    return Profile(types, *facts, comments, list(mappings.values()), samples)
