"""`clear` names what it does not remove, with a command that works."""

import shlex
from dataclasses import replace

import botocore.session
from botocore import xform_name

from sg_unblocker.blockers.naming import COMMANDS
from sg_unblocker.sandbox.ec2.shapes import SHAPES


def blockers(tool, id):
    found = tool("clear", id, "--dry-run", "--format", "json").json["blockers"]
    return {blocker["id"]: blocker for blocker in found}


def test_the_commands_that_it_prints_empty_the_vpc(aws, net, tool):
    aws.delays.lambda_drain = 1
    net.instance(net.default_group), net.nat_gateway(), net.internet_gateway()
    net.endpoint(net.default_group)
    net.eni(net.default_group)
    net.function("f", net.default_group)

    for must_go in True, False:
        for blocker in blockers(tool, net.vpc_id).values():
            if blocker["must_go"] == must_go:
                _, service, operation, *words, _, _ = shlex.split(blocker["command"])
                names = (word.title().replace("-", "") for word in words[::2])
                given = {
                    n: [v] if n.endswith("Ids") else v
                    for n, v in zip(names, words[1::2], strict=True)
                }
                getattr(aws.client(service), operation.replace("-", "_"))(**given)
        aws.clock.sleep(100)

    aws.client("ec2").delete_vpc(VpcId=net.vpc_id)


def test_a_service_is_named_by_what_its_enis_say(net, tool):
    tags = {"aws:ecs:serviceName": "api; rm", "aws:ecs:clusterName": "pr 7"}
    net.eni(net.default_group, "ecs", tags=tags)
    net.eni((), replace(SHAPES["nlb"], has_groups=False), name="ingress")

    service, balancer = sorted(it["command"] for it in blockers(tool, net.subnet_ids[0]).values())

    assert shlex.split(service)[4:] == [
        *("--service", "api; rm", "--region", "us-east-1", "--cluster", "pr 7")
    ]
    assert ":123456789012:loadbalancer/net/ingress/" in balancer


def test_every_command_that_it_can_print_exists():
    session = botocore.session.get_session()
    # The AWS CLI has commands of its own for EMR.
    for command in set(COMMANDS.values()) - {COMMANDS["emr-cluster"]}:
        service, operation, *words = command.split()
        model = session.get_service_model(service)
        [name] = [it for it in model.operation_names if xform_name(it, "-") == operation]
        shape = model.operation_model(name).input_shape
        given = {word[2:] for word in words if word.startswith("--")}
        assert given <= {xform_name(it, "-") for it in shape.members}, command
        assert {xform_name(it, "-") for it in shape.required_members} <= given, command


def test_a_dry_run_changes_nothing_and_foresees_the_exit_code(aws, net, tool):
    net.eni(net.group("dead"), "cni")
    assert tool("clear", net.vpc_id, "--dry-run").code == 0
    nat = net.nat_gateway({"aws:cloudformation:stack-name": "egress"})

    assert tool("clear", net.vpc_id, "--dry-run").code == 3

    found = blockers(tool, net.subnet_ids[0])
    assert (list(found), found[nat]["owner"]) == ([nat], "CloudFormation stack egress")
    assert (aws.writes, tool.jobs()) == ([], [])
