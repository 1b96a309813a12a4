"""`restore`, before and after the delete."""

import pytest

from tests.proofs.world import MODES, Tangle, by_name, quick, watch
from tests.support import DELETE, drop_subnets, placeholders


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("order", ["together", "forwards", "backwards"])
def test_groups_that_were_deleted_together_come_back_whole(aws, tool, mode, order):
    tangle = Tangle(aws, mode)
    tangle.guard()
    assert tangle.delete(tool).code == 0
    app, db = tangle.to_delete

    for groups in {"together": [[app, db]], "forwards": [[app], [db]], "backwards": [[db], [app]]}[
        order
    ]:
        result = tool.restore(*groups)
        assert result.code == 0, result.text

    tangle.assert_as_before_but_for_ids(tool)


@pytest.mark.parametrize("mode", MODES)
def test_before_the_delete_the_same_group_goes_back(aws, tool, mode):
    tangle = Tangle(aws, mode)
    aws.fail("DeleteSecurityGroup", "DependencyViolation", times=None)
    assert tool.delete(*tangle.to_delete, *tangle.flags, "--timeout", "20s").code == 4
    aws.clear_faults()

    result = tool.restore("app", "db")

    assert result.code == 0
    assert "keeps its id" in result.out and "readopt sg-" not in result.out
    tangle.assert_as_before(tool)


def test_it_prints_the_new_id_removes_the_placeholder_and_drops_our_tags(aws, net, tool):
    group = net.group("web", {"team": "a", **DELETE}, description="The front")
    net.tag(group, {"aws:cloudformation:stack-name": "s"})
    net.allow(group, "10.0.0.0/8", description="office", tags={"ticket": "7"})
    instance = net.instance([group])
    tool.delete(group)

    result = tool.restore("web")

    new = net.groups()["web"]
    assert f"readopt {group} {new}" in result.out
    assert net.groups_of(instance) == {new}
    assert net.tags_of(new) == {"team": "a"}
    assert aws.state()[new]["description"] == "The front"
    assert ("office", {"ticket": "7"}) in [(r.description, r.tags) for r in net.rules_of(new)]
    assert not placeholders(net)


def test_a_dry_run_shows_the_plan_and_a_second_restore_does_nothing(aws, net, tool):
    group = net.group("web")
    net.instance([group])
    tool.delete(group)
    aws.clear_calls()

    assert "create the group web" in tool("restore", group, "--dry-run").out
    assert not aws.writes
    assert tool.jobs()[0]["state"] == "deleted"

    tool.restore(group)
    aws.clear_calls()
    assert tool.restore(group).code == 0
    assert not aws.writes


def test_only_our_own_change_is_taken_back(net, tool):
    group, old, new = net.group("web"), net.group("old"), net.group("new")
    instance = net.instance([group, old])
    tool.delete(group)
    net.set_groups(instance, [new])

    assert tool.restore(group).code == 0
    assert net.groups_of(instance) == {new, net.groups()["web"]}


def test_a_replacement_stays_where_it_was_before_or_is_still_needed(net, tool):
    one, two, new = net.group("one"), net.group("two"), net.group("new")
    had_it, had_both = net.instance([one, new]), net.instance([one, two])
    tool.delete(one, two, "--replace-with", new)

    assert tool.restore(one).code == 0
    assert net.groups_of(had_it) == net.groups_of(had_both) == {new, net.groups()["one"]}


def test_it_lists_what_is_gone_and_puts_back_the_rest(aws, net, tool):
    quick(aws)
    group, db = net.group("web"), net.group("db")
    net.allow(db, group)
    leftover = net.eni([group], "cni", in_use=False)
    instance = net.instance([group])
    net.function("thumbs", [group])
    tool.delete(group)
    net.delete_function("thumbs")
    aws.client("ec2").delete_security_group(GroupId=db)

    result = tool.restore(group)

    assert result.code == 0
    listed = "\n".join(tool.jobs()[0]["not_put_back"])
    assert all(lost in listed and lost in result.out for lost in (leftover, "thumbs", db))
    assert net.groups_of(instance) == {net.groups()["web"]}


