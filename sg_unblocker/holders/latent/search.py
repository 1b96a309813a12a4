"""Asks every source at once."""

from collections.abc import Callable, Sequence

from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.aws.errors import AwsError, ServiceMissing
from sg_unblocker.aws.reader import Reader
from sg_unblocker.holders.latent import ec2, schedules, workloads
from sg_unblocker.holders.latent.source import Search, Source
from sg_unblocker.model.holder import FailedScan, Latent, Reference
from sg_unblocker.model.index import index
from sg_unblocker.model.network import Eni, Group

SOURCES = (
    ec2.LAUNCH_TEMPLATES,
    ec2.LAUNCH_CONFIGURATIONS,
    workloads.IDLE_FUNCTIONS,
    workloads.ECS_SERVICES,
    schedules.EVENTBRIDGE_TARGETS,
    schedules.SCHEDULES,
    workloads.CODEBUILD_PROJECTS,
    workloads.GLUE_CONNECTIONS,
    workloads.BATCH_ENVIRONMENTS,
    workloads.EKS_CLUSTERS,
    ec2.PEERED_VPCS,
)


def find_latent(
    reader: Reader,
    groups: Sequence[Group],
    enis: Callable[[], Sequence[Eni]],
    sources: Sequence[Source] = SOURCES,
) -> tuple[list[Latent], list[str], list[FailedScan]]:
    """The references, the sources that were read in full, and those that could not be.

    A service that the region lacks is in neither list.
    """
    search = Search(reader, groups, enis)
    # Launch templates and configurations may name a group by its name.
    known_as = index(groups, lambda group: (group.id, group.name))

    def scan(source: Source) -> tuple[list[Latent], AwsError | None]:
        found = []
        try:
            for naming in source.references(search):
                resource = Reference(source.name, naming.id, naming.version, naming.name)
                found += [
                    Latent(resource, group.id, source.breaks, source.way_out, naming.pinned_by)
                    for name in naming.groups
                    for group in known_as.get(name, ())
                ]
        except AwsError as error:
            return found, error
        return found, None

    latent: list[Latent] = []
    checked, failed = [], []
    results = in_parallel(scan, sources, len(sources))
    for source, (found, error) in zip(sources, results, strict=True):
        latent += dict.fromkeys(found)
        if error is None:
            checked.append(source.name)
        elif not isinstance(error, ServiceMissing):
            failed.append(FailedScan(source.name, str(error), waivable=True))
    return latent, checked, failed
