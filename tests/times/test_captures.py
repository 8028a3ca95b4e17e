"""A program runs one function now and then, at times that the wall clock fixes."""

import itertools
import math
import signal
import time
from collections import Counter

import pytest

from lib import pprof
from lib.build import build
from lib.capture import Agent
from lib.cgroup import Cgroup
from lib.reports import pprof_top
from times.reading import by_step, stacks, timeline

WAYS = {
    "bpf": ("--sampler", "bpf"),
    "perf": ("--sampler", "perf"),
    "wall": ("--sampler", "bpf", "--wall"),
    "wall-perf": ("--sampler", "perf", "--wall"),
}
# The period, the length of the spike, the duration, the rate, and how much a range is widened.
# A range is moved by up to 50 ms to the edge of a slot, which matters to a short spike.
SCALED_DOWN = 1, 0.4, 2, 499, 0.05
REAL = 20, 2, 45, 99, 0


@pytest.fixture(
    scope="module",
    params=[pytest.param(SCALED_DOWN, id="short"), pytest.param(REAL, marks=pytest.mark.full)],
)
def plan(request):
    return request.param


@pytest.fixture(scope="module")
def files(plan, tmp_path_factory):
    """The program starts after the captures, so that its first samples wait for their tables."""
    period, length, duration, hz, _ = plan
    program, directory = build("now_and_then.c", "-lm"), tmp_path_factory.mktemp("times")
    with Cgroup() as sandbox:
        busy, asleep = sandbox.child("busy"), sandbox.child("asleep")
        agents = []
        for way, options in WAYS.items():
            target = asleep if "--wall" in options else busy
            rate = min(hz, 99) if "--wall" in options else hz
            options += "--cgroup", target.path, "-F", rate, "-o", "out.pb.gz"
            agents.append(Agent(sandbox.child(way), directory / way, *options))
        for agent in agents:
            agent.wait_for_sampling()
        busy.spawn(program, period, length)
        asleep.spawn(program, period, length, "asleep")
        time.sleep(duration)
        busy.wait_for_cpu(0.1)  # more than a sliver, however busy the machine is
        for agent in agents:
            agent.process.send_signal(signal.SIGINT)
        for agent in agents:
            agent.wait()
    return {way: directory / way / "out.pb.gz" for way in WAYS}


def spikes(path, plan):
    """From and to, in seconds from the start of the capture."""
    period, length, *_, margin = plan
    facts = timeline(path)
    start, end = facts["history_start"], facts["history_end"]
    for nth in range(math.floor(start / period), math.ceil(end / period)):
        begin = nth * period - start
        low, high = max(begin - margin, 0), min(begin + length + margin, end - start)
        if high - low > 0.1:
            yield f"{low:.3f}", f"{high:.3f}"


@pytest.mark.parametrize("way", WAYS)
def test_the_range_of_a_spike_holds_its_samples(files, plan, way):
    path, length, margin = files[way], plan[1], plan[4]
    # A sleeper that has woken stays in its function until it gets a CPU.
    spike, steady = (("--focus", f"^{f}$", "--ignore", "waiting: cpu") for f in ("spike", "steady"))
    ranges = [("--from", low, "--to", high) for low, high in spikes(path, plan)]
    within = sum(stacks(path, *spike, *each).total() for each in ranges)
    others = sum(stacks(path, *steady, *each).total() for each in ranges)
    whole = stacks(path, *spike).total()
    print(f"{way}: {within} of {whole} samples of the spike are in its range, and {others} others")

    assert whole >= 10 and within >= 0.9 * whole
    assert others <= stacks(path, *steady).total() * (0.1 + 5 * margin / (plan[0] - length))


@pytest.mark.parametrize("way", WAYS)
def test_parts_add_up_to_the_whole(files, way):
    path = files[way]
    cuts = itertools.pairwise(["0", "0.33", "1.05", "1.9", "1h"])
    parts = [stacks(path, "--from", low, "--to", high) for low, high in cuts]

    assert sum(parts, Counter()) == stacks(path)
    assert sum(by_step(path, "--step", "100ms")) == stacks(path).total()


def test_a_sleeper_is_one_thread_at_every_moment(files):
    """Its time is booked when it wakes, but belongs to the whole of its sleep."""
    steps = timeline(files["wall"], "--step", "200ms")["intervals"]
    threads = [step["cgroups"][0]["cpus"] for step in steps if step["cgroups"]][1:-1]

    assert len(threads) >= 3 and all(0.6 <= each <= 1.4 for each in threads), threads


def test_other_readers_of_pprof_get_the_same_totals(files):
    path = files["bpf"]
    profile = pprof.read(path.read_bytes())
    first_second = stacks(path, "--to", 1).total()

    def total_by_go(*options):
        return sum(own for own, _ in pprof_top(path, "-sample_index=0", *options).values())

    assert sum(sample.values[0] for sample in profile.samples) == stacks(path).total()
    assert all(0 <= each.time_ms * 10**6 < profile.duration_ns for each in profile.samples)
    assert total_by_go() == stacks(path).total()
    assert total_by_go("-tagfocus=time=:999ms") == first_second
