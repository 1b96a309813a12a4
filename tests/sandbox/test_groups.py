import pytest

from sg_unblocker.sandbox import AwsError


def tcp(port, **peers):
    return {"IpProtocol": "tcp", "FromPort": port, "ToPort": port, **peers}


def cidrs(*blocks):
    return [{"CidrIp": block} for block in blocks]


HOLDERS = {
    "instance": lambda aws, net, g: net.instance([g]),
    "stopped instance": lambda aws, net, g: net.instance([g], state="stopped"),
    "hidden instance": lambda aws, net, g: net.instance([g], operator="eks.amazonaws.com"),
    "detached ENI": lambda aws, net, g: net.eni([g]),
    "endpoint": lambda aws, net, g: net.endpoint([g]),
    "function": lambda aws, net, g: net.function("f", [g]),
    "inbound rule": lambda aws, net, g: net.allow(net.default_group, g),
    "outbound rule": lambda aws, net, g: net.allow(net.group("other"), g, egress=True),
    "association": lambda aws, net, g: net.associate(g, aws.network()),
}
NON_HOLDERS = {
    "itself": lambda aws, net, g: net.allow(g, g),
    "its own rule": lambda aws, net, g: net.allow(g, net.default_group),
    "terminated instance": lambda aws, net, g: net.instance([g], state="terminated"),
    "idle function": lambda aws, net, g: net.function("f", [g], idle=True),
    "launch template": lambda aws, net, g: net.launch_template("t", [g]),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_held_group_cannot_be_deleted(aws, net, ec2, refused, holder):
    group = net.group("g")
    HOLDERS[holder](aws, net, group)
    with refused("DependencyViolation"):
        ec2.delete_security_group(GroupId=group)
    assert net.exists(group)


@pytest.mark.parametrize("mention", NON_HOLDERS)
def test_a_mere_mention_does_not_hold_a_group(aws, net, ec2, mention):
    group = net.group("g")
    NON_HOLDERS[mention](aws, net, group)
    ec2.delete_security_group(GroupId=group)
    assert not net.exists(group)


def test_delete_refusals(net, ec2, refused):
    with refused("CannotDelete"):
        ec2.delete_security_group(GroupId=net.default_group)
    with refused("InvalidGroup.NotFound"):
        ec2.delete_security_group(GroupId="sg-12345678")
    with refused("InvalidGroupId.Malformed"):
        ec2.delete_security_group(GroupId="sg-xyz")
    with refused("UnauthorizedOperation"):
        ec2.delete_security_group(GroupId=net.group("guest", owner="222222222222"))
    with refused("DryRunOperation"):
        ec2.delete_security_group(GroupId=net.group("g"), DryRun=True)
    assert "g" in net.groups()


@pytest.mark.parametrize(
    ("name", "description", "code"),
    [
        ("WEB", "x", "InvalidGroup.Duplicate"),
        ("default", "x", "InvalidParameterValue"),
        ("sg-web", "x", "InvalidParameterValue"),
        ("n" * 256, "x", "InvalidParameterValue"),
        ("new", "it's", "InvalidParameterValue"),
    ],
)
def test_create_refusals(net, ec2, refused, name, description, code):
    net.group("web")
    with refused(code):
        ec2.create_security_group(GroupName=name, Description=description, VpcId=net.vpc_id)


def test_a_region_has_a_limit_on_groups(aws, net, ec2, refused):
    aws.quotas.groups_per_region = 1
    with refused("SecurityGroupLimitExceeded"):
        ec2.create_security_group(GroupName="g", Description="g", VpcId=net.vpc_id)


@pytest.mark.parametrize(("ipv6", "peers"), [(False, {"0.0.0.0/0"}), (True, {"0.0.0.0/0", "::/0"})])
def test_a_new_group_allows_everything_out(aws, ec2, ipv6, peers):
    net = aws.network(ipv6=ipv6)
    group = ec2.create_security_group(GroupName="g", Description="g", VpcId=net.vpc_id)["GroupId"]
    allowed = [rule.permission for rule in net.rules_of(group)]
    assert {(p.egress, p.protocol, p.peer) for p in allowed} == {(True, "-1", p) for p in peers}


def test_one_duplicate_fails_the_whole_authorization(aws, net, ec2, refused):
    group = net.group("g")
    net.allow(group, "10.0.0.0/8")
    before = aws.state()
    both = tcp(443, IpRanges=cidrs("192.0.2.0/24", "10.0.0.0/8"))
    with refused("InvalidPermission.Duplicate"):
        ec2.authorize_security_group_ingress(GroupId=group, IpPermissions=[both])
    assert aws.state() == before


def test_rules_are_bundled_by_port_and_revoked_singly(net, ec2, refused):
    group, peer = net.group("g", egress=False), net.group("peer")
    rule = net.allow(group, peer, description="from peer", tags={"k": "v"})
    net.allow(group, "10.0.0.0/8")
    [bundle] = ec2.describe_security_groups(GroupIds=[group])["SecurityGroups"][0]["IpPermissions"]
    assert bundle["IpRanges"] == cidrs("10.0.0.0/8")
    assert bundle["UserIdGroupPairs"] == [
        {"GroupId": peer, "UserId": net.account, "Description": "from peer"}
    ]
    [shown] = ec2.describe_security_group_rules(SecurityGroupRuleIds=[rule])["SecurityGroupRules"]
    assert shown["ReferencedGroupInfo"]["GroupId"] == peer
    assert shown["Tags"] == [{"Key": "k", "Value": "v"}]

    with refused("InvalidSecurityGroupRuleId.NotFound"):
        ec2.revoke_security_group_egress(GroupId=group, SecurityGroupRuleIds=[rule])
    ec2.revoke_security_group_ingress(GroupId=group, SecurityGroupRuleIds=[rule])
    with refused("InvalidPermission.NotFound"):
        ec2.revoke_security_group_ingress(GroupId=group, IpPermissions=[bundle])
    rest = tcp(443, IpRanges=cidrs("10.0.0.0/8"))
    ec2.revoke_security_group_ingress(GroupId=group, IpPermissions=[rest])
    assert net.rules_of(group) == []


def test_a_rule_is_repointed_in_place_but_keeps_its_kind(net, ec2, refused):
    group, old, new = net.group("g", egress=False), net.group("old"), net.group("new")
    rule = net.allow(group, old, description="lost unless sent again")

    def modify(**peer):
        update = {"SecurityGroupRuleId": rule, "SecurityGroupRule": tcp(443, **peer)}
        ec2.modify_security_group_rules(GroupId=group, SecurityGroupRules=[update])

    with refused("InvalidParameterValue"):
        modify(CidrIpv4="0.0.0.0/0")
    modify(ReferencedGroupId=new)
    [changed] = net.rules_of(group)
    assert (changed.id, changed.permission.peer, changed.description) == (rule, new, None)
    ec2.delete_security_group(GroupId=old)


def test_the_rule_quota_counts_each_direction_and_family_apart(net):
    group = net.group("g")
    net.allow(group, net.prefix_list("192.0.2.0/24", max_entries=59))
    net.allow(group, group)
    net.allow(group, "::/0")
    net.allow(group, "10.0.0.0/8", egress=True)
    with pytest.raises(AwsError, match="RulesPerSecurityGroupLimitExceeded"):
        net.allow(group, "10.0.0.0/8")


def test_a_rule_across_a_peering_is_listed_but_holds_nothing(aws, net, ec2):
    remote = aws.network(account="222222222222")
    group, theirs = net.group("g"), remote.group("theirs")
    with pytest.raises(AwsError, match=r"InvalidGroup\.NotFound"):
        remote.allow(theirs, group)
    peering = net.peer(remote)
    remote.allow(theirs, group)
    assert ec2.describe_security_group_references(GroupId=[group])["SecurityGroupReferenceSet"] == [
        {"GroupId": group, "ReferencingVpcId": remote.vpc_id, "VpcPeeringConnectionId": peering}
    ]
    ec2.delete_security_group(GroupId=group)


def test_an_association_takes_time_and_ends_only_when_unused(aws, net, ec2, refused):
    group, other = net.group("g"), aws.network()
    pair = {"GroupId": group, "VpcId": other.vpc_id}
    ec2.associate_security_group_vpc(**pair)
    with pytest.raises(AwsError, match="different networks"):
        other.eni([group])
    aws.clock.advance(aws.delays.association)
    eni = other.eni([group])
    with refused("DependencyViolation"):
        ec2.disassociate_security_group_vpc(**pair)
    ec2.delete_network_interface(NetworkInterfaceId=eni)
    ec2.disassociate_security_group_vpc(**pair)
    [row] = ec2.describe_security_group_vpc_associations()["SecurityGroupVpcAssociations"]
    assert row["State"] == "disassociating"
    with refused("DependencyViolation"):
        ec2.delete_security_group(GroupId=group)
    aws.clock.advance(aws.delays.association)
    ec2.delete_security_group(GroupId=group)


def test_tag_limits(net, ec2, refused):
    group = net.group("g", tags={f"k{n}": "v" for n in range(50)})
    with refused("TagLimitExceeded"):
        ec2.create_tags(Resources=[group], Tags=[{"Key": "more", "Value": ""}])
    with refused("InvalidParameterValue"):
        ec2.create_tags(Resources=[net.default_group], Tags=[{"Key": "aws:x", "Value": ""}])
    ec2.delete_tags(Resources=[group], Tags=[{"Key": "k0"}, {"Key": "k1", "Value": "other"}])
    assert "k0" not in net.tags_of(group)
    assert "k1" in net.tags_of(group)


def test_state_ignores_rule_ids_but_not_descriptions(aws, net, ec2):
    group = net.group("g")
    rule = net.allow(group, "10.0.0.0/8", description="office")
    before = aws.state()
    for description, same in [("office", True), (None, False)]:
        ec2.revoke_security_group_ingress(GroupId=group, SecurityGroupRuleIds=[rule])
        rule = net.allow(group, "10.0.0.0/8", description=description)
        assert (aws.state() == before) is same
