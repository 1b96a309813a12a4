"""From the ENIs that carry some groups to the resources behind them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from sg_unblocker.aws import ec2
from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.aws.errors import AwsError, ServiceMissing
from sg_unblocker.aws.reader import Reader
from sg_unblocker.holders import signatures, strays
from sg_unblocker.holders.hints import on_endpoint
from sg_unblocker.holders.kind import Scan
from sg_unblocker.holders.services.endpoints import MANAGED_ENDPOINT
from sg_unblocker.holders.strays import unexplained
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
    error: AwsError | None = None


def find_holders(
    reader: Reader, enis: Iterable[Eni], group_ids: frozenset[str]
) -> tuple[list[Holder], list[FailedScan]]:
    """Each ENI with a group ends up in a holder, or its groups in a failed scan."""
    holders, rest = _by_signature(reader, [eni for eni in enis if eni.groups])

    claimed = _ask(reader, rest, group_ids, lambda scan, eni: scan.claims(eni))
    # Where two services claim an ENI, what one says does not rule out the other.
    failed = [_failure(answer, answer.enis) for answer in claimed if answer.error]
    in_doubt = {eni.id for answer in claimed if answer.error for eni in answer.enis}
    found = _holders(claimed)
    # A VPC endpoint that a service manages is only a front: look for the resource behind it.
    fronts = [holder for holder in found if holder.kind == MANAGED_ENDPOINT]
    holders += [holder for holder in found if holder.kind != MANAGED_ENDPOINT]
    rest = unexplained([eni for eni in rest if eni.id not in in_doubt], holders)

    suspected = _ask(reader, rest, group_ids, _suspicion(fronts))
    holders += _holders(suspected)
    holders += _catching_up(unexplained(rest, holders), [*claimed, *suspected])
    rest = unexplained(rest, holders)
    open_ids = {eni.id for eni in rest}
    for answer in suspected:
        doubtful = [eni for eni in answer.enis if eni.id in open_ids]
        if doubtful and answer.error:
            failed.append(_failure(answer, doubtful))
            in_doubt.update(eni.id for eni in doubtful)

    holders += [front for front in fronts if open_ids.intersection(front.enis)]
    claimants = {eni.id: answer.scan for answer in claimed for eni in answer.enis}
    holders += [
        _stray(eni, claimants.get(eni.id))
        for eni in unexplained(rest, holders)
        if eni.id not in in_doubt
    ]
    relevant = (holder for holder in holders if holder.enis or group_ids & set(holder.groups))
    by_key = index(relevant, lambda holder: [holder.key])
    return _located(reader, [_merged(same) for same in by_key.values()]), failed


def _by_signature(reader: Reader, enis: Sequence[Eni]) -> tuple[list[Holder], list[Eni]]:
    holders, rest = [], []
    for eni in enis:
        ours = eni.owner == reader.target.account
        if holder := signatures.named(eni) if ours else strays.foreign(eni):
            holders.append(holder)
        else:
            rest.append(eni)
    return holders, rest


def _suspicion(fronts: Iterable[Holder]) -> Hint:
    services = {eni: front.name for front in fronts for eni in front.enis}

    def suspects(scan: Scan, eni: Eni) -> bool:
        return scan.suspects(eni) or bool(scan.front and scan.front in services.get(eni.id, ""))

    return suspects


def _ask(
    reader: Reader,
    enis: Sequence[Eni],
    group_ids: frozenset[str],
    hint: Hint,
) -> list[Answer]:
    def ask(question: Answer) -> Answer:
        try:
            found = question.scan.find(reader, question.enis, group_ids)
            return replace(question, holders=list(found))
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
            if eni.id in open_ids and (answer.scan.front or not on_endpoint(eni))
        ]
        for holder in answer.holders if unmatched else ():
            near = [eni for eni in unmatched if holder.vpc_id in ("", eni.vpc_id)]
            if near and holder.state is HolderState.BUSY:
                holders.append(replace(holder, enis=tuple(eni.id for eni in near)))
    return holders


def _stray(eni: Eni, claimant: Scan | None) -> Holder:
    if claimant is None:
        return strays.unknown(eni)
    if eni.detached and not claimant.cleans_up:
        return strays.leftover(eni, "it is detached, and no resource of its service uses it")
    return strays.unlisted(eni)


def _failure(answer: Answer, enis: Sequence[Eni]) -> FailedScan:
    groups = sorted({group for eni in enis for group in eni.groups})
    ids = tuple(eni.id for eni in enis)
    return FailedScan(answer.scan.name, str(answer.error), tuple(groups), enis=ids)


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
    return replace(holders[0], groups=tuple(groups), enis=tuple(enis))
