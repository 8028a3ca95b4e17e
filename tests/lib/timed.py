"""Writes pprof files with times as docs/time.md describes them, with none of the agent's code."""

import gzip
import json
from collections.abc import Iterable
from pathlib import Path

START_S = 1_800_000_000
# A folded stack, the millisecond at which its slot begins or None, and its samples.
Count = tuple[str, int | None, int]

# Ten seconds at 100 Hz: `serve` takes half a CPU throughout, and `collect` one from 4 to 6 s.
SPIKE: list[Count] = [
    *(("web;app;main;serve", ms, 5) for ms in range(0, 10_000, 100)),
    *(("db;pg;main;collect;mark", ms, 10) for ms in range(4000, 6000, 100)),
]


def _varint(value: int) -> bytes:
    value %= 1 << 64
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _message(*fields: tuple[int, int | bytes]) -> bytes:
    return b"".join(
        _varint(number << 3) + _varint(value)
        if isinstance(value, int)
        else _varint(number << 3 | 2) + _varint(len(value)) + value
        for number, value in fields
    )


def write(
    path: Path,
    counts: Iterable[Count] = SPIKE,
    start_s: float = START_S,
    duration_s: float = 10,
    step_ms: int = 100,
    hz: int = 100,
    comment: str | None = None,
    **facts: object,
) -> Path:
    """A start of 0 is no date. The first two frames of each stack are its cgroup and process."""
    strings, frames = {"": 0}, dict[str, int]()
    start_ns, duration_ns = round(start_s * 1000) * 10**6, round(duration_s * 1000) * 10**6
    period, samples, total = 10**9 // hz, [], 0

    def text(words: str) -> int:
        return strings.setdefault(words, len(strings))

    for stack, ms, count in counts:
        ids = [frames.setdefault(name, len(frames) + 1) for name in reversed(stack.split(";"))]
        fields = [(1, b"".join(map(_varint, ids))), (2, _varint(count) + _varint(count * period))]
        if ms is not None:
            fields.append((3, _message((1, text("time")), (3, ms), (4, text("milliseconds")))))
        samples.append((2, _message(*fields)))
        total += count
    usual = {"sampler": "bpf", "event": "cpu-clock", "frequency_hz": hz, "period": period}
    usual |= {"written": total, "group_by": ["cgroup", "process"]}
    times = comment or f"step_ns={step_ms * 10**6} start_ns={start_ns} duration_ns={duration_ns}"
    noun = "wall" if facts.get("event") == "wall" else "cpu"
    value = _message((1, text(noun)), (2, text("nanoseconds")))
    profile = _message(
        (1, _message((1, text("samples")), (2, text("count")))),
        (1, value),
        *samples,
        *((4, _message((1, n), (4, _message((1, n))))) for n in frames.values()),
        *((5, _message((1, n), (2, text(name)))) for name, n in frames.items()),
        (9, start_ns),
        (10, duration_ns),
        (11, value),
        (12, period),
        (13, text(f"#stackfold {json.dumps(usual | facts)}")),
        (13, text(f"#stackfold-times {times}")),
    )
    path.write_bytes(gzip.compress(profile + _message(*((6, each.encode()) for each in strings))))
    return path
