"""Configuration that names groups and holds none, so that they can be deleted under it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from moto.backends import get_backend

from sg_unblocker.sandbox.calls import AwsError, Call, Json
from sg_unblocker.sandbox.ec2.records import LaunchTemplate
from sg_unblocker.sandbox.listing import Paging
from sg_unblocker.sandbox.network import Groups, Network, builder, group_set
from sg_unblocker.sandbox.services.handlers import CAMEL_CASE, NEXT_TOKEN
from sg_unblocker.sandbox.store import Member, Record
from sg_unblocker.sandbox.world import Region, handles

# `configurations` adds its own.
REFERRERS = [
    "batch-environment",
    "codebuild-project",
    "ecs-capacity-provider",
    "ecs-service",
    "eks-cluster",
    "eks-node-group",
    "glue-connection",
    "launch-configuration",
    "schedule",
]
_AUTO_SCALING = Paging(limit="MaxRecords", least=1, most=100, default=50)
_MAX_SERVICES, _MAX_PROJECTS = 10, 100


@dataclass(frozen=True, kw_only=True)
class Referrer(Member):
    """The id is `kind/name`."""

    missing_status = 404

    kind: str
    name: str
    settings: Json = field(default_factory=dict)
    """More of what describes it, under the API's names."""
    network: Json = field(default_factory=dict)
    """For an ECS service: what its network configuration has besides the groups."""

    def links(self) -> Iterable[str]:
        return (self.kind,)


@builder
def refer(net: Network, /, kind: str, name: str, groups: Groups, **settings: Any) -> str:
    """One of `REFERRERS`. What is part of an ECS or EKS cluster is named `cluster/name`."""
    if kind not in REFERRERS:
        raise LookupError(f"{kind} is not one of {REFERRERS}")
    id, ids = f"{kind}/{name}", group_set(groups)
    return net.store.put(Referrer(id=id, kind=kind, name=name, groups=ids, settings=settings)).id


@builder
def auto_scaling_group(
    net: Network, name: str, template: str, version: int | str, *, override: bool = False
) -> str:
    """With `override`, the template is named only by one instance type of a mixed policy."""
    template_name = net.store[LaunchTemplate][template].name
    named = {
        "LaunchTemplateId": template,
        "LaunchTemplateName": template_name,
        "Version": str(version),
    }
    overrides = [{"InstanceType": "m7g.large", "LaunchTemplateSpecification": named}]
    mixed = {
        "LaunchTemplate": {"Overrides": overrides},
        "InstancesDistribution": {"OnDemandBaseCapacity": 2},
    }
    settings = {"MixedInstancesPolicy": mixed} if override else {"LaunchTemplate": named}
    kind = "auto-scaling-group"
    return net.store.put(Referrer(id=f"{kind}/{name}", kind=kind, name=name, settings=settings)).id


@builder
def event_target(net: Network, rule: str, groups: Groups, bus: str = "default") -> None:
    """A rule whose target, `task`, runs an ECS task. moto answers for EventBridge."""
    events = get_backend("events")[net.account][net.region]
    if bus not in events.event_buses:
        events.create_event_bus(bus)
    events.put_rule(rule, event_pattern='{"source": ["app"]}', event_bus_arn=bus)
    target = {"Id": "task", **_ecs_target(net.store, group_set(groups))}
    events.put_targets(rule, bus, [target])


def _ecs_target(region: Region, groups: Iterable[str]) -> Json:
    network = {"awsvpcConfiguration": {"SecurityGroups": sorted(groups)}}
    task = region.arn("ecs", "task-definition/job:1")
    return {
        "Arn": region.arn("ecs", "cluster/jobs"),
        "EcsParameters": {"TaskDefinitionArn": task, "NetworkConfiguration": network},
    }


def _one(region: Region, kind: str, name: str) -> Referrer:
    return region[Referrer][f"{kind}/{name}"]


def _those(region: Region, kind: str, names: list[str], most: int) -> list[Referrer]:
    if not 0 < len(names) <= most:
        raise AwsError("InvalidParameterException", f"Name between 1 and {most} at a time.")
    return [found for name in names if (found := region[Referrer].get(f"{kind}/{name}"))]


def _lists(
    kind: str,
    service: str,
    action: str,
    key: str,
    paging: Paging,
    render: Callable[[Referrer], Any],
) -> None:
    @handles(service, action)
    def listing(region: Region, call: Call) -> Json:
        return paging.page(region, call, key, region[Referrer].linked(kind), render)


_lists(
    "auto-scaling-group",
    "autoscaling",
    "DescribeAutoScalingGroups",
    "AutoScalingGroups",
    _AUTO_SCALING,
    lambda each: {"AutoScalingGroupName": each.name} | each.settings,
)
_lists(
    "launch-configuration",
    "autoscaling",
    "DescribeLaunchConfigurations",
    "LaunchConfigurations",
    _AUTO_SCALING,
    lambda each: {"LaunchConfigurationName": each.name, "SecurityGroups": sorted(each.groups)},
)
_lists(
    "batch-environment",
    "batch",
    "DescribeComputeEnvironments",
    "computeEnvironments",
    CAMEL_CASE,
    lambda each: {
        "computeEnvironmentName": each.name,
        "computeResources": {"securityGroupIds": sorted(each.groups)},
        "status": "VALID",
        **each.settings,
    },
)
_lists("codebuild-project", "codebuild", "ListProjects", "projects", CAMEL_CASE, lambda e: e.name)
_lists("eks-cluster", "eks", "ListClusters", "clusters", CAMEL_CASE, lambda each: each.name)


