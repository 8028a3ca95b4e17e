"""CPU limits, in whichever hierarchy has the controller."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lib.cgroup import Cgroup, v2_mount
from lib.wait import wait_until

PERIOD_US = 20_000


def mounts() -> dict[Path, list[str]]:
    """Every hierarchy, with its mount options."""
    lines = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    return {Path(line[1]): line[3].split(",") for line in lines if line[2].startswith("cgroup")}


def remove_tree(top: Path) -> None:
    """Removes cgroups that no Cgroup owns, once their processes have gone."""

    def removed() -> bool:
        for directory in sorted(top.glob("**/"), reverse=True):
            with contextlib.suppress(OSError):
                directory.rmdir()
        return not top.exists()

    wait_until(removed, f"{top} to empty")


@dataclass(frozen=True)
class Throttling:
    periods: int
    throttled_periods: int
    throttled_s: float


class Limit:
    """On a hybrid host, the cgroup gets a twin in the v1 hierarchy, as a runtime would give it."""

    def __init__(self, cgroup: Cgroup, cpus: float | None) -> None:
        self._cgroup = cgroup
        relative = Path(cgroup.name[1:])
        self._v1 = next((mount for mount, options in mounts().items() if "cpu" in options), None)
        self.path = (self._v1 or v2_mount()) / relative
        if self._v1:
            self.path.mkdir(parents=True)
        else:
            for parent in reversed(relative.parents[:-1]):
                (v2_mount() / parent / "cgroup.subtree_control").write_text("+cpu")
        if cpus:
            self.set(cpus)

    def set(self, cpus: float) -> None:
        quota_us = round(cpus * PERIOD_US)
        if self._v1:
            (self.path / "cpu.cfs_period_us").write_text(str(PERIOD_US))
            (self.path / "cpu.cfs_quota_us").write_text(str(quota_us))
        else:
            (self.path / "cpu.max").write_text(f"{quota_us} {PERIOD_US}")

    def adopt(self, pid: int) -> None:
        self._cgroup.adopt(pid)
        (self.path / "cgroup.procs").write_text(str(pid))

    def start(self, *command: object) -> None:
        self.adopt(self._cgroup.warm(*command).pid)

    def read(self) -> Throttling:
        words = (self.path / "cpu.stat").read_text().split()
        stat = dict(zip(words[::2], map(int, words[1::2])))
        seconds = stat.get("throttled_time", 0) / 1e9 + stat.get("throttled_usec", 0) / 1e6
        return Throttling(stat["nr_periods"], stat["nr_throttled"], seconds)

    def wait_for_throttling(self, periods: int) -> None:
        goal = self.read().throttled_periods + periods
        wait_until(lambda: self.read().throttled_periods >= goal, "throttling")


@contextlib.contextmanager
def twins_removed(sandbox: Cgroup) -> Iterator[None]:
    """Ends the sandbox's processes, and removes its namesakes from the v1 hierarchies."""
    try:
        yield
    finally:
        sandbox.kill()
        for mount in mounts().keys() - {v2_mount()}:
            remove_tree(mount / sandbox.name[1:])
