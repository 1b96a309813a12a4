"""How groups are created and listed, and the codes by which a repeated call is told apart."""

from functools import partial

from conformance.assumption import Topic, answer, expect
from conformance.scratch import TAG, Scratch, peer_of, tcp

TOPIC = Topic("groups")


def _starts_with(s: Scratch, group: str, *everywhere: str) -> None:
    def rules() -> set[tuple[bool, str, str]]:
        return {(r["IsEgress"], r["IpProtocol"], peer_of(r)) for r in s.rules(group).values()}

    s.wait.until("its rules", rules, {(True, "-1", cidr) for cidr in everywhere})
    s.revoke(group, *s.rules(group), egress=True)
    s.wait.settle()
    expect("its rules once those are revoked", rules(), set())


@TOPIC.assumes("A new group has one rule, all traffic out, which can be revoked")
def _new_group(s: Scratch) -> None:
    _starts_with(s, s.group(), "0.0.0.0/0")


@TOPIC.assumes("In a VPC with IPv6 it has a second one, to ::/0")
def _new_group_with_ipv6(s: Scratch) -> None:
    _starts_with(s, s.group(vpc=s.other_vpc), "0.0.0.0/0", "::/0")


@TOPIC.assumes("A group is listed with the tags that it was created with")
def _tags(s: Scratch) -> None:
    group = s.group()

    def tag() -> list[str]:
        path = f"SecurityGroups[].Tags[?Key=='{TAG}'][].Value"
        return s.find("security_groups", path, "group-id", group)

    s.wait.until("its tag", tag, [s.run_id])


@TOPIC.assumes("A name that is taken, in any case, gives InvalidGroup.Duplicate")
def _duplicate_name(s: Scratch) -> None:
    s.group("taken")
    for name in ("taken", "TAKEN"):
        code = answer(s.ec2.create_security_group, GroupName=name, Description=name, VpcId=s.vpc)
        expect(f"creating {name}", code, "InvalidGroup.Duplicate")


@TOPIC.assumes("Deleting a deleted group gives InvalidGroup.NotFound")
def _delete_again(s: Scratch) -> None:
    again = partial(answer, s.ec2.delete_security_group, GroupId=s.deleted_group())
    s.wait.until("the second delete", again, "InvalidGroup.NotFound")


@TOPIC.assumes("Describing a deleted group by GroupIds gives InvalidGroup.NotFound")
def _describe_by_id(s: Scratch) -> None:
    gone = s.deleted_group()
    for what, ids in {"alone": [gone], "beside a living group": [s.group(), gone]}.items():
        describe = partial(answer, s.ec2.describe_security_groups, GroupIds=ids)
        s.wait.until(what, describe, "InvalidGroup.NotFound")


@TOPIC.assumes("The group-id filter leaves out a deleted group, and lists the others")
def _describe_by_filter(s: Scratch) -> None:
    gone, living = s.deleted_group(), s.group()
    s.wait.until("the listing", lambda: set(s.groups("group-id", gone, living)), {living})


def _finds_rules(s: Scratch, name: str, egress: bool) -> None:
    first, second, unrelated = s.group(), s.group(), s.group()
    wanted = {s.group(): first, s.group(): second}
    for group, peer in wanted.items():
        s.allow(group, tcp(443, peer), egress=egress)
    s.allow(unrelated, tcp(443, first), egress=not egress)
    s.wait.until("the listing", lambda: set(s.groups(name, first, second)), set(wanted))


@TOPIC.assumes("ip-permission.group-id finds just the groups whose inbound rules name a group")
def _inbound_filter(s: Scratch) -> None:
    _finds_rules(s, "ip-permission.group-id", egress=False)


@TOPIC.assumes("egress.ip-permission.group-id does the same for outbound rules")
def _outbound_filter(s: Scratch) -> None:
    _finds_rules(s, "egress.ip-permission.group-id", egress=True)


@TOPIC.assumes("The owner of a VPC sees its default group")
def _default_group(s: Scratch) -> None:
    expect("the VPC's owner", s.find("vpcs", "Vpcs[].OwnerId", "vpc-id", s.vpc), [s.account])
    s.wait.settle()
    expect("the group's owner", s.default_group()["OwnerId"], s.account)
