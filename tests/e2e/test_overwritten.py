"""A program that is written over has its own names, or none."""

import subprocess
import tempfile
from pathlib import Path

import pytest

from lib.build import build

PROGRAM = """
__attribute__((noinline)) void in_%(name)s(void) { for (volatile int i = 0; i < %(loops)d; i++); }
void _start(void) { in_%(name)s(); asm("syscall" :: "a"(231), "D"(0)); }
"""
# Enough of these take a worker longer to read than the program takes to run.
PADDING = 'asm(".text; .type pad%d,@function; pad%d: .cfi_startproc; ret; .cfi_endproc");\n'
NAMES = "pear", "plum"


@pytest.fixture
def directory():
    """In memory, so that a program can be written, run and written again within one tick."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        yield Path(name)


def make(directory, name, loops, nr_padding):
    source = PROGRAM % {"name": name, "loops": loops}
    source += "".join(PADDING % (number, number) for number in range(nr_padding))
    command = "gcc", "-O2", "-static", "-nostdlib", "-xc", "-", "-o", directory / f"{name}.built"
    subprocess.run(command, input=source.encode(), check=True)
    (directory / name).symlink_to("program")
    return directory / name, directory / f"{name}.built"


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
@pytest.mark.parametrize(
    "loops, nr_padding, rounds", [(3_000_000, 20000, 25), (300_000, 0, 300)], ids=["large", "tiny"]
)
def test_programs_that_take_turns_at_one_inode(
    capture, cgroup, directory, sampler, loops, nr_padding, rounds
):
    pear, plum = (make(directory, name, loops, nr_padding) for name in NAMES)
    running = capture("--cgroup", cgroup.path, "--sampler", sampler, frequency=1999)
    cgroup.run(build("overwrite.c"), directory / "program", rounds, *pear, *plum)
    profile = running.stop()

    for own, other in (NAMES, NAMES[::-1]):
        samples = profile.where(lambda stack: stack.process == own and stack.user)
        assert samples.total > 30, str(profile)
        assert samples.within(f"in_{other}").total == 0, str(samples)


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_program_that_is_run_as_soon_as_it_is_written(capture, cgroup, directory, sampler):
    """It comes last, since one that is written over before a loader reads it has no names."""
    plum, pear = make(directory, "plum", 1, 0), make(directory, "pear", 400_000_000, 0)
    running = capture("--cgroup", cgroup.path, "--sampler", sampler)
    cgroup.run(build("overwrite.c"), directory / "program", 1, *plum, *pear)
    samples = running.stop().where(lambda stack: stack.process == "pear" and stack.user)

    assert samples.within("in_pear").total > 0.9 * samples.total > 30, str(samples)
