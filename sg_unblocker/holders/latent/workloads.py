"""Configuration from which a service makes ENIs the next time that it runs something."""

from collections.abc import Iterator, Sequence

import jmespath

from sg_unblocker.aws.batching import chunks, in_parallel
from sg_unblocker.aws.reader import Json
from sg_unblocker.holders.calls import unless_gone
from sg_unblocker.holders.latent.source import Naming, Search, Source
from sg_unblocker.holders.services import functions

SERVICES_PER_CALL = 10
PROJECTS_PER_CALL = 100

SERVICE_GROUPS = (
    "[[@], deployments, taskSets][].networkConfiguration.awsvpcConfiguration.securityGroups[]"
)


def _idle_functions(search: Search) -> Iterator[Naming]:
    listed = functions.versions(search.reader)
    for version, enis in functions.served(listed, search.enis()):
        if not enis:
            number = "" if version["version"] == functions.LATEST else version["version"]
            yield Naming(version["name"], version["vpc"]["SecurityGroupIds"], number)


def _ecs_services(search: Search) -> Iterator[Naming]:
    """Also those with tasks: a task's ENI does not always say which service it is for."""
    reader = search.reader

    def batches(cluster: str) -> list[tuple[str, Sequence[str]]]:
        arns = (
            unless_gone(
                lambda: reader.every(
                    "ecs", "ListServices", "serviceArns", cluster=cluster, maxResults=100
                )
            )
            or []
        )
        return [(cluster, some) for some in chunks(arns, SERVICES_PER_CALL)]

    def describe(cluster: str, arns: Sequence[str]) -> list[Naming]:
        answer = (
            unless_gone(
                lambda: reader.get("ecs", "DescribeServices", cluster=cluster, services=list(arns))
            )
            or {}
        )
        return [
            Naming(
                f"{cluster.rpartition('/')[2]}/{service['serviceName']}",
                jmespath.search(SERVICE_GROUPS, service),
            )
            for service in answer.get("services", ())
            if service.get("status") == "ACTIVE"
        ]

    clusters = reader.every("ecs", "ListClusters", "clusterArns")
    work = [batch for found in in_parallel(batches, clusters) for batch in found]
    for references in in_parallel(lambda batch: describe(*batch), work):
        yield from references


def _codebuild_projects(search: Search) -> Iterator[Naming]:
    reader = search.reader
    for names in chunks(reader.every("codebuild", "ListProjects", "projects"), PROJECTS_PER_CALL):
        answer = reader.get("codebuild", "BatchGetProjects", names=list(names))
        for project in answer.get("projects", ()):
            yield Naming(project["name"], project.get("vpcConfig", {}).get("securityGroupIds", ()))


def _glue_connections(search: Search) -> list[Naming]:
    groups = "PhysicalConnectionRequirements.SecurityGroupIdList"
    path = f"ConnectionList[?{groups}].[Name, {groups}]"
    return [
        Naming(*it) for it in search.reader.every("glue", "GetConnections", path, HidePassword=True)
    ]


def _batch_environments(search: Search) -> list[Naming]:
    managed = "managedInstancesProvider.instanceLaunchTemplate.networkConfiguration.securityGroups"
    groups = f"[computeResources.securityGroupIds, computeResources.{managed}][]"
    path = f"computeEnvironments[?status != 'DELETED'].[computeEnvironmentName, {groups}]"
    return [Naming(*it) for it in search.reader.every("batch", "DescribeComputeEnvironments", path)]


def _eks_clusters(search: Search) -> list[Naming]:
    reader = search.reader

    def reference(name: str) -> Naming:
        answer = unless_gone(lambda: reader.get("eks", "DescribeCluster", name=name)) or {}
        cluster: Json = answer.get("cluster", {})
        config = (
            {} if cluster.get("status") == "DELETING" else cluster.get("resourcesVpcConfig", {})
        )
        groups = [*config.get("securityGroupIds", ()), config.get("clusterSecurityGroupId", "")]
        return Naming(name, groups)

    return in_parallel(reference, reader.every("eks", "ListClusters", "clusters"))


IDLE_FUNCTIONS = Source(
    name="idle-lambda",
    covers="Lambda functions and published versions that no ENI serves",
    references=_idle_functions,
    breaks="it cannot start again",
    way_out="give the function other groups, or delete the version",
    actions=("lambda:ListFunctions",),
)

ECS_SERVICES = Source(
    name="ecs-service",
    covers="ECS services, with or without tasks",
    references=_ecs_services,
    breaks="its next task cannot start",
    way_out="give it other groups (aws ecs update-service --network-configuration)",
    actions=("ecs:DescribeServices", "ecs:ListClusters", "ecs:ListServices"),
)

CODEBUILD_PROJECTS = Source(
    name="codebuild-project",
    covers="CodeBuild projects",
    references=_codebuild_projects,
    breaks="its next build fails",
    way_out="give it other groups (aws codebuild update-project --vpc-config)",
    actions=("codebuild:BatchGetProjects", "codebuild:ListProjects"),
)

GLUE_CONNECTIONS = Source(
    name="glue-connection",
    covers="Glue connections, read without their passwords",
    references=_glue_connections,
    breaks="the jobs and crawlers that use it fail",
    way_out="give it other groups (aws glue update-connection)",
    actions=("glue:GetConnections",),
)

BATCH_ENVIRONMENTS = Source(
    name="batch-environment",
    covers="Batch compute environments",
    references=_batch_environments,
    breaks="it turns invalid, and its jobs never start",
    way_out="give it other groups (aws batch update-compute-environment)",
    actions=("batch:DescribeComputeEnvironments",),
)

EKS_CLUSTERS = Source(
    name="eks-cluster",
    covers="The VPC configuration of EKS clusters",
    references=_eks_clusters,
    breaks="the cluster cannot be upgraded, nor its control plane replaced",
    way_out="give it other groups (aws eks update-cluster-config), or delete the cluster",
    actions=("eks:DescribeCluster", "eks:ListClusters"),
)
