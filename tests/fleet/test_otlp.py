"""--otlp sends what the history has, and heeds the protocol's replies."""

import functools
import socket
import time
from collections import Counter, defaultdict

import pytest

from containers.host import Pod
from fleet import otlp
from fleet.certificates import Authority
from fleet.otlp import Frame, stacks_in
from fleet.pushing import Pusher, wall_stacks
from fleet.servers import Answer, Receiver
from fleet.test_push import without_endings
from fleet.written import PERIOD_NS, large_containers, many_containers, write_interval
from history import packed, stored
from history.commands import stacks as stacks_of
from history.packing import BLOCK_BYTES, pack
from lib.wait import wait_until
from pages import made_up_history


@pytest.fixture
def exporter(pusher):
    return functools.partial(pusher, by="otlp")


def totals(receiver):
    return {each.resource["container.name"]: each.stacks.total() for each in receiver.exported}


def test_each_container_is_a_resource_with_the_stacks_of_the_history(
    launch, history, host, receiver
):
    pod = Pod("shop", "api-7d9f8b6c5d-x2x7k")
    cgroups = host.pod_container(pod, "app"), host.container("blog-db-1"), host.cgroup("a.service")
    target = "--cgroup", host.top.path, "--host-root", host.root
    options = "--label", "deployment.environment.name=é", "--push", receiver.url
    running = launch(Pusher, history, f"{receiver.url}/prefix/", *target, *options, by="otlp")
    running.wait_for_sampling()
    for cgroup in cgroups:
        cgroup.run(host.spinner(), 0.1)
    intervals = running.stop()

    in_pod = {"k8s.namespace.name": "shop", "k8s.pod.name": pod.name, "k8s.pod.uid": pod.uid}
    in_docker = {"container.name": "blog-db-1", "container.runtime.name": "docker"}
    expected = {
        f"{pod}/app": {"service.name": "shop/api/app", "k8s.container.name": "app", **in_pod},
        "blog-db-1": {"service.name": "blog-db", **in_docker},
        cgroups[2].name: {"service.name": "a", "process.linux.cgroup": cgroups[2].name},
    }
    common = {"deployment.environment.name": "é", "host.name": socket.gethostname()}
    for cgroup, (name, resource) in zip(cgroups, expected.items()):
        own = [each for each in receiver.exported if resource.items() <= each.resource.items()]
        sent = {f"{name};{stack}": count for stack, count in stacks_in(own).items()}
        assert sent and sent == without_endings(stored.sum_of(intervals, name))
        if cgroup != cgroups[2]:
            resource["container.id"] = own[0].resource["container.id"]
            assert len(resource["container.id"]) == 64 and resource["container.id"] in cgroup.name
        assert all(each.resource == common | resource for each in own)
    assert stacks_in(receiver.exported).total() == stored.sum_of(intervals).total()
    assert receiver.totals("deployment_environment_name") == {"é": stored.sum_of(intervals).total()}

    (heavy,) = {f for each in receiver.exported for f in each.frames if f.function == "heavy"}
    assert (heavy.type, len(heavy.build_id)) == ("native", 40) and "spinner" in heavy.mapping
    for request in (each for each in receiver.requests if each.exported):
        assert request.line == "POST /prefix/v1development/profiles"
        assert request.headers["Content-Type"] == "application/x-protobuf"
        assert request.headers["Content-Encoding"] == "gzip"
        assert request.exported[0].types == ["samples:count", "cpu:nanoseconds"]
    assert len({each.id for each in receiver.exported}) == len(receiver.exported)
    assert not running.warnings


