"""`move`, judged after every write."""

import pytest

from sg_unblocker.sandbox import services
from sg_unblocker.sandbox.services import tasks
from tests.move.shared_group import SharedGroup, in_use, with_ids
from tests.proofs.world import by_name, quick, watch
from tests.support import DELETE, PROTECT, actions, after


@pytest.fixture(autouse=True)
def _quick(aws):
    quick(aws)


def test_a_shared_group_moves_in_two_runs_and_is_then_deleted(aws, tool):
    shared = SharedGroup(aws)
    net, old = shared.net, shared.app
    templates, service = in_use(aws, net, shared.template), aws.state()[shared.service]

    first = tool.move("app", "storefront", "--redeploy")

    new = net.groups()["storefront"]
    assert first.code == 4 and "lambda-version api:1" in first.out.partition("Cannot move yet")[2]
    assert "None is lost" in first.out and "every task is replaced" in first.out
    assert in_use(aws, net, shared.template) == with_ids(templates, {old: new})
    assert aws.state()[shared.service]["network"] == service["network"]
    assert net.tags_of(old) == net.tags_of(new) == {"team": "a"}
    assert ("office", {"ticket": "7"}) in [(r.description, r.tags) for r in net.rules_of(new)]
    aws.clear_calls()
    assert (tool.move("app", "storefront", "--redeploy").code, aws.writes) == (4, [])

    aws.client("lambda").delete_alias(FunctionName="api", Name="live")
    aws.client("lambda").delete_function(FunctionName="api", Qualifier="1")

    assert tool.move("app", "storefront", "--redeploy").code == 0
    assert net.exists(old) and not net.enis_of(old)
    assert tool.delete("app").code == 0
    assert {r.permission.peer for r in net.rules_of(new)} == {new, "192.0.2.0/24", "0.0.0.0/0"}
    shared.assert_traffic()
    assert b"aHVudGVyMg" not in b"".join(it.read_bytes() for it in tool.folder.glob("state.db*"))


@pytest.mark.parametrize("stage", ["begun", "rolling", "in part", "two runs", "whole"])
def test_restore_undoes_a_move_at_any_stage(aws, tool, stage):
    shared = SharedGroup(aws, published=False)
    net, state = shared.net, aws.state()
    templates = in_use(aws, net, shared.template)
    if stage in ("in part", "two runs"):
        assert tool.move("app", "storefront").code == 4
    if stage != "in part":
        timeout = {"begun": "0", "rolling": "3s"}.get(stage, "1h")
        aws.delays.service = 2
        tool.move("app", "storefront", "--redeploy", "--timeout", timeout)

    result = tool.restore("app")

    assert result.code == 0, result.text
    assert {job["state"] for job in tool.jobs()} == {"restored"}
    assert in_use(aws, net, shared.template) == templates
    assert {host.groups for host in aws.hosts().values()} == {
        frozenset([net.groups()[name]]) for name in ("app", "db")
    }
    for name in ("app", "db"):
        assert aws.state()[net.groups()[name]] == state[net.groups()[name]]
    assert "storefront" not in net.groups() or "which the move created, stays" in result.out


def test_instances_that_are_launched_meanwhile_follow_both_ways(aws, tool):
    shared, launched = SharedGroup(aws, published=False), []

    def launch():
        launched.append(services.fleets.scale_out(shared.net, "pinned"))

    after(aws, "AuthorizeSecurityGroupIngress", launch)

    assert tool.move("app", "storefront", "--redeploy").code == 0
    launch()
    assert [shared.net.groups_of(it) for it in launched] == [
        {shared.net.groups()["storefront"]}
    ] * 2

    assert tool.restore("app").code == 0
    assert [shared.net.groups_of(it) for it in launched] == [{shared.app}] * 2


def test_another_new_holder_is_left_for_the_next_run(aws, net, tool):
    net.instance([old := net.group("old")])
    late = []
    after(aws, "CreateSecurityGroup", lambda: late.append(net.endpoint([old])))

    result = tool.move("old", "new")

    assert result.code == 4 and net.groups_of(late[0]) == {old}
    assert tool.move("old", "new").code == 0


