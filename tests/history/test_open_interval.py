"""Who may ask the daemon for its open interval, and what a query makes of the answer."""

import contextlib
import ctypes
import os
import shutil
import socket
import struct
import subprocess
import threading
import time
from collections import Counter

import pytest

from history import stored
from history.commands import WITH_SECONDS, query, stacks, timeline
from history.test_workers import PTRACE_ATTACH, release, workers_of
from lib.build import AGENT, build
from lib.wait import PATIENCE_S, wait_until

SOCKET = ".stackfold-socket"
NOBODY, SOME_GROUP = 65534, 4242


@contextlib.contextmanager
def socket_in(history):
    """With an address that is short enough, however long the path."""
    directory = os.open(history, os.O_PATH)
    with socket.socket(socket.AF_UNIX) as made:
        made.settimeout(PATIENCE_S)
        yield made, f"/proc/self/fd/{directory}/{SOCKET}"
    os.close(directory)


@contextlib.contextmanager
def made_up_daemon(history, reply, meanwhile=lambda: None):
    """It must be asked once."""

    def answer():
        with listener.accept()[0] as client:
            meanwhile()
            client.sendall(reply)

    with socket_in(history) as (listener, address):
        listener.bind(address)
        listener.listen()
        thread = threading.Thread(target=answer)
        thread.start()
        yield
        thread.join()


def reply_of(interval, number, nr_waiting=0):
    data = interval.path.read_bytes()
    return struct.pack("<8sQQQ", b"sf-open1", len(data), number, nr_waiting) + data


@pytest.fixture
def intervals(history):
    """Those of the kept example. `history` lacks the last."""
    intervals = stored.read_all(WITH_SECONDS / "history")
    shutil.copytree(WITH_SECONDS / "history", history)
    (history / intervals[-1].path.name).unlink()
    return intervals


@pytest.mark.parametrize("closes", [False, True])
def test_an_interval_that_closes_during_a_query_counts_once(history, intervals, closes):
    last = intervals[-1]
    with made_up_daemon(
        history, reply_of(last, last.number), lambda: closes and shutil.copy(last.path, history)
    ):
        stdout, stderr = query(history)
    assert stored.counts(stdout) == stored.sum_of(intervals)
    assert ("still open" in stderr) != closes


def test_a_file_from_before_the_clock_was_set_back_does_not_hide_it(history, intervals):
    with made_up_daemon(history, reply_of(intervals[0], intervals[-1].number)):
        assert stacks(history) == stored.sum_of([*intervals[:-1], intervals[0]])


@pytest.mark.parametrize(
    "spoil, warning",
    [
        (lambda reply: b"", "the daemon broke off its answer"),
        (lambda reply: reply[:-1], "the daemon broke off its answer"),
        (lambda reply: b"x" + reply, "Protocol error"),
        (lambda reply: reply[:32] + bytes(len(reply) - 32), "Bad message"),
    ],
    ids=["killed", "short", "foreign", "damaged"],
)
def test_a_bad_answer_costs_only_the_open_interval(history, intervals, spoil, warning):
    with made_up_daemon(history, spoil(reply_of(intervals[-1], intervals[-1].number))):
        stdout, stderr = query(history)
    assert stored.counts(stdout) == stored.sum_of(intervals[:-1])
    assert f"leaving out the open interval: {warning}" in stderr


def test_a_daemon_that_ends_during_a_query_has_left_nothing_out(history, intervals):
    def end():
        shutil.copy(intervals[-1].path, history)
        (history / SOCKET).unlink()

    with made_up_daemon(history, b"", end):
        stdout, stderr = query(history)
    assert stored.counts(stdout) == stored.sum_of(intervals) and "warning" not in stderr


def test_intervals_that_wait_for_the_disk_are_told_of(history, intervals):
    with made_up_daemon(history, reply_of(intervals[-1], intervals[-1].number, 2)):
        assert "2 intervals that the daemon could not write yet" in query(history)[1]


def test_the_daemon_is_not_asked_in_vain(history, intervals):
    with socket_in(history) as (listener, address):
        listener.bind(address)
        assert "warning" not in query(history)[1]  # as after a kill: nobody listens
        listener.listen()
        query(history, "--no-open-interval")
        query(history, "--until", intervals[-2].end_ms // 1000)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_only_those_who_may_read_the_files_get_it(daemon, history, busy, tmp_path):
    """The directory is open to all, so only the socket's own rights stand in the way."""
    history.mkdir()
    (history / "notes.txt").touch()
    history.chmod(0o755)
    os.chown(history, 0, SOME_GROUP)
    tmp_path.chmod(0o755)
    shutil.copy(AGENT, tmp_path / "agent")
    running = daemon(*busy, "--interval", "1d", umask=0)
    running.wait_for_sampling()

    def samples_for(group):
        command = ["./agent", "query", "--dir", history.name]
        rights = {"user": NOBODY, "group": group, "extra_groups": []}
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True, **rights)
        assert (b"For the open interval, join the group" in done.stderr) == (group == NOBODY)
        return stored.counts(done.stdout).total()

    with socket_in(history) as (idle, address):
        idle.connect(address)  # and never reads
        wait_until(lambda: samples_for(SOME_GROUP), "samples")
    assert samples_for(NOBODY) == 0
    assert not stacks(history, "--no-open-interval")
    running.stop()
    assert not (history / SOCKET).exists()


@pytest.mark.full
def test_the_socket_comes_back_with_its_directory(daemon, history, busy):
    running = daemon(*busy, "--interval", "1s")
    running.wait_for_sampling()
    history.rename(history.with_name("aside"))
    wait_until((history / SOCKET).exists, "a new socket")
    wait_until(lambda: "still open" in query(history)[1], "the open interval")


def test_a_snapshot_by_hard_links_does_not_follow_the_daemon(daemon, history, busy):
    snapshot = history.with_name("snapshot")
    running = daemon(*busy)
    running.wait_for_intervals(1)
    snapshot.mkdir()
    (snapshot / SOCKET).hardlink_to(history / SOCKET)
    wait_until(lambda: "is empty" in query(snapshot)[1], "the snapshot to be on its own")
    wait_until(lambda: "still open" in query(history)[1], "the open interval")


def samples_by_second(history):
    rows = timeline(history, "--focus", "^(spike|calm)$", "--step", "1s")["intervals"]
    return Counter({int(r["start"]): sum(c["samples"] for c in r["cgroups"]) for r in rows})


@pytest.mark.full
def test_samples_that_come_while_the_daemon_waits_to_answer_make_no_spike(daemon, history, cgroup):
    cgroup.warm(build("spikes.c"), 2, 1)
    running = daemon("--cgroup", cgroup.path, "--interval", "1d")
    running.wait_for_sampling()
    wait_until(lambda: samples_by_second(history), "names")
    loaders = [pid for pid in workers_of(running, "loader") if os.getpgid(pid) == pid]
    with contextlib.ExitStack() as held:
        for pid in loaders:  # held as by a debugger, which looks to the daemon like slowness
            assert ctypes.CDLL(None).ptrace(PTRACE_ATTACH, pid, None, None) == 0
            held.callback(release, pid)
        cgroup.warm(build("paths.c"))  # whose file the daemon now waits for
        asked_at, early = time.time(), samples_by_second(history)
        assert time.time() > asked_at + 1
    running.stop()
    assert early <= samples_by_second(history)
