"""Any second of the history: of a daemon that runs here, and of a kept example."""

import json
import shutil
import time
from collections import Counter
from types import SimpleNamespace

import pytest

from history import stored
from history.commands import VERSION_1, WITH_SECONDS, Daemon, query, stacks, timeline
from lib.build import build
from lib.capture import SAMPLER
from lib.cgroup import Cgroup
from pages.made_up_history import START, write_timed

EXAMPLE = WITH_SECONDS / "history"


def exactly(history, since, until, *arguments):
    return stacks(history, "--exact", "--since", since, "--until", until, *arguments)


def samples_in(function, found):
    return sum(count for stack, count in found.items() if function in stack.split(";"))


def assert_spikes_are_found(history, period, length, least):
    """In the whole periods that the history has. `least` allows for a busy machine."""
    extent = timeline(history)
    first, end = -int(-extent["history_start"] // period), int(extent["history_end"] // period)
    inside, outside = Counter(), Counter()
    for start in range(first * period, end * period, period):
        inside += exactly(history, start, start + length)
        outside += exactly(history, start + length, start + period)
    assert inside + outside == exactly(history, first * period, end * period)
    found, missed = samples_in("spike", inside), samples_in("spike", outside)
    assert found >= max(least, 0.9 * (found + missed), 0.9 * inside.total() - 1)
    assert missed <= max(1, 0.02 * found)

    rows = timeline(history, "--focus", "^spike$", "--step", "1s")["intervals"]
    by_place = Counter()
    for row in rows:
        by_place[int(row["start"]) % period < length] += sum(c["samples"] for c in row["cgroups"])
    assert by_place.total() == samples_in("spike", stacks(history))
    assert by_place[True] >= 0.9 * by_place.total()


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """One second in each two is a spike. Intervals are no whole seconds, and queries never rest."""
    scratch = tmp_path_factory.mktemp("watched")
    with Cgroup() as sandbox:
        target = sandbox.child("target")
        target.warm(build("spikes.c"), 2, 1)
        options = "--cgroup", target.path, "--interval", "700ms", "--wall-frequency", 20
        running = Daemon(sandbox.child("agent"), scratch / "agent", scratch / "history", *options)
        running.wait_for_sampling()
        end, asked = time.time() // 2 * 2 + 4.1, []
        while (now := time.time()) < end:
            asked.append((now, timeline(running.history), stacks(running.history)))
        open_wall = timeline(running.history, "--wall")
        intervals = running.stop()
    return SimpleNamespace(
        history=running.history, intervals=intervals, asked=asked, open_wall=open_wall, end=end
    )


def test_a_spike_is_found_in_its_second(watched):
    assert_spikes_are_found(watched.history, 2, 1, 20)


def test_wall_clock_history_has_seconds_and_an_open_interval_too(watched):
    assert watched.open_wall["history_end"] >= watched.end - 0.001
    whole = stacks(watched.history, "--wall")
    rows = timeline(watched.history, "--wall", "--exact", "--step", "1s")["intervals"]
    seconds = [int(row["start"]) for row in rows]
    assert seconds == list(range(seconds[0], seconds[-1] + 1)) and len(seconds) >= 3
    parts = [exactly(watched.history, second, second, "--wall") for second in seconds]
    assert sum(parts, Counter()) == whole
    assert [part.total() for part in parts] == [
        sum(each["samples"] for each in row["cgroups"]) for row in rows
    ]
    assert all(part.total() >= 5 for part in parts[1:-1])


def test_queries_reach_the_present_and_count_nothing_twice(watched):
    ends = {each.start_ms: each.end_ms for each in watched.intervals}
    before = Counter()
    for asked_at, answer, found in watched.asked:
        spans = [(round(r["start"] * 1000), round(r["end"] * 1000)) for r in answer["intervals"]]
        assert [start for start, _ in spans] == list(ends)[: len(spans)]
        assert spans[:-1] == list(ends.items())[: len(spans) - 1]
        assert spans[-1][1] >= asked_at * 1000 - 1
        assert before <= found
        before = found
    assert Counter() < before <= stored.sum_of(watched.intervals)


@pytest.mark.full
def test_a_daemon_with_default_settings_finds_two_seconds_in_twenty(agent, history, cgroup):
    cgroup.warm(build("spikes.c"), 20, 2)
    running = agent("daemon", "--cgroup", cgroup.path, "--dir", history, "--sampler", SAMPLER)
    running.wait_for_sampling()
    time.sleep(65)  # so that one interval has ended, and another is open
    cgroup.kill()
    assert_spikes_are_found(history, 20, 2, 3)
    while_open = stacks(history)
    running.process.terminate()
    running.wait()
    assert while_open == stored.sum_of(stored.read_all(history))
    assert_spikes_are_found(history, 20, 2, 3)


@pytest.mark.full
def test_no_seconds_writes_files_without_them(daemon, history, busy):
    daemon(*busy, "--no-seconds", "-d", "0.3").wait()
    intervals = stored.read_all(history)
    assert stored.sum_of(intervals) and not any("seconds" in each.facts for each in intervals)


# Every later release must read the kept example. Never write it anew.


def example_by_second():
    expected = {}
    for line in (WITH_SECONDS / "seconds.txt").read_text().splitlines():
        second, _, folded = line.partition(" ")
        stack, _, count = folded.rpartition(" ")
        expected.setdefault(int(second), Counter())[stack] = int(count)
    return expected


def test_example_gives_each_second_and_their_accounting_adds_up(tmp_path):
    expected, path = example_by_second(), tmp_path / "stats.json"

    def figures():
        stats = json.loads(path.read_text())
        counts = {key: stats[key] for key in ("samples", "written", "kernel_only", "silent")}
        periods = sum(each["throttled_periods"] for each in stats["throttled"])
        return Counter({**counts, **stats["incomplete"], "periods": periods})

    timed = {(stack, s): count for s in expected for stack, count in expected[s].items()}
    assert stored.timed_sum_of(stored.read_all(EXAMPLE)) == timed
    added = Counter()
    for second, found in expected.items():
        assert exactly(EXAMPLE, f"{second}.9", f"{second + 1}.9", "--stats", path) == found
        incomplete = json.loads(path.read_text())["incomplete"]
        assert sum(incomplete.values()) == samples_in("[incomplete]", found)
        added += figures()
    assert stacks(EXAMPLE, "--stats", path) == sum(expected.values(), Counter())
    assert added == figures() and added["periods"]


@pytest.mark.parametrize("step", [1, 2, 3600])
@pytest.mark.parametrize("option", ["--exact", "--focus=^spike$", "--ignore=calm|\\[k\\]$"])
def test_example_timeline_has_the_samples_that_a_query_would(option, step):
    kept = stacks(EXAMPLE, option)
    expected = {}
    for second, found in example_by_second().items():
        for stack in found.keys() & kept.keys():
            place = second // step, stack.split(";")[0]
            expected.setdefault(place, Counter())[second] += found[stack]
    rows = timeline(EXAMPLE, option, "--step", f"{step}s")["intervals"]
    found = {(row["start"] // step, c["name"]): c for row in rows for c in row["cgroups"]}

    assert {place: c["samples"] for place, c in found.items() if c["samples"]} == {
        place: seconds.total() for place, seconds in expected.items()
    }
    lengths = {row["start"] // step: row["duration_s"] for row in rows}
    for place, seconds in expected.items() if step > 1 else ():
        row, most = found[place], max(seconds.values())
        if lengths[place[0]] < 1:
            assert "peak_cpus" not in row
        else:
            assert seconds[row["peak_start"]] == most
            assert row["peak_cpus"] == pytest.approx(max(most / 99, row["cpus"]), abs=0.001)


@pytest.mark.parametrize("length_ms, peak_cpus", [(1500, 1.2), (500, None)])
def test_peak_is_never_below_the_average(history, length_ms, peak_cpus):
    """The last second is half of one, in which the load doubles."""
    by_second = {0: 18, 1: 18} if length_ms > 1000 else {0: 18}
    path = write_timed(history, START, {"db": {"postgres;scan": by_second}}, len(by_second))
    with_length = path.name.replace(f"-{len(by_second)}000ms-", f"-{length_ms}ms-")
    path.rename(history / with_length)

    (step,) = timeline(history, "--exact", "--step", "1m")["intervals"]
    (row,) = step["cgroups"]
    assert row["cpus"] == pytest.approx(peak_cpus or 1.8)
    assert row.get("peak_cpus") == step.get("peak_cpus") == peak_cpus


def test_steps_take_whole_intervals_unless_asked_and_a_note_says_so():
    stdout, stderr = query(EXAMPLE, "--timeline", "--json", "--step", "1s")
    assert json.loads(stdout) == timeline(EXAMPLE) and b"peak" not in stdout
    assert "add --exact" in stderr


def test_intervals_without_seconds_are_taken_whole_and_a_note_says_so(history):
    shutil.copytree(VERSION_1 / "history", history)
    shutil.copytree(EXAMPLE, history, dirs_exist_ok=True)
    second, found = min(example_by_second().items())
    arguments = "--exact", "--since", "2026-03-01 03:09:36", "--until", second + 1
    stdout, stderr = query(history, *arguments)
    assert (
        stored.counts(stdout) == stored.sum_of(stored.read_all(VERSION_1 / "history")[1:]) + found
    )
    assert "1 interval does not keep each sample's second" in stderr

    stdout, stderr = query(VERSION_1 / "history", "--timeline", "--focus", ".", "--step", "1s")
    assert b" 3.111 " in stdout and "1 interval has no seconds" in stderr


def test_damage_to_the_seconds_is_named(history):
    victim = stored.read_all(shutil.copytree(EXAMPLE, history))[1]
    data = bytearray(victim.path.read_bytes())
    data[victim.members[0].offset - stored.CARRIER_TRAILER_BYTES - 2] ^= 4
    victim.path.write_bytes(data)
    assert f"{victim.path}: it is damaged" in query(history, "--exact", "--timeline")[1]
