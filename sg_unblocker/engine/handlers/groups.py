"""The steps that mark, create, check, associate and delete a group."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from sg_unblocker.aws import ec2
from sg_unblocker.aws.batching import chunks, in_parallel
from sg_unblocker.aws.call import Call
from sg_unblocker.aws.errors import AwsError
from sg_unblocker.engine.handlers.registry import handles
from sg_unblocker.engine.stops import Deferred
from sg_unblocker.engine.writer import GROUP_GONE, StepFailed, Writer
from sg_unblocker.model import phrases, steps, tags
from sg_unblocker.model.journal import Entry, EntryStatus
from sg_unblocker.model.network import Rule, default_egress
from sg_unblocker.planning.assumptions import Lagging
from sg_unblocker.state.store import created_link

MAX_TAGGED_AT_ONCE = 1000
STILL_HELD = ("DependencyViolation", "InvalidGroup.InUse")


@handles(steps.Mark, "CreateTags")
def mark(writer: Writer, step: steps.Mark) -> Entry:
    for some in chunks(step.subjects, MAX_TAGGED_AT_ONCE):
        params = {"Resources": some, "Tags": [{"Key": step.tag, "Value": step.batch}]}
        entry = writer.write_ec2(step, "CreateTags", params)
    return entry


@handles(steps.Untag, "DeleteTags")
def untag(writer: Writer, step: steps.Untag) -> Entry:
    params = {"Resources": [step.group_id], "Tags": [{"Key": step.tag}]}
    return writer.write_ec2(step, "DeleteTags", params, GROUP_GONE)


@handles(steps.CreateGroup, "CreateSecurityGroup", "CreateTags", "RevokeSecurityGroupEgress")
def create(writer: Writer, step: steps.CreateGroup) -> Entry:
    params = {
        "GroupName": step.name,
        "Description": step.description,
        "VpcId": step.vpc_id,
        **({"MaxRules": step.max_rules} if step.max_rules else {}),
        **ec2.tag_specification("security-group", step.tags),
    }
    writer.prepare([step], "ec2", "CreateSecurityGroup", lambda: None)
    with writer.journalled([step]) as (entry,):
        try:
            group_id = writer.send(Call("ec2", "CreateSecurityGroup", params))["GroupId"]
        except AwsError as error:
            if error.code != "InvalidGroup.Duplicate":
                raise
            group_id = ""
    # The call has no client token, so an earlier try or a job of the same batch may have won.
    group_id = group_id or writer.eventually(lambda: _find_own(writer, step))
    writer.link([step], created_link(group_id))
    entry = writer.update(entry, EntryStatus.PENDING, result=group_id)
    strips = (partial(_strip, writer, rule) for rule in _rules_to_strip(writer, step, group_id))
    in_parallel(writer.eventually, strips)
    writer.created[step.ref] = group_id
    return writer.update(entry, EntryStatus.DONE)


def _find_own(writer: Writer, step: steps.CreateGroup) -> str:
    for group in ec2.groups(writer.reader, f"tag:{tags.BATCH}", [step.tags[tags.BATCH]]):
        if (group.vpc_id, group.name) == (step.vpc_id, step.name):
            return group.id
    raise Lagging(f"the name {step.name}, which is taken in {step.vpc_id}")


def _rules_to_strip(writer: Writer, step: steps.CreateGroup, group_id: str) -> Sequence[Rule]:
    """The rules that AWS may have put in a new group. Most VPCs have no IPv6, and so only one.

    A revoke that finds nothing still spends one of five calls a second, and a read does not. That
    adds up only for groups that come by the dozen, which an empty placeholder never does.
    """
    ipv4, ipv6 = default_egress(group_id)
    if step.role != "empty":
        with suppress(AwsError, Deferred):
            found = ec2.groups(writer.reader, "group-id", [group_id])
            # The two are made together, so a read that shows one is not too old for the other.
            if [rule.key for group in found for rule in group.rules] == [ipv4.key]:
                return [ipv4]
    return [ipv4, ipv6]


def _strip(writer: Writer, rule: Rule) -> None:
    """By its properties, because a read could miss a rule this new and call the group empty."""
    params = {"GroupId": rule.group_id, "IpPermissions": [ec2.permission(rule)]}
    writer.take_token("ec2", "RevokeSecurityGroupEgress", must_finish=True)
    try:
        writer.send(Call("ec2", "RevokeSecurityGroupEgress", params))
    except AwsError as error:
        if error.code != "InvalidPermission.NotFound":
            raise


@handles(steps.Verify)
def verify(writer: Writer, step: steps.Verify) -> Entry:
    allowed = {rule.key for rule in (*step.required, *step.tolerated)}
    stripped = {rule.key for rule in default_egress(step.group_id)}

    def compare() -> None:
        found = {rule.key: rule for rule in ec2.rules(writer.reader, [step.group_id])}
        extra = [rule for key, rule in found.items() if key not in allowed]
        missing = [rule for rule in step.required if rule.key not in found]
        if not extra and not missing:
            return
        if writer.recent(step) and all(rule.key in stripped for rule in extra):
            raise Lagging(f"the rules of {step.group_id} to show")
        rule, fault = (
            (extra[0], "has a rule that we did not give it") if extra else (missing[0], "lacks")
        )
        raise StepFailed(f"the new group {fault}: {phrases.access(rule, {})}")

    writer.check_stops()
    writer.eventually(compare)
    return writer.note(step, EntryStatus.CHECKED)


@handles(steps.Associate, "AssociateSecurityGroupVpc")
def associate(writer: Writer, step: steps.Associate) -> Entry:
    return _change_association(writer, step, "AssociateSecurityGroupVpc")


@handles(steps.Disassociate, "DisassociateSecurityGroupVpc")
def disassociate(writer: Writer, step: steps.Disassociate) -> Entry:
    return _change_association(writer, step, "DisassociateSecurityGroupVpc")


def _change_association(
    writer: Writer, step: steps.Associate | steps.Disassociate, operation: str
) -> Entry:
    try:
        return writer.write_ec2(step, operation, {"GroupId": step.group_id, "VpcId": step.vpc_id})
    except AwsError as error:
        # Neither call can be repeated, and no error code is documented for "already done".
        repeated = any(entry.step.key == step.key for entry in writer.recent(step))
        if error.code in STILL_HELD or (repeated and not (error.denied or error.about_credentials)):
            raise Deferred(f"to try again: {error}") from error
        raise


@handles(steps.DeleteGroup, "DeleteSecurityGroup")
def delete(writer: Writer, step: steps.DeleteGroup) -> Entry:
    try:
        return writer.write_ec2(step, "DeleteSecurityGroup", {"GroupId": step.group_id}, GROUP_GONE)
    except AwsError as error:
        if error.code in STILL_HELD:
            raise Deferred(f"to try again: {error}") from error
        raise
