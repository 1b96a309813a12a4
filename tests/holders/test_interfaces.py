"""Instances, detached ENIs, the VPC CNI's and FSx's."""

import pytest

from sg_unblocker.aws import ec2
from sg_unblocker.holders.services import interfaces
from sg_unblocker.holders.table import KINDS
from sg_unblocker.model.holder import HolderState
from sg_unblocker.sandbox import services

KIND = KINDS["network-interface"]


def test_each_eni_of_an_instance_is_a_holder_with_the_tags_of_both(net, look, web):
    instance = net.instance(web, {"Name": "api", "team": "a"})
    second = net.eni(web, instance=instance, tags={"keep": "yes"})

    holders = {holder.id: holder for holder in look.holders(web)}

    assert set(holders) == set(net.enis_of(instance))
    assert holders[second].tags == {"Name": "api", "team": "a", "keep": "yes"}
    assert holders[second].aliases == (instance, "api")
    assert str(holders[second]) == f"network-interface {second} ({instance}, api)"


@pytest.mark.parametrize(
    ("state", "expected"),
    [("stopped", (HolderState.READY, True)), ("shutting-down", (HolderState.LEAVING, False))],
)
def test_an_instance_is_live_until_it_terminates(net, look, web, state, expected):
    net.instance(web, state=state)
    holder = look.holder(web)
    assert (holder.state, holder.live) == expected
    assert KIND.read(look.reader, holder) == holder


def test_an_emr_node_is_refused(net, look, web):
    net.instance(web, {"aws:elasticmapreduce:job-flow-id": "j-1"})
    holder = look.holder(web)
    assert (holder.key, holder.state) == ("emr-cluster:j-1", HolderState.FIXED)


def test_an_instance_that_a_service_operates_is_refused(net, look, web):
    net.instance(web, operator="eks.amazonaws.com")
    holder = look.holder(web)
    assert holder.state is HolderState.FIXED
    assert "eks.amazonaws.com" in holder.way_out


def test_an_auto_scaling_instance_comes_with_a_caution(net, look, web):
    net.instance(web, {"aws:autoscaling:groupName": "fleet"})
    assert "fleet" in look.holder(web).caution


@pytest.mark.parametrize("elastic_ip", [True, False])
def test_a_plain_detached_eni_is_edited_and_never_deleted(net, look, web, elastic_ip):
    net.eni(web, elastic_ip=elastic_ip)
    holder = look.holder(web)
    assert (holder.state, holder.live) == (HolderState.READY, elastic_ip)
    assert "remains" in holder.caution


@pytest.mark.parametrize(
    "description",
    [
        "RDSNetworkInterface",
        "DMSNetworkInterface",
        "ELB app/web/0123",
        "ES logs",
        "ElastiCache x",
        "aws-K8S-i-0123456789abcdef0 spare",
        "AWS Lambda VPC ENI-api",
        "AWS Lambda VPC ENI: 8b7c1f0e-0000-4000-8000-000000000000",
    ],
)
def test_a_description_alone_does_not_make_a_leftover(net, look, web, description):
    net.eni(web, description=description)
    holder = look.holder(web)
    assert (holder.kind, holder.state) == ("network-interface", HolderState.READY)


def test_a_description_does_not_hide_an_instance(net, look, web, other):
    net.eni(web, instance=net.instance(other), description="Amazon EKS prod")
    assert look.holder(web).kind == "network-interface"


@pytest.mark.parametrize(
    ("node_state", "state"),
    [
        (None, HolderState.LEFTOVER),
        ("terminated", HolderState.LEFTOVER),
        ("shutting-down", HolderState.LEAVING),
        ("running", HolderState.BUSY),
        ("stopped", HolderState.READY),
    ],
)
def test_a_cni_eni_is_left_over_only_once_its_node_is_gone(
    net, look, web, other, node_state, state
):
    node = node_state and net.instance(other, state=node_state)
    eni = net.eni(web, "cni", node=node)

    holder = look.holder(web)

    assert (holder.id, holder.state, holder.live) == (eni, state, False)
    assert (node or "i-") in holder.reason + holder.name


@pytest.mark.parametrize("state", ["terminated", "running"])
@pytest.mark.parametrize(
    "marks",
    [
        lambda node: {"description": f"aws-K8S-{node}"},
        lambda node: {"description": f"Cilium-CNI ({node})"},
        lambda node: {"tags": {"calico:use": "secondary", "calico:instance": node}},
    ],
    ids=["untagged", "cilium", "calico"],
)
def test_every_cni_plug_in_leaves_enis_behind(net, look, web, other, marks, state):
    net.eni(web, **marks(net.instance(other, state=state)))
    expected = HolderState.LEFTOVER if state == "terminated" else HolderState.BUSY
    assert look.holder(web).state is expected


def test_a_cni_eni_whose_tag_names_another_node_is_no_leftover(net, look, web, other):
    tags = {"node.k8s.amazonaws.com/instance_id": net.instance(other)}
    net.eni(web, description="aws-K8S-i-0123456789abcdef0", tags=tags)
    assert look.holder(web).state is HolderState.READY


def test_a_read_takes_one_call_and_sees_an_eni_come_alive(aws, net, look, web, other):
    eni = net.eni(web)
    holder = look.holder(web)
    aws.client("ec2").attach_network_interface(
        NetworkInterfaceId=eni, InstanceId=net.instance(other), DeviceIndex=1
    )
    aws.clear_calls()

    assert KIND.read(look.reader, holder).live
    assert len(aws.calls) == 1


def test_fsx_is_edited_on_its_eni_and_protected_by_its_file_systems_tags(net, look, web):
    system = services.create(net, "fsx", "shared", web, {"keep": "yes"})

    holder = look.holder(web)

    assert (holder.kind, holder.state) == ("network-interface", HolderState.READY)
    assert (holder.aliases, holder.tags) == ((system,), {"keep": "yes"})


def test_an_fsx_eni_that_no_file_system_lists_is_left_alone(net, look, web):
    services.delete(net, services.create(net, "fsx", "shared", web), leak=True)
    assert look.holder(web).state is HolderState.FIXED


def test_calls_grow_with_pages_and_not_with_instances(aws, net, look, web, monkeypatch):
    monkeypatch.setattr(interfaces, "MANY_INSTANCES", 200)
    for _ in range(210):
        net.instance(web)

    assert len(look.holders(web)) == 210
    assert len([call for call in aws.calls if call.service == "ec2"]) == 2


def test_more_groups_than_a_filter_takes_give_only_their_own_enis(net, look, monkeypatch):
    monkeypatch.setattr(ec2, "MAX_FILTER_VALUES", 2)
    groups = [net.group(f"g{number}") for number in range(3)]
    member = net.eni(groups)
    net.eni([net.group("bystander")])

    assert [eni.id for eni in ec2.enis(look.reader, groups)] == [member]
