"""Decides whether an ENI or an endpoint is dead. Whatever is not shown to be dead is in use."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from sg_unblocker.aws import ec2, vpcs
from sg_unblocker.aws.errors import AwsError
from sg_unblocker.aws.reader import Reader
from sg_unblocker.holders import ownerless
from sg_unblocker.holders.discover import find_holders
from sg_unblocker.model import phrases
from sg_unblocker.model.holder import FailedScan, Holder, HolderState
from sg_unblocker.model.index import index
from sg_unblocker.model.network import Eni
from sg_unblocker.model.request import Request
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.model.vpc import Candidate, Endpoint

GUARDDUTY = "guardduty-endpoint"


def of_enis(
    enis: Iterable[Eni], holders: Iterable[Holder], failed: Iterable[FailedScan], account: str
) -> Iterator[Candidate]:
    """`holders` and `failed` are what `find_holders` has made of these ENIs."""
    by_eni = index(holders, lambda holder: holder.enis)
    unread = {eni_id for scan in failed for eni_id in scan.enis}
    for eni in enis:
        known = () if eni.id in unread else by_eni.get(eni.id, ())
        yield Candidate(_judged(eni, known, account), (eni.subnet_id,))


def _judged(eni: Eni, holders: Sequence[Holder], account: str) -> Holder:
    def in_use(reason: str) -> Holder:
        return ownerless.of_eni("network-interface", eni, HolderState.FIXED, reason)

    if not eni.detached:
        return in_use("it is attached")
    if eni.public_ip:
        return in_use(f"it has the Elastic IP {eni.public_ip}")
    if eni.owner != account or eni.operator:
        return in_use(f"it belongs to {eni.operator or f'account {eni.owner}'}")
    if not holders or any(holder.kind == "unknown-eni" for holder in holders):
        return in_use("its owner is not known")
    if all(holder.state is HolderState.LEFTOVER for holder in holders):
        return holders[0]
    for holder in holders:
        # A holder has another id, or aliases, if some resource that exists is behind the ENI.
        behind = holder.id != eni.id or holder.aliases or eni.requester_managed
        if behind or holder.state not in (HolderState.READY, HolderState.FIXED):
            return in_use(
                holder.reason if holder.id == eni.id and holder.reason else f"{holder} has it"
            )
    detached = ownerless.of_eni("network-interface", eni, HolderState.READY, "it is detached")
    return replace(detached, live=False)


def of_endpoint(endpoint: Endpoint, enis_of_vpc: Iterable[Eni]) -> Candidate:
    """GuardDuty's agents report through its endpoint, so that is dead only if none can be left."""
    others = [eni for eni in enis_of_vpc if eni.live and eni.id not in endpoint.enis]
    dead, reason = False, "GuardDuty did not make it"
    if endpoint.made_by_guardduty and not endpoint.requester_managed:
        if others:
            reason = f"the VPC has {phrases.count(len(others), 'other live ENI')}"
        elif endpoint.state != "available":
            reason = f"it is {endpoint.state}"
        else:
            dead, reason = True, "nothing else is live in the VPC, so no agent reports through it"
    holder = Holder(
        kind=GUARDDUTY if endpoint.made_by_guardduty else "vpc-endpoint",
        id=endpoint.id,
        vpc_id=endpoint.vpc_id,
        groups=endpoint.groups,
        state=HolderState.LEFTOVER if dead else HolderState.FIXED,
        live=not dead,
        name=endpoint.service,
        enis=endpoint.enis,
        tags=endpoint.tags,
        reason=reason,
    )
    return Candidate(holder, endpoint.subnet_ids)


def read_endpoints(reader: Reader, endpoint_ids: Collection[str]) -> list[Candidate]:
    """One that is being deleted counts as gone."""
    found = [it for it in vpcs.endpoints(reader, "vpc-endpoint-id", endpoint_ids) if not it.going]
    enis = ec2.enis_by(reader, "vpc-id", {endpoint.vpc_id for endpoint in found})
    return [of_endpoint(it, (eni for eni in enis if eni.vpc_id == it.vpc_id)) for it in found]


def with_candidates(reader: Reader, snapshot: Snapshot, requests: Iterable[Request]) -> Snapshot:
    """Adds what the requests that clear a subnet or a VPC need. Without any, it reads nothing."""
    if not (ids := [request.subject_id for request in requests if request.clears]):
        return snapshot
    enis = ec2.enis_by(reader, "network-interface-id", (it for it in ids if it.startswith("eni-")))
    holders, unread = find_holders(reader, enis, frozenset())
    found = [*of_enis(enis, holders, unread, reader.target.account)]
    found += read_endpoints(reader, [it for it in ids if it.startswith("vpce-")])
    failed = [FailedScan(scan.source, scan.error, scan.enis) for scan in unread if scan.enis]
    snapshot = replace(snapshot, candidates={it.holder.id: it for it in found})
    try:
        present = (snapshot.subject(it) for it in ids if snapshot.has(it))
        snapshot = replace(snapshot, vpcs=vpcs.vpcs(reader, (it.vpc_id for it in present)))
    except AwsError as error:
        failed.append(FailedScan("vpc", str(error), tuple(ids)))
    return replace(snapshot, failed=(*snapshot.failed, *failed))
