"""The lists of seconds in an interval's file, as docs/history-format.md describes them."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence


def split(seconds: bytes) -> Iterator[bytes]:
    """The lists of each cgroup."""
    rest = iter(seconds)
    for byte in rest:
        size, shift = byte & 0x7F, 7
        while byte & 0x80:
            byte = next(rest)
            size, shift = size | (byte & 0x7F) << shift, shift + 7
        yield bytes(itertools.islice(rest, size))


def _width(samples: int, nr_seconds: int) -> int:
    return max((nr_seconds // samples).bit_length() - 1, 0)


def _read_list(bits: Iterator[int], samples: int, nr_seconds: int) -> Counter[int]:
    def plain(width: int) -> int:
        return sum(next(bits) << place for place in range(width))

    def unary() -> int:
        return next(zeros for zeros, bit in enumerate(bits) if bit)

    def gamma() -> int:
        width = unary()
        return 1 << width | plain(width)

    found, second, count = Counter[int](), 0, 0
    if samples > 1 and plain(1):
        while samples > 0:
            change, length = gamma(), gamma()
            count += change // 2 if change % 2 else -(change // 2)
            found.update(dict.fromkeys(range(second, second + length), count))
            second, samples = second + length, samples - count * length
        assert samples == 0
    else:
        width = _width(samples, nr_seconds)
        for _ in range(samples):
            second += unary() << width | plain(width)
            found[second] += 1
    assert max(found) < nr_seconds
    return +found


def read(lists: bytes, counts: Sequence[int], nr_seconds: int) -> list[Counter[int]]:
    """The seconds of each of a cgroup's lines, which have those counts. Checks the totals."""
    bits = (byte >> place & 1 for byte in lists for place in range(8))
    totals, *lines = (_read_list(bits, count, nr_seconds) for count in (sum(counts), *counts))
    added = Counter[int]()
    for line in lines:
        added.update(line)
    assert added == totals and list(bits) in ([0] * padding for padding in range(8))
    return lines


def _plain(value: int, width: int) -> list[int]:
    return [value >> place & 1 for place in range(width)]


def _gamma(value: int) -> list[int]:
    width = value.bit_length() - 1
    return [0] * width + [1] + _plain(value, width)


def _write_list(seconds: Mapping[int, int], nr_seconds: int) -> list[int]:
    """As runs, wherever the format allows them."""
    if sum(seconds.values()) == 1:
        width = _width(1, nr_seconds)
        return [0] * (max(seconds) >> width) + [1] + _plain(max(seconds), width)
    bits, before = [1], 0
    for count, run in itertools.groupby(seconds.get(each, 0) for each in range(max(seconds) + 1)):
        bits += _gamma(2 * (count - before) + 1 if count >= before else 2 * (before - count))
        bits += _gamma(len(list(run)))
        before = count
    return bits


def write(lines: Sequence[Mapping[int, int]], nr_seconds: int) -> bytes:
    """One cgroup's lists, with their size before them."""
    totals = Counter[int]()
    for line in lines:
        totals.update(line)
    bits = [bit for each in (totals, *lines) for bit in _write_list(each, nr_seconds)]
    size = left = (len(bits) + 7) // 8
    head = b""
    while left > 0x7F:
        head, left = head + bytes([left & 0x7F | 0x80]), left >> 7
    number = int("".join(map(str, reversed(bits))), 2)
    return head + bytes([left]) + number.to_bytes(size, "little")
