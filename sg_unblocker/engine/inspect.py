"""Takes a snapshot: every read that a plan needs, once for all of its groups."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

from sg_unblocker.aws import ec2
from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.aws.errors import AwsError
from sg_unblocker.aws.reader import OnceReader, Reader
from sg_unblocker.aws.session import Aws
from sg_unblocker.blockers.candidates import with_candidates
from sg_unblocker.config.policy import Policy
from sg_unblocker.engine import far_ends
from sg_unblocker.holders.discover import find_holders
from sg_unblocker.holders.latent import SOURCES, clients_for, find_latent
from sg_unblocker.holders.movable import read_holder, with_configuration
from sg_unblocker.holders.services import interfaces
from sg_unblocker.holders.services.interfaces import has_termination_protection, instance_id
from sg_unblocker.model.holder import FailedScan, Holder, HolderState, Rollout
from sg_unblocker.model.index import index
from sg_unblocker.model.network import Association, Eni, Group, PeerKind, Target
from sg_unblocker.model.request import Mode, Request
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.model.steps import Swap
from sg_unblocker.planning.flow_ends import Watchlist
from sg_unblocker.planning.traffic import End, Traffic, live_ends

READ_ACTIONS = (
    *far_ends.ACTIONS,
    "ec2:DescribeManagedPrefixLists",
    "ec2:DescribeNetworkInterfaces",
    "ec2:DescribeSecurityGroupRules",
    "ec2:DescribeSecurityGroupVpcAssociations",
    "ec2:DescribeSecurityGroups",
    "ec2:DescribeStaleSecurityGroups",
)

# Nearly every inspection asks these.
SERVICES = clients_for(SOURCES)

SHARED_VPC = "shared-vpc"
TERMINATION_PROTECTION = "termination-protection"


@dataclass(frozen=True, kw_only=True)
class Inspection:
    """What to read. The defaults are what a plan that leads to writes needs."""

    group_ids: Collection[str] | None  # None for all of the region's.
    requests: Sequence[Request] = ()  # Their modes say what else matters.
    sources: Collection[str] | None = None  # Of latent references, by name. None for all.
    rule_ids: bool = True
    edited: Iterable[Holder] = ()  # These holders are read again.
    swaps: Sequence[Swap] = ()  # Our own, which explain the ENIs that they have released.
    eni_ids: Collection[str] = ()  # These are read whatever their groups.
    # If the listing lacks one of these groups, AWS is asked for it by id. None: `group_ids`.
    expected: Collection[str] | None = None
    listed: Iterable[Group] | None = None  # Saves a read, if the caller has just listed the region.


def inspect(
    aws: Aws,
    policy: Policy,
    target: Target,
    wanted: Inspection,
    check: Callable[[], None] = lambda: None,
) -> Snapshot:
    """`check` runs before each call, and can end the inspection by raising."""
    reader, taken_at = OnceReader(aws, target, check), aws.clock.now()
    asked = [it for it in SOURCES if wanted.sources is None or it.name in wanted.sources]
    sources = [source for source in asked if source.name not in policy.skip_sources]
    with ThreadPoolExecutor(8) as pool:
        own_enis = pool.submit(_enis, reader, wanted)
        associations = pool.submit(_associations, reader)
        edited = pool.submit(_read_again, OnceReader(aws, target, check), wanted.edited)
        groups = _groups(reader, wanted)
        inspected = frozenset(groups if wanted.group_ids is None else wanted.group_ids)
        present = [group for group in groups.values() if group.id in inspected]
        latent = pool.submit(find_latent, reader, present, own_enis.result, sources * bool(present))

        referencing = {
            group.id
            for group in groups.values()
            if group.id not in inspected and any(rule.peer in inspected for rule in group.rules)
        }
        involved = [groups[it] for it in referencing | (inspected & groups.keys())]
        detailed = pool.submit(_with_details, reader, involved, wanted)
        sizes = pool.submit(_prefix_list_sizes, reader, involved, wanted)
        neighbours = pool.submit(ec2.enis, reader, referencing)

        # The owners of other ENIs matter only if some of our own are about to lose traffic.
        cut = {it.subject_id for it in wanted.requests if not it.keeps_every_rule}
        near = [eni for eni in own_enis.result() if eni.live and not cut.isdisjoint(eni.groups)]
        far = far_ends.read_far_ends(reader, groups, cut, near, inspected | referencing)
        owned = (*own_enis.result(), *far.enis, *(neighbours.result() if near else ()))
        holders, failed = find_holders(reader, {it.id: it for it in owned}.values(), inspected)

    references, checked, unread = latent.result()
    snapshot = Snapshot(
        target=target,
        taken_at=taken_at,
        groups=groups | detailed.result(),
        inspected=inspected,
        enis={eni.id: eni for eni in (*neighbours.result(), *owned)},
        holders=tuple(_explained(holders, wanted.swaps)),
        associations=tuple(associations.result()[0]),
        latent=tuple(references),
        checked=tuple(checked),
        skipped=tuple(source.name for source in asked if source not in sources),
        failed=(
            *failed,
            *associations.result()[1],
            *edited.result()[1],
            *_shared_vpcs(target, groups, present),
            *_incomplete(present),
            *far.failed,
            *unread,
        ),
        edited=edited.result()[0],
        reach=far.reach,
        prefix_list_sizes=sizes.result(),
    )
    snapshot = with_candidates(reader, snapshot, wanted.requests)
    for request in wanted.requests:
        if request.move and request.subject_id in groups:
            snapshot = with_configuration(reader, snapshot, request.subject_id)
    return _with_termination_protection(reader, snapshot, wanted.requests) if near else snapshot


def _groups(reader: Reader, wanted: Inspection) -> dict[str, Group]:
    listed = {it.id: it for it in (ec2.groups(reader) if wanted.listed is None else wanted.listed)}
    # A listing can lack a group that is new, and to call that one gone would end its job.
    expected = (wanted.group_ids or ()) if wanted.expected is None else wanted.expected
    found = in_parallel(partial(ec2.group, reader), set(expected) - listed.keys())
    return listed | {group.id: group for group in found if group}


def _enis(reader: Reader, wanted: Inspection) -> list[Eni]:
    found = {eni.id: eni for eni in ec2.enis(reader, wanted.group_ids)}
    others = ec2.enis_by(reader, "network-interface-id", set(wanted.eni_ids) - found.keys())
    return [*found.values(), *others]


def _explained(holders: Iterable[Holder], swaps: Sequence[Swap]) -> Iterable[Holder]:
    """An ENI that no listing accounts for is idle if our own swap has just released it."""
    released = {eni for swap in swaps for eni in swap.holder.enis}
    functions = (swap.holder for swap in swaps if swap.holder.rollout is Rollout.NEW_ENIS)
    # Lambda has one ENI for each combination of groups, and makes more as it needs them.
    left = {frozenset(function.groups) for function in functions}
    for holder in holders:
        of_lambda = holder.state is HolderState.DRAINING and frozenset(holder.groups) in left
        ours = holder.id in released or of_lambda
        yield replace(holder, live=False) if holder.unexplained and ours else holder


def _associations(reader: Reader) -> tuple[list[Association], list[FailedScan]]:
    try:
        return ec2.associations(reader), []
    except AwsError as error:
        return [], [
            FailedScan("vpc-association", str(error), waivable=True, denied=error.denied_action)
        ]


def _shared_vpcs(
    target: Target, groups: Mapping[str, Group], inspected: Iterable[Group]
) -> Iterable[FailedScan]:
    """Every VPC has a default group, which belongs to the VPC's owner."""
    own = {it.vpc_id for it in groups.values() if it.is_default and it.owner == target.account}
    ours = (group for group in inspected if group.owner == target.account)
    for vpc_id, inside in index(ours, lambda group: {group.vpc_id} - own).items():
        error = f"another account shares {vpc_id} with this one, and only it sees every rule there"
        yield FailedScan(SHARED_VPC, error, tuple(group.id for group in inside), waivable=True)


