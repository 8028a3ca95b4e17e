"""What one command costs, with the children that it waits for.

A child's peak memory counts what it had before its exec, so the small GNU time forks it.
"""

import os
import subprocess
import tempfile
import time
from typing import Any, NamedTuple


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_kib: int  # of the largest process


class Timed:
    """Starts the command. The options are those of subprocess.Popen."""

    def __init__(self, *command: object, **options: Any) -> None:
        self._report = tempfile.NamedTemporaryFile("r")
        self._start = time.monotonic()
        timer = "time", "-q", "-f", "%M", "-o", self._report.name
        self.process = subprocess.Popen([*timer, *map(str, command)], **options)

    def wait(self, check: bool = True) -> Usage:
        _, status, used = os.wait4(self.process.pid, 0)
        seconds = time.monotonic() - self._start
        self.process.returncode = os.waitstatus_to_exitcode(status)
        with self._report:
            if check and self.process.returncode:
                raise subprocess.CalledProcessError(self.process.returncode, self.process.args)
            return Usage(seconds, used.ru_utime + used.ru_stime, int(self._report.read()))
