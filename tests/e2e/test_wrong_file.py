"""Names come from the file that was mapped, whatever its path leads to by now."""

import os
import shutil

import pytest

from lib import elf, spinners
from lib.build import build
from lib.expect import assert_spinner
from lib.frames import assert_unnamed, user_frames
from lib.mounts import unshared
from lib.wait import wait_until

# Hides the directory $1 under a new one, whose `app` is a copy of $2.
COVER = 'mount -t tmpfs tmpfs "$1"; cp "$2" "$1/app"'


@pytest.fixture
def program():
    return spinners.static()


@pytest.fixture
def app(program, tmp_path):
    """A path that, on the host, leads to a decoy."""
    return elf.decoy(program, tmp_path / "bin/app")


def assert_leaf_named(profile):
    assert profile.share(lambda stack: stack.user[-1:] == ("spin",)) > 0.7, str(profile)
    assert "decoy" not in user_frames(profile)


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_program_that_is_gone_from_its_path(capture, cgroup, program, app, fate):
    cgroup.warm(shutil.copy(program, app))
    app.unlink()
    if fate == "replaced":
        elf.decoy(program, app)
        elf.decoy(program, app.with_name("app (deleted)"))
    assert_spinner(capture("--cgroup", cgroup.path).stop_after(cgroup, 0.1))


def test_replaced_library(capture, cgroup, tmp_path):
    library = elf.objcopy(spinners.library(), tmp_path / "libspinner.so")
    cgroup.warm(*spinners.launch(library))
    elf.decoy(library, tmp_path / "new").rename(library)
    assert_spinner(capture("--cgroup", cgroup.path).stop_after(cgroup, 0.1))


def test_library_that_is_written_to_while_it_runs(capture, cgroup, tmp_path):
    library = elf.objcopy(spinners.library(), tmp_path / "libspinner.so")
    new = elf.decoy(library, tmp_path / "new").read_bytes()
    cgroup.warm("taskset", "-c", min(os.sched_getaffinity(0)), *spinners.launch(library))
    running = capture("--cgroup", cgroup.path)
    cgroup.wait_for_cpu(0.05)
    with library.open("r+b") as file:
        file.write(new)
    assert running.stop_after(cgroup, 0.25).within("decoy").total > 150


def test_libraries_that_take_turns_at_one_address(profile_of):
    libraries = (build("plugins.c", f"-DWORK={name}", "-shared", "-fPIC") for name in ("a", "b"))
    profile = profile_of(build("plugins.c"), *libraries)
    working = profile.where(lambda s: s.user[-1:] in (("a",), ("b",)) and not s.incomplete)

    assert working.total > profile.total / 2, str(profile)
    assert {stack.since("main") for stack in working.stacks} == {
        ("main", "with_first", "call", "enter", "a"),
        ("main", "with_second", "call", "enter", "b"),
    }


def test_file_rewritten_with_the_same_inode_size_and_mtime(capture, cgroup, program, app):
    original = program.read_bytes()
    running = capture("--cgroup", cgroup.path)
    for name in ("spin", "nips"):
        app.write_bytes(original.replace(b"\0spin\0", f"\0{name}\0".encode()))
        os.utime(app, (0, 0))
        child = cgroup.child(name)
        child.spawn(app)
        child.wait_for_cpu(0.3)
        child.kill()
    profile = running.stop()

    for name in ("spin", "nips"):
        part = profile.where(lambda stack: stack.cgroup.endswith(name))
        assert user_frames(part) & {"spin", "nips"} == {name}, str(part)


def test_another_program_has_the_path_on_the_host(profile_of, program, app):
    command = unshared(f'{COVER}; exec "$1/app"', app.parent, program)
    assert_spinner(profile_of(*command, seconds=0.1))


def test_chroot(profile_of, program, app, tmp_path):
    elf.objcopy(program, tmp_path / "root" / app.relative_to("/"))
    assert_spinner(profile_of("chroot", tmp_path / "root", app, seconds=0.1))


@pytest.mark.parametrize("lower, upper", [("$2", ""), ("$3", "$2")], ids=["lower", "upper"])
def test_overlayfs(profile_of, program, app, tmp_path, lower, upper):
    script = f"""
        mount -t tmpfs tmpfs "$1"; cd "$1"; mkdir lower upper work
        cp "{lower}" lower/app
        [ -z "{upper}" ] || cp "{upper}" upper/app
        mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay "${{3%/*}}"
        exec "$3"
    """
    (tmp_path / "layers").mkdir()
    assert_spinner(profile_of(*unshared(script, tmp_path / "layers", program, app), seconds=0.1))


def test_memfd(capture, cgroup, program):
    with open(os.memfd_create("app"), "wb") as memfd:
        memfd.write(program.read_bytes())
        memfd.flush()
        cgroup.warm(f"/proc/{os.getpid()}/fd/{memfd.fileno()}")
    assert_spinner(capture("--cgroup", cgroup.path).stop_after(cgroup, 0.1))


def test_process_and_its_mounts_end_before_the_capture(capture, cgroup, program, app):
    cgroup.warm(*unshared(f'{COVER}; exec "$1/app"', app.parent, program))
    running = capture("--cgroup", cgroup.path)
    cgroup.wait_for_cpu(0.3)
    cgroup.kill()
    assert_spinner(running.stop().where(lambda stack: stack.user))


def test_process_that_exits_unseen_is_named_by_its_path(capture, cgroup, program):
    running = capture("--cgroup", cgroup.path)
    with running.paused():
        cgroup.run(program, 0.1)
    assert_leaf_named(running.stop())


def test_process_that_exits_unseen_is_named_through_its_namespace(capture, cgroup, program, app):
    running = capture("--cgroup", cgroup.path)
    done = app.parent.with_name("done")
    # The perf sampler cannot vouch for a file that was mapped within a tick of being written.
    script = f'{COVER}; sleep 0.05; "$1/app" 0.2; touch "$3"; exec sleep inf'
    with running.paused():
        cgroup.spawn(*unshared(script, app.parent, program, done))
        wait_until(done.exists, "the program to end")
    assert_leaf_named(running.stop())


def test_file_that_is_out_of_reach_borrows_no_names(capture, cgroup, program, app):
    running = capture("--cgroup", cgroup.path)
    with running.paused():
        cgroup.run(*unshared(f'{COVER}; exec "$1/app" 0.2', app.parent, program))
    profile = running.stop().where(lambda stack: stack.process == "app")

    assert_unnamed(profile, app)
    assert "decoy" not in user_frames(profile)
