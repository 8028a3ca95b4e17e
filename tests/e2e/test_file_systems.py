"""No file system can hold the agent up, and the agent holds on to none."""

import os
import shutil
import signal
import subprocess

import pytest

from lib import elf, spinners
from lib.build import build
from lib.capture import SAMPLER
from lib.expect import assert_spinner
from lib.frames import user_frames
from lib.mounts import mount, private_mounts
from lib.together import part_of
from lib.wait import wait_until

PAGE = 4096


@pytest.fixture
def mount_point(tmp_path):
    (tmp_path / "mounted").mkdir()
    with private_mounts():
        yield tmp_path / "mounted"


@pytest.fixture
def serve(sandbox, mount_point):
    """serve(FILE, OFFSET...) starts fuse_file.c, and returns its process."""
    if not os.access("/dev/fuse", os.W_OK):
        pytest.skip("/dev/fuse is missing")
    home = sandbox.child("fuse")

    def serve(file, *offset):
        program = build("fuse_file.c", "-Wno-unused-parameter", "-lfuse3")
        server = home.spawn(program, file, mount_point, *offset)
        wait_until(mount_point.is_mount, "the FUSE server")
        return server

    yield serve
    # Until then, not even SIGKILL ends those that wait for it.
    home.kill()


def assert_new_program_is_served(running, cgroup, tmp_path):
    """Ends the capture. Stacks in a new file may stop short, if its table is long in coming."""
    late = cgroup.child("late")
    late.spawn(shutil.copy(spinners.static(), tmp_path / "late"))
    profile = running.stop_after(late, 1)

    assert_spinner(part_of(profile, late).within("main"))
    assert part_of(profile, late).whole_share() > 0.5, str(profile)
    assert profile.lost == 0
    return profile


def test_stopped_fuse_server_stalls_nothing_else(capture, cgroup, serve, mount_point, tmp_path):
    server = serve(shutil.copy(spinners.static(), tmp_path / "served"))
    stalled = cgroup.child("stalled")
    # More files than the agent has workers.
    for number in range(6):
        process = stalled.warm(mount_point / f"app{number}")
        stalled.wait_for_cpu(0.02)
        process.send_signal(signal.SIGSTOP)
    server.send_signal(signal.SIGSTOP)
    running = capture("--cgroup", cgroup.path)
    for pid in stalled.pids():
        os.kill(pid, signal.SIGCONT)
    stalled.wait_for_cpu(0.2)
    for pid in stalled.pids():
        os.kill(pid, signal.SIGSTOP)

    profile = assert_new_program_is_served(running, cgroup, tmp_path)
    assert part_of(profile, stalled).total > 100
    assert "spin" not in user_frames(part_of(profile, stalled))


def test_library_truncated_while_it_is_read(capture, cgroup, serve, mount_point, tmp_path):
    padding = (f"--add-symbol=padding{number}=0" for number in range(2000))
    library = elf.objcopy(spinners.library(), tmp_path / "served", *padding)
    symbols = elf.Section(library, ".symtab")
    cut = (symbols.offset + symbols.size // 2) // PAGE * PAGE
    serve(library, cut)
    # On the library path, the server would answer to the name of libc too.
    command = spinners.launch(spinners.library())
    cgroup.warm("env", f"LD_PRELOAD={mount_point}/cut.so", *command)
    assert library.stat().st_size > cut

    running = capture("--cgroup", cgroup.path)
    wait_until(lambda: library.stat().st_size == cut, "the agent to read the symbols")
    profile = assert_new_program_is_served(running, cgroup, tmp_path)

    assert part_of(profile, cgroup).share(lambda stack: "main" in stack.frames) > 0.5, str(profile)
    assert len(running.warnings) == 1 and "cut.so" in running.warnings[0], running.stderr


def test_file_system_can_be_unmounted_during_the_capture(capture, cgroup, mount_point):
    mount("-t", "tmpfs", "tmpfs", mount_point)
    program = spinners.static("-g")
    debug = elf.debug_file(program, mount_point / "app.debug")
    cgroup.warm(elf.stripped(program, mount_point / "app", debug))
    running = capture("--cgroup", cgroup.path, "--lines")
    cgroup.wait_for_cpu(0.3)
    cgroup.kill()

    umount = ["umount", "--no-mtab", mount_point]
    wait_until(lambda: subprocess.run(umount).returncode == 0, "the file system to be let go")
    assert running.process.poll() is None
    profile = running.stop()
    assert profile.share(lambda s: s.user and s.user[-1].startswith("spin (")) > 0.8, str(profile)


def test_descriptors_do_not_pile_up(capture, cgroup, tmp_path):
    program = build("spinner.c", "-g")
    debug = elf.debug_file(program, tmp_path / "app.debug")
    sound = elf.stripped(program, tmp_path / "sound", debug)
    damaged = elf.objcopy(program, tmp_path / "damaged")
    elf.set_header(damaged, shoff=1 << 40)
    running = capture("--cgroup", cgroup.path)
    seconds = 0.04 if SAMPLER == "perf" else 0.01  # which needs a task to stay for 20 ms

    def run_new_files(numbers):
        for number in numbers:
            cgroup.run(
                shutil.copy((sound, damaged)[number % 2], tmp_path / f"app{number}"), seconds
            )

    def most_descriptors():
        return max(len(os.listdir(f"/proc/{pid}/fd")) for pid in running.home.pids())

    run_new_files(range(10))
    before = most_descriptors()
    run_new_files(range(10, 110))
    # A leak on either path would add 50. A further worker adds a few.
    wait_until(lambda: most_descriptors() < before + 15, f"about {before} descriptors")
    assert len({stack.process for stack in running.stop().within("spin").stacks}) > 40
