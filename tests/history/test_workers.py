"""What the daemon's workers may do, and what goes on while they work."""

import contextlib
import ctypes
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from history import stored
from lib import elf, spinners
from lib.build import build
from lib.wait import PATIENCE_S, wait_until

PTRACE_ATTACH, PTRACE_DETACH = 16, 17
WAIT_ALL = 0x40000000


def workers_of(running, role):
    def has_role(pid):
        try:
            return Path(f"/proc/{pid}/cmdline").read_text().split("\0")[1:3] == ["--worker", role]
        except OSError:
            return False

    return sorted(filter(has_role, running.home.pids()))


def status_of(pid, key):
    return re.search(rf"^{key}:\t(\w+)", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)[1]


def names_in(history):
    stacks = stored.sum_of(stored.read_all(history))
    return {frame for stack in stacks for frame in stack.split(";")}


def test_files_are_parsed_without_privileges(daemon, busy):
    running = daemon(*busy)
    running.wait_for_intervals(2)
    workers = workers_of(running, "loader")
    parsers = [pid for pid in workers if os.getpgid(pid) != pid]
    (resolver,) = workers_of(running, "resolver")

    assert parsers
    for parser in parsers:
        assert int(status_of(parser, "CapPrm"), 16) == 0
        assert int(status_of(parser, "Seccomp_filters")) > int(status_of("self", "Seccomp_filters"))
        held = [os.readlink(link) for link in Path(f"/proc/{parser}/fd").iterdir()]
        assert not any("bpf" in target for target in held)
    # DAC_OVERRIDE, DAC_READ_SEARCH and SYS_PTRACE.
    assert int(status_of(resolver, "CapPrm"), 16) & ~0x80006 == 0
    assert status_of(resolver, "Seccomp") == "2"


def test_names_outlive_their_interval(daemon, history, busy):
    running = daemon(*busy, "-e", "cpu-clock:u")
    running.wait_for_intervals(10)
    loaders = workers_of(running, "loader")

    def reaped_faults():
        return Path(f"/proc/{running.process.pid}/stat").read_text().split()[10]

    def is_quiet():
        before = reaped_faults()
        running.wait_for_intervals(3)
        return reaped_faults() == before and not workers_of(running, "namer")

    wait_until(is_quiet, "three intervals without a namer")
    assert loaders and any(stack.endswith(";spin") for stack in stored.sum_of(running.stop()[-2:]))


@pytest.mark.parametrize("first_bytes", [0, pytest.param(3000, marks=pytest.mark.full)])
def test_names_improve_when_a_debug_file_arrives(daemon, history, cgroup, tmp_path, first_bytes):
    program = spinners.static()
    (tmp_path / "debug").mkdir()
    whole = elf.debug_file(program, tmp_path / "whole").read_bytes()
    (tmp_path / "debug/app.debug").write_bytes(whole[:first_bytes])
    cgroup.warm(elf.stripped(program, tmp_path / "app"))
    running = daemon("--cgroup", cgroup.path, "--debug-dir", tmp_path / "debug")
    running.wait_for_intervals(3)
    assert "spin" not in names_in(history)

    (tmp_path / "debug/app.debug").write_bytes(whole)
    wait_until(lambda: running.wait_for_intervals(3) or "spin" in names_in(history), "names")


def test_perf_names_a_deleted_program_again_after_evicting_it(daemon, cgroup, tmp_path):
    process = cgroup.warm(shutil.copy(spinners.static(), tmp_path / "app"))
    running = daemon("--cgroup", cgroup.path, "--sampler", "perf", "--limit", "names=1")
    running.wait_for_intervals(3)
    (tmp_path / "app").unlink()
    process.send_signal(signal.SIGSTOP)
    running.wait_for_intervals(8)
    process.send_signal(signal.SIGCONT)
    cgroup.wait_for_cpu(0.3)

    assert any(stack.endswith(";spin") for stack in stored.sum_of(running.stop()[-3:]))


@pytest.mark.full
def test_spare_loaders_end_and_the_last_one_goes_on(daemon, cgroup, tmp_path):
    def loaders():
        """Without their parsers, which are in their groups."""
        groups = set()
        for pid in workers_of(running, "loader"):
            with contextlib.suppress(ProcessLookupError):
                groups.add(os.getpgid(pid))
        return groups

    def run_new_program(name):
        program = shutil.copy(spinners.static(), tmp_path / name)
        elf_without_id = "objcopy", "--remove-section=.note.gnu.build-id", program
        subprocess.run([*elf_without_id, f"--redefine-sym=spin=spin_{name}"], check=True)
        cgroup.warm(program)

    running = daemon("--cgroup", cgroup.path)
    run_new_program("a")
    running.wait_for_name("spin_a")
    cgroup.kill()
    wait_until(lambda: len(loaders()) == 1, "one loader")
    (slow,) = loaders()
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(PTRACE_ATTACH, slow, None, None) == 0
    os.waitpid(slow, WAIT_ALL)
    try:
        run_new_program("b")
        run_new_program("c")
        wait_until(lambda: len(loaders()) > 1, "a second loader")
    finally:
        ptrace(PTRACE_DETACH, slow, None, None)
    running.wait_for_name("spin_b")
    running.wait_for_name("spin_c")
    cgroup.kill()

    wait_until(lambda: loaders() == {slow}, "the spare loader and its parser to end")
    run_new_program("d")
    running.wait_for_name("spin_d")
    assert not running.warnings


def release(traced):
    os.kill(traced, signal.SIGKILL)
    while os.WIFSTOPPED(os.waitpid(traced, WAIT_ALL)[1]):
        pass


def hold_namer(running):
    """Stops one as a debugger would, which looks to the agent like one that is slow."""
    ptrace = ctypes.CDLL(None).ptrace
    for pid in workers_of(running, "namer"):
        if ptrace(PTRACE_ATTACH, pid, None, None) == 0:
            time.sleep(0.1)
            with contextlib.suppress(OSError):
                if status_of(pid, "State") == "t":
                    return pid
            release(pid)
    return None


def test_draining_goes_on_while_the_namer_is_at_work(capture, cgroup):
    cgroup.warm(build("paths.c"))
    limits = "--limit", "counts=256", "--limit", "stacks=16"
    running = capture("--cgroup", cgroup.path, "--sampler", "bpf", *limits)
    deadline = time.monotonic() + PATIENCE_S
    while not (namer := hold_namer(running)):
        assert time.monotonic() < deadline, "no namer was caught"
    cgroup.wait_for_cpu(1.5)
    release(namer)
    profile = running.stop()

    assert profile.lost < 300, str(profile)
    assert profile.within("spin").total > 1000, str(profile)