@pytest.mark.parametrize("how", ["fails", "rolls back", "stuck"])
def test_a_rollout_that_goes_wrong_leaves_every_flow_working(aws, tool, how):
    shared = SharedGroup(aws, published=False)
    tasks.break_next_rollout(shared.net, shared.service, how)
    old_tasks = tasks.task_enis(shared.net, shared.service)

    result = tool.move("app", "storefront", "--redeploy", "--timeout", "3m")

    assert result.code == 4 and actions(aws).count("UpdateService") == 1
    said = {"fails": "rollout failed", "rolls back": "rolled our change back"}
    assert said.get(how, "tasks are being replaced") in result.out.rpartition("(app): ")[2]
    assert tasks.task_enis(shared.net, shared.service) == old_tasks
    assert tool.restore("app").code == 0
    assert shared.net.groups_of(shared.service) == {shared.app}
    shared.assert_traffic()


@pytest.mark.parametrize(
    "controller, flags, why", [("ECS", [], "--redeploy"), ("CODE_DEPLOY", ["--redeploy"], "CODE_")]
)
def test_a_service_is_redeployed_only_when_asked_and_able(aws, net, tool, controller, flags, why):
    tasks.ecs_service(net, "prod/web", [net.group("old")], controller=controller)

    result = tool.move("old", "new", *flags)

    assert result.code == 4 and why in result.out.partition("Cannot move yet")[2]
    assert "UpdateService" not in actions(aws)


def test_a_merge_shows_gains_and_losses_and_copies_rules_when_asked(aws, net, tool):
    old, other = net.group("old"), net.group("other")
    net.allow(old, "192.0.2.0/24", 22)
    net.allow(other, "192.0.2.0/24", 443)
    moved, resident = net.instance([old]), net.instance([other])
    before = aws.state()

    def changes(*flags):
        plan = tool.move("old", "other", "--dry-run", "--format", "json", *flags).json
        return {
            (resource, what, rule["from_port"])
            for change in plan["traffic"]
            for what in ("lost", "gained")
            for resource in change["resources"]
            for rule in change[what]
        }

    (mine,), (theirs,) = net.enis_of(moved), net.enis_of(resident)
    assert changes() == {(mine, "lost", 22), (mine, "gained", 443)}
    assert changes("--copy-rules") == {(mine, "gained", 443), (theirs, "gained", 22)}
    verdict, hint = tool.move("old", "other", "--dry-run").out.splitlines()[-2:]
    assert "merged into" in verdict and verdict.endswith("cuts live traffic of 1 resource.")
    assert "--copy-rules" in hint
    assert not aws.writes

    assert tool.move("old", "other", "--copy-rules").code == 0
    assert aws.allows("192.0.2.255", moved, 22) and net.groups_of(moved) == {other}
    assert "not put back" not in tool.restore("old").out
    assert aws.state() == before


def test_a_copy_has_the_quota_the_associations_and_the_description_asked_for(aws, net, tool):
    old, far = net.group("old", egress=False, max_rules=100), aws.network()
    net.associate(old, far)
    instance = far.instance([old])
    before = by_name(aws.state())
    watch(aws, aws.flows(), keep=True)

    assert tool.move("old", "new", "--description", "The shop").code == 0

    new = aws.state()[net.groups()["new"]]
    assert (new["max_rules"], new["description"], new["rules"]) == (100, "The shop", [])
    assert far.groups_of(instance) == {new["id"]}
    assert tool.restore("old").code == 0
    assert by_name(aws.state()) == before


def test_a_restore_keeps_the_rules_that_a_new_user_of_the_target_relies_on(aws, net, tool):
    old, db = net.group("old"), net.group("db")
    net.allow(db, old, 5432)
    net.instance([old])
    database = net.instance([db])
    tool.move("old", "new")
    newcomer = net.instance([net.groups()["new"]])

    result = tool.restore("old")

    assert result.code == 0 and "relies on them" in result.out
    assert aws.allows(newcomer, database, 5432)


BAD = {
    "is in another VPC": lambda aws, net: ("old", aws.network().group("far")),
    "is the group itself": lambda aws, net: ("old", "OLD"),
    "is the default group": lambda aws, net: ("old", "default"),
    "takes from the default group": lambda aws, net: ("default", "new"),
    "has the delete tag": lambda aws, net: ("old", net.group("new", DELETE)),
    "is protected": lambda aws, net: ("old", net.group("new", PROTECT)),
    "does not exist": lambda aws, net: ("old", "sg-0123456789abcdef0"),
    "has a letter that AWS refuses": lambda aws, net: ("old", "caf\u00e9"),
    "has too long a name": lambda aws, net: ("old", "x" * 256),
    "has a placeholder's name": lambda aws, net: ("old", "unblocker-x"),
    "has an empty description": lambda aws, net: ("old", "new", "--description", ""),
    "is full": lambda aws, net: ("old", full(net), "--copy-rules"),
}


