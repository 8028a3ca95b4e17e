"""With elfutils' own server and client."""

import ctypes
import os
import select
import shutil
import stat
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import pytest

from debuginfod.conftest import BRIEFLY
from debuginfod.servers import Handler, build_id
from history import commands
from install.test_unit_filter import setting, under_the_filter
from lib import elf
from lib.build import AGENT, build
from lib.wait import PATIENCE_S, wait_until

DEAD = "http://127.0.0.1:1"
DAY_S = 86400
PR_CAPBSET_DROP, CAP_SETGID, CAP_SETUID = 24, 6, 7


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

    server = debuginfod(*shipped.debug_files)
    running = daemon("--cgroup", cgroup.path, "--debuginfod", server.url, *BRIEFLY)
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
    # Now and then `env` is sampled too.
    assert not full.count(shipped.program) and not full.count(shipped.library)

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
@pytest.mark.parametrize("home_uid, link_uid", [(0, 0), (0, 1234), (1234, 0)])
def test_root_follows_only_a_link_that_no_user_can_change(
    run, shipped, stand_in, cache, tmp_path, home_uid, link_uid
):
    (roots := tmp_path / "roots").mkdir()
    cache.parent.symlink_to(roots)
    os.lchown(cache.parent, link_uid, link_uid)
    os.chown(cache.parent.parent, home_uid, home_uid)
    running, _ = run("--debuginfod", stand_in(*shipped.debug_files).url)

    is_safe = home_uid == link_uid == 0
    assert any(roots.iterdir()) == is_safe
    assert ("cannot be written: Permission denied" in running.stderr) != is_safe


def without_changes_of_user():
    """For preexec_fn: root as the DaemonSet has it."""
    for capability in CAP_SETGID, CAP_SETUID:
        assert ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0


def test_root_that_must_stay_root_talks_to_no_server(agent, shipped, stand_in):
    server = stand_in(*shipped.debug_files)
    arguments = "--debuginfod", server.url, "--", *shipped.command, 0.1
    running = agent("-o", "out.folded", *arguments, preexec_fn=without_changes_of_user)
    running.wait()

    assert "libspinner.so+0x" in (running.directory / "out.folded").read_text()
    (warning,) = running.warnings
    assert "grant CAP_SETUID" in warning and not server.requests


@pytest.mark.full
def test_root_that_must_stay_root_follows_no_link_of_a_user(agent, shipped, stand_in, cache):
    roots = cache.parent.with_name("roots")
    roots.mkdir()
    cache.parent.symlink_to(roots)
    os.lchown(cache.parent, 1234, 2345)
    arguments = "--debuginfod", stand_in(*shipped.debug_files).url, "--", *shipped.command, 0.1
    running = agent("-o", "out.folded", *arguments, preexec_fn=without_changes_of_user)
    running.wait()

    assert not list(roots.iterdir())
    assert "set DEBUGINFOD_CACHE_PATH" in running.stderr


@pytest.mark.full
def test_workers_that_leave_root_die_first_and_with_the_agent(capture, shipped, stand_in, cgroup):
    server = stand_in()
    server.answer = Handler.hang
    cgroup.warm(*shipped.command)
    running = capture("--cgroup", cgroup.path, "--debuginfod", server.url)
    wait_until(lambda: server.count(shipped.program) and server.count(shipped.library), "both")
    pid = running.process.pid
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    workers = [Path("/proc", child) for child in children]
    workers = [each for each in workers if "Uid:\t65534" in (each / "status").read_text()]

    assert len(workers) >= 2
    assert {(each / "oom_score_adj").read_text() for each in workers} == {"1000\n"}
    exits = [os.pidfd_open(int(each.name)) for each in workers]
    running.process.kill()
    for fd in exits:
        # Well before a download would time out by itself.
        assert select.select([fd], [], [], 20)[0]
        os.close(fd)


def query_of(history):
    return subprocess.run([AGENT, "query", "--dir", history], capture_output=True).stdout


@pytest.mark.full
@pytest.mark.parametrize(
    "uid, added", [(1234, ""), (0, "CAP_SETUID CAP_SETGID CAP_KILL")], ids=["service", "DaemonSet"]
)
def test_the_daemon_fetches_with_few_rights_under_the_units_filter(
    cgroup, shipped, debuginfod, sandbox, tmp_path, uid, added
):
    names = [*setting("AmbientCapabilities")[0].split(), *added.split()]
    rights = ",".join(["-all", *(f"+{name.removeprefix('CAP_').lower()}" for name in names)])
    user = "setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups", "--no-new-privs"
    user += tuple(f"--{kind}={rights}" for kind in ("inh-caps", "ambient-caps", "bounding-set"))
    server = debuginfod(*shipped.debug_files)
    cgroup.warm(*shipped.command)
    log = tmp_path / "log"
    with tempfile.TemporaryDirectory() as home, log.open("w") as stderr:
        os.chown(home, uid, uid)
        command = AGENT, "daemon", "--dir", home, "--interval", "200ms", "--cgroup", cgroup.path
        command = *user, "env", f"HOME={home}", *command, "--debuginfod", server.url, *BRIEFLY
        service = sandbox.child("service")
        process = service.spawn(*command, stderr=stderr, preexec_fn=under_the_filter())
        wait_until(lambda: log.read_text().count("Fetched the debug file") == 2, "both files")
        wait_until(lambda: b";run;heavy;spin" in query_of(home), "names")
        process.terminate()

        assert process.wait(PATIENCE_S) == 0 and "warning" not in log.read_text()
        assert Path(home, ".cache/debuginfod_client", build_id(shipped.library)).exists()


@pytest.mark.full
def test_top_shows_names_once_they_come(tmux, cgroup, shipped, stand_in, cache):
    server, may_answer = stand_in(*shipped.debug_files), threading.Event()
    server.answer = lambda handler: may_answer.wait(PATIENCE_S) and handler.send_file()
    cgroup.warm(*shipped.command)
    arguments = "--cgroup", cgroup.path, "--interval", "200ms", "--debuginfod", server.url
    tmux.start(*arguments, before=f"DEBUGINFOD_CACHE_PATH={cache}")
    tmux.wait_for(r"libspinner\.so\+0x")
    may_answer.set()
    tmux.wait_for(r"% .* heavy$", absent=r"spinner\.so\+0x")
    tmux.press("q")

    assert tmux.wait_for_status() == 0 and tmux.is_restored()
    assert "Fetched the debug file of libspinner.so" in tmux.text()


@pytest.mark.full
def test_a_cache_that_cannot_be_made_costs_one_warning(run, shipped, stand_in, monkeypatch):
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(shipped.program / "cache"))
    running, profile = run("--debuginfod", stand_in(*shipped.debug_files).url)

    shipped.assert_unnamed(profile)
    (warning,) = running.warnings
    assert "cannot be written: Not a directory; set DEBUGINFOD_CACHE_PATH" in warning
