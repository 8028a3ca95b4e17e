"""What is pushed is what the history has, within the server's limits."""

import re
import socket
import subprocess
import uuid
from collections import Counter
from pathlib import Path

import pytest

from containers.host import Pod
from fleet.pushing import Pusher
from fleet.written import PERIOD_NS, large_containers, many_containers, write_interval
from history import promtool, stored
from lib.build import AGENT
from lib.wait import wait_until


def without_endings(stacks):
    plain = Counter()
    for stack, count in stacks.items():
        plain[re.sub(r"_\[[kji]\](?=;|$)", "", stack)] += count
    return plain


def stacks_in(profiles):
    return sum((each.pprof.stacks for each in profiles), Counter())


def test_each_container_is_a_series_with_the_stacks_of_the_history(launch, history, host, receiver):
    pods = [Pod("shop", name) for name in ("api-7d9f8b6c5d-x2x7k", "api-5f6c7d8b94-qwz4m")]
    cgroups = [host.pod_container(pod, "app") for pod in pods]
    cgroups += [host.container("blog-db-1"), host.cgroup("backup@daily.service")]
    target = "--cgroup", host.top.path, "--host-root", host.root
    running = launch(Pusher, history, f"{receiver.url}/prefix/", *target, "--label", "env=a b=é")
    running.wait_for_sampling()
    for cgroup in cgroups:
        cgroup.run(host.spinner(), 0.1)
    receiver.wait_for_requests(2)
    metrics = running.get("/metrics")
    intervals = running.stop()

    common = {"__name__": "process_cpu", "env": "a b=é", "host": socket.gethostname()}
    in_pod = {"service_name": "shop/api/app", "namespace": "shop", "container": "app"}
    expected = {f"{pod}/app": {**in_pod, "pod": pod.name} for pod in pods}
    expected["blog-db-1"] = {"service_name": "blog-db", "container": "blog-db-1"}
    expected[cgroups[3].name] = {"service_name": "backup", "cgroup": cgroups[3].name}
    for name, labels in expected.items():
        series = [each for each in receiver.stored if each.labels == common | labels]
        pushed = {f"{name};{stack}": count for stack, count in stacks_in(series).items()}
        assert pushed and pushed == without_endings(stored.sum_of(intervals, name))
    assert stacks_in(receiver.stored).total() == stored.sum_of(intervals).total()

    times = [each.pprof.time_ns for each in receiver.stored]
    assert times == sorted(times) and set(times) <= {each.start_ms * 10**6 for each in intervals}
    for each in receiver.stored:
        assert each.pprof.types == ["samples:count", "cpu:nanoseconds", "cpu:nanoseconds"]
        assert not each.pprof.label_names and str(uuid.UUID(each.id)) == each.id
    assert {each.line for each in receiver.requests} == {"POST /prefix/push.v1.PusherService/Push"}
    assert len({each.client_port for each in receiver.requests}) == 1
    assert not running.warnings
    check = [promtool.fetch(), "check", "metrics"]
    checked = subprocess.run(check, input=metrics, capture_output=True, text=True)
    assert (checked.returncode, checked.stderr) == (0, "") and "stackfold_push_" in metrics


def test_large_profiles_are_split(pusher, history, receiver):
    containers = large_containers() | many_containers(2)
    write_interval(history, 1, containers)
    running = pusher(receiver.url)
    running.wait_until_pushed()

    for name, stacks in containers.items():
        parts = [each for each in receiver.stored if each.labels["container"] == name]
        assert stacks_in(parts) == stacks
        # Pyroscope would keep only one of those that have the same time.
        assert len({each.pprof.time_ns // 10**6 for each in parts}) == len(parts)
    assert max(each.pprof.nr_records for each in receiver.stored) == 16_000
    assert max(each.pprof.size for each in receiver.stored) < 1.01 * 2**20
    assert all(len(each.profiles) == 1 for each in receiver.requests) and len(receiver.stored) < 12
    assert running.counts("samples") == {"sent": receiver.totals().total()}
    assert running.counts("profiles") == {"sent": len({each.id for each in receiver.stored})}


@pytest.mark.full
def test_inlined_calls_do_not_push_a_profile_over_the_limit(pusher, history, receiver):
    chain = ";".join(f"inner{depth}_[i]" for depth in range(100))
    stacks = {f"p;f{i // 100};g{i % 100}_[i];{chain}": 1 for i in range(4000)}
    write_interval(history, 1, {"app": stacks}, inlines=True)
    pusher(receiver.url).wait_until_pushed()

    assert stacks_in(receiver.stored) == without_endings(stacks)
    assert max(each.pprof.size for each in receiver.stored) < 2**20


def test_event_that_is_no_clock_does_not_pass_for_cpu_time(pusher, history, receiver):
    write_interval(history, 1, many_containers(1), event="page-faults:u")
    pusher(receiver.url, "--label", "host=other", "--label", "service_name=own").wait_until_pushed()

    (pushed,) = receiver.stored
    own = {"host": "other", "service_name": "own"}
    assert pushed.labels == {"__name__": "perf_event", "container": "app0", **own}
    assert (pushed.pprof.types[1], pushed.pprof.period) == ("page_faults_u:count", PERIOD_NS)


def test_pusher_sleeps_between_intervals(pusher, history, receiver):
    write_interval(history, 1, many_containers(1))
    running = pusher(receiver.url, "--interval", "1d", "--push-max-age", "2d")
    running.wait_until_pushed()
    threads = Path(f"/proc/{running.process.pid}/task").iterdir()
    (thread,) = (each for each in threads if (each / "comm").read_text() == "agent-push\n")

    # A futex with no time-out, which is its fourth argument.
    wait_until(lambda: "futex" in (thread / "wchan").read_text(), "the thread to wait")
    assert (thread / "syscall").read_text().split()[4] == "0x0"


def test_executable_loads_at_any_address_and_protects_its_tables():
    headers = subprocess.check_output(["readelf", "-lW", AGENT], text=True)

    assert "Position-Independent Executable" in headers and "GNU_RELRO" in headers


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        ("--push ftp://127.0.0.1", 2, "bad URL"),
        ("--push http://127.0.0.1:1/?key=hush", 2, "with no query"),
        ("--push http://me:hush@127.0.0.1:1", 2, "--push-password-file"),
        ("--push-user me:hush", 2, "no colon"),
        ("--push-user me", 2, "give both"),
        ("--push-user me --push-password-file a --push-token-file b", 2, "not both"),
        ("--push-tenant a/b", 2, "bad --push-tenant"),
        ("--label __name__=x", 2, "NAME=VALUE"),
        ("--label a-b=x", 2, "NAME=VALUE"),
        ("--label a.b=x", 2, "NAME=VALUE"),
        ("--label a=", 2, "printable UTF-8"),
        ("--label a=1 --label a=2", 2, "twice"),
        pytest.param(" ".join(f"--label a{i}=1" for i in range(25)), 2, "up to 24", id="25 labels"),
        ("--interval 1h", 2, "too old"),
        ("--ca-file a", 2, "https://"),
        ("--push-token-file missing", 1, "cannot read missing"),
        ("--push-token-file /dev/null", 1, "one line"),
        ("--push https://127.0.0.1:1 --ca-file /dev/null", 1, "PEM"),
        ("--listen 0 --token-file /dev/null", 1, "bad token"),
    ],
)
def test_mistake_is_refused_in_one_line(pusher, receiver, arguments, status, words):
    running = pusher(receiver.url, *arguments.split())
    running.wait(status)

    (line,) = running.stderr.splitlines()
    assert words in line and "hush" not in line
