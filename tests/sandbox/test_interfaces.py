import pytest


def describe(ec2, eni):
    return ec2.describe_network_interfaces(NetworkInterfaceIds=[eni])["NetworkInterfaces"][0]


def test_an_eni_takes_one_to_five_groups_of_its_own_vpc(aws, net, ec2, refused):
    groups = [net.group(f"g{n}") for n in range(6)]
    eni = net.eni(groups[:5])
    for wanted, code in [
        (groups, "SecurityGroupsPerInterfaceLimitExceeded"),
        ([], "InvalidParameterCombination"),
        ([aws.network().default_group], "InvalidGroup.NotFound"),
    ]:
        with refused(code):
            ec2.modify_network_interface_attribute(NetworkInterfaceId=eni, Groups=wanted)
    ec2.modify_network_interface_attribute(NetworkInterfaceId=eni, Groups=groups[1:])
    assert net.groups_of(eni) == set(groups[1:])


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"shape": "rds"}, "AuthFailure"),
        ({"shape": "alb", "in_use": False}, "AuthFailure"),
        ({"shape": "endpoint"}, "AuthFailure"),
        ({"shape": "lambda"}, "OperationNotPermitted"),
        ({"shape": "lambda", "in_use": False}, "OperationNotPermitted"),
        ({"owner": "222222222222"}, "OperationNotPermitted"),
        ({"operator": "eks.amazonaws.com"}, "OperationNotPermitted"),
    ],
)
def test_someone_elses_eni_cannot_be_modified(net, ec2, refused, options, code):
    eni = net.eni([net.group("g")], **options)
    with refused(code):
        ec2.modify_network_interface_attribute(NetworkInterfaceId=eni, Groups=[net.default_group])


@pytest.mark.parametrize(
    ("shape", "code"), [("rds", "AuthFailure"), ("lambda", "OperationNotPermitted")]
)
def test_a_services_eni_can_be_deleted_only_once_left_behind(net, ec2, refused, shape, code):
    attached = net.eni(net.default_group, shape)
    with refused(code):
        ec2.detach_network_interface(
            AttachmentId=describe(ec2, attached)["Attachment"]["AttachmentId"], Force=True
        )
    with refused("InvalidNetworkInterface.InUse"):
        ec2.delete_network_interface(NetworkInterfaceId=attached)
    left = net.eni(net.default_group, shape, in_use=False)
    ec2.delete_network_interface(NetworkInterfaceId=left)
    assert not net.exists(left)


def test_enis_look_as_aws_returns_them(net, ec2):
    function = describe(ec2, net.eni(net.default_group, "lambda", name="resize"))
    assert function["Description"].startswith("AWS Lambda VPC ENI-resize-")
    assert function["RequesterManaged"] is False
    assert function["Attachment"]["AttachmentId"].startswith("ela-attach-")
    assert function["Attachment"].keys().isdisjoint({"AttachTime", "InstanceId"})
    branch = describe(ec2, net.eni(net.default_group, "branch"))
    assert (branch["Status"], branch.get("Attachment")) == ("in-use", None)
    assert describe(ec2, net.eni(shape="nat"))["Groups"] == []
    assert "PublicIp" in describe(ec2, net.eni(net.default_group, elastic_ip=True))["Association"]


def test_a_managed_eni_is_listed_only_on_request(net, ec2):
    [eni] = net.enis_of(net.instance(net.default_group, operator="eks.amazonaws.com"))
    assert ec2.describe_network_interfaces()["NetworkInterfaces"] == []
    assert ec2.describe_network_interfaces(IncludeManagedResources=True)["NetworkInterfaces"]
    assert describe(ec2, eni)["Operator"] == {"Managed": True, "Principal": "eks.amazonaws.com"}


def test_an_instance_and_its_eni_agree(net, ec2, refused):
    first, second = net.group("first"), net.group("second")
    launched = ec2.run_instances(MinCount=1, MaxCount=1, SubnetId=net.subnet_ids[0])
    instance = launched["Instances"][0]["InstanceId"]
    [eni] = net.enis_of(instance)
    ec2.modify_instance_attribute(InstanceId=instance, Groups=[first])
    assert net.groups_of(eni) == {first}
    ec2.modify_network_interface_attribute(NetworkInterfaceId=eni, Groups=[second])
    [reservation] = ec2.describe_instances()["Reservations"]
    assert reservation["Instances"][0]["SecurityGroups"] == [
        {"GroupId": second, "GroupName": "second"}
    ]
    net.eni([first], instance=instance)
    with refused("InvalidInstanceID"):
        ec2.modify_instance_attribute(InstanceId=instance, Groups=[first])


def test_termination_takes_time_and_leaves_secondary_enis(aws, net, ec2):
    instance = net.instance(net.default_group)
    net.eni(net.default_group, instance=instance)
    primary, secondary = net.enis_of(instance)
    ec2.terminate_instances(InstanceIds=[instance])
    assert net.exists(primary)
    aws.clock.advance(aws.delays.termination)
    assert not net.exists(primary)
    assert describe(ec2, secondary)["Status"] == "available"


def test_an_endpoints_enis_follow_it_after_a_delay(aws, net, ec2, refused):
    old, new = net.group("old"), net.group("new")
    endpoint = net.endpoint([old])
    swap = {"AddSecurityGroupIds": [new], "RemoveSecurityGroupIds": [old]}
    with refused("InvalidParameter"):
        ec2.modify_vpc_endpoint(VpcEndpointId=endpoint, RemoveSecurityGroupIds=[old])
    with refused("InvalidParameter"):
        ec2.modify_vpc_endpoint(VpcEndpointId=net.endpoint([new], managed=True), **swap)
    ec2.modify_vpc_endpoint(VpcEndpointId=endpoint, **swap)
    assert net.groups_of(endpoint) == {new}
    with refused("DependencyViolation"):
        ec2.delete_security_group(GroupId=old)
    aws.clock.advance(aws.delays.endpoint)
    ec2.delete_security_group(GroupId=old)


def test_a_vpc_and_its_subnets_go_only_when_empty(aws, net, ec2, refused):
    group = net.group("g")
    eni = net.eni([group])
    with refused("DependencyViolation"):
        ec2.delete_subnet(SubnetId=net.subnet_ids[0])
    ec2.delete_network_interface(NetworkInterfaceId=eni)
    for subnet in net.subnet_ids:
        ec2.delete_subnet(SubnetId=subnet)
    with refused("DependencyViolation"):
        ec2.delete_vpc(VpcId=net.vpc_id)
    ec2.delete_security_group(GroupId=group)
    ec2.delete_vpc(VpcId=net.vpc_id)
    assert aws.state() == {}
