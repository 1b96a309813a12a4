"""The ways that Terraform writes a rule: three resources, and blocks inside a group."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from sg_unblocker.model.network import ALL_PROTOCOLS, PROTOCOL_NAMES, Rule
from sg_unblocker.tfplan.change import (
    DEFAULT_GROUP,
    GROUP,
    NEW_GROUP,
    Change,
    Values,
    blocks,
    group_ids,
    is_unknown,
    text,
    texts,
)

_PROTOCOLS = {"all": ALL_PROTOCOLS, **PROTOCOL_NAMES}


class RuleKey(NamedTuple):
    """Equal for two rules that AWS calls duplicates, however each is written."""

    group_id: str
    egress: bool
    access: tuple[str, ...]  # The protocol, and the ports if it has any.
    peer: str


@dataclass(frozen=True)
class RuleType:
    """What a resource calls the parts of a rule."""

    protocol: str
    group_peer: str
    other_peers: tuple[str, ...]

    @property
    def peers(self) -> tuple[str, ...]:
        return (self.group_peer, *self.other_peers)


_LISTS = ("cidr_blocks", "ipv6_cidr_blocks", "prefix_list_ids")
_INLINE = RuleType("protocol", "security_groups", _LISTS)
_ONE_PEER = RuleType(
    "ip_protocol", "referenced_security_group_id", ("cidr_ipv4", "cidr_ipv6", "prefix_list_id")
)
RULE_TYPES: Mapping[str, RuleType] = {
    "aws_vpc_security_group_ingress_rule": _ONE_PEER,
    "aws_vpc_security_group_egress_rule": _ONE_PEER,
    "aws_security_group_rule": RuleType("protocol", "source_security_group_id", _LISTS),
}

# Revokes every rule of a group whose id is not in one of these lists.
EXCLUSIVE_RULES = "aws_vpc_security_group_rules_exclusive"
RULE_ID_LISTS = ("ingress_rule_ids", "egress_rule_ids")


def key_of(rule: Rule) -> RuleKey:
    values = {"protocol": rule.protocol, "from_port": rule.from_port, "to_port": rule.to_port}
    return RuleKey(rule.group_id, rule.egress, _access(values, "protocol"), rule.peer)


def rules_before(change: Change) -> set[RuleKey]:
    """For a group these are all of its rules, since a refresh lists them whoever made them."""
    return set(_rules(change, change.before, {}))


def rules_after(change: Change) -> set[RuleKey]:
    """A group that has no id yet goes by `NEW_GROUP`, as a rule's owner and as its peer."""
    return set(_rules(change, change.after, change.unknown))


def ids_revoked(exclusive: Change) -> set[str]:
    """A list that is not known yet counts as empty."""
    before, after = exclusive.before, exclusive.after
    return {id for key in RULE_ID_LISTS for id in texts(before, key) - texts(after, key)}


def is_same_but_for_peers(change: Change) -> bool:
    protocol = RULE_TYPES[change.type].protocol
    same = _access(change.before, protocol) == _access(change.after, protocol)
    return same and change.keeps("security_group_id", "type")


def _rules(change: Change, values: Values, unknown: Values) -> Iterator[RuleKey]:
    if values and change.type in RULE_TYPES:
        egress = "egress" in change.type or text(values, "type") == "egress"
        group_id = text(values, "security_group_id") or NEW_GROUP
        yield from _keys(RULE_TYPES[change.type], group_id, egress, values, unknown)
    elif change.type in (GROUP, DEFAULT_GROUP):
        for key in ("ingress", "egress"):
            pairs = zip_longest(blocks(values, key), blocks(unknown, key))
            for block, unknown_in_block in pairs:
                group_id, egress = text(values, "id") or NEW_GROUP, key == "egress"
                yield from _keys(_INLINE, group_id, egress, block or {}, unknown_in_block or {})


def _keys(
    names: RuleType, group_id: str, egress: bool, values: Values, unknown: Values
) -> Iterator[RuleKey]:
    peers = group_ids(values, names.group_peer).union(
        *(texts(values, key) for key in names.other_peers)
    )
    if values.get("self"):
        peers.add(group_id)
    # `aws_security_group_rule` shows its source as unknown whenever it has none.
    if is_unknown(unknown, names.group_peer) and (names is _INLINE or not peers):
        peers.add(NEW_GROUP)
    access = _access(values, names.protocol)
    yield from (RuleKey(group_id, egress, access, peer) for peer in peers)


def _access(values: Values, key: str) -> tuple[str, ...]:
    given = text(values, key).lower()
    protocol = _PROTOCOLS.get(given, given)
    ports = (str(values.get("from_port")), str(values.get("to_port")))
    return (protocol, *ports) if protocol in PROTOCOL_NAMES.values() else (protocol,)
