"""Asks every source at once."""

from collections.abc import Callable, Iterable, Sequence

from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.aws.errors import AwsError, ServiceMissing, client_of, understood
from sg_unblocker.aws.reader import Reader
from sg_unblocker.holders.latent import (
    compute,
    data,
    ecs_services,
    launch_templates,
    peers,
    schedules,
    workloads,
)
from sg_unblocker.holders.latent.source import Search, Source
from sg_unblocker.model.holder import FailedScan, Latent, Reference
from sg_unblocker.model.index import index
from sg_unblocker.model.network import Eni, Group

SOURCES = (
    launch_templates.LAUNCH_TEMPLATES,
    workloads.IDLE_FUNCTIONS,
    ecs_services.ECS_SERVICES,
    schedules.EVENTBRIDGE_TARGETS,
    schedules.SCHEDULES,
    workloads.CODEBUILD_PROJECTS,
    *compute.ROWS,
    workloads.GLUE_CONNECTIONS,
    *data.ROWS,
    peers.PEERED_VPCS,
)

# The account has never set the service up, or may not use it, so it has nothing there.
NOT_IN_USE = ("UninitializedAccountException", "SubscriptionRequiredException", "OptInRequired")


def clients_for(sources: Iterable[Source]) -> tuple[str, ...]:
    return tuple({client_of(action): None for source in sources for action in source.actions})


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
    known_as = index(groups, lambda group: filter(None, (group.id, group.name)))

    def scan(source: Source) -> tuple[list[Latent], AwsError | None]:
        found = []
        try:
            with understood(source.name):
                for naming in source.references(search) if source.needed(search) else ():
                    # One that came without its id names the group all the same.
                    known = naming.id or "without an id"
                    resource = Reference(source.name, known, naming.version, naming.name)
                    found += [
                        Latent(resource, group.id, source.breaks, source.way_out, naming.pinned_by)
                        for name in naming.groups
                        for group in known_as.get(name, ())
                    ]
        except AwsError as error:
            return found, None if error.code in NOT_IN_USE else error
        return found, None

    latent: list[Latent] = []
    checked, failed = [], []
    results = in_parallel(scan, sources, len(sources))
    for source, (found, error) in zip(sources, results, strict=True):
        latent += dict.fromkeys(found)
        if error is None:
            checked.append(source.name)
        elif not isinstance(error, ServiceMissing):
            denied = error.denied_action
            failed.append(FailedScan(source.name, str(error), waivable=True, denied=denied))
    return latent, checked, failed
