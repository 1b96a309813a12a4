"""Holders that the recorded plans do not cover."""

import pytest

from sg_unblocker.holders.signatures import SIGNATURES
from sg_unblocker.holders.table import KINDS
from sg_unblocker.sandbox import services
from sg_unblocker.tfplan.owners import BY_GROUP, BY_ID
from tests.support import PROTECT
from tests.tfplan.plans import GROUP, checks, group_change, plan_of, report, resource

UNKNOWN_GROUPS = {"vpc_security_group_ids": True}


@pytest.fixture
def web(net):
    return net.group("web")


def function(web, actions, after=None, **before):
    before |= {"function_name": "api", "vpc_config": [{"security_group_ids": [web]}]}
    return resource("aws_lambda_function.api", actions, before, after, depends_on=[GROUP])


def instance(net, id, actions, after=None, **fields):
    before = {"id": id, "primary_network_interface_id": net.enis_of(id)[0]}
    before["vpc_security_group_ids"] = sorted(net.groups_of(net.enis_of(id)[0]))
    return resource("aws_instance.web", actions, before, after, depends_on=[GROUP], **fields)


def test_every_kind_that_we_edit_can_be_found_in_a_plan():
    assert KINDS.keys() <= BY_ID.keys()
    assert BY_GROUP.keys() <= {each.kind for each in SIGNATURES} | {"managed-endpoint"}


def test_the_policy_has_no_say_in_whether_an_apply_hangs(tool, net):
    tool.policy(policy={"include": {"vpcs": ["vpc-00000000"]}})

    assert checks(tool, group_change(net, net.group("web", PROTECT))) == []


@pytest.mark.parametrize(("keeps", "expected"), [(False, []), (True, ["still-held"])])
def test_a_replaced_instance_lets_go_unless_its_successor_names_the_old_id(
    tool, net, web, keeps, expected
):
    after = {"vpc_security_group_ids": [web if keeps else None]}
    replaced = instance(net, net.instance(web), "delete,create", after)

    assert checks(tool, group_change(net, web, "delete,create"), replaced) == expected


def test_a_secondary_eni_is_out_of_reach_of_its_instances_update(tool, net, web):
    id = net.instance(web)
    net.eni(web, instance=id)

    updated = instance(net, id, "update", {}, unknown=UNKNOWN_GROUPS)
    assert checks(tool, group_change(net, web, "create,delete"), updated) == ["still-held"]
    assert checks(tool, group_change(net, web), instance(net, id, "delete")) == ["secondary-eni"]


def test_an_eni_that_is_a_resource_outlives_its_instance(tool, net, web):
    id = net.instance(web)
    before = {"id": net.enis_of(id)[0], "security_groups": [web]}
    eni = resource("aws_network_interface.web", "no-op", before)

    assert checks(tool, group_change(net, web), instance(net, id, "delete"), eni) == ["still-held"]


def test_a_deposed_group_is_deleted_after_the_update(tool, net, web):
    updated = instance(net, net.instance(web), "update", {}, unknown=UNKNOWN_GROUPS)

    assert checks(tool, group_change(net, web) | {"deposed": "00c0ffee"}, updated) == []


def test_instances_go_with_their_auto_scaling_group(tool, net, web):
    net.instance(web, {"aws:autoscaling:groupName": "fleet"})

    for actions, expected in (("delete", []), ("no-op", ["still-held"])):
        fleet = resource("aws_autoscaling_group.web", actions, {"name": "fleet"})
        assert checks(tool, group_change(net, web), fleet) == expected


def test_a_namesake_in_another_region_frees_nothing(tool, net, web):
    services.create(net, "rds-instance", "orders", web)

    for region, expected in ((net.region, []), ("eu-west-1", ["still-held"])):
        before = {"identifier": "orders", "region": region}
        database = resource("aws_db_instance.orders", "delete", before)
        assert checks(tool, group_change(net, web), database) == expected


def test_a_classic_balancer_lets_go_though_its_plan_keeps_the_old_source_group(tool, net, web):
    services.create(net, "classic-load-balancer", "front", web)
    before = {"name": "front", "security_groups": [web], "source_security_group_id": web}
    after = before | {"security_groups": [net.group("new")]}
    balancer = resource("aws_elb.front", "update", before, after, depends_on=[GROUP])

    assert checks(tool, group_change(net, web, "create,delete"), balancer) == []


