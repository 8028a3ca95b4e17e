"""The walkers of Java and Node are loaded only when they are needed, and no sample suffers."""

import contextlib
import os
import re
import shutil
from pathlib import Path

import pytest

from lib import bpf
from lib.build import ROOT, build
from lib.wait import wait_until

BTF_MAGIC = b"\x9f\xeb"
PROG_TYPE_PERF_EVENT = "\nprog_type:\t7\n"
PYTHON_STAGE_MAP = r"(?s)\nmap_type:\t3\n.*\nmax_entries:\t2\n.*\nmap_id:\t(\d+)"
BASIC, FULL = 2, 3  # programs for perf events, with the one that leads to the others
SCRIPT = "function grind() { for (let i = 0; i < 1e6; i++) Math.random(); } for (;;) grind();"
NODE = "node", "-e", SCRIPT


def descriptors(running):
    return Path(f"/proc/{running.process.pid}/fd").iterdir()


def programs(running):
    count = 0
    for link in descriptors(running):
        with contextlib.suppress(FileNotFoundError):
            count += PROG_TYPE_PERF_EVENT in (link.parent.parent / "fdinfo" / link.name).read_text()
    return count


def is_in_grind(stack):
    return any(frame.startswith("grind (") for frame in stack.user)


def test_native_code_and_python_need_only_the_basic_build(capture, cgroup):
    cgroup.warm("/usr/bin/python3", "-c", "while True: pass")
    running = capture("--cgroup", cgroup.path)
    cgroup.wait_for_cpu(0.2)

    assert programs(running) == BASIC
    assert running.stop().within("<module> (<string>)").total


def test_pythons_walker_is_loaded_when_it_is_met_under_any_name(
    capture, cgroup, monkeypatch, tmp_path
):
    monkeypatch.setenv("STACKFOLD_BPF_LOG", "all")
    cgroup.warm(build("spinner.c"), 1000)
    running = capture("--cgroup", cgroup.path)
    if "map 'python_stage'" not in running.stderr:
        pytest.skip("before Linux 6.2, Python's walker is part of the basic build")
    assert "object 'python_stage'" not in running.stderr

    cgroup.spawn(shutil.copy("/usr/bin/python3", tmp_path / "snake"), "-c", "while True: pass")
    wait_until(lambda: "prog 'walk_python': -- BEGIN" in running.stderr, "Python's walker")
    profile = running.stop_after(cgroup, 0.3)

    assert profile.within("<module> (<string>)").total
    assert profile.total == profile.stats["samples"] and not profile.lost
    assert "sampler_full" not in running.stderr


def refuse_pythons_walker(running):
    """Freezes the agent's map that would hold it."""
    for link in descriptors(running):
        with contextlib.suppress(FileNotFoundError):
            info = (link.parent.parent / "fdinfo" / link.name).read_text()
            if found := re.search(PYTHON_STAGE_MAP, info):
                return bpf.freeze_map(int(found[1]))
    pytest.skip("before Linux 6.2, Python's walker is part of the basic build")


@pytest.mark.full
def test_full_build_stands_in_for_pythons_walker_if_that_is_refused(capture, cgroup):
    running = capture("--cgroup", cgroup.path)
    refuse_pythons_walker(running)
    cgroup.spawn("/usr/bin/python3", "-S", "-c", "while True: pass")
    wait_until(lambda: programs(running) == FULL, "the full build")
    profile = running.stop_after(cgroup, 1)

    (warning,) = running.warnings
    assert "cannot load the BPF program that walks Python" in warning
    assert profile.within("<module> (<string>)").total > 200
    assert profile.total == profile.stats["samples"] and not profile.lost


def test_running_runtime_is_walked_from_the_first_sample(capture, cgroup):
    cgroup.spawn(*NODE)
    cgroup.wait_for_cpu(0.5)
    running = capture("--cgroup", cgroup.path)

    assert programs(running) == FULL
    assert running.stop_after(cgroup, 0.1).share(is_in_grind) > 0.9


def test_no_sample_is_lost_or_doubled_by_the_change(capture, cgroup, witness):
    running = capture("--cgroup", cgroup.path)
    witnessed = witness(cgroup)
    cgroup.spawn(build("spinner.c"), 1000)
    assert programs(running) == BASIC
    cgroup.spawn(*NODE)
    wait_until(lambda: programs(running) == FULL, "the full build")
    cgroup.wait_for_cpu(0.5)
    cgroup.kill()
    profile = running.stop()

    witnessed.assert_sampled(profile)
    assert profile.total == profile.stats["samples"] and not profile.lost
    assert profile.where(is_in_grind).total > 50


def test_failure_to_load_leaves_native_frames_and_one_warning(capture, cgroup):
    running = capture("--cgroup", cgroup.path)
    # The kernel's types, which the agent keeps for the full build, become unreadable.
    for link in descriptors(running):
        with contextlib.suppress(FileNotFoundError):
            if "memfd:" in os.readlink(link) and link.read_bytes().startswith(BTF_MAGIC):
                os.truncate(link, len(BTF_MAGIC))
    cgroup.spawn(*NODE)
    cgroup.spawn(*NODE)
    wait_until(lambda: running.warnings, "a warning")
    profile = running.stop_after(cgroup, 0.5)

    (warning,) = running.warnings
    assert "cannot load the BPF program that walks runtimes" in warning
    assert profile.where(lambda s: not s.incomplete and "[anonymous]" in s.user).total > 200
    assert not profile.where(is_in_grind).total
    assert "node --perf-basic-prof" in running.stderr


@pytest.mark.parametrize("sampler, asks", [("bpf", False), ("perf", True)])
def test_summary_asks_for_flags_only_where_they_are_needed(capture, cgroup, sampler, asks):
    # WebAssembly stays without a name. This module exports an endless loop as f.
    module = "0061736d01000000 010401600000 03020100 07050101660000 0a0901070003400c000b0b"
    compiled = f"new WebAssembly.Module(Buffer.from('{module.replace(' ', '')}', 'hex'))"
    script = f"new WebAssembly.Instance({compiled}).exports.f()"
    cgroup.spawn("node", "-e", script)
    cgroup.wait_for_cpu(0.3)
    running = capture("--cgroup", cgroup.path, "--sampler", sampler)
    running.stop_after(cgroup, 0.3)

    assert ("node --perf-basic-prof" in running.stderr) == asks
    assert ("need no flag" in running.stderr) != asks
    assert ("/tmp/perf-" in running.stderr) == asks


def sample_while_loading(capture, cgroup):
    """None if the agent could not be paused in time."""
    running = capture("--cgroup", cgroup.path)
    threads = Path(f"/proc/{running.process.pid}/task")
    cgroup.spawn("java", "-XX:-UsePerfData", ROOT / "tests/bench/services/Tenant.java")
    wait_until(lambda: len(list(threads.iterdir())) > 1 or programs(running) == FULL, "loading")
    with running.paused():
        cgroup.wait_for_cpu(2)
        was_in_time = programs(running) == BASIC
    wait_until(lambda: programs(running) == FULL, "the full build")
    cgroup.kill()
    profile = running.stop()
    return profile if was_in_time else None


@pytest.mark.full
def test_stacks_that_break_meanwhile_say_why(capture, cgroup):
    tries = (sample_while_loading(capture, cgroup) for _ in range(5))
    reasons = next(profile for profile in tries if profile is not None).stats["incomplete"]

    assert reasons["walker_pending"] > max(20, 3 * reasons.get("bad_frame", 0))
