"""ECS services, whose next task gets the groups in their network configuration."""

from collections.abc import Iterator, Sequence

import jmespath

from sg_unblocker.aws.batching import chunks, in_parallel
from sg_unblocker.holders.calls import unless_gone
from sg_unblocker.holders.latent.source import Search, Source
from sg_unblocker.holders.reads import Naming

SERVICES_PER_CALL = 10

SERVICE_GROUPS = (
    "[[@], deployments, taskSets][].networkConfiguration.awsvpcConfiguration.securityGroups[]"
)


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
                f"{cluster.rpartition('/')[2]}/{service.get('serviceName')}",
                jmespath.search(SERVICE_GROUPS, service),
            )
            for service in answer.get("services", ())
            if service.get("status") == "ACTIVE"
        ]

    clusters = reader.every("ecs", "ListClusters", "clusterArns")
    work = [batch for found in in_parallel(batches, clusters) for batch in found]
    for references in in_parallel(lambda batch: describe(*batch), work):
        yield from references


ECS_SERVICES = Source(
    name="ecs-service",
    covers="ECS services, with or without tasks",
    references=_ecs_services,
    breaks="its next task cannot start",
    way_out="give it another group with `sg-unblocker move --redeploy`",
    actions=("ecs:DescribeServices", "ecs:ListClusters", "ecs:ListServices"),
)
