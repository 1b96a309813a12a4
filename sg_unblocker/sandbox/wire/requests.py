"""From an HTTP request to an operation and its parameters, named as boto3 names them."""

import base64
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import parse_qs, parse_qsl, unquote, urlsplit

import botocore.session
from botocore.utils import parse_timestamp

from sg_unblocker.sandbox.calls import AwsError, Json

_SCOPE = re.compile(r"Credential=([^/]+)/\d+/([^/]+)/([^/]+)/aws4_request")
_CLASSIC_ELB_VERSION = b"Version=2012-06-01"
# Services that sign under another name than boto3's.
_SERVICES = {
    "airflow": "mwaa",
    "aoss": "opensearchserverless",
    "apigateway": "apigatewayv2",
    "bedrock-agentcore": "bedrock-agentcore-control",
    "cloudhsm": "cloudhsmv2",
    "elasticfilesystem": "efs",
    "elasticloadbalancing": "elbv2",
    "elasticmapreduce": "emr",
    "es": "opensearch",
    "monitoring": "cloudwatch",
    "states": "stepfunctions",
}


@dataclass(frozen=True)
class Request:
    method: str
    url: str
    headers: Mapping[str, str]
    """With names in lower case."""
    body: bytes


@dataclass(frozen=True)
class Decoded:
    access_key: str
    region: str
    operation: Any
    """botocore's OperationModel."""
    params: Json


@cache
def session() -> botocore.session.Session:
    """One for the process, because loading EC2's model takes a fifth of a second."""
    return botocore.session.Session()


@cache
def _model(service: str) -> Any:
    return session().get_service_model(service)


def decode(request: Request) -> Decoded:
    scope = _SCOPE.search(request.headers.get("authorization", ""))
    if not scope:
        raise AwsError("MissingAuthenticationToken", "The request is not signed", 403)
    access_key, region, signed_for = scope.groups()
    service = _SERVICES.get(signed_for, signed_for)
    if service == "elbv2" and _CLASSIC_ELB_VERSION in request.body:
        service = "elb"
    model = _model(service)
    if model.resolved_protocol in ("ec2", "query"):
        operation, params = _decode_query(model, request)
    elif model.resolved_protocol == "json":
        operation = model.operation_model(request.headers["x-amz-target"].rpartition(".")[2])
        params = _from_json(operation.input_shape, json.loads(request.body or "{}"))
    else:
        operation, params = _decode_rest(service, request)
    return Decoded(access_key, region, operation, params)


def _decode_query(model: Any, request: Request) -> tuple[Any, Json]:
    tree: Json = {}
    for name, value in parse_qsl(request.body.decode(), keep_blank_values=True):
        *path, leaf = name.split(".")
        node = tree
        for step in path:
            node = node.setdefault(step, {})
        node[leaf] = value
    operation = model.operation_model(tree["Action"])
    shape = operation.input_shape
    return operation, _from_query(shape, tree, model.resolved_protocol == "ec2") if shape else {}


def _from_query(shape: Any, node: Any, ec2: bool) -> Any:
    if shape.type_name == "structure":
        named = ((name, m, _query_name(m, name, ec2)) for name, m in shape.members.items())
        return {name: _from_query(m, node[key], ec2) for name, m, key in named if key in node}
    if shape.type_name == "list":
        return [_from_query(shape.member, item, ec2) for item in _numbered(node)]
    if shape.type_name == "map":
        key = _query_name(shape.key, "key", ec2)
        value = _query_name(shape.value, "value", ec2)
        return {e[key]: _from_query(shape.value, e[value], ec2) for e in _numbered(node)}
    return _scalar(shape, node)


def _query_name(shape: Any, default: str, ec2: bool) -> str:
    name: str = shape.serialization.get("name", default)
    return shape.serialization.get("queryName", name[0].upper() + name[1:]) if ec2 else name


def _numbered(node: Any) -> list[Any]:
    """The items of `Name.1` or `Name.member.1`. An empty list arrives as an empty string."""
    if not node:
        return []
    first = next(iter(node))
    return [node[n] for n in sorted(node, key=int)] if first.isdigit() else _numbered(node[first])


def _scalar(shape: Any, value: Any) -> Any:
    match shape.type_name:
        case "boolean":
            return value in (True, "true")
        case "integer" | "long":
            return int(value)
        case "float" | "double":
            return float(value)
        case "timestamp":
            return parse_timestamp(value)
        case "blob":
            return base64.b64decode(value)
    return value


def _from_json(shape: Any, value: Any) -> Any:
    if shape is None or value is None or getattr(shape, "is_document_type", False):
        return value
    if shape.type_name == "structure":
        named = ((n, m, m.serialization.get("name", n)) for n, m in shape.members.items())
        return {name: _from_json(m, value[key]) for name, m, key in named if key in value}
    if shape.type_name == "list":
        return [_from_json(shape.member, item) for item in value]
    if shape.type_name == "map":
        return {key: _from_json(shape.value, item) for key, item in value.items()}
    return _scalar(shape, value)


@cache
def _routes(service: str) -> list[tuple[re.Pattern[str], set[str], Any]]:
    """Method and path, required query keys, and operation; the most literal route first."""
    model = _model(service)
    routes = []
    for operation in map(model.operation_model, model.operation_names):
        path, _, query = operation.http["requestUri"].partition("?")
        # A label such as {broker-id} is no name for a regex group.
        path = re.sub(r"\{.*?\}", lambda label: label[0].replace("-", "__"), path)
        pattern = re.sub(r"\{(\w+)\+\}", r"(?P<\1>.+)", path.rstrip("/"))
        pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", pattern)
        keys = set(parse_qs(query, keep_blank_values=True))
        routes.append((re.compile(f"{operation.http['method']} {pattern}/?"), keys, operation))
    return sorted(routes, key=lambda route: (route[0].groups, -len(route[1])))


def _decode_rest(service: str, request: Request) -> tuple[Any, Json]:
    url = urlsplit(request.url)
    query = parse_qs(url.query, keep_blank_values=True)
    for pattern, keys, operation in _routes(service):
        if (found := pattern.fullmatch(f"{request.method} {url.path}")) and keys <= query.keys():
            path = {k.replace("__", "-"): [unquote(v)] for k, v in found.groupdict().items()}
            return operation, _from_rest(operation, {"uri": path, "querystring": query}, request)
    raise AwsError("UnknownOperationException", f"No {service} call matches {url.path}", 404)


def _from_rest(operation: Any, places: dict[str, dict[str, list[str]]], request: Request) -> Json:
    shape = operation.input_shape
    if shape is None:
        return {}
    params: Json = {}
    if "payload" not in shape.serialization and operation.metadata["protocol"] == "rest-json":
        params = _from_json(shape, json.loads(request.body or "{}"))
    for name, member in shape.members.items():
        place = places.get(member.serialization.get("location"), {})
        if values := place.get(member.serialization.get("name", name)):
            params[name] = _from_json(member, values if member.type_name == "list" else values[0])
    return params
