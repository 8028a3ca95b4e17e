"""Names are found where a runtime was told to keep them, and a bad file costs one name."""

import os
import shutil
import signal

import pytest

from containers.host import Pod, names_in, new_id, unique
from lib.wait import wait_until

STORAGE_CONF = """\
# graphroot = "/commented/out"
[storage]
driver = "btrfs"
runroot = "/run/elsewhere"
graphroot = "{}"  # a bigger disk

[storage.options]
additionalimagestores = []
"""


def names_of(record, host, *cgroups):
    """The first frame of each cgroup."""
    running = record("--cgroup", host.top.path)
    for number, cgroup in enumerate(cgroups):
        cgroup.run(host.spinner(f"case{number}"), 0.02)
    profile = running.stop()
    return [" and ".join(names_in(profile, f"case{number}")) for number in range(len(cgroups))]


def test_roots_moved_by_configuration_files(record, host):
    docker, system, user = new_id(), new_id(), new_id()
    host.write("etc/docker/daemon.json", {"debug": False, "data-root": "/data/my docker"})
    host.docker(docker, "moved-docker", root="data/my docker")
    host.write("etc/containers/storage.conf", STORAGE_CONF.format("/data/system"))
    host.podman(system, "moved-podman", root="data/system", driver="btrfs")
    host.write("etc/passwd", "ann:x:1000:1000::/home/ann:/bin/sh\n")
    host.write("home/ann/.config/containers/storage.conf", STORAGE_CONF.format("/data/ann"))
    host.podman(user, "moved-rootless", root="data/ann", driver="btrfs")

    paths = (
        f"docker/{docker}",
        f"machine.slice/libpod-{system}.scope",
        f"user.slice/user-1000.slice/user@1000.service/user.slice/libpod-{user}.scope",
    )
    names = names_of(record, host, *map(host.cgroup, paths))
    assert names == ["moved-docker", "moved-podman", "moved-rootless"]


def start_daemon(host, tmp_path, name, *arguments):
    """A process with that name and command line."""
    program = shutil.copy("/bin/sh", tmp_path / name)
    daemon = host.cgroup(f"{name}.service").spawn(program, "-c", "sleep infinity; :", *arguments)
    wait_until(lambda: os.path.samefile(f"/proc/{daemon.pid}/exe", program), name)


@pytest.mark.parametrize(
    "option, below", [("--data-root {}", ""), ("--data-root={}", "/1000.1000"), ("-g {}", "")]
)
def test_root_moved_on_the_command_line_of_dockerd(record, host, tmp_path, option, below):
    id, root = new_id(), unique("data")
    host.docker(id, "moved", root=root + below)
    start_daemon(host, tmp_path, "dockerd", *option.format(f"/{root}").split())

    assert names_of(record, host, host.cgroup(f"docker/{id}")) == ["moved"]


@pytest.mark.parametrize("option", ["--state=/run/k0s/containerd", "--config=/etc/k0s/c.toml"])
def test_state_moved_on_the_command_line_of_containerd(record, host, tmp_path, option):
    id, pod = new_id(), Pod()
    host.containerd(id, pod, "app", state="k0s/containerd")
    host.write("etc/k0s/c.toml", 'version = 2\nstate = "/run/k0s/containerd"\n')
    start_daemon(host, tmp_path, "containerd", option)

    assert names_of(record, host, host.cgroup(f"kubepods/pod{pod.uid}/{id}")) == [f"{pod}/app"]


def test_root_moved_by_an_absolute_link_stays_below_the_host_root(record, host):
    id = new_id()
    host.docker(id, "linked", root="data/docker")
    host.path("var/lib/docker").symlink_to("/data/docker")
    assert names_of(record, host, host.cgroup(f"docker/{id}")) == ["linked"]


def test_users_root_names_only_that_users_containers(record, host):
    """Ann lists everybody's containers in her store, and the system's in a Docker root too."""
    anns, bobs, named, in_pod, pod = *(new_id() for _ in range(4)), Pod()
    host.write("etc/passwd", "ann:x:1000:1000::/home/ann:/bin/sh\nbob:x:1001:1001::/home/bob:\n")
    for id in (anns, bobs, named, in_pod):
        host.podman(id, "anns-choice", root="home/ann/.local/share/containers/storage")
    for id in (bobs, named, in_pod):
        host.docker(id, "anns-choice", root="home/ann/.local/share/docker")
    host.podman(named, "systems-choice")

    paths = (
        f"user.slice/user-1000.slice/libpod-{anns}.scope",
        f"user.slice/user-1001.slice/libpod-{bobs}.scope",
        f"machine.slice/libpod-{named}.scope",
        f"kubepods/pod{pod.uid}/{in_pod}",
    )
    names = names_of(record, host, *map(host.cgroup, paths))
    assert names == ["anns-choice", bobs[:12], "systems-choice", in_pod[:12]]


def test_cgroup_nested_in_a_container_cannot_take_a_name(record, host):
    id = new_id()
    host.container("web", id)
    below = "lxc.payload.db", "lxc/db", "machine-db.scope", f"nomad/{Pod().uid}.db"
    cgroups = [host.cgroup(f"docker/{id}/{path}") for path in below]
    assert names_of(record, host, *cgroups) == ["web"] * len(below)


