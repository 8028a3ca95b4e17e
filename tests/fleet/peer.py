"""What the real servers share: each is a program that a variable names, run on loopback."""

import contextlib
import os
import socket
import time
import urllib.error
import urllib.request
from pathlib import Path

from lib.cgroup import Cgroup
from lib.wait import PATIENCE_S, wait_until

LOOPBACK = "127.0.0.1"


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as held:
        servers = [held.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        ports = [each.getsockname()[1] for each in servers]
    return ports


class Peer:
    def __init__(self, program: str, home: Cgroup, directory: Path, port: int) -> None:
        directory.mkdir()
        self.url = f"http://{LOOPBACK}:{port}"
        self._program, self._home, self._directory = program, home, directory

    @property
    def log(self) -> str:
        return (self._directory / "log").read_text()

    def _start(self, *arguments: str, ready_path: str, ready_body: bytes | None = None) -> None:
        with (self._directory / "log").open("ab") as log:
            options = {"cwd": self._directory, "env": {"PATH": os.environ["PATH"]}}
            self._process = self._home.spawn(
                self._program, *arguments, stdout=log, stderr=log, **options
            )
        wait_until(lambda: self._answers(ready_path, ready_body), type(self).__name__)
        assert self._listeners() == {"0100007F"}

    def stop(self) -> None:
        self._process.terminate()
        self._process.wait(PATIENCE_S)

    def _listeners(self) -> set[str]:
        """Their addresses, as /proc spells them."""
        process, own = Path(f"/proc/{self._process.pid}"), set[str]()
        for fd in (process / "fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                own.add(str(fd.readlink()))
        tables = (path.read_text().splitlines()[1:] for path in process.glob("net/tcp*"))
        rows = (line.split() for table in tables for line in table)
        return {
            row[1].split(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own
        }

    def _open(self, path: str, body: bytes | None = None) -> bytes:
        request = urllib.request.Request(
            self.url + path, body, {"Content-Type": "application/json"}
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=PATIENCE_S) as response:
            return bytes(response.read())

    def _answers(self, path: str, body: bytes | None) -> bool:
        assert self._process.poll() is None, self.log[-2000:]
        time.sleep(0.1)
        with contextlib.suppress(urllib.error.URLError, ConnectionError):
            return bool(self._open(path, body))
        return False
