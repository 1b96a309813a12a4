"""Carries out a step or a bundle, and decides whether its failure is for now or for good."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import replace
from typing import assert_never, cast

from sg_unblocker.aws.errors import AwsError
from sg_unblocker.engine import group_steps, holder_steps, rule_steps
from sg_unblocker.engine.bundles import OneByOne
from sg_unblocker.engine.group_steps import GROUP_GONE
from sg_unblocker.engine.writer import Deferred, StepFailed, Writer
from sg_unblocker.holders.table import KINDS
from sg_unblocker.model import steps
from sg_unblocker.model.job import Entry, EntryStatus
from sg_unblocker.model.network import Rule
from sg_unblocker.model.snapshot import Snapshot

WRITE_ACTIONS = (
    "ec2:AssociateSecurityGroupVpc",
    "ec2:AuthorizeSecurityGroupEgress",
    "ec2:AuthorizeSecurityGroupIngress",
    "ec2:CreateSecurityGroup",
    "ec2:CreateTags",
    "ec2:DeleteNetworkInterface",
    "ec2:DeleteSecurityGroup",
    "ec2:DeleteTags",
    "ec2:DisassociateSecurityGroupVpc",
    "ec2:RevokeSecurityGroupEgress",
    "ec2:RevokeSecurityGroupIngress",
)

STILL_HELD = ("DependencyViolation", "InvalidGroup.InUse", "InvalidNetworkInterface.InUse")
MAX_TRIES = 3  # Passes, each with botocore's own retries.


class Applier:
    def __init__(self, writer: Writer, snapshot: Snapshot, background: Executor) -> None:
        self._writer = writer
        self._snapshot = snapshot
        self._background = background
        self._mark_checks: dict[str, Future[None]] = {}
        self._born: dict[str, str] = {}

    def apply(self, bundle: Sequence[steps.Step]) -> list[Entry]:
        """Raises Deferred unless all are complete; or StepFailed for one, OneByOne for several."""
        resolved = [self._resolved(step) for step in bundle]
        try:
            self._await_marks(resolved)
            return self._dispatch(resolved)
        except (AwsError, StepFailed) as error:
            if isinstance(error, AwsError) and error.about_credentials:
                raise
            step, alone = resolved[0], len(resolved) == 1
            # One rule can fail a whole call, and only a transient error is surely not about one.
            if (
                isinstance(error, AwsError)
                and (alone or error.transient)
                and self._worth_another_try(step, error)
            ):
                raise Deferred(f"to try again: {error}") from error
            if not alone:
                raise OneByOne from error
            self._writer.note(step, EntryStatus.FAILED, str(error))
            raise StepFailed(str(error)) from error

    def _await_marks(self, bundle: Sequence[steps.Step]) -> None:
        """Only a new group, which nothing carries or names, is made before a mark is read back."""
        edits = (step for step in bundle if not isinstance(step, steps.CreateGroup))
        for group_id in (group_id for step in edits for group_id in step.groups):
            if check := self._mark_checks.get(group_id):
                check.result()

    def _worth_another_try(self, step: steps.Step, error: AwsError) -> bool:
        writer = self._writer
        if error.code in STILL_HELD:
            return True
        if isinstance(step, steps.Swap) and KINDS[step.holder.kind].busy(error):
            return True
        if isinstance(step, steps.Associate | steps.Disassociate):
            # Neither can be repeated, and no error code is documented for "already done".
            repeated = any(entry.step.key == step.key for entry in writer.recent(step))
            if repeated and not error.denied:
                return True
        # In one pass, a rule may be tried both in a bundle and alone.
        tries = Counter(entry.bundled for entry in writer.tries(step))
        early = max(tries.values(), default=0) < MAX_TRIES
        if error.not_found:
            # Something vanished, which the next plan allows for, or is too new to be seen.
            return early or any(isinstance(e.step, steps.CreateGroup) for e in writer.recent(step))
        return error.transient and (early or writer.undoing(step))

    def _resolved(self, step: steps.Step) -> steps.Step:
        """The step with the ids of the groups that this pass has created."""

        def real(group_id: str) -> str:
            return self._born.get(group_id, group_id)

        def rule(planned: Rule) -> Rule:
            return replace(planned, group_id=real(planned.group_id), peer=real(planned.peer))

        match step:
            case steps.Authorize() | steps.Revoke():
                return replace(step, rule=rule(step.rule))
            case steps.Swap():
                stand_ins = {group: real(other) for group, other in step.stand_ins.items()}
                return replace(step, to=tuple(map(real, step.to)), stand_ins=stand_ins)
            case steps.Verify():
                return replace(
                    step,
                    group_id=real(step.group_id),
                    required=tuple(map(rule, step.required)),
                    tolerated=tuple(map(rule, step.tolerated)),
                )
            case steps.Associate() | steps.Untag():
                return replace(step, group_id=real(step.group_id))
        return step

    def _dispatch(self, bundle: list[steps.Step]) -> list[Entry]:
        match step := bundle[0]:
            case steps.Authorize():
                return rule_steps.authorize(self._writer, cast(list[steps.Authorize], bundle))
            case steps.Revoke():
                return rule_steps.revoke(self._writer, cast(list[steps.Revoke], bundle))
            case _:
                return [self._alone(step)]

    def _alone(self, step: steps.LoneStep) -> Entry:
        writer = self._writer
        match step:
            case steps.Wait():
                raise Deferred(step.reason)
            case steps.Mark():
                entry = group_steps.mark(writer, step)
                check = self._background.submit(
                    group_steps.check_mark, writer, step, self._snapshot
                )
                self._mark_checks |= dict.fromkeys(step.groups, check)
                return entry
            case steps.Untag():
                untag = {"Resources": [step.group_id], "Tags": [{"Key": step.tag}]}
                return writer.write_ec2(step, "DeleteTags", untag, GROUP_GONE)
            case steps.CreateGroup():
                entry = group_steps.create(writer, step)
                self._born[step.ref] = entry.result
                return entry
            case steps.Associate():
                ends = {"GroupId": step.group_id, "VpcId": step.vpc_id}
                return writer.write_ec2(step, "AssociateSecurityGroupVpc", ends)
            case steps.Verify():
                return group_steps.verify(writer, step)
            case steps.Swap():
                return holder_steps.swap(writer, step)
            case steps.Disassociate():
                ends = {"GroupId": step.group_id, "VpcId": step.vpc_id}
                return writer.write_ec2(step, "DisassociateSecurityGroupVpc", ends)
            case steps.DeleteEni():
                return holder_steps.delete_eni(writer, step)
            case steps.DeleteGroup():
                group = {"GroupId": step.group_id}
                return writer.write_ec2(step, "DeleteSecurityGroup", group, GROUP_GONE)
            case _:
                assert_never(step)
