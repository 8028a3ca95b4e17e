"""Throwaway v2 cgroups, which own the processes started in them."""

import contextlib
import os
import signal
import subprocess
import uuid
from pathlib import Path
from typing import Any

from lib.wait import wait_until


def v2_mount() -> Path:
    for line in Path("/proc/mounts").read_text().splitlines():
        _, path, kind, *_ = line.split()
        if kind == "cgroup2":
            return Path(path)
    raise RuntimeError("cgroup v2 is not mounted")


class Cgroup:
    """Leaving its `with` block kills what runs in it and below it, and removes them all."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or v2_mount() / f"stackfold-test-{uuid.uuid4().hex[:8]}"
        self.path.mkdir()
        self._children: list[Cgroup] = []
        self._processes: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> "Cgroup":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        for child in self._children:
            child.__exit__()
        self.path.rmdir()

    def kill(self) -> None:
        """Ends the processes of this cgroup, and of those below it."""

        def signal_all() -> list[int]:
            pids = self.pids()
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            return pids

        for child in self._children:
            child.kill()
        # One that was spawned just now may not have joined yet.
        for process in self._processes:
            process.kill()
            process.wait()
        wait_until(lambda: not signal_all() and not self.populated(), f"{self.name} to empty")

    def populated(self) -> bool:
        return "populated 1" in (self.path / "cgroup.events").read_text()

    @property
    def name(self) -> str:
        """As /proc/PID/cgroup spells it."""
        return f"/{self.path.relative_to(v2_mount())}"

    def child(self, name: str) -> "Cgroup":
        self._children.append(Cgroup(self.path / name))
        return self._children[-1]

    def pids(self) -> list[int]:
        return [int(pid) for pid in (self.path / "cgroup.procs").read_text().split()]

    def adopt(self, pid: int) -> None:
        (self.path / "cgroup.procs").write_text(str(pid))

    def freeze(self) -> None:
        """Its processes, and any that join it, then look asleep, as they would on a dead disk."""
        (self.path / "cgroup.freeze").write_text("1")

    def thaw(self) -> None:
        (self.path / "cgroup.freeze").write_text("0")

    def cpu_seconds(self) -> float:
        fields = (self.path / "cpu.stat").read_text().split()
        return int(fields[fields.index("usage_usec") + 1]) / 1e6

    def wait_for_cpu(self, seconds: float) -> None:
        """Returns when the cgroup has used this much more CPU time."""
        goal = self.cpu_seconds() + seconds
        wait_until(lambda: self.cpu_seconds() >= goal, f"{self.name} to use {seconds} s of CPU")

    def spawn(self, *command: object, **options: Any) -> "subprocess.Popen[bytes]":
        """Takes Popen's options. A small shell does the joining, so Python is never sampled."""
        join = ["sh", "-c", 'echo 0 >"$0" && exec "$@"', str(self.path / "cgroup.procs")]
        options.setdefault("stdin", subprocess.DEVNULL)
        process = subprocess.Popen([*join, *map(str, command)], **options)
        self._processes.append(process)
        return process

    def run(self, *command: object, **options: Any) -> None:
        status = self.spawn(*command, **options).wait()
        assert status == 0, f"{command} ended with status {status}"

    def warm(self, *command: object, **options: Any) -> "subprocess.Popen[bytes]":
        """Like spawn(), but returns once the program is past its start-up."""
        process = self.spawn(*command, **options)
        wait_until(lambda: process.pid in self.pids(), f"{command} to start")
        self.wait_for_cpu(0.04)
        return process
