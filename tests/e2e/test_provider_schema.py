"""`check-plan` looks for resources and attributes that the real AWS provider has."""

import json

import pytest

from sg_unblocker.tfplan.change import DEFAULT_GROUP, GROUP, READ_ONLY
from sg_unblocker.tfplan.group_lists import NEVER_EMPTY
from sg_unblocker.tfplan.owners import (
    ACCOUNTED_FOR,
    ATTACHMENTS,
    BY_GROUP,
    BY_ID,
    BY_TAG,
    CANARY,
    MAKES,
    VPC_ASSOCIATION,
)
from sg_unblocker.tfplan.rules import EXCLUSIVE_RULES, RULE_ID_LISTS, RULE_TYPES
from tests.e2e.opentofu import Tofu

pytestmark = pytest.mark.e2e


def names_groups(block):
    """Whether a change could show groups: they are found by name, also in lists of blocks."""
    nested = block.get("block_types", {}).values()
    return any("security_group" in name for name in block.get("attributes", {})) or any(
        names_groups(each["block"]) for each in nested if each["nesting_mode"] in ("list", "set")
    )


def test_every_type_and_attribute_is_in_the_providers_schema(live):
    tofu = Tofu(live.aws, live.folder / "stack")
    tofu.init()
    (provider,) = json.loads(tofu("providers", "schema", "-json"))["provider_schemas"].values()
    blocks = {type_: schema["block"] for type_, schema in provider["resource_schemas"].items()}

    def attribute(type_, name):
        return blocks[type_]["attributes"].get(name, {})

    by_id = [pair for types in BY_ID.values() for pair in types.items()]
    strings = [
        *by_id,
        *BY_TAG.values(),
        *ATTACHMENTS.items(),
        *((type_, "security_group_id") for type_ in (*ATTACHMENTS, *RULE_TYPES, VPC_ASSOCIATION)),
        *((type_, names.protocol) for type_, names in RULE_TYPES.items()),
        (VPC_ASSOCIATION, "vpc_id"),
        ("aws_instance", "primary_network_interface_id"),
    ]
    assert [pair for pair in strings if attribute(*pair).get("type") != "string"] == []

    others = [
        *((type_, peer) for type_, names in RULE_TYPES.items() for peer in names.peers),
        *((type_, rules) for type_ in (GROUP, DEFAULT_GROUP) for rules in ("ingress", "egress")),
        *((GROUP, name) for name in ("name_prefix", "owner_id", "revoke_rules_on_delete")),
        *((EXCLUSIVE_RULES, name) for name in (*RULE_ID_LISTS, "security_group_id")),
        *NEVER_EMPTY.items(),
        (CANARY, "delete_lambda"),
        ("aws_vpc_endpoint_security_group_association", "replace_default_association"),
    ]
    assert [pair for pair in others if not attribute(*pair)] == []

    holders = {type_ for type_, _ in by_id}.union(*BY_GROUP.values())
    # A mapping's groups are inside URIs, so only its destruction counts as letting go.
    silent = {type_ for type_ in holders if not names_groups(blocks[type_])}
    assert silent == {"aws_lambda_event_source_mapping"}

    assert blocks.keys() >= ACCOUNTED_FOR
    assert [type_ for type_ in MAKES if not names_groups(blocks[type_])] == []

    for pair in READ_ONLY.items():
        assert attribute(*pair)["computed"]
        assert not attribute(*pair).get("optional")
