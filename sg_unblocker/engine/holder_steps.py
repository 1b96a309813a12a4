"""The steps that change a holder."""

from dataclasses import replace

from sg_unblocker.aws import ec2
from sg_unblocker.aws.call import Call
from sg_unblocker.engine.writer import Deferred, StepFailed, Writer
from sg_unblocker.holders.table import KINDS
from sg_unblocker.model.holder import Holder, HolderState
from sg_unblocker.model.job import Entry, EntryStatus
from sg_unblocker.model.steps import STALE_READ_WINDOW, DeleteEni, Swap


def swap(writer: Writer, step: Swap) -> Entry:
    """Most services replace the whole list and have no lock, so we compare just before we set."""
    planned, kind = step.holder, KINDS[step.holder.kind]
    rehearsal = kind.change(planned, step.to)
    writer.take_turn(rehearsal.service, rehearsal.operation)

    holder = kind.read(writer.reader, planned)
    if holder is None or _differs(holder, planned):
        raise Deferred(f"to plan again: {planned} has changed")
    if _older_than_our_write(writer, holder, step):
        raise Deferred(f"for AWS to show our last change to {holder}")
    if set(step.to) == set(holder.groups) and holder.state is not HolderState.BUSY:
        return writer.note(step, EntryStatus.SKIPPED)
    if holder.state is HolderState.FIXED:
        raise StepFailed(holder.reason)
    if holder.state is not HolderState.READY:
        raise Deferred(f"for {holder}: {holder.reason}")
    writer.stop_if_contested(step)
    return writer.write([replace(step, holder=holder)], kind.change(holder, step.to))[0]


def _differs(holder: Holder, planned: Holder) -> bool:
    """In anything that the plan or the policy went by."""
    return (
        set(holder.groups) != set(planned.groups)
        or (holder.live, holder.deletion_protection) != (planned.live, planned.deletion_protection)
        or not holder.tags.items() <= planned.tags.items()
    )


def _older_than_our_write(writer: Writer, holder: Holder, step: Swap) -> bool:
    """Whether the read lacks the last change that any job made to this holder just now."""
    since = writer.aws.clock.now() - STALE_READ_WINDOW
    edits = [e for e in writer.store.edits(writer.target, holder.key, since) if e.may_have_landed]
    if not edits or not isinstance(last := edits[-1].step, Swap):
        return False
    if edits[-1].status is EntryStatus.PENDING and set(step.to) == set(last.to):
        return False  # Whether or not that write landed, sending it again does no harm.
    before, after, seen = set(last.holder.groups), set(last.to), set(holder.groups)
    return bool(seen & (before - after) or (after - before) - seen)


def delete_eni(writer: Writer, step: DeleteEni) -> Entry:
    eni_id = step.holder.id
    writer.take_turn("ec2", "DeleteNetworkInterface")
    if (eni := ec2.eni(writer.reader, eni_id)) and eni.live:
        raise Deferred(f"to plan again: {eni_id} is in use")
    call = Call("ec2", "DeleteNetworkInterface", {"NetworkInterfaceId": eni_id})
    return writer.write([step], call, "InvalidNetworkInterfaceID.NotFound")[0]
