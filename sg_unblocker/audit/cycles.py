"""Finds the groups whose rules name each other, directly or through others."""

from collections.abc import Callable, Iterable, Iterator

from sg_unblocker.model.audit import Cycle
from sg_unblocker.model.snapshot import Snapshot

Neighbours = Callable[[str], Iterable[str]]


def find_cycles(snapshot: Snapshot) -> dict[str, Cycle]:
    """By the id of each member. These are the strongly connected components (Kosaraju)."""

    def named(group_id: str) -> Iterator[str]:
        return (r.peer for r in snapshot.groups[group_id].rules if r.peer in snapshot.groups)

    def referencing_groups(group_id: str) -> Iterator[str]:
        return (rule.group_id for rule in snapshot.rules_naming(group_id))

    seen: set[str] = set()
    finished = [done for start in snapshot.groups for done in _walk(start, named, seen)]
    seen.clear()
    cycles: dict[str, Cycle] = {}
    for start in reversed(finished):
        members = sorted(_walk(start, referencing_groups, seen))
        if len(members) > 1:
            cycles |= dict.fromkeys(members, Cycle(snapshot.target, tuple(members)))
    return cycles


def _walk(start: str, neighbours: Neighbours, seen: set[str]) -> Iterator[str]:
    """Depth first, each group after all that it leads to. A long ring would overflow recursion."""
    if start in seen:
        return
    seen.add(start)
    path = [(start, iter(neighbours(start)))]
    while path:
        following = next((group for group in path[-1][1] if group not in seen), None)
        if following is None:
            yield path.pop()[0]
        else:
            seen.add(following)
            path.append((following, iter(neighbours(following))))
