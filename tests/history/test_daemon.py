"""The daemon samples without a gap, and tells of itself."""

import json
import os
import re
import secrets
import socket
import subprocess
import time
import uuid
from pathlib import Path

import pytest

from containers.host import unique
from containers.limits import Limit, twins_removed
from history import promtool, stored
from history.commands import query, stacks
from lib.build import build
from lib.expect import TIMERS_MAY_STALL
from lib.priority import AHEAD_OF_OTHERS
from lib.profile import parse
from lib.wait import PATIENCE_S, wait_until


def profile_of(history, *arguments):
    stats = history.with_suffix(".json")
    return parse(query(history, "--stats", stats, *arguments)[0], stats.read_bytes())


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
@TIMERS_MAY_STALL
def test_intervals_meet_and_agree_with_the_cgroups_cpu_time(
    daemon, history, witness, cgroup, spinner, sampler
):
    running = daemon("--cgroup", cgroup.path, "--sampler", sampler, "--max-memory", "1G")
    running.wait_for_sampling()
    watching = witness(cgroup)
    cgroup.run(spinner, 1.2)
    intervals = running.stop()

    assert len(intervals) >= 3
    # The perf sampler learns a task's cgroup a little late, and may so meet this test's own fork.
    assert all(sampler == "perf" and "/python3" in each for each in running.warnings)
    assert [each.end_ms for each in intervals[:-1]] == [each.start_ms for each in intervals[1:]]
    # A cut that a busy machine delays keeps its true time.
    assert any(each.end_ms % 100 == 0 for each in intervals[:-1])
    profile = profile_of(history)
    assert profile.stats["sampler"] == sampler and not profile.lost
    watching.assert_sampled(profile)
    assert profile.whole_share() > 0.8


@pytest.mark.full
@TIMERS_MAY_STALL
def test_calm_daemon_seldom_wakes_and_misses_nothing(daemon, history, witness, cgroup, spinner):
    running = daemon("--cgroup", cgroup.path, "--sampler", "bpf", "-F", 19, "--interval", "1d")
    running.wait_for_sampling()

    def times_woken():
        status = Path(f"/proc/{running.process.pid}/status").read_text()
        return int(re.search(r"^voluntary_ctxt_switches:\s+(\d+)", status, re.MULTILINE)[1])

    watching = witness(cgroup, 19)
    # With a CPU nearly to itself, chance has little say in so few samples.
    cgroup.warm(*AHEAD_OF_OTHERS, spinner)
    time.sleep(10)
    before = times_woken()
    time.sleep(24)
    # A drain sleeps twice: until it is due, and until BPF has left the map that it swaps.
    assert times_woken() - before < 24
    cgroup.kill()
    running.stop()
    watching.assert_sampled(profile_of(history))


def test_every_event_is_in_exactly_one_interval(daemon, history, cgroup):
    options = "--sampler", "bpf", "-e", "page-faults", "-c", 1, "--max-memory", "1G"
    running = daemon("--cgroup", cgroup.path, *options)
    running.wait_for_sampling()
    cgroup.run(build("paced_faults.c"), 4000)
    intervals = running.stop()
    profile = profile_of(history)

    assert sum(each.total > 0 for each in intervals) >= 2
    assert (profile.within("touch").total, profile.lost) == (4000, 0)


def test_every_event_is_in_exactly_one_interval_without_bpf(daemon, history, cgroup, tmp_path):
    # All the machine's events pass through perf's rings, so this takes a kind that is rare.
    options = "--sampler", "perf", "-e", "major-faults", "-c", 1, "--max-memory", "1G"
    running = daemon("--cgroup", cgroup.path, *options, "--limit", "ring=32M")
    running.wait_for_sampling()
    cgroup.run(build("paced_faults.c"), 400, tmp_path / "pages", 0.002)
    intervals = running.stop()
    profile = profile_of(history)

    assert sum(each.total > 0 for each in intervals) >= 2
    assert (profile.within("touch").total, profile.lost) == (400, 0)


