"""Each function and state gets the time that the program's own clocks give it."""

import os
import subprocess
import time
from pathlib import Path

import pytest

from containers.limits import Limit, twins_removed
from hotspot import jdks
from wall import turns

full = pytest.mark.full
HERE = Path(__file__).parent
POINTS = 3


@pytest.fixture(scope="session")
def java(tmp_path_factory):
    classes, tools = tmp_path_factory.mktemp("classes"), jdks.find("system")
    options = "-J-XX:TieredStopAtLevel=1", "-d", classes
    subprocess.run([tools / "javac", *options, HERE / "Waits.java"], check=True)
    return tools / "java", "-Xmx64m", "-cp", classes, "Waits"


@pytest.fixture
def command(request):
    if request.param == "c":
        return request.getfixturevalue("waits"), "turns"
    if request.param == "java":
        return request.getfixturevalue("java")
    return "/usr/bin/python3", "-S", HERE / "waits.py"


@pytest.fixture
def measure(capture, cgroup, tmp_path):
    def measure(command, turn_us, seconds, *options):
        process = turns.begin(cgroup, *command, turn_us, seconds, tmp_path / "synced")
        running = capture("--wall", "--cgroup", cgroup.path, *options)
        truth = turns.take(process)
        profile = running.stop()
        assert not running.warnings
        return profile, truth

    return measure


@pytest.mark.parametrize(
    "command, turn_us, seconds",
    [
        ("c", 10_000, 2),
        *(
            pytest.param(language, turn_us, 5, marks=full)
            for language in ("c", "python", "java")
            for turn_us in (1_000, 30_000, 1_000_000)
        ),
    ],
    indirect=["command"],
)
def test_each_wait_has_its_function_and_state(measure, command, turn_us, seconds):
    profile, truth = measure(command, turn_us, seconds)

    turns.assert_within(POINTS, profile, truth)
    waiting = profile.where(lambda stack: turns.function_of(stack) and stack.state != "running")
    assert waiting.share(lambda stack: not stack.incomplete) >= 0.97, str(waiting)
    assert waiting.share(lambda stack: stack.kernel) >= 0.97, str(waiting)
    assert (profile.stats["event"], profile.lost) == ("wall", 0)


@full
def test_waits_of_50_microseconds_are_placed_roughly(measure, waits):
    turns.assert_within(10, *measure((waits, "turns"), 50, 5))


@full
def test_java_threads_that_deadlocked_on_monitors_have_whole_stacks(
    capture, cgroup, java, tmp_path
):
    turns.begin(cgroup, *java, 1000, 1, tmp_path / "synced")
    profile = capture("--wall", "--cgroup", cgroup.path, "-d", 1, "--group-by", "thread").finish()
    stuck = profile.within("Waits.takeBoth_[j]")

    assert len(stuck.counts(lambda stack: stack.roots)) == 2, str(profile)
    assert stuck.share(lambda s: s.state == "lock" and s.reaches_entry()) >= 0.99, str(stuck)


def spend_by_thread(process):
    """The nanoseconds that each has run, and been queued."""
    return {
        int(task.name): [int(word) for word in (task / "schedstat").read_text().split()[:2]]
        for task in Path(f"/proc/{process.pid}/task").iterdir()
    }


def spend(process):
    return spend_by_thread(process)[process.pid]


def measure_spinner(capture, process):
    """Its profile, and the share of its time that it ran."""
    running = capture("--wall", "--pid", process.pid, "-d", 1.5)
    before = spend(process)
    profile = running.finish()
    ran_ns, queued_ns = (now - then for now, then in zip(spend(process), before))
    counted_s = profile.total * profile.stats["period"] / 1e9
    assert counted_s == pytest.approx(profile.stats["duration_s"], rel=0.1), str(profile)
    assert profile.share(lambda stack: "compute" in stack.frames) >= 0.97, str(profile)
    return profile, ran_ns / (ran_ns + queued_ns)