def test_what_aws_refuses_is_listed_and_a_second_restore_finishes_it(net, tool):
    group, *others = (net.group(f"g{number}") for number in range(6))
    full, roomy = net.instance([group, *others[:4]]), net.instance([group, others[0]])
    tool.delete(group)
    net.set_groups(full, others)

    result = tool.restore(group)

    new = net.groups()["g0"]
    assert result.code == 1
    assert "SecurityGroupsPerInterfaceLimitExceeded" in result.out
    assert new in net.groups_of(roomy)

    net.set_groups(full, others[:4])
    assert tool.restore(group).code == 0
    assert new in net.groups_of(full)


def test_a_mirror_stays_on_while_the_restored_group_lacks_a_rule(aws, net, tool):
    group = net.group("web")
    net.allow(group, "0.0.0.0/0")
    instance = net.instance([group])
    watch(aws, aws.flows(), keep=True)
    tool.delete(group, "--keep-traffic")
    aws.deny("AuthorizeSecurityGroupIngress")

    assert tool.restore(group).code == 1
    assert net.groups_of(instance) == placeholders(net)


def test_a_second_restore_still_admits_the_members_of_the_other_groups_mirror(aws, tool):
    tangle = Tangle(aws, "keep")
    tangle.guard()
    tangle.delete(tool)
    mirrors = placeholders(tangle.net)
    aws.deny(lambda call: call.action.startswith("Authorize") and call["GroupId"] in mirrors)
    assert tangle.restore(tool).code == 1
    aws.clear_faults()

    assert tangle.restore(tool).code == 0
    tangle.assert_as_before_but_for_ids(tool)


def test_a_newer_group_of_the_same_name_is_left_alone(aws, net, tool):
    group = net.group("web")
    net.allow(group, "0.0.0.0/0", 22)
    instance = net.instance([group])
    tool.delete(group)
    namesake = net.group("WEB")
    before = aws.state()[namesake]

    assert tool.restore(group).code == 0
    assert net.groups_of(instance) == {net.groups()[f"web-was-{group}"]}
    assert aws.state()[namesake] == before


@pytest.mark.parametrize("flags", [[], ["--keep-traffic"]])
def test_an_association_comes_back(aws, net, tool, flags):
    quick(aws)
    group, far = net.group("shared"), aws.network()
    net.associate(group, far)
    instance = far.instance([group])
    flows = aws.flows()
    tool.delete(group, *flags)

    assert tool.restore(group).code == 0
    assert far.groups_of(instance) == {net.groups()["shared"]}
    assert aws.flows() == flows
    assert not placeholders(net) and not placeholders(far)


def test_groups_that_were_deleted_apart_find_each_other_again(aws, net, tool):
    one, other = net.group("one"), net.group("other")
    net.allow(one, other, 1)
    net.allow(other, one, 2)
    before = by_name(aws.state())
    tool.delete(one)
    tool.delete(other)

    assert tool.restore(other).code == tool.restore(one).code == 0
    assert by_name(aws.state()) == before


def test_the_victim_finds_the_job_and_the_store_holds_no_secret(aws, tool):
    tangle = Tangle(aws, "cut")
    (neighbour,) = (h.name for h in aws.hosts().values() if tangle.net.default_group in h.groups)
    tool.delete(*tangle.to_delete, "--ignore-latent")

    for victim in ("thumbs", neighbour):
        jobs = tool.jobs("--resource", victim, "--since", "2h")
        (job,) = (
            job for job in jobs if f"restore {tangle.to_delete[0]} " in job["restore_command"]
        )
        assert job["asked_by"].startswith("arn:aws:sts::")
        assert job["flags"] == ["--ignore-latent"] and job["policy_hash"]
    stored = b"".join(path.read_bytes() for path in tool.folder.glob("state.db*"))
    assert b"thumbs" in stored and b"hunter2" not in stored


def test_a_group_whose_vpc_has_gone_is_named_and_holds_up_no_other(aws, net, tool):
    other = aws.network()
    groups = [net.group("orphan"), other.group("fine")]
    assert tool.delete(*groups).code == 0
    drop_subnets(aws, net)
    aws.client("ec2").delete_vpc(VpcId=net.vpc_id)

    assert tool.restore("orphan", "--dry-run").code == 1
    result = tool.restore(*groups)

    assert result.code == 1
    assert f"(orphan) cannot come back: {net.vpc_id} has been deleted" in result.err
    assert "fine" in other.groups()
    assert {job["state"] for job in tool.jobs()} == {"deleted", "restored"}
