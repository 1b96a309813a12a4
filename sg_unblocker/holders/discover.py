"""From the ENIs that carry some groups to the resources behind them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from sg_unblocker.aws import ec2
from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.aws.errors import AwsError, OddAnswer, ServiceMissing, understood
from sg_unblocker.aws.reader import Reader
from sg_unblocker.holders import ownerless, signatures
from sg_unblocker.holders.hints import on_endpoint
from sg_unblocker.holders.kind import Odd, Scan
from sg_unblocker.holders.named import find_named
from sg_unblocker.holders.ownerless import unexplained
from sg_unblocker.holders.services.endpoints import MANAGED_ENDPOINT
from sg_unblocker.holders.table import SCANS
from sg_unblocker.model.holder import FailedScan, Holder, HolderState
from sg_unblocker.model.index import index
from sg_unblocker.model.network import Eni

Hint = Callable[[Scan, Eni], bool]


@dataclass(frozen=True)
class Answer:
    """What one service said about the ENIs that hinted at it."""

    scan: Scan
    enis: Sequence[Eni]
    holders: Sequence[Holder] = ()
    odd: Sequence[Odd] = ()
    error: AwsError | None = None


def find_holders(
    reader: Reader, enis: Iterable[Eni], group_ids: frozenset[str]
) -> tuple[list[Holder], list[FailedScan]]:
    """Each ENI with a group ends up in a holder, or its groups in a failed scan."""
    holders, failed, rest = _by_eni_alone(reader, [eni for eni in enis if eni.groups])

    claimed = _ask(reader, rest, group_ids, lambda scan, it: scan.claims(it) or scan.resembles(it))
    found = _holders(claimed)
    failed += _claims_in_doubt(claimed, found)
    # A VPC endpoint that a service manages has a resource behind it, which is the holder.
    managed = [holder for holder in found if holder.kind == MANAGED_ENDPOINT]
    holders += [holder for holder in found if holder.kind != MANAGED_ENDPOINT]
    rest = unexplained(rest, [*holders, *failed])

    suspected = _ask(reader, rest, group_ids, _suspicion(managed))
    holders += _holders(suspected)
    holders += _catching_up(unexplained(rest, holders), [*claimed, *suspected])
    rest = unexplained(rest, holders)
    open_ids = {eni.id for eni in rest}
    for answer in suspected:
        doubtful = [eni for eni in answer.enis if eni.id in open_ids]
        if doubtful and answer.error:
            failed.append(ownerless.in_doubt(answer.scan.name, answer.error, doubtful))
    failed += _odd_records([*claimed, *suspected], open_ids, group_ids)

    holders += [endpoint for endpoint in managed if open_ids.intersection(endpoint.enis)]
    claimants = {eni.id: answer.scan for answer in claimed for eni in answer.enis}
    holders += [
        _ownerless(eni, claimants.get(eni.id)) for eni in unexplained(rest, [*holders, *failed])
    ]
    relevant = (holder for holder in holders if holder.enis or group_ids & set(holder.groups))
    by_key = index(relevant, lambda holder: [holder.key])
    return _located(reader, [_merged(same) for same in by_key.values()]), failed


def _by_eni_alone(
    reader: Reader, enis: Sequence[Eni]
) -> tuple[list[Holder], list[FailedScan], list[Eni]]:
    """Also returns the ENIs that this does not settle."""
    failed = []
    for eni in enis:
        if not (eni.vpc_id and eni.subnet_id and eni.owner and eni.status):
            missing = "its VPC, subnet, owner or status is missing"
            error = OddAnswer(f"reading {eni.id}", "OddAnswer", missing)
            failed.append(ownerless.in_doubt("network-interface", error, [eni]))
    whole = unexplained(enis, failed)
    foreign = [ownerless.foreign(eni) for eni in whole if eni.owner != reader.target.account]
    own = unexplained(whole, foreign)
    named, unread = find_named(reader, own)
    return foreign + named, failed + unread, unexplained(own, [*named, *unread])


def _claims_in_doubt(claimed: Iterable[Answer], holders: Sequence[Holder]) -> Iterator[FailedScan]:
    """Where two services claim an ENI, what one says does not rule out the other."""
    by_eni = index(holders, lambda holder: holder.enis)

    def names_its_holder(eni: Eni) -> bool:
        return any(holder.id in eni.description for holder in by_eni.get(eni.id, ()))

    for answer in claimed:
        scan = answer.scan
        doubtful = [eni for eni in answer.enis if scan.claims(eni) or not names_its_holder(eni)]
        if answer.error and doubtful:
            yield ownerless.in_doubt(scan.name, answer.error, doubtful)


def _odd_records(
    answers: Iterable[Answer], open_ids: set[str], group_ids: frozenset[str]
) -> Iterator[FailedScan]:
    """Such a resource may be behind an ENI with its groups, or one that nothing else explains."""
    for answer in answers:
        for odd in answer.odd:
            enis = [it for it in answer.enis if it.id in open_ids or odd.groups >= set(it.groups)]
            if enis or odd.groups & group_ids:
                yield ownerless.in_doubt(answer.scan.name, odd.error, enis, odd.groups)


def _suspicion(managed: Iterable[Holder]) -> Hint:
    services = {eni: endpoint.name for endpoint in managed for eni in endpoint.enis}

    def suspects(scan: Scan, eni: Eni) -> bool:
        return scan.suspects(eni) or bool(
            scan.endpoint_service and scan.endpoint_service in services.get(eni.id, "")
        )

    return suspects


def _ask(
    reader: Reader,
    enis: Sequence[Eni],
    group_ids: frozenset[str],
    hint: Hint,
) -> list[Answer]:
    def ask(question: Answer) -> Answer:
        try:
            with understood(question.scan.name):
                found = list(question.scan.find(reader, question.enis, group_ids))
            holders = [it for it in found if isinstance(it, Holder)]
            return replace(
                question, holders=holders, odd=[it for it in found if isinstance(it, Odd)]
            )
        except ServiceMissing:
            # Nothing was listed, so this is no proof that an ENI's owner is gone.
            return replace(question, enis=())
        except AwsError as error:
            return replace(question, error=error)

    questions = (Answer(scan, [eni for eni in enis if hint(scan, eni)]) for scan in SCANS)
    return in_parallel(ask, (question for question in questions if question.enis), len(SCANS))


def _holders(answers: Iterable[Answer]) -> list[Holder]:
    return [holder for answer in answers for holder in answer.holders]


def _catching_up(enis: Sequence[Eni], answers: Iterable[Answer]) -> list[Holder]:
    """An ENI that matches nothing may belong to a resource whose groups are being changed."""
    open_ids = {eni.id for eni in enis}
    holders = []
    for answer in answers:
        unmatched = [
            eni
            for eni in answer.enis
            if eni.id in open_ids and (answer.scan.endpoint_service or not on_endpoint(eni))
        ]
        for holder in answer.holders if unmatched else ():
            near = [eni for eni in unmatched if holder.vpc_id in ("", eni.vpc_id)]
            if near and holder.state is HolderState.BUSY:
                holders.append(replace(holder, enis=tuple(eni.id for eni in near)))
    return holders


def _ownerless(eni: Eni, claimant: Scan | None) -> Holder:
    if claimant is None:
        return signatures.by_type(eni) or ownerless.unknown(eni)
    if eni.detached and not claimant.cleans_up:
        return ownerless.leftover(eni, "it is detached, and no resource of its service uses it")
    return ownerless.unlisted(eni)


def _located(reader: Reader, holders: Sequence[Holder]) -> list[Holder]:
    """Some services do not say which VPC a resource is in. Without an ENI, its group does."""
    lost = {holder.groups[0] for holder in holders if holder.groups and not holder.vpc_id}
    vpcs = {group.id: group.vpc_id for group in ec2.groups(reader, "group-id", lost)}
    return [
        replace(holder, vpc_id=vpcs.get(holder.groups[0], ""))
        if holder.groups and not holder.vpc_id
        else holder
        for holder in holders
    ]


def _merged(holders: Sequence[Holder]) -> Holder:
    """One holder for a resource that was found more than once."""
    groups = dict.fromkeys(group for holder in holders for group in holder.groups)
    enis = dict.fromkeys(eni for holder in holders for eni in holder.enis)
    first = next((holder for holder in holders if holder.live), holders[0])
    return replace(first, groups=tuple(groups), enis=tuple(enis))
