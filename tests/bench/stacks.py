"""Judges stacks by one rule for every profiler, from the frames and the workload's binaries.

A stack is whole if it is not marked incomplete, and its outermost user frame is where a thread or
a goroutine begins, by name or by file and offset. One that stops within libc's start-up code lacks
no frame of the program, and passes too. Samples of tasks that have no user stack, because they are
exiting or in the middle of execve, are left out. A sample that was dropped is not whole.

For Java and Node there are two more figures. "own code" is the share of all samples that are whole,
have the workload's own function, and have no generated frame that lacks a name. "in lang." is of
the samples that are seen to be in the language's code: the share in which all of that is named. It
leaves out the first of a loop of runs, for a profiler that tells cgroups apart.
"""

import functools
import re
from collections.abc import Iterable
from pathlib import Path

from bench.table import Figures
from lib import go
from lib.entry import (
    ENTRY_NAMES,
    LOADER_ENTRY_BYTES,
    entry_offset,
    libraries_of,
    thread_entry_offsets,
)
from lib.profile import Profile, Stack

LEAST_WHOLE_PERCENT = {"steady": 99.9, "storm": 99.9, "mixed": 99.9, "polyglot": 99, "large": 99}
FIRST_RUN = "first-run"  # a cgroup
LIBC_START_UP = {"__libc_start_main", "__libc_start_call_main", "start_thread"}
WITHOUT_USER_STACK = {"do_exit_[k]", "load_elf_binary_[k]"}
UNNAMED = re.compile(r"\[unknown\]|\[anonymous\].*|.+\+0x[0-9a-f]+")
# Code of the language that shows as nothing, or as V8's interpreter.
NAMELESS_CODE = re.compile(r"\[unknown\]|\[anonymous\].*|Builtins_InterpreterEntryTrampoline")


@functools.cache
def entry_code(program: Path) -> frozenset[str]:
    """Every `file+0xOFFSET` in the code where one of a program's threads begins."""
    starts = [(program, entry_offset(program))]
    for library in libraries_of(program):
        if library.name.startswith("ld-"):
            starts.append((library, entry_offset(library)))
        elif library.name.startswith("libc."):
            starts += [(library, offset) for offset in thread_entry_offsets(library)]
    names = [(file.resolve().name, start) for file, start in starts]
    return frozenset(
        f"{name}+{start + i:#x}" for name, start in names for i in range(LOADER_ENTRY_BYTES)
    )


def is_whole(stack: Stack, entries: set[str]) -> bool:
    user = stack.user
    if stack.incomplete or not user:
        return False
    return user[0].partition("@")[0].removesuffix(".abi0") in entries or "main" in user[:3]


def is_named(stack: Stack) -> bool:
    return not any(map(NAMELESS_CODE.fullmatch, stack.user))


def judge_language(judged: Profile, whole: Profile, own_function: str, dropped: int) -> Figures:
    def is_own(stack: Stack) -> bool:
        return any(re.search(own_function, frame) for frame in stack.user)

    def is_in_language(stack: Stack) -> bool:
        return is_own(stack) or not is_named(stack) or "_[j]" in str(stack)

    later = judged.where(lambda stack: not stack.roots or FIRST_RUN not in stack.cgroup)
    in_language = later.where(is_in_language)
    return {
        "own code %": 100 * whole.where(is_own).where(is_named).total / (judged.total + dropped),
        "in lang. %": 100 * in_language.where(is_named).total / max(1, in_language.total),
    }


def judge(
    profile: Profile, programs: Iterable[Path], dropped: int, own_function: str | None = None
) -> Figures:
    """The share of named frames is of user frames, each weighted by its samples."""
    if not profile.total:
        raise RuntimeError("a profiler gave no samples")
    entries = ENTRY_NAMES.union(go.ENTRY_NAMES, LIBC_START_UP, *map(entry_code, programs))
    judged = profile.where(lambda stack: WITHOUT_USER_STACK.isdisjoint(stack.frames))
    whole = judged.where(lambda stack: is_whole(stack, entries))
    frames = [(frame, stack.count) for stack in judged.stacks for frame in stack.user]
    named = sum(count for frame, count in frames if not UNNAMED.fullmatch(frame))
    figures = {
        "samples": profile.total + dropped,
        "dropped %": 100 * dropped / (profile.total + dropped),
        "whole %": 100 * whole.total / (judged.total + dropped),
        "named %": 100 * named / max(1, sum(count for _, count in frames)),
    }
    if own_function:
        figures.update(judge_language(judged, whole, own_function, dropped))
    if "silent" in profile.stats:
        figures["silent %"] = 100 * profile.stats["silent"] / profile.stats["samples"]
    return figures
