"""The step that deletes GuardDuty's endpoint."""

from sg_unblocker.aws.call import Call
from sg_unblocker.aws.errors import AwsError
from sg_unblocker.blockers.candidates import read_endpoints
from sg_unblocker.engine.handlers.registry import COMMAND_ACTIONS, handles
from sg_unblocker.engine.stops import Deferred
from sg_unblocker.engine.writer import Writer
from sg_unblocker.model.holder import HolderState
from sg_unblocker.model.journal import Entry, EntryStatus
from sg_unblocker.model.steps import DeleteEndpoint

OPERATION = "DeleteVpcEndpoints"
COMMAND_ACTIONS.add(f"ec2:{OPERATION}")


@handles(DeleteEndpoint)
def delete_endpoint(writer: Writer, step: DeleteEndpoint) -> Entry:
    """AWS deletes an endpoint that is in use, so our last read is the only guard."""
    planned = step.holder
    found = writer.prepare(
        [step], "ec2", OPERATION, lambda: read_endpoints(writer.reader, [planned.id])
    )
    if not found:
        return writer.note(step, EntryStatus.SKIPPED)
    if (found[0].holder.state, found[0].holder.tags) != (HolderState.LEFTOVER, planned.tags):
        raise Deferred(f"to plan again: {planned} or its VPC has changed")
    status = EntryStatus.DONE
    with writer.journalled([step]) as (entry,):
        answer = writer.send(Call("ec2", OPERATION, {"VpcEndpointIds": [planned.id]}))
        # This call reports a failure in its answer.
        for item in answer.get("Unsuccessful", ()):
            problem = item.get("Error", {})
            code, message = problem.get("Code", "Unknown"), problem.get("Message", "")
            if not (error := AwsError(f"ec2:{OPERATION}", code, message)).not_found:
                raise error
            status = EntryStatus.SKIPPED
    return writer.update(entry, status)
