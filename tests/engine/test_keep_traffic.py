"""--keep-traffic and --replace-with, judged by the sandbox's own flow checker."""

from dataclasses import replace

import pytest

from tests.proofs.world import by_name, quick, watch
from tests.support import actions, placeholders


@pytest.fixture
def keep(aws, tool):
    """Deletes groups, and fails if any single write loses or gains a flow."""

    def run(*groups):
        quick(aws)
        before = aws.flows()
        assert before
        watch(aws, before, keep=True)
        result = tool.delete("--keep-traffic", *groups)
        assert aws.flows() == before
        return result

    return run


def test_a_self_reference_keeps_working_while_members_move_one_by_one(aws, net, keep):
    group = net.group("cluster", egress=False)
    net.allow(group, group, 7000)
    net.allow(group, group, 7000, egress=True)
    nodes = [net.instance([group]), net.instance([group]), net.endpoint([group])]
    net.function("agent", [group])

    assert keep(group).code == 0
    (mirror,) = placeholders(net)
    assert all(net.groups_of(node) == {mirror} for node in nodes)
    assert {rule.permission.peer for rule in net.rules_of(mirror)} == {mirror}


@pytest.mark.parametrize("together", [True, False])
def test_groups_that_name_each_other_keep_their_traffic(net, keep, together):
    one, other = net.group("one", egress=False), net.group("other", egress=False)
    for owner, peer in ((one, other), (other, one)):
        net.allow(owner, peer, 443)
        net.allow(owner, peer, 443, egress=True)
    net.instance([one])
    net.endpoint([other])

    for groups in [[one, other]] if together else [[one], [other]]:
        assert keep(*groups).code == 0
    assert set(net.groups().values()) == {net.default_group, *placeholders(net)}


def test_a_full_eni_is_swapped_in_one_call(aws, net, keep):
    to_delete, *others = (net.group(f"g{number}") for number in range(5))
    net.allow(to_delete, "0.0.0.0/0")
    instance = net.instance([to_delete, *others])

    assert keep(to_delete).code == 0
    assert net.groups_of(instance) == {*others, *placeholders(net)}
    assert actions(aws).count("ModifyNetworkInterfaceAttribute") == 1


def test_a_mirror_copies_each_kind_of_rule_with_its_description_and_no_tags(aws, net, keep):
    group, peer = net.group("web", {"team": "a"}), net.group("peer")
    net.allow(group, "10.0.0.0/8", 443, description="first", tags={"a": "b"})
    net.allow(group, "172.16.0.0/12", 443, description="second")
    net.allow(group, "2001:db8::/32", (80, 90), "udp", description="six")
    net.allow(group, net.prefix_list("192.0.2.0/24"), 22, description="office")
    net.allow(group, "0.0.0.0/0", (3, 4), "icmp", description="path MTU")
    net.allow(group, "10.0.0.0/8", None, "50", description="ESP")
    net.allow(group, peer, None, "-1", egress=True, description="all")
    net.instance([group])
    rules = {(rule.permission, rule.description) for rule in net.rules_of(group)}

    assert keep(group).code == 0
    (mirror,) = placeholders(net)
    assert {(rule.permission, rule.description) for rule in net.rules_of(mirror)} == rules
    assert not any(rule.tags for rule in net.rules_of(mirror))
    assert "team" not in net.tags_of(mirror)


def test_a_mirror_of_a_group_without_outbound_rules_has_none_in_a_dual_stack_vpc(aws, keep):
    net = aws.network(ipv6=True)
    group = net.group("web", egress=False)
    net.allow(group, "::/0")
    net.instance([group])

    assert keep(group).code == 0
    (mirror,) = placeholders(net)
    assert [rule.permission.egress for rule in net.rules_of(mirror)] == [False]


def test_an_old_rule_whose_block_is_not_in_its_canonical_form_is_copied(net, tool):
    group = net.group("web")
    net.instance([group])
    rule_id = net.allow(group, "10.9.0.0/24")
    with net.world.locked():
        rule = net.store.find(rule_id)
        net.store.update(rule, permission=replace(rule.permission, peer="10.9.0.5/24"))

    assert tool.delete(group, "--keep-traffic").code == 0
    assert "10.9.0.0/24" in [rule.permission.peer for rule in net.rules_of(*placeholders(net))]


def test_a_stale_rule_that_names_a_deleted_peer_is_left_out_of_the_mirror(aws, net, keep):
    group, far = net.group("web"), aws.network()
    net.peer(far)
    remote = far.group("remote")
    net.allow(group, remote)
    net.instance([group])
    aws.client("ec2").delete_security_group(GroupId=remote)

    assert keep(group).code == 0


def test_a_mirror_follows_its_group_into_an_associated_vpc(aws, net, keep):
    group, far = net.group("shared"), aws.network()
    net.associate(group, far)
    instance = far.instance([group])

    result = keep(group)

    assert result.code == 0, result.text
    assert far.groups_of(instance) == placeholders(net)


def test_a_group_without_members_needs_no_mirror(net, keep):
    group, db = net.group("old"), net.group("db")
    net.allow(db, group)
    net.instance([db])

    assert keep(group).code == 0
    assert not placeholders(net)


