"""Plans that the real OpenTofu made of stack/, set against what its apply then did."""

import json

from tests.tfplan.plans import FIXTURES, expected_errors, replayed, report

MODULE = 'module.service["a.b[\\"c\\"]"]'


def test_the_findings_are_exactly_the_errors_of_the_real_apply(tool, net):
    found = report(tool, replayed(net, "plan.json"))

    assert expected_errors(found) == json.loads((FIXTURES / "errors.json").read_text())
    assert not tool.aws.writes
    assert not (tool.folder / "state.db").exists()


def test_each_finding_has_its_cause_and_the_resource_behind_it(tool, net):
    found = report(tool, replayed(net, "plan.json"))

    causes = {
        each["address"].replace("aws_security_group.", ""): (
            each["check"],
            *sorted(involved["address"] or "unmanaged" for involved in each["involved"]),
        )
        for each in found["findings"] + found["notes"]
    }
    default = "aws_default_security_group.default[0]"
    assert causes == {
        f"{MODULE}.renamed": ("updated-late", f"{MODULE}.aws_instance.renamed"),
        "dropped[0]": ("updated-late", "aws_network_interface.dropped"),
        "removed": ("updated-late", "aws_network_interface.removed"),
        "moved": ("updated-late", "aws_network_interface.moved"),
        "inline": ("updated-late", "aws_security_group.names_inline"),
        "ingress": ("updated-late", "aws_vpc_security_group_ingress_rule.ingress"),
        "egress": ("updated-late", "aws_vpc_security_group_egress_rule.egress"),
        "first[0]": ("destroyed-late", "aws_security_group.second[0]"),
        "outsider[0]": ("still-held", "unmanaged"),
        "imported": ("still-held", "unmanaged"),
        "deposed": ("still-held", "unmanaged"),
        "of_forgotten": ("still-held", "aws_network_interface.forgotten"),
        "in_default[0]": ("default-group-rule", default),
        "in_default_revokes[0]": ("revoked-on-delete", default),
        "dropped_last[0]": ("order-presumed", "aws_network_interface.dropped_last"),
        "revokes": (
            "revoked-before-update",
            "aws_security_group.names_revokes",
            "aws_vpc_security_group_egress_rule.revokes",
        ),
        "fixed_name": ("duplicate-name",),
        "aws_security_group_rule.keeps_cidr": ("duplicate-rule",),
        "aws_network_interface_sg_attachment.attach_first": ("eni-full", "unmanaged"),
        "aws_instance.ids_as_names": ("ids-as-names",),
    }


def test_the_text_gives_addresses_and_fixes_but_no_values(tool, net):
    plan = replayed(net, "plan.json")

    result = tool("check-plan", "-", input=plan)

    assert result.code == 3
    assert (
        f"hangs: {MODULE}.aws_security_group.renamed ({net.groups()['renamed-old']})" in result.out
    )
    assert "`name_prefix` instead of `name`, and `create_before_destroy = true`" in result.out
    assert "`vpc_security_group_ids`" in result.out
    for value in ("hunter2", "198.51.100", "renamed-old", "renamed-new", "fixed-name"):
        assert value in plan
        assert value not in result.text


def test_a_deposed_group_is_checked_apart_from_its_successor(tool, net):
    [finding] = report(tool, replayed(net, "deposed.json"))["findings"]

    assert finding["address"] == "aws_security_group.deposed (deposed)"
    assert finding["id"] == net.groups()["deposed-old"]
