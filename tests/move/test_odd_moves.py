"""`move` and its undo, where the groups, the templates or the timing are not the usual ones."""

from contextlib import suppress

import pytest

from sg_unblocker.engine import attended
from sg_unblocker.sandbox import services
from sg_unblocker.sandbox.services import tasks
from tests.move.shared_group import DISKS, in_use, template, with_ids
from tests.proofs.dying import Died
from tests.proofs.world import quick, watch
from tests.support import actions, after, revoke


@pytest.fixture(autouse=True)
def _quick(aws):
    quick(aws)


def crash():
    raise Died


def test_a_rename_keeps_every_flow_where_rules_of_all_kinds_overlap(aws, tool):
    net = aws.network(ipv6=True)
    old = net.group("old")
    for peer in old, "192.0.2.0/24", "2001:db8::/32", net.prefix_list("198.51.100.0/24"):
        net.allow(old, peer, 443)
        net.allow(old, peer, None, "-1", egress=True)
    net.instance([old])
    net.instance([old])
    watch(aws, aws.flows(), keep=True)

    result = tool.move("old", "[b]n*e$w/{x}")

    assert result.code == 0 and "None is lost" in result.out


def test_ctrl_c_never_leaves_an_older_version_as_the_latest(aws, net, tool, monkeypatch):
    versions = ({"SecurityGroupIds": [net.group(name)]} for name in ("old", "other"))
    web, engines, see_through = template(aws, "web", *versions), [], attended.see_through
    latest = in_use(aws, net, web)["latest"]

    def watched(engine, *arguments, **options):
        engines.append(engine)
        return see_through(engine, *arguments, **options)

    monkeypatch.setattr(attended, "see_through", watched)
    after(aws, "CreateLaunchTemplateVersion", lambda: engines[0].stopping.set())

    assert tool.move("old", "new").code == 4

    assert in_use(aws, net, web)["latest"] == latest
    assert aws.writes[-1].action == "CreateLaunchTemplateVersion"


def pinned_to_an_older_version(aws, net):
    versions = ({"SecurityGroupIds": [net.group(name)]} for name in ("other", "old", "third"))
    web = template(aws, "web", *versions)
    services.auto_scaling_group(net, "pinned", web, 2)
    return web


def pin(aws, web, version):
    aws.client("autoscaling").update_auto_scaling_group(
        AutoScalingGroupName="pinned", LaunchTemplate={"LaunchTemplateId": web, "Version": version}
    )


@pytest.mark.parametrize("then", ["move", "restore"])
@pytest.mark.parametrize("repinned", [False, True])
def test_the_run_after_a_crash_between_two_copies_puts_the_latest_back(
    aws, net, tool, repinned, then
):
    web = pinned_to_an_older_version(aws, net)
    latest = in_use(aws, net, web)["latest"]
    after(aws, "CreateLaunchTemplateVersion", crash)
    with suppress(Died):
        tool.move("old", "new")
    assert in_use(aws, net, web)["latest"] != latest
    if repinned:
        pin(aws, web, "1")
    aws.clear_calls()

    result = tool.move("old", "new") if then == "move" else tool.restore("old")

    assert result.code == 0, result.text
    assert in_use(aws, net, web)["latest"] == latest
    assert actions(aws).count("CreateLaunchTemplateVersion") == 1


def test_a_pin_that_changes_under_the_plan_gets_the_calls_that_it_needs_now(aws, net, tool):
    web = pinned_to_an_older_version(aws, net)
    before = in_use(aws, net, web)

    def copy_by_hand():
        ec2, new = aws.client("ec2"), [net.groups()["new"]]
        for source, data in ("2", {"SecurityGroupIds": new}), ("3", {}):
            ec2.create_launch_template_version(
                LaunchTemplateId=web,
                SourceVersion=source,
                VersionDescription=f"v{source}",
                LaunchTemplateData=data | {"BlockDeviceMappings": DISKS},
            )

    after(aws, "CreateSecurityGroup", copy_by_hand)

    assert tool.move("old", "new").code == 0

    groups = net.groups()
    assert in_use(aws, net, web) == with_ids(before, {groups["old"]: groups["new"]})
    assert "CreateLaunchTemplateVersion" not in actions(aws)


