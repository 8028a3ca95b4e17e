"""Runs the daemon and queries."""

import json
import re
import signal
import subprocess
import urllib.request
from collections import Counter
from pathlib import Path
from typing import Any

from history import stored
from lib.build import AGENT
from lib.capture import SAMPLER, Agent
from lib.cgroup import Cgroup
from lib.wait import PATIENCE_S, wait_until

VERSION_1 = Path(__file__).with_name("version_1")
WITH_SECONDS = Path(__file__).with_name("with_seconds")


class Daemon(Agent):
    """With intervals of 100 ms at 999 Hz, unless the arguments say otherwise."""

    def __init__(
        self, home: Cgroup, directory: Path, history: Path, *arguments: object, **options: Any
    ) -> None:
        self.history = history
        rate = () if "-c" in arguments else ("-F", 999)
        usual = "--dir", history, "--interval", "100ms", *rate, "--sampler", SAMPLER
        super().__init__(home, directory, "daemon", *usual, *arguments, **options)

    def files(self) -> set[Path]:
        return set(self.history.glob("*.folded.gz"))

    def wait_for_intervals(self, count: int) -> None:
        """Returns when that many more have been written."""
        self.wait_for_sampling()
        old, new = self.files(), set[Path]()

        def has_enough() -> bool:
            assert self.process.poll() is None, self.stderr
            new.update(self.files() - old)
            return len(new) >= count

        wait_until(has_enough, f"{count} intervals")

    def wait_for_name(self, name: str) -> None:
        """Returns when the history has it. A daemon reads a program only once it has sampled it.

        A function of a runtime shows that the walker for it is running, and that the files sampled
        before it have been read: the end of an interval waits for those.
        """

        def is_named() -> bool:
            self.wait_for_intervals(1)
            return name.encode() in query(self.history)[0]

        wait_until(is_named, f"{name} in the history")

    def stop(self, how: int = signal.SIGTERM) -> list[stored.Interval]:
        self.process.send_signal(how)
        self.wait()
        return stored.read_all(self.history)

    def get(self, path: str) -> str:
        (url,) = re.findall(r"Listening on (http://127\.0\.0\.1:\d+)", self.stderr)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(url + path, timeout=PATIENCE_S) as response:
            return str(response.read().decode())

    def metric(self, name: str) -> float:
        (value,) = re.findall(rf"^stackfold_{name} (\S+)$", self.get("/metrics"), re.MULTILINE)
        return float(value)


def query(history: Path, *arguments: object, status: int = 0) -> tuple[bytes, str]:
    """Its stdout and stderr."""
    command = [str(word) for word in (AGENT, "query", "--dir", history, *arguments)]
    done = subprocess.run(command, capture_output=True, env={"TZ": "UTC"}, timeout=PATIENCE_S)
    assert done.returncode == status, done.stderr
    return done.stdout, done.stderr.decode()


def stacks(history: Path, *arguments: object) -> Counter[str]:
    """Of a query that has nothing to warn of."""
    stdout, stderr = query(history, *arguments)
    assert "skipping" not in stderr
    return stored.counts(stdout)


def timeline(history: Path, *arguments: object) -> Any:
    return json.loads(query(history, "--timeline", "--json", *arguments)[0])


def seconds(time_ms: int) -> str:
    return f"{time_ms // 1000}.{time_ms % 1000:03}"
