"""`clear` removes what is dead, names the rest, and touches nothing that is alive."""

import pytest

from sg_unblocker.cli import terminal
from tests.support import PROTECT, actions, after, drop_subnets, placeholders


def clear(tool, *arguments):
    return tool("clear", "--yes", *arguments)


def test_a_vpc_can_be_deleted_afterwards_and_its_groups_restored_until_then(aws, net, tool):
    one, other = net.group("one"), net.group("other")
    for group, peer in (one, other), (other, one), (net.default_group, one):
        net.allow(group, peer)
    leaked = [net.eni(net.default_group, "cni"), net.eni(one, "cni")]
    endpoint, _ = net.guardduty()

    result = clear(tool, net.vpc_id, "--format", "json")

    assert result.code == 0, result.text
    assert "CreateSecurityGroup" not in actions(aws)
    assert {job["state"] for job in result.json["jobs"]} == {"deleted"}
    assert {blocker["kind"] for blocker in result.json["blockers"]} == {"subnet"}
    [job] = tool.jobs("--resource", leaked[0])
    assert [entry["action"] for entry in job["journal"]] == ["delete-eni"]
    assert job["restore_command"] is None
    assert "delete guardduty-endpoint" in tool("status", endpoint).out
    assert "only groups can" in tool.restore(leaked[0]).err
    drop_subnets(aws, net)
    assert net.groups().keys() == {"default"}
    assert tool.restore("one", "other").code == 0
    assert net.groups().keys() == {"default", "one", "other"}


def test_what_is_alive_stays_and_holds_up_nothing_else(aws, net, tool):
    used, dead, kept = net.group("used"), net.group("dead"), net.group("kept")
    net.allow(used, dead)
    server = net.instance(used, {"aws:autoscaling:groupName": "web"})
    nat, gateway = net.nat_gateway(), net.internet_gateway()
    endpoint, guardduty = net.guardduty()
    net.function("worker", net.default_group)
    net.launch_template("nodes", latent := net.group("latent"))
    alive = [
        net.eni(net.default_group),
        net.eni(only := net.group("only")),
        net.eni(net.default_group, "cni", elastic_ip=True),
        net.eni(net.default_group, "cni", node=server),
        net.eni(net.default_group, "cni", owner="999999999999"),
        net.eni(net.default_group, "unknown", in_use=False),
        net.eni((), "transit-gateway"),
    ]
    leaked = net.eni(used, "cni")
    before, flows = aws.state(), aws.flows()

    result = clear(tool, net.vpc_id, "--exclude", "kept")

    assert result.code == 3
    assert before.keys() - aws.state().keys() == {dead, leaked}
    assert sorted(actions(aws)) == [
        *("CreateTags", "DeleteNetworkInterface", "DeleteSecurityGroup"),
        "RevokeSecurityGroupIngress",
    ]
    assert {flow for flow in flows - aws.flows() if leaked not in flow[:2]} == set()
    for id in (server, nat, gateway, endpoint, guardduty, "worker", used, kept, latent, only):
        assert id in result.out
    assert all(id in result.out for id in alive[:-1])
    assert f"aws ec2 delete-nat-gateway --nat-gateway-id {nat} --region us-east-1" in result.out
    assert "of Auto Scaling group web" in result.out
    assert "--transit-gateway-attachment-id tgw-attach-" in result.out
    assert "--detached-enis" in result.out


def test_detached_enis_takes_only_those_that_nothing_is_behind(aws, net, tool):
    group, stopped = net.group("only"), net.instance(net.default_group, state="stopped")
    going = {net.eni(group), net.eni(net.default_group, "branch", in_use=False)}
    net.eni(net.default_group, elastic_ip=True)
    net.eni(net.default_group, instance=stopped)
    net.eni(net.default_group, "cni", node=stopped)
    net.eni(net.default_group, "ecs", in_use=False)
    net.eni(net.default_group, owner="999999999999")
    net.eni(net.default_group, operator="eks.amazonaws.com")
    net.eni(net.default_group, description="[Do not detach or untag] Amazon FSx network interface")
    net.eni(net.default_group, tags=PROTECT)
    before = aws.state()

    assert clear(tool, net.vpc_id, "--detached-enis").code == 3

    assert before.keys() - aws.state().keys() == {group, *going}
    assert placeholders(net) == set()