@pytest.mark.parametrize(
    "policy",
    [
        {"protect": {"groups": ["prod-*"]}},
        {"include": {"tags": {"aws:cloudformation:stack-name": "*"}}},
    ],
)
def test_a_copy_that_would_be_off_limits_is_refused_before_any_write(aws, net, tool, policy):
    net.instance([net.group("old", {"aws:cloudformation:stack-name": "shop"})])
    tool.policy(policy=policy)

    assert (tool.move("old", "prod-web").code, aws.writes) == (3, [])


def test_a_restore_gives_the_group_to_no_instance_that_never_had_it(aws, net, tool):
    old, other = net.group("old"), net.group("other")
    web = template(aws, "web", {"SecurityGroupIds": [old]}, {"SecurityGroupIds": [other]})
    for version in "$Default", "$Latest":
        services.auto_scaling_group(net, version, web, version)
    assert tool.move("old", "other").code == 0
    launched = [services.fleets.scale_out(net, it) for it in ("$Default", "$Latest")]

    assert tool.restore("old").code == 0

    assert [net.groups_of(it) for it in launched] == [{old}, {other}]


@pytest.mark.parametrize("made_before", [False, True])
def test_a_restore_keeps_the_twins_only_for_a_new_template_of_the_target(
    aws, net, tool, made_before
):
    old, other, db = map(net.group, ("old", "other", "db"))
    net.allow(db, old, 5432)
    net.launch_template("ours", [old])
    database = net.instance([db])

    def fleet():
        services.auto_scaling_group(net, "fleet", net.launch_template("theirs", [other]), 1)

    def move():
        assert tool.move("old", "other").code == 0

    for deed in (fleet, move) if made_before else (move, fleet):
        deed()

    result = tool.restore("old")

    assert (result.code, "relies on them" in result.out) == (0, not made_before)
    assert aws.allows(services.fleets.scale_out(net, "fleet"), database, 5432) != made_before


def test_the_rules_of_other_groups_keep_their_tags(net, tool):
    old, db = net.group("old"), net.group("db", egress=False)
    net.allow(db, old, 5432, description="orders", tags={"ticket": "7"})
    net.instance([old])

    assert tool.move("old", "new").code == 0

    assert [(it.description, it.tags) for it in net.rules_of(db)] == [("orders", {"ticket": "7"})]


def test_restore_by_name_reaches_a_move_through_the_groups_several_ids(net, tool):
    instance = net.instance([net.group("old")])
    assert tool.move("old", "new").code == 0
    for _ in range(2):
        assert tool.delete("old").code == tool.restore("old").code == 0

    assert tool.restore("old").code == 0

    assert net.groups_of(instance) == {net.groups()["old"]} and "new" not in net.groups()


def test_a_restore_names_the_rules_that_a_renamed_group_has_gained_since(net, tool):
    net.instance([net.group("old")])
    assert tool.move("old", "new").code == 0
    new = net.groups()["new"]
    net.allow(new, "192.0.2.0/24", 443)
    net.allow(net.group("db"), new, 5432)

    foreseen = tool.restore("old", "--dry-run").out.partition("Cannot be put back")[2]
    done = tool.restore("old").out.partition("(old): restored")[2]

    for text in foreseen, done:
        assert "tcp/443 from 192.0.2.0/24" in text and f"tcp/5432 from {new}" in text
        assert text.count("does not follow") == 2


@pytest.mark.parametrize("command", ["move old --to", "delete old --replace-with"])
def test_a_plan_says_that_peered_rules_name_the_target(aws, net, tool, command):
    net.instance([net.group("old")])
    net.peer(far := aws.network(account="222222222222"))
    far.allow(far.group("db"), net.group("other"), 5432)
    tool.moves = True

    out = tool(*command.split(), "other", "--dry-run").out

    assert f"rules in {far.vpc_id}" in out and "also gain" in out


