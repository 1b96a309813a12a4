"""References that do not block a delete."""

import pytest

from sg_unblocker.aws.errors import iam_action
from sg_unblocker.config import LATENT_SOURCES
from sg_unblocker.holders.actions import read_actions
from sg_unblocker.holders.latent import SOURCES
from sg_unblocker.model.holder import PEERED_VPC
from sg_unblocker.sandbox import services

pytestmark = pytest.mark.usefixtures("every_source")

NAMES = [source.name for source in SOURCES]


def refer(aws, net, source, name, group):
    if source == "launch-template":
        net.launch_template(name, group)
    elif source == "idle-lambda":
        net.function(name, group, idle=True)
    elif source == "eventbridge-target":
        services.event_target(net, name, group, bus=f"bus-{name}")
    elif source == PEERED_VPC:
        far = aws.network("210987654321")
        net.peer(far)
        far.allow(far.group(name), group)
        return far.vpc_id
    elif source == "msk-cluster":
        for eni in services.enis_of(net, services.create(net, source, name, group)):
            net.store.update(net.store.find(eni), groups=frozenset([net.default_group]))
    elif source == "idle-rds-cluster":
        services.create(net, "rds-cluster", name, group, settings={"DBClusterMembers": []})
    elif source == "eks-node-group":
        services.refer(net, "eks-cluster", "prod", [])
        services.refer(net, source, f"prod/{name}", group)
    else:
        services.refer(net, source, f"prod/{name}" if source.startswith("ecs-") else name, group)
    return name


def found(look, *groups):
    latent, checked, failed = look.latent(*groups)
    assert (checked, failed) == (NAMES, [])
    return latent


def test_the_policy_file_knows_every_source_by_name():
    assert tuple(NAMES) == LATENT_SOURCES
    assert len(set(NAMES)) == len(NAMES) >= 25


@pytest.mark.parametrize("source", NAMES)
def test_only_it_names_the_group_and_on_a_later_page(aws, net, tool, other, source):
    group = net.group("cloudhsm-cluster-a1-sg" if source == "cloudhsm-cluster" else "web")
    refer(aws, net, source, "aardvark", other)
    name = refer(aws, net, source, "wanted", group)
    aws.page_size = 1
    tool.policy(policy={"skip_sources": [it for it in NAMES if it != source]})

    (plan,) = tool.plan(group)["groups"]

    assert (plan["verdict"], plan["holders"], plan["rules"]) == ("refused", [], [])
    assert [(latent["source"], name in latent["id"]) for latent in plan["latent"]] == [
        (source, True)
    ]


def test_each_source_reports_only_its_own_resources(aws, net, look):
    groups = {source: net.group(f"cloudhsm-{source}") for source in NAMES}
    for source, group in groups.items():
        refer(aws, net, source, "wanted", group)

    latent = found(look, *groups.values())

    assert [(each.source, each.group_id) for each in latent] == list(groups.items())
    used = {iam_action(call.service, call.action) for call in aws.calls if call.service != "sts"}
    assert used <= set(read_actions())


@pytest.mark.parametrize(
    ("kind", "settings", "counts"),
    [
        ("spot-fleet", {"SpotFleetRequestState": "cancelled_running"}, False),
        ("spot-request", {"Type": "one-time", "State": "active"}, False),
        ("spot-request", {"Type": "one-time", "State": "open"}, True),
        ("spot-request", {"State": "cancelled"}, False),
        ("emr-serverless", {"state": "TERMINATED"}, False),
        ("workspaces-directory", {"State": "DEREGISTERED"}, False),
        ("appstream-image-builder", {}, True),
        ("datasync-location", {"LocationUri": "s3://bucket/"}, False),
        *(
            ("datasync-location", {"LocationUri": f"{scheme}://fs-1/"}, True)
            for scheme in ("fsxl", "fsxn-nfs", "fsxw", "fsxz")
        ),
    ],
)
def test_only_what_can_still_use_the_group_counts(net, look, web, kind, settings, counts):
    services.refer(net, kind, "thing", web, **settings)
    assert len(found(look, web)) == counts


def test_a_cluster_without_instances_is_edited_once_rds_is_asked_anyway(net, tool, web):
    services.create(net, "rds-cluster", "empty", web, settings={"DBClusterMembers": []})
    services.create(net, "rds-instance", "orders", web)

    (plan,) = tool.plan(web)["groups"]

    assert ({holder["id"] for holder in plan["holders"]}, plan["latent"]) == (
        {"empty", "orders"},
        [],
    )


def test_a_resource_that_vanishes_after_the_listing_hides_no_other(aws, net, look, web):
    for name in ("first", "second"):
        services.refer(net, "pipe", name, web)
    aws.fail(lambda call: call.get("Name") == "first", "NotFoundException", status=404)
    assert [latent.label for latent in found(look, web)] == ["second"]


@pytest.mark.parametrize("code", ["UninitializedAccountException", "SubscriptionRequiredException"])
def test_a_service_that_the_account_does_not_use_has_nothing(aws, look, web, code):
    aws.fail("drs:*", code, times=None)
    assert found(look, web) == []


