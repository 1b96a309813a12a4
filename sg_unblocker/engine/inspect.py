"""Takes a snapshot: every read that a plan needs, once for all of its groups."""

from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from sg_unblocker.aws import ec2
from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.aws.errors import AwsError
from sg_unblocker.aws.reader import OnceReader, Reader
from sg_unblocker.aws.session import Aws
from sg_unblocker.holders.discover import find_holders
from sg_unblocker.holders.latent import SOURCES, find_latent
from sg_unblocker.holders.table import KINDS
from sg_unblocker.model.holder import FailedScan, Holder, Latent
from sg_unblocker.model.network import Association, Group, PeerKind, Target
from sg_unblocker.model.snapshot import Snapshot

READ_ACTIONS = (
    "ec2:DescribeManagedPrefixLists",
    "ec2:DescribeNetworkInterfaces",
    "ec2:DescribeSecurityGroupRules",
    "ec2:DescribeSecurityGroupVpcAssociations",
    "ec2:DescribeSecurityGroups",
)

# Every inspection asks these. Their IAM prefixes are also the names of their clients.
SERVICES = tuple({action.partition(":")[0]: None for it in SOURCES for action in it.actions})


def inspect(
    aws: Aws,
    target: Target,
    group_ids: Collection[str] | None,
    *,
    edited: Iterable[Holder] = (),
    latent: bool = True,
    rule_ids: bool = True,
    quotas: bool = False,
    groups: Iterable[Group] | None = None,
) -> Snapshot:
    """Looks at these groups, or for None at all of the region's.

    `edited` holders are read again. `quotas` adds what is needed to count rules against
    their quota. `groups` saves a read for a caller that has just listed the region's groups.
    """
    reader = OnceReader(aws, target)
    taken_at = aws.clock.now()
    with ThreadPoolExecutor(8) as pool:
        enis = pool.submit(ec2.enis, reader, group_ids)
        associations = pool.submit(_associations, reader)
        rereads = pool.submit(_read_again, Reader(aws, target), edited)
        known = {group.id: group for group in (ec2.groups(reader) if groups is None else groups)}
        inspected = frozenset(known if group_ids is None else group_ids)

        references: tuple[list[Latent], list[str], list[FailedScan]] = ([], [], [])
        present = [group for group in known.values() if group.id in inspected]
        scans = (
            pool.submit(find_latent, reader, present, enis.result) if latent and present else None
        )
        holders = pool.submit(lambda: find_holders(reader, enis.result(), inspected))

        namers = {
            group.id
            for group in known.values()
            if group.id not in inspected and any(rule.peer in inspected for rule in group.rules)
        }
        neighbours = pool.submit(ec2.enis, reader, namers)
        involved = namers | (inspected & known.keys())
        if rule_ids:
            known |= _with_rule_ids(reader, [known[group_id] for group_id in involved])
        sizes = _prefix_list_sizes(reader, (known[g] for g in involved)) if quotas else {}
        if scans:
            references = scans.result()

    failed = (*holders.result()[1], *associations.result()[1], *rereads.result()[1])
    return Snapshot(
        target=target,
        taken_at=taken_at,
        groups=known,
        enis={eni.id: eni for eni in (*neighbours.result(), *enis.result())},
        holders=tuple(holders.result()[0]),
        associations=tuple(associations.result()[0]),
        latent=tuple(references[0]),
        checked=tuple(references[1]),
        failed=(*failed, *references[2]),
        edited=rereads.result()[0],
        prefix_list_sizes=sizes,
    )


def _associations(reader: Reader) -> tuple[list[Association], list[FailedScan]]:
    try:
        return ec2.associations(reader), []
    except AwsError as error:
        return [], [FailedScan("vpc-association", str(error), waivable=True)]


def _read_again(
    reader: Reader, holders: Iterable[Holder]
) -> tuple[Mapping[str, Holder | None], list[FailedScan]]:
    found: dict[str, Holder | None] = {}
    failed = []

    def read(holder: Holder) -> None:
        try:
            found[holder.key] = KINDS[holder.kind].read(reader, holder)
        except AwsError as error:
            failed.append(FailedScan(str(holder), str(error), holder.groups))

    in_parallel(read, {holder.key: holder for holder in holders}.values(), workers=16)
    return found, failed


def _with_rule_ids(reader: Reader, groups: list[Group]) -> dict[str, Group]:
    """Adds ids and tags. The first listing stays the word on which rules there are."""
    detailed = {rule.key: rule for rule in ec2.rules(reader, (group.id for group in groups))}
    return {
        group.id: replace(group, rules=tuple(detailed.get(r.key, r) for r in group.rules))
        for group in groups
    }


def _prefix_list_sizes(reader: Reader, groups: Iterable[Group]) -> dict[str, int]:
    rules = (rule for group in groups for rule in group.rules)
    return ec2.prefix_list_sizes(
        reader, (r.peer for r in rules if r.peer_kind is PeerKind.PREFIX_LIST)
    )
