"""The networks that the benchmarks work on."""

import random

from sg_unblocker.sandbox import Network


def ring(net: Network, size: int) -> tuple[list[str], list[str]]:
    """Groups that each name the next, and are each the only group of one ENI."""
    groups = [net.group(f"ring-{number}", {"ring": "yes"}) for number in range(size)]
    for group, following in zip(groups, [*groups[1:], groups[0]], strict=True):
        net.allow(group, following)
    return groups, [net.eni([group]) for group in groups]


def estate(net: Network, groups: int, enis: int, seed: int = 1) -> list[str]:
    """A random VPC: a tenth of the groups unused, most ENIs on instances, a few popular groups."""
    chance = random.Random(seed)
    ids = [net.group(f"service-{number}", {"team": f"t{number % 20}"}) for number in range(groups)]
    used = ids[: groups - groups // 10]
    for group in used:
        net.allow(group, f"10.{chance.randrange(256)}.0.0/16", 443)
        for peer in chance.sample(used, 2):
            net.allow(group, peer, chance.randrange(1024, 9000))
    for number in range(enis):
        members = {chance.choice(used), *chance.sample(used[:5], chance.randrange(2))}
        if number % 10 == 0:
            net.eni(members)
        else:
            net.instance(members, {"Name": f"node-{number}"})
    return ids


def mesh(net: Network, size: int) -> list[str]:
    """Groups with 25 rules each: 15 for addresses, and two ports for each of five other groups."""
    chance = random.Random(3)
    groups = [net.group(f"mesh-{number}") for number in range(size)]
    for group in groups:
        for number in range(15):
            net.allow(group, f"10.{number}.0.0/16", 443)
        for peer in chance.sample([other for other in groups if other != group], 5):
            net.allow(group, peer, 8080)
            net.allow(group, peer, 9090)
        net.instance([group])
    return groups


def many_rules(net: Network, instances: int, rules: int) -> list[str]:
    """40 groups of rules for address ranges, and instances that each have five of the groups."""
    chance = random.Random(4)
    groups = [net.group(f"ranges-{number}") for number in range(40)]
    ranges = [
        (f"172.16.{third}.0/24", port) for third in range(256) for port in (22, 80, 443, 5432)
    ]
    for group in groups:
        for block, port in chance.sample(ranges, rules):
            net.allow(group, block, port)
    for _ in range(instances):
        net.instance(chance.sample(groups, 5))
    return groups


def dense(net: Network, size: int) -> list[str]:
    """Groups that each have an instance, and name 50 others or as many as there are."""
    groups = [net.group(f"dense-{number}") for number in range(size)]
    for number, group in enumerate(groups):
        for step in range(1, min(51, size)):
            net.allow(group, groups[(number + step) % size], 5432)
        net.instance([group])
    return groups


def star(net: Network, size: int) -> str:
    """A group with one instance, which this many other groups name."""
    hub = net.group("hub")
    net.instance([hub])
    for number in range(size):
        net.allow(net.group(f"spoke-{number}"), hub)
    return hub


def fleet(net: Network, size: int) -> str:
    """A group that this many instances have beside the default group."""
    group = net.group("fleet")
    net.allow(group, "10.9.0.0/16", 443)
    for _ in range(size):
        net.instance([group, net.default_group])
    return group


def templates(net: Network, size: int) -> str:
    """A group that this many launch templates name, each in all of its 20 versions.

    The default differs from the latest, so a move needs three new versions of each.
    """
    group = net.group("fleet")
    for number in range(size):
        net.launch_template(f"template-{number}", [group, net.default_group], *[[group]] * 19)
    return group


def abandoned(net: Network, size: int) -> list[str]:
    """What a destroy leaves behind: a ring of groups, each with the ENI of a node that is gone."""
    groups = [net.group(f"left-{number}") for number in range(size)]
    for group, following in zip(groups, [*groups[1:], groups[0]], strict=True):
        net.allow(group, following)
        net.eni([group], "cni")
    return groups
