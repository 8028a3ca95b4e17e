"""The daemon on a machine whose disk, clock and power fail. One kernel will do for these."""

import contextlib
import re
import subprocess
from collections import Counter

import pytest

from guest import kernels, machine
from history import packed, stored
from history.commands import stacks
from history.packing import contents
from lib.build import AGENT, build

# The perf sampler starts sooner in an emulator, and the history is the same.
START = """
    count() { ls /tmp/disk/history | wc -l; }
    has() { [ "$(count)" -ge "$1" ]; }
    await_more() { await has $(($(count) + $1)); }
    mkdir /tmp/disk/history
    spawn busy spinner 1000
    agent daemon --dir /tmp/disk/history --cgroup /busy --sampler perf -e cpu-clock:u \\
        -F 99 --interval 200ms ${options:-} 2>log &
    daemon=$!
    await_more 1
"""
STOP = """
    kill $daemon
    wait $daemon
    cp /tmp/disk/history/* .
"""
ON_TMPFS = "mkdir -p /tmp/disk; mount -t tmpfs -o size=1m disk /tmp/disk"
ON_EXT4 = "mkdir -p /tmp/disk; mount -t ext4 /dev/vda /tmp/disk; rm -rf /tmp/disk/history"


@contextlib.contextmanager
def boot(disk):
    subprocess.run(["mke2fs", "-q", "-t", "ext4", disk, "16M"], check=True)
    programs = [AGENT, build("spinner.c", "-static")]
    modules = ["virtio_blk", "crc32c_generic", "ext4"]
    kernel = kernels.fetch("6.1")
    with machine.boot(kernel, programs, modules, cpus=1, disk=disk, keeps_writes=True) as guest:
        yield guest


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with boot(tmp_path_factory.mktemp("guest") / "disk") as guest:
        yield guest


def history_of(result, directory):
    """The intervals, and the daemon's log."""
    assert result.status == 0, result
    for name, data in result.files.items():
        (directory / name).write_bytes(data)
    intervals = stored.read_all(directory)
    assert stacks(directory) == stored.sum_of(intervals)
    assert [each.number for each in intervals] == list(range(1, len(intervals) + 1))
    return intervals, result.files["log"].decode()


def gaps_of(intervals):
    gaps = (later.start_ms - each.end_ms for each, later in zip(intervals, intervals[1:]))
    return [gap for gap in gaps if gap]


@pytest.mark.parametrize(
    "disk, fault, cure, cause",
    [
        pytest.param(
            ON_TMPFS,
            "! cat /dev/zero >/tmp/disk/filler",
            "rm /tmp/disk/filler",
            "No space left",
            id="full",
        ),
        pytest.param(
            ON_TMPFS,
            "await mount -o remount,ro /tmp/disk",
            "mount -o remount,rw /tmp/disk",
            "Read-only",
            id="read-only",
        ),
        pytest.param(
            ON_EXT4,
            "fsfreeze --freeze /tmp/disk",
            "fsfreeze --unfreeze /tmp/disk",
            "does not answer",
            id="hanging",
            marks=pytest.mark.full,
        ),
    ],
)
def test_backlog_is_written_once_the_disk_is_mended(host, tmp_path, disk, fault, cure, cause):
    script = f"""
        {disk}
        {START}
        {fault}
        await grep -q warning log
        sleep 1.2
        count >before
        {cure}
        await grep -q again log
        {STOP}
    """
    result = host.run(script)
    intervals, log = history_of(result, tmp_path)

    (warning,) = re.findall("agent: warning: .*", log)
    assert cause in warning and "nothing was lost" in log
    held = intervals[int(result.files["before"]) :]
    assert not gaps_of(intervals) and held[-1].end_ms - held[0].start_ms >= 1200
    assert sum(each.total > 0 for each in held) >= 3


def test_end_on_a_read_only_disk_says_what_is_lost(host):
    script = f"""
        {ON_TMPFS}
        {START}
        await mount -o remount,ro /tmp/disk
        {STOP}
    """
    result = host.run(script)
    assert result.status == 1
    assert re.search(r"with \d+ samples could not be written", result.files["log"].decode())


