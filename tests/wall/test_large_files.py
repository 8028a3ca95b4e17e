"""Threads that wait, and Python's callers, where the kernel lacks a part of a table at first."""

import gzip
import re
from pathlib import Path

import pytest

from e2e.test_vast_files import assert_whole, vast
from lib.build import build
from lib.wait import wait_until
from soak.churn import copy_as, template
from wall.test_daemon import queried

pytestmark = pytest.mark.full

CALLER = """
import ctypes, sys
def calls_library():
    ctypes.CDLL(sys.argv[1]).work(int(sys.argv[2]))
calls_library()
"""


def test_thread_that_waits_in_a_vast_file_is_whole(capture, cgroup):
    process = cgroup.spawn(vast(), "wait")
    wait_until(lambda: "vast) S" in Path(f"/proc/{process.pid}/stat").read_text(), "it to wait")
    assert_whole(capture("--wall", "--pid", process.pid, "-d", 0.5).finish())


@pytest.fixture
def crowded(daemon, cgroup, tmp_path):
    """crowded(COUNT, OPTIONS) is a daemon whose room for tables is taken by programs that never
    rest. Four leave less than the library's table needs, and more than five do not fit."""

    def start(count, *options):
        running = daemon("--cgroup", cgroup.path, "--limit", "tables=5M", *options)
        program = template(100_000, False)
        library = copy_as(template(50, True), 0, tmp_path / "0.so")
        for number in range(count):
            cgroup.spawn(copy_as(program, number, tmp_path / f"job-{number}"), library)
        wait_for_stack(running, *(f"job-{number};_start;" for number in range(count)))
        return running

    return start


def wait_for_stack(running, *patterns):
    def have_come():
        text = b"".join(gzip.decompress(file.read_bytes()) for file in running.files()).decode()
        return all(re.search(pattern, text) for pattern in patterns)

    wait_until(have_come, str(patterns))


def call_library(cgroup, waits):
    library = build("bulky.c", "-shared", "-fPIC", name="bulky.so")
    cgroup.spawn("/usr/bin/python3", "-B", "-c", CALLER, library, int(waits))


def test_python_comes_to_show_above_a_table_that_was_compressed(crowded, cgroup):
    running = crowded(7)
    call_library(cgroup, waits=False)
    wait_for_stack(running, r"calls_library.*;work")


def test_wait_comes_to_be_whole_in_a_table_that_was_compressed(crowded, cgroup, history):
    """A program whose table is compressed has its waits cut too, and may take the place first."""
    crowded(4, "--wall-frequency", 100)
    call_library(cgroup, waits=True)

    def is_whole():
        stacks = queried(history, "--wall").within("work").stacks
        return any(stack.reaches_entry() and stack.state == "sleep" for stack in stacks)

    wait_until(is_whole, "a whole stack of the wait")
