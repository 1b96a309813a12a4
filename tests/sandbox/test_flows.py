from sg_unblocker.sandbox import INTERNET, INTERNET_V6, Flow


def test_a_flow_needs_egress_at_the_source_and_ingress_at_the_destination(aws, net):
    app, db = net.group("app", egress=False), net.group("db", egress=False)
    client, server = net.instance([app]), net.endpoint([db])
    net.allow(db, app, port=(5432, 5440))
    assert aws.flows() == set()
    net.allow(app, net.cidr, port=5432, egress=True)
    assert aws.flows() == {
        Flow(client, server, "tcp", 5432),
        Flow(client, "10.0.255.255", "tcp", 5432),
    }
    assert not aws.allows(client, server, 5433)


def test_outside_addresses_are_probed_in_each_family(aws, net):
    group = net.group("g", egress=False)
    host, prefixes = net.instance([group]), net.prefix_list("192.0.2.0/24")
    net.allow(group, prefixes, port=22)
    net.allow(group, "::/0", port=8, protocol="icmp")
    assert aws.flows() == {Flow(prefixes, host, "tcp", 22), Flow(INTERNET_V6, host, "icmp", 8)}
    net.allow(group, "0.0.0.0/0", port=(8000, 8100))
    assert aws.allows(INTERNET, host, 8050)


def test_revoking_a_rule_loses_only_its_own_flows(aws, net, ec2):
    group = net.group("g")
    host = net.instance([group])
    rule = net.allow(group, "192.0.2.7/32", port=9999)
    before = aws.flows()
    ec2.revoke_security_group_ingress(GroupId=group, SecurityGroupRuleIds=[rule])
    assert before ^ aws.flows() == {Flow("192.0.2.7", host, "tcp", 9999)}


def test_an_equal_group_keeps_every_flow(aws, net):
    old, new = net.group("old"), net.group("new")
    for group in (old, new):
        net.allow(group, old)
        net.allow(group, new)
    members = [net.instance([old]), net.function("f", [old]), net.endpoint([old])]
    before = aws.flows()
    assert Flow("f", members[0], "tcp", 443) in before
    for member in members:
        net.set_groups(member, [new])
        assert aws.flows() == before


def test_only_live_resources_are_hosts(aws, net):
    group = net.default_group
    stopped = net.instance(group, state="stopped")
    live = {
        stopped,
        net.eni(group, instance=stopped),
        net.eni(group, elastic_ip=True),
        net.eni(group, "rds"),
        net.function("idle", group, idle=True),
    }
    net.eni(group)
    net.instance(group, state="shutting-down")
    net.delete_function(net.function("draining", group))
    assert aws.hosts().keys() == live


def test_vpcs_reach_each_other_only_when_peered(aws, net):
    other = aws.network()
    other.allow(other.default_group, net.cidr)
    source, target = net.instance(net.default_group), other.instance(other.default_group)
    assert not aws.allows(source, target, 443)
    net.peer(other)
    assert aws.allows(source, target, 443)
