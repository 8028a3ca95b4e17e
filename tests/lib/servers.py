"""What the stand-ins for servers share."""

import contextlib
import select
import socket
import threading
from http.server import BaseHTTPRequestHandler
from socketserver import BaseServer
from typing import Any, Self


class InThread(BaseServer):
    """Serves for as long as its `with` lasts."""

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class QuietHandler(BaseHTTPRequestHandler):
    """Logs nothing, not even a client that hangs up."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(OSError):
            super().handle()

    def log_message(self, *_: Any) -> None:
        pass

    def tunnel_to(self, port: int) -> None:
        """Answers a CONNECT, and passes bytes to and from that port on loopback."""
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", port)) as far:
            self.wfile.write(b"HTTP/1.0 200 Connection established\r\n\r\n")
            while True:
                for source in select.select([far, self.connection], [], [])[0]:
                    if not (data := source.recv(65536)):
                        return
                    (self.connection if source is far else far).sendall(data)
