"""A passing failure does no lasting harm, and its warning gives the true cause.

Each test hurts a daemon of each sampler. Rig.finish() checks that no name was ever wrong, that no
warning blames a file, and that samples and losses agree with cpu.stat.
"""

import contextlib
import os
import resource
import secrets
import signal
import time

import pytest

from lib.wait import wait_until
from soak import faults, rig


@pytest.fixture
def stage(tmp_path):
    with contextlib.closing(rig.Rig(tmp_path)) as stage:
        yield stage


@pytest.fixture
def busy_stage(stage):
    """Both daemons have loaded a program's files, and named its frames."""
    stage.add_program()
    stage.warm_up()
    return stage


def inflict_until_felt(stage, hurts, needs_new_namer=False):
    """For more than an interval, while a new program starts and an old one first runs."""

    def start_programs():
        for subject in stage.subjects if needs_new_namer else ():
            wait_until(lambda: not subject.workers("namer"), "the idle namer to end")
        stage.add_program()
        stage.wake_old_program()

    faults.inflict(hurts, start_programs, 1.2, lambda: all(s.warnings for s in stage.subjects))


def assert_recovered(stage, cause):
    stage.assert_recovery()
    stage.finish()
    for subject in stage.subjects:
        assert cause in "\n".join(subject.warnings), subject.sampler


def test_faults_at_random(stage):
    faults.run(stage, secrets.randbits(32), minutes=0)


@pytest.mark.parametrize(
    "fault, cause",
    [
        (faults.processes_exhausted, "limit on processes"),
        (faults.descriptors_exhausted, "limit on file descriptors"),
    ],
    ids=["processes", "descriptors"],
)
def test_limit_that_is_reached_for_an_interval(busy_stage, fault, cause):
    reached = [fault(subject, -100) for subject in busy_stage.subjects]
    inflict_until_felt(busy_stage, reached, needs_new_namer=fault is faults.processes_exhausted)

    assert_recovered(busy_stage, cause)
    for subject in busy_stage.subjects:
        assert all(cause in line for line in subject.warnings), subject.daemon.stderr


def test_namer_that_is_killed_once(busy_stage):
    def kill_a_namer(subject):
        """Only new frames need one. One that has already answered goes without a warning."""
        if len(busy_stage.programs) > 3:
            busy_stage.retire(busy_stage.programs[1])
        busy_stage.add_program(size=1)
        deadline = time.monotonic() + 2 * rig.INTERVAL_MS / 1000
        while not subject.signal(signal.SIGKILL, "namer") and time.monotonic() < deadline:
            pass
        time.sleep(0.1)
        return subject.warnings

    for subject in busy_stage.subjects:
        wait_until(lambda: kill_a_namer(subject), "a namer to be killed at its work")
    assert_recovered(busy_stage, "killed")


@pytest.mark.full
def test_loaders_that_run_out_of_memory_until_it_is_raised(busy_stage):
    starved = [faults.memory_exhausted(subject, 1 << 16) for subject in busy_stage.subjects]
    inflict_until_felt(busy_stage, starved)

    assert_recovered(busy_stage, "memory")


def test_loaders_that_are_stopped_and_never_continued(busy_stage):
    stopped = {each: each.signal(signal.SIGSTOP, "loader") for each in busy_stage.subjects}
    assert all(stopped.values())
    busy_stage.add_program()
    busy_stage.wake_old_program()
    for subject, loaders in stopped.items():
        wait_until(lambda: not set(loaders) <= set(subject.workers()), "one to be given up")

    assert_recovered(busy_stage, "stopped")


@pytest.mark.parametrize("sampler", ["bpf", pytest.param("perf", marks=pytest.mark.full)])
def test_too_few_descriptors_from_the_start_are_named(agent, cgroup, spinner, sampler):
    """At each limit the capture is refused, or has its names, or says which limit cost them."""
    cgroup.warm(spinner)
    nr_short = 0
    # The shell that starts the agent needs the first few.
    for limit in range(12, 60 + 6 * os.cpu_count(), {"bpf": 4, "perf": 1}[sampler]):
        options = "--cgroup", cgroup.path, "--sampler", sampler, "-F", 999, "-d", 0.1, "-o", "-"
        run = agent(
            *options,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)),
        )
        run.process.wait()
        assert "gone before" not in run.stderr and "limit on processes" not in run.stderr, limit
        if b";main;run;heavy;spin" in run.stdout and "descriptors" not in run.stderr:
            break
        assert "ulimit -n" in run.stderr or "Too many open files" in run.stderr, (limit, run.stderr)
        nr_short += 1
    assert nr_short and run.process.returncode == 0


@pytest.mark.parametrize(
    "stack, is_wrong",
    [
        ("box-3;job-3;_start;__libc_start_main;main;later_00000003", False),
        ("0123456789ab;job-3;[incomplete];3.so+0x10", False),
        ("box-3;job-3;job-3+0x10;libc.so.6+0x10;job-3+0x20;later_00000003", False),
        ("box-3;job-3;_start;__libc_start_main;main;later_00000004", True),
        ("box-4;job-3;_start;__libc_start_main;main;later_00000003", True),
        ("box-3;job-3;[incomplete];4.so+0x10", True),
        ("box-3;job-3;[incomplete];filler_that_is_never_run_7", True),
        ("box-3;job-3;_start;__libc_start_main;later_00000003", True),
        ("box-3;job-3;main;later_00000003", True),
    ],
)
def test_judge_tells_a_wrong_stack_from_a_poor_one(stack, is_wrong):
    assert rig.is_wrong(stack) == is_wrong
