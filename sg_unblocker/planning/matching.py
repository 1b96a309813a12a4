"""Whether rules overlap, and whom they admit."""

from collections.abc import Collection, Iterable
from functools import lru_cache
from ipaddress import ip_network

from sg_unblocker.model.network import ALL_PROTOCOLS, ANY_PORT, PeerKind, Rule

CIDRS = (PeerKind.CIDR, PeerKind.CIDR6)
EVERYWHERE = ("0.0.0.0/0", "::/0")


def _ranges(rule: Rule) -> tuple[tuple[int, int], tuple[int, int]]:
    """The rule's ports, or its ICMP type and code."""
    low, high, anything = rule.from_port, rule.to_port, (0, 65535)
    if rule.protocol in ("tcp", "udp") and low != ANY_PORT:
        return (low, high), anything
    icmp_type, code = (anything if it == ANY_PORT else (it, it) for it in (low, high))
    return icmp_type, code


def spans_ports(outer: Rule, inner: Rule) -> bool:
    """Whether one rule's protocol and ports include all of the other's."""
    if outer.protocol != inner.protocol:
        return outer.protocol == ALL_PROTOCOLS
    pairs = zip(_ranges(outer), _ranges(inner), strict=True)
    return all(a[0] <= b[0] and b[1] <= a[1] for a, b in pairs)


def shares_ports(one: Rule, other: Rule) -> bool:
    if one.protocol != other.protocol:
        return ALL_PROTOCOLS in (one.protocol, other.protocol)
    (ports, code), (other_ports, other_code) = _ranges(one), _ranges(other)
    return (
        ports[0] <= other_ports[1]
        and other_ports[0] <= ports[1]
        and code[0] <= other_code[1]
        and other_code[0] <= code[1]
    )


def are_two_ends(one: Rule, other: Rule) -> bool:
    """Whether one could let out what the other lets in."""
    return one.egress != other.egress and shares_ports(one, other)


class RuleIndex:
    """Finds the rules that some packet can match together with a given rule."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = list(rules)
        self._extents = [(*_extent(rule), rule) for rule in self.rules]

    def overlapping(self, rule: Rule) -> list[Rule]:
        egress, low, high, first, last = _extent(rule)
        return [
            other
            for its_egress, its_low, its_high, its_first, its_last, other in self._extents
            if its_low <= high
            and low <= its_high
            and its_first <= last
            and first <= its_last
            and its_egress == egress
            and shares_ports(other, rule)
        ]


@lru_cache(maxsize=65536)
def _addresses(block: str) -> tuple[int, int]:
    """The first and the last. IPv6 comes after IPv4, so that the two never overlap."""
    network = ip_network(block, strict=False)
    start = 0 if network.version == 4 else 2**32
    return start + int(network.network_address), start + int(network.broadcast_address)


def _extent(rule: Rule) -> tuple[bool, int, int, int, int]:
    # The members of a group or a prefix list could have any address.
    addresses = _addresses(rule.peer) if rule.peer_kind in CIDRS else (0, 2**129)
    return rule.egress, *_ranges(rule)[0], *addresses


def within(inner: str, outer: str) -> bool:
    (first, last), (start, end) = _addresses(inner), _addresses(outer)
    return start <= first and last <= end


def admits(rule: Rule, groups: Collection[str], addresses: Iterable[str]) -> bool:
    """Whether the rule's peer takes in a resource with these groups and addresses."""
    if rule.peer_kind in CIDRS:
        return any(within(it, rule.peer) or within(rule.peer, it) for it in addresses)
    return rule.peer in groups


def single_address(rule: Rule) -> str:
    """The one address that the rule names, if it names only one."""
    address, _, length = rule.peer.partition("/")
    return address if length == ("128" if ":" in address else "32") else ""
