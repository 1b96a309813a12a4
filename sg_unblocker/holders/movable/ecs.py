"""ECS services. A change of groups replaces every task."""

from collections.abc import Sequence
from dataclasses import replace

import jmespath

from sg_unblocker.aws.batching import chunks
from sg_unblocker.aws.call import Call
from sg_unblocker.aws.errors import understood
from sg_unblocker.aws.reader import Json, Reader
from sg_unblocker.holders.calls import at_least_one, busy_on, unless_gone
from sg_unblocker.holders.kind import Kind, never
from sg_unblocker.model.holder import Holder, HolderState, Rollout

TASKS_PER_CALL = 100
TASK_ENIS = "tasks[].attachments[].details[?name == 'networkInterfaceId'][].value"


@understood("an ECS service")
def find(reader: Reader, service_id: str) -> list[Holder]:
    """`service_id` is the cluster's name, a slash and the service's."""
    cluster, _, name = service_id.partition("/")
    answer = unless_gone(
        lambda: reader.get(
            "ecs", "DescribeServices", cluster=cluster, services=[name], include=["TAGS"]
        )
    )
    active = (it for it in (answer or {}).get("services", ()) if it["status"] == "ACTIVE")
    return [_holder(service_id, it, _task_enis(reader, cluster, name)) for it in active]


def _task_enis(reader: Reader, cluster: str, name: str) -> tuple[str, ...]:
    arns = reader.every("ecs", "ListTasks", "taskArns", cluster=cluster, serviceName=name)
    answers = (
        reader.get("ecs", "DescribeTasks", cluster=cluster, tasks=list(some))
        for some in chunks(arns, TASKS_PER_CALL)
    )
    return tuple(eni for answer in answers for eni in jmespath.search(TASK_ENIS, answer) or ())


def _holder(service_id: str, service: Json, enis: tuple[str, ...]) -> Holder:
    network = dict(service.get("networkConfiguration", {}).get("awsvpcConfiguration", {}))
    holder = Holder(
        kind=SERVICE.name,
        id=service_id,
        vpc_id="",
        groups=tuple(network.pop("securityGroups", ())),
        aliases=(service["serviceName"],),
        enis=enis,
        tags={tag["key"]: tag.get("value", "") for tag in service.get("tags", ())},
        rollout=Rollout.REDEPLOY,
        settles_in=300,
        settings=network,
    )
    deployments = service.get("deployments", ())
    primary: Json = next((it for it in deployments if it["status"] == "PRIMARY"), {})
    if (controller := service.get("deploymentController", {}).get("type", "ECS")) != "ECS":
        reason = f"its deployment controller is {controller}, so ECS cannot change its groups"
        way_out = "deploy it with the new group through that controller"
        return replace(holder, state=HolderState.FIXED, reason=reason, way_out=way_out)
    if primary.get("rolloutState") == "FAILED":
        reason = f"its rollout failed: {primary.get('rolloutStateReason', 'ECS gives no reason')}"
        way_out = "fix the service and deploy it again"
        return replace(
            holder, state=HolderState.FIXED, reason=reason, failure=reason, way_out=way_out
        )
    # Behind a Classic Load Balancer, a deployment has no rollout state.
    if len(deployments) > 1 or primary.get("rolloutState") == "IN_PROGRESS":
        return replace(holder, state=HolderState.BUSY, reason="its tasks are being replaced")
    return holder


def _read(reader: Reader, known: Holder) -> Holder | None:
    return next((replace(it, vpc_id=known.vpc_id) for it in find(reader, known.id)), None)


def _change(holder: Holder, groups: Sequence[str]) -> Call:
    cluster, _, name = holder.id.partition("/")
    # Whatever is left out is reset, and no groups would mean the VPC's default group.
    network = {"awsvpcConfiguration": {**holder.settings, "securityGroups": at_least_one(groups)}}
    params = {"cluster": cluster, "service": name, "networkConfiguration": network}
    return Call("ecs", "UpdateService", params)


SERVICE = Kind(
    name="ecs-service",
    covers="ECS services",
    claims=never,
    find=lambda *_: (),
    read=_read,
    change=_change,
    busy=busy_on(),
    read_actions=("ecs:DescribeServices", "ecs:DescribeTasks", "ecs:ListTasks"),
    write_actions=("ecs:UpdateService",),
)