def _incomplete(groups: Iterable[Group]) -> Iterable[FailedScan]:
    """Without its name, we could not tell that a group is protected."""
    for group in groups:
        if not (group.name and group.owner):
            yield FailedScan("security-group", "AWS left out its name or its owner", (group.id,))


def _read_again(
    reader: Reader, holders: Iterable[Holder]
) -> tuple[Mapping[str, Holder | None], list[FailedScan]]:
    found: dict[str, Holder | None] = {}
    failed: list[FailedScan] = []

    def read(some: list[Holder]) -> None:
        try:
            if some[0].kind == interfaces.NAME:
                now = interfaces.read_all(reader, some)
            else:
                now = [read_holder(reader, holder) for holder in some]
            found.update(zip((holder.key for holder in some), now, strict=True))
        except AwsError as error:
            failed.extend(FailedScan(str(holder), str(error), holder.groups) for holder in some)

    # There may be thousands of ENIs, so they are read together. Other holders take a call each.
    distinct = {holder.key: holder for holder in holders}.values()
    batches = index(distinct, lambda it: [it.kind if it.kind == interfaces.NAME else it.key])
    in_parallel(read, batches.values(), workers=16)
    return found, failed


def _with_details(reader: Reader, groups: list[Group], wanted: Inspection) -> dict[str, Group]:
    """Adds the ids and tags of rules, and which are stale. The listing says which there are."""
    if not wanted.rule_ids:
        return {}
    detailed = {rule.key: rule for rule in ec2.rules(reader, (group.id for group in groups))}
    # We cannot list another account's groups, so only AWS can say whether one still exists.
    subjects, ours = {it.subject_id for it in wanted.requests}, ("", reader.target.account)
    across = (
        g for g in groups if g.id in subjects and any(r.peer_account not in ours for r in g.rules)
    )
    for vpc_id in {group.vpc_id for group in across}:
        for rule in ec2.stale_rules(reader, vpc_id):
            detailed[rule.key] = replace(detailed.get(rule.key, rule), stale=True)
    return {
        group.id: replace(group, rules=tuple(detailed.get(r.key, r) for r in group.rules))
        for group in groups
    }


