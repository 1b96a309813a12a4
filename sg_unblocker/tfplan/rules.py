"""The ways that Terraform writes a rule: three resources, and blocks inside a group."""

from collections.abc import Mapping
from dataclasses import dataclass

from sg_unblocker.model.network import ALL_PROTOCOLS, PROTOCOL_NAMES, Rule
from sg_unblocker.tfplan.change import Change, Values, blocks, group_ids, text

_PROTOCOLS = {"all": ALL_PROTOCOLS, **PROTOCOL_NAMES}


@dataclass(frozen=True)
class RuleType:
    """What a resource calls the parts of a rule."""

    protocol: str
    group_peer: str
    other_peers: tuple[str, ...]

    @property
    def peers(self) -> tuple[str, ...]:
        return (self.group_peer, *self.other_peers)


_ONE_PEER = RuleType(
    "ip_protocol", "referenced_security_group_id", ("cidr_ipv4", "cidr_ipv6", "prefix_list_id")
)
RULE_TYPES: Mapping[str, RuleType] = {
    "aws_vpc_security_group_ingress_rule": _ONE_PEER,
    "aws_vpc_security_group_egress_rule": _ONE_PEER,
    "aws_security_group_rule": RuleType(
        "protocol",
        "source_security_group_id",
        ("cidr_blocks", "ipv6_cidr_blocks", "prefix_list_ids"),
    ),
}


def _access(values: Values, key: str) -> tuple[object, ...]:
    """The protocol, with the ports only if it has any."""
    given = text(values, key).lower()
    protocol = _PROTOCOLS.get(given, given)
    ports = (values.get("from_port"), values.get("to_port"))
    return (protocol, *ports) if protocol in PROTOCOL_NAMES.values() else (protocol,)


def _describes(values: Values, protocol: str, peer: str, rule: Rule) -> bool:
    live = {"protocol": rule.protocol, "from_port": rule.from_port, "to_port": rule.to_port}
    same = _access(values, protocol) == _access(live, "protocol")
    return same and rule.peer in group_ids(values, peer)


def is_resource_of(change: Change, rule: Rule) -> bool:
    """For one of the `RULE_TYPES`, and a rule whose peer is a group."""
    names = RULE_TYPES[change.type]
    egress = "egress" in change.type or text(change.before, "type") == "egress"
    return (
        text(change.before, "security_group_id") == rule.group_id
        and egress == rule.egress
        and _describes(change.before, names.protocol, names.group_peer, rule)
    )


def has_inline(group: Values, rule: Rule) -> bool:
    inline = blocks(group, "egress" if rule.egress else "ingress")
    return any(_describes(block, "protocol", "security_groups", rule) for block in inline)


def is_same_but_for_peers(change: Change) -> bool:
    protocol = RULE_TYPES[change.type].protocol
    same = _access(change.before, protocol) == _access(change.after, protocol)
    return same and change.keeps("security_group_id", "type")
