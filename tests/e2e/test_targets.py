"""A capture holds its targets, all that descends from them, and nothing else."""

import shutil
import signal
import subprocess

import pytest

from lib.build import build
from lib.expect import TIMERS_MAY_STALL
from lib.wait import wait_until


@pytest.fixture
def called(spinner, tmp_path):
    """called(NAME) is a spinner with that process name."""
    return lambda name: shutil.copy(spinner, tmp_path / name)


def spinning(profile):
    """The names of the processes, apart from the shells around the spinners."""
    return {stack.process for stack in profile.stacks} - {"sh"}


def cgroups(profile):
    return {stack.cgroup for stack in profile.stacks}


@pytest.mark.parametrize("spelling", ["{0.path}", "{0.path}/", "{0.name}"])
def test_cgroup_is_found_by_either_spelling(capture, cgroup, neighbour, spinner, spelling):
    cgroup.warm(spinner)
    neighbour.warm(spinner)
    profile = capture("--cgroup", spelling.format(cgroup)).stop_after(cgroup, 0.1)
    assert cgroups(profile) == {cgroup.name}


def test_cgroup_includes_those_below_it_even_later_ones(capture, cgroup, spinner):
    nested = cgroup.child("a").child("b").child("c")
    running = capture("--cgroup", cgroup.path)
    later = cgroup.child("later")
    for each in (cgroup, nested, later):
        each.run(spinner, 0.1)

    assert cgroups(running.stop()) == {cgroup.name, nested.name, later.name}


def test_cgroup_excludes_its_parent(capture, cgroup, spinner):
    child = cgroup.child("child")
    cgroup.warm(spinner)
    child.warm(spinner)
    assert cgroups(capture("--cgroup", child.path).stop_after(child, 0.1)) == {child.name}


def test_process_is_sampled_once_it_moves_into_the_cgroup(capture, cgroup, neighbour, spinner):
    process = neighbour.warm(spinner)
    running = capture("--cgroup", cgroup.path)
    neighbour.wait_for_cpu(0.1)
    cgroup.adopt(process.pid)

    assert cgroups(running.stop_after(cgroup, 0.1)) == {cgroup.name}


def test_targets_add_up(capture, sandbox, cgroup, neighbour, called):
    other = sandbox.child("other")
    cgroup.warm(called("first"))
    other.warm(called("second"))
    third, fourth, _ = (neighbour.warm(called(name)) for name in ("third", "fourth", "outsider"))
    running = capture(
        "--cgroup", cgroup.path, "--cgroup", other.path, "--pid", third.pid, "-p", fourth.pid
    )

    assert spinning(running.stop_after(cgroup, 0.1)) == {"first", "second", "third", "fourth"}


@TIMERS_MAY_STALL
def test_overlapping_targets_count_a_sample_once(capture, witness, cgroup, spinner):
    child = cgroup.child("child")
    targets = ("--cgroup", cgroup.path, "--cgroup", child.path, "--cgroup", child.name)
    running = capture(*targets, frequency=4999)
    watching = witness(cgroup, 4999)
    child.run(spinner, 1)
    watching.assert_sampled(running.stop())


def test_pid_includes_every_thread(capture, cgroup):
    process = cgroup.warm(build("threads.c"), "one", "two")
    profile = capture("--pid", process.pid, "--group-by", "thread").stop_after(cgroup, 0.2)
    assert {stack.roots[0].split("/")[0] for stack in profile.stacks} == {"one", "two"}


def test_pid_follows_old_and_new_descendants_until_it_ends(capture, cgroup, neighbour, called):
    neighbour.warm(called("outsider"))
    script = '("$0"; :) & read -r _; ("$1" 0.2; :); :'
    shell = cgroup.warm("sh", "-c", script, called("old"), called("new"), stdin=subprocess.PIPE)
    running = capture("--pid", shell.pid)
    shell.stdin.close()

    assert spinning(running.finish()) == {"old", "new"}


def test_command_is_followed_through_forks(capture, neighbour, called):
    neighbour.warm(called("outsider"))
    script = '"$0" 0.1; ("$1" 0.1; :); :'
    profile = capture("--", "sh", "-c", script, called("child"), called("grandchild")).finish()

    # Between its fork and its exec, the command may be sampled under the agent's name.
    assert spinning(profile) - {"agent"} == {"child", "grandchild"}
    assert profile.share(lambda stack: stack.process == "agent") < 0.03


def test_orphans_are_followed_until_none_is_left(capture, called):
    script = '(sleep 0.1; "$0" 0.3; :) &'
    profile = capture("--duration", "1h", "--", "sh", "-c", script, called("orphan")).finish()
    assert profile.where(lambda stack: stack.process == "orphan").total > 200


def test_capture_ends_with_the_command_though_orphans_remain(capture, called):
    running = capture("--", "sh", "-c", '"$0" & "$1" 0.1', called("orphan"), called("child"))
    assert {"orphan", "child"} <= spinning(running.finish())


@pytest.mark.parametrize("script, status", [("exit 42", 42), ("kill $$", 128 + signal.SIGTERM)])
def test_status_is_the_commands(capture, script, status):
    capture("--", "sh", "-c", script).finish(status)


def test_command_that_outlasts_the_duration_is_terminated(capture, spinner):
    script = 'trap "kill \\$!; touch terminated; exit 9" TERM; "$0" & wait'
    running = capture("--duration", 0.5, "--", "sh", "-c", script, spinner)

    assert "spinner" in spinning(running.finish())
    wait_until((running.directory / "terminated").exists, "the command to get SIGTERM")


def test_command_beside_a_target_only_sets_the_duration(capture, busy, called):
    assert spinning(capture(*busy, "--", called("timer"), 0.2).finish()) == {"spinner"}


@TIMERS_MAY_STALL
def test_two_captures_of_one_target_do_not_disturb_each_other(capture, witness, cgroup, spinner):
    both = [capture("--cgroup", cgroup.path, frequency=hz) for hz in (2999, 4999)]
    watching = witness(cgroup, 4999)
    cgroup.run(spinner, 1)
    for running in both:
        watching.assert_sampled(running.stop())


def test_descendants_of_a_command_end_with_it(capture, spinner):
    running = capture("-d", 0.3, "--", "sh", "-c", '"$0" & wait', spinner)
    assert running.finish().within("spin").total
    wait_until(lambda: not running.home.populated(), "the spinner to end")
