"""Holders for the ENIs that no resource accounts for."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sg_unblocker.aws.errors import AwsError
from sg_unblocker.model.holder import FailedScan, Holder, HolderState
from sg_unblocker.model.network import Eni


def unexplained(enis: Iterable[Eni], holders: Iterable[Holder | FailedScan]) -> list[Eni]:
    explained = {eni for holder in holders for eni in holder.enis}
    return [eni for eni in enis if eni.id not in explained]


def in_doubt(
    source: str, error: AwsError, enis: Sequence[Eni], groups: Iterable[str] = ()
) -> FailedScan:
    """For ENIs whose owner could not be read. It concerns their groups, and any others given."""
    concerned = {*groups, *(group for eni in enis for group in eni.groups)}
    return FailedScan(
        source,
        str(error),
        tuple(sorted(concerned)),
        enis=tuple(eni.id for eni in enis),
        denied=error.denied_action,
    )


def of_eni(kind: str, eni: Eni, state: HolderState, reason: str = "", way_out: str = "") -> Holder:
    return Holder(
        kind=kind,
        id=eni.id,
        vpc_id=eni.vpc_id,
        groups=eni.groups,
        state=state,
        live=eni.live and state in (HolderState.READY, HolderState.BUSY, HolderState.FIXED),
        name=eni.description,
        enis=(eni.id,),
        tags=eni.tags,
        reason=reason,
        way_out=way_out,
    )


def leftover(eni: Eni, reason: str) -> Holder:
    """For a detached ENI whose owner is gone."""
    if eni.public_ip:
        return of_eni(
            "leftover-eni",
            eni,
            HolderState.FIXED,
            f"{reason}, but it has the Elastic IP {eni.public_ip}",
            "move or release the address, then try again",
        )
    return of_eni("leftover-eni", eni, HolderState.LEFTOVER, reason)


def unlisted(eni: Eni) -> Holder:
    """For an ENI of a service that lists no resource behind it."""
    reason = "its service lists nothing that uses it, so AWS should remove it shortly"
    holder = of_eni("service-eni", eni, HolderState.LEAVING, reason)
    return replace(holder, live=eni.live, settles_in=300)


def unknown(eni: Eni) -> Holder:
    requester = f", made by {eni.requester_id}" if eni.requester_id else ""
    return of_eni(
        "unknown-eni",
        eni,
        HolderState.FIXED,
        f"its owner is not known (type {eni.type}{requester})",
        "look up its CreateNetworkInterface event in CloudTrail, and change or delete the"
        " resource that made it",
    )


def foreign(eni: Eni) -> Holder:
    return of_eni(
        "foreign-eni",
        eni,
        HolderState.FIXED,
        f"it belongs to account {eni.owner}, which shares this VPC",
        f"ask account {eni.owner} to take the group off it",
    )
