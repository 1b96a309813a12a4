"""The checks that need only the plan."""

import io

import pytest

from sg_unblocker.tfplan.read import read_plan
from sg_unblocker.tfplan.replacements import bad_replacements
from tests.tfplan.plans import plan_of, resource

ID = "sg-0123456789abcdef0"


def effects(*arguments, **fields):
    plan = plan_of(resource(*arguments, **fields))
    return [each.effect for each in bad_replacements(read_plan(io.BytesIO(plan.encode())))]


@pytest.mark.parametrize(
    ("actions", "changed", "expected"),
    [
        ("create,delete", {}, ["fails"]),
        ("create,delete", {"name": "WEB"}, ["fails"]),
        ("create,forget", {}, ["fails"]),
        ("create,delete", {"name": "web-2"}, []),
        ("create,delete", {"name": None}, []),
        ("create,delete", {"vpc_id": "vpc-2"}, []),
        ("delete,create", {}, []),
    ],
)
def test_a_name_can_be_used_once_in_a_vpc(actions, changed, expected):
    before = {"id": ID, "name": "web", "vpc_id": "vpc-1"}

    assert effects("aws_security_group.web", actions, before, before | changed) == expected


@pytest.mark.parametrize(("cause", "expected"), [("description", ["fails"]), ("vpc_id", [])])
def test_an_unknown_vpc_is_a_new_one_only_if_it_forces_the_replacement(cause, expected):
    before = {"id": ID, "name": "web", "vpc_id": "vpc-1"}
    group = ("aws_security_group.web", "create,delete", before, {"name": "web"})

    assert effects(*group, unknown={"vpc_id": True}, replace_paths=[[cause]]) == expected


@pytest.mark.parametrize(
    ("changed", "unknown", "expected"),
    [
        ({"cidr_blocks": ["10.0.0.0/8", None]}, {"cidr_blocks": [False, True]}, ["fails"]),
        ({"cidr_blocks": [], "protocol": "6"}, {}, []),
        ({"protocol": "6"}, {}, ["fails"]),
        ({"cidr_blocks": None}, {"cidr_blocks": True}, ["note"]),
        ({"to_port": 444}, {}, []),
        ({"type": "egress"}, {}, []),
        ({"security_group_id": None}, {"security_group_id": True}, []),
    ],
)
def test_a_rule_is_a_duplicate_only_in_the_same_group_and_ports(changed, unknown, expected):
    before = {"security_group_id": ID, "type": "ingress", "cidr_blocks": ["10.0.0.0/8"]}
    before |= {"protocol": "tcp", "from_port": 443, "to_port": 443}
    rule = ("aws_security_group_rule.web", "create,delete", before, before | changed)

    assert effects(*rule, unknown=unknown) == expected


@pytest.mark.parametrize(
    ("groups", "paths", "reason", "expected"),
    [
        ([ID, None], ["security_groups"], "replace_because_cannot_update", ["replaces"]),
        (["web"], ["security_groups"], "replace_because_cannot_update", []),
        ([ID], ["security_groups", "ami"], "replace_because_cannot_update", []),
        ([ID], ["security_groups"], "replace_by_request", []),
    ],
)
def test_ids_as_names_matter_when_they_are_the_only_cause(groups, paths, reason, expected):
    instance = ("aws_instance.web", "delete,create", {"id": "i-1"}, {"security_groups": groups})

    assert effects(*instance, replace_paths=[[p] for p in paths], action_reason=reason) == expected
