"""Security group VPC associations, which let another VPC use a group."""

from sg_unblocker.sandbox.calls import AwsError, Call, Json
from sg_unblocker.sandbox.ec2 import lookup
from sg_unblocker.sandbox.ec2.records import Association, Eni, Vpc
from sg_unblocker.sandbox.listing import describe
from sg_unblocker.sandbox.world import Region, handles


def create(region: Region, group_id: str, vpc_id: str, state: str) -> Association:
    group, vpc = lookup.own_group(region, group_id), region[Vpc][vpc_id]
    id = f"{group.id}/{vpc.id}"
    if group.name == "default" or group.vpc_id == vpc.id or id in region[Association]:
        raise AwsError("InvalidParameterValue", f"{group.id} cannot be associated with {vpc.id}")
    return region.put(Association(id=id, group_id=group.id, vpc_id=vpc.id, state=state))


@handles("ec2", "AssociateSecurityGroupVpc")
def associate(region: Region, call: Call) -> Json:
    association = create(region, call["GroupId"], call["VpcId"], "associating")

    def finish() -> None:
        if association.id in region[Association]:
            region.update(association, state="associated")

    region.world.later(region.world.delays.association, finish)
    return {"State": association.state}


@handles("ec2", "DisassociateSecurityGroupVpc")
def disassociate(region: Region, call: Call) -> Json:
    group, vpc_id = lookup.own_group(region, call["GroupId"]), call["VpcId"]
    association = region[Association].get(f"{group.id}/{vpc_id}")
    if association is None:
        raise AwsError("InvalidParameterValue", f"{group.id} is not associated with {vpc_id}")
    if association.state != "associated":
        raise AwsError("IncorrectState", f"The association is {association.state}")
    if any(eni.vpc_id == vpc_id for eni in region[Eni].linked(group.id)):
        raise AwsError("DependencyViolation", f"{group.id} is in use in {vpc_id}")
    region.update(association, state="disassociating")
    region.world.later(region.world.delays.association, lambda: region.remove(association))
    return {"State": "disassociating"}


@handles("ec2", "DescribeSecurityGroupVpcAssociations")
def describe_associations(region: Region, call: Call) -> Json:
    return describe(
        region,
        call,
        Association,
        key="SecurityGroupVpcAssociations",
        render=lambda association: {
            "GroupId": association.group_id,
            "GroupOwnerId": region.account,
            "VpcId": association.vpc_id,
            "VpcOwnerId": region.account,
            "State": association.state,
        },
        filters={
            "group-id": lambda association: association.group_id,
            "group-owner-id": lambda association: region.account,
            "state": lambda association: association.state,
            "vpc-id": lambda association: association.vpc_id,
            "vpc-owner-id": lambda association: region.account,
        },
    )
