"""From a reply as boto3 shows it, or a refusal, to an HTTP response.

A key that the service model lacks raises KeyError, so a handler cannot invent a field.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from html import escape
from typing import Any

from sg_unblocker.sandbox.calls import AwsError, Json

_REQUEST_ID = "5a4db0c5-0000-4000-8000-000000000000"


@dataclass(frozen=True)
class Response:
    status: int
    headers: dict[str, str]
    body: bytes


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def encode(operation: Any, reply: Json) -> Response:
    protocol = operation.service_model.resolved_protocol
    shape, name = operation.output_shape, operation.name
    if protocol not in ("ec2", "query"):
        status = operation.http.get("responseCode", 200)
        return _json(status, _to_json(shape, reply) if shape else {})
    body = _xml_writer(shape)(reply) if shape else ""
    if protocol == "ec2":
        body = f"<requestId>{_REQUEST_ID}</requestId>{body}"
    else:
        body = f"<{name}Result>{body}</{name}Result>"
    return _xml(200, f"<{name}Response>{body}</{name}Response>")


def encode_error(protocol: str, error: AwsError) -> Response:
    if protocol not in ("ec2", "query"):
        response = _json(error.status, {"__type": error.code, "message": error.message})
        response.headers["x-amzn-ErrorType"] = error.code
        return response
    body = f"<Error><Code>{error.code}</Code><Message>{escape(error.message)}</Message></Error>"
    if protocol == "ec2":
        body = f"<Response><Errors>{body}</Errors><RequestID>{_REQUEST_ID}</RequestID></Response>"
    else:
        body = f"<ErrorResponse>{body}<RequestId>{_REQUEST_ID}</RequestId></ErrorResponse>"
    return _xml(error.status, body)


def _xml(status: int, body: str) -> Response:
    headers = {"Content-Type": "text/xml;charset=UTF-8", "x-amzn-RequestId": _REQUEST_ID}
    return Response(status, headers, body.encode())


def _json(status: int, body: Json) -> Response:
    headers = {"Content-Type": "application/json", "x-amzn-RequestId": _REQUEST_ID}
    return Response(status, headers, b"" if status == 204 else json.dumps(body).encode())


def _to_json(shape: Any, value: Any) -> Any:
    if shape.type_name == "structure" and not shape.is_document_type:
        present = ((shape.members[k], k, v) for k, v in value.items() if v is not None)
        return {m.serialization.get("name", k): _to_json(m, v) for m, k, v in present}
    if shape.type_name == "list":
        return [_to_json(shape.member, item) for item in value]
    if shape.type_name == "map":
        return {key: _to_json(shape.value, item) for key, item in value.items()}
    return value


@cache
def _xml_writer(shape: Any) -> Callable[[Any], str]:
    """Built once for each shape, since one page can hold a thousand ENIs."""
    match shape.type_name:
        case "structure":
            member = cache(lambda name: _element_writer(shape.members[name], name))
            return lambda value: "".join([member(k)(v) for k, v in value.items() if v is not None])
        case "list":
            item = _element_writer(shape.member, "member")
            return lambda value: "".join(map(item, value))
        case "boolean":
            return lambda value: "true" if value else "false"
        case "timestamp":
            return iso_time
        case "string":
            return lambda value: escape(value, quote=False)
    return str


def _element_writer(shape: Any, default_tag: str) -> Callable[[Any], str]:
    tag = shape.serialization.get("name", default_tag)
    write = _xml_writer(shape)
    return lambda value: f"<{tag}>{write(value)}</{tag}>"
