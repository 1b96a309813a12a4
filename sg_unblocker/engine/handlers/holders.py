"""The steps that change a holder."""

from dataclasses import replace

from sg_unblocker.aws import ec2
from sg_unblocker.aws.call import Call
from sg_unblocker.aws.errors import AwsError
from sg_unblocker.engine.handlers.registry import handles
from sg_unblocker.engine.stops import Deferred
from sg_unblocker.engine.writer import StepFailed, Writer
from sg_unblocker.holders.movable import EDITABLE
from sg_unblocker.model.holder import Holder, HolderState, Rollout
from sg_unblocker.model.journal import STALE_READ_WINDOW, Entry, EntryStatus
from sg_unblocker.model.steps import DeleteEni, Swap

# A service that is busy says so in its status, and we wait without asking. An error that only
# may pass, such as a role that Lambda cannot assume, passes within this time or never.
PATIENCE_WITH_ERRORS = 120.0


@handles(Swap)
def swap(writer: Writer, step: Swap) -> Entry:
    """Most services replace the whole list and have no lock, so we compare just before we set."""
    planned, kind = step.holder, EDITABLE[step.holder.kind]
    call = kind.change(planned, step.to)
    holder = writer.prepare(
        [step], call.service, call.operation, lambda: kind.read(writer.reader, planned)
    )
    if not needs_the_swap(writer, step, holder):
        return writer.note(step, EntryStatus.SKIPPED)
    assert holder
    try:
        return writer.write([replace(step, holder=holder)], kind.change(holder, step.to))[0]
    except AwsError as error:
        if not kind.busy(error):
            raise
        if _refused_for(writer, step) < PATIENCE_WITH_ERRORS:
            raise Deferred(f"to try again: {error}") from error
        raise StepFailed(str(error)) from error


def needs_the_swap(writer: Writer, step: Swap, holder: Holder | None) -> bool:
    """`holder` is as just read. Raises Deferred or StepFailed if it cannot be edited now."""
    if holder is None or _differs(holder, step.holder):
        raise Deferred(f"to plan again: {step.holder} has changed")
    if _older_than_our_write(writer, holder, step):
        raise Deferred(f"for AWS to show our last change to {holder}")
    if set(step.to) == set(holder.groups) and holder.state is not HolderState.BUSY:
        return False
    if holder.rollout is Rollout.REDEPLOY and not writer.forward:
        # An undo must get a service out of a rollout that is stuck or has failed.
        return set(step.to) != set(holder.groups)
    if holder.state is HolderState.FIXED:
        raise StepFailed(holder.reason)
    if holder.state is not HolderState.READY:
        raise Deferred(f"for {holder}: {holder.reason}")
    if writer.forward and any(entry.status is EntryStatus.DONE for entry in writer.tries(step)):
        raise StepFailed("someone has put the group back, so it is still wanted")
    return True


def _differs(holder: Holder, planned: Holder) -> bool:
    """In anything that the plan or the policy went by."""
    return (
        set(holder.groups) != set(planned.groups)
        or (holder.live, holder.deletion_protection) != (planned.live, planned.deletion_protection)
        or not holder.tags.items() <= planned.tags.items()
    )


def _older_than_our_write(writer: Writer, holder: Holder, step: Swap) -> bool:
    """Whether the read lacks the last change that any job made to this holder just now."""
    now = writer.clock.now()
    edits = writer.store.edits(writer.target, holder.key, now - STALE_READ_WINDOW)
    edits = [entry for entry in edits if entry.may_have_landed and entry.is_recent(now)]
    if not edits or not isinstance(last := edits[-1].step, Swap):
        return False
    if edits[-1].status is EntryStatus.PENDING and set(step.to) == set(last.to):
        return False  # Whether or not that write landed, sending it again does no harm.
    before, after, seen = set(last.holder.groups), set(last.to), set(holder.groups)
    return bool(seen & (before - after) or (after - before) - seen)


def _refused_for(writer: Writer, step: Swap) -> float:
    """How long the service has been turning this step down, pass after pass."""
    since = now = writer.clock.now()
    for entry in reversed(writer.tries(step)):
        if not 0 <= since - entry.at < PATIENCE_WITH_ERRORS:
            break
        since = entry.at
    return now - since


@handles(DeleteEni, "DeleteNetworkInterface")
def delete_eni(writer: Writer, step: DeleteEni) -> Entry:
    eni_id, operation = step.holder.id, "DeleteNetworkInterface"
    eni = writer.prepare([step], "ec2", operation, lambda: ec2.eni(writer.reader, eni_id))
    if eni and (eni.live or not eni.tags.items() <= step.holder.tags.items()):
        raise Deferred(f"to plan again: {eni_id} has changed")
    call = Call("ec2", operation, {"NetworkInterfaceId": eni_id})
    try:
        return writer.write([step], call, "InvalidNetworkInterfaceID.NotFound")[0]
    except AwsError as error:
        if error.code == "InvalidNetworkInterface.InUse":
            raise Deferred(f"to plan again: {eni_id} is in use") from error
        raise
