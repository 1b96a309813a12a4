"""Which service is asked about an ENI, and what becomes of one that nothing accounts for."""

from collections import Counter

import pytest

from sg_unblocker.aws.errors import ServiceMissing
from sg_unblocker.holders.table import KINDS
from sg_unblocker.model.holder import HolderState
from sg_unblocker.sandbox import services
from tests.holders.examples import example


def asked(aws):
    return {call.service for call in aws.calls} - {"sts"}


def test_all_kinds_on_one_group_are_told_apart(aws, net, look, web):
    resources = {(kind, example(net, kind, [web, net.group(kind)], name=kind)) for kind in KINDS}

    holders = look.holders(web)

    assert {(holder.kind, holder.id) for holder in holders} == resources
    assert max(Counter(eni for holder in holders for eni in holder.enis).values()) == 1


def test_only_the_hinted_services_are_asked(aws, net, look, web):
    net.instance(web)
    net.endpoint(web)
    services.create(net, "rds-instance", "orders", web)
    services.create(net, "elasticache-serverless", "unrelated", net.group("cache"))

    assert len(look.holders(web)) == 3
    assert asked(aws) == {"ec2", "rds"}


@pytest.mark.parametrize("shape", ["rds", "old-lambda"])
def test_a_detached_eni_that_no_resource_accounts_for_is_a_leftover(net, look, web, other, shape):
    services.create(net, "rds-instance", "unrelated", other)
    eni = net.eni(web, shape, in_use=False)

    holder = look.holder(web)

    assert (holder.id, holder.state, holder.live) == (eni, HolderState.LEFTOVER, False)


@pytest.mark.parametrize("kind", ["dms", "opensearch", "redshift", "elasticache-cluster"])
def test_what_a_deleted_resource_leaks_is_left_over(net, look, web, kind):
    services.delete(net, services.create(net, kind, "old", web), leak=True)
    assert {holder.state for holder in look.holders(web)} == {HolderState.LEFTOVER}


@pytest.mark.parametrize("shape", ["rds", "lambda", "cni"])
def test_an_eni_with_an_elastic_ip_is_never_a_leftover(net, look, web, shape):
    net.eni(web, shape, in_use=False, elastic_ip=True)
    holder = look.holder(web)
    assert holder.state is HolderState.FIXED
    assert "Elastic IP" in holder.reason


def test_a_stopped_database_accounts_for_a_detached_eni(net, look, web):
    services.create(net, "rds-cluster", "asleep", web, status="stopped")
    eni = net.eni(web, "rds", in_use=False)
    holder = look.holder(web)
    assert (holder.id, holder.state) == ("asleep", HolderState.FIXED)
    assert eni in holder.enis


def test_a_changing_database_may_own_any_rds_eni_of_its_vpc(aws, net, look, web, other):
    services.create(net, "rds-instance", "changing", other, status="modifying")
    far = aws.network()
    services.create(far, "rds-instance", "far", far.group("far"), status="modifying")
    eni = net.eni(web, "rds", in_use=False)

    holder = look.holder(web)

    assert (holder.id, holder.state, holder.enis) == ("changing", HolderState.BUSY, (eni,))


def test_a_changing_database_does_not_hold_an_eni_that_another_explains(net, look, web, other):
    services.create(net, "rds-instance", "changing", other, status="modifying")
    services.create(net, "rds-cluster", "steady", web)
    assert look.holder(web).id == "steady"


def test_an_rds_eni_is_in_doubt_unless_both_listings_answer(aws, net, look, web):
    net.eni(web, "rds", in_use=False)
    aws.deny("DescribeDBClusters")

    holders, (failure,) = look.scan(web)

    assert holders == []
    assert (failure.source, failure.groups) == ("rds-cluster", (web,))
    assert "rds:DescribeDBClusters" in failure.error


def test_a_listing_that_fails_with_not_found_makes_no_leftover(aws, net, look, web):
    services.create(net, "rds-instance", "asleep", web, status="stopped")
    net.eni(web, "rds", in_use=False)
    aws.fail("DescribeDBInstances", "DBInstanceNotFound", times=None)

    holders, failed = look.scan(web)

    assert holders == [] and failed


def test_a_service_that_was_never_used_has_nothing_to_list(aws, net, look, web):
    services.create(net, "elasticache-cluster", "sessions", web)
    aws.fail("memorydb:*", "ServiceLinkedRoleNotFoundFault")
    assert look.holder(web).id == "sessions"


def test_a_service_that_seems_to_be_missing_makes_no_leftover(net, look, web, monkeypatch):
    services.delete(net, services.create(net, "dax", "old", web), leak=True)
    read = type(look.reader)._read

    def without_dax(reader, service, *rest):
        if service == "dax":
            raise ServiceMissing("dax:DescribeClusters", "", "not offered in this region")
        return read(reader, service, *rest)

    monkeypatch.setattr(type(look.reader), "_read", without_dax)

    assert {holder.kind for holder in look.holders(web)} == {"unknown-eni"}


def test_a_services_spare_eni_need_not_be_marked_as_managed(net, look, web):
    services.create(net, "opensearch", "logs", web)
    spare = net.eni(web, description="ES logs", requester_id="amazon-elasticsearch")
    assert spare in look.holder(web).enis