@pytest.mark.parametrize("list_size, code", [(58, 0), (59, 3)])
def test_the_peak_number_of_rules_is_checked_before_any_write(aws, net, keep, list_size, code):
    group, db = net.group("app"), net.group("db")
    net.allow(db, group)
    net.allow(db, net.prefix_list("192.0.2.0/24", max_entries=list_size))
    net.instance([group])

    result = keep(group)

    assert result.code == code
    assert code == 0 or (not aws.writes and "61 inbound rules" in result.out)


def test_a_peered_vpcs_rule_refuses_it_even_when_latent_references_are_waived(aws, net, keep):
    group, far = net.group("app"), aws.network()
    net.peer(far)
    far.allow(far.group("remote"), group)
    net.instance([group])

    result = keep(group, "--ignore-latent")

    assert result.code == 3
    assert far.vpc_id in result.out
    assert not aws.writes


def test_replace_moves_holders_and_rules_and_shows_what_is_lost_and_gained(aws, net, tool):
    old, new, db = net.group("old"), net.group("new"), net.group("db")
    net.allow(old, "10.0.0.0/8", 22)
    net.allow(old, "10.1.0.0/16", 443)
    net.allow(new, "10.0.0.0/8", 443)
    net.allow(db, old, 5432, description="queries")
    moved, resident, database = net.instance([old]), net.instance([new]), net.instance([db])

    result = tool.delete("old", "--replace-with", "new")

    assert result.code == 0
    assert "loses tcp/22 from 10.0.0.0/8" in result.out
    assert "loses tcp/443" not in result.out
    assert "gains tcp/443 from 10.0.0.0/8" in result.out
    assert f"gains tcp/5432 from {new}" in result.out
    assert net.groups_of(moved) == {new}
    assert aws.allows(moved, database, 5432) and aws.allows(resident, database, 5432)
    assert not placeholders(net)


def test_groups_that_name_each_other_are_replaced_although_one_settles_later(aws, net, tool):
    one, other, new = net.group("one"), net.group("other"), net.group("new")
    net.allow(one, other)
    net.allow(other, one)
    holders = [net.instance([one]), net.endpoint([other])]

    assert tool.delete(one, other, "--replace-with", new).code == 0
    assert all(net.groups_of(holder) == {new} for holder in holders)


def test_a_replacement_must_be_usable_and_must_stay(aws, net, tool):
    old, other = net.group("old"), net.group("other")
    net.instance([old])
    elsewhere = aws.network().group("elsewhere")

    for arguments, reason in [
        ([old, "--replace-with", elsewhere], "cannot be used in"),
        ([old, "--replace-with", old], "to be deleted too"),
        ([old, other, "--replace-with", other], "to be deleted too"),
        ([old, "--replace-with", "sg-0123456789abcdef0"], "no such group"),
    ]:
        result = tool.delete(*arguments)
        assert (result.code, reason in result.out) == (3, True), result.text
    assert not aws.writes


def test_a_rule_added_to_the_replacement_after_consent_stops_the_job(aws, net, tool):
    old, new = net.group("old"), net.group("new")
    net.endpoint([old])
    net.function("thumbs", [old])
    assert tool.delete(old, "--replace-with", new, "--timeout", "0").code == 4
    net.allow(new, "0.0.0.0/0", 22)

    result = tool.delete(old)

    assert result.code == 1
    assert "nobody confirmed" in result.out
    assert net.groups_of("thumbs") == {old}


@pytest.mark.parametrize("peer", ["itself", "a group that moves too"])
def test_holders_that_talk_to_each_other_go_on_doing_so_while_they_move(aws, net, tool, peer):
    old, new = net.group("old"), net.group("new")
    other = old if peer == "itself" else net.group("other")
    net.allow(old, other, 7000)
    net.allow(new, new, (7000, 7010))
    net.instance([old]), net.endpoint([old]), net.instance([other]), net.function("f", [other])
    state, before, seen = aws.state(), aws.flows(), []
    aws.after_call(lambda call: call.write and seen.append(aws.flows()))

    result = tool.delete(*{old, other}, "--replace-with", new)

    assert result.code == 0 and "may drop" not in result.out
    assert all(before <= flows <= aws.flows() for flows in seen)
    assert aws.state()[new] == state[new]
    seen.clear()
    moved = aws.flows()
    assert tool.restore(*{old, other}).code == 0
    assert all(before <= flows <= moved for flows in seen)
    assert by_name(aws.state()) == by_name(state)


def test_a_rollback_takes_out_the_rules_that_were_there_for_the_move(aws, net, tool):
    old, new = net.group("old"), net.group("new")
    net.allow(old, old, 7000)
    net.allow(new, new, 7000)
    net.instance([old]), net.endpoint([old])
    before = aws.state()
    aws.deny("ModifyVpcEndpoint")

    assert tool.delete(old, "--replace-with", new).code == 1
    assert "AuthorizeSecurityGroupIngress" in actions(aws)
    assert aws.state() == before
