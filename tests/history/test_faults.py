"""Whatever befalls the daemon or its files, what was written can be read."""

import json
import os
import random
import re
import shutil
import signal
import stat
import subprocess
import time
from pathlib import Path

import pytest

from history import stored
from history.commands import query, stacks
from lib.wait import wait_until

FOR_EVER = "--retain", "36500d"
SOME_GROUP = 4242
SMALL_FILES = "-e", "cpu-clock:u"  # of one block each


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_signal_writes_the_open_interval(daemon, cgroup, spinner, how):
    running = daemon("--cgroup", cgroup.path, "--interval", "1d")
    running.wait_for_sampling()
    cgroup.run(spinner, 0.1)
    assert stored.sum_of(running.stop(how)).total() >= 60


@pytest.mark.parametrize("kills", [10, pytest.param(100, marks=pytest.mark.full)])
def test_kill_loses_at_most_the_open_interval(daemon, history, busy, kills):
    kept = []
    for _ in range(kills):
        running = daemon(*busy)
        aim = random.choice(["start", "any moment", "any moment", "write"])
        if aim != "start":
            running.wait_for_intervals(1)
        if aim == "write":
            seen = set(os.listdir(history))
            while set(os.listdir(history)) == seen and running.process.poll() is None:
                pass
        else:
            time.sleep(random.uniform(0, 0.2))
        seen = running.files()
        running.process.kill()
        running.wait(-signal.SIGKILL)

        intervals = stored.read_all(history)
        assert intervals[: len(kept)] == kept and seen <= running.files()
        new, kept = intervals[len(kept) :], intervals
        assert [each.end_ms for each in new[:-1]] == [each.start_ms for each in new[1:]]
        assert not history.exists() or stacks(history) == stored.sum_of(kept)

    last = daemon(*busy)
    last.wait_for_intervals(1)
    intervals = last.stop()
    assert [each.number for each in intervals] == list(range(1, len(intervals) + 1))
    assert set(history.iterdir()) == last.files()


def bpf_objects(kind):
    listing = subprocess.run(["bpftool", "-j", kind, "show"], capture_output=True, check=True)
    return {entry["id"] for entry in json.loads(listing.stdout)}


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_nothing_stays_in_the_kernel(daemon, busy, how):
    running = daemon(*busy, "--sampler", "bpf")
    running.wait_for_intervals(2)
    descriptors = Path(f"/proc/{running.process.pid}/fdinfo")
    running.process.send_signal(signal.SIGSTOP)
    held = subprocess.run(["grep", "-rhs", "_id:", descriptors], capture_output=True).stdout
    ids = {k: {*map(int, re.findall(rf"{k}_id:\s+(\d+)", held.decode()))} for k in ("prog", "map")}
    assert all(ids[kind] & bpf_objects(kind) for kind in ids)

    running.process.send_signal(how)
    running.process.send_signal(signal.SIGCONT)
    wait_until(lambda: not running.home.populated(), "its workers to end")
    wait_until(lambda: not any(ids[kind] & bpf_objects(kind) for kind in ids), "BPF's objects")


def test_second_daemon_is_refused_and_a_removed_directory_is_made_again(daemon, history, busy):
    first = daemon(*busy)
    first.wait_for_intervals(1)
    history.rename(history.with_name("aside"))
    shutil.rmtree(history.with_name("aside"), ignore_errors=True)
    first.wait_for_intervals(1)

    second = daemon(*busy)
    second.wait(1)
    assert "another daemon" in second.stderr and not second.began_sampling
    first.wait_for_intervals(1)
    assert stored.sum_of(first.stop())


def flip(data, offset):
    return data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1 :]


DAMAGE = {
    "empty": lambda data: b"",
    "cut in the index": lambda data: data[:100],
    "cut in the stacks": lambda data: data[:-1],
    "longer": lambda data: data + data,
    "zeros": lambda data: bytes(len(data)),
    "bit in the index": lambda data: flip(data, 100),
    "bit in the stacks": lambda data: flip(data, len(data) - 20),
    "later version": lambda data: data.replace(b"history 1", b"history 2"),
}


@pytest.mark.parametrize("damage", [*DAMAGE, "fifo", "directory"])
def test_damaged_file_is_named_and_the_rest_is_returned(old_history, damage):
    *intact, victim = stored.read_all(old_history)
    data = victim.path.read_bytes()
    victim.path.unlink()
    if damage in DAMAGE:
        victim.path.write_bytes(DAMAGE[damage](data))
    else:
        {"fifo": os.mkfifo, "directory": os.mkdir}[damage](victim.path)
    stdout, stderr = query(old_history)

    assert stored.counts(stdout) == stored.sum_of(intact)
    problem = "a later release wrote it" if damage == "later version" else "it is damaged"
    assert f"{victim.path}: {problem}" in stderr


@pytest.mark.parametrize("given", [False, True])
def test_only_owner_and_group_can_read(daemon, history, busy, given):
    if given:
        history.mkdir()
        history.chmod(0o755)
        os.chown(history, 0, SOME_GROUP)
    daemon(*busy, "-d", "0.1", umask=0o077 if given else 0).wait()

    def modes(paths):
        return {(stat.S_IMODE(path.stat().st_mode), path.stat().st_gid) for path in paths}

    group = SOME_GROUP if given else os.getegid()
    assert modes([history]) == {(0o750, group)}
    assert modes(history.iterdir()) == {(0o640, group)}


def add_foreign_files(history):
    """Returns a check that they are as they were."""
    ours = min(history.iterdir())
    files = {
        "notes.txt": b"mine",
        "copy.folded.gz": ours.read_bytes(),
        f"{ours.name}.bak": ours.read_bytes(),
        # With names that the daemon could have given.
        "20200101T000000.000Z-60000ms-1.folded.gz": b"old",
        "20200101T000100.000Z-60000ms-99.folded.gz": bytes(1 << 20),
    }
    for name, data in files.items():
        (history / name).write_bytes(data)
    link = history / "20200101T000200.000Z-60000ms-2.folded.gz"
    link.symlink_to("copy.folded.gz")

    def check_and_remove():
        link.unlink()
        for name, data in files.items():
            assert (history / name).read_bytes() == data
            (history / name).unlink()

    return check_and_remove


def test_retention_by_age_spares_foreign_files(daemon, old_history, busy):
    check_foreign_files = add_foreign_files(old_history)
    running = daemon(*busy, "--retain", "0.5s")
    running.wait_for_intervals(9)
    running.process.terminate()
    running.wait()
    ended_ms = time.time() * 1000
    check_foreign_files()

    intervals = stored.read_all(old_history)
    oldest, newest = intervals[0], intervals[-1]
    assert oldest.end_ms >= newest.end_ms - 500 and oldest.start_ms <= ended_ms - 500
    assert newest.number - oldest.number == len(intervals) - 1


@pytest.mark.parametrize("room, new", [(3, 4), (100, 1)])
def test_retention_by_size_spares_foreign_files(daemon, old_history, busy, room, new):
    old = stored.read_all(old_history)
    check_foreign_files = add_foreign_files(old_history)
    running = daemon(*busy, *FOR_EVER, "--max-disk", f"{4 * room}K", *SMALL_FILES)
    running.wait_for_intervals(new)
    running.process.terminate()
    running.wait()
    check_foreign_files()

    intervals = stored.read_all(old_history)
    if room == 100:
        assert intervals[: len(old)] == old
    else:
        assert len(intervals) == room and intervals[0].number > 99 + new - room
        assert intervals[-1].number - intervals[0].number == room - 1
