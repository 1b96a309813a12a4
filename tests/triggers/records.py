"""A failed delete, in the shape that CloudTrail and EventBridge give it."""

import json
import uuid

from sg_unblocker.model.clock import timestamp
from sg_unblocker.sandbox import ACCOUNT, REGION
from tests.support import TERRAFORM

GROUP = "sg-0123456789abcdef0"
ROLE = f"arn:aws:iam::{ACCOUNT}:role/pipelines/ci"


def record(group=GROUP, at=1_800_000_000, **changes):
    return {
        "eventVersion": "1.10",
        "userIdentity": {
            "type": "AssumedRole",
            "arn": f"arn:aws:sts::{ACCOUNT}:assumed-role/ci/run-17",
            "accountId": ACCOUNT,
            "sessionContext": {"sessionIssuer": {"type": "Role", "arn": ROLE, "userName": "ci"}},
        },
        "eventTime": timestamp(at),
        "eventSource": "ec2.amazonaws.com",
        "eventName": "DeleteSecurityGroup",
        "awsRegion": REGION,
        "userAgent": TERRAFORM,
        "errorCode": "Client.DependencyViolation",
        "errorMessage": f"resource {group} has a dependent object",
        "requestParameters": {"groupId": group},
        "responseElements": None,
        "eventID": str(uuid.uuid4()),
        "eventType": "AwsApiCall",
        "recipientAccountId": ACCOUNT,
    } | changes


def envelope(record, **changes):
    event = {
        "version": "0",
        "detail-type": "AWS API Call via CloudTrail",
        "source": "aws.ec2",
        "account": record["recipientAccountId"],
        "region": record["awsRegion"],
        "resources": [],
        "detail": record,
    }
    return json.dumps(event | changes)
