"""The step that gives a launch template, or an Auto Scaling group's pin, other groups."""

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
from sg_unblocker.model.steps import SwapVersion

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
        first, *others = _likely_calls(step)
        for other in others:
            writer.take_token(*other)
        template = writer.prepare(
            [step], *first, lambda: templates.template_of(writer.reader, step.holder)
        )
        if template and _lacks_our_versions(writer, step, template):
            raise Deferred(f"for AWS to show the new versions of {template.id}")
        if template and template.displaced:
            _journalled(writer, step, [template.copy_of_latest()])
            raise Deferred(f"to plan again: {template.id} has its latest version back")
        holder = template.holder(step.holder) if template else None
        if not needs_the_swap(writer, step, holder):
            return writer.note(step, EntryStatus.SKIPPED)
        assert template and holder
        try:
            return _swap(writer, replace(step, holder=holder), template, holder)
        except AwsError as error:
            if error.code in BUSY:
                raise Deferred(f"to try again: {error}") from error
            raise


def _likely_calls(step: SwapVersion) -> list[tuple[str, str]]:
    """Whose rate limits to wait out before the read, so that no wait comes between two copies."""
    settings = step.holder.settings
    if settings["pin"] == LATEST_VERSION:
        return [("ec2", CREATE)]
    if step.prefer or settings["version"] == settings["latest"]:
        # It only points: back to its old version, or to an earlier step's copy of the latest.
        return [templates.POINTING_CALLS[step.holder.kind]]
    return [("ec2", CREATE), ("ec2", CREATE)]


def _swap(writer: Writer, step: SwapVersion, template: Template, holder: Holder) -> Entry:
    if holder.settings["pin"] == LATEST_VERSION:
        entry = _journalled(writer, step, [template.copy(holder, step.to)])
    elif alike := template.versions_like(holder, step.to):
        number = step.prefer if step.prefer in alike else alike[-1]
        entry = _journalled(writer, step, [template.point(holder, number)])
    else:
        copies = [template.copy(holder, step.to), template.copy_of_latest()]
        entry = _journalled(writer, step, copies)
        call = template.point(holder, _created(entry)[0])
        writer.take_token(call.service, call.operation)
        writer.check_stops(afresh=True)
        writer.send(call)
    return writer.update(entry, EntryStatus.DONE)


def _journalled(writer: Writer, step: SwapVersion, calls: list[Call]) -> Entry:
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


def _lacks_our_versions(writer: Writer, step: SwapVersion, template: Template) -> bool:
    """A copy that was made from a stale listing would bring an old latest version back."""
    return any(
        number not in template.versions
        for entry in writer.recent(step)
        if isinstance(entry.step, SwapVersion)
        and entry.step.holder.settings["template"] == template.id
        for number in _created(entry)
    )
