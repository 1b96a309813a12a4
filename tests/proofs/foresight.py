"""Reads a plan's `traffic` the way its documentation says to, and names the flows it means."""

from ipaddress import ip_address, ip_network
from itertools import product

from sg_unblocker.sandbox.flows import Interface


class Moment:
    """The hosts and rules at one time."""

    def __init__(self, aws, net):
        self.hosts = aws.hosts()
        self.rules = {id: group["rules"] for id, group in aws.state().items() if "rules" in group}
        # A plan knows an instance by its first ENI, and the members of other groups by theirs.
        self.ids = {
            name: {name, *net.enis_of(name)[: 1 if name.startswith("i-") else None]}
            for name in self.hosts
        }

    def interfaces(self, name):
        return (
            self.hosts[name].interfaces if name in self.hosts else [Interface((name,), frozenset())]
        )


def foreseen(plan, what, flows, then, otherwise):
    """Of the flows that exist at one moment, those that the plan says do not at the other."""

    def end(flow, egress, mine, peer, address, peer_otherwise):
        """Whether this end allows a path then, and whether the plan says that this changes."""
        name = flow.source if egress else flow.destination
        if name not in then.hosts:
            return True, False

        def match(rule, other):
            return _matches(rule, egress, flow, address, other.groups)

        allowed = any(match(rule, peer) for group in mine.groups for rule in then.rules[group])
        changes = any(
            match(item, peer) and not any(match(rule, peer_otherwise) for rule in item["except"])
            for change in plan["traffic"]
            if then.ids[name].intersection(change["resources"])
            for item in change[what]
        )
        return allowed, changes

    def every_path_changes(flow):
        sources, destinations = (
            zip(then.interfaces(name), otherwise.interfaces(name), strict=True) for name in flow[:2]
        )
        both_inside = flow.source in then.hosts and flow.destination in then.hosts
        for (out, out_otherwise), (into, into_otherwise) in product(sources, destinations):
            pairs = zip(out.addresses, into.addresses, strict=False)
            for sender, receiver in pairs if both_inside else [flow[:2]]:
                leaves, leaving_changes = end(flow, True, out, into, receiver, into_otherwise)
                enters, entering_changes = end(flow, False, into, out, sender, out_otherwise)
                if leaves and enters and not (leaving_changes or entering_changes):
                    return False
        return True

    return set(filter(every_path_changes, flows))


def _matches(rule, egress, flow, address, groups):
    if rule.get("egress", rule.get("direction") == "egress") != egress:
        return False
    low, high = rule["from_port"], rule["to_port"]
    on_port = (
        low <= flow.port <= high if flow.protocol in ("tcp", "udp") else low in (-1, flow.port)
    )
    if rule["protocol"] != "-1" and not (rule["protocol"] == flow.protocol and on_port):
        return False
    peer = rule["peer"]
    if "/" not in peer:
        return peer == address or peer in groups
    return ip_address("100.64.0.255" if address.startswith("pl-") else address) in ip_network(peer)
