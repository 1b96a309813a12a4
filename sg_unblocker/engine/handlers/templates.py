"""The steps that give a launch template, or an Auto Scaling group's pin, other groups."""

import threading
from contextlib import nullcontext
from dataclasses import replace

from sg_unblocker.aws.call import Call
from sg_unblocker.aws.errors import AwsError
from sg_unblocker.engine.handlers.holders import needs_the_swap
from sg_unblocker.engine.handlers.registry import handles
from sg_unblocker.engine.stops import Deferred
from sg_unblocker.engine.writer import Writer
from sg_unblocker.holders.movable import templates
from sg_unblocker.holders.movable.templates import Template
from sg_unblocker.model.holder import LATEST_VERSION, Holder
from sg_unblocker.model.ids import new_id
from sg_unblocker.model.journal import Entry, EntryStatus
from sg_unblocker.model.steps import CopyLatest, Step, SwapVersion

Operation = tuple[str, str]  # With its service first.

CREATE = "CreateLaunchTemplateVersion"
BUSY = ("ScalingActivityInProgress", "ResourceContention")

# Each step must see the versions that the one before it has added to its template, and the pins
# that it has changed in its Auto Scaling group. By template id, or by the group's name.
_TEMPLATE_LOCKS: dict[str, threading.Lock] = {}
_ASG_LOCKS: dict[str, threading.Lock] = {}


@handles(SwapVersion)
def swap_version(writer: Writer, step: SwapVersion) -> Entry:
    template_id, asg = step.holder.settings["template"], step.holder.settings["asg"]
    with (
        _ASG_LOCKS.setdefault(asg, threading.Lock()) if asg else nullcontext(),
        _TEMPLATE_LOCKS.setdefault(template_id, threading.Lock()),
    ):
        # No wait may come between two copies, so their tokens are taken before the read.
        paid = _likely_operations(step)
        while True:
            template, holder = _read(writer, step, paid)
            if not needs_the_swap(writer, step, holder):
                return writer.note(step, EntryStatus.SKIPPED)
            calls = _calls(step, template, holder)
            if (needed := [(call.service, call.operation) for call in calls]) == paid:
                break
            paid = needed
        try:
            return _swap(writer, replace(step, holder=holder), template, calls)
        except AwsError as error:
            if error.code in BUSY:
                raise Deferred(f"to try again: {error}") from error
            raise


@handles(CopyLatest)
def copy_latest(writer: Writer, step: CopyLatest) -> Entry:
    with _TEMPLATE_LOCKS.setdefault(step.template_id, threading.Lock()):
        template = writer.prepare(
            [step], "ec2", CREATE, lambda: templates.template(writer.reader, step.template_id, [])
        )
        if template is None:
            return writer.note(step, EntryStatus.SKIPPED)
        _wait_for_our_versions(writer, step, template)
        if template.displaced:
            entry = _journalled(writer, step, [template.copy_of_latest()])
            return writer.update(entry, EntryStatus.DONE)
        # Without the number of the first copy, we cannot tell whether the listing lacks it.
        if any(it.id == step.interrupted and not it.result for it in writer.recent(step)):
            raise Deferred(f"to see whether {template.id} has a new version")
        return writer.note(step, EntryStatus.SKIPPED)


def _likely_operations(step: SwapVersion) -> list[Operation]:
    """Those of `_calls`, as far as the plan shows them. A wrong guess costs a second read."""
    settings = step.holder.settings
    if settings["pin"] == LATEST_VERSION:
        return [("ec2", CREATE)]
    if step.prefer or settings["version"] == settings["latest"]:
        # It only points: back to its old version, or to an earlier step's copy of the latest.
        return [templates.POINTING_CALLS[step.holder.kind]]
    return [("ec2", CREATE), ("ec2", CREATE)]


def _read(writer: Writer, step: SwapVersion, paid: list[Operation]) -> tuple[Template, Holder]:
    for operation in paid[1:]:
        writer.take_token(*operation)
    template = writer.prepare(
        [step], *paid[0], lambda: templates.template_of(writer.reader, step.holder)
    )
    if template:
        _wait_for_our_versions(writer, step, template)
    if not (template and (holder := template.holder(step.holder))):
        raise Deferred(f"to plan again: {step.holder} has changed")
    return template, holder


def _calls(step: SwapVersion, template: Template, holder: Holder) -> list[Call]:
    """Those that are sent first, with no stop between them."""
    if holder.settings["pin"] == LATEST_VERSION:
        return [template.copy(holder, step.to)]
    if alike := template.versions_like(holder, step.to):
        return [template.point(holder, step.prefer if step.prefer in alike else alike[-1])]
    return [template.copy(holder, step.to), template.copy_of_latest()]


def _swap(writer: Writer, step: SwapVersion, template: Template, calls: list[Call]) -> Entry:
    entry = _journalled(writer, step, calls)
    if len(calls) > 1:
        call = template.point(step.holder, _created(entry)[0])
        writer.take_token(call.service, call.operation)
        writer.check_stops(afresh=True)
        writer.send(call)
    return writer.update(entry, EntryStatus.DONE)


def _journalled(writer: Writer, step: Step, calls: list[Call]) -> Entry:
    """Sends calls that no stop may come between. The entry stays pending, with the new numbers."""

    def send(entry: Entry, call: Call) -> Entry:
        if call.operation != CREATE:
            writer.send(call)
            return entry
        # With the token, botocore's own retries add no second version.
        answer = writer.send(Call(call.service, CREATE, {**call.params, "ClientToken": new_id()}))
        numbers = (*_created(entry), answer["LaunchTemplateVersion"]["VersionNumber"])
        return writer.update(entry, EntryStatus.PENDING, result=" ".join(map(str, numbers)))

    with writer.journalled([step]) as (entry,):
        entry = send(entry, calls[0])
    for call in calls[1:]:
        # Until this call, `$Latest` is an older version. So not even Ctrl-C comes before it.
        entry = send(entry, call)
    return entry


def _created(entry: Entry) -> list[int]:
    return [int(number) for number in entry.result.split()]


def _wait_for_our_versions(writer: Writer, step: Step, template: Template) -> None:
    """A copy that was made from a stale listing would bring an old latest version back."""
    for entry in writer.recent(step):
        if _template_id(entry.step) == template.id and {*_created(entry)} - {*template.versions}:
            raise Deferred(f"for AWS to show the new versions of {template.id}")


def _template_id(step: Step) -> str | None:
    if isinstance(step, SwapVersion):
        return str(step.holder.settings["template"])
    return step.template_id if isinstance(step, CopyLatest) else None