def full(net):
    group = net.group("full")
    for port in range(60):
        net.allow(group, "10.0.0.0/8", port)
    return group


@pytest.mark.parametrize("what", BAD)
def test_an_unfit_target_is_refused_before_any_write(aws, net, tool, what):
    net.instance([old := net.group("old")])
    net.allow(old, "10.0.0.0/8", 443)

    result = tool.move(*BAD[what](aws, net))

    assert (result.code, aws.writes) == (3, []), result.text
    assert "next:" in result.out


def test_a_peered_vpcs_rule_refuses_the_move(aws, net, tool):
    net.instance([old := net.group("old")])
    net.peer(far := aws.network())
    far.allow(far.group("remote"), old)

    assert (tool.move(old, "new").code, aws.writes) == (3, [])


def test_neither_delete_nor_the_daemon_takes_over_an_open_move(aws, net, tool):
    net.endpoint([old := net.group("old")])
    assert tool.move("old", "new", "--timeout", "0").code == 4
    aws.clock.advance(120)
    aws.clear_calls()

    assert tool.delete(old).code == tool.move("old", "third").code == 2
    tool.sweep()
    assert not aws.writes
    assert tool.move("old", "new").code == 0


def test_a_refused_delete_points_to_move(net, tool):
    old = net.group("old")
    net.launch_template("web", [old])
    tasks.ecs_service(net, "prod/web", [old])

    refusals = tool.plan(old)["groups"][0]["refusals"]

    assert refusals and all("sg-unblocker move" in it["next_step"] for it in refusals)


def test_only_a_rename_prints_the_ids_that_terraform_must_take_over(net, tool):
    old, db = net.group("old", egress=False), net.group("db")
    own, naming = net.allow(old, old, 7000), net.allow(db, old, 5432)
    net.instance([old])

    result = tool.move("old", "new", "--format", "json")

    new = net.groups()["new"]
    ids = {(r.group_id, r.permission.peer): r.id for it in (new, db) for r in net.rules_of(it)}
    assert result.json["jobs"][0]["new_ids"] == {old: new, own: ids[new, new], naming: ids[db, new]}
    assert "readopt" not in tool.move("new", "db").out


def test_the_audit_gives_the_move_that_merges_groups_with_the_same_rules(aws, net, tool):
    one, other, _, _ = (net.group(name) for name in ("one", "other", "label", "label2"))
    elsewhere = (far := aws.network()).group("one")
    for network, group in (net, one), (net, other), (far, elsewhere):
        network.allow(group, group, 7000)
    net.instance([other])

    groups = tool("audit", "--format", "json").json["groups"]

    (double,) = (group for group in groups if group["same_rules_as"])
    assert (double["id"], double["same_rules_as"]) == (one, other)
    assert double["merge_command"].startswith(f"sg-unblocker move {one} --to {other} ")
    assert double["merge_command"] in tool("audit").out
    assert f"move {one} --to {other}" in tool("audit", "--format", "html").out


def test_only_a_person_gets_the_permissions_of_move(tool):
    assert "iam:PassRole" in tool("iam-policy", "--move").out
    assert "iam:PassRole" not in tool("iam-policy", "--commands").out


@pytest.mark.parametrize("version", ["$Default", "$Latest", 1])
def test_the_protect_tag_of_a_fleet_covers_the_version_that_it_launches(aws, net, tool, version):
    template = net.launch_template("web", [net.group("old")])
    fleet = net.store.find(services.auto_scaling_group(net, "web", template, version))
    tags = [{"Key": key, "Value": value} for key, value in PROTECT.items()]
    net.store.update(fleet, settings=fleet.settings | {"Tags": tags})

    assert (tool.move("old", "new").code, aws.writes) == (3, [])


def test_a_later_run_of_a_rename_loses_no_rule_that_the_old_group_has_got_since(aws, net, tool):
    net.instance([old := net.group("old")])
    assert tool.move("old", "new").code == 0
    late = net.instance([old])
    net.allow(old, "192.0.2.0/24", 22)
    aws.clear_calls()

    for flags in ["--dry-run"], []:
        result = tool.move("old", "new", *flags)
        assert (result.code, aws.writes) == (3, [])
        assert "tcp/22 from 192.0.2.0/24" in result.out and "--copy-rules" in result.out
    assert tool.move("old", "new", "--copy-rules").code == 0
    assert aws.allows("192.0.2.255", late, 22)
