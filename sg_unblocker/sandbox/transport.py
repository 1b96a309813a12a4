"""How clients reach the sandbox: in process, or over HTTP on loopback."""

import os
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partialmethod
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from unittest.mock import patch

from botocore.awsrequest import AWSResponse
from botocore.endpoint import EndpointCreator
from botocore.exceptions import ReadTimeoutError
from moto.core.botocore_stubber import MockRawResponse

from sg_unblocker.sandbox.calls import REGION
from sg_unblocker.sandbox.gateway import Gateway
from sg_unblocker.sandbox.identity import SECRET
from sg_unblocker.sandbox.wire.requests import Request

DUMMY_ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "SANDBOX",
    "AWS_SECRET_ACCESS_KEY": SECRET,
    "AWS_REGION": REGION,
    "AWS_DEFAULT_REGION": REGION,
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}

_create_endpoint = EndpointCreator.create_endpoint
OPEN: list[Gateway] = []


@contextmanager
def dummy_environment() -> Iterator[None]:
    """Replace every AWS_ variable, so that no profile, role or endpoint of the user's applies."""
    own = _take_aws_variables()
    os.environ.update(DUMMY_ENVIRONMENT)
    try:
        yield
    finally:
        _take_aws_variables()
        os.environ.update(own)


def _take_aws_variables() -> dict[str, str]:
    return {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("AWS_")}


class _InProcess:
    """Stands in for a client's HTTP session, so the client never has a socket, even later."""

    def __init__(self, **settings: object) -> None:
        pass

    def send(self, request: Any) -> AWSResponse:
        if not OPEN:
            raise RuntimeError("This client belongs to a sandbox, and none is open")
        headers = {
            name.lower(): value.decode() if isinstance(value, bytes) else value
            for name, value in request.headers.items()
        }
        body = request.body.read() if hasattr(request.body, "read") else request.body or b""
        body = body.encode() if isinstance(body, str) else body
        response: Any = OPEN[-1].handle(Request(request.method, request.url, headers, body))
        if response is None:
            raise ReadTimeoutError(endpoint_url=request.url)
        raw = MockRawResponse(response.body)
        return AWSResponse(request.url, response.status, response.headers, raw)

    def close(self) -> None:
        pass


@contextmanager
def in_process(gateway: Gateway) -> Iterator[None]:
    """Clients created meanwhile talk to whichever sandbox was opened last."""
    create = partialmethod(_create_endpoint, http_session_cls=_InProcess)
    OPEN.append(gateway)
    try:
        with patch.object(EndpointCreator, "create_endpoint", create):
            yield
    finally:
        OPEN.remove(gateway)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    # One packet for headers and body: Go clients repeat a write whose reply they get only half of.
    wbufsize = -1
    server: "_Server"

    def _serve(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        length = int(headers.get("content-length", 0))
        body = self.rfile.read(length)
        gateway = self.server.gateway
        request = Request(self.command, self.path, headers, body)
        # A client that was killed may have sent only part of its request.
        response = None if gateway.closed or len(body) < length else gateway.handle(request)
        if response is None:
            self.close_connection = True
            return
        self.send_response_only(response.status)
        self._send_headers(response.headers)
        self.send_header("Content-Length", str(len(response.body)))
        self.end_headers()
        self.wfile.write(response.body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve  # noqa: N815

    def _send_headers(self, headers: Mapping[str, str]) -> None:
        for name, value in headers.items():
            if name.lower() != "content-length":
                self.send_header(name, value)

    def handle(self) -> None:
        # Clients get killed in mid-call; that is no fault of the server's.
        with suppress(ConnectionError):
            super().handle()


class _Server(ThreadingHTTPServer):
    request_queue_size = socket.SOMAXCONN
    gateway: Gateway


@contextmanager
def over_http(gateway: Gateway) -> Iterator[str]:
    """Serve on a free loopback port, and give the URL."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.gateway = gateway
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
