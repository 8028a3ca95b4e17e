"""The tables that `agent top` prints where it has no screen."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from lib.capture import SAMPLER
from lib.wait import wait_until

QUICK = "--interval", "200ms", "-F", 999


@pytest.fixture
def top(agent, cgroup):
    def top(*arguments, sampler=SAMPLER, **options):
        return agent("top", "--sampler", sampler, "--cgroup", cgroup.path, *arguments, **options)

    return top


def tables(running):
    """Those that are whole."""
    return running.stdout.decode().split("\n\n")[:-1]


def functions(table):
    return [line.split()[-1] for line in table.split("FUNCTION\n")[1].splitlines()]


def test_so_many_tables_of_so_many_rows(top, cgroup, moods):
    cgroup.warm(moods)
    running = top(*QUICK, "-n", 2, "--top", 3)
    running.wait()

    assert len(tables(running)) == 2 and not running.stderr and b"\x1b" not in running.stdout
    for table in tables(running):
        assert len(functions(table)) == 3 and functions(table)[0] == "scan"
        assert re.search(rf"% +- +- +{cgroup.name}  moods$", table, re.M)


@pytest.mark.parametrize(
    "words, complaint",
    [
        (("--interval", "10ms"), "from 100ms to 1h"),
        (("-n", 0), "above zero"),
        (("--sort", "name"), "self or total"),
        (("--wall", "-e", "page-faults"), "leave out -e"),
        (("make",), "agent top -- make"),
    ],
)
def test_mistakes_are_explained(top, words, complaint):
    running = top(*words)
    running.wait(2)
    assert complaint in running.stderr


@pytest.mark.full
def test_cpu_agrees_with_the_cgroup(top, cgroup, moods):
    running = top(
        "--interval", "1h", "-F", 999, "--", "sh", "-c", "touch begun; cat", stdin=subprocess.PIPE
    )
    wait_until((running.directory / "begun").exists, "sampling")
    cgroup.warm(moods)
    cgroup.wait_for_cpu(1)
    cgroup.kill()
    running.process.stdin.close()
    running.wait()

    (table,) = tables(running)
    seconds, percent = re.findall(r"last ([\d.]+) s(?s:.*?)([\d.]+)%.* all$", table, re.M)[0]
    assert float(seconds) * float(percent) / 100 == pytest.approx(cgroup.cpu_seconds(), rel=0.2)


@pytest.mark.full
@pytest.mark.parametrize("sampler", ["bpf", "perf"])
@pytest.mark.parametrize("option", ["--wall", "--off-cpu"])
def test_waiting(top, cgroup, moods, option, sampler):
    cgroup.warm(moods)
    running = top(option, "--interval", "300ms", "-n", 3, sampler=sampler)
    running.wait()
    table = tables(running)[-1]
    assert re.search(r" other +libc\S* +pause$", table, re.M)
    assert (" running " in table) == (option == "--wall")


@pytest.mark.full
def test_losses_are_shown(top, cgroup, moods):
    cgroup.warm(moods)
    running = top(*QUICK, "-n", 3, "--limit", "profile=3")
    running.wait()
    assert re.search(r" [1-9]\d* lost \([1-9]\d* in all\)", tables(running)[-1])


@pytest.mark.full
def test_reader_that_leaves_ends_it_quietly_and_a_full_disk_does_not(top):
    running = top(*QUICK, stdout=subprocess.PIPE)
    running.process.stdout.close()
    running.wait()
    assert not running.stderr
    with open("/dev/full", "wb") as full:
        running = top(*QUICK, stdout=full)
    running.wait(1)
    assert "No space left" in running.stderr


@pytest.mark.full
def test_namer_that_dies_between_refreshes_is_replaced(top, cgroup, moods):
    program = cgroup.warm(moods)
    running = top(*QUICK)
    wait_until(lambda: len(tables(running)) > 2, "three tables")
    (namer,) = (
        p for p in running.home.pids() if b"namer" in Path(f"/proc/{p}/cmdline").read_bytes()
    )
    os.kill(namer, signal.SIGKILL)
    program.send_signal(signal.SIGUSR1)
    wait_until(lambda: functions(tables(running)[-1])[0] == "compress", "the new name")


@pytest.mark.full
def test_without_bpf_the_kernel_is_named_and_its_symbols_are_not_read_at_each_refresh(top, cgroup):
    def bytes_read():
        return int(Path(f"/proc/{running.process.pid}/io").read_text().split()[1])

    cgroup.warm("dd", "if=/dev/zero", "of=/dev/null", "bs=1")
    running = top(*QUICK, "--top", 100, sampler="perf")
    wait_until(lambda: len(tables(running)) >= 2, "two tables")
    before, first = bytes_read(), len(tables(running))
    wait_until(lambda: len(tables(running)) >= first + 10, "ten more")
    assert bytes_read() - before < len(Path("/proc/kallsyms").read_bytes())
    assert "do_syscall_64_[k]" in functions(tables(running)[-1])