def test_clock_that_steps_back_overwrites_nothing(host, tmp_path):
    script = f"""
        {ON_TMPFS}
        {START}
        began=$(date +%s)
        await_more 8
        md5sum /tmp/disk/history/* >sums
        date -s @$began
        await_more 8
        date -s @$((began + 3600))
        await_more 3
        md5sum -c sums
        {STOP}
    """
    intervals, _ = history_of(host.run(script), tmp_path)

    back, forward = gaps_of(intervals)
    assert back < -1000 and forward > 3_500_000
    assert all(each.end_ms - each.start_ms < 60_000 for each in intervals)


def test_power_cut_loses_at_most_the_open_interval(tmp_path):
    disk, history = tmp_path / "disk", tmp_path / "history"
    script = f"""
        {ON_EXT4}
        {START}
        await_more 4
        echo "seen $(count)" >/dev/console
        poweroff -n -f
    """
    with boot(disk) as guest:
        with pytest.raises(machine.GuestError, match="stopped"):
            guest.run(script)
        (seen,) = re.findall(r"seen (\d+)", guest.console())
    replay = subprocess.run(["e2fsck", "-fy", disk], capture_output=True, text=True)
    assert "recovering journal" in replay.stdout + replay.stderr
    subprocess.run(["debugfs", "-R", f"rdump history {tmp_path}", disk], check=True)

    # The last one that was seen may have been between its rename and the directory's sync.
    intervals = stored.read_all(history)
    assert len(intervals) >= int(seen) - 1 >= 4 and not gaps_of(intervals)
    assert stacks(history) == stored.sum_of(intervals) != {}


def numbers_of(directory):
    """Of the intervals, which must be in a row, and add up to what a query gives."""
    kept = contents(directory)
    assert sorted(kept) == list(range(min(kept), max(kept) + 1))
    assert stacks(directory) == sum((each for own in kept.values() for _, each in own), Counter())
    return range(min(kept), max(kept) + 1)


@pytest.mark.full
def test_full_disk_costs_only_the_room_for_a_pack(host, tmp_path):
    script = f"""
        {ON_TMPFS}
        rm -rf /tmp/disk/history
        {START}
        await_more 20
        await_more 20
        kill $daemon
        wait $daemon
        count >before
        ! cat /dev/zero >/tmp/disk/filler
        agent daemon --dir /tmp/disk/history --cgroup /busy --sampler perf -e cpu-clock:u \\
            -F 99 --interval 1s --max-disk 128K 2>log &
        daemon=$!
        await grep -q "Packing in .* again" log
        await grep -q Sampling log
        {STOP}
        rm /tmp/disk/filler
    """
    result = host.run(script)
    assert result.status == 0, result
    for name, data in result.files.items():
        (tmp_path / name).write_bytes(data)

    # Without packing, a quarter would have had to go.
    numbers = numbers_of(tmp_path)
    assert numbers[0] <= 5 and numbers[-1] > int(result.files["before"])
    assert "cannot pack in /tmp/disk/history: No space left" in result.files["log"].decode()


@pytest.mark.full
def test_power_cut_while_packing_loses_nothing(tmp_path):
    disk, history = tmp_path / "disk", tmp_path / "history"
    script = f"""
        {ON_EXT4}
        options="--max-disk 80K"
        {START}
        has_packs() {{ [ "$(ls /tmp/disk/history | grep -c pack)" -ge "$1" ]; }}
        await has_packs 1
        cat log >/dev/console
        await has_packs 3
        echo "seen $(ls /tmp/disk/history | tail -n 1)" >/dev/console
        poweroff -n -f
    """
    with boot(disk) as guest:
        with pytest.raises(machine.GuestError, match="stopped"):
            guest.run(script)
        (seen,) = re.findall(r"seen \S+-(\d+)\.folded", guest.console())
    subprocess.run(["e2fsck", "-fy", disk], capture_output=True)
    subprocess.run(["debugfs", "-R", f"rdump history {tmp_path}", disk], check=True)

    numbers = numbers_of(history)
    assert numbers[0] == 1 and numbers[-1] >= int(seen) - 1 and len(packed.packs_in(history)) >= 2
