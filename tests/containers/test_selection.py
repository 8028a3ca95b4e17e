"""--container, --pod and --unit hold what they name, and nothing else."""

import shutil

import pytest

from containers.host import Pod, names_in, new_id, unique
from containers.spellings import ecs_labels
from lib.wait import wait_until


def start(*cgroups):
    for cgroup in cgroups:
        cgroup.spawn("sleep", "infinity")
    wait_until(lambda: all(cgroup.pids() for cgroup in cgroups), "all to start")


@pytest.fixture
def selected(record, host):
    """selected(CGROUPS, ARGUMENTS) works in each, and returns the keys of those sampled."""

    def selected(cgroups, *arguments):
        start(*cgroups.values())
        running = record(*arguments)
        for key, cgroup in cgroups.items():
            cgroup.run(host.spinner(key), 0.02)
        return {stack.process for stack in running.stop().stacks} & cgroups.keys()

    return selected


@pytest.fixture
def refusal(agent, host):
    def refusal(*arguments):
        run = agent("--host-root", host.root, "-d", "0.1", *arguments)
        run.wait(1)
        assert run.stderr.startswith("agent: ") and run.stderr.count("\n") == 1, run.stderr
        assert not run.stdout and not list(run.directory.iterdir())
        return run.stderr

    return refusal


@pytest.mark.parametrize(
    "arguments, expected",
    [
        ("--container {tag}-web", {"web", "below"}),
        ("--container {id}", {"web", "below"}),
        ("--container {id:.10}", {"web", "below"}),
        ("--container {tag}-web*", {"web", "below", "web2"}),
        ("--container {tag}-[cd]?", {"db"}),
        ("--container {tag}-db --container {tag}-web2", {"db", "web2"}),
    ],
)
def test_container_by_name_id_or_glob(selected, host, arguments, expected):
    tag, id = unique("c"), new_id()
    cgroups = {
        "web": host.container(f"{tag}-web", id),
        "below": host.cgroup(f"docker/{id}/workers"),
        "web2": host.container(f"{tag}-web2"),
        "db": host.container(f"{tag}-db"),
    }
    assert selected(cgroups, *arguments.format(tag=tag, id=id).split()) == expected


@pytest.mark.parametrize(
    "arguments, expected",
    [
        ("--pod {tag}-shop/{tag}-api-1", {"app1", "proxy1"}),
        ("--pod {tag}-api-2", {"app2"}),
        ("--pod {tag}-shop/{tag}-api-*", {"app1", "proxy1", "app2"}),
        ("--pod {tag}-shop/*", {"app1", "proxy1", "app2", "db"}),
        ("--container {tag}-shop/{tag}-api-1/app", {"app1"}),
        ("--container {tag}-*/*/app", {"app1", "app2", "staged"}),
    ],
)
def test_pod_by_name_or_glob(selected, host, arguments, expected):
    tag = unique("k")
    first = Pod(f"{tag}-shop", f"{tag}-api-1")
    cgroups = {
        "app1": host.pod_container(first, "app"),
        "proxy1": host.pod_container(first, "proxy"),
        "app2": host.pod_container(Pod(f"{tag}-shop", f"{tag}-api-2"), "app"),
        "db": host.pod_container(Pod(f"{tag}-shop", f"{tag}-db-0"), "db"),
        "staged": host.pod_container(Pod(f"{tag}-staging", f"{tag}-api-1"), "app"),
    }
    assert selected(cgroups, *arguments.format(tag=tag).split()) == expected


def test_pod_includes_its_sandbox(record, host):
    id, pod = new_id(), Pod()
    host.containerd(id, pod, None)
    pause = host.cgroup(f"{pod.slice()}/cri-containerd-{id}.scope")
    start(pause, host.pod_container(pod, "app"))
    running = record("--pod", pod)
    pause.run(host.spinner("pause"), 0.02)

    (name,) = names_in(running.stop(), "pause")
    assert name.startswith(f"{pod}/") and name != f"{pod}/app"


@pytest.mark.parametrize(
    "arguments, expected",
    [
        ("--unit {tag}-redis", {"redis", "below"}),
        ("--unit {tag}-redis.service", {"redis", "below"}),
        ("--unit {tag}-redis*", {"redis", "below", "sentinel"}),
        ("--unit {tag}-disk@by-id", {"escaped"}),
        ("--unit {tag}-job.scope --unit {tag}-redis-sentinel", {"scope", "sentinel"}),
    ],
)
def test_unit_by_name_or_glob(selected, host, arguments, expected):
    tag = unique("u")
    cgroups = {
        "redis": host.cgroup(f"system.slice/{tag}-redis.service"),
        "below": host.cgroup(f"system.slice/{tag}-redis.service/workers"),
        "sentinel": host.cgroup(f"system.slice/{tag}-redis-sentinel.service"),
        "escaped": host.cgroup(rf"system.slice/{tag}-disk@by\x2did.service"),
        "scope": host.cgroup(f"user.slice/{tag}-job.scope"),
    }
    assert selected(cgroups, *arguments.format(tag=tag).split()) == expected


def test_targets_of_every_sort_add_up(selected, host):
    web, pod, unit = unique("web"), Pod(), unique("redis")
    cgroups = {
        "container": host.container(web),
        "pod": host.pod_container(pod, "app"),
        "unit": host.cgroup(f"{unit}.service"),
        "cgroup": host.cgroup("jobs"),
        "other": host.container(unique("other")),
    }
    arguments = "--container", web, "--pod", pod, "--unit", unit, "--cgroup", cgroups["cgroup"].path
    assert selected(cgroups, *arguments) == cgroups.keys() - {"other"}


