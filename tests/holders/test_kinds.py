"""What every editable kind must do, without the engine."""

import json
from dataclasses import asdict, replace

import pytest

from sg_unblocker.aws.errors import AwsError, iam_action
from sg_unblocker.holders.actions import read_actions
from sg_unblocker.holders.table import KINDS
from sg_unblocker.model.holder import HolderState
from sg_unblocker.sandbox import services
from tests.holders.examples import example

PROTECT = {"sg-unblocker:protect": "yes"}
OF_SERVICES = [kind for kind in KINDS if kind in services.TYPES]
SHOW_A_CHANGE = [kind for kind in OF_SERVICES if services.TYPES[kind].changing]
UNSEEN = "sg-0123456789abcdef0"

every_kind = pytest.mark.parametrize("kind", KINDS)


def test_there_are_twenty_kinds():
    assert len(KINDS) == 20
    assert len(OF_SERVICES) == 17


@every_kind
def test_is_found_past_the_first_page_and_reads_back_the_same(aws, net, look, web, other, kind):
    for name in ("aardvark", "zebra"):
        example(net, kind, other, name=name)
    resource = example(net, kind, [web, other], PROTECT)
    aws.page_size = 1

    holder = look.holder(web)

    assert (holder.kind, holder.id, holder.vpc_id) == (kind, resource, net.vpc_id)
    assert (holder.state, holder.live) == (HolderState.READY, True)
    assert set(holder.groups) == {web, other}
    assert set(holder.enis) == set(net.enis_of(web))
    assert PROTECT.items() <= holder.tags.items()
    assert (holder.settles_in > 0) == (kind != "network-interface")
    assert "hunter2" not in json.dumps(asdict(holder))
    assert KINDS[kind].read(look.reader, holder) == holder
    used = {iam_action(call.service, call.action) for call in aws.calls if call.service != "sts"}
    assert used <= set(read_actions())


@every_kind
def test_a_change_frees_the_group_and_touches_nothing_else(aws, net, look, web, other, kind):
    spare = net.group("spare")
    resource = example(net, kind, [web, other])
    before = aws.state()[resource]

    call = KINDS[kind].change(look.holder(web), [spare, other])
    look.send(call)
    aws.clock.advance(3600)

    assert iam_action(call.service, call.operation) == KINDS[kind].write_actions[0]
    assert aws.state()[resource] == before | {"groups": {spare, other}}
    assert look.holders(web) == []


@every_kind
def test_an_empty_list_is_never_sent(net, look, web, kind):
    example(net, kind, web)
    with pytest.raises(ValueError, match="at least one"):
        KINDS[kind].change(look.holder(web), [])


@every_kind
def test_a_group_too_new_to_be_seen_is_a_wait(net, look, web, kind):
    example(net, kind, web)
    with pytest.raises(AwsError) as refusal:
        look.send(KINDS[kind].change(look.holder(web), [UNSEEN]))
    assert KINDS[kind].busy(refusal.value)


@every_kind
def test_a_denial_or_a_bad_request_is_no_wait(kind):
    denial = AwsError("a:B", "AccessDenied", f"security group {UNSEEN} is not valid for you")
    assert not KINDS[kind].busy(denial)
    assert not KINDS[kind].busy(AwsError("a:B", "InvalidParameterValue", "Too many groups"))


@every_kind
def test_reads_as_none_once_it_is_gone(net, look, web, kind):
    example(net, kind, web)
    holder = look.holder(web)
    gone = replace(holder, id=holder.id[:-1] + ("1" if holder.id.endswith("0") else "0"))
    assert KINDS[kind].read(look.reader, gone) is None


@every_kind
def test_a_denied_scan_leaves_only_its_own_groups_in_doubt(aws, net, look, web, other, kind):
    example(net, kind, web)
    net.eni(other, "unknown")
    aws.deny(lambda call: call.action != "DescribeNetworkInterfaces" and call.service != "sts")

    holders, failed = look.scan(web, other)

    assert failed
    assert {scan.groups for scan in failed} == {(web,)}
    assert all(holder.state is HolderState.FIXED for holder in holders)


@pytest.mark.parametrize("kind", OF_SERVICES)
def test_keeps_its_enis_while_they_lag_behind_a_change(net, look, web, other, kind):
    resource = example(net, kind, web)
    look.send(KINDS[kind].change(look.holder(web), [other]))

    holder = look.holder(web)

    assert (holder.id, holder.groups, holder.live) == (resource, (other,), True)
    assert set(holder.enis) == set(net.enis_of(web))


