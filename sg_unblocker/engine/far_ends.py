"""Reads the ENIs at the far end of the flows that a plan may cut, to learn of their protection."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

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
    reach, failed = Reach(), []

    @contextmanager
    def reading(what: str) -> Iterator[None]:
        # A person can waive the failure. Whatever else was read still protects its far ends.
        try:
            yield
        except AwsError as error:
            failed.append(FailedScan(what, str(error), tuple(cut), True))

    if len({group.vpc_id for group in groups.values()}) > 1:
        with reading("peerings"):
            reach = Reach(_peerings(reader))
    search = FarEndSearch(groups, cut, near, reach)
    entries: dict[str, list[str]] = {}

    def read_list(list_id: str) -> None:
        with reading(f"prefix list {list_id}"):
            entries[list_id] = _entries(reader, list_id)

    in_parallel(read_list, sorted(search.prefix_lists()))
    reach = Reach(reach.peerings, entries)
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
