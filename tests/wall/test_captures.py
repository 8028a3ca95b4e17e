"""What a wall-clock capture shows and says, and what it withstands."""

import os
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest

from e2e.test_file_systems import mount_point  # noqa: F401
from lib import pprof
from lib.build import AGENT, build
from lib.profile import parse
from lib.wait import wait_until
from wall import turns

each_sampler = pytest.mark.parametrize("sampler", ["bpf", "perf"])
perf_in_full = pytest.mark.parametrize(
    "sampler", ["bpf", pytest.param("perf", marks=pytest.mark.full)]
)


def seconds_in(profile):
    return profile.total * profile.stats["period"] / 1e9


def threads_of(process):
    return sorted(int(path.name) for path in Path(f"/proc/{process.pid}/task").iterdir())


def visitors_in(home):
    def is_visitor(pid):
        try:
            return b"\0visitor\0" in Path(f"/proc/{pid}/cmdline").read_bytes()
        except OSError:
            return False

    return [pid for pid in home.pids() if is_visitor(pid)]


def visitors(running):
    return visitors_in(running.home)


@each_sampler
def test_threads_that_deadlocked_earlier_are_shown_and_left_alone(capture, cgroup, waits, sampler):
    process = turns.begin(cgroup, waits, "deadlock")
    counts = [Path(f"/proc/{tid}/schedstat") for tid in threads_of(process)[1:]]
    before = [path.read_text() for path in counts]
    running = capture("--wall", "--sampler", sampler, "--pid", process.pid, "-d", 0.5)
    profile = running.finish()

    for function in ("debit", "credit"):
        (stack,) = profile.within(function).stacks
        assert stack.reaches_entry() and stack.never_ran and stack.state == "lock", str(stack)
        assert bool(stack.kernel) == (sampler == "bpf")
        duration_s = profile.stats["duration_s"]
        assert seconds_in(profile.within(function)) == pytest.approx(duration_s, rel=0.1)
    assert not profile.within("main").where(lambda stack: stack.never_ran).total
    assert [path.read_text() for path in counts] == before
    assert re.search(r"^Threads that ran, .* s: .*sleep \d", running.stderr, re.MULTILINE)
    assert re.search(r"^Threads that never ran, .* s: lock 100.0%$", running.stderr, re.MULTILINE)
    assert "2 of 3 threads never ran" in running.stderr


def stop(pid):
    def has_stopped(task):
        return (task / "stat").read_text().rpartition(")")[2].split()[0] == "T"

    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: all(map(has_stopped, Path(f"/proc/{pid}/task").iterdir())), "a stop")


@perf_in_full
def test_stopped_threads_no_longer_wait_for_what_they_called(capture, cgroup, waits, sampler):
    process = turns.begin(cgroup, waits, "deadlock")
    stop(process.pid)
    profile = capture("--wall", "--sampler", sampler, "--pid", process.pid, "-d", 0.1).finish()

    assert set(profile.counts(lambda stack: stack.state)) == {"other"}, str(profile)


@pytest.mark.full
def test_kernel_frame_tells_what_the_call_does_not(capture, cgroup):
    program = "import ctypes, os\n"
    program += "timer = ctypes.CDLL(None).timerfd_create(1, 0)\n"
    program += "print('ready', flush=True); os.read(timer, 8)"
    process = turns.begin(cgroup, "/usr/bin/python3", "-S", "-c", program)
    wait_until(lambda: "timerfd" in Path(f"/proc/{process.pid}/stack").read_text(), "a read")
    profile = capture("--wall", "--sampler", "bpf", "--pid", process.pid, "-d", 0.1).finish()

    assert set(profile.counts(lambda stack: stack.state)) == {"sleep"}, str(profile)


def test_profile_that_no_idle_has_emptied_says_so(capture, cgroup, waits):
    process = turns.begin(cgroup, waits, "deadlock")
    stop(process.pid)
    running = capture("--wall", "--no-idle", "--pid", process.pid, "-d", 0.1)
    running.wait()

    (warning,) = running.warnings
    assert "leave out --no-idle" in warning