def test_targets_are_followed_when_they_restart(record, host):
    """A container comes back under its old ID or a new one, and a pod with a new UID."""
    kept, fresh, unit, pod, id = unique("kept"), unique("fresh"), unique("unit"), Pod(), new_id()

    def create():
        return [
            host.container(kept, id),
            host.container(fresh),
            host.pod_container(Pod(pod.namespace, pod.name), "app"),
            host.cgroup(f"system.slice/{unit}.service"),
        ]

    old = create()
    expected = {kept, fresh, f"{pod}/app", old[-1].name}
    start(*old)
    running = record("--container", kept, "--container", fresh, "--pod", pod, "--unit", unit)
    for cgroup in old:
        cgroup.run(host.spinner("first"), 0.06)  # the perf sampler needs it for 20 ms
        host.remove(cgroup)
    shutil.rmtree(host.root / "var/lib/docker/containers" / old[1].path.name)
    new = [*create(), host.container(unique("stranger"))]
    assert not any([each.wait() for each in [c.spawn(host.spinner("second"), 0.5) for c in new]])
    profile = running.stop()

    assert names_in(profile, "first") == expected
    assert names_in(profile, "second") == expected


def test_glob_takes_in_a_container_that_lives_half_a_second(record, host):
    tag, id = unique("job"), new_id()
    start(host.container(f"{tag}-1"))
    running = record("--container", f"{tag}-*")
    brief = host.container(f"{tag}-2", id)
    brief.run(host.spinner(), 0.5)
    host.remove(brief)
    shutil.rmtree(host.root / "var/lib/docker/containers" / id)

    assert names_in(running.stop(), "spinner") == {f"{tag}-2"}


def test_glob_passes_over_an_unreadable_name_and_takes_it_once_read(record, host):
    tag, mended, broken = unique("job"), new_id(), new_id()
    cgroups = {"sound": host.container(f"{tag}-1")}
    for key, id in (("mended", mended), ("broken", broken)):
        host.docker(id, f"{tag}-{key}").write_text('{"Name": "/')
        cgroups[key] = host.cgroup(f"docker/{id}")
    start(*cgroups.values())
    running = record("--container", f"{tag}-*")
    host.docker(mended, f"{tag}-mended")
    for key, cgroup in cgroups.items():
        cgroup.run(host.spinner(key), 0.02)
    profile = running.stop()

    assert [names_in(profile, key) for key in cgroups] == [{f"{tag}-1"}, {f"{tag}-mended"}, set()]


def test_unknown_name_lists_the_nearest(refusal, host):
    web, pod, unit = unique("web"), Pod(), unique("redis")
    start(host.container(web), host.pod_container(pod, "app"), host.cgroup(f"{unit}.service"))
    start(*(host.container(f"a-far-cry-{number}") for number in range(30)))

    message = refusal("--container", web.replace("web", "wbe"))
    assert web in message and message.count("a-far-cry") < 30
    assert pod.name in refusal("--pod", pod.name.replace("api", "apl"))
    assert unit in refusal("--unit", unit.replace("redis", "reddis"))
    assert f"{web}-*" in refusal("--container", f"{web}-*")


def test_one_unknown_name_among_known_ones_is_refused(refusal, host):
    known, unknown = unique("web"), unique("db")
    start(host.container(known))
    assert unknown in refusal("--container", known, "--container", unknown)


def test_ambiguous_id_lists_the_candidates(refusal, host):
    prefix, names = new_id()[:10], [unique("web"), unique("db")]
    start(*(host.container(name, prefix + new_id()[10:]) for name in names))
    message = refusal("--container", prefix)
    assert all(name in message for name in names), message


def test_name_that_two_runtimes_share_is_ambiguous(refusal, selected, host):
    name, docker, podman = unique("web"), new_id(), new_id()
    host.podman(podman, name)
    cgroups = {"docker": host.container(name, docker), "podman": host.cgroup(f"libpod-{podman}")}
    start(*cgroups.values())

    message = refusal("--container", name)
    assert "matches 2 containers" in message, message
    assert f"(docker {docker[:12]})" in message and f"(podman {podman[:12]})" in message, message
    assert selected(cgroups, "--container", podman[:12]) == {"podman"}


def test_ambiguous_pod_lists_the_candidates(refusal, host):
    name = unique("api")
    pods = Pod(name=name), Pod(name=name)
    start(*(host.pod_container(pod, "app") for pod in pods))
    message = refusal("--pod", name)
    assert all(str(pod) in message for pod in pods), message


def test_name_wins_over_the_id_that_it_begins(selected, host):
    name = new_id()[:10]
    cgroups = {"name": host.container(name), "id": host.container("x", name + new_id()[10:])}
    assert selected(cgroups, "--container", name) == {"name"}


@pytest.mark.parametrize(
    "pattern, expected", [("billing/{app}", {"billing"}), ("{app}", {"billing", "search"})]
)
def test_ecs_container_is_chosen_in_one_family_or_in_all(selected, host, pattern, expected):
    app, cgroups = unique("app"), {}
    for family in ("billing", "search"):
        id = new_id()
        host.docker(id, f"ecs-{family}-1-{app}-e4b2", labels=ecs_labels(family, app))
        cgroups[family] = host.cgroup(f"ecs/{new_id()[:32]}/{id}")

    assert selected(cgroups, "--container", pattern.format(app=app)) == expected
