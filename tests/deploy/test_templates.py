import json
import re
import runpy
from fnmatch import fnmatchcase

import pytest
from moto.events.models import EventPattern

from sg_unblocker.model import tags
from sg_unblocker.triggers.events import IN_USE_CODES, from_envelope
from tests.deploy.iam import holds
from tests.deploy.templates import DEPLOY, forwarded_pattern, grants, stackset

GROUP = "sg-0123456789abcdef0"


def event(source="aws.ec2", **changes):
    """The shape in which EventBridge delivers a CloudTrail record."""
    record = {
        "eventVersion": "1.10",
        "userIdentity": {
            "type": "AssumedRole",
            "arn": "arn:aws:sts::111122223333:assumed-role/ci/run-7",
            "sessionContext": {"sessionIssuer": {"arn": "arn:aws:iam::111122223333:role/ci"}},
        },
        "eventTime": "2026-01-05T10:00:00Z",
        "eventSource": "ec2.amazonaws.com",
        "eventName": "DeleteSecurityGroup",
        "awsRegion": "us-west-2",
        "userAgent": "APN/1.0 HashiCorp/1.0 Terraform/1.9.8 terraform-provider-aws/6.46.0",
        "errorCode": "Client.DependencyViolation",
        "errorMessage": f"resource {GROUP} has a dependent object",
        "requestParameters": {"groupId": GROUP},
        "responseElements": None,
        "eventID": "5c0e2a51-6f0b-4c53-9d0e-3f4f1c2b7a10",
        "eventType": "AwsApiCall",
        "recipientAccountId": "111122223333",
    } | changes
    return {
        "version": "0",
        "id": "0b7e6f3c-2a41-4d8e-b1a5-9c6d0e4f8a22",
        "detail-type": "AWS API Call via CloudTrail",
        "source": source,
        "account": "111122223333",
        "time": "2026-01-05T10:00:00Z",
        "region": "us-west-2",
        "resources": [],
        "detail": {key: value for key, value in record.items() if value != ""},
    }


def forwarded(envelope):
    return EventPattern.load(json.dumps(forwarded_pattern())).matches_event(envelope)


@pytest.mark.parametrize("code", IN_USE_CODES)
def test_a_delete_that_failed_as_in_use_is_forwarded_and_understood(code):
    assert forwarded(event(errorCode=code))
    assert from_envelope(json.dumps(event(errorCode=code))).subject_id == GROUP


@pytest.mark.parametrize("kind", ["subnet", "vpc"])
def test_so_is_that_of_a_subnet_or_a_vpc(kind):
    id = f"{kind}-0123abcd"
    failed = event(eventName=f"Delete{kind.title()}", requestParameters={f"{kind}Id": id})

    assert forwarded(failed)
    assert from_envelope(json.dumps(failed)).subject_id == id


def test_only_people_get_to_delete_endpoints(tool):
    assert "DeleteVpcEndpoints" not in tool("iam-policy").out
    assert "DeleteVpcEndpoints" not in tool("iam-policy", "--commands", "--read-only").out
    assert "DeleteVpcEndpoints" in tool("iam-policy", "--commands").out


@pytest.mark.parametrize(
    "changes",
    [
        {"errorCode": "", "errorMessage": ""},
        {"errorCode": "Client.UnauthorizedOperation"},
        {"errorCode": "Client.DryRunOperation"},
        {"eventName": "DeleteRouteTable"},
        {"source": "my.ec2"},
    ],
)
def test_successes_denials_dry_runs_other_calls_and_custom_events_are_not_forwarded(changes):
    assert not forwarded(event(**changes))


def test_the_iam_in_deploy_is_what_iam_policy_prints_today():
    for path, text in runpy.run_path(str(DEPLOY / "generate_iam.py"))["files"]().items():
        assert path.read_text() == text, "run `python deploy/generate_iam.py`"


def test_each_step_of_the_member_roles_access_equals_iam_policy(tool):
    template = stackset()
    read, write, more = template["Resources"]["Role"]["Properties"]["Policies"]
    assert template["Parameters"]["Access"]["Default"] == "read-only"
    assert (write["Fn::If"][0], more["Fn::If"][0]) == ("Writes", "AllHolders")
    steps = [
        grants(policy["PolicyDocument"]["Statement"])
        for policy in (read, write["Fn::If"][1], more["Fn::If"][1])
    ]

    def printed(*flags):
        return grants(tool("iam-policy", "--role", "member", *flags).json["Statement"])

    tool.policy(targets={"regions": "all"})
    assert steps[0] == printed("--read-only")
    assert steps[0] | steps[1] == printed()
    tool.policy(daemon={"holders": "all"})
    assert steps[0] | steps[1] | steps[2] == printed()


def test_every_role_in_the_stackset_takes_the_boundary_from_its_own_account():
    template = stackset()
    arn = "arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundaryName}"
    roles = [each for each in template["Resources"].values() if each["Type"] == "AWS::IAM::Role"]

    assert len(roles) == 2
    for role in roles:
        assert role["Properties"]["PermissionsBoundary"] == {
            "!If": ["HasBoundary", {"!Sub": arn}, {"!Ref": "AWS::NoValue"}]
        }
    assert template["Parameters"]["PermissionsBoundaryName"]["Default"] == ""
    assert template["Conditions"]["HasBoundary"] == {
        "!Not": [{"!Equals": [{"!Ref": "PermissionsBoundaryName"}, ""]}]
    }


@pytest.mark.parametrize(
    ("name", "allowed"),
    [
        ("", True),
        ("boundary", True),
        ("platform/roles/Boundary_v2", True),
        ("/boundary", False),
        ("arn:aws:iam::111122223333:policy/boundary", False),
    ],
)
def test_the_stackset_takes_a_boundarys_name_and_not_one_accounts_arn(name, allowed):
    pattern = stackset()["Parameters"]["PermissionsBoundaryName"]["AllowedPattern"]

    assert bool(re.fullmatch(pattern, name)) == allowed


@pytest.mark.parametrize(
    ("role", "action", "keys", "denied"),
    [
        ("developer", "CreateTags", ["team", "sg-unblocker:delete"], True),
        ("developer", "DeleteTags", ["sg-unblocker:protect"], True),
        ("developer", "DeleteTags", [], True),
        ("developer", "CreateTags", [tags.PLACEHOLDER], True),
        ("developer", "DeleteTags", [f"{tags.MARK}1"], True),
        ("developer", "DeleteTags", ["sg-unblocker:delete"], False),
        ("developer", "CreateTags", ["team", "sg-unblocker:protect"], False),
        ("network-admin", "CreateTags", ["sg-unblocker:delete"], False),
        ("sg-unblocker", "CreateTags", [tags.PLACEHOLDER, tags.BATCH], False),
        ("sg-unblocker-daemon", "DeleteTags", [f"{tags.MARK}1"], False),
        ("sg-unblocker", "CreateTags", ["sg-unblocker:delete"], True),
    ],
)
def test_the_scp_leaves_deletes_to_approvers_and_cancelling_to_anyone(role, action, keys, denied):
    group = f"arn:aws:ec2:us-west-2:111122223333:security-group/{GROUP}"
    request = {"aws:TagKeys": keys, "aws:PrincipalArn": [f"arn:aws:iam::111122223333:role/{role}"]}
    assert denied == any(
        f"ec2:{action}" in statement["Action"]
        and any(fnmatchcase(group, pattern) for pattern in statement["Resource"])
        and holds(statement["Condition"], request)
        for statement in json.loads((DEPLOY / "example-scp.json").read_text())["Statement"]
    )
