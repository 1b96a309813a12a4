"""Rules in other VPCs."""

from collections.abc import Iterator, Sequence

from sg_unblocker.aws.batching import chunks, in_parallel
from sg_unblocker.aws.errors import AwsError
from sg_unblocker.aws.reader import Json, Reader
from sg_unblocker.holders.latent.source import Search, Source
from sg_unblocker.holders.reads import Naming
from sg_unblocker.model.holder import PEERED_VPC

GROUPS_PER_CALL = 200


def _references_to(reader: Reader, group_ids: Sequence[str]) -> list[Json]:
    try:
        answer = reader.get("ec2", "DescribeSecurityGroupReferences", GroupId=list(group_ids))
    except AwsError as error:
        if not error.not_found:
            raise
        # One group that has been deleted meanwhile fails the whole call.
        halves = chunks(group_ids, (len(group_ids) + 1) // 2) if len(group_ids) > 1 else ()
        return [item for half in halves for item in _references_to(reader, half)]
    return list(answer.get("SecurityGroupReferenceSet", ()))


def _peered_vpcs(search: Search) -> Iterator[Naming]:
    reader = search.reader
    # Only a group's owner may ask.
    own = (group.id for group in search.groups if group.owner == reader.target.account)
    for items in in_parallel(lambda ids: _references_to(reader, ids), chunks(own, GROUPS_PER_CALL)):
        for item in items:
            link = item.get("VpcPeeringConnectionId") or item.get("TransitGatewayId")
            vpc_id = item.get("ReferencingVpcId", "a VPC")
            yield Naming(vpc_id, [item["GroupId"]], name=f"through {link}")


PEERED_VPCS = Source(
    name=PEERED_VPC,
    covers="Rules in a VPC across a peering connection or a transit gateway",
    references=_peered_vpcs,
    breaks="a rule in that VPC goes stale, and the traffic that it allowed stops",
    way_out="have that VPC's owner remove or repoint the rule",
    actions=("ec2:DescribeSecurityGroupReferences",),
)
