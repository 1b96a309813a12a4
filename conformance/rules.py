"""What calls on rules do, above all a call with several rules that AWS refuses."""

from functools import partial

from conformance.assumption import ACCEPTED, Topic, answer, expect
from conformance.scratch import Json, Scratch, tcp

TOPIC = Topic("rules")

CIDR = "192.0.2.0/24"
DEFAULT_QUOTA, HIGHEST_QUOTA = 60, 1000


def _changes_nothing(s: Scratch, operation: str, code: str, group: str, **params: object) -> None:
    before = set(s.rules(group))
    expect(operation, answer(getattr(s.ec2, operation), GroupId=group, **params), code)
    s.wait.settle()
    expect(f"rules that {operation} added or revoked", before ^ set(s.rules(group)), set())


# In each refused call the bad rule is in the middle, to catch work done from either end.
DIRECTIONS = {"ingress": False, "egress": True}


@TOPIC.assumes("An authorize with one duplicate gives InvalidPermission.Duplicate, and adds none")
def _refused_authorize(s: Scratch) -> None:
    for direction, egress in DIRECTIONS.items():
        s.allow(group := s.group(), tcp(2, CIDR), egress=egress)
        operation, code = f"authorize_security_group_{direction}", "InvalidPermission.Duplicate"
        _changes_nothing(s, operation, code, group, IpPermissions=_three_rules())


@TOPIC.assumes(
    "A revoke with one id gone gives InvalidSecurityGroupRuleId.NotFound, and revokes none"
)
def _refused_revoke_by_id(s: Scratch) -> None:
    for direction, egress in DIRECTIONS.items():
        ids = s.allow(group := s.group(), *_three_rules(), egress=egress)
        s.revoke(group, ids[1], egress=egress)
        operation = f"revoke_security_group_{direction}"
        code = "InvalidSecurityGroupRuleId.NotFound"
        _changes_nothing(s, operation, code, group, SecurityGroupRuleIds=ids)


@TOPIC.assumes(
    "A revoke with one unmatched rule gives InvalidPermission.NotFound, and revokes none"
)
def _refused_revoke_by_properties(s: Scratch) -> None:
    for direction, egress in DIRECTIONS.items():
        s.allow(group := s.group(), tcp(1, CIDR), tcp(3, CIDR), egress=egress)
        operation, code = f"revoke_security_group_{direction}", "InvalidPermission.NotFound"
        _changes_nothing(s, operation, code, group, IpPermissions=_three_rules())


def _three_rules() -> list[Json]:
    return [tcp(port, CIDR) for port in (1, 2, 3)]


@TOPIC.assumes("Revoking one peer by id leaves the other peers of that port")
def _revoke_one_peer(s: Scratch) -> None:
    group = s.group()
    [rule] = s.allow(group, tcp(443, s.group()))
    s.allow(group, tcp(443, s.group(), CIDR))
    others = set(s.rules(group)) - {rule}
    s.revoke(group, rule)
    s.wait.settle()
    expect("the rules", set(s.rules(group)), others)


@TOPIC.assumes("A rule reads back with its protocol's name, its description and its peer's account")
def _read_back(s: Scratch) -> None:
    group, peer = s.group(), s.group()
    pairs = [{"GroupId": peer, "Description": "Why"}]
    [by_number] = s.allow(group, tcp(443) | {"IpProtocol": "6", "UserIdGroupPairs": pairs})
    [everything] = s.allow(group, {"IpProtocol": "-1", "UserIdGroupPairs": pairs})
    for rule_id, access in {by_number: ("tcp", 443, 443), everything: ("-1", -1, -1)}.items():
        rule = s.rules(group)[rule_id]
        expect("the ports", (rule["IpProtocol"], rule["FromPort"], rule["ToPort"]), access)
        expect("the description", rule.get("Description"), "Why")
        expect("the peer's account", rule["ReferencedGroupInfo"].get("UserId"), s.account)


def _ports(start: int, count: int, cidr: str = CIDR) -> list[Json]:
    return [tcp(port, cidr) for port in range(start, start + count)]


@TOPIC.assumes("A group takes 60 rules for each direction and IP version")
def _quota(s: Scratch) -> None:
    group = s.group()
    into = partial(answer, s.ec2.authorize_security_group_ingress, GroupId=group)
    out = partial(answer, s.ec2.authorize_security_group_egress, GroupId=group)
    expect("IPv4 in", into(IpPermissions=_ports(1, DEFAULT_QUOTA)), ACCEPTED)
    expect("IPv6 in", into(IpPermissions=_ports(1, DEFAULT_QUOTA, "2001:db8::/32")), ACCEPTED)
    # The group has one outbound rule already.
    expect("IPv4 out", out(IpPermissions=_ports(1, DEFAULT_QUOTA - 1)), ACCEPTED)


@TOPIC.assumes(
    "An authorize past the quota gives RulesPerSecurityGroupLimitExceeded, and adds none"
)
def _past_the_quota(s: Scratch) -> None:
    # The account's quota may have been raised. This step divides none of the usual values, so
    # the refused call has some rules that would have fitted.
    group, step, code = s.group(), 47, ACCEPTED
    for accepted in range(0, HIGHEST_QUOTA + 1, step):
        batch = _ports(accepted + 1, step)
        code = answer(s.ec2.authorize_security_group_ingress, GroupId=group, IpPermissions=batch)
        if code != ACCEPTED:
            break
    expect("the last call", code, "RulesPerSecurityGroupLimitExceeded")
    s.wait.settle()
    inbound = [rule for rule in s.rules(group).values() if not rule["IsEgress"]]
    expect("inbound rules", len(inbound), accepted)
