"""The one parser behind CloudTrail's lookup and the queue."""

import json

import pytest

from sg_unblocker.model.network import Target
from sg_unblocker.model.request import Attempt
from sg_unblocker.sandbox import ACCOUNT, REGION
from sg_unblocker.triggers.events import from_envelope, from_record
from tests.support import TERRAFORM
from tests.triggers.records import GROUP, ROLE, envelope, record

USER = f"arn:aws:iam::{ACCOUNT}:user/ops"


def parsed(**changes):
    event = record(**changes)
    attempt = from_record(json.dumps(event))
    assert from_envelope(envelope(event)) == attempt
    return attempt


def test_a_failed_delete_names_its_group_its_role_and_its_tool():
    assert parsed(eventID="e1", at=1_800_000_000) == Attempt(
        "e1", Target(ACCOUNT, REGION), GROUP, 1_800_000_000, ROLE, "terraform"
    )


@pytest.mark.parametrize(
    "changes",
    [
        {"requestParameters": None},
        {"requestParameters": {"groupName": "web"}},
        {"errorMessage": None},
        {"errorCode": "Client.InvalidGroup.InUse"},
    ],
    ids=str,
)
def test_the_group_is_found_in_the_request_or_else_in_the_message(changes):
    assert parsed(**changes).subject_id == GROUP


@pytest.mark.parametrize(
    ("identity", "principal"),
    [
        ({"type": "IAMUser", "arn": USER}, USER),
        ({"arn": USER, "sessionContext": None}, USER),
        ({"arn": USER, "sessionContext": {"sessionIssuer": {}}}, USER),
        ({"invokedBy": "eks.amazonaws.com"}, "eks.amazonaws.com"),
        (None, "an unknown principal"),
    ],
)
def test_any_part_of_the_identity_may_be_missing(identity, principal):
    assert parsed(userIdentity=identity).principal == principal


@pytest.mark.parametrize(
    ("changes", "caller"),
    [
        ({"userAgent": "APN/1.0 HashiCorp/1.0 OpenTofu/1.9.0"}, "terraform"),
        ({"userAgent": f"{TERRAFORM} Pulumi/3.0"}, "pulumi"),
        ({"userAgent": f"{TERRAFORM} crossplane-provider-aws/v1"}, "a Kubernetes controller"),
        ({"userAgent": "elbv2.k8s.aws/v2.8.1 aws-sdk-go/1.50"}, "a Kubernetes controller"),
        ({"userIdentity": {"invokedBy": "cloudformation.amazonaws.com"}}, "cloudformation"),
        ({"userIdentity": {"invokedBy": "eks.amazonaws.com"}}, "'eks.amazonaws.com'"),
        ({"userAgent": "cloudformation"}, "'cloudformation'"),
        ({"userAgent": None}, "''"),
    ],
)
def test_the_caller_is_told_by_its_service_or_its_user_agent(changes, caller):
    assert parsed(**changes).caller == caller


@pytest.mark.parametrize(
    "changes",
    [
        {"errorCode": None},
        {"errorCode": "Client.DryRunOperation"},
        {"errorCode": "Client.UnauthorizedOperation", "requestParameters": None},
        {"errorCode": "Client.InvalidGroup.NotFound"},
        {"eventName": "DeleteSubnet"},
        {"eventSource": "rds.amazonaws.com"},
        {"userAgent": "Botocore/1.40 ua/2.1 sg-unblocker"},
        {"userAgent": "[Botocore/1.40 ua/2.1 sg-unblocker]"},
        {"requestParameters": None, "errorMessage": None},
        {"requestParameters": None, "errorMessage": f"{GROUP} is used by sg-0badcafe"},
        {"requestParameters": {"groupId": "sg-123"}},
        {"requestParameters": {"groupId": [GROUP]}},
        {"eventTime": "yesterday"},
        {"eventTime": "2027-01-01T00:00:00"},
        {"eventID": ""},
    ],
    ids=str,
)
def test_anything_but_someone_elses_delete_of_one_group_in_use_is_ignored(changes):
    assert parsed(**changes) is None


@pytest.mark.parametrize("text", ["", "{", "null", "[]", '{"detail": 1}', "[" * 9999], ids=len)
def test_malformed_text_is_ignored(text):
    assert from_record(text) is from_envelope(text) is None


@pytest.mark.parametrize("forged", [{"account": "210987654321"}, {"source": "my.app"}], ids=str)
def test_an_envelope_must_vouch_for_its_record(forged):
    assert from_envelope(envelope(record(), **forged)) is None
