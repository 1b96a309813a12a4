"""Peering connections between two VPCs of one account and region."""

from dataclasses import dataclass

from sg_unblocker.sandbox.calls import AwsError, Call, Json
from sg_unblocker.sandbox.ec2.records import Peering, Vpc
from sg_unblocker.sandbox.ec2.tags import requested_tags, tag_list
from sg_unblocker.sandbox.listing import TAG_FILTERS, describe
from sg_unblocker.sandbox.store import Record
from sg_unblocker.sandbox.world import Region, handles


@dataclass(frozen=True, kw_only=True)
class Connection(Record):
    """Once it is accepted, a `Peering` with the same id lets rules and traffic across."""

    missing = "InvalidVpcPeeringConnectionID.NotFound"

    requester: str
    accepter: str


def _status(region: Region, connection: Connection) -> str:
    return "active" if connection.id in region[Peering] else "pending-acceptance"


def _render(region: Region, connection: Connection) -> Json:
    return {
        "VpcPeeringConnectionId": connection.id,
        "RequesterVpcInfo": {"VpcId": connection.requester, "OwnerId": region.account},
        "AccepterVpcInfo": {"VpcId": connection.accepter, "OwnerId": region.account},
        "Status": {"Code": _status(region, connection)},
        "Tags": tag_list(connection),
    }


@handles("ec2", "CreateVpcPeeringConnection")
def create(region: Region, call: Call) -> Json:
    connection = Connection(
        id=region.world.new_id("pcx"),
        requester=region[Vpc][call["VpcId"]].id,
        accepter=region[Vpc][call["PeerVpcId"]].id,
        tags=requested_tags(call, "vpc-peering-connection"),
    )
    return {"VpcPeeringConnection": _render(region, region.put(connection))}


@handles("ec2", "AcceptVpcPeeringConnection")
def accept(region: Region, call: Call) -> Json:
    connection = region[Connection][call["VpcPeeringConnectionId"]]
    if connection.id in region[Peering]:
        raise AwsError("InvalidStateTransition", f"{connection.id} is active already")
    accounts = dict.fromkeys((connection.requester, connection.accepter), region.account)
    region.put(Peering(id=connection.id, accounts=accounts))
    return {"VpcPeeringConnection": _render(region, connection)}


@handles("ec2", "DeleteVpcPeeringConnection")
def delete(region: Region, call: Call) -> Json:
    connection = region[Connection][call["VpcPeeringConnectionId"]]
    if peering := region[Peering].get(connection.id):
        region.remove(peering)
    region.remove(connection)
    return {"Return": True}


@handles("ec2", "DescribeVpcPeeringConnections")
def describe_connections(region: Region, call: Call) -> Json:
    return describe(
        region,
        call,
        Connection,
        key="VpcPeeringConnections",
        ids="VpcPeeringConnectionIds",
        render=lambda connection: _render(region, connection),
        filters={
            **TAG_FILTERS,
            "vpc-peering-connection-id": lambda connection: connection.id,
            "requester-vpc-info.vpc-id": lambda connection: connection.requester,
            "accepter-vpc-info.vpc-id": lambda connection: connection.accepter,
            "status-code": lambda connection: _status(region, connection),
        },
    )