def test_tasks_go_only_if_every_service_with_the_group_does(tool, net, web):
    net.eni(web, "ecs")
    before = {"network_configuration": [{"security_groups": [web]}]}
    going = resource("aws_ecs_service.a", "delete", before)
    staying = resource("aws_ecs_service.b", "no-op", before)

    assert checks(tool, group_change(net, web), going) == []
    assert checks(tool, group_change(net, web), going, staying) == ["still-held"]


def test_a_function_that_lets_go_first_is_only_a_wait(tool, net, web):
    net.function("api", web)
    updated = function(web, "update", {"vpc_config": [{}]})

    assert checks(tool, group_change(net, web), function(web, "delete")) == ["lambda-drain"]
    assert checks(tool, group_change(net, web), function(web, "delete", skip_destroy=True)) == [
        "still-held"
    ]
    assert checks(tool, group_change(net, web, "create,delete"), updated) == ["lambda-drain"]
    assert checks(tool, group_change(net, web, "delete,create"), updated) == ["updated-late"]


def test_a_published_version_goes_with_its_function_but_not_with_an_update(tool, net, web):
    net.function("api", web)
    net.publish("api")
    updated = function(web, "update", {"vpc_config": [{}]})

    assert checks(tool, group_change(net, web), function(web, "delete")) == ["lambda-drain"]
    assert checks(tool, group_change(net, web, "create,delete"), updated)[0] == "still-held"


def test_terraform_deletes_lambdas_leftovers_but_not_the_cnis(tool, net, web):
    net.function("api", web)
    net.delete_function("api", role_gone=True)
    assert checks(tool, group_change(net, web)) == ["lambda-drain"]

    tool.aws.clock.sleep(tool.aws.delays.lambda_drain + 1)
    assert checks(tool, group_change(net, web)) == []

    net.eni(web, "cni")
    assert checks(tool, group_change(net, web)) == ["still-held"]


def test_a_terminating_instance_is_only_a_wait(tool, net, web):
    tool.aws.delays.termination = 600
    net.instance(web, state="shutting-down")

    assert checks(tool, group_change(net, web)) == ["holder-leaving"]


def test_destroying_one_rule_does_not_answer_for_another(tool, net, web):
    db = net.group("db")
    net.allow(db, web, 5432)
    other = net.allow(db, web, 6432)
    before = {"type": "ingress", "protocol": "6", "from_port": 5432, "to_port": 5432}
    before |= {"security_group_id": db, "source_security_group_id": f"{net.account}/{web}"}
    plan = plan_of(group_change(net, web), resource("aws_security_group_rule.db", "delete", before))

    [finding] = report(tool, plan)["findings"]

    assert finding["involved"] == [{"what": f"rule {other} in {db}", "address": None}]


def test_a_vpc_association_holds_until_it_is_destroyed(tool, net, web):
    other = tool.aws.network()
    net.associate(web, other)
    before = {"security_group_id": web, "vpc_id": other.vpc_id}
    association = resource("aws_vpc_security_group_vpc_association.web", "delete", before)

    assert checks(tool, group_change(net, web)) == ["still-held"]
    assert checks(tool, group_change(net, web), association) == []


def test_a_latent_reference_is_a_note_unless_the_plan_changes_it(tool, net, web):
    before = {"id": net.launch_template("nodes", web), "vpc_security_group_ids": [web]}

    for actions, expected in (("no-op", ["latent-reference"]), ("update", [])):
        template = resource("aws_launch_template.nodes", actions, before, {})
        assert checks(tool, group_change(net, web), template) == expected


@pytest.mark.parametrize(("others", "expected"), [(3, []), (4, ["fails"]), (5, ["note"])])
def test_attaching_first_needs_room_on_the_eni(tool, net, web, others, expected):
    tool.aws.quotas.groups_per_eni = 16
    on = {"network_interface_id": net.eni([web, *(net.group(f"g{n}") for n in range(others))])}
    address = "aws_network_interface_sg_attachment.web"
    attachment = resource(address, "create,delete", on | {"security_group_id": web}, on)

    found = report(tool, plan_of(attachment))

    assert [each["effect"] for each in found["findings"] + found["notes"]] == expected


