"""A real terminal: tmux on a socket of its own, with a shell that mends nothing after a job."""

import os
import re
import shlex
import subprocess
import termios
from pathlib import Path

from lib.build import AGENT
from lib.capture import SAMPLER
from lib.cgroup import Cgroup
from lib.wait import wait_until

PROMPT = "ready$"


class Tmux:
    def __init__(self, home: Cgroup, directory: Path, columns: int = 80, rows: int = 24) -> None:
        directory.mkdir()
        self.home = home
        self.directory = directory
        # A socket's path must be short, so it is a relative one.
        self._tmux = "tmux", "-u", "-f", "/dev/null", "-S", "socket"
        self._env = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "PS1": f"{PROMPT} "}
        home.spawn(*self._tmux, "-D", cwd=directory, env=self._env)
        wait_until((directory / "socket").exists, "tmux to listen")
        self.run("new-session", "-d", "-x", columns, "-y", rows, "dash", "-i")
        self.wait_for(re.escape(PROMPT))
        self._first_state = self._state()

    def run(self, *arguments: object) -> str:
        command = [*self._tmux, *map(str, arguments)]
        return subprocess.check_output(command, cwd=self.directory, env=self._env).decode()

    def show(self, variables: str) -> str:
        return self.run("display-message", "-p", variables).strip()

    def text(self, *options: str) -> str:
        return self.run("capture-pane", "-p", *options)

    def wait_for(self, pattern: str, absent: str = r"(?!)") -> str:
        """Returns the first screen that has the one and lacks the other. ^ and $ are of a line."""
        seen = ""

        def matches() -> bool:
            nonlocal seen
            seen = self.text()
            return bool(re.search(pattern, seen, re.M)) and not re.search(absent, seen, re.M)

        try:
            wait_until(matches, repr(pattern))
        except TimeoutError as error:
            raise AssertionError(f"{error}, without {absent!r}, in:\n{seen}") from None
        return seen

    def press(self, *keys: str) -> None:
        self.run("send-keys", *keys)

    def enter(self, line: str) -> None:
        self.press("-l", line)
        self.press("Enter")

    def start(self, *arguments: object, before: str = "") -> None:
        """Types `agent top ARGUMENTS` at the shell."""
        words = AGENT, "top", "--sampler", SAMPLER, *arguments
        self.enter(f"{before} {shlex.join(map(str, words))}")

    def resize(self, columns: int, rows: int) -> None:
        self.run("resize-window", "-x", columns, "-y", rows)

    def processes(self, name: str) -> list[int]:
        found = []
        for pid in self.home.pids():
            try:
                found += [pid] if Path(f"/proc/{pid}/comm").read_text() == f"{name}\n" else []
            except (FileNotFoundError, ProcessLookupError):
                pass
        return found

    def _state(self) -> object:
        tty, *flags = self.show("#{pane_tty} #{alternate_on} #{cursor_flag} #{wrap_flag}").split()
        fd = os.open(tty, os.O_RDONLY | os.O_NOCTTY)
        try:
            return flags, termios.tcgetattr(fd)
        finally:
            os.close(fd)

    def is_restored(self) -> bool:
        """Whether its screen, cursor, wrapping and modes are as they were at first."""
        return self._state() == self._first_state

    def wait_for_status(self) -> int:
        """Of the last job, once that has ended."""
        self.wait_for(rf"{re.escape(PROMPT)} *\n*\Z")
        self.enter("echo status=$?")
        return int(re.findall(r"status=(\d+)", self.wait_for(r"status=\d+\n.*\n*\Z"))[-1])
