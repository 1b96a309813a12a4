"""EC2's own endpoints: interface, Client VPN and Instance Connect."""

from collections.abc import Sequence
from dataclasses import replace

from sg_unblocker.aws.call import Call
from sg_unblocker.aws.reader import Json, Reader
from sg_unblocker.holders.calls import at_least_one
from sg_unblocker.holders.hints import on_endpoint, on_own_instance
from sg_unblocker.holders.resource import Edit, Listing, Resource, editable, fixed
from sg_unblocker.model.holder import Holder, HolderState
from sg_unblocker.model.network import Eni

# An endpoint that another service made, and that only that service can change.
MANAGED_ENDPOINT = "managed-endpoint"


def _whose(_reader: Reader, holder: Holder, item: Json) -> Holder:
    if holder.state is HolderState.LEAVING:
        return holder
    if holder.name.endswith(".guardduty-data") or holder.tags.get("GuardDutyManaged") == "true":
        return fixed(
            replace(holder, kind="guardduty-endpoint"),
            "GuardDuty's agents report through it, and a change could blind them",
            "turn off Runtime Monitoring for this VPC, or delete the endpoint",
        )
    if item.get("RequesterManaged"):
        return fixed(
            replace(holder, kind=MANAGED_ENDPOINT),
            "another service made this VPC endpoint, and only that service can change it",
            "change or delete the resource behind it, such as an MWAA environment or MQ broker",
        )
    return holder


def _swap(holder: Holder, groups: Sequence[str]) -> Call:
    """Adds and removes in one call, since an endpoint can have neither no group nor a sixth."""
    wanted = at_least_one(groups)
    changes = {
        "AddSecurityGroupIds": [group for group in wanted if group not in holder.groups],
        "RemoveSecurityGroupIds": [group for group in holder.groups if group not in wanted],
    }
    params = {name: ids for name, ids in changes.items() if ids}
    return Call("ec2", "ModifyVpcEndpoint", {"VpcEndpointId": holder.id, **params})


VPC_ENDPOINT = editable(
    Resource(
        kind="vpc-endpoint",
        source=Listing("ec2", "DescribeVpcEndpoints", "VpcEndpoints", "VpcEndpointIds[]"),
        claims=on_endpoint,
        cleans_up=True,
        settles_in=30,
        caution="every client of this service in the VPC goes through it",
        ready=("available", "partial"),
        details=_whose,
        anonymous_enis=False,
        id="VpcEndpointId",
        groups="Groups[].GroupId",
        status="State",
        name="ServiceName",
        vpc="VpcId",
        tags="Tags",
        enis="[NetworkInterfaceIds, [join('', ['VPC Endpoint Interface ', VpcEndpointId])]][]",
    ),
    _swap,
    covers="Interface VPC endpoints, including Transfer Family's",
    busy=("InvalidState", "IncorrectState", "OperationInProgress"),
    write_actions=("ec2:ModifyVpcEndpoint",),
)


def _of_client_vpn(eni: Eni) -> bool:
    made_by_aws = eni.requester_managed or not (eni.detached or on_own_instance(eni))
    return made_by_aws and "ClientVPN Endpoint resource" in eni.description


CLIENT_VPN = editable(
    Resource(
        kind="client-vpn",
        source=Listing(
            "ec2", "DescribeClientVpnEndpoints", "ClientVpnEndpoints", "ClientVpnEndpointIds[]"
        ),
        claims=_of_client_vpn,
        settles_in=60,
        ready=("available", "pending-associate"),
        id="ClientVpnEndpointId",
        groups="SecurityGroupIds",
        status="Status.Code",
        name="Description",
        vpc="VpcId",
        tags="Tags",
        enis="[join('', ['ClientVPN Endpoint resource. EndpointID: ', ClientVpnEndpointId])]",
        resend={"VpcId": "VpcId"},
    ),
    Edit(
        "ec2",
        "ApplySecurityGroupsToClientVpnTargetNetwork",
        "ClientVpnEndpointId",
        "SecurityGroupIds",
    ),
    covers="Client VPN endpoints",
    busy=("IncorrectState", "ConcurrentMutationLimitExceeded"),
    write_actions=("ec2:ApplySecurityGroupsToClientVpnTargetNetwork",),
)


def _last_update(_reader: Reader, holder: Holder, item: Json) -> Holder:
    if item["State"] == "update-failed":
        return replace(holder, failure=item.get("StateMessage") or "its last update failed")
    return holder


INSTANCE_CONNECT_ENDPOINT = editable(
    Resource(
        kind="instance-connect-endpoint",
        source=Listing(
            "ec2",
            "DescribeInstanceConnectEndpoints",
            "InstanceConnectEndpoints",
            "InstanceConnectEndpointIds[]",
        ),
        claims=lambda eni: eni.type == "ec2_instance_connect_endpoint",
        cleans_up=True,
        ready=("create-complete", "update-complete", "update-failed"),
        details=_last_update,
        anonymous_enis=False,
        id="InstanceConnectEndpointId",
        groups="SecurityGroupIds",
        status="State",
        arn="InstanceConnectEndpointArn",
        vpc="VpcId",
        tags="Tags",
        enis="NetworkInterfaceIds",
        resend={"PreserveClientIp": "PreserveClientIp"},
    ),
    Edit("ec2", "ModifyInstanceConnectEndpoint", "InstanceConnectEndpointId", "SecurityGroupIds"),
    covers="EC2 Instance Connect endpoints",
    busy=("IncorrectState", "InvalidState"),
    write_actions=("ec2:ModifyInstanceConnectEndpoint", "ec2:ModifyNetworkInterfaceAttribute"),
)