def test_a_denied_source_can_be_waived_and_hides_no_other(aws, net, look, web):
    services.refer(net, "codebuild-project", "build", web)
    aws.deny("glue:*")

    latent, checked, (failure,) = look.latent(web)

    assert [str(each) for each in latent] == ["codebuild-project build"]
    assert checked == [name for name in NAMES if name != "glue-connection"]
    assert (failure.source, failure.waivable) == ("glue-connection", True)


def test_what_a_source_found_before_it_failed_is_kept(aws, net, look, web):
    net.launch_template("nodes", web)
    aws.deny("DescribeAutoScalingGroups")
    latent, _, failed = look.latent(web)
    assert [each.source for each in (*latent, *failed)] == ["launch-template"] * 2


def test_only_template_versions_that_can_launch_count(net, look, web, other):
    net.launch_template("old", other, web, other)
    default = net.launch_template("default", web, other)
    latest = net.launch_template("latest", other, web)
    assert {latent.label for latent in found(look, web)} == {
        f"{default} (default) version 1",
        f"{latest} (latest) version 2",
    }


@pytest.mark.parametrize("override", [True, False])
def test_a_version_that_an_auto_scaling_group_pins_counts(net, look, web, other, override):
    template = net.launch_template("nodes", other, web, other)
    services.auto_scaling_group(net, "fleet", template, 2, override=override)
    services.auto_scaling_group(net, "broken", template, 9)
    services.auto_scaling_group(net, "current", template, "$Latest")

    (latent,) = found(look, web)

    assert latent.label.endswith("version 2, pinned by auto-scaling-group fleet")


@pytest.mark.parametrize("by", ["name", "interface"])
def test_a_template_may_name_a_group_in_other_ways(aws, look, web, by):
    data = {
        "name": {"SecurityGroups": ["web"]},
        "interface": {"NetworkInterfaces": [{"DeviceIndex": 0, "Groups": [web]}]},
    }
    aws.client("ec2").create_launch_template(LaunchTemplateName="x", LaunchTemplateData=data[by])
    assert [latent.group_id for latent in found(look, web)] == [web]


def test_ecs_services_are_read_in_batches_with_their_task_sets(net, look, web, other):
    task_set = {"networkConfiguration": {"awsvpcConfiguration": {"securityGroups": [web]}}}
    for number in range(12):
        services.refer(net, "ecs-service", f"prod/s{number}", other)
    services.refer(net, "ecs-service", "prod/z", other, taskSets=[task_set])
    services.refer(net, "ecs-service", "prod/deleted", web, status="INACTIVE")

    assert [latent.label for latent in found(look, web)] == ["prod/z"]


def test_a_batch_environment_of_managed_instances_counts(net, look, web):
    template = {"instanceLaunchTemplate": {"networkConfiguration": {"securityGroups": [web]}}}
    resources = {"managedInstancesProvider": template}
    services.refer(net, "batch-environment", "jobs", [], computeResources=resources)
    assert [latent.label for latent in found(look, web)] == ["jobs"]


@pytest.mark.parametrize("api", ["ecs:runTask", "sagemaker:createProcessingJob"])
def test_a_schedule_that_calls_the_api_directly_counts(aws, net, look, web, api):
    direct = {"Arn": f"arn:aws:scheduler:::aws-sdk:{api}", "Input": f'{{"g": ["{web}"]}}'}
    services.refer(net, "schedule", "direct", [], Target=direct)
    services.refer(net, "schedule", "ping", [], Target={"Arn": "arn:aws:sqs:us-east-1:1:ping"})

    assert [latent.label for latent in found(look, web)] == ["default/direct"]
    assert [call["Name"] for call in aws.calls if call.action == "GetSchedule"] == ["direct"]


def test_glue_is_asked_to_hide_passwords(aws, look, web):
    found(look, web)
    assert [call["HidePassword"] for call in aws.calls if call.service == "glue"] == [True]


def test_a_group_that_vanishes_meanwhile_hides_no_peer(aws, net, look, web):
    to_delete = [net.group(f"unwanted-{number}") for number in range(4)]
    far = refer(aws, net, PEERED_VPC, "peer", web)

    def delete_one(call):
        if call.action == "DescribeSecurityGroupReferences" and net.exists(to_delete[1]):
            aws.client("ec2").delete_security_group(GroupId=to_delete[1])

    aws.before_call(delete_one)

    (latent,) = found(look, web, *to_delete)
    assert far in latent.label


def test_peers_are_asked_for_only_of_our_own_groups(aws, net, look, web):
    found(look, web, net.group("guest", owner="210987654321"))
    assert [c["GroupId"] for c in aws.calls if "References" in c.action] == [[web]]


def test_calls_do_not_grow_with_the_groups(aws, net, look, web):
    groups = [net.group(f"g{number}") for number in range(150)]
    found(look, web)
    for_one = len([call for call in aws.calls if call.service != "sts"])
    aws.clear_calls()

    found(look, *groups)

    assert len(aws.calls) == for_one