@full
def test_process_that_competes_for_one_cpu_waits_for_it(capture, agent, cgroup, waits):
    one_cpu = "taskset", "-c", min(os.sched_getaffinity(0))
    process, *_ = [turns.begin(cgroup, *one_cpu, waits, "spin") for _ in range(3)]
    profile, ran = measure_spinner(capture, process)

    assert ran < 0.4
    assert profile.share(lambda s: s.state == "cpu") == pytest.approx(1 - ran, abs=POINTS / 100)

    ordinary = capture("--pid", process.pid, "-d", 0.6)
    ordinary.finish()
    (advice,) = [line for line in ordinary.stderr.splitlines() if "run queue" in line]
    assert advice.endswith(f": agent --wall -p {process.pid} -d 0.6")


@full
def test_run_queue_of_workers_that_join_a_large_target_is_noticed(capture, cgroup, waits):
    one_cpu = "taskset", "-c", min(os.sched_getaffinity(0))
    for _ in range(70):
        cgroup.spawn("sleep", "infinity")
    running = capture("--cgroup", cgroup.path)
    time.sleep(0.1)  # a birth is known only to the clock's tick
    for _ in range(6):
        turns.begin(cgroup, *one_cpu, waits, "spin")
    running.stop_after(cgroup, 1)

    assert "stood in the run queue" in running.stderr


def test_process_under_a_limit_is_throttled(capture, sandbox, cgroup, waits):
    with twins_removed(sandbox):
        limit = Limit(cgroup, 0.1)
        process = turns.begin(cgroup, waits, "spin")
        limit.adopt(process.pid)
        profile, ran = measure_spinner(capture, process)

    (row,) = profile.stats["throttled"]
    shares = {state: n / profile.total for state, n in profile.counts(lambda s: s.state).items()}
    print(f" [{shares}, {ran:.3f} ran, {row}] ", end="")
    assert shares["running"] == pytest.approx(ran, abs=POINTS / 100)
    throttled = row["throttled_s"] / profile.stats["duration_s"]
    assert shares["throttled"] == pytest.approx(throttled, abs=POINTS / 100)


@full
@pytest.mark.parametrize("state", ["cpu", "throttled"])
@pytest.mark.parametrize("command", ["python", "java"], indirect=True)
def test_runtime_that_is_kept_from_a_cpu(capture, sandbox, cgroup, waits, tmp_path, command, state):
    one_cpu = "taskset", "-c", min(os.sched_getaffinity(0))
    with twins_removed(sandbox):
        limit = Limit(cgroup, 0.1) if state == "throttled" else None
        process = turns.begin(
            sandbox.child("start"), *one_cpu, *command, 60_000_000, 1, tmp_path / "f"
        )
        process.stdin.write(b"\n")  # its first turn is a minute of computing
        if limit:
            limit.adopt(process.pid)
        for _ in range(0 if limit else 2):
            turns.begin(cgroup, *one_cpu, waits, "spin")
        running = capture("--wall", "--pid", process.pid, "-d", 4)
        before = spend_by_thread(process)
        profile = running.finish()
        after = spend_by_thread(process)

    ran_ns, queued_ns = max(
        [now - then for now, then in zip(after[tid], before[tid])] for tid in before.keys() & after
    )
    computing = profile.where(lambda stack: turns.function_of(stack) == "compute")
    kept = queued_ns / (ran_ns + queued_ns)
    assert kept > 0.5 and computing.total >= 0.97 * 4 * 99, str(profile)
    # The run queue's time includes throttling, and whatever else this machine has to run.
    throttled_s = sum(row["throttled_s"] for row in profile.stats["throttled"])
    throttled = throttled_s / profile.stats["duration_s"]
    assert (throttled > 0.5) == bool(limit), str(profile)
    for each, expected in {"throttled": throttled, "cpu": kept - throttled}.items():
        share = computing.share(lambda stack: stack.state == each)
        print(f" [{share:.3f} {each}, {expected:.3f} by the kernel] ", end="")
        assert share == pytest.approx(expected, abs=POINTS / 100), str(computing)