@pytest.mark.parametrize(
    "policy, niceness",
    [("other", 0), ("other", 1), pytest.param("batch", 0, marks=pytest.mark.full)],
)
def test_late_visitor_hurries_unless_the_user_chose_a_priority(
    sandbox, cgroup, waits, policy, niceness
):
    prefix = "chrt", f"--{policy}", 0, "nice", "-n", niceness - os.nice(0)
    home = sandbox.child("agent")
    is_permitted = home.spawn("chrt", "--fifo", 1, "true").wait() == 0
    command = AGENT, "--wall", "-p", turns.begin(cgroup, waits, "deadlock").pid, "-o", "-"
    running = home.spawn(*prefix, *command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    assert running.stderr.readline().startswith(b"Sampling")
    wait_until(lambda: visitors_in(home), "a visitor")
    (visitor,) = visitors_in(home)
    policies = set()

    def hurries_after_a_delay():
        os.kill(visitor, signal.SIGSTOP)
        time.sleep(0.02)
        os.kill(visitor, signal.SIGCONT)
        for _ in range(10):
            time.sleep(0.005)
            policies.add(os.sched_getscheduler(visitor))
        return os.SCHED_FIFO in policies

    if (policy, niceness) == ("other", 0) and is_permitted:
        wait_until(hurries_after_a_delay, "real-time priority")
    else:
        assert not any(hurries_after_a_delay() for _ in range(4))
        assert policies == {os.sched_getscheduler(running.pid)}


def test_off_cpu_without_idle_threads_by_state(capture, cgroup, waits):
    turns.begin(cgroup, waits, "idle", 3)
    turns.begin(cgroup, waits, "spin")
    options = "--off-cpu", "--no-idle", "--group-by", "state", "-d", 0.5
    profile = capture("--cgroup", cgroup.path, *options).finish()

    assert profile.stats["event"] == "off-cpu"
    assert profile.stats["visits"]["threads"] == 5 and profile.stats["visits"]["never_ran"] == 3
    assert all(stack.roots == (stack.state,) != ("running",) for stack in profile.stacks)
    assert profile.within("asleep").total and not profile.within("wait_for_work").total


@perf_in_full
def test_one_thread_is_taken_alone(capture, cgroup, waits, sampler):
    process = turns.begin(cgroup, waits, "deadlock")
    options = "--sampler", sampler, "--tid", threads_of(process)[1], "-d", 0.2

    assert capture("--wall", *options).finish().share(lambda s: "debit" in s.frames) == 1


@perf_in_full
def test_one_thread_of_a_cpu_profile(capture, cgroup, sampler):
    program = "import _thread as t, hashlib\n"
    program += "def work(): hashlib.pbkdf2_hmac('sha1', b'', b'', 10**9)\n"
    program += "t.start_new_thread(work, ()); print('ready', flush=True); work()"
    process = turns.begin(cgroup, "/usr/bin/python3", "-S", "-c", program)
    tid = threads_of(process)[1]
    running = capture("--sampler", sampler, "-t", tid, "--group-by", "thread")

    assert set(running.stop_after(cgroup, 0.2).counts(lambda s: s.roots)) == {(f"python3/{tid}",)}


@pytest.mark.full
def test_process_that_is_moved_into_the_target_is_found(capture, sandbox, cgroup, waits):
    turns.begin(cgroup, waits, "idle", 1)
    moved = turns.begin(sandbox.child("outside"), waits, "deadlock")
    running = capture("--wall", "--cgroup", cgroup.path, "-d", 0.6, frequency=99)
    cgroup.adopt(moved.pid)

    assert running.finish().within("debit").total


def test_command_shows_its_children_and_survives_pprof(agent, tmp_path):
    path = tmp_path / "wall.pb.gz"
    agent("--wall", "-F", 200, "-o", path, "--", "sh", "-c", "sleep 0.5 | cat").wait()
    report = [AGENT, "report", path, "--format", "folded", "--group-by", "process,state"]
    folded = subprocess.run([*report, "--stats", tmp_path / "stats"], capture_output=True).stdout
    profile = parse(folded, (tmp_path / "stats").read_text())

    assert pprof.read(path.read_bytes()).types[-1] == "wall:nanoseconds"
    assert (profile.stats["event"], profile.stats["frequency_hz"]) == ("wall", 200)
    counts = profile.counts(lambda stack: stack.roots)
    for roots in (("sh", "child"), ("sleep", "sleep"), ("cat", "network")):
        assert counts[roots] >= 80, str(profile)


def test_ordinary_capture_of_a_waiting_command_gives_the_next_one(capture):
    command = "sh", "-c", "sleep 0.6 # isn't busy"
    running = capture("--", *command)
    running.finish()

    (advice,) = [line for line in running.stderr.splitlines() if "--wall" in line]
    assert shlex.split(advice.split(": ", 1)[1]) == ["agent", "--wall", "--", *command]


@pytest.mark.parametrize(
    "arguments, remedy",
    [
        ("--wall --off-cpu", "give one of them"),
        ("--no-idle", "add --wall"),
        ("--wall -e page-faults", "leave out -e"),
        ("--tid one", "ps -T"),
        ("--tid 1", "no other target"),
    ],
)
def test_wrong_usage_has_a_remedy(agent, cgroup, arguments, remedy):
    running = agent("--cgroup", cgroup.path, *arguments.split())
    running.wait(2)

    assert remedy in running.stderr


@pytest.mark.full
def test_too_many_threads_for_the_rate_are_all_counted_alike(capture, cgroup, waits):
    turns.begin(cgroup, waits, "idle", 2000)
    options = "--wall", "--cgroup", cgroup.path, "--group-by", "thread", "-d", 1
    running = capture(*options, frequency=2000)
    profile = running.finish()
    counts = profile.within("wait_for_work").counts(lambda stack: stack.roots)

    assert len(counts) == 2000
    expected = profile.stats["duration_s"] * 2000
    assert 0.9 * expected < min(counts.values()) <= max(counts.values()) < 1.1 * expected
    assert re.search(r"each of 2001 threads was visited .* not 2000", running.stderr)


@pytest.mark.parametrize(
    "blow", [pytest.param(signal.SIGKILL, marks=pytest.mark.full), signal.SIGSTOP]
)
def test_visitor_that_fails_is_replaced_and_no_time_is_lost(capture, cgroup, waits, blow):
    running = capture("--wall", "--pid", turns.begin(cgroup, waits, "deadlock").pid)
    (first,) = visitors(running)
    os.kill(first, blow)
    wait_until(lambda: set(visitors(running)) - {first}, "another visitor")
    profile = running.stop()

    duration_s = profile.stats["duration_s"]
    assert seconds_in(profile.within("debit")) == pytest.approx(duration_s, rel=0.1, abs=0.05)


@perf_in_full
def test_stack_on_a_hung_file_system_stalls_nothing_else(
    capture, sandbox, cgroup, waits, mount_point, sampler  # noqa: F811
):
    home = sandbox.child("fuse")
    program = build("fuse_file.c", "-Wno-unused-parameter", "-lfuse3")
    (mount_point.parent / "file").write_bytes(bytes(1 << 16))
    server = home.spawn(program, mount_point.parent / "file", mount_point)
    wait_until(mount_point.is_mount, "the FUSE server")
    stuck = turns.begin(cgroup, build("stack_in_file.c"), mount_point / "stack")
    turns.begin(cgroup, waits, "deadlock")
    try:
        server.send_signal(signal.SIGSTOP)
        stuck.stdin.write(b"\n")
        running = capture("--wall", "--sampler", sampler, "--cgroup", cgroup.path)
        wait_until(lambda: running.warnings, "a warning")
        wait_until(lambda: visitors(running), "another visitor")
        profile = running.stop()
    finally:
        home.kill()

    (warning,) = running.warnings
    assert f"process {stuck.pid} hangs" in warning
    whole = pytest.approx(profile.stats["duration_s"], rel=0.15)
    assert seconds_in(profile.within("debit")) == whole
    assert (
        seconds_in(profile.where(lambda s: s.process == "stack_in_file" and s.incomplete)) == whole
    )


def test_missing_right_to_read_stacks_is_named(cgroup, sandbox, waits):
    nobody = "setpriv", "--reuid=65534", "--clear-groups"
    process = turns.begin(cgroup, *nobody, "sh", "-c", "echo ready; read line")
    command = AGENT, "--wall", "-p", process.pid, "-d", 0.3, "--sampler", "bpf", "-o", "-"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    running = sandbox.child("agent").spawn(
        "setpriv", "--bounding-set=-sys_ptrace", *command, **pipes
    )
    stdout, stderr = running.communicate()

    assert re.search(rb"not permitted to read the stack .* CAP_SYS_PTRACE", stderr), stderr
    assert parse(stdout).share(lambda s: s.incomplete and s.kernel and s.state == "network") == 1
