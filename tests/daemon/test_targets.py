"""Many accounts and regions: which are worked in, and with whose credentials."""

import re

import pytest

from sg_unblocker.aws.errors import AwsError
from sg_unblocker.aws.session import Aws
from sg_unblocker.config.schema import Targets
from sg_unblocker.engine.targets import find_targets
from sg_unblocker.sandbox import ACCOUNT, REGION, calls, identity
from tests.support import DELETE

PROD, BROKEN = "111111111111", "222222222222"


class Organization:
    """The caller, and one account in each of `workloads`, `workloads/prod` and `labs`."""

    def __init__(self, aws):
        self.api = aws.client("organizations")
        self.api.create_organization(FeatureSet="ALL")
        self.root = self.api.list_roots()["Roots"][0]["Id"]
        self.ids = {"caller": ACCOUNT}
        self._add("workloads", self.root)
        self._add("prod", self.ids["ou:workloads"])
        self._add("labs", self.root)

    def _add(self, name, parent):
        unit = self.api.create_organizational_unit(ParentId=parent, Name=name)["OrganizationalUnit"]
        made = self.api.create_account(AccountName=name, Email=f"{name}@example.com")
        account = made["CreateAccountStatus"]["AccountId"]
        self.api.move_account(
            AccountId=account, SourceParentId=self.root, DestinationParentId=unit["Id"]
        )
        self.ids |= {name: account, f"ou:{name}": unit["Id"]}

    def named(self, words):
        return [self.ids.get(word, word) for word in words.split()]

    def estate(self, **targets):
        return find_targets(Aws(), Targets(**{k: self.named(v) for k, v in targets.items()}))


@pytest.fixture
def org(aws):
    return Organization(aws)


@pytest.mark.parametrize(
    ("targets", "swept", "enforced"),
    [
        ({}, "caller", "caller"),
        ({"accounts": "ou:workloads labs", "enforce": "labs"}, "workloads prod labs", "labs"),
        ({"accounts": "organization", "exclude": "ou:workloads caller"}, "labs", "labs"),
        ({"accounts": "prod labs", "enforce": "ou:workloads"}, "prod labs", "prod"),
    ],
)
def test_units_count_with_all_that_is_nested_in_them(org, targets, swept, enforced):
    estate = org.estate(**targets)

    assert {target.account for target in estate.targets} == set(org.named(swept))
    assert estate.enforced == set(org.named(enforced))


def test_an_exclusion_that_cannot_be_read_widens_nothing(aws, org):
    aws.deny("ListOrganizationalUnitsForParent")

    with pytest.raises(AwsError, match="organizations:ListOrganizationalUnitsForParent"):
        org.estate(accounts="organization", exclude="ou:workloads")


def test_a_suspended_account_is_reported_and_not_called(aws, org, tool):
    tool.policy(targets={"accounts": "organization"})
    org.api.close_account(AccountId=org.ids["labs"])
    net = aws.network(org.ids["prod"])
    group = net.group("web", DELETE)

    (report,) = tool.sweep().events("target-failed")

    assert report["target"] == org.ids["labs"]
    assert not any(org.ids["labs"] in call.get("RoleArn", "") for call in aws.calls)
    assert not net.exists(group)


def test_all_regions_are_those_that_each_account_has_enabled(aws, tool):
    tool.policy(targets={"accounts": [ACCOUNT, BROKEN], "regions": "all"})
    aws.deny_role(BROKEN)
    enabled = {each["RegionName"] for each in aws.client("ec2").describe_regions()["Regions"]}

    result = tool.sweep()

    assert [event["target"] for event in result.events("target-failed")] == [BROKEN]
    assert {c.region for c in aws.calls if c.action == "DescribeSecurityGroups"} == enabled


def test_three_accounts_in_two_regions_each_get_their_own_outcome(aws, tool):
    regions, sandbox = [REGION, "eu-west-1"], "333333333333"
    accounts = [sandbox, PROD, BROKEN]
    tool.policy(targets={"accounts": accounts, "regions": regions, "enforce": [sandbox, BROKEN]})
    aws.deny_role(BROKEN)
    groups = {}
    for net in (aws.network(account, region) for account in accounts for region in regions):
        groups[net] = net.group("web", DELETE)
        net.instance([groups[net]])

    result = tool.sweep()

    assert result.code == 1
    assert all(net.exists(group) == (net.account != sandbox) for net, group in groups.items())
    assert sorted((job["account"], job["region"], job["state"]) for job in tool.jobs()) == [
        (account, region, state)
        for account, state in ((PROD, "dry-run"), (sandbox, "deleted"))
        for region in sorted(regions)
    ]
    assert {call.account for call in aws.writes} == {sandbox}
    failures = {event["target"]: event["error"] for event in result.events("target-failed")}
    assert failures.keys() == {f"{BROKEN}/{region}" for region in regions}
    assert all("sts:AssumeRole" in error for error in failures.values())


def test_a_denied_region_stops_no_other(aws, net, tool):
    tool.policy(targets={"regions": ["eu-west-1", REGION]})
    aws.deny_region("eu-west-1")
    group = net.group("web", DELETE)

    assert tool.sweep().code == 1
    assert not net.exists(group)


def test_the_role_and_the_external_id_come_from_the_policy(aws, tool):
    tool.policy(targets={"accounts": PROD, "role_name": "ops/cleaner", "external_id": "s3cr3t"})
    aws.identities.external_ids[PROD] = "s3cr3t"
    aws.network(PROD).group("web", DELETE)

    result = tool.sweep()

    assert result.code == 0
    assert {call.caller.role_arn for call in aws.writes} == {
        f"arn:aws:iam::{PROD}:role/ops/cleaner"
    }
    assert "s3cr3t" not in result.text


def test_roles_are_assumed_in_the_callers_partition(aws, tool, monkeypatch):
    arn = calls.Caller.arn.fget
    in_gov = property(lambda caller: arn(caller).replace(":aws:", ":aws-us-gov:"))
    monkeypatch.setattr(calls.Caller, "arn", in_gov)
    monkeypatch.setattr(identity, "_ROLE_ARN", re.compile(r"arn:aws-us-gov:iam::(\d+):role/(.+)"))
    monkeypatch.setenv("AWS_REGION", "us-gov-west-1")
    tool.policy(targets={"accounts": PROD})
    net = aws.network(PROD, "us-gov-west-1")
    group = net.group("web", DELETE)

    assert tool.sweep().code == 0
    assert not net.exists(group)


def test_the_command_line_narrows_the_targets_and_never_enforces_more(aws, tool):
    tool.policy(targets={"accounts": [ACCOUNT, PROD], "regions": "all", "enforce": ACCOUNT})
    aws.network(PROD, "eu-west-1").group("web", DELETE)

    assert tool.sweep("--account", PROD, "--region", "eu-west-1").events("dry-run")
    assert {(c.account, c.region) for c in aws.calls if c.service == "ec2"} == {(PROD, "eu-west-1")}
    assert not aws.writes


def test_targets_that_leave_no_account_are_an_error(tool):
    tool.policy(targets={"exclude": ACCOUNT})

    result = tool.sweep()

    assert result.code == 2
    assert "no account is left" in result.err
