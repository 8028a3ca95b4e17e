"""With elfutils' own server and client."""

import os
import shutil
import stat
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from debuginfod.servers import Handler, build_id
from history import commands
from lib import elf
from lib.build import build
from lib.wait import wait_until

DEAD = "http://127.0.0.1:1"
DAY_S = 86400


def test_a_capture_gets_all_names_and_elfutils_finds_its_files(
    run, shipped, debuginfod, cache, monkeypatch
):
    server = debuginfod(*shipped.debug_files)
    monkeypatch.setenv("DEBUGINFOD_URLS", server.url)
    running, profile = run()

    shipped.assert_named(profile)
    assert not running.warnings
    assert "Fetched the debug file of libspinner.so from 127.0.0.1:8002" in running.stderr
    cached = server.find(DEAD, shipped.library)
    assert cached == cache / build_id(shipped.library) / "debuginfo"
    assert cached.read_bytes() == shipped.debug_files[1].read_bytes()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (cached, cached.parent)] == [0o400, 0o700]


@pytest.mark.full
def test_the_daemon_fetches_only_with_the_option(
    daemon, cgroup, shipped, debuginfod, stand_in, monkeypatch, history
):
    unasked = stand_in(*shipped.debug_files)
    monkeypatch.setenv("DEBUGINFOD_URLS", unasked.url)
    cgroup.warm(*shipped.command)
    running = daemon("--cgroup", cgroup.path)
    running.wait_for_intervals(2)
    running.stop()
    assert not any("heavy" in stack for stack in commands.stacks(history))

    running = daemon("--cgroup", cgroup.path, "--debuginfod", debuginfod(*shipped.debug_files).url)
    wait_until(lambda: running.stderr.count("Fetched the debug file") == 2, "both files")
    running.wait_for_intervals(3)
    stacks = [
        stack for each in running.stop()[-2:] for part in each.members for stack in part.stacks
    ]
    assert any(";main;run;heavy;spin" in stack for stack in stacks)
    assert not any("spinner+0x" in stack or "spinner.so+0x" in stack for stack in stacks)
    assert not unasked.requests and not running.warnings


def test_nothing_is_fetched_unless_a_server_is_named(run, shipped, stand_in, cache, monkeypatch):
    server = stand_in(*shipped.debug_files)
    monkeypatch.setenv("DEBUGINFOD_URLS", server.url)
    running, profile = run("--no-debuginfod")

    shipped.assert_unnamed(profile)
    assert "--debuginfod URL" in running.stderr
    assert not server.requests and not cache.parent.exists()


@pytest.mark.full
@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_what_elfutils_has_cached_needs_no_server(run, shipped, debuginfod, stand_in, sampler):
    server, empty = debuginfod(*shipped.debug_files), stand_in()
    assert server.find(server.url, shipped.program) and server.find(server.url, shipped.library)

    shipped.assert_named(run("--debuginfod", empty.url, "--sampler", sampler)[1])
    assert not empty.count(shipped.program) and not empty.count(shipped.library)


@pytest.mark.full
def test_misses_are_remembered_by_both_clients(run, shipped, debuginfod, stand_in, cache):
    client, empty, full = debuginfod(shipped.program), stand_in(), stand_in(*shipped.debug_files)
    assert not client.find(empty.url, shipped.program)
    running, profile = run("--debuginfod", empty.url)

    shipped.assert_unnamed(profile)
    assert not running.warnings and "no debuginfod server has supplied them" in running.stderr
    assert empty.count(shipped.program) == empty.count(shipped.library) == 1
    assert not client.find(full.url, shipped.library)
    shipped.assert_unnamed(run("--debuginfod", full.url)[1])
    assert not full.requests

    (cache / "cache_miss_s").write_text("0")
    shipped.assert_named(run("--debuginfod", full.url, "--sampler", "perf")[1])


@pytest.mark.full
def test_inlined_calls_come_from_a_dwz_file_that_is_fetched_too(capture, debuginfod, tmp_path):
    programs = [build("inlined.c", "-g", f"-Wl,--build-id=0x{digit * 40}") for digit in "12"]
    files = [elf.debug_file(each, tmp_path / f"{n}.debug") for n, each in enumerate(programs)]
    shared = tmp_path / "shared.debug"
    subprocess.run(["dwz", "-m", shared, "-M", "/nowhere/shared.debug", *files], check=True)
    server = debuginfod(files[0], shared)
    program = elf.stripped(programs[0], tmp_path / "bin/inlined")
    running = capture("--debuginfod", server.url, "-d", 0.5, "--", program)

    assert running.finish().share(lambda stack: "fourth_inlined_[i]" in stack.frames) > 0.8
    assert "Fetched the dwz file of inlined" in running.stderr and not running.warnings


@pytest.mark.full
def test_a_program_that_is_gone_when_its_file_comes_is_named(capture, shipped, stand_in, cgroup):
    server = stand_in(*shipped.debug_files)

    def answer_once_gone(handler):
        wait_until(lambda: not shipped.library.parent.exists(), "the program to go")
        Handler.send_file(handler)

    server.answer = answer_once_gone
    process = cgroup.warm(*shipped.command)
    running = capture("--cgroup", cgroup.path, "--debuginfod", server.url)
    wait_until(lambda: server.count(shipped.program) and server.count(shipped.library), "both")
    cgroup.wait_for_cpu(0.1)
    process.kill()
    process.wait()
    shutil.rmtree(shipped.library.parent)

    shipped.assert_named(running.stop())
    assert not running.warnings


@pytest.mark.full
def test_a_cached_file_that_is_cut_short_is_replaced(run, shipped, stand_in, cache):
    cached = cache / build_id(shipped.library) / "debuginfo"
    cached.parent.mkdir(parents=True)
    cached.write_bytes(shipped.debug_files[1].read_bytes()[:-200])
    running, profile = run("--debuginfod", stand_in(*shipped.debug_files).url)

    shipped.assert_named(profile)
    assert not running.warnings


@pytest.mark.full
def test_files_that_nobody_has_read_for_a_week_are_removed(run, shipped, stand_in, cache):
    ages = {"aa/debuginfo": 8, "bb/debuginfo": 6, "aa/notes": 8, "other/debuginfo": 8}
    for name, days in {**ages, "cache_clean_interval_s": 2}.items():
        (cache / name).parent.mkdir(parents=True, exist_ok=True)
        (cache / name).write_text("86400")
        os.utime(cache / name, (time.time() - days * DAY_S,) * 2)
    run("--debuginfod", stand_in(*shipped.debug_files).url)

    assert [name for name in ages if not (cache / name).exists()] == ["aa/debuginfo"]


@pytest.mark.full
def test_root_fills_a_users_cache_as_that_user(run, shipped, stand_in, monkeypatch):
    with tempfile.TemporaryDirectory() as home:
        os.chown(home, 1234, 2345)
        monkeypatch.setenv("HOME", home)
        shipped.assert_named(run("--debuginfod", stand_in(*shipped.debug_files).url)[1])
        made = list(Path(home).rglob("*"))

        assert sum(path.name == "debuginfo" for path in made) >= 2
        assert {(path.stat().st_uid, path.stat().st_gid) for path in made} == {(1234, 2345)}


@pytest.mark.full
def test_a_cache_that_cannot_be_made_costs_one_warning(run, shipped, stand_in, monkeypatch):
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(shipped.program / "cache"))
    running, profile = run("--debuginfod", stand_in(*shipped.debug_files).url)

    shipped.assert_unnamed(profile)
    (warning,) = running.warnings
    assert "cannot be written: Not a directory; set DEBUGINFOD_CACHE_PATH" in warning
