"""The daemon packs where it would have deleted, and nobody who reads the history can tell."""

import fcntl
import json
import os
import random
import re
import shutil
import signal
import subprocess
import time
from collections import Counter

import pytest

from history import packed, stored
from history.commands import query
from history.packing import BLOCK_BYTES, FOR_EVER, NR_INTERVALS, ROOM
from history.packing import bytes_in, contents, files_in, flip, numbers_in, pack, write_hours
from lib.build import AGENT
from lib.wait import wait_until
from pages.made_up_history import START, write_interval
from pages.served import Served

QUERIES = [
    "",
    "--format pprof",
    "--format html",
    "--format svg --group-by process",
    "--format text --tree --no-inlines",
    "--format pprof --container db --focus parse",
    "--format text --only python",
    "-e page-faults",
    f"--since {START + 2500} --until {START + 2500}",
    f"--since {START + 2400} --until {START + 5000} --pod shop/* --format html",
    f"--since {START + 7200} --baseline-since {START} --format html",
    f"--since {START + 7200} --baseline-since {START}",
    "--container nobody",
    f"--since {START - 100} --until {START - 50}",
    "--timeline",
    "--timeline --json --step 1h --focus read",
]


@pytest.fixture(scope="module")
def loose(tmp_path_factory):
    return write_hours(tmp_path_factory.mktemp("loose"))


@pytest.fixture
def full(loose, history):
    """`history`, with twice as much as its room."""
    return shutil.copytree(loose, history)


def answers(history, queries, tmp_path):
    stats = tmp_path / "stats.json"
    for each in queries:
        more = () if "--timeline" in each else ("--stats", stats)
        yield each, query(history, *each.split(), *more), more and stats.read_bytes()