def test_each_sample_has_the_second_in_which_it_was_taken(exporter, cgroup, spinner, receiver):
    running = exporter(receiver.url, "--interval", "1d", "--push-max-age", "2d")
    running.wait_for_sampling()
    began_s = int(time.time())
    while time.time() < began_s + 1.2:
        cgroup.run(spinner, 0.1)
    ended_s = int(time.time())
    running.stop()

    seconds = defaultdict(Counter)
    for sent in receiver.exported:
        for (stack, time_ns), count in sent.times.items():
            assert time_ns % 10**9 == 0 or time_ns == sent.time_ns
            seconds[time_ns // 10**9][f"{cgroup.name};{stack}"] += count
    assert len(seconds) > 1 and began_s <= min(seconds) and max(seconds) <= ended_s
    for second, stacks in seconds.items():
        exactly = "--exact", "--since", second, "--until", second + 1
        assert stacks == without_endings(stacks_of(running.history, *exactly))


def test_frames_have_their_types_files_and_inlined_calls(exporter, history, receiver):
    frames = {
        "[incomplete]": Frame("[incomplete]"),
        "main": Frame("main", "", "native", "/bin/app", "ab12"),
        "inner_[i]": Frame("inner", "", "native", "/bin/app", "ab12", True),
        "plain": Frame("plain", "", "native", "/lib/no_id.so"),
        "<module> (tool)": Frame("<module>", "tool", "cpython"),
        "run (app.py)": Frame("run", "app.py", "cpython"),
        "com.shop.Cart.total_[j]": Frame("com.shop.Cart.total", "", "jvm"),
        "Shop.Cart.Total_[j]": Frame("Shop.Cart.Total", "", "dotnet"),
        "run (app.js)_[j]": Frame("run", "app.js", "v8js"),
        "run (app.rb)": Frame("run", "app.rb", "ruby"),
        "run (app.php)": Frame("run", "app.php", "php"),
        "run (app.pl)": Frame("run", "app.pl", "perl"),
        "stub (word)_[j]": Frame("stub (word)"),
        "sys_read_[k]": Frame("sys_read", "", "kernel", "[kernel.kallsyms]"),
    }
    files = "file\t/bin/app\tab12\nfile\t/lib/no_id.so\t\nframe_files\t0,1,1,2" + ",0" * 10 + "\n"
    stacks = {";".join(["p", *frames]): 3}
    write_interval(history, 1, {"app": stacks}, event="page-faults", inlines=True, more_index=files)
    labels = "--label", "host=other", "--label", "service.name=own"
    exporter(receiver.url + otlp.PATH, *labels).wait_until_pushed()

    (sent,) = receiver.exported
    assert sent.frames == set(frames.values()) and sent.stacks == without_endings(stacks)
    assert (sent.types[1], sent.period) == ("page_faults:count", PERIOD_NS)
    assert (sent.resource["host.name"], sent.resource["service.name"]) == ("other", "own")
    assert receiver.requests[0].line == f"POST {otlp.PATH}"


def test_only_what_the_protocol_allows_is_sent_again(exporter, history, serve, tmp_path):
    authority = Authority(tmp_path / "authority")
    receiver = serve(Receiver(authority.server("IP:127.0.0.1")))
    (tmp_path / "token").write_text("hush\n")
    write_interval(history, 1, many_containers(7))
    warning = Answer(body=otlp.partial_success(0, "be brief"), stores=True)
    receiver.script(
        [
            Answer(body=otlp.partial_success(1, "over\nquota")),
            warning,
            warning,
            Answer(400, body=otlp.status("bad token hush")),
            Answer(500, body="in plain text"),
            Answer(503, {"Retry-After": "1"}, otlp.status("busy")),
            Answer(body=otlp.partial_success(0, ""), stores=True),
            Answer(body="{}", stores=True),
        ]
    )
    secrets = "--ca-file", authority.certificate, "--push-token-file", tmp_path / "token"
    running = exporter(receiver.url, *secrets, "--push-tenant", "team")
    running.wait_until_pushed()

    assert totals(receiver) == {"app1": 2, "app2": 3, "app5": 6, "app6": 7}
    assert running.counts("samples") == {"sent": 18, "rejected": 1 + 4 + 5}
    assert running.counts("failures") == {"server": 1}
    refused, again = receiver.requests[5:7]
    assert again.time - refused.time >= 1 and again.exported == refused.exported
    assert (again.headers["Authorization"], again.headers["X-Scope-OrgID"]) == (
        "Bearer hush",
        "team",
    )
    said = "over?quota", "warns: be brief", "with bad token ****", "in plain text", "503, with busy"
    assert len(running.warnings) == len(said)
    assert all(words in line for words, line in zip(said, running.warnings))


def test_each_server_has_its_own_bookmark_and_metrics(exporter, history, receiver, serve):
    pyroscope = serve(Receiver())
    write_interval(history, 1, many_containers(2))
    receiver.answer = lambda request: Answer(404, body="404 page not found")
    running = exporter(receiver.url, "--push", pyroscope.url)
    running.wait_for_failure("bad_reply")
    wait_until(lambda: running.counts("samples", "push") == {"sent": 3}, "the other server")
    assert not running.counts("samples") and not running.counts("failures", "push")
    running.stop()
    assert "check that --otlp is" in running.warnings[0] and "with --otlp" in running.warnings[1]

    receiver.script([])
    running = exporter(receiver.url, "--push", pyroscope.url)
    running.wait_until_pushed()
    running.stop()
    assert totals(receiver) == pyroscope.totals() == {"app0": 1, "app1": 2}
    assert len(receiver.exported) == 2


def test_port_of_grpc_gives_a_warning(exporter, receiver):
    running = exporter("http://collector.test:4317", variables={"http_proxy": receiver.url})
    running.wait_for_sampling()

    (line,) = running.warnings
    assert "gRPC" in line and "4318" in line


@pytest.mark.full
def test_large_profiles_are_split(exporter, history, receiver):
    chain = ";".join(f"inner{depth}_[i]" for depth in range(100))
    inlined = {f"p;f{i // 100};g{i % 100}_[i];{chain}": 1 for i in range(2000)}
    for number, containers in enumerate([large_containers(), {"inlined": inlined}], 1):
        write_interval(history, number, containers, inlines="inlined" in containers)
    exporter(receiver.url).wait_until_pushed()

    for name, stacks in (large_containers() | {"inlined": inlined}).items():
        parts = [each for each in receiver.exported if each.resource["container.name"] == name]
        assert stacks_in(parts) == without_endings(stacks)
        assert len({each.id for each in parts}) == len(parts) > 1
    assert max(each.size for each in receiver.exported) < 1.01 * 2**20


@pytest.mark.full
def test_packed_intervals_keep_their_seconds(daemon, exporter, cgroup, history, receiver):
    start, expected = int(time.time()) // 3600 * 3600 - 7200, Counter()
    for number in range(40):
        began = start + 60 * number
        timed = {"p;main;work": {0: 1, number + 1: 2}, f"p;main;step{number % 3}": {59: 3}}
        stacks = {stack: sum(seconds.values()) for stack, seconds in timed.items()}
        path = made_up_history.write_interval(history, began, {"/": stacks}, timed={"/": timed})
        path.rename(history / path.name.replace(f"-{began}.", f"-{number + 1}."))
        for stack, seconds in timed.items():
            expected.update({(stack, (began + at) * 10**9): seconds[at] for at in seconds})
    pack(daemon, cgroup.path, 28 * BLOCK_BYTES)
    assert len(packed.read_all(history)) >= 12
    exporter(receiver.url, "--interval", "30m", "--push-max-age", "1d").wait_until_pushed()

    assert sum((each.times for each in receiver.exported), Counter()) == expected


@pytest.mark.full
def test_wall_profile_is_sent_beside_that_of_cpu_time(exporter, cgroup, spinner, receiver):
    cgroup.warm(spinner, 600)
    cgroup.spawn("sleep", 600)
    running = exporter(receiver.url, "--wall-frequency", 20, "--interval", "500ms")
    running.wait_for_intervals(4)
    wait_until(lambda: running.counts("samples", "otlp_wall"), "metrics of wall time")
    counted = running.counts("samples", "otlp_wall")
    running.stop()

    cpu, wall = (
        stacks_in(each for each in receiver.exported if each.types[1] == f"{kind}:nanoseconds")
        for kind in ("cpu", "wall")
    )
    assert cpu.total() == stored.sum_of(stored.read_all(running.history)).total() > 0
    assert wall.total() == wall_stacks(running.history).total() >= counted["sent"]
    assert any(stack.startswith("sleep;") and "[waiting: " in stack for stack in wall)
    assert len({each.id for each in receiver.exported}) == len(receiver.exported)


@pytest.mark.full
def test_times_do_not_push_a_profile_over_the_limit(exporter, cgroup, receiver, tmp_path):
    """A second of each process's waiting has 1,000 samples a thread, all of one stack."""
    script = "import _thread, time\nfor _ in range({}): _thread.start_new(time.sleep, (600,))\n"
    for name, nr_threads in ("a", 90), ("b", 90), ("crowd", 200), ("d", 90):
        (tmp_path / name).symlink_to("/usr/bin/python3")
        cgroup.spawn(tmp_path / name, "-c", script.format(nr_threads) + "time.sleep(600)")
    running = exporter(receiver.url, "--wall-frequency", 1000, "--interval", "1s")
    running.wait_for_intervals(6)
    cgroup.kill()
    running.wait_for_intervals(3)
    running.wait_until_pushed("otlp_wall")
    running.stop()

    sent = [each for each in receiver.exported if each.types[1] == "wall:nanoseconds"]
    assert stacks_in(sent).total() == wall_stacks(running.history).total()
    assert max(each.size for each in sent) < 1.01 * 2**20
    assert max(each.times.total() for each in sent) > 80_000
    assert min(count for each in sent if not each.times for count in each.stacks.values()) > 2**17


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("--otlp collector:4318", "such as http://collector:4318"),
        ("--ca-file a", "needs a --otlp URL"),
        ("--label _.name__=x", "NAME=VALUE"),
    ],
)
def test_mistake_is_refused_in_one_line(exporter, receiver, arguments, words):
    running = exporter(receiver.url, *arguments.split())
    running.wait(2)

    (line,) = running.stderr.splitlines()
    assert words in line