def _prefix_list_sizes(reader: Reader, groups: list[Group], wanted: Inspection) -> dict[str, int]:
    """They matter only where rules are added, which counts against a quota."""
    adds = any(request.mode is not Mode.CUT for request in wanted.requests)
    rules = (rule for group in groups for rule in group.rules if adds)
    lists = (rule.peer for rule in rules if rule.peer_kind is PeerKind.PREFIX_LIST)
    return ec2.prefix_list_sizes(reader, lists)


def _with_termination_protection(
    reader: Reader, snapshot: Snapshot, requests: Sequence[Request]
) -> Snapshot:
    """It takes a call for each instance, so it is read only for those that would lose traffic."""
    ends = live_ends(snapshot)
    present = (request for request in requests if request.subject_id in snapshot.groups)
    traffic = Traffic(snapshot, index(ends, lambda end: end.groups), present)
    instances = {end: it for end in ends if end.holder and (it := instance_id(end.holder))}
    watchlist, losing = Watchlist(snapshot, instances), set[End]()
    for group_id in traffic.going:
        for end in watchlist.cut_by(traffic, group_id, named_only=True, skip=losing):
            losing.add(end)
    ids = sorted({instances[end] for end in losing})
    try:
        answers = in_parallel(partial(has_termination_protection, reader), ids, workers=16)
    except AwsError as error:
        failed = FailedScan(TERMINATION_PROTECTION, str(error), tuple(traffic.by_group), True)
        return replace(snapshot, failed=(*snapshot.failed, failed))
    protected = {instance for instance, answer in zip(ids, answers, strict=True) if answer}
    holders = (
        replace(holder, deletion_protection=True) if instance_id(holder) in protected else holder
        for holder in snapshot.holders
    )
    return replace(snapshot, holders=tuple(holders))