@pytest.mark.parametrize("kind", ["elasticache-cluster", "elasticache-replication-group"])
def test_a_cache_that_its_enis_name_needs_no_permission_for_memorydb(aws, net, tool, web, kind):
    services.create(net, kind, "sessions", web)
    aws.deny("memorydb:*")
    assert tool.delete(web).code == 0
    assert not net.exists(web)


def test_a_cache_with_the_same_groups_does_not_hide_memorydb(aws, net, look, web):
    services.create(net, "elasticache-cluster", "sessions", web)
    net.eni(web, "rds", description="ElastiCache ledger-0001-001")
    aws.deny("memorydb:*")
    assert [scan.source for scan in look.scan(web)[1]] == ["memorydb"]


def test_a_cache_eni_is_no_leftover_while_memorydb_cannot_be_read(aws, net, look, web):
    services.delete(net, services.create(net, "elasticache-cluster", "old", web), leak=True)
    aws.deny("memorydb:*")
    holders, failed = look.scan(web)
    assert (holders, [scan.source for scan in failed]) == ([], ["memorydb"])


@pytest.mark.parametrize("kind", ["load-balancer", "classic-load-balancer"])
@pytest.mark.parametrize("detached", [True, False])
def test_a_deleted_load_balancers_enis_are_a_wait(net, look, web, kind, detached):
    services.delete(net, services.create(net, kind, "old", web), leak=detached)
    found = {(holder.state, holder.unexplained) for holder in look.holders(web)}
    assert found == {(HolderState.LEAVING, not detached)}


def test_an_attached_eni_that_no_resource_accounts_for_is_a_wait(net, look, web):
    services.delete(net, services.create(net, "rds-instance", "old", web))
    assert look.holder(web).state is HolderState.LEAVING


def test_a_resource_that_names_the_group_is_found_before_it_has_enis(net, look, web):
    net.eni(net.group("any"), "rds")
    resource = services.create(net, "rds-cluster", "new", web, status="creating")
    for eni in services.enis_of(net, resource):
        net.store.remove(net.store.find(eni))

    holders = look.holders(web, net.groups()["any"])

    assert (resource, net.vpc_id) in [(holder.id, holder.vpc_id) for holder in holders]


@pytest.mark.parametrize(
    ("kind", "command"),
    [
        ("rds-proxy-endpoint", "modify-db-proxy-endpoint"),
        ("redshift-endpoint", "modify-endpoint-access"),
        ("redshift-serverless-endpoint", "update-endpoint-access"),
        ("dms-serverless", "modify-replication-config"),
        ("dms-instance-profile", "modify-instance-profile"),
    ],
)
def test_a_part_that_is_not_edited_is_named_with_its_command(net, look, web, kind, command):
    resource = services.create(net, kind, "extra", web, parent="main")

    holder = look.holder(web)

    assert (holder.kind, holder.id, holder.state) == (kind, resource, HolderState.FIXED)
    assert command in holder.way_out and resource in holder.way_out


def test_rds_custom_is_refused(net, look, web):
    services.create(net, "rds-instance", "erp", web, settings={"Engine": "custom-oracle-ee"})
    assert look.holder(web).state is HolderState.FIXED


def test_an_endpoint_of_a_service_that_we_do_not_know_is_refused(net, look, web):
    endpoint = net.endpoint(web, managed=True)
    holder = look.holder(web)
    assert (holder.kind, holder.id, holder.state) == (
        "managed-endpoint",
        endpoint,
        HolderState.FIXED,
    )


@pytest.mark.parametrize("busy", [True, False])
@pytest.mark.parametrize(
    "kind", ["elasticache-serverless", "redshift", "redshift-serverless", "rds-proxy"]
)
def test_a_resource_with_the_same_groups_does_not_hide_such_an_endpoint(net, look, web, kind, busy):
    resource = services.create(net, kind, "known", web, status="modifying" if busy else "available")
    endpoint = net.endpoint(web, managed=True)

    holders = {holder.id: holder for holder in look.holders(web)}

    assert set(holders) == {resource, endpoint}
    assert holders[endpoint].state is HolderState.FIXED
    assert set(holders[resource].enis) == set(services.enis_of(net, resource))


def test_a_pending_endpoint_does_not_hide_such_an_endpoint(net, look, web):
    net.store.update(net.store.find(net.endpoint(web)), state="pending")
    net.endpoint(web, managed=True)
    assert {h.state for h in look.holders(web)} == {HolderState.BUSY, HolderState.FIXED}


def test_a_serverless_cache_needs_no_permission_for_redshift(aws, net, look, web):
    services.create(net, "elasticache-serverless", "sessions", web)
    aws.deny("redshift*:*")
    assert look.holder(web).id == "sessions"


def test_guarddutys_endpoint_is_refused(aws, net, look, web):
    net.endpoint(web, service="guardduty-data")
    holder = look.holder(web)
    assert (holder.kind, holder.state) == ("guardduty-endpoint", HolderState.FIXED)
    assert asked(aws) == {"ec2"}


def test_two_services_with_the_same_enis_and_groups_are_both_found(net, look, web):
    for kind in ("elasticache-cluster", "memorydb"):
        services.create(net, kind, kind, web)
    assert {holder.id for holder in look.holders(web)} == {"elasticache-cluster", "memorydb"}
