"""The steps that mark a group, create one, and check a placeholder."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from sg_unblocker.aws import ec2
from sg_unblocker.aws.batching import chunks, in_parallel
from sg_unblocker.aws.call import Call
from sg_unblocker.aws.errors import AwsError
from sg_unblocker.engine.writer import Deferred, StepFailed, Writer
from sg_unblocker.model import phrases, tags
from sg_unblocker.model.job import Entry, EntryStatus
from sg_unblocker.model.network import Rule, default_egress
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.model.steps import CreateGroup, Mark, Verify

T = TypeVar("T")

GROUP_GONE = "InvalidGroup.NotFound"
MAX_TAGGED_AT_ONCE = 1000


class _Lagging(Deferred):
    """A read does not show our write yet."""


def _eventually(writer: Writer, action: Callable[[], T]) -> T:
    """Gives AWS a few seconds to catch up with a write. Longer waits belong to later passes."""

    def lagging(error: BaseException) -> bool:
        return isinstance(error, _Lagging) or getattr(error, "code", "") == GROUP_GONE

    return Retrying(
        retry=retry_if_exception(lagging),
        wait=wait_exponential(multiplier=0.25),
        stop=stop_after_attempt(5),
        sleep=writer.aws.clock.sleep,
        reraise=True,
    )(action)


def mark(writer: Writer, step: Mark) -> Entry:
    for some in chunks(step.groups, MAX_TAGGED_AT_ONCE):
        params = {"Resources": some, "Tags": [{"Key": step.tag, "Value": step.batch}]}
        entry = writer.write_ec2(step, "CreateTags", params)
    return entry


def check_mark(writer: Writer, step: Mark, snapshot: Snapshot) -> None:
    """Each store tags first and reads second, so of two that race, at least one sees the other."""

    def read_back() -> None:
        for group in ec2.groups(writer.reader, values=step.groups):
            if step.tag not in group.tags:
                raise _Lagging(f"for the mark on {group} to show")
            if group.tags != {**snapshot.groups[group.id].tags, step.tag: step.batch}:
                raise Deferred(f"to plan again: the tags of {group} have changed")

    _eventually(writer, read_back)


def create(writer: Writer, step: CreateGroup) -> Entry:
    params = {
        "GroupName": step.name,
        "Description": step.description,
        "VpcId": step.vpc_id,
        **ec2.tag_specification("security-group", step.tags),
    }
    writer.take_turn("ec2", "CreateSecurityGroup")
    with writer.journalled([step]) as (entry,):
        try:
            group_id = writer.send(Call("ec2", "CreateSecurityGroup", params))["GroupId"]
        except AwsError as error:
            if error.code != "InvalidGroup.Duplicate":
                raise
            group_id = ""
    # The call has no client token, so an earlier try or a job of the same batch may have won.
    group_id = group_id or _eventually(writer, lambda: _find_own(writer, step))
    entry = writer.update(entry, EntryStatus.PENDING, result=group_id)
    strips = (partial(_strip, writer, rule) for rule in default_egress(group_id))
    in_parallel(partial(_eventually, writer), strips)
    return writer.update(entry, EntryStatus.DONE)


def _find_own(writer: Writer, step: CreateGroup) -> str:
    for group in ec2.groups(writer.reader, f"tag:{tags.BATCH}", [step.tags[tags.BATCH]]):
        if (group.vpc_id, group.name) == (step.vpc_id, step.name):
            return group.id
    raise _Lagging(f"for the name {step.name}, which is taken in {step.vpc_id}")


def _strip(writer: Writer, rule: Rule) -> None:
    """By its properties, because a read could miss a rule this new and call the group empty."""
    params = {"GroupId": rule.group_id, "IpPermissions": [ec2.permission(rule)]}
    writer.take_turn("ec2", "RevokeSecurityGroupEgress")
    try:
        writer.send(Call("ec2", "RevokeSecurityGroupEgress", params))
    except AwsError as error:
        if error.code != "InvalidPermission.NotFound":
            raise


def verify(writer: Writer, step: Verify) -> Entry:
    allowed = {rule.key for rule in (*step.required, *step.tolerated)}
    stripped = {rule.key for rule in default_egress(step.group_id)}

    def compare() -> None:
        found = {rule.key: rule for rule in ec2.rules(writer.reader, [step.group_id])}
        extra = [rule for key, rule in found.items() if key not in allowed]
        missing = [rule for rule in step.required if rule.key not in found]
        if not extra and not missing:
            return
        if writer.recent(step) and all(rule.key in stripped for rule in extra):
            raise _Lagging(f"for the rules of {step.group_id} to show")
        rule, fault = (
            (extra[0], "has a rule that we did not give it") if extra else (missing[0], "lacks")
        )
        raise StepFailed(f"the placeholder {fault}: {phrases.access(rule, {})}")

    _eventually(writer, compare)
    return writer.note(step, EntryStatus.CHECKED)
