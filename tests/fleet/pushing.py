"""A daemon that pushes."""

import ctypes
import os
import re
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from history.commands import Daemon, query
from lib.cgroup import Cgroup
from lib.wait import wait_until

CLONE_NEWNS, MS_BIND, MS_REC, MS_PRIVATE = 0x20000, 0x1000, 0x4000, 0x40000


def with_files(files: Mapping[str, Path]) -> Callable[[], None]:
    """For preexec_fn: the process alone sees these files in place of those."""
    libc = ctypes.CDLL(None)

    def enter() -> None:
        assert libc.unshare(CLONE_NEWNS) == 0
        assert libc.mount(None, b"/", None, MS_REC | MS_PRIVATE, None) == 0
        for place, file in files.items():
            assert libc.mount(bytes(file), place.encode(), None, MS_BIND, None) == 0

    return enter


def wall_stacks(history: Path) -> Counter[str]:
    """Of the last hour, with the frames that say what a thread waited for."""
    folded, _ = query(history, "--wall", "--since", "1h")
    lines = (line.rpartition(" ") for line in folded.decode().splitlines())
    return Counter({stack: int(count) for stack, _, count in lines})


class Pusher(Daemon):
    """`by` is push or otlp. Its environment has `variables`, and so no proxy of this machine."""

    def __init__(
        self,
        home: Cgroup,
        directory: Path,
        history: Path,
        url: str,
        *arguments: object,
        variables: Mapping[str, object] = {},
        by: str = "push",
        **options: Any,
    ) -> None:
        env = {"PATH": os.environ["PATH"], **{key: str(variables[key]) for key in variables}}
        self.by = by
        usual = f"--{by}", url, "--listen", 0
        super().__init__(home, directory, history, *usual, *arguments, env=env, **options)

    def counts(self, name: str, by: str = "") -> dict[str, int]:
        """Those of stackfold_BY_NAME_total that are not 0, by their label."""
        self.wait_for_sampling()
        pattern = rf'^stackfold_{by or self.by}_{name}_total{{\w+="(\w+)"}} ([1-9]\d*)$'
        found = re.findall(pattern, self.get("/metrics"), re.MULTILINE)
        return {label: int(value) for label, value in found}

    def wait_for_failure(self, reason: str) -> None:
        wait_until(lambda: reason in self.counts("failures"), f"a failure for {reason}")

    def wait_until_pushed(self, by: str = "") -> None:
        self.wait_for_sampling()
        backlog = f"{by or self.by}_backlog_intervals"
        wait_until(lambda: not self.metric(backlog), "an empty backlog")
