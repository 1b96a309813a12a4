"""`check-plan` foretells what the real OpenTofu then does."""

import json
import time

import pytest

from sg_unblocker.sandbox.ec2.shapes import Shape
from tests.e2e.opentofu import Tofu
from tests.tfplan.make_fixture import error_codes, prepare
from tests.tfplan.plans import expected_errors, report

pytestmark = pytest.mark.e2e


def test_the_apply_stops_at_every_finding_and_nowhere_else(live):
    tofu = prepare(live.aws, live.folder / "stack")

    found = report(live, tofu.plan())

    assert error_codes(tofu.apply("tfplan")) == expected_errors(found)


def block(type_, name, *lines):
    return f'resource "{type_}" "{name}" {{\n' + "\n".join(lines) + "\n}\n"


def group(net, address, name, *lines):
    place = (f'name = "{name}"', f'vpc_id = "{net.vpc_id}"')
    return block("aws_security_group", address, *place, *lines)


def instance(net, groups):
    launch = ('ami = "ami-12c6146b"', 'instance_type = "t3.micro"')
    place = (f'subnet_id = "{net.subnet_ids[0]}"', f"vpc_security_group_ids = [{groups}]")
    return block("aws_instance", "web", *launch, *place)


def configure(tofu, *blocks):
    (tofu.folder / "main.tf").write_text("".join(blocks))


def applied(live, *blocks):
    tofu = Tofu(live.aws, live.folder / "stack")
    configure(tofu, *blocks)
    tofu.init()
    assert tofu.apply() == {}
    return tofu


def found_in(live, tofu):
    return {each["address"]: each for each in report(live, tofu.plan())["findings"]}


def test_a_held_group_at_a_new_address_is_told_to_move_and_then_passes(live):
    net = live.aws.network()
    old = group(net, "old", "web")
    tofu = applied(live, old, instance(net, "aws_security_group.old.id"))
    new = (group(net, "new", "web"), instance(net, "aws_security_group.new.id"))

    configure(tofu, *new)
    [finding] = found_in(live, tofu).values()
    assert (finding["check"], finding["address"]) == ("duplicate-name", "aws_security_group.new")

    # Keeping the old group for one apply does not help.
    configure(tofu, old, *new)
    assert found_in(live, tofu) == {"aws_security_group.new": finding}
    assert error_codes(tofu.apply("tfplan")) == {"aws_security_group.new": "InvalidGroup.Duplicate"}

    assert "`moved` block from aws_security_group.old to aws_security_group.new" in finding["fix"]
    moved = "moved {\nfrom = aws_security_group.old\nto = aws_security_group.new\n}\n"
    configure(tofu, moved, *new)
    assert found_in(live, tofu) == {}
    assert tofu.apply("tfplan") == {}


def test_what_changes_its_address_races_with_its_old_self(live):
    net = live.aws.network()

    def rule(type_, address, port, *lines, of="rules"):
        place = f"security_group_id = aws_security_group.{of}.id"
        return block(type_, address, place, f"from_port = {port}", f"to_port = {port}", *lines)

    def classic(address, port, **where):
        lines = ('type = "ingress"', 'protocol = "tcp"', 'cidr_blocks = ["10.0.0.0/8"]')
        return rule("aws_security_group_rule", address, port, *lines, **where)

    def single(address, port):
        lines = ('ip_protocol = "tcp"', 'cidr_ipv4 = "10.0.0.0/8"')
        return rule("aws_vpc_security_group_ingress_rule", address, port, *lines)

    def counted(*names):
        return group(
            net, "counted", f"${{{json.dumps(names)}[count.index]}}", f"count = {len(names)}"
        )

    rules = group(net, "rules", "rules")
    tofu = applied(
        live,
        *(rules, classic("old", 1), classic("migrated", 2), single("first", 3), single("last", 4)),
        *(counted("a", "b"), group(net, "tagged", "tagged"), classic("waits", 6, of="tagged")),
    )
    net.allow(net.groups()["rules"], "10.0.0.0/8", 5)
    configure(
        tofu,
        *(rules, classic("new", 1), single("migrated", 2), single("first", 4), single("taken", 5)),
        counted("b"),
        # The group's update comes between the old rule's destroy and the new one's create.
        *(group(net, "tagged", "tagged", 'tags = { a = "b" }'), classic("waited", 6, of="tagged")),
    )
    found = report(live, tofu.plan())

    # Which of two unordered calls comes first is chance. Here the loser is always the destroy.
    handle, losers = live.aws.handle, (net.groups()["b"], net.groups()["rules"])

    def destroy_slowly(request):
        body = request.body.decode()
        if ("Action=Revoke" in body or "Action=Delete" in body) and any(g in body for g in losers):
            time.sleep(3)
        return handle(request)

    live.aws.handle = destroy_slowly
    errors, expected = error_codes(tofu.apply("tfplan")), expected_errors(found)

    # The provider locks the group for this type, so its two calls really go in either order.
    assert expected.pop("aws_security_group_rule.new") == "InvalidPermission.Duplicate"
    errors.pop("aws_security_group_rule.new", None)
    assert errors == expected
    assert len(expected) == 4