@pytest.mark.parametrize("is_busy", [True, False], ids=["busy", "idle by then"])
def test_what_perf_loses_while_stopped_is_in_that_interval(daemon, cgroup, spinner, is_busy):
    running = daemon("--cgroup", cgroup.path, "--sampler", "perf", "--limit", "ring=1M")
    running.wait_for_intervals(1)
    for _ in range(2):
        with running.paused():
            process = cgroup.spawn(spinner)
            cgroup.wait_for_cpu(0.6)
            if not is_busy:
                process.kill()
        running.wait_for_intervals(2)
        cgroup.kill()
    intervals = running.stop()

    def lost(interval):
        return int(interval.facts["samples"]) - interval.total

    assert sum(map(lost, intervals)) > 1000
    for each in intervals:
        # A tenth of a second is allowed for the time that a cut takes on a busy machine.
        most = os.cpu_count() * 0.999 * (each.end_ms - each.start_ms + 100)
        assert int(each.facts["samples"]) <= most, each.facts


def test_samples_that_wait_for_a_table_end_in_their_own_interval(daemon, history, cgroup, spinner):
    running = daemon("--cgroup", cgroup.path, "-F", 99)
    running.wait_for_intervals(1)
    with running.paused():
        cgroup.run(spinner, 0.25)
    running.wait_for_intervals(2)
    counts = stored.sum_of(running.stop())

    spinning = [stack for stack in counts if ";spin" in stack.partition("spinner")[2]]
    assert spinning and all(";_start;" in stack for stack in spinning), counts


@TIMERS_MAY_STALL
def test_capture_and_query_run_beside_it(daemon, history, capture, witness, cgroup, spinner):
    running = daemon("--cgroup", cgroup.path)
    running.wait_for_sampling()
    throughout = witness(cgroup)
    cgroup.run(spinner, 0.2)
    beside = capture("--cgroup", cgroup.path, frequency=1999)
    meanwhile = witness(cgroup, 1999)
    cgroup.run(spinner, 0.8)
    captured, so_far = beside.stop(), stacks(history)
    meanwhile.assert_sampled(captured)
    cgroup.run(spinner, 0.2)
    running.stop()

    assert captured.whole_share() > 0.8 and not captured.lost
    assert so_far and so_far < stacks(history)
    throughout.assert_sampled(profile_of(history))


def test_differing_rates_are_scaled_to_the_highest(daemon, history, busy):
    for frequency in (333, 999):
        running = daemon(*busy, "-F", frequency)
        running.wait_for_intervals(2)
        intervals = running.stop()
    slow = stored.sum_of(each for each in intervals if each.facts["frequency_hz"] == "333")
    fast = stored.sum_of(intervals) - slow
    stdout, stderr = query(history)

    assert slow and fast and stored.counts(stdout) == fast + slow + slow + slow
    assert "scaled to the highest, 999 Hz" in stderr
    steps = json.loads(query(history, "--timeline", "--json")[0])["intervals"]
    cpu_s = sum(row["cpu_s"] for step in steps for row in step["cgroups"])
    assert cpu_s == pytest.approx(slow.total() / 333 + fast.total() / 999, abs=0.01)


def test_events_are_never_added_up(daemon, history, busy):
    for event in ("cpu-clock", "cpu-clock:u"):
        running = daemon(*busy, "-e", event)
        running.wait_for_intervals(2)
        intervals = running.stop()
    latest = stored.sum_of(each for each in intervals if each.facts["event"] == "cpu-clock:u")
    stdout, stderr = query(history)

    assert latest and stored.counts(stdout) == latest and "such as -e cpu-clock\n" in stderr
    assert stacks(history, "-e", "cpu-clock") == stored.sum_of(intervals) - latest


def test_inlined_calls_are_stored_on_request(daemon, history, cgroup):
    cgroup.warm(build("inlined.c", "-g"))
    running = daemon("--cgroup", cgroup.path, "--inlines")
    running.wait_for_intervals(2)
    running.stop()
    inlined, plain = profile_of(history, "--inlines"), profile_of(history, "--no-inlines")

    assert inlined.within("third_inlined_[i]").total and not plain.within("third_inlined_[i]").total
    assert inlined.counts(lambda stack: stack.user) == plain.counts(lambda stack: stack.user)