def test_bad_file_costs_its_own_name_only(record, host):
    def replace_with(make):
        return lambda file: (file.unlink(), make(file))

    damages = [
        lambda file: file.write_text(""),
        lambda file: file.write_text(file.read_text().partition("victim")[0] + "vic"),
        lambda file: file.write_bytes(bytes(range(256))),
        lambda file: file.write_text('{"Name": 7, "Config": []}'),
        lambda file: file.write_text('{"Name": ""}'),
        lambda file: file.write_text('{"Name": "/"}'),
        lambda file: file.write_text('["Name"]'),
        lambda file: file.write_text("[" * 200_000),
        lambda file: (file.write_text(""), os.truncate(file, 1 << 36)),
        replace_with(os.mkfifo),
        replace_with(os.mkdir),
        replace_with(lambda file: file.symlink_to(file.name)),
    ]
    ids = [new_id() for _ in damages]
    for id, damage in zip(ids, damages):
        damage(host.docker(id, "victim"))
    host.write("etc/docker/daemon.json", '{"data-root": "/da')
    host.write("etc/containers/storage.conf", '[storage\ngraphroot = "')
    host.write("etc/passwd", "no colons\n::::::\n")
    host.write("var/lib/containers/storage/overlay-containers/volatile-containers.json", '[{"id":')
    listed = new_id()
    host.write("var/lib/containers/storage/overlay-containers/containers.json", [7, {"id": None}])
    host.podman(listed, "sound-podman")

    sound = host.container("sound-docker"), host.cgroup(f"libpod_parent/libpod-{listed}")
    names = names_of(record, host, *(host.cgroup(f"docker/{id}") for id in ids), *sound)
    shutil.rmtree(host.root)
    assert names == [*(id[:12] for id in ids), "sound-docker", "sound-podman"]


def test_half_written_file_is_read_again(record, host):
    docker, podman, containerd, pod = new_id(), new_id(), new_id(), Pod()
    files = [
        host.docker(docker, "web"),
        host.podman(podman, "db"),
        host.containerd(containerd, pod, "app"),
    ]
    paths = f"docker/{docker}", f"libpod-{podman}.scope", f"kubepods/pod{pod.uid}/{containerd}"
    whole = {file: file.read_text() for file in files}
    for file in files:
        file.write_text(whole[file][: len(whole[file]) // 2])

    running = record("--cgroup", host.top.path)
    for path in paths:
        host.cgroup(path).run(host.spinner("before"), 0.15)
    for file in files:
        file.write_text(whole[file])
    for path in paths:
        host.cgroup(path).run(host.spinner("after"), 0.05)

    assert names_in(running.stop(), "after") == {"web", "db", f"{pod}/app"}


def stop(pid, _host):
    os.kill(pid, signal.SIGSTOP)


def freeze(pid, host):
    freezer = host.cgroup("freezer")
    freezer.freeze()
    freezer.adopt(pid)


@pytest.mark.full
@pytest.mark.parametrize("stall, warning", [(stop, "was stopped"), (freeze, "not be read in 5 s")])
def test_one_stall_does_not_cost_later_names(record, host, stall, warning):
    """The agent's workers stand still until it gives up on them."""
    running = record("--cgroup", host.top.path)
    host.container("early").run(host.spinner("early"), 0.2)
    for pid in set(running.home.pids()) - {running.process.pid}:
        stall(pid, host)
    host.container("stalled").run(host.spinner("stalled"), 0.05)
    wait_until(lambda: any(warning in each for each in running.warnings), "the agent to give up")

    id = new_id()
    host.cgroup(f"docker/{id}").run(host.spinner("late"), 0.5)
    host.docker(id, "late")
    profile = running.stop()
    assert [names_in(profile, name) for name in ("stalled", "late")] == [{"stalled"}, {"late"}]


def test_name_cannot_break_the_folded_format(record, host):
    (name,) = names_of(record, host, host.container("one;two\nthree\x1b 4"))
    assert all(word in name for word in ("one", "two", "three"))


def test_container_that_lives_half_a_second_is_named(record, host):
    running = record("--cgroup", host.top.path)
    id = new_id()
    file = host.docker(id, "brief")
    cgroup = host.cgroup(f"system.slice/docker-{id}.scope")
    cgroup.run(host.spinner("brief"), 0.5)
    host.remove(cgroup)
    shutil.rmtree(file.parent)
    host.container("later").run(host.spinner("later"), 0.05)
    profile = running.stop()

    assert names_in(profile, "brief") == {"brief"}
    assert names_in(profile, "later") == {"later"}


def test_container_that_lives_half_a_second_is_named_amid_churn(record, host):
    """So many came before it that the agent no longer wakes for each."""
    names = {f"earlier-{number}" for number in range(60)}
    running = record("--cgroup", host.top.path)
    for name in names:
        host.container(name).run(host.spinner("earlier"), 0.01)
    id = new_id()
    brief = host.container("brief", id)
    brief.run(host.spinner("brief"), 0.5)
    host.remove(brief)
    shutil.rmtree(host.root / "var/lib/docker/containers" / id)
    profile = running.stop()

    assert names_in(profile, "brief") == {"brief"}
    assert names_in(profile, "earlier") == names