@handles("codebuild", "BatchGetProjects")
def get_projects(region: Region, call: Call) -> Json:
    projects = _those(region, "codebuild-project", call["names"], _MAX_PROJECTS)
    return {
        "projects": [
            {"name": each.name, "vpcConfig": {"securityGroupIds": sorted(each.groups)}}
            for each in projects
        ]
    }


@handles("eks", "DescribeCluster")
def describe_eks_cluster(region: Region, call: Call) -> Json:
    cluster = _one(region, "eks-cluster", call["name"])
    config = {"securityGroupIds": sorted(cluster.groups)}
    described = {"name": cluster.name, "status": "ACTIVE", "resourcesVpcConfig": config}
    return {"cluster": described | cluster.settings}


def _in_cluster(region: Region, kind: str, cluster: str) -> list[Referrer]:
    prefix = cluster.rpartition("/")[2] + "/"
    return [each for each in region[Referrer].linked(kind) if each.name.startswith(prefix)]


@handles("eks", "ListNodegroups")
def list_node_groups(region: Region, call: Call) -> Json:
    found = _in_cluster(region, "eks-node-group", call["clusterName"])
    return CAMEL_CASE.page(region, call, "nodegroups", found, lambda e: e.name.partition("/")[2])


@handles("eks", "DescribeNodegroup")
def describe_node_group(region: Region, call: Call) -> Json:
    found = _one(region, "eks-node-group", f"{call['clusterName']}/{call['nodegroupName']}")
    access = {"remoteAccess": {"sourceSecurityGroups": sorted(found.groups)}}
    return {"nodegroup": call.params | access | found.settings}


@handles("ecs", "DescribeCapacityProviders")
def describe_capacity_providers(region: Region, call: Call) -> Json:
    """Those of Managed Instances show only when their cluster is named."""

    def render(provider: Referrer) -> Json:
        template = {"networkConfiguration": {"securityGroups": sorted(provider.groups)}}
        return {
            "name": provider.name.partition("/")[2],
            "status": "ACTIVE",
            "managedInstancesProvider": {"instanceLaunchTemplate": template},
            **provider.settings,
        }

    found = _in_cluster(region, "ecs-capacity-provider", call.get("cluster", ""))
    return CAMEL_CASE.page(region, call, "capacityProviders", found, render)


@handles("glue", "GetConnections")
def get_connections(region: Region, call: Call) -> Json:
    def render(connection: Referrer) -> Json:
        return {
            "Name": connection.name,
            "ConnectionProperties": {} if call.get("HidePassword") else {"PASSWORD": "secret"},
            "PhysicalConnectionRequirements": {"SecurityGroupIdList": sorted(connection.groups)},
        }

    connections = region[Referrer].linked("glue-connection")
    return NEXT_TOKEN.page(region, call, "ConnectionList", connections, render)


def _schedule(region: Region, schedule: Referrer) -> Json:
    target = schedule.settings.get("Target") or _ecs_target(region, schedule.groups)
    return {"Name": schedule.name, "GroupName": "default", "Target": target}


@handles("scheduler", "ListSchedules")
def list_schedules(region: Region, call: Call) -> Json:
    def summary(schedule: Referrer) -> Json:
        whole = _schedule(region, schedule)
        return whole | {"Target": {"Arn": whole["Target"]["Arn"]}}

    return NEXT_TOKEN.page(region, call, "Schedules", region[Referrer].linked("schedule"), summary)


@handles("scheduler", "GetSchedule")
def get_schedule(region: Region, call: Call) -> Json:
    return _schedule(region, _one(region, "schedule", call["Name"]))


@handles("ecs", "ListClusters")
def list_ecs_clusters(region: Region, call: Call) -> Json:
    parts = (*map(region[Referrer].linked, ("ecs-service", "ecs-capacity-provider")),)
    names = {each.name.partition("/")[0] for of_kind in parts for each in of_kind}
    clusters = [Record(id=region.arn("ecs", f"cluster/{name}")) for name in names]
    return CAMEL_CASE.page(region, call, "clusterArns", clusters, lambda cluster: cluster.id)


@handles("ecs", "ListServices")
def list_services(region: Region, call: Call) -> Json:
    return replace(CAMEL_CASE, default=10).page(
        region,
        call,
        "serviceArns",
        _in_cluster(region, "ecs-service", call["cluster"]),
        lambda service: region.arn("ecs", f"service/{service.name}"),
    )


@handles("ecs", "DescribeServices")
def describe_services(region: Region, call: Call) -> Json:
    def render(service: Referrer) -> Json:
        network = {
            "awsvpcConfiguration": {"securityGroups": sorted(service.groups), **service.network}
        }
        return {
            "serviceName": service.name.partition("/")[2],
            "status": "ACTIVE",
            "desiredCount": 0,
            "runningCount": 0,
            "networkConfiguration": network,
            **service.settings,
        }

    cluster = call["cluster"].rpartition("/")[2]
    names = [f"{cluster}/{it.rpartition('/')[2]}" for it in call["services"]]
    return {"services": [*map(render, _those(region, "ecs-service", names, _MAX_SERVICES))]}