def test_timeline_has_cpu_and_throttling(daemon, history, host, sandbox):
    name = unique("tight")
    with twins_removed(sandbox):
        cgroup = host.container(name)
        limit = Limit(cgroup, 0.1)
        limit.start(host.spinner())
        launched = limit.read()
        running = daemon("--host-root", host.root, "--container", name)
        running.wait_for_sampling()
        began = limit.read()
        limit.wait_for_throttling(30)
        stopping = limit.read()
        intervals = running.stop()
        ended = limit.read()

    steps = json.loads(query(history, "--timeline", "--json")[0])["intervals"]
    rows = [row for step in steps for row in step["cgroups"]]
    assert {row["name"] for row in rows} == {name}
    assert [sum(row["samples"] for row in step["cgroups"]) for step in steps] == [
        each.total for each in intervals
    ]
    least, most = stopping.throttled_s - began.throttled_s, ended.throttled_s - launched.throttled_s
    assert 0.8 * least <= sum(row["throttled_s"] for row in rows) <= most + 0.01
    (summed,) = profile_of(history, "--container", name).stats["throttled"]
    assert summed["limit_cpus"] == 0.1 and 0.8 * least <= summed["throttled_s"] <= most + 0.01


def test_metrics_pass_promtool_and_count_what_is_written(daemon, history, cgroup, spinner):
    running = daemon("--cgroup", cgroup.path, "--listen", 0)
    running.wait_for_sampling()
    cgroup.run(spinner, 0.1)
    running.wait_for_intervals(3)
    written = stacks(history).total()
    wait_until(lambda: running.metric("samples_written_total") >= written, "the metrics")
    metrics = running.get("/metrics")

    check = [promtool.fetch(), "check", "metrics"]
    checked = subprocess.run(check, input=metrics, capture_output=True, text=True)
    assert (checked.returncode, checked.stderr) == (0, "")
    assert running.metric("samples_total") == stored.sum_of(running.stop()).total() > 50


@pytest.mark.parametrize("prefix", ["@", "/tmp/"])
def test_readiness_is_reported_once_it_samples(daemon, cgroup, spinner, prefix):
    address = f"{prefix}stackfold-test-{uuid.uuid4().hex}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(address.replace("@", "\0"))
        manager.settimeout(PATIENCE_S)
        try:
            running = daemon("--cgroup", cgroup.path, env={**os.environ, "NOTIFY_SOCKET": address})
            assert manager.recv(100) == b"READY=1"
            cgroup.run(spinner, 0.05)
            assert stored.sum_of(running.stop()).total() >= 25
            assert manager.recv(100) == b"STOPPING=1"
        finally:
            if prefix != "@":
                os.unlink(address)


@pytest.mark.parametrize(
    "arguments, reason",
    [
        ("--lines", "stores no lines"),
        ("-o out.folded", "agent query"),
        ("--group-by pid", "by cgroup and process"),
        ("--interval 50ms", "from 100ms to 1d"),
        ("--interval 2d", "from 100ms to 1d"),
        ("--max-disk 1K", "4K or more"),
        ("--max-memory 1M", "16M or more"),
        ("--listen 70000", "give a port"),
        ("--retain soon", "--retain"),
        ("--retain 0", "--retain"),
    ],
)
def test_wrong_usage_is_refused_before_anything_is_made(daemon, history, cgroup, arguments, reason):
    refused = daemon("--cgroup", cgroup.path, *arguments.split())
    refused.wait(2)
    assert reason in refused.stderr and refused.stderr.count("\n") == 1
    assert not history.exists()


@pytest.mark.full
def test_index_that_needs_several_carriers(daemon, history, cgroup, spinner):
    running = daemon("--cgroup", cgroup.path, "--interval", "1d")
    running.wait_for_sampling()
    for _ in range(300):
        leaf = cgroup.child(secrets.token_hex(120)).child(secrets.token_hex(120))
        leaf.run(spinner, 0.005)
    intervals = running.stop()

    assert max(each.members[0].offset for each in intervals) > 65_000
    assert stacks(history) == stored.sum_of(intervals)
    assert stacks(history, "--cgroup", leaf.name) == stored.sum_of(intervals, leaf.name) != {}
