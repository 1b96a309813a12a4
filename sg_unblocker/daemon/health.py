"""/healthz, /readyz and /metrics."""

import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from sg_unblocker.model.errors import UnblockerError

# Each probe returns what is wrong, or "".
Probes = Mapping[str, Callable[[], str]]


@contextmanager
def serving(address: tuple[str, int], probes: Probes, registry: CollectorRegistry) -> Iterator[int]:
    """Yields the port."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                self._answer(HTTPStatus.OK, generate_latest(registry), CONTENT_TYPE_LATEST)
            elif path not in probes:
                self._answer(HTTPStatus.NOT_FOUND, b"try /healthz, /readyz or /metrics\n")
            elif fault := probes[path]():
                self._answer(HTTPStatus.SERVICE_UNAVAILABLE, f"{fault}\n".encode())
            else:
                self._answer(HTTPStatus.OK, b"ok\n")

        def _answer(self, status: HTTPStatus, body: bytes, kind: str = "text/plain") -> None:
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            """Probes would drown the log."""

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET

    try:
        server = Server(address, Handler)
    except OSError as error:
        host, port = address
        raise UnblockerError(
            f"cannot listen on {host}:{port}: {error.strerror}; change daemon.listen"
        ) from error
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