def test_a_fleet_is_one_finding_of_bounded_length(tool, net, web):
    for _ in range(12):
        net.instance(web, {"Name": "hunter2"})

    result = tool("check-plan", "-", input=plan_of(group_change(net, web)))

    assert result.out.count("network-interface eni-") == 10
    assert "and 2 more" in result.out
    assert "1 problem " in result.out
    assert "hunter2" not in result.text


def test_a_replaced_group_holds_on_if_its_successor_names_the_old_id(tool, net, web):
    net.allow(db := net.group("db"), web)
    rules = [{"protocol": "tcp", "from_port": 443, "to_port": 443, "security_groups": [web]}]
    replaced = group_change(net, db, "delete,create", "aws_security_group.db", ingress=rules)

    assert checks(tool, group_change(net, web), replaced) == []
    replaced["change"]["after"]["ingress"] = rules
    assert checks(tool, group_change(net, web), replaced) == ["still-held"]


def test_a_database_cannot_give_up_its_last_group(tool, net, web):
    services.create(net, "rds-instance", "orders", web)
    before = {"identifier": "orders", "vpc_security_group_ids": [web]}
    after = before | {"vpc_security_group_ids": []}
    emptied = resource("aws_db_instance.orders", "update", before, after)
    swapped = resource("aws_db_instance.orders", "update", before, {}, unknown=UNKNOWN_GROUPS)

    assert checks(tool, group_change(net, web, "create,delete"), emptied) == ["last-group"]
    assert checks(tool, group_change(net, web, "create,delete"), swapped) == []


@pytest.mark.parametrize(
    ("others", "actions", "expected"),
    [(0, "delete", ["last-group"]), (1, "delete", []), (0, "create,delete", [])],
)
def test_an_attachment_cannot_take_the_last_group(tool, net, web, others, actions, expected):
    on = {"network_interface_id": net.eni([web, *(net.group("other") for _ in range(others))])}
    address = "aws_network_interface_sg_attachment.web"
    attachment = resource(address, actions, on | {"security_group_id": web}, on)

    assert checks(tool, group_change(net, web), attachment) == expected


def naming(web, address, actions="delete", **before):
    return resource(address, actions, {"vpc": [{"security_groups": [web]}], **before})


def test_an_unknown_eni_is_presumed_to_go_with_all_that_may_have_made_it(tool, net, web):
    net.eni(web, "unknown", type="not_invented_yet")
    going = naming(web, "aws_mskconnect_connector.a")

    assert checks(tool, group_change(net, web), going) == ["owner-presumed"]
    staying = naming(web, "aws_mskconnect_connector.b", "no-op")
    assert checks(tool, group_change(net, web), going, staying) == ["still-held"]
    for type_ in ("aws_launch_template", "aws_instance", "aws_synthetics_canary"):
        assert checks(tool, group_change(net, web), naming(web, f"{type_}.a")) == ["still-held"]


@pytest.mark.parametrize(
    "holder",
    [
        lambda net, web: net.instance(web),
        lambda net, web: net.function("api", web),
        lambda net, web: net.eni(web, "cni"),
        lambda net, web: net.eni(web, "ecs"),
        lambda net, web: net.eni(web, "unknown", owner="210987654321"),
    ],
)
def test_nothing_is_presumed_of_a_holder_that_is_plainly_anothers(tool, net, web, holder):
    holder(net, web)
    going = (
        naming(web, f"aws_{type_}.a") for type_ in ("mskconnect_connector", "synthetics_canary")
    )

    assert checks(tool, group_change(net, web), *going) == ["still-held"]


def test_an_endpoint_is_presumed_to_go_with_a_transfer_server(tool, net, web):
    net.endpoint(web)

    assert checks(tool, group_change(net, web), naming(web, "aws_transfer_server.a")) == [
        "owner-presumed"
    ]


def test_a_canary_keeps_its_function_unless_told_otherwise(tool, net, web):
    net.function("cwsyn-ping-1a2b", web)

    for deletes in (False, True):
        canary = naming(web, "aws_synthetics_canary.ping", delete_lambda=deletes)
        notes = report(tool, plan_of(group_change(net, web), canary))["notes"]
        assert [note["check"] for note in notes] == ["lambda-drain", "owner-presumed"]
        assert ("delete_lambda" in notes[1]["fix"]) is not deletes
