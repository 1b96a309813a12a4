"""Rules, holders, steps and traffic in words, the same in plans, journals and notices."""

from collections.abc import Iterable, Iterator, Mapping

from sg_unblocker.model import steps
from sg_unblocker.model.holder import Holder, HolderState, Rollout
from sg_unblocker.model.network import ALL_PROTOCOLS, ANY_PORT, Rule
from sg_unblocker.model.plan import Difference, GroupPlan, TrafficChange

Names = Mapping[str, str]

MOST_NAMED = 3


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" + ("" if number == 1 else "s")


def ports(rule: Rule) -> str:
    protocol, low, high = rule.protocol, rule.from_port, rule.to_port
    if protocol == ALL_PROTOCOLS:
        return "all traffic"
    if protocol.isdigit():
        return f"protocol {protocol}"
    if low == ANY_PORT or (low, high) == (0, 65535):
        return f"all {protocol}"
    if protocol.startswith("icmp"):
        return f"{protocol} type {low}" + ("" if high == ANY_PORT else f" code {high}")
    return f"{protocol}/{low}" + ("" if low == high else f"-{high}")


def access(rule: Rule, names: Names) -> str:
    return f"{ports(rule)} {'to' if rule.egress else 'from'} {names.get(rule.peer, rule.peer)}"


def rule_in_group(rule: Rule, names: Names) -> str:
    return f"{access(rule, names)} in {names.get(rule.group_id, rule.group_id)}"


def difference(change: Difference, verb: str, names: Names) -> tuple[str, str]:
    """What is lost or gained, and the part of it that the resource `verb` through other rules."""
    rule = change.rule
    others = [other for other in change.except_for if other.access != rule.access]
    joined = ", whose members change" if len(others) < len(change.except_for) else ""
    rest = ", ".join(access(other, names) for other in others)
    return access(rule, names) + joined, f" ({verb} {rest})" if rest else ""


def traffic(changes: Iterable[TrafficChange], names: Names) -> Iterator[str]:
    """One line for each rule that is lost or gained."""
    for change in changes:
        who = ", ".join(member.label for member in change.members[:MOST_NAMED])
        if more := len(change.members[MOST_NAMED:]):
            who += f" and {more} more"
        for lost in change.lost:
            yield f"Lost: {''.join(difference(lost, 'keeps', names))}, for {who}"
        for gained in change.gained:
            yield f"Gained: {''.join(difference(gained, 'already has', names))}, for {who}"


def notes(verdict: GroupPlan) -> Iterator[str]:
    if stack := verdict.group.stack:
        yield (
            f"CloudFormation stack {stack} owns {verdict.group}: unless it is taken out of the "
            "template too, the stack drifts and its updates may fail"
        )
    yield from verdict.notes


def condition(holder: Holder) -> str:
    if holder.unexplained:
        return f"{holder.state}, and live until it is gone"
    if holder.state is HolderState.READY:
        return "live" if holder.live else "detached"
    if holder.state is HolderState.FIXED:
        return "cannot be edited" if holder.live else "detached, cannot be edited"
    return holder.state.value


def describe(step: steps.Step, names: Names) -> str:
    def name(group_id: str) -> str:
        return names.get(group_id, group_id)

    match step:
        case steps.Wait():
            return f"wait {step.reason}"
        case steps.Mark():
            which = (
                name(step.subjects[0])
                if len(step.subjects) == 1
                else f"{len(step.subjects)} groups"
            )
            return f"mark {which} as being worked on"
        case steps.Untag():
            return f"take the tag {step.tag} off {name(step.group_id)}"
        case steps.CreateGroup():
            what = {
                "empty": "an empty placeholder",
                "mirror": f"a mirror of {name(step.subjects[0])}",
                "restored": f"the group {step.name}",
                "target": f"the group {step.name}",
            }
            return f"create {what[step.role]} in {step.vpc_id}"
        case steps.Associate():
            return f"associate {name(step.group_id)} with {step.vpc_id}"
        case steps.Authorize():
            how_long = ", while holders move" if step.temporary else ""
            return f"allow {rule_in_group(step.rule, names)}{how_long}"
        case steps.Verify():
            return f"check the rules of {name(step.group_id)}"
        case steps.Swap():
            redeploys = step.holder.rollout is Rollout.REDEPLOY
            return _swap(step, names) + (", which replaces every task" if redeploys else "")
        case steps.CopyLatest():
            return f"make sure that {step.template_id} has its latest version back"
        case steps.Revoke():
            return f"revoke {rule_in_group(step.rule, names)}"
        case steps.Disassociate():
            return f"disassociate {name(step.group_id)} from {step.vpc_id}"
        case steps.DeleteEni() | steps.DeleteEndpoint():
            return f"delete {step.holder}"
        case steps.DeleteGroup():
            return f"delete {name(step.group_id)}"
    raise NotImplementedError(f"no words for the step {step.action}")


def _swap(step: steps.Swap, names: Names) -> str:
    off = ", ".join(names.get(it, it) for it in step.holder.groups if it not in step.to)
    on = ", ".join(names.get(it, it) for it in step.to if it not in step.holder.groups)
    if off and on:
        return f"swap {off} for {on} on {step.holder}"
    if off:
        return f"take {off} off {step.holder}"
    return f"put {on} on {step.holder}" if on else f"check the groups of {step.holder}"