def test_a_restore_of_two_runs_reopens_no_port_that_was_closed_since(aws, net, tool):
    instance = net.instance([old := net.group("old")])
    net.allow(old, "192.0.2.0/24", 22)
    tasks.ecs_service(net, "prod/web", [old])
    assert (tool.move("old", "new").code, tool.move("old", "new", "--redeploy").code) == (4, 0)
    assert aws.allows("192.0.2.255", instance, 22)
    revoke(aws, net, net.groups()["new"], 22)
    aws.clock.advance(100)

    assert tool.restore("old").code == 0

    assert net.groups_of(instance) == {old} and not aws.allows("192.0.2.255", instance, 22)


@pytest.mark.parametrize("how", ["move", "move in part", "delete"])
def test_a_restore_cuts_no_second_group_that_has_joined_the_target(aws, net, tool, how):
    one, two, other, db = map(net.group, ("one", "two", "other", "db"))
    for group in one, two:
        net.allow(group, "192.0.2.0/24", 443)
        net.allow(db, group, 5432)
    net.allow(one, "192.0.2.0/24", 22)
    _, joined, _, _ = (net.instance([group]) for group in (one, two, other, db))
    if how == "move in part":
        tasks.ecs_service(net, "prod/web", [two])
    flows, state = aws.flows(), aws.state()
    tool.move("one", "other", "--copy-rules")
    tool.delete("two", "--replace-with", "other") if how == "delete" else tool.move("two", "other")

    result = tool.restore("one")

    assert flows <= aws.flows() and not aws.allows("192.0.2.255", joined, 22)
    assert (result.code, result.out.partition("restored")[2].count("holders rely on it")) == (0, 2)
    assert tool.restore("two").code == 0
    assert aws.flows() == flows and aws.state()[other] == state[other]


def test_a_merge_needs_the_tag_by_which_a_controller_finds_the_group(aws, net, tool):
    tag = {"kubernetes.io/cluster/prod": "owned"}
    net.instance([net.group("old", tag)])
    other = net.group("other")

    result = tool.move("old", "other")

    assert (result.code, aws.writes) == (3, []) and "kubernetes.io/cluster/prod" in result.out
    net.tag(other, tag)
    assert tool.move("old", "other").code == 0


def test_a_restore_keeps_the_twins_for_a_new_pin_of_the_moves_version(aws, net, tool):
    old, db = net.group("old"), net.group("db")
    net.allow(db, old, 5432)
    web, database = net.launch_template("web", [old]), net.instance([db])
    assert tool.move("old", "new").code == 0
    services.auto_scaling_group(net, "fleet", web, 2)

    assert tool.restore("old").code == 0

    assert aws.allows(services.fleets.scale_out(net, "fleet"), database, 5432)


def test_a_restore_leaves_a_second_interface_that_always_had_the_target(aws, net, tool):
    old, other = net.group("old"), net.group("other")
    interfaces = [{"DeviceIndex": n, "Groups": [it]} for n, it in enumerate((old, other))]
    web = template(aws, "web", {"NetworkInterfaces": interfaces})
    services.auto_scaling_group(net, "fleet", web, "$Latest")
    assert tool.move("old", "other").code == 0
    second = net.eni([other], instance=services.fleets.scale_out(net, "fleet"))

    result = tool.restore("old")

    assert net.groups_of(second) == {other} and "relies on them" in result.out


def test_a_target_that_a_crash_left_unfinished_takes_no_merge_and_stays_if_it_is_used(
    aws, net, tool
):
    net.instance([net.group("old")])
    net.instance([net.group("third")])

    after(aws, "CreateSecurityGroup", crash)
    with suppress(Died):
        tool.move("old", "new")
    aws.clear_calls()
    assert (tool.move("third", "new").code, aws.writes) == (3, [])
    stranger = net.instance([net.groups()["new"]])

    result = tool.restore("old")

    assert result.code == 0 and f"{stranger}" in result.out and "new" in net.groups()


def test_an_undo_keeps_traffic_although_a_listing_still_shows_the_revoked_twins(aws, net, tool):
    old = net.group("old")
    net.allow(old, old, 7000)
    net.instance([old])
    net.instance([old])
    flows = aws.flows()
    assert tool.move("old", "new").code == 0
    aws.stale_read("DescribeSecurityGroups", times=2, writes=4)
    watch(aws, flows, keep=True)

    assert tool.restore("old").code == 0
    assert aws.flows() == flows
