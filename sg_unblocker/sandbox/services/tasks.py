"""ECS services that run tasks, and their rollouts.

A rollout starts the new tasks at once. After `delays.service` it ends, and the old tasks stop.
Their ENIs go `delays.termination` later.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from sg_unblocker.sandbox.calls import AwsError, Call, Json
from sg_unblocker.sandbox.ec2 import interfaces, lookup
from sg_unblocker.sandbox.ec2.records import Eni, Subnet
from sg_unblocker.sandbox.ec2.shapes import SHAPES
from sg_unblocker.sandbox.network import Groups, Network, builder, group_set
from sg_unblocker.sandbox.services.handlers import CAMEL_CASE
from sg_unblocker.sandbox.services.referrers import Referrer
from sg_unblocker.sandbox.store import Record
from sg_unblocker.sandbox.world import Region, handles

# What becomes of a rollout whose tasks never get healthy. It depends on the circuit breaker.
Trouble = Literal["stuck", "fails", "rolls back"]


@dataclass(frozen=True, kw_only=True)
class Task(Record):
    service: str
    eni: str

    def links(self) -> Iterable[str]:
        return (self.service,)

    def dump(self) -> None:
        return None


@dataclass
class Rollouts:
    trouble: dict[str, Trouble] = field(default_factory=dict)
    begun: dict[str, int] = field(default_factory=dict)


@builder
def ecs_service(
    net: Network, name: str, groups: Groups, tasks: int = 2, controller: str = "ECS"
) -> str:
    """`name` is `cluster/service`."""
    settings = {
        "desiredCount": tasks,
        "deploymentController": {"type": controller},
        "deployments": [_deployment("PRIMARY", "COMPLETED", group_set(groups))],
    }
    network = {"subnets": net.subnet_ids, "assignPublicIp": "ENABLED"}
    service = Referrer(
        id=f"ecs-service/{name}",
        kind="ecs-service",
        name=name,
        groups=group_set(groups),
        settings=settings,
        network=network,
    )
    _start_tasks(net.store, net.store.put(service))
    return service.id


def break_next_rollout(net: Network, service_id: str, how: Trouble) -> None:
    net.world.part(Rollouts).trouble[service_id] = how


def task_enis(net: Network, service_id: str) -> list[str]:
    with net.world.locked():
        return [task.eni for task in net.store[Task].linked(service_id)]


def _deployment(status: str, state: str, groups: Iterable[str]) -> Json:
    network = {"awsvpcConfiguration": {"securityGroups": sorted(groups)}}
    return {"status": status, "rolloutState": state, "networkConfiguration": network}


def _start_tasks(region: Region, service: Referrer) -> None:
    for _ in range(service.settings.get("desiredCount", 0)):
        eni = interfaces.create(
            region, service.network["subnets"][0], service.groups, SHAPES["ecs"]
        )
        arn = region.arn("ecs", f"task/{region.world.new_uuid()}")
        region.put(Task(id=arn, service=service.id, eni=eni.id))


def _set(region: Region, service: Referrer, *deployments: Json, **changes: object) -> Referrer:
    settings = region[Referrer][service.id].settings | {"deployments": list(deployments)}
    return region.update(service, settings=settings, **changes)


@handles("ecs", "UpdateService")
def update_service(region: Region, call: Call) -> Json:
    old = region[Referrer][f"ecs-service/{call['cluster']}/{call['service']}"]
    if old.settings.get("deploymentController", {}).get("type", "ECS") != "ECS":
        raise AwsError("InvalidParameterException", "Unable to update network parameters.")
    network = {"assignPublicIp": "DISABLED", **call["networkConfiguration"]["awsvpcConfiguration"]}
    vpc_id = region[Subnet][network["subnets"][0]].vpc_id
    asked = network.pop("securityGroups", None) or [lookup.default_group(region, vpc_id)]
    groups, old_tasks = lookup.attachable(region, vpc_id, asked), region[Task].linked(old.id)
    before = _deployment("ACTIVE", "COMPLETED", old.groups)
    rolling = _deployment("PRIMARY", "IN_PROGRESS", groups)
    new = _set(region, old, rolling, before, groups=groups, network=network)
    rollouts = region.world.part(Rollouts)
    number = rollouts.begun[old.id] = rollouts.begun.get(old.id, 0) + 1
    if not (trouble := rollouts.trouble.pop(old.id, None)):
        _start_tasks(region, new)

    def end() -> None:
        if rollouts.begun[old.id] != number or trouble == "stuck":
            return
        if trouble == "fails":
            _set(region, new, _deployment("PRIMARY", "FAILED", groups), before)
        elif trouble == "rolls back":
            _set(region, new, _deployment("PRIMARY", "COMPLETED", old.groups), groups=old.groups)
        else:
            _set(region, new, _deployment("PRIMARY", "COMPLETED", groups))
            for task in old_tasks:
                region.remove(task)
                eni = region[Eni][task.eni]
                region.world.later(region.world.delays.termination, partial(region.remove, eni))

    region.world.later(region.world.delays.service, end)
    return {}


@handles("ecs", "ListTasks")
def list_tasks(region: Region, call: Call) -> Json:
    tasks = region[Task].linked(f"ecs-service/{call['cluster']}/{call['serviceName']}")
    return CAMEL_CASE.page(region, call, "taskArns", tasks, lambda task: task.id)


@handles("ecs", "DescribeTasks")
def describe_tasks(region: Region, call: Call) -> Json:
    if not 0 < len(call["tasks"]) <= 100:
        raise AwsError("InvalidParameterException", "Name between 1 and 100 tasks.")

    def render(task: Task) -> Json:
        details = [{"name": "networkInterfaceId", "value": task.eni}]
        return {"taskArn": task.id, "attachments": [{"details": details}]}

    return {"tasks": list(map(render, filter(None, map(region[Task].get, call["tasks"]))))}