def test_any_query_gives_the_same_bytes(daemon, cgroup, loose, full, tmp_path):
    log = pack(daemon, cgroup.path, ROOM).stderr
    packs, left = packed.packs_in(full), stored.read_all(full)

    assert list(answers(full, QUERIES, tmp_path)) == list(answers(loose, QUERIES, tmp_path))
    assert contents(full) == contents(loose)
    assert ROOM / 4 <= len(left) * BLOCK_BYTES < bytes_in(full) <= ROOM
    assert [number for path in files_in(full) for number in numbers_in(path)] == sorted(
        contents(loose)
    )
    for path in packs:
        assert len({each.start_ms // 3_600_000 for each in packed.Pack(path).intervals()}) == 1
        assert path.stat().st_mode & 0o777 == 0o640
    assert "reaches back" in log and "its oldest intervals are packed" in log

    # As in a copy that was made without deleting.
    shutil.copytree(loose, full, dirs_exist_ok=True)
    some = QUERIES[:1] + QUERIES[-4:]
    assert list(answers(full, some, tmp_path)) == list(answers(loose, some, tmp_path))


@pytest.mark.full
def test_seconds_of_a_real_history_are_kept(daemon, cgroup, busy, history, tmp_path):
    running = daemon(*busy, "-e", "cpu-clock:u")
    running.wait_for_intervals(28)
    before = running.stop()
    second = before[0].start_ms // 1000 + 1
    cut = f"--exact --since {second} --until {second + 1}"
    queries = "--format pprof", cut, f"{cut} --format html", "--timeline --exact --step 1s --json"
    expected = list(answers(history, queries, tmp_path))
    pack(daemon, cgroup.path, bytes_in(history) - 2 * BLOCK_BYTES)

    assert list(answers(history, queries, tmp_path)) == expected
    after = packed.read_all(history)
    timed = Counter()
    for interval in after:
        for line in (line for member in interval.members for line in member.lines):
            first = interval.start_ms // 1000
            timed.update({(line.stack, first + at): count for at, count in line.seconds.items()})
    assert timed == stored.timed_sum_of(before[: len(after)]) != {}


def test_stranger_with_a_packed_number_is_kept(daemon, cgroup, full):
    """As when two histories have been copied into one directory."""
    stranger = write_interval(full, START + 150, {"other": {"server;main": 7}}, seconds=20)
    stranger.rename(full / stranger.name.replace(f"-{START + 150}.", "-3."))
    expected = query(full)
    pack(daemon, cgroup.path, ROOM)
    assert b"other;server;main " in expected[0]
    assert query(full) == expected


def test_history_that_fits_is_not_packed(daemon, cgroup, loose, full):
    running = daemon("--cgroup", cgroup.path, *FOR_EVER, "--max-disk", 3 * ROOM)
    running.wait_for_intervals(2)
    running.stop()
    assert set(os.listdir(loose)) < set(os.listdir(full)) and not packed.packs_in(full)
    assert "warning" not in running.stderr


@pytest.mark.full
def test_wall_history_is_packed_too(daemon, cgroup, loose, history):
    wall = history / "wall"
    wall.mkdir(parents=True)
    for path in loose.iterdir():
        shutil.copy(path, wall / path.name.replace(".folded.gz", ".wall"))
    expected = query(wall)
    options = "--interval", "1d", "--wall-frequency", 1, "--max-disk", 3 * ROOM
    running = daemon("--cgroup", cgroup.path, *FOR_EVER, *options)
    wait_until(lambda: bytes_in(wall) <= ROOM, "the history to fit")
    running.wait_for_sampling()
    running.stop()
    files_in(wall)[-1].unlink()

    assert query(wall) == expected
    assert {path.suffix for path in files_in(wall)} == {".wall", ".wall-pack"}


def test_packs_are_deleted_last_and_the_daemon_says_how_far_it_reaches(cgroup, loose, full):
    room = 20 * BLOCK_BYTES
    options = "--cgroup", cgroup.path, "--interval", "100ms", *FOR_EVER, "--max-disk", room
    with Served("daemon", "--dir", full, "--sampler", "perf", *options) as served:
        wait_until(lambda: numbers_in(files_in(full)[0])[0] > 1, "the oldest pack to go")
        wait_until(lambda: "will hold" in served.log, "the warning")
        reach = json.loads(served.get("/api/reach").text)["cpu"]
        metrics = dict(re.findall(r"^stackfold_(\w+) (\S+)$", served.get("/metrics").text, re.M))
    kept, left = contents(full), stored.read_all(full)

    assert sorted(kept) == list(range(min(kept), max(kept) + 1))
    assert all(kept.get(number, each) == each for number, each in contents(loose).items())
    assert bytes_in(full) <= room and len(left) < len(kept)
    assert len(re.findall(r"warning: --max-disk will hold about .* 36500.0 days", served.log)) == 1
    assert reach["falls_short"] and 0 < reach["capacity_s"] < 3600 * 4 < reach["retain_s"]
    assert metrics["history_falls_short"] == "1" and int(metrics["history_packs"]) > 0
    assert int(metrics["intervals_packed_total"]) >= NR_INTERVALS - 5
    assert 0 < float(metrics["history_reach_seconds"]) < time.time() - START


@pytest.mark.full
def test_pack_expires_with_its_last_interval(daemon, cgroup, full):
    pack(daemon, cgroup.path, ROOM)
    first, second, *others = packed.packs_in(full)
    middle_s = packed.Pack(second).intervals()[1].end_ms / 1000
    running = daemon("--cgroup", cgroup.path, "--retain", f"{time.time() - middle_s:.0f}s")
    running.wait_for_sampling()
    running.stop()
    assert packed.packs_in(full) == [second, *others]


def test_damaged_interval_stays_loose_and_is_named(daemon, cgroup, full):
    bad = files_in(full)[5]
    flip(bad, -20)
    expected = query(full)
    log = pack(daemon, cgroup.path, ROOM).stderr

    assert query(full) == expected and bad.name in expected[1]
    assert log.count(f"{bad.name} is not packed, as it is damaged") == 1
    assert [numbers_in(path) for path in files_in(full)[:2]] == [range(1, 6), range(6, 7)]


@pytest.mark.full
def test_loose_intervals_go_only_if_their_pack_is_whole(daemon, cgroup, loose, full):
    pack(daemon, cgroup.path, ROOM)
    shutil.copytree(loose, full, dirs_exist_ok=True)
    bad, *whole = packed.packs_in(full)
    flip(bad, packed.Pack(bad).places["block db"].start + 9)
    pack(daemon, cgroup.path, 4 * ROOM)

    gone = {number for path in whole for number in numbers_in(path)}
    assert {each.number for each in stored.read_all(full)} == set(contents(loose)) - gone
    assert query(full) == query(loose)
    pack(daemon, cgroup.path, ROOM)
    assert contents(full) == contents(loose)


def test_query_that_is_under_way_finds_what_is_packed_meanwhile(daemon, cgroup, loose, full):
    long_name = full.with_name("out.json")
    os.mkfifo(long_name)
    reader = os.open(long_name, os.O_RDONLY | os.O_NONBLOCK)
    fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, 4096)
    command = AGENT, "query", "--dir", full, "--timeline", "-o", long_name
    with subprocess.Popen(command, stderr=subprocess.PIPE) as stalled, open(reader, "rb") as pipe:
        wait_until(lambda: pipe.peek(1), "the first of its output")
        pack(daemon, cgroup.path, 30 * BLOCK_BYTES * 8 // 3)
        assert stalled.poll() is None and len(stored.read_all(full)) < NR_INTERVALS / 3
        os.set_blocking(reader, True)
        assert pipe.read() == query(loose, "--timeline", "--json")[0]
        assert b"skipping" not in stalled.stderr.read()


@pytest.mark.parametrize("kills", [5, pytest.param(100, marks=pytest.mark.full)])
def test_kills_while_packing_lose_nothing(daemon, cgroup, loose, full, kills):
    expected, everything = query(loose), contents(loose)
    options = "--cgroup", cgroup.path, "--interval", "1d", *FOR_EVER, "--max-disk", ROOM
    while kills:
        if bytes_in(full) <= ROOM:
            shutil.rmtree(full)
            shutil.copytree(loose, full)
        running = daemon(*options)
        # At a change of the directory: a pack is begun or renamed, or an interval deleted.
        for _ in range(random.choice((1, 2, 3, 6, 12))):
            seen = os.listdir(full)
            while os.listdir(full) == seen and "Sampling" not in running.stderr:
                assert running.process.poll() is None, running.stderr
        time.sleep(random.choice((0, 0, random.uniform(0, 0.01))))
        running.process.kill()
        running.wait(-signal.SIGKILL)
        kills -= bytes_in(full) > ROOM
        assert query(full) == expected

    assert contents(full) == everything
    pack(daemon, cgroup.path, ROOM)
    assert query(full) == expected and not (full / ".stackfold-partial").exists()
    assert sum(len(numbers_in(path)) for path in files_in(full)) == NR_INTERVALS


@pytest.mark.full
@pytest.mark.parametrize("deletes", [[], ["--delete"]])
def test_copies_that_are_made_while_packing(daemon, cgroup, loose, full, tmp_path, deletes):
    copy, expected = tmp_path / "copy", query(loose)
    options = "--cgroup", cgroup.path, "--interval", "1d", *FOR_EVER, "--max-disk", ROOM
    rsync = "rsync", "-a", *deletes, f"{full}/", copy
    subprocess.run(rsync, check=True)
    running = daemon(*options)
    while True:
        is_done = bytes_in(full) <= ROOM
        status = subprocess.run(rsync, stderr=subprocess.DEVNULL).returncode
        assert status in (0, 24) and query(copy) == expected
        if is_done:
            break
    running.wait_for_sampling()
    assert packed.packs_in(copy) and contents(copy) == contents(loose)
