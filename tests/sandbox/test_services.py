"""The refusals and side effects that make the sandbox's other services worth testing against."""

import pytest
from botocore.exceptions import ClientError

from sg_unblocker.sandbox import services

ENFORCE = "EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic"


@pytest.fixture
def old(net):
    return net.group("old")


@pytest.fixture
def new(net):
    return net.group("new")


def modify_db(aws, name, groups, **more):
    aws.client("rds").modify_db_instance(
        DBInstanceIdentifier=name, VpcSecurityGroupIds=groups, **more
    )


@pytest.mark.parametrize("kind", services.TYPES)
def test_a_resource_blocks_the_delete_until_its_enis_are_gone(aws, net, old, kind):
    resource = services.create(net, kind, "example", old)
    assert set(services.enis_of(net, resource)) == set(net.enis_of(old))
    services.delete(net, resource)
    with pytest.raises(ClientError, match="DependencyViolation"):
        aws.client("ec2").delete_security_group(GroupId=old)

    aws.clock.advance(aws.delays.service)
    aws.client("ec2").delete_security_group(GroupId=old)

    assert not net.exists(old)


@pytest.mark.parametrize("kind", services.REFERRERS)
def test_a_referrer_does_not_block_the_delete(aws, net, old, kind):
    referrer = services.refer(net, kind, "a/b", old)
    aws.client("ec2").delete_security_group(GroupId=old)
    assert net.groups_of(referrer) == {old}


def test_groups_pass_through_adding_and_removing_while_the_eni_lags(aws, net, old, new):
    (eni,) = services.enis_of(net, services.create(net, "rds-instance", "db", old))
    modify_db(aws, "db", [new])

    (described,) = aws.client("rds").describe_db_instances()["DBInstances"]
    statuses = {g["VpcSecurityGroupId"]: g["Status"] for g in described["VpcSecurityGroups"]}
    assert statuses == {old: "removing", new: "adding"}
    assert (described["DBInstanceStatus"], net.groups_of(eni)) == ("modifying", {old})
    aws.clock.advance(aws.delays.service)
    assert net.groups_of(eni) == {new}


def test_a_stopped_database_refuses_a_change_until_it_is_started(aws, net, old, new):
    services.create(net, "rds-instance", "db", old, status="stopped")
    with pytest.raises(ClientError, match="InvalidDBInstanceState"):
        modify_db(aws, "db", [new])
    services.set_status(net, "db")
    modify_db(aws, "db", [new])
    assert net.groups_of("db") == {new}


def test_a_member_of_a_cluster_refuses_a_change(aws, net, old, new):
    services.create(net, "rds-cluster", "aurora", old)
    with pytest.raises(ClientError, match="InvalidParameterCombination"):
        modify_db(aws, "aurora-1", [new])


def test_a_services_eni_cannot_be_edited_directly(aws, net, old, new):
    (eni,) = services.enis_of(net, services.create(net, "rds-instance", "db", old))
    with pytest.raises(ClientError, match="AuthFailure"):
        aws.client("ec2").modify_network_interface_attribute(NetworkInterfaceId=eni, Groups=[new])


@pytest.mark.parametrize(("immediately", "size"), [(False, "db.m7g.large"), (True, "db.r7g.large")])
def test_apply_immediately_sets_off_what_is_queued(aws, net, old, new, immediately, size):
    services.create(net, "rds-instance", "db", old, queued={"DBInstanceClass": "db.r7g.large"})
    modify_db(aws, "db", [new], ApplyImmediately=immediately)
    assert aws.state()["db"]["settings"]["DBInstanceClass"] == size


def test_an_empty_list_means_the_default_group(aws, net, old):
    services.create(net, "rds-instance", "db", old)
    modify_db(aws, "db", [])
    assert net.groups_of("db") == {net.default_group}


def test_a_network_load_balancer_resets_what_is_left_out(aws, net, old, new):
    settings = {"Type": "network", ENFORCE: "off"}
    arn = services.create(net, "load-balancer", "edge", old, settings=settings)
    aws.client("elbv2").set_security_groups(LoadBalancerArn=arn, SecurityGroups=[new])
    assert aws.state()[arn]["settings"][ENFORCE] == "on"


def test_a_domain_resets_what_is_left_out(aws, net, old, new):
    services.create(net, "opensearch", "logs", old, settings={"EgressEnabled": True})
    options = {"SubnetIds": net.subnet_ids, "SecurityGroupIds": [new]}
    aws.client("opensearch").update_domain_config(DomainName="logs", VPCOptions=options)
    assert aws.state()["logs"]["settings"] == {"EgressEnabled": False}


def test_a_busy_cache_withholds_its_tags(aws, net, old):
    services.create(net, "elasticache-cluster", "cache", old, status="snapshotting")
    with pytest.raises(ClientError, match="InvalidCacheClusterState"):
        aws.client("elasticache").list_tags_for_resource(ResourceName=aws.state()["cache"]["arn"])


def test_moto_makes_nothing_that_the_listings_would_miss(aws):
    with pytest.raises(ClientError, match="UnsupportedOperation"):
        aws.client("ecs").create_cluster(clusterName="prod")
