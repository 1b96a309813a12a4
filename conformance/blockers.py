"""What blocks a delete, and what does not although it breaks afterwards."""

from collections.abc import Callable
from functools import partial

from conformance.assumption import ACCEPTED, Topic, answer, expect
from conformance.scratch import Scratch, tcp

TOPIC = Topic("blockers")


def _delete(s: Scratch, group: str) -> str:
    code = answer(s.ec2.delete_security_group, GroupId=group)
    # Both sg-unblocker and Terraform take these two codes as one.
    return "DependencyViolation" if code == "InvalidGroup.InUse" else code


def _is_blocked_until(s: Scratch, group: str, release: Callable[[], object]) -> None:
    """The second delete shows that nothing else was in the way of the first."""
    expect("the delete", _delete(s, group), "DependencyViolation")
    release()
    s.wait.until("the delete afterwards", lambda: _delete(s, group), ACCEPTED, slow=True)


@TOPIC.assumes("A detached ENI blocks the delete")
def _detached_eni(s: Scratch) -> None:
    eni = s.eni(group := s.group())
    _is_blocked_until(s, group, partial(s.ec2.delete_network_interface, NetworkInterfaceId=eni))


@TOPIC.assumes("A stopped instance blocks the delete")
def _stopped_instance(s: Scratch) -> None:
    s.set_groups(s.instance_eni, group := s.group())
    _is_blocked_until(s, group, partial(s.set_groups, s.instance_eni, s.base_group))


@TOPIC.assumes("An interface endpoint blocks the delete")
def _endpoint(s: Scratch) -> None:
    s.set_endpoint_groups(group := s.group())
    _is_blocked_until(s, group, partial(s.set_endpoint_groups, s.base_group))


def _rule(s: Scratch, egress: bool) -> None:
    group, other = s.group(), s.group()
    [rule] = s.allow(other, tcp(443, group), egress=egress)
    _is_blocked_until(s, group, partial(s.revoke, other, rule, egress=egress))


TOPIC.assumes("Another group's inbound rule blocks the delete")(partial(_rule, egress=False))
TOPIC.assumes("Another group's outbound rule blocks the delete")(partial(_rule, egress=True))


@TOPIC.assumes("An association with another VPC is listed, and blocks the delete")
def _association(s: Scratch) -> None:
    group, kind = s.group(), "security_group_vpc_associations"
    both = {"GroupId": group, "VpcId": s.other_vpc}
    s.once_known(s.ec2.associate_security_group_vpc, **both)
    states = partial(s.find, kind, "SecurityGroupVpcAssociations[].State", "group-id", group)
    s.wait.until("the association", states, ["associated"], slow=True)
    _is_blocked_until(s, group, partial(s.ec2.disassociate_security_group_vpc, **both))


@TOPIC.assumes("A group's own rules do not block it, and go with it")
def _own_rules(s: Scratch) -> None:
    group, peer = s.group(), s.group()
    s.allow(group, tcp(443, group, peer))
    expect("the delete", _delete(s, group), ACCEPTED)
    s.wait.until("the delete of the group that it named", lambda: _delete(s, peer), ACCEPTED)


@TOPIC.assumes("A launch template does not block the delete")
def _launch_template(s: Scratch) -> None:
    group = s.group()
    made = s.ec2.create_launch_template(
        LaunchTemplateName=f"conformance-{s.run_id}",
        LaunchTemplateData={"SecurityGroupIds": [group]},
        **s.tagged("launch-template"),
    )
    s.created.add(made["LaunchTemplate"]["LaunchTemplateId"])
    s.wait.settle()
    expect("the delete", _delete(s, group), ACCEPTED)


@TOPIC.assumes("A peered VPC's rule is listed as a reference, and does not block the delete")
def _peered_rule(s: Scratch) -> None:
    made = s.once_known(
        s.ec2.create_vpc_peering_connection,
        VpcId=s.vpc,
        PeerVpcId=s.other_vpc,
        **s.tagged("vpc-peering-connection"),
    )
    peering = made["VpcPeeringConnection"]["VpcPeeringConnectionId"]
    path, by_id = "VpcPeeringConnections[].Status.Code", "vpc-peering-connection-id"
    status = partial(s.find, "vpc_peering_connections", path, by_id, peering)
    s.wait.until("the peering", status, ["pending-acceptance"])
    s.once_known(s.ec2.accept_vpc_peering_connection, VpcPeeringConnectionId=peering)
    s.wait.until("the peering", status, ["active"])
    group = s.group()
    s.allow(s.group(vpc=s.other_vpc), tcp(443, group))

    def referencing_vpcs() -> list[str]:
        found = s.ec2.describe_security_group_references(GroupId=[group])
        return [each["ReferencingVpcId"] for each in found["SecurityGroupReferenceSet"]]

    s.wait.until("the references", referencing_vpcs, [s.other_vpc])
    expect("the delete", _delete(s, group), ACCEPTED)


@TOPIC.assumes("A VPC's default group cannot be deleted")
def _default_group(s: Scratch) -> None:
    expect("the delete", _delete(s, s.default_group()["GroupId"]), "CannotDelete")
