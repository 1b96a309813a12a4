"""Accounts share clients, and never credentials."""

import threading

import pytest

from sg_unblocker.aws import ec2
from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.aws.reader import Reader
from sg_unblocker.aws.session import Aws
from sg_unblocker.model.network import Target
from sg_unblocker.sandbox import ACCOUNT, REGION

MEMBER = Target("111111111111", REGION)


def assumed(aws):
    return [call["RoleArn"] for call in aws.calls if call.action == "AssumeRole"]


def test_threads_that_share_a_client_each_act_in_their_own_account(aws):
    session, accounts = Aws(), [ACCOUNT, *(str(digit) * 12 for digit in range(1, 8))]
    together = threading.Barrier(len(accounts), timeout=60)

    def who(account):
        together.wait()
        with session.acting_in(Target(account, REGION), "sts", "GetCallerIdentity") as client:
            together.wait()
            return id(client), client.get_caller_identity()["Account"]

    clients, acted_in = zip(*in_parallel(who, accounts, len(accounts)), strict=True)

    assert len(set(clients)) == 1
    assert list(acted_in) == accounts
    assert len(assumed(aws)) == len(accounts) - 1


def test_a_client_that_leaves_its_block_acts_in_no_account(aws):
    with Aws().acting_in(MEMBER, "sts", "GetCallerIdentity") as client:
        client.get_caller_identity()
    aws.clear_calls()

    with pytest.raises(LookupError):
        client.get_caller_identity()
    assert not aws.calls


def test_a_roles_credentials_are_kept_until_they_are_about_to_expire(aws):
    reader = Reader(Aws(), MEMBER)
    aws.identities.lifetime = 60
    ec2.groups(reader)
    aws.identities.expire_sessions()
    aws.identities.lifetime = 3600

    ec2.groups(reader)
    ec2.groups(reader)

    assert len(assumed(aws)) == 2
    assert not [call for call in aws.calls if call.error]


def test_a_reader_sends_no_write(aws, net):
    group = net.group("web")

    with pytest.raises(PermissionError):
        Reader(Aws(), Target(ACCOUNT, REGION)).get("ec2", "DeleteSecurityGroup", GroupId=group)
    assert net.exists(group)
