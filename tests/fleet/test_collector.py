"""The real OpenTelemetry Collector, which OTELCOL_BIN names, writes out what was sent."""

import os

import pytest

from fleet.certificates import Authority
from fleet.collector import Collector
from fleet.otlp import Frame
from fleet.pushing import Pusher, wall_stacks
from fleet.test_push import without_endings
from fleet.written import large_containers, many_containers, write_interval
from history import stored
from lib.build import build
from lib.wait import wait_until

PROGRAM = os.environ.get("OTELCOL_BIN")
pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(not PROGRAM, reason="OTELCOL_BIN names no OpenTelemetry Collector"),
]


@pytest.fixture
def collector(sandbox, tmp_path):
    return Collector(PROGRAM, sandbox.child("collector"), tmp_path / "collector")


def test_stacks_of_cpu_and_wall_time_outlast_a_restart(collector, launch, history, host):
    collector.start()
    cgroup = host.container("web")
    program = build("inlined.c", "-g", f"-Wl,--build-id=0x{'b' * 40}")
    cgroup.warm(program, 600)
    cgroup.warm("/usr/bin/python3", "-c", "while True: sorted(range(999))")
    target = "--cgroup", cgroup.path, "--host-root", host.root
    options = "--interval", "1s", "--inlines", "--wall-frequency", 20
    running = launch(Pusher, history, collector.url, *target, *options, by="otlp")
    wait_until(lambda: running.counts("samples"), "a profile")
    collector.stop()
    running.wait_for_failure("connection")
    collector.start()
    running.wait_for_intervals(2)
    running.wait_until_pushed()
    kept = {"cpu": stored.sum_of(running.stop())}
    kept["wall"] = wall_stacks(history)
    collector.stop()

    stacks, frames = collector.written()
    assert set(stacks) == {("web", "cpu"), ("web", "wall")}
    for kind in kept:
        written = {f"web;{stack}": count for stack, count in stacks["web", kind].items()}
        assert written == without_endings(kept[kind])
    assert Frame("first_inlined", "", "native", str(program), "b" * 40, True) in frames
    assert Frame("<module>", "<string>", "cpython") in frames


def test_profiles_at_the_limits_are_accepted_over_tls(collector, pusher, history, tmp_path):
    deep = {"p;" + ";".join(f"f{depth}" for depth in range(640)) + ";leaf_[k]": 4}
    containers = large_containers() | many_containers(150) | {"deep": deep}
    write_interval(history, 1, containers)
    authority = Authority(tmp_path / "authority")
    authority.server("IP:127.0.0.1")
    collector.start(authority.certificate.with_name("server.pem"))
    running = pusher(collector.secure_url, "--ca-file", authority.certificate, by="otlp")
    running.wait_until_pushed()
    collector.stop()

    expected = {(name, "cpu"): without_endings(stacks) for name, stacks in containers.items()}
    assert collector.written()[0] == expected and not running.warnings


def test_its_reason_for_a_rejection_is_logged(collector, pusher, history):
    write_interval(history, 1, {"large": {f"p;f{i}": 1 for i in range(999)}, "small": {"p;f": 2}})
    collector.start(max_request_body_size=2000)
    running = pusher(collector.url, by="otlp")
    running.wait_until_pushed()
    collector.stop()

    assert running.counts("samples") == {"sent": 2, "rejected": 999}
    assert collector.written()[0] == {("small", "cpu"): {"p;f": 2}}
    (line,) = running.warnings
    assert ", with http: request body too large. More" in line