def test_a_holder_needs_another_group_for_its_last_one(live):
    net = live.aws.network()
    subnet = f'subnet_id = "{net.subnet_ids[0]}"'

    def holders(groups):
        eni = block("aws_network_interface", "web", subnet, f"security_groups = [{groups}]")
        return instance(net, groups), eni

    last = "lifecycle { create_before_destroy = true }"
    web = block(
        "aws_security_group", "web", 'name_prefix = "web-"', f'vpc_id = "{net.vpc_id}"', last
    )
    outside = net.eni(net.default_group)
    attachment = block(
        "aws_network_interface_sg_attachment",
        "only",
        f'network_interface_id = "{outside}"',
        "security_group_id = aws_security_group.attached.id",
    )
    attached = (group(net, "attached", "attached"), attachment)
    tofu = applied(live, web, *holders("aws_security_group.web.id"), *attached)
    net.set_groups(outside, net.groups()["attached"])

    configure(tofu, *holders(""))
    found = found_in(live, tofu)
    errors = tofu.apply("tfplan")

    assert {each["check"] for each in found.values()} == {"last-group"}
    emptied = {"aws_instance.web", "aws_network_interface.web"}
    assert found.keys() == emptied | {"aws_security_group.attached"}
    assert len(errors) == 3
    assert errors.keys() > emptied

    net.set_groups(outside, [net.groups()["attached"], net.default_group])
    configure(tofu, *holders(f'"{net.group("nothing", egress=False)}"'))
    assert found_in(live, tofu) == {}
    assert tofu.apply("tfplan") == {}


def test_destroying_a_canary_and_a_connector_with_their_group_is_a_note(live):
    net = live.aws.network()
    tofu = applied(live, group(net, "web", "web"))
    web = net.groups()["web"]
    net.function("cwsyn-ping-4ea278b4", web)
    net.publish("cwsyn-ping-4ea278b4")
    description = "DO NOT DELETE - AWS Kafka Connect ENI for sink - {uuid}"
    net.eni(web, Shape(description, "interface", True, "210987654321", "210987654321"))

    # The sandbox has neither service, so their records go into the state by hand.
    cluster = {"apache_kafka_cluster": [{"vpc": [{"security_groups": [web]}]}]}
    records = {
        "aws_synthetics_canary": {"vpc_config": [{"security_group_ids": [web]}]},
        "aws_mskconnect_connector": {"kafka_cluster": [cluster]},
    }
    path = tofu.folder / "terraform.tfstate"
    state = json.loads(path.read_text())
    for type_, attributes in records.items():
        record = {
            "attributes": {"id": "it", **attributes},
            "dependencies": ["aws_security_group.web"],
        }
        state["resources"].append(
            state["resources"][0] | {"type": type_, "name": "it", "instances": [record]}
        )
    path.write_text(json.dumps(state))

    found = report(live, tofu.plan("-destroy", "-refresh=false"))

    assert found["findings"] == []
    presumed = (note for note in found["notes"] if note["check"] == "owner-presumed")
    owners = {each["address"] for note in presumed for each in note["involved"]}
    assert owners == {f"{type_}.it" for type_ in records}
