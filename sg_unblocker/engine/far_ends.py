"""Reads the ENIs at the far end of the flows that a plan may cut, to learn of their protection."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from sg_unblocker.aws import ec2
from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.aws.errors import AwsError
from sg_unblocker.aws.reader import Reader
from sg_unblocker.model.holder import FailedScan
from sg_unblocker.model.index import index
from sg_unblocker.model.network import Eni, Group, Reach
from sg_unblocker.planning.flow_ends import FarEndSearch

ACTIONS = ("ec2:DescribeVpcPeeringConnections", "ec2:GetManagedPrefixListEntries")


@dataclass(frozen=True)
class FarEnds:
    enis: Sequence[Eni] = ()
    reach: Reach = field(default_factory=Reach)
    failed: Sequence[FailedScan] = ()


def read_far_ends(
    reader: Reader,
    groups: Mapping[str, Group],
    cut: set[str],
    near: Sequence[Eni],
    read: frozenset[str],
) -> FarEnds:
    """`near` are the live ENIs of the `cut` groups. The ENIs of the `read` groups are known."""
    if not near:
        return FarEnds()
    try:
        several = len({group.vpc_id for group in groups.values()}) > 1
        reach = Reach(peerings=_peerings(reader) if several else frozenset())
        search = FarEndSearch(groups, cut, near, reach)
        lists = sorted(search.prefix_lists())
        entries = in_parallel(partial(_entries, reader), lists)
        reach, failed = Reach(reach.peerings, dict(zip(lists, entries, strict=True))), []
    except AwsError as error:
        search, reach = FarEndSearch(groups, cut, near, Reach()), Reach()
        failed = [FailedScan("peerings and prefix lists", str(error), tuple(cut), True)]
    group_ids, addresses = search.groups_and_addresses(reach)
    by_version = index(addresses, lambda address: [":" in address])
    enis = [
        *ec2.enis(reader, group_ids - read),
        *ec2.enis_by(reader, "addresses.private-ip-address", by_version.get(False, ())),
        *ec2.enis_by(reader, "ipv6-addresses.ipv6-address", by_version.get(True, ())),
    ]
    return FarEnds(enis, reach, failed)


def _peerings(reader: Reader) -> frozenset[frozenset[str]]:
    active = "VpcPeeringConnections[?Status.Code == 'active']"
    pairs = f"{active}.[RequesterVpcInfo.VpcId, AccepterVpcInfo.VpcId]"
    return frozenset(map(frozenset, reader.every("ec2", "DescribeVpcPeeringConnections", pairs)))


def _entries(reader: Reader, list_id: str) -> list[str]:
    return reader.every(
        "ec2", "GetManagedPrefixListEntries", "Entries[].Cidr", PrefixListId=list_id
    )
