"""Reads all that is in one subnet or VPC."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import jmespath

from sg_unblocker.aws import ec2, vpcs
from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.aws.errors import AwsError
from sg_unblocker.aws.reader import OnceReader, Reader
from sg_unblocker.aws.session import Aws
from sg_unblocker.blockers import candidates
from sg_unblocker.blockers.naming import Describer
from sg_unblocker.holders.discover import find_holders
from sg_unblocker.model.holder import FailedScan
from sg_unblocker.model.network import Target
from sg_unblocker.model.vpc import Blocker, Survey


class Part(NamedTuple):
    """A kind of resource that has no ENI, and keeps a VPC from being deleted."""

    kind: str
    listing: str
    id: str
    by: str | None  # The filter that takes the VPC's id, if there is one.
    which: str = "@"  # Those that block. `{vpc}` stands for its id.


_ATTACHED = "Attachments[?VpcId == '{vpc}' && State != 'detached']"
PARTS = (
    Part("internet-gateway", "InternetGateways", "InternetGatewayId", "attachment.vpc-id"),
    Part("vpn-gateway", "VpnGateways", "VpnGatewayId", "attachment.vpc-id", _ATTACHED),
    Part(
        "egress-only-gateway",
        "EgressOnlyInternetGateways",
        "EgressOnlyInternetGatewayId",
        None,
        _ATTACHED,
    ),
    Part("route-table", "RouteTables", "RouteTableId", "vpc-id", "!(Associations[?Main])"),
    Part("network-acl", "NetworkAcls", "NetworkAclId", "vpc-id", "!IsDefault"),
    Part(
        "group-association",
        "SecurityGroupVpcAssociations",
        "GroupId",
        "vpc-id",
        "State != 'disassociated' && State != 'association-failed'",
    ),
)

READ_ACTIONS = (
    *vpcs.ACTIONS,
    "ec2:DescribeNatGateways",
    *(f"ec2:Describe{part.listing}" for part in PARTS),
)


def survey(aws: Aws, target: Target, id: str) -> Survey | None:
    """None if the target has no such subnet or VPC."""
    reader, whole = OnceReader(aws, target), id.startswith("vpc-")
    if not (vpc_id := id if whole else vpcs.vpc_id_of(reader, id)):
        return None
    describer = Describer(target, aws.partition, vpc_id)
    with ThreadPoolExecutor(4) as pool:
        listed = pool.submit(ec2.enis_by, reader, "vpc-id", [vpc_id])
        endpoints = pool.submit(vpcs.endpoints, reader, "vpc-id", [vpc_id])
        groups = pool.submit(ec2.groups, reader, "vpc-id", [vpc_id])
        parts = pool.submit(_parts, reader, describer, vpc_id, PARTS if whole else ())
        if not (vpc := vpcs.vpcs(reader, [vpc_id]).get(vpc_id)):
            return None
        enis = [eni for eni in listed.result() if whole or eni.subnet_id == id]
        holders, unread = find_holders(reader, enis, frozenset())

    has_nat = any(eni.type in ("nat_gateway", "natGateway") for eni in enis)
    nats, nats_unread = _nat_gateways(reader, describer, vpc_id) if has_nat else ({}, [])
    blockers = list(describer.behind(enis, holders, endpoints.result(), nats))
    others = [group for group in groups.result() if not group.is_default]
    if whole:
        named = {blocker.id for blocker in blockers}
        blockers += map(describer.group, others)
        blockers += (describer.endpoint(it) for it in endpoints.result() if it.id not in named)
        blockers += (describer.named("subnet", it, tags) for it, tags in vpc.subnets.items())
    found = list(candidates.of_enis(enis, holders, unread, target.account))
    found += (
        candidates.of_endpoint(it, listed.result())
        for it in endpoints.result()
        if it.made_by_guardduty and not it.going and (whole or id in it.subnet_ids)
    )
    return Survey(
        target,
        id,
        vpc,
        blockers=(*blockers, *parts.result()[0]),
        candidates=tuple(found),
        groups=tuple(others),
        endpoints=tuple(endpoints.result()),
        failed=(*unread, *nats_unread, *parts.result()[1]),
    )


def _parts(
    reader: Reader, describer: Describer, vpc_id: str, parts: Sequence[Part]
) -> tuple[list[Blocker], list[FailedScan]]:
    """They are only named, so one that cannot be read must not keep the rest from going."""
    failed = []

    def read(part: Part) -> Iterable[Blocker]:
        operation = f"Describe{part.listing}"
        path = f"{part.listing}[?{part.which.format(vpc=vpc_id)}]"
        filters = {"Filters": [{"Name": part.by, "Values": [vpc_id]}]} if part.by else {}
        try:
            if part.listing == "VpnGateways":  # It alone has no pages.
                items = jmespath.search(path, reader.get("ec2", operation, **filters)) or ()
            else:
                items = reader.every("ec2", operation, path, **filters)
        except AwsError as error:
            failed.append(FailedScan(part.kind, str(error)))
            return ()
        return [
            describer.named(part.kind, it[part.id], ec2.tags_of(it.get("Tags"))) for it in items
        ]

    return [blocker for found in in_parallel(read, parts) for blocker in found], failed


def _nat_gateways(
    reader: Reader, describer: Describer, vpc_id: str
) -> tuple[dict[str, Blocker], list[FailedScan]]:
    """Their ENIs name them already. This adds their tags, and whether they are being deleted."""
    wanted = [{"Name": "vpc-id", "Values": [vpc_id]}]
    try:
        items = reader.every("ec2", "DescribeNatGateways", "NatGateways", Filter=wanted)
    except AwsError as error:
        return {}, [FailedScan("nat-gateway", str(error))]

    def blockers() -> Iterator[Blocker]:
        for item in items:
            named = describer.named(
                "nat-gateway", item["NatGatewayId"], ec2.tags_of(item.get("Tags"))
            )
            yield replace(named, going=item.get("State") in ("deleting", "deleted"))

    return {blocker.id: blocker for blocker in blockers()}, []