def test_a_subnet_is_no_consent_for_the_rest_of_its_vpc(aws, net, tool):
    here, there = net.subnet_ids
    group = net.group("unused")
    leaked = net.eni(group, "cni")
    net.eni(net.default_group, "cni", subnet_id=there)
    before = aws.state()

    assert clear(tool, here).code == 0

    assert before.keys() - aws.state().keys() == {leaked}


@pytest.mark.parametrize(
    "tagged, policy",
    [
        ("eni", {}),
        ("subnet", {}),
        ("vpc", {}),
        (None, {"protect": {"vpcs": ["VPC"]}}),
        (None, {"include": {"vpcs": ["vpc-00000000"]}}),
        (None, {"include": {"tags": {"env": "preview"}}}),
        (None, {"leftover_enis": "keep"}),
    ],
)
def test_the_policy_binds_it(aws, net, tool, tagged, policy):
    eni = net.eni(net.default_group, "cni")
    if tagged:
        net.tag({"eni": eni, "subnet": net.subnet_ids[0], "vpc": net.vpc_id}[tagged], PROTECT)
    if "protect" in policy:
        policy = {"protect": {"vpcs": [net.vpc_id]}}
    if tagged == "vpc" or policy.keys() & {"protect", "include"}:
        net.group("unused")
    tool.policy(policy=policy)

    result = clear(tool, net.vpc_id, "--detached-enis")

    assert (result.code, aws.writes) == (3, [])
    assert "policy." in result.out


def test_the_tags_of_its_vpc_bring_an_eni_into_scope(net, tool):
    net.eni(net.default_group, "cni")
    net.tag(net.vpc_id, {"env": "preview"})
    tool.policy(policy={"include": {"tags": {"env": "preview"}}})

    assert clear(tool, net.vpc_id).code == 0


@pytest.mark.parametrize(
    "service, tags", [("guardduty-data", {}), ("ssm", {"GuardDutyManaged": "true"})]
)
def test_an_endpoint_that_only_resembles_guarddutys_stays(aws, net, tool, service, tags):
    net.endpoint(net.group("its"), tags, service=service)

    assert (clear(tool, net.vpc_id).code, aws.writes) == (3, [])


def test_guarddutys_endpoint_stays_for_an_instance_in_another_subnet(aws, net, tool):
    net.guardduty()
    net.instance(net.default_group)

    result = clear(tool, net.subnet_ids[1])

    assert (result.code, aws.writes) == (3, [])
    assert "1 other live ENI" in result.out


@pytest.mark.parametrize("moment", ["at the prompt", "before the write"])
@pytest.mark.parametrize("what", ["eni", "endpoint"])
def test_what_comes_to_life_meanwhile_stays(aws, net, tool, monkeypatch, what, moment):
    subject = net.guardduty()[0] if what == "endpoint" else net.eni(net.default_group, "cni")

    def wake(*_):
        server = net.instance(net.default_group)
        if what == "eni":
            attach = aws.client("ec2").attach_network_interface
            attach(NetworkInterfaceId=subject, InstanceId=server, DeviceIndex=1)

    def agrees(_):
        # The last read of an inspection is that of the VPC.
        wake() if moment == "at the prompt" else after(aws, "DescribeVpcs", wake)
        return True

    monkeypatch.setattr(terminal, "require_terminal", lambda: None)
    monkeypatch.setattr(terminal, "agrees", agrees)

    assert (tool("clear", net.vpc_id).code, aws.writes) == (3, [])
    assert tool.jobs(subject)[0]["state"] == "refused"


