"""Stand-ins, on loopback, for Pyroscope, an OTLP receiver, a proxy and a name server."""

import socket
import ssl
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from http.server import ThreadingHTTPServer
from socketserver import BaseRequestHandler, UDPServer
from typing import Any, Self

from fleet import otlp
from fleet.messages import Pushed, read_request
from lib.servers import InThread, QuietHandler
from lib.wait import wait_until


@dataclass(frozen=True)
class Request:
    line: str
    headers: dict[str, str]
    client_port: int
    time: float
    profiles: list[Pushed]
    exported: list[otlp.Exported]


@dataclass(frozen=True)
class Answer:
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    body: str | bytes = ""
    stores: bool = False  # as a plain 200 does
    raw: bytes | None = None  # is sent instead, before it hangs up
    hangs: bool = False


class _Handler(QuietHandler):
    server: "Receiver"

    def _note(self) -> Request:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        arrival = self.client_address[1], time.time()
        line = f"{self.command} {self.path}"
        is_otlp = self.path.endswith(otlp.PATH)
        profiles = [] if is_otlp else read_request(body)
        exported = [otlp.read_request(body)] if is_otlp else []
        request = Request(line, dict(self.headers), *arrival, profiles, exported)
        self.server.requests.append(request)
        return request

    def _send(self, answer: Answer) -> None:
        if answer.hangs:
            self.rfile.read()
        if answer.hangs or answer.raw is not None:
            self.wfile.write(answer.raw or b"")
            self.close_connection = True
            return
        body = answer.body.encode() if isinstance(answer.body, str) else answer.body
        self.send_response(answer.status)
        for name, value in {**answer.headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self) -> None:
        request = self._note()
        answer = self.server.answer(request)
        if answer == Answer() or answer.stores:
            self.server.stored.extend(request.profiles)
            self.server.exported.extend(request.exported)
        self._send(answer)

    def do_CONNECT(self) -> None:
        """Whatever host is asked for, the tunnel leads to `behind`."""
        answer = self.server.answer(self._note())
        if answer != Answer() or not self.server.behind:
            return self._send(answer)
        self.tunnel_to(self.server.behind.port)


class Receiver(InThread, ThreadingHTTPServer):
    """Stores every profile that it accepts, even a repeated one. It is also a proxy."""

    request_queue_size = 32

    def __init__(self, tls: ssl.SSLContext | None = None, behind: "Receiver | None" = None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self.socket.bind(self.server_address)
        self.port: int = self.socket.getsockname()[1]
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.port}"
        self.tls, self.behind = tls, behind
        self.requests: list[Request] = []
        self.stored: list[Pushed] = []
        self.exported: list[otlp.Exported] = []
        self.answer: Callable[[Request], Answer] = lambda request: Answer()

    def __enter__(self) -> Self:
        """Until then its port refuses connections."""
        self.server_activate()
        return super().__enter__()

    def get_request(self) -> tuple[socket.socket, Any]:
        connection, address = super().get_request()
        if self.tls:
            connection = self.tls.wrap_socket(connection, True, do_handshake_on_connect=False)
        return connection, address

    def script(self, answers: Iterable[Answer]) -> None:
        """For the next requests. It accepts those after them."""
        remaining = iter(answers)
        self.answer = lambda request: next(remaining, Answer())

    def totals(self, label: str = "container") -> Counter[str]:
        totals = Counter[str]()
        for profile in self.stored:
            totals[profile.labels[label]] += profile.pprof.stacks.total()
        return totals

    def wait_for_requests(self, count: int) -> None:
        wait_until(lambda: len(self.requests) >= count, f"{count} requests")


class _NameHandler(BaseRequestHandler):
    server: "NameServer"

    def handle(self) -> None:
        query, sender = self.request
        end = query.index(0, 12) + 5
        is_known = query[12 : end - 5] == self.server.known
        has_answer = is_known and query[end - 4 : end - 2] == b"\0\1"
        head = query[:2] + bytes(
            [0x81, 0x80 if is_known else 0x83, 0, 1, 0, has_answer, 0, 0, 0, 0]
        )
        record = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4\x7f\0\0\1" if has_answer else b""
        if not self.server.is_mute:
            sender.sendto(head + query[12:end] + record, self.client_address)


class NameServer(InThread, UDPServer):
    """Knows at most one name, which is 127.0.0.1."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _NameHandler)
        self.port: int = self.socket.getsockname()[1]
        self.known = b""
        self.is_mute = False

    def learn(self, name: str) -> None:
        self.known = b"".join(bytes([len(part)]) + part.encode() for part in name.split("."))
