"""The steps that add and revoke rules. Each function takes one bundle."""

from collections.abc import Sequence
from dataclasses import replace

from sg_unblocker.aws import ec2
from sg_unblocker.aws.call import Call
from sg_unblocker.engine.group_steps import GROUP_GONE
from sg_unblocker.engine.writer import Deferred, Writer
from sg_unblocker.model.job import Entry, EntryStatus
from sg_unblocker.model.network import Rule
from sg_unblocker.model.steps import Authorize, Revoke


def authorize(writer: Writer, steps: Sequence[Authorize]) -> list[Entry]:
    first = steps[0].rule
    operation = _operation("Authorize", first)
    params = {
        "GroupId": first.group_id,
        "IpPermissions": [ec2.permission(step.rule) for step in steps],
        **ec2.tag_specification("security-group-rule", first.tags),
    }
    writer.take_turn("ec2", operation)
    return writer.write(steps, Call("ec2", operation, params), "InvalidPermission.Duplicate")


def revoke(writer: Writer, steps: Sequence[Revoke]) -> list[Entry]:
    first = steps[0].rule
    operation = _operation("Revoke", first)
    writer.take_turn("ec2", operation)
    # An id alone is not enough: the rule may have been pointed at another group since the plan.
    found = {rule.key: rule for rule in ec2.rules(writer.reader, [first.group_id])}
    present = []
    for step in steps:
        if step.rule.key in found:
            writer.stop_if_contested(step)
            present.append(replace(step, rule=found[step.rule.key]))
        elif _just_added(writer, step):
            raise Deferred(f"for the new rule in {first.group_id} to show")

    written = {}
    if present:
        ids = [step.rule.id for step in present]
        call = Call("ec2", operation, {"GroupId": first.group_id, "SecurityGroupRuleIds": ids})
        entries = writer.write(present, call, "InvalidSecurityGroupRuleId.NotFound", GROUP_GONE)
        written = {entry.step.key: entry for entry in entries}
    return [written.get(step.key) or writer.note(step, EntryStatus.SKIPPED) for step in steps]


def _just_added(writer: Writer, step: Revoke) -> bool:
    ours = [
        entry.step
        for entry in writer.recent(step)
        if isinstance(entry.step, Authorize | Revoke) and entry.step.rule.key == step.rule.key
    ]
    return bool(ours) and isinstance(ours[-1], Authorize)


def _operation(verb: str, rule: Rule) -> str:
    return f"{verb}SecurityGroup{'Egress' if rule.egress else 'Ingress'}"
