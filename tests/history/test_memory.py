"""--max-memory, judged from outside: by /proc and the kernel's own figures for maps."""

import base64
import gzip
import os
import re
import time
from pathlib import Path

import pytest

from history.commands import stacks
from lib.stock import FIVE_LINES, installed
from lib.wait import wait_until
from soak.churn import copy_as, template
from soak.gauges import look

MIB = 1 << 20
JAVA = """
class Busy {
    public static void main(String[] arguments) {
        for (var map = new java.util.HashMap<Long, String>(); ; )
            map.put(System.nanoTime() % 9999, "" + Math.random());
    }
}
"""


class Watch:
    """Notes the most that a daemon holds, while a test waits."""

    def __init__(self, daemon):
        daemon.wait_for_sampling()
        self.daemon = daemon
        self.pid = daemon.process.pid
        self.peak = 0

    def _is_asleep(self):
        return "\nState:\tS" in Path(f"/proc/{self.pid}/status").read_text()

    def _held(self):
        """A look is not atomic, and may catch a table that the daemon is copying or compressing."""
        held = look(self.pid)["budgeted"]
        if held <= self.peak:
            return held
        time.sleep(0.05)
        wait_until(self._is_asleep, "the daemon to sleep")
        return min(held, look(self.pid)["budgeted"])

    def until(self, condition, what):
        def note_and_check():
            self.peak = max(self.peak, self._held())
            return condition()

        wait_until(note_and_check, what)

    def for_stack(self, pattern):
        """In an interval that is yet to be written."""
        seen = self.daemon.files()

        def has_come():
            new = self.daemon.files() - seen
            seen.update(new)
            return any(re.search(pattern, gzip.decompress(f.read_bytes()).decode()) for f in new)

        self.until(has_come, pattern)

    def for_cpu(self, cgroup, seconds):
        goal = cgroup.cpu_seconds() + seconds
        self.until(lambda: cgroup.cpu_seconds() > goal, f"{seconds} s of CPU")


def samples_with(found, pattern):
    return sum(count for stack, count in found.items() if re.search(pattern, stack))


def memory_warnings(daemon):
    """With intervals this short, it may also warn of --max-disk."""
    return [warning for warning in daemon.warnings if "--max-memory" in warning]


def noise(size):
    return base64.b64encode(os.urandom(size))[:size]


@pytest.fixture
def job(cgroup, tmp_path):
    """job(NUMBER) starts a program of its own, with 2.4 MiB of names and 0.8 of tables."""
    program, library = template(100_000, False), copy_as(template(50, True), 0, tmp_path / "0.so")
    # Or the names would be compressed to nearly nothing.
    program = re.sub(rb"filler_\w+", lambda name: noise(len(name[0])), program)
    return lambda number: cgroup.spawn(
        copy_as(program, number, tmp_path / f"job-{number}"), library
    )


def whole_and_named(number):
    return f"job-{number};_start;.*;main;first_{number:08}"


def test_caches_are_evicted_to_keep_the_budget(daemon, cgroup, job):
    watch = Watch(daemon("--cgroup", cgroup.path, "--max-memory", "16M", "--limit", "names=1G"))
    for number in range(8):
        process = job(number)
        watch.for_stack(whole_and_named(number))
        process.kill()
    assert 8 * MIB < watch.peak <= 16 * MIB


def test_names_that_do_not_fit_wait_for_room(daemon, cgroup, job):
    running = daemon("--cgroup", cgroup.path, "--max-memory", "16M")
    watch = Watch(running)
    processes = [job(number) for number in range(3)]
    watch.until(lambda: memory_warnings(running), "a warning")
    number = int(re.search(r"job-(\d): .*raise --max-memory", memory_warnings(running)[0])[1])
    for process in processes[:number] + processes[number + 1 :]:
        process.kill()
    watch.for_stack(whole_and_named(number))
    assert watch.peak <= 16 * MIB
    assert sum(f"job-{number}" in warning for warning in running.warnings) == 1


def test_stacks_stay_whole_when_the_kernel_has_no_room_for_tables(daemon, cgroup, history, job):
    running = daemon("--cgroup", cgroup.path, "--limit", "tables=2M")
    watch = Watch(running)
    for number in range(4):
        job(number)
    for number in range(4):
        watch.for_stack(whole_and_named(number))
    running.stop()

    found = stacks(history)
    assert not memory_warnings(running)
    assert samples_with(found, "incomplete") <= 0.05 * sum(found.values())


@pytest.mark.full
@pytest.mark.parametrize("budget_mib", [32, 64, 128])
def test_budget_holds_with_four_large_programs(daemon, cgroup, history, tmp_path, budget_mib):
    """With 32, not even their unwind tables fit."""
    clang, rustc, node, java = installed("clang", "rustc", "node", "java")
    (tmp_path / "hello.c").write_text(FIVE_LINES)
    (tmp_path / "hello.rs").write_text('fn main() { println!("{:?}", std::env::args()); }')
    (tmp_path / "Busy.java").write_text(JAVA)
    options = "--max-memory", f"{budget_mib}M", "--interval", "2s", "-F", 199
    running = daemon("--cgroup", cgroup.path, *options)
    watch = Watch(running)
    forever = "sh", "-c", 'while "$@"; do :; done', "sh"
    for command in (
        (*forever, clang, "-O2", "-c", "hello.c"),
        (*forever, rustc, "-O", "--emit=obj", "hello.rs"),
        (node, "-e", "for (;;) JSON.parse(JSON.stringify(process.versions))"),
        (java, "-XX:+PreserveFramePointer", "-XX:-UsePerfData", "Busy.java"),
    ):
        cgroup.spawn(*command, cwd=tmp_path)
    watch.for_cpu(cgroup, 12)
    running.stop()

    found = stacks(history)
    assert watch.peak <= budget_mib * MIB
    assert sum(found.values()) == pytest.approx(12 * 199, rel=0.2)
    assert budget_mib < 128 or not running.warnings, running.stderr
    for process in ("clang", "rustc", "node", "java"):
        samples = samples_with(found, f";{process};")
        assert samples > 20
        if budget_mib >= 64 and process in ("clang", "rustc"):
            assert samples_with(found, f";{process};.incomplete") < 0.3 * samples
        if budget_mib == 128:
            assert samples_with(found, f";{process};.*::") > 0.1 * samples
