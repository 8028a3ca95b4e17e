"""The real server, which PYROSCOPE_BIN names, gives back what was pushed."""

import os

import pytest

from fleet.messages import read_pprof
from fleet.pushing import Pusher, wall_stacks
from fleet.pyroscope import CPU, Pyroscope
from fleet.test_push import without_endings
from fleet.test_scrape import TOKEN, Scraped
from fleet.written import PERIOD_NS, large_containers, many_containers, write_interval
from history import stored
from lib.wait import wait_until

PROGRAM = os.environ.get("PYROSCOPE_BIN")
pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(not PROGRAM, reason="PYROSCOPE_BIN names no Pyroscope server"),
]


@pytest.fixture(params=["v2", "v1"])
def pyroscope(request, sandbox, tmp_path):
    return Pyroscope(PROGRAM, sandbox.child("pyroscope"), tmp_path / "pyroscope", request.param)


def test_totals_of_two_agents_outlast_a_restart(pyroscope, launch, host, tmp_path):
    pyroscope.start()
    agents = {}
    for name in ("east", "west"):
        cgroup = host.container(f"web-{name}-1")
        target = "--cgroup", cgroup.path, "--host-root", host.root
        options = "--interval", "1s", "--label", f"region={name}"
        agents[name] = launch(Pusher, tmp_path / name, pyroscope.url, *target, *options)
        cgroup.spawn(host.spinner(name), 600)
    wait_until(lambda: all(each.counts("samples") for each in agents.values()), "both to push")
    pyroscope.stop()
    for running in agents.values():
        running.wait_for_failure("connection")
        running.wait_for_intervals(2)
    pyroscope.start()

    for running in agents.values():
        running.wait_until_pushed()
        wait_until(lambda: running.counts("samples")["sent"] > 1000, "enough samples")
    host.top.kill()
    for name, running in agents.items():
        running.wait_for_intervals(2)
        running.wait_until_pushed()
        counted = running.counts("samples")
        kept = without_endings(stored.sum_of(running.stop()))
        selector = f'{{region="{name}", service_name="web-{name}"}}'
        served = pyroscope.stacks(selector)
        assert {f"web-{name}-1;{stack}": count for stack, count in served.items()} == kept
        assert counted == {"sent": kept.total()} and kept.total() > 1000
        assert pyroscope.stacks(selector, CPU).total() == kept.total() * (10**9 // 999)


def test_profiles_at_the_limits_are_accepted(pyroscope, pusher, history, cgroup, spinner):
    """Version 2 compacts only while more arrives, so the agent also samples a busy cgroup."""
    deep = {"p;" + ";".join(f"f{depth}" for depth in range(640)) + ";leaf_[k]": 4}
    containers = large_containers() | many_containers(150) | {"deep": deep}
    write_interval(history, 1, containers)
    write_interval(history, 2, {"faults": {"p;f": 9}}, event="page-faults")
    write_interval(history, 3, {"app": {"p;f": 5}}, pod="api-0")  # which has all 30 labels
    labels = [f"--label=l{i}={'v' * (2048 if i == 0 else 1)}" for i in range(24)]
    pyroscope.start()
    cgroup.warm(spinner, 600)
    running = pusher(pyroscope.url, *labels, "--interval", "500ms")
    wait_until(lambda: running.counts("intervals").get("sent", 0) >= 3, "those intervals")

    total = sum(sum(stacks.values()) for stacks in containers.values()) + 5
    assert set(running.counts("samples")) == {"sent"}
    # Version 2 finds a profile without its service's name only once it has compacted it.
    wait_until(lambda: pyroscope.stacks('{host="node1"}').total() == total, "all samples")
    for name in ("wide", "wordy", "deep"):
        assert pyroscope.stacks(f'{{service_name="{name}"}}') == without_endings(containers[name])
    assert pyroscope.stacks('{service_name="ns/api/app", pod="api-0", l23="v"}') == {"p;f": 5}
    faults = "perf_event:page_faults:count:page_faults:count"
    assert pyroscope.stacks('{service_name="faults"}', faults) == {"p;f": 9 * PERIOD_NS}


def test_rejection_and_throttling_count_nothing_twice(pyroscope, pusher, history):
    """Under these limits, one profile of the first gets status 400, and some of the second 429."""
    write_interval(history, 1, many_containers(2) | {"large": {f"p;f{i}": 1 for i in range(11)}})
    write_interval(history, 2, many_containers(14))
    rate = (
        "-distributor.ingestion-rate-limit-mb=0.0002",
        "-distributor.ingestion-burst-size-mb=0.001",
    )
    pyroscope.start("-validation.max-profile-stacktrace-samples=10", *rate)
    running = pusher(pyroscope.url, "--label", "service_name=all")
    running.wait_until_pushed()

    assert running.counts("samples") == {"sent": 108, "rejected": 11}
    assert running.counts("failures")["throttled"]
    assert pyroscope.stacks('{service_name="all"}') == {"main;work": 108}


def test_profile_that_is_sent_twice_comes_to_count_once(
    pyroscope, pusher, history, cgroup, spinner
):
    write_interval(history, 1, {"app": {"p;f": 7}})
    pyroscope.start()
    for _ in range(2):
        (history / ".stackfold-pushed").unlink(missing_ok=True)
        running = pusher(pyroscope.url)
        running.wait_until_pushed()
        assert running.counts("samples") == {"sent": 7}
        running.stop()

    cgroup.warm(spinner, 600)
    pusher(pyroscope.url, "--interval", "500ms")
    wait_until(lambda: pyroscope.stacks('{service_name="app"}') == {"p;f": 7}, "compaction")


def test_scraped_profile_can_be_passed_on_as_it_is(pyroscope, daemon, busy, tmp_path):
    """As Alloy does."""
    (tmp_path / "token").write_text(TOKEN)
    pyroscope.start()
    server = Scraped(daemon("--listen", 0, "--token-file", tmp_path / "token", *busy))
    pprof = server.ask("seconds=1").getresponse().read()
    pyroscope.push(pprof, __name__="process_cpu", service_name="scraped")

    assert pyroscope.stacks('{service_name="scraped"}') == read_pprof(pprof).stacks != {}


def test_otlp_gives_back_the_stacks_of_cpu_and_wall_time(pyroscope, launch, history, host):
    pyroscope.start()
    cgroup = host.container("web")
    cgroup.warm(host.spinner(), 600)
    target = "--cgroup", cgroup.path, "--host-root", host.root
    options = "--interval", "1s", "--wall-frequency", 20, "--label", "k8s.node.name=n1"
    running = launch(Pusher, history, pyroscope.url, *target, *options, by="otlp")
    running.wait_for_intervals(3)
    kept = without_endings(stored.sum_of(running.stop()))
    waited = without_endings(wall_stacks(history))

    selector = '{service_name="web"}'
    cpu = pyroscope.stacks(selector, CPU)
    wall = pyroscope.stacks(selector, "wall:samples:count:wall:nanoseconds")
    root = "web;spinner;"
    assert {root + stack: ns / (10**9 // 999) for stack, ns in cpu.items()} == kept != {}
    assert {root + stack: count for stack, count in wall.items()} == waited != {}
    assert not running.warnings
