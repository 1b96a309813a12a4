import json
import os
import urllib.parse
from concurrent.futures import ThreadPoolExecutor

import botocore.endpoint
import botocore.session
import pytest
from botocore.config import Config

from sg_unblocker.sandbox import Sandbox

CREATE_ENDPOINT = botocore.endpoint.EndpointCreator.create_endpoint
OTHER = "222222222222"
ROLE = {"RoleArn": f"arn:aws:iam::{OTHER}:role/auditor", "RoleSessionName": "test"}


def keys(assumed):
    credentials = assumed["Credentials"]
    return {
        "aws_access_key_id": credentials["AccessKeyId"],
        "aws_secret_access_key": credentials["SecretAccessKey"],
        "aws_session_token": credentials["SessionToken"],
    }


def test_an_assumed_role_sees_its_own_account_and_region_until_it_expires(aws, connect, refused):
    aws.network()
    aws.network(OTHER)
    wanted = aws.network(OTHER, "eu-west-1")
    client = connect(region_name="eu-west-1", **keys(connect("sts").assume_role(**ROLE)))
    assert [vpc["VpcId"] for vpc in client.describe_vpcs()["Vpcs"]] == [wanted.vpc_id]
    assert aws.calls[-1].principal == f"arn:aws:sts::{OTHER}:assumed-role/auditor/test"
    aws.deny_region("eu-west-1")
    with refused("UnauthorizedOperation"):
        client.describe_vpcs()
    aws.identities.expire_sessions()
    with refused("RequestExpired"):
        client.describe_vpcs()


def test_assume_role_refusals(aws, refused):
    sts = aws.client("sts")
    aws.identities.external_ids[OTHER] = "shared"
    with refused("AccessDenied"):
        sts.assume_role(**ROLE)
    with refused("ValidationError"):
        sts.assume_role(**ROLE, ExternalId="shared", DurationSeconds=7200)
    sts.assume_role(**ROLE, ExternalId="shared")
    aws.deny_role(OTHER)
    with refused("AccessDenied"):
        sts.assume_role(**ROLE, ExternalId="shared")


def test_cloudtrail_shows_failed_deletes_late_and_newest_first(aws, net, refused):
    group = net.group("g")
    net.eni([group])
    aws.delays.cloudtrail = 300
    start = aws.clock.now()
    for agent in ("Terraform/1.9.8", "eks.amazonaws.com"):
        with refused("DependencyViolation"):
            aws.client("ec2", user_agent=agent, role="ci/deploy").delete_security_group(
                GroupId=group
            )
        aws.clock.advance(10)

    def lookup(**params):
        pages = aws.client("cloudtrail").get_paginator("lookup_events")
        events = pages.paginate(MaxResults=1, **params).search("Events[].CloudTrailEvent")
        return [json.loads(event) for event in events]

    assert lookup() == []
    aws.clock.advance(300)
    eks, terraform = lookup()
    assert eks["userIdentity"]["invokedBy"] == "eks.amazonaws.com"
    assert terraform["userAgent"].startswith("Terraform/1.9.8")
    assert terraform["errorCode"] == "Client.DependencyViolation"
    assert terraform["requestParameters"] == {"groupId": group}
    issuer = terraform["userIdentity"]["sessionContext"]["sessionIssuer"]
    assert issuer["arn"].endswith(":role/ci/deploy")
    assert lookup(StartTime=start, EndTime=start) == [terraform]


def test_lookups_are_limited_to_two_a_second(aws, connect, refused):
    aws.throttling = True
    client = connect("cloudtrail")
    client.lookup_events()
    client.lookup_events()
    with refused("ThrottlingException"):
        client.lookup_events()


def test_a_long_poll_blocks_nothing_and_receives_a_forwarded_event(aws, net, ec2, connect, refused):
    queue = aws.client("sqs").create_queue(QueueName="stalls")["QueueUrl"]
    aws.forward_events(queue)
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(connect("sqs").receive_message, QueueUrl=queue, WaitTimeSeconds=20)
        ec2.delete_security_group(GroupId=net.group("free"))
        with refused("CannotDelete"):
            ec2.delete_security_group(GroupId=net.default_group)
    [message] = poll.result()["Messages"]
    event = json.loads(message["Body"])
    assert (event["source"], event["detail"]["errorCode"]) == ("aws.ec2", "Client.CannotDelete")


def test_moto_keeps_accounts_apart_and_its_errors_are_logged(aws, connect):
    aws.client("sqs", account=OTHER).create_queue(QueueName="theirs")
    client = connect("sqs")
    with pytest.raises(client.exceptions.QueueDoesNotExist):
        client.get_queue_url(QueueName="theirs")
    assert "NonExistentQueue" in aws.calls[0].error


def test_the_users_settings_are_hidden_and_then_restored(monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "production")
    with Sandbox():
        assert "AWS_PROFILE" not in os.environ
    assert os.environ["AWS_PROFILE"] == "production"


def test_a_client_that_outlives_its_sandbox_sends_nothing():
    with Sandbox() as aws:
        url = aws.serve()["AWS_ENDPOINT_URL"]
        client = botocore.session.Session().create_client("sts", endpoint_url=url)
    with pytest.raises(RuntimeError, match="none is open"):
        client.get_caller_identity()


def test_real_clients_share_the_state_over_http(monkeypatch):
    with Sandbox() as aws:
        net, variables = aws.network(), aws.serve()
        net.function("f", net.default_group)
        assert urllib.parse.urlsplit(variables["AWS_ENDPOINT_URL"]).hostname == "127.0.0.1"
        with monkeypatch.context() as patch:
            patch.setattr(botocore.endpoint.EndpointCreator, "create_endpoint", CREATE_ENDPOINT)
            for name, value in variables.items():
                patch.setenv(name, value)
            config = Config(retries={"mode": "standard"})
            ec2, functions, sqs = (
                botocore.session.Session().create_client(name, config=config)
                for name in ("ec2", "lambda", "sqs")
            )
        aws.time_out("CreateTags")
        ec2.create_tags(Resources=[net.vpc_id], Tags=[{"Key": "k", "Value": "v"}])
        functions.delete_function(FunctionName="f")
        queue = sqs.create_queue(QueueName="q")["QueueUrl"]
        assert aws.client("sqs").list_queues()["QueueUrls"] == [queue]
        assert [call.action for call in aws.writes] == ["CreateTags"] * 2 + ["DeleteFunction"]
        assert net.tags_of(net.vpc_id) == {"k": "v"}
