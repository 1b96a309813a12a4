"""Our tables, checked against botocore's models of the services."""

import re

import jmespath
import pytest

from sg_unblocker.holders.latent import SOURCES, clients_for
from sg_unblocker.holders.named import LISTINGS
from sg_unblocker.holders.services import agentcore
from sg_unblocker.report.not_searched import SERVICES
from sg_unblocker.sandbox.wire.requests import session

PATHS = [*(path for source in SOURCES for path in source.paths), *agentcore.PATHS]
TOKENS = {"NextToken", "nextToken", "Marker", "NextMarker"}


def operation(service, name):
    return session().get_service_model(service).operation_model(name)


def item(shape):
    return item(shape.member) if shape is not None and shape.type_name == "list" else shape


def reached(node, shape):
    """The shapes that a parsed JMESPath leads to. A field that the model lacks raises KeyError."""
    kind, children, shape = node["type"], node["children"], item(shape)
    if kind == "field":
        return [shape.members[node["value"]]]
    if kind in ("identity", "current"):
        return [shape]
    if kind == "literal":
        return []
    if kind == "filter_projection":
        for each in reached(children[0], shape):
            reached(children[2], each)
            assert_known_values(children[2], item(each))
    if kind in ("subexpression", "projection", "filter_projection"):
        shapes = [shape]
        for child in children[:2] if kind == "filter_projection" else children:
            shapes = [found for each in shapes for found in reached(child, each)]
        return shapes
    return [found for child in children for found in reached(child, shape)]


def assert_known_values(condition, shape):
    """A status that the model does not have would never match."""
    if condition["type"] in ("and_expression", "or_expression"):
        for child in condition["children"]:
            assert_known_values(child, shape)
    elif known := {value for each in reached(condition, shape) for value in enum(each)}:
        assert set(literals(condition)) <= known


def enum(shape):
    return getattr(shape, "enum", ())


def literals(node):
    if node["type"] == "literal":
        yield node["value"]
    for child in node["children"]:
        yield from literals(child)


def at(path, shape):
    return [item(each) for each in reached(jmespath.compile(path).parsed, shape)]


def items_of(service, read, sent=()):
    model = operation(service, read.operation)
    assert set(model.input_shape.required_members) <= set(sent) <= set(model.input_shape.members)
    tokens = TOKENS & set(model.output_shape.members)
    if read.pages is True:
        assert session().get_paginator_model(service).get_paginator(read.operation)
    elif read.pages:
        assert read.pages in tokens & set(model.input_shape.members)
    else:
        assert not tokens
    (shape,) = at(read.items, model.output_shape)
    return shape


@pytest.mark.parametrize("path", PATHS, ids=lambda it: f"{it.service}:{it.reads[-1].operation}")
def test_a_rows_calls_and_paths_are_in_the_model(path):
    shape, sent = None, []
    for read in path.reads:
        for source in read.params.values():
            assert [each.type_name for each in at(source, shape)] == ["string"]
        sent += read.params
        shape = items_of(path.service, read, sent)
    for text in filter(None, (path.id, path.groups, path.name)):
        assert {each.type_name for each in at(text, shape)} == {"string"}


@pytest.mark.parametrize(("service", "read"), LISTINGS.values(), ids=LISTINGS)
def test_a_listing_of_owners_is_in_the_model(service, read):
    assert items_of(service, read).type_name == "string"


def test_a_misspelt_field_or_status_would_be_noticed():
    output = operation("emr-serverless", "ListApplications").output_shape
    with pytest.raises(KeyError):
        at("applications[?State == 'STOPPED']", output)
    with pytest.raises(AssertionError):
        at("applications[?state == 'DELETED']", output)


def test_the_clients_that_are_made_early_are_those_that_are_asked():
    assert {path.service for source in SOURCES for path in source.paths} <= {*clients_for(SOURCES)}
    assert {*clients_for(SOURCES)} <= {*session().get_available_services()}


def test_what_is_called_not_searched_is_a_service_that_no_source_asks():
    assert SERVICES.keys() <= {*session().get_available_services()} - {*clients_for(SOURCES)}


def interface_types():
    """The enum lags behind the filter's documentation, and both behind what has been seen."""
    text = (
        operation("ec2", "DescribeNetworkInterfaces").input_shape.members["Filters"].documentation
    )
    documented = re.search(r"interface-type</code>.*?\((.*?)\)", text)[1]
    listed = session().get_service_model("ec2").shape_for("NetworkInterfaceType").enum
    return sorted({*listed, *re.findall(r"<code>(.*?)</code>", documented), "agentic_ai"})


# For the types without groups: the call that makes one, and what its model says of groups.
WITHOUT_GROUPS = {
    "natGateway": ("ec2", "CreateNatGateway", None),
    "nat_gateway": ("ec2", "CreateNatGateway", None),
    "transit_gateway": ("ec2", "CreateTransitGatewayVpcAttachment", None),
    "gateway_load_balancer": (
        "elbv2",
        "CreateLoadBalancer",
        "[Application Load Balancers and Network Load Balancers]",
    ),
    "gateway_load_balancer_endpoint": (
        "ec2",
        "CreateVpcEndpoint",
        "(Interface, Resource, ServiceNetwork, and Tunnel endpoints only)",
    ),
}


def test_every_interface_type_is_named_without_a_description_or_has_no_groups(net, look):
    kinds = {}
    for type_ in interface_types():
        if type_ in WITHOUT_GROUPS:
            service, name, only_for = WITHOUT_GROUPS[type_]
            members = operation(service, name).input_shape.members
            texts = [
                shape.documentation for key, shape in members.items() if "SecurityGroup" in key
            ]
            assert [only_for in text for text in texts] == [True] * bool(only_for)
            continue
        group = net.group(f"for-{type_}")
        if type_ in ("interface", "efa", "efa-only"):
            net.eni(group, type=type_, instance=net.instance(net.default_group))
        else:
            net.eni(group, "unknown", type=type_)
        kinds[type_] = look.holder(group).kind

    assert len(kinds) >= 17
    assert [type_ for type_, kind in kinds.items() if kind == "unknown-eni"] == []
