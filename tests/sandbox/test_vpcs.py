"""What keeps a subnet, a gateway or a VPC from being deleted."""

import pytest


def test_a_vpc_comes_apart_only_in_order(aws):
    net, ec2 = aws.network(), aws.client("ec2")
    nat, gateway = net.nat_gateway(), {"InternetGatewayId": net.internet_gateway()}

    def refused(call, **params):
        with pytest.raises(ec2.exceptions.ClientError, match="DependencyViolation"):
            call(**params)

    ec2.delete_nat_gateway(NatGatewayId=nat)
    refused(ec2.delete_subnet, SubnetId=net.subnet_ids[0])
    refused(ec2.detach_internet_gateway, VpcId=net.vpc_id, **gateway)
    aws.clock.sleep(aws.delays.service)
    for subnet in net.subnet_ids:
        ec2.delete_subnet(SubnetId=subnet)
    refused(ec2.delete_vpc, VpcId=net.vpc_id)
    refused(ec2.delete_internet_gateway, **gateway)
    ec2.detach_internet_gateway(VpcId=net.vpc_id, **gateway)
    ec2.delete_vpc(VpcId=net.vpc_id)

    assert ec2.describe_nat_gateways()["NatGateways"][0]["State"] == "deleted"
    failed = [record["eventName"] for record in aws.trail if "errorCode" in record]
    assert failed == ["DeleteSubnet", "DeleteVpc"]
