"""Hands to moto the calls that the sandbox does not answer itself."""

import json
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from botocore.awsrequest import AWSPreparedRequest
from botocore.compat import HTTPHeaders
from botocore.parsers import create_parser
from moto.backends import get_backend
from moto.core.base_backend import BackendDict
from moto.core.botocore_stubber import BotocoreStubber
from moto.core.model_instances import reset_model_data

from sg_unblocker.sandbox.calls import AwsError, Call
from sg_unblocker.sandbox.wire.requests import Request
from sg_unblocker.sandbox.wire.responses import Response


def reset() -> None:
    BackendDict.reset()
    reset_model_data()


def unsupported(call: Call) -> AwsError:
    message = f"The sandbox does not implement {call.service}:{call.action}"
    return AwsError("UnsupportedOperation", message)


def answer(request: Request, operation: Any, call: Call) -> tuple[Response, str | None]:
    """moto's response, and its error code if it is a refusal."""
    model = operation.service_model
    # moto picks the service and the region by host name.
    host = f"{model.endpoint_prefix}.{call.region}.amazonaws.com"
    url = urlsplit(request.url)._replace(scheme="https", netloc=host).geturl()
    headers = HTTPHeaders()
    own = {"host": host, "x-moto-account-id": call.account}
    for name, value in {**request.headers, **own}.items():
        if name != "content-length":
            headers[name] = value
    prepared = AWSPreparedRequest(request.method, url, headers, request.body, False)
    try:
        reply = BotocoreStubber().process_request(prepared)
    except NotImplementedError:
        reply = None
    if reply is None or reply[2] == "Not yet implemented":
        raise unsupported(call)
    status, reply_headers, body = reply
    response = Response(
        int(status),
        {name: str(value) for name, value in dict(reply_headers).items()},
        body.encode() if isinstance(body, str) else body,
    )
    return response, _error_code(model.resolved_protocol, response)


def _error_code(protocol: str, response: Response) -> str | None:
    if response.status < 300:
        return None
    raw = {"status_code": response.status, "headers": response.headers, "body": response.body}
    parser: Any = create_parser(protocol)
    return str(parser.parse(raw, None)["Error"]["Code"])


def without_waiting(request: Request) -> Request:
    """An SQS receive as a short poll: moto would hold the lock while it waited."""
    body = json.loads(request.body) | {"WaitTimeSeconds": 0}
    return replace(request, body=json.dumps(body).encode())


def send_message(queue_url: str, body: str) -> None:
    url = urlsplit(queue_url)
    region = url.netloc.split(".")[1]
    account, name = url.path.strip("/").split("/")
    get_backend("sqs")[account][region].send_message(name, body)
