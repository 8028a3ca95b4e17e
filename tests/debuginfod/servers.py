"""Debian's debuginfod, and a stand-in that misbehaves as it is told to.

debuginfod listens on every address, and installing it can name a public server for the whole
machine. So it is only unpacked, and runs in a network that has nothing but loopback.
"""

import contextlib
import ctypes
import os
import re
import shutil
import socket
import ssl
import subprocess
import urllib.request
from collections.abc import Callable, Iterator
from http.server import ThreadingHTTPServer
from pathlib import Path

from lib.cgroup import Cgroup
from lib.entry import output_of
from lib.servers import InThread, QuietHandler
from lib.unpacked import Debian
from lib.wait import PATIENCE_S, wait_until

CLONE_NEWNET = 0x40000000


def _call(function: str, *arguments: int) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


@contextlib.contextmanager
def private_network() -> Iterator[None]:
    """For this thread, and so for the threads and processes that it starts."""
    with open("/proc/thread-self/ns/net") as original:
        _call("unshare", CLONE_NEWNET)
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            yield
        finally:
            _call("setns", original.fileno(), CLONE_NEWNET)


def build_id(file: Path) -> str:
    return str(re.findall(r"Build ID: (\w+)", output_of("readelf", "-n", file))[0])


class Debuginfod:
    """Serves copies of the files. It dies with `home`."""

    url = "http://127.0.0.1:8002"

    def __init__(self, debian: Debian, home: Cgroup, directory: Path, *files: Path) -> None:
        assert [name for _, name in socket.if_nameindex()] == ["lo"]
        directory.mkdir()
        for number, file in enumerate(files):
            shutil.copy(file, directory / f"{number}-{file.name}")
        self.debian = debian
        self._log = directory.with_suffix(".log")
        options = "-F", "-d", ":memory:", "-t", 0, "-g", 0, "-c", 1, directory
        with self._log.open("wb") as log:
            home.spawn(*debian.command("debuginfod"), *options, stdout=log, stderr=log)
        scanned = f'scanned_files_total{{source="file"}} {len(files)}\n'
        idle = 'thread_busy{role="scan"} 0\n'
        wait_until(lambda: all(map(self._metrics().count, (scanned, idle))), "debuginfod's scan")

    def _metrics(self) -> str:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(f"{self.url}/metrics", timeout=PATIENCE_S) as response:
                return str(response.read().decode())
        except OSError:
            return ""

    def find(self, url: str, file: Path) -> Path | None:
        """What elfutils' own client makes of the file's build ID."""
        command = *self.debian.command("debuginfod-find"), "debuginfo", build_id(file)
        env = {**os.environ, "DEBUGINFOD_URLS": url}
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE_S)
        return None if done.returncode else Path(done.stdout.strip())


class Handler(QuietHandler):
    server: "StandIn"

    def do_GET(self) -> None:
        self.server.requests.append((self.path, dict(self.headers)))
        self.close_connection = True
        self.server.answer(self)

    def do_CONNECT(self) -> None:
        """Whatever host is asked for, the tunnel leads to that port on loopback."""
        self.server.requests.append((self.path, dict(self.headers)))
        self.tunnel_to(int(self.path.split(":")[1]))

    def send(self, status: int, body: bytes = b"", **headers: object) -> None:
        self.send_response(status)
        headers.setdefault("Content_Length", len(body))
        for name, value in headers.items():
            if value is not None:
                self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    @property
    def file(self) -> bytes | None:
        """The one that is asked for."""
        found = re.search(r"/buildid/(\w+)/debuginfo", self.path)
        return self.server.files.get(found[1]) if found else None

    def send_file(self) -> None:
        self.send(200 if self.file else 404, self.file or b"")

    def hang(self) -> None:
        self.rfile.read()


class StandIn(InThread, ThreadingHTTPServer):
    """It is also a proxy."""

    def __init__(self, *files: Path, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, True, do_handshake_on_connect=False)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.files = {build_id(file): file.read_bytes() for file in files}
        self.requests: list[tuple[str, dict[str, str]]] = []
        self.answer: Callable[[Handler], None] = Handler.send_file

    def count(self, file: Path) -> int:
        """Of the requests for its debug file."""
        wanted = f"/{build_id(file)}/debuginfo"
        return sum(wanted in path for path, _ in self.requests)