@pytest.mark.parametrize("kind", SHOW_A_CHANGE)
def test_is_busy_during_a_change_and_ready_after_it(aws, net, look, web, other, kind):
    example(net, kind, web)
    holder = look.holder(web)
    look.send(KINDS[kind].change(holder, [other]))

    assert KINDS[kind].read(look.reader, holder).state is HolderState.BUSY
    aws.clock.advance(aws.delays.service)
    after = KINDS[kind].read(look.reader, holder)
    assert (after.state, after.groups) == (HolderState.READY, (other,))


@pytest.mark.parametrize("kind", sorted(set(SHOW_A_CHANGE) - {"opensearch"}))
def test_a_refusal_during_a_change_is_a_wait(net, look, web, other, kind):
    example(net, kind, web)
    call = KINDS[kind].change(look.holder(web), [other])
    look.send(call)
    with pytest.raises(AwsError) as refusal:
        look.send(call)
    assert KINDS[kind].busy(refusal.value)


@pytest.mark.parametrize(
    ("kind", "status", "state"),
    [
        ("rds-instance", "stopped", HolderState.FIXED),
        ("rds-instance", "stopping", HolderState.FIXED),
        ("rds-instance", "storage-full", HolderState.FIXED),
        ("rds-instance", "backing-up", HolderState.BUSY),
        ("rds-instance", "storage-optimization", HolderState.READY),
        ("rds-instance", "deleting", HolderState.LEAVING),
        ("rds-cluster", "stopped", HolderState.FIXED),
        ("rds-cluster", "failing-over", HolderState.BUSY),
        ("rds-proxy", "incompatible-network", HolderState.FIXED),
        ("redshift", "paused", HolderState.FIXED),
        ("redshift", "final-snapshot", HolderState.LEAVING),
        ("elasticache-cluster", "snapshotting", HolderState.BUSY),
        ("elasticache-replication-group", "deleting", HolderState.LEAVING),
        ("load-balancer", "provisioning", HolderState.BUSY),
        ("load-balancer", "failed", HolderState.FIXED),
        ("opensearch", "Isolated", HolderState.FIXED),
        ("opensearch", "Deleting", HolderState.LEAVING),
        ("efs-mount-target", "creating", HolderState.BUSY),
        ("efs-mount-target", "deleting", HolderState.LEAVING),
        ("dms", "a-status-that-is-new", HolderState.BUSY),
    ],
)
def test_a_status_decides_between_edit_wait_and_refusal(net, look, web, kind, status, state):
    services.create(net, kind, "example", web, status=status)

    holder = look.holder(web)

    assert (holder.state, holder.live) == (state, state is not HolderState.LEAVING)
    assert bool(holder.way_out) == (state is HolderState.FIXED)
    assert bool(holder.reason) == (state is not HolderState.READY)


@pytest.mark.parametrize("kind", ["load-balancer", "rds-instance", "rds-cluster"])
@pytest.mark.parametrize("protected", [True, False])
def test_deletion_protection_is_read(net, look, web, kind, protected):
    services.create(net, kind, "example", web, protected=protected)
    assert look.holder(web).deletion_protection is protected


def test_a_tag_on_a_member_protects_its_cluster(net, look, web):
    services.create(net, "rds-cluster", "orders", web, {"team": "a"})
    net.store.update(net.store.find("orders-2"), tags=PROTECT)
    assert look.holder(web).tags == PROTECT | {"team": "a"}


@pytest.mark.parametrize("engine", ["docdb", "neptune"])
def test_tags_that_a_listing_may_lack_are_asked_for(net, look, web, engine):
    services.create(net, "rds-cluster", "orders", web, PROTECT, settings={"Engine": engine})
    assert look.holder(web).tags == PROTECT


def test_a_cluster_is_live_and_busy_while_a_member_has_the_old_groups(net, look, web, other):
    services.create(net, "rds-cluster", "orders", other)
    member = net.store.find("orders-1")
    net.store.update(member, groups=frozenset([other]), previous=frozenset([web]))
    net.eni(web, "rds")

    holder = look.holder(web)

    assert (holder.id, holder.state, holder.live) == ("orders", HolderState.BUSY, True)
