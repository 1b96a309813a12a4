"""The daemon, when the delete of a subnet or a VPC stalls."""

import json

import pytest

from sg_unblocker.triggers import events
from tests.support import PROTECT, TERRAFORM, actions, drop_subnets
from tests.triggers.records import record


def stall(aws, id, *, agent=TERRAFORM, times=2):
    ec2 = aws.client("ec2", user_agent=agent, role="ci")
    for _ in range(times):
        with pytest.raises(ec2.exceptions.ClientError, match="DependencyViolation"):
            ec2.delete_vpc(VpcId=id) if id.startswith("vpc-") else ec2.delete_subnet(SubnetId=id)
        aws.clock.sleep(20)


@pytest.mark.parametrize("feed", ["polling", "queue"])
def test_a_stalled_subnet_loses_its_leftover_enis_and_nothing_else(aws, net, tool, feed):
    if feed == "queue":
        url = aws.client("sqs").create_queue(QueueName="events")["QueueUrl"]
        aws.forward_events(url)
        tool.policy(triggers={"stalled": {"queue_url": url}})
    leaked = net.eni(net.group("unused"), "cni")
    detached, protected = (
        net.eni(net.default_group),
        net.eni(net.default_group, "cni", tags=PROTECT),
    )
    net.eni(net.default_group, "cni", subnet_id=net.subnet_ids[1])
    endpoint, _ = net.guardduty()
    stall(aws, net.subnet_ids[0])
    before = aws.state()

    first, second = tool.sweep(), tool.sweep()

    assert before.keys() - aws.state().keys() == {leaked}
    assert actions(aws) == ["DeleteNetworkInterface"]
    assert {job["group_id"]: job["state"] for job in tool.jobs()} == {
        leaked: "deleted",
        protected: "refused",
    }
    [notice] = first.events("blocked")
    assert all(id in " ".join(notice["details"]) for id in (detached, endpoint))
    assert second.events("blocked") == []


def test_a_stalled_vpc_loses_its_groups_only_once_it_has_no_subnets(aws, net, tool):
    group = net.group("k8s-traffic", {"elbv2.k8s.aws/cluster": "preview"})
    net.allow(net.default_group, group)
    net.launch_template("nodes", group)
    leaked = net.eni(net.default_group, "cni")
    stall(aws, net.vpc_id)

    [notice] = tool.sweep().events("blocked")
    assert aws.writes == []
    assert "of Kubernetes cluster preview" in " ".join(notice["details"])

    aws.client("ec2").delete_network_interface(NetworkInterfaceId=leaked)
    drop_subnets(aws, net)
    assert tool.sweep().code == 0
    assert "DeleteVpc" not in actions(aws)
    aws.client("ec2").delete_vpc(VpcId=net.vpc_id)


def test_a_group_stays_if_a_subnet_appears_or_something_without_an_eni_here_has_it(aws, net, tool):
    other, ec2 = aws.network(), aws.client("ec2")
    net.associate(shared := net.group("shared"), other)
    other.instance(shared)
    ec2.modify_vpc_endpoint(VpcEndpointId=net.guardduty()[0], RemoveSubnetIds=net.subnet_ids)
    aws.clock.sleep(10)
    drop_subnets(aws, net)
    stall(aws, net.vpc_id)
    assert (tool.sweep().code, aws.writes) == (3, [])

    late = net.group("late")
    subnets = iter([{"VpcId": net.vpc_id, "CidrBlock": net.cidr}])

    @aws.after_call
    def someone_adds_a_subnet(call):
        if call.action == "DescribeSubnets" and (subnet := next(subnets, None)):
            ec2.create_subnet(**subnet)

    tool.sweep()
    assert aws.writes == []
    assert tool.jobs(late)[0]["refusals"][0]["code"] == "has-subnets"


@pytest.mark.parametrize(
    "why", ["one attempt", "another caller", "another role", "dry run", "paused"]
)
def test_without_consent_nothing_is_deleted(aws, net, tool, why):
    net.eni(net.default_group, "cni")
    agent = "aws-cli/2.27.0" if why == "another caller" else TERRAFORM
    stall(aws, net.subnet_ids[0], agent=agent, times=1 if why == "one attempt" else 2)
    if why == "another role":
        tool.policy(triggers={"stalled": {"principals": ["arn:aws:iam::*:role/terraform"]}})
    if why == "paused":
        tool("pause")

    result = tool.sweep(*["--dry-run"] * (why == "dry run"))

    assert aws.writes == []
    assert bool(result.events("blocked")) == why.startswith("another")


def test_a_role_that_cannot_read_subnets_still_frees_groups(aws, net, tool):
    net.eni(net.default_group, "cni")
    stall(aws, net.subnet_ids[0])
    tagged = net.group("old", {"sg-unblocker:delete": "true"})
    aws.deny("DescribeSubnets", times=None)

    result = tool.sweep()

    assert (result.code, net.exists(tagged)) == (1, False)
    assert "ec2:DescribeSubnets" in result.events("survey-failed")[0]["error"]


@pytest.mark.parametrize(
    "changes, id",
    [
        ({}, "subnet-0123abcd"),
        ({"errorCode": "Client.UnauthorizedOperation"}, None),
        ({"errorCode": "Client.DryRunOperation"}, None),
        ({"requestParameters": {"subnetId": "subnet-*"}}, None),
        ({"requestParameters": {"subnetId": "vpc-0123abcd"}}, None),
        ({"requestParameters": None}, None),
        ({"eventName": "DeleteVpc"}, None),
        (
            {"eventName": "DeleteVpc", "requestParameters": {"vpcId": "vpc-0123abcd"}},
            "vpc-0123abcd",
        ),
    ],
)
def test_only_a_record_of_a_blocked_delete_counts(changes, id):
    subnet = {"eventName": "DeleteSubnet", "requestParameters": {"subnetId": "subnet-0123abcd"}}

    attempt = events.from_record(json.dumps(record(**subnet | changes)))

    assert (attempt and attempt.subject_id) == id
