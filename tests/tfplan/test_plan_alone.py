"""The checks that need only the plan."""

import pytest

from tests.tfplan.plans import checks, group_change, plan_of, report, resource

ID = "sg-0123456789abcdef0"


@pytest.fixture
def effects(tool):
    """The sandbox lacks the groups that these plans delete, which is beside the point here."""

    def of_one(*arguments, **fields):
        found = report(tool, plan_of(resource(*arguments, **fields)))
        every = found["findings"] + found["notes"]
        return [each["effect"] for each in every if each["check"] != "unchecked"]

    return of_one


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
def test_a_name_can_be_used_once_in_a_vpc(effects, actions, changed, expected):
    before = {"id": ID, "name": "web", "vpc_id": "vpc-1"}

    assert effects("aws_security_group.web", actions, before, before | changed) == expected


@pytest.mark.parametrize(("cause", "expected"), [("description", ["fails"]), ("vpc_id", [])])
def test_an_unknown_vpc_is_a_new_one_only_if_it_forces_the_replacement(effects, cause, expected):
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
def test_a_rule_is_a_duplicate_only_in_the_same_group_and_ports(
    effects, changed, unknown, expected
):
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
def test_ids_as_names_matter_when_they_are_the_only_cause(effects, groups, paths, reason, expected):
    instance = ("aws_instance.web", "delete,create", {"id": "i-1"}, {"security_groups": groups})

    assert effects(*instance, replace_paths=[[p] for p in paths], action_reason=reason) == expected


def new_group(address="aws_security_group.new", **after):
    return resource(address, "create", None, {"name": "Web"} | after)


@pytest.mark.parametrize("actions", ["delete", "delete,create", "no-op", "forget"])
def test_a_name_at_another_address_is_taken_and_should_be_moved(tool, net, actions):
    net.instance(web := net.group("web"))
    old = group_change(net, web, actions, vpc_id=net.vpc_id)

    [finding] = report(tool, plan_of(old, new_group(vpc_id=net.vpc_id)))["findings"]

    assert (finding["check"], finding["address"]) == ("duplicate-name", "aws_security_group.new")
    assert "`moved` block from aws_security_group.web to aws_security_group.new" in finding["fix"]
    assert not tool.aws.calls


def test_a_name_is_free_in_another_vpc_and_may_be_in_a_new_one(tool, net):
    old = group_change(net, net.group("web"), vpc_id=net.vpc_id)
    vpc = resource("aws_vpc.new", "create", None, {})

    assert checks(tool, old, new_group(vpc_id="vpc-2")) == []
    assert checks(tool, old, new_group(), vpc) == []
    assert checks(tool, old, new_group(region="eu-west-1")) == []
    # With no `vpc_id` at all, both are in the default VPC.
    assert checks(tool, old, new_group()) == ["duplicate-name"]


def test_two_new_groups_cannot_share_a_name(tool):
    first, second = (new_group(f"aws_security_group.{n}", vpc_id="vpc-1") for n in "ab")

    [finding] = report(tool, plan_of(first, second))["findings"]

    assert "moved" not in finding["fix"]


def test_a_name_outside_the_state_is_found_if_aws_is_read_anyway(tool, net):
    net.group("web")
    other = group_change(net, net.group("other"), name="other")

    [finding] = report(tool, plan_of(other, new_group(vpc_id=net.vpc_id)))["findings"]

    assert "`import`" in finding["fix"]


@pytest.mark.parametrize(
    ("type_", "key"),
    [
        ("aws_instance", "vpc_security_group_ids"),
        ("aws_network_interface", "security_groups"),
        ("aws_vpc_endpoint", "security_group_ids"),
    ],
)
def test_an_update_may_not_empty_a_list_of_groups(effects, type_, key):
    address, before = f"{type_}.web", {key: [ID]}

    assert effects(address, "update", before, {key: []}) == ["fails"]
    assert effects(address, "update", before, {}, unknown={key: True}) == []
    assert effects(address, "update", {key: []}, {key: []}) == []
    assert effects(address, "delete,create", before, {key: []}) == []
