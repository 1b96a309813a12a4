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
