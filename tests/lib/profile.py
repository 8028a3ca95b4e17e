"""Reads folded stacks and their accounting, checking every rule of both formats on each load."""

import gzip
import json
import math
import re
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from lib.entry import entry_frames

INCOMPLETE = "[incomplete]"
NEVER_RAN = "[never ran]"
WAITING = re.compile(r"\[waiting: (lock|disk|network|sleep|child|cpu|throttled|other)\]")
Key = TypeVar("Key", bound=Hashable)


def is_kernel(frame: str) -> bool:
    return frame.endswith("_[k]") or frame == "[kernel]"


@dataclass(frozen=True)
class Stack:
    """One line. `roots` are the frames that --group-by adds, and `frames` all the others.

    The two marks of a wall-clock profile are not among them, but in `state` and `never_ran`.
    """

    roots: tuple[str, ...]
    frames: tuple[str, ...]
    count: int
    state: str = "running"
    never_ran: bool = False

    def __str__(self) -> str:
        first = (NEVER_RAN,) if self.never_ran else ()
        last = () if self.state == "running" else (f"[waiting: {self.state}]",)
        return f"{';'.join(self.roots + first + self.frames + last)} {self.count}"

    @property
    def cgroup(self) -> str:
        return self.roots[0]

    @property
    def process(self) -> str:
        return self.roots[1]

    @property
    def incomplete(self) -> bool:
        return INCOMPLETE in self.frames

    @property
    def kernel(self) -> tuple[str, ...]:
        return tuple(filter(is_kernel, self.frames))

    @property
    def kernel_only(self) -> bool:
        return self.kernel == self.frames

    @property
    def user(self) -> tuple[str, ...]:
        """The physical user frames: neither inlined calls nor the mark."""
        return tuple(
            f for f in self.frames if not (is_kernel(f) or f.endswith("_[i]") or f == INCOMPLETE)
        )

    def runs_in(self, innermost: tuple[str, ...]) -> bool:
        """Whether these are its last frames, but for those of an interrupt or a system call."""
        return tuple(f for f in self.frames if not is_kernel(f))[-len(innermost) :] == innermost

    def since(self, function: str) -> tuple[str, ...]:
        """The user frames from the outermost `function` inward; none if it is not there."""
        user = self.user
        return user[user.index(function) :] if function in user else ()

    def reaches_entry(self, *programs: Path) -> bool:
        """Judged by the outermost frame, not by the mark. Name the programs that are stripped."""
        return bool(self.user) and self.user[0] in entry_frames(*programs)


@dataclass(frozen=True, repr=False)
class Profile:
    """`stats` is the whole capture's, also in a selection."""

    stacks: tuple[Stack, ...]
    stats: dict[str, Any]

    def __repr__(self) -> str:
        return f"<{self.total} samples in {len(self.stacks)} stacks>"

    def __str__(self) -> str:
        hottest = sorted(self.stacks, key=lambda stack: -stack.count)[:12]
        return "\n".join([f"{self!r} {self.stats}", *(str(stack)[-600:] for stack in hottest)])

    @property
    def total(self) -> int:
        return sum(stack.count for stack in self.stacks)

    @property
    def lost(self) -> int:
        return sum(self.stats["lost"].values())

    def where(self, predicate: Callable[[Stack], object]) -> "Profile":
        return Profile(tuple(filter(predicate, self.stacks)), self.stats)

    def within(self, function: str) -> "Profile":
        """The samples that have `function` among their frames."""
        return self.where(lambda stack: function in stack.frames)

    def counts(self, key: Callable[[Stack], Key]) -> Counter[Key]:
        counts: Counter[Key] = Counter()
        for stack in self.stacks:
            counts[key(stack)] += stack.count
        return counts

    def share(self, predicate: Callable[[Stack], object]) -> float:
        assert self.total, f"no samples: {self}"
        return self.where(predicate).total / self.total

    def whole_share(self, *programs: Path) -> float:
        """Of the samples that have a user stack, the share that reaches the entry point."""
        with_user_stack = self.where(lambda stack: not stack.kernel_only)
        return with_user_stack.share(lambda stack: stack.reaches_entry(*programs))

    def assert_share(self, predicate: Callable[[Stack], object], expected: float) -> None:
        """Allows for sampling noise: four standard deviations, and a point for start-up."""
        assert self.total >= 200, f"too few samples to judge a share: {self}"
        room = 4 * math.sqrt(expected * (1 - expected) / self.total) + 0.01
        share = self.share(predicate)
        assert abs(share - expected) <= room, f"{share:.3f} is not {expected:.3f}: {self}"


def parse_line(line: str, roots: int) -> Stack:
    assert not re.search(r"[\x00-\x1f\x7f-\x9f]", line), f"control character: {line!r}"
    text, _, count = line.rpartition(" ")
    assert re.fullmatch(r"[1-9][0-9]*", count), f"no count: {line!r}"
    assert not re.search(r" [0-9]+(\.[0-9]*)?$", text), f"leaf ends in a number: {line!r}"

    names = tuple(text.split(";"))
    assert all(names) and len(names) > roots, f"empty or missing frame: {line!r}"
    waiting, never_ran = WAITING.fullmatch(names[-1]), names[roots] == NEVER_RAN
    frames = names[roots + never_ran : len(names) - bool(waiting)]
    stack = Stack(
        names[:roots], frames, int(count), waiting[1] if waiting else "running", never_ran
    )
    assert INCOMPLETE not in stack.frames[1:], f"mark is not outermost: {line!r}"
    innermost = stack.frames[len(stack.frames) - len(stack.kernel) :]
    assert innermost == stack.kernel, f"user frame called by the kernel: {line!r}"
    return stack


def check_accounting(profile: Profile) -> None:
    stats = profile.stats
    assert {"sampler", "event", "frequency_hz", "duration_s"} <= stats.keys(), stats
    assert stats["samples"] == stats["written"] + profile.lost, stats
    assert stats["written"] == profile.total, profile
    assert stats["lost"].get("stack_missing", 0) == 0, stats
    assert 0 <= stats.get("silent", 0) <= stats["samples"], stats

    # A sample may be counted under a reason, and lost afterwards.
    marked = profile.where(lambda stack: stack.incomplete).total
    assert 0 <= sum(stats["incomplete"].values()) - marked <= profile.lost, (marked, stats)
    kernel_only = profile.where(lambda stack: stack.kernel_only).total
    assert 0 <= stats["kernel_only"] - kernel_only <= profile.lost, (kernel_only, stats)


def parse(folded: bytes, stats: str | bytes | None = None, roots: int = 2) -> Profile:
    """`stats` is the JSON of --stats, and `roots` the number of names given to --group-by."""
    *lines, rest = folded.split(b"\n")
    assert not rest, f"no final newline: {rest!r}"
    for line, following in zip(lines, lines[1:]):
        assert line <= following, f"not sorted: {line!r} before {following!r}"

    stacks = tuple(parse_line(line.decode(), roots) for line in lines)
    seen = Counter(line.rpartition(b" ")[0] for line in lines)
    assert len(seen) == len(stacks), f"repeated stack: {seen.most_common(1)}"

    profile = Profile(stacks, {} if stats is None else json.loads(stats))
    if stats is not None:
        check_accounting(profile)
    return profile


def load(folded: Path, stats: Path | None = None, roots: int = 2) -> Profile:
    data = folded.read_bytes()
    if folded.suffix == ".gz":
        data = gzip.decompress(data)
    return parse(data, stats.read_bytes() if stats else None, roots)
