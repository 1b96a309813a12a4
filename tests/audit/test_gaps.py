"""What could not be read is never shown as clean."""

import pytest

from sg_unblocker.sandbox import ACCOUNT, REGION

CLOSED = "222222222222"


def verdicts(result):
    return {group["name"]: group["verdict"] for group in result.json["groups"]}


@pytest.mark.parametrize("format", ["table", "json", "csv", "html"])
def test_every_format_lists_the_gaps_whatever_the_filters(aws, net, tool, format):
    tool.policy(targets={"accounts": [ACCOUNT, CLOSED], "regions": [REGION, "eu-west-1"]})
    net.group("web")
    aws.deny_role(CLOSED)
    aws.deny_region("eu-west-1")
    aws.deny("glue:*")

    result = tool("audit", "--format", format, "--verdict", "unused", "--vpc", net.vpc_id)

    assert result.code == 1
    for gap in (CLOSED, "sts:AssumeRole", "eu-west-1", "ec2:DescribeSecurityGroups", "glue:Get"):
        assert gap in result.out
    assert "incomplete" in result.err


def test_an_account_whose_regions_cannot_be_listed_is_a_gap(aws, tool):
    tool.policy(targets={"accounts": [CLOSED], "regions": "all"})
    aws.deny_role(CLOSED)

    result = tool("audit", "--format", "json")

    (gap,) = result.json["unreadable"]
    assert (result.code, gap["account"], gap["region"]) == (1, CLOSED, None)


@pytest.mark.parametrize("denied", ["glue:*", "DescribeSecurityGroupVpcAssociations"])
def test_after_a_failed_scan_only_what_was_found_is_certain(aws, net, tool, denied):
    net.allow(net.group("spare"), net.group("named"))
    net.instance(net.group("web"))
    aws.deny(denied)

    result = tool("audit", "--format", "json")

    expected = {"spare": "unknown", "named": "unknown", "web": "live", "default": "default"}
    assert verdicts(result) == expected
    assert {group["delete"] for group in result.json["groups"]} == {"refused"}


def test_a_holder_that_cannot_be_read_leaves_only_its_own_groups_in_doubt(aws, net, tool):
    net.endpoint(net.group("ssm"))
    net.group("spare")
    aws.deny("DescribeVpcEndpoints")

    result = tool("audit", "--format", "json")

    assert result.code == 1
    assert verdicts(result) == {"ssm": "unknown", "spare": "unused", "default": "default"}


def test_without_its_enis_a_region_has_no_verdicts(aws, net, tool):
    net.group("web")
    aws.deny("DescribeNetworkInterfaces")

    result = tool("audit", "--format", "json")

    assert (result.code, result.json["complete"], result.json["groups"]) == (1, False, [])


def test_without_cloudtrail_only_the_stalls_are_unknown(aws, net, tool):
    net.group("spare")
    aws.deny("cloudtrail:*")

    result = tool("audit", "--format", "json", "--verdict", "unused")

    assert result.code == 1
    assert [gap["source"] for gap in result.json["unreadable"]] == ["cloudtrail"]
    assert [group["stalled"] for group in result.json["groups"]] == [None]


def test_several_accounts_and_regions_all_count(aws, net, tool):
    accounts, regions = ["222222222222", "333333333333"], ["eu-west-1", "us-east-2"]
    places = [(account, region) for account in accounts for region in regions]
    for account, region in places:
        aws.network(account, region)
    options = [f"--account={it}" for it in accounts] + [f"--region={it}" for it in regions]

    groups = tool("audit", "--format", "json", *options).json["groups"]

    assert [(group["account"], group["region"]) for group in groups] == places