def test_it_deletes_only_what_the_prompt_showed(aws, net, tool, monkeypatch):
    shown, late = net.eni(net.default_group, "cni"), []
    answers = iter([False, True])

    def agrees(_):
        late[:] = net.eni(net.default_group, "cni"), net.group(f"late-{len(net.groups())}")
        return next(answers)

    monkeypatch.setattr(terminal, "require_terminal", lambda: None)
    monkeypatch.setattr(terminal, "agrees", agrees)

    assert (tool("clear", net.vpc_id).code, aws.writes) == (3, [])
    assert tool("clear", net.vpc_id).code == 3
    assert not net.exists(shown)
    assert all(map(net.exists, late))


def test_it_waits_for_what_is_going_and_takes_what_that_leaves(aws, net, tool):
    aws.delays.lambda_drain = aws.delays.service = 12
    net.function("worker", net.default_group, role_gone=True)
    net.delete_function("worker")
    aws.client("ec2").delete_nat_gateway(NatGatewayId=net.nat_gateway())
    net.guardduty()

    assert tool("clear", net.vpc_id, "--dry-run").code == 0
    assert (clear(tool, net.vpc_id, "--timeout", "1s").code, aws.writes) == (4, [])
    assert clear(tool, net.vpc_id).code == 0

    drop_subnets(aws, net)
    aws.client("ec2").delete_vpc(VpcId=net.vpc_id)


def test_it_does_not_resume_a_job_that_cuts_traffic(aws, net, tool):
    group = net.group("app")
    net.function("worker", [group, net.default_group])
    assert tool.delete(group, "--timeout", "0").code == 4
    aws.clear_calls()

    result = clear(tool, net.vpc_id)

    assert (result.code, aws.writes) == (3, [])
    assert "is working on it" in result.out


def test_a_latent_reference_is_a_note_only_where_nothing_can_be_launched(aws, net, tool):
    own, shared = net.group("own"), net.group("shared")
    net.launch_template("nodes", [own, shared])
    net.associate(shared, aws.network())
    assert (clear(tool, net.vpc_id).code, aws.writes) == (3, [])
    drop_subnets(aws, net)

    result = clear(tool, net.vpc_id)

    assert "Notes" in result.out
    assert net.groups().keys() == {"default", "shared"}


@pytest.mark.parametrize("action", ["DescribeInstances", "DescribeVpcs"])
def test_unknown_is_not_dead(aws, net, tool, action):
    net.eni(net.default_group, "cni")
    aws.deny(action, times=None)

    result = clear(tool, net.vpc_id, "--detached-enis")

    assert result.code in (1, 3)
    assert aws.writes == []
    assert action in result.text


def test_an_endpoint_that_aws_will_not_delete_is_an_error_and_keeps_its_group(aws, net, tool):
    net.guardduty()
    before = aws.state()
    aws.deny("DeleteVpcEndpoints", times=None)

    result = clear(tool, net.vpc_id)

    assert (result.code, aws.state()) == (1, before)
    assert "DeleteVpcEndpoints" in result.text


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["sg-0123456789abcdef0", "--yes"], "not the id of a VPC or a subnet"),
        (["vpc-*", "--yes"], "not the id of a VPC or a subnet"),
        (["vpc-00000000", "--yes"], "--region"),
        (["subnet-00000000", "--yes"], "--if-exists"),
        (["VPC", "--yes", "--exclude", "kepp"], "did you mean 'keep'"),
        (["VPC", "--yes", "--exclude", "sg-00000000"], "sg-00000000"),
        (["VPC"], "--yes"),
    ],
)
def test_bad_input(aws, net, tool, arguments, words):
    net.group("keep")

    result = tool("clear", *(net.vpc_id if word == "VPC" else word for word in arguments))

    assert (result.code, aws.writes) == (2, [])
    assert words in result.err


def test_if_exists(tool):
    assert clear(tool, "vpc-00000000", "--if-exists").code == 0


def test_delete_all_says_when_the_vpc_is_still_blocked(net, tool):
    net.group("first")
    assert "still blocked" not in tool.delete("--vpc", net.vpc_id, "--all").text
    net.instance(net.group("second"))

    result = tool.delete("--vpc", net.vpc_id, "--all")

    assert result.code == 0
    assert f"{net.vpc_id} is still blocked by 1 ENI and 1 group" in result.err
    assert tool.delete("--vpc", "vpc-00000000", "--all").code == 2
