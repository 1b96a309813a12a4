"""Groups of one VPC that have the same rules, and so could be one."""

from collections.abc import Hashable

from sg_unblocker.model.index import index
from sg_unblocker.model.network import Group, default_egress
from sg_unblocker.model.snapshot import Snapshot

_AS_CREATED = {rule.access for rule in default_egress("")}


def find_same_rules(snapshot: Snapshot) -> dict[str, Group]:
    """For each group that has a double: the one with the most holders, to merge it into."""

    def rules(group: Group) -> list[Hashable]:
        # A group without rules of its own is a label for other groups' rules, and labels differ.
        access = {
            (*r.access[:-1], "itself") if r.peer == group.id else r.access for r in group.rules
        }
        ours = group.owner == snapshot.target.account
        if access <= _AS_CREATED or group.is_default or group.is_placeholder or not ours:
            return []
        return [(group.vpc_id, frozenset(access))]

    found: dict[str, Group] = {}
    for same in index(snapshot.groups.values(), rules).values():
        keep = min(same, key=lambda group: (-len(snapshot.holders_of(group.id)), group.name))
        found |= {group.id: keep for group in same if group is not keep}
    return found
