"""The real OpenTofu stalls on a delete, and the real daemon comes to its help."""

import pytest

from sg_unblocker.sandbox import ACCOUNT, INTERNET
from tests.e2e.opentofu import ROLE, Tofu
from tests.e2e.stacks import SERVER, web_group
from tests.support import actions, placeholders, until

pytestmark = pytest.mark.e2e

WEB = f"""
variable "patience" {{ type = string }}
{web_group("timeouts { delete = var.patience }")}
{SERVER}
output "group" {{ value = aws_security_group.web.id }}
output "instance" {{ value = aws_instance.web.id }}
"""

PREVIEW = """
resource "aws_vpc" "preview" {
  cidr_block = "10.9.0.0/16"
}

resource "aws_security_group" "app" {
  name   = "app"
  vpc_id = aws_vpc.preview.id
  timeouts { delete = "2m" }
}

resource "aws_default_security_group" "default" {
  vpc_id = aws_vpc.preview.id
  ingress {
    protocol        = "tcp"
    from_port       = 443
    to_port         = 443
    security_groups = [aws_security_group.app.id]
  }
}

output "vpc" { value = aws_vpc.preview.id }
output "group" { value = aws_security_group.app.id }
"""


def applied(live, source, **variables):
    tofu = Tofu(live.aws, live.folder / "stack")
    (tofu.folder / "main.tf").write_text(source)
    tofu.set(**variables)
    tofu.init()
    assert tofu.apply() == {}
    return tofu


def web_server(live, patience):
    net = live.aws.network()
    net.instance(net.group("client"))
    tofu = applied(
        live, WEB, name="web", vpc=net.vpc_id, subnet=net.subnet_ids[0], patience=patience
    )
    made = tofu.outputs()
    assert live.aws.allows(INTERNET, made["instance"], 443)
    return net, tofu, made["group"], made["instance"]


def test_a_rename_on_a_live_instance_loses_no_flow_and_leaves_no_mirror(live):
    aws = live.aws
    net, tofu, old, instance = web_server(live, patience="2m")
    stalled = {"live": "keep", "principals": [f"arn:aws:iam::{ACCOUNT}:role/{ROLE}"]}
    live.policy(daemon={"interval": "2s"}, triggers={"stalled": stalled | {"stalled_for": "3s"}})
    flows, checked, lost = aws.flows(), [], []

    # Hooks hear only the daemon, and OpenTofu's writes count too.
    handle = aws.handle

    def handle_and_check(request):
        with aws.world.locked():
            response = handle(request)
            checked.append(frozenset(net.groups_of(instance)))
            lost.extend(flows - aws.flows())
        return response

    aws.handle = handle_and_check
    live.spawn("run")
    tofu.set(name="frontend")

    assert tofu.apply() == {}

    new = tofu.outputs()["group"]
    [mirror] = placeholders(net)
    assert not net.exists(old)
    assert net.groups()["frontend"] == new
    assert list(dict.fromkeys(checked)) == [{old}, {mirror}, {new}]
    until(lambda: not net.exists(mirror), timeout=150)
    assert lost == []
    assert aws.flows() == flows


def test_without_the_daemon_the_rename_hangs_as_check_plan_says(live):
    # The provider always retries for a minute, and for longer if the timeout is less.
    net, tofu, old, instance = web_server(live, patience="61s")
    tofu.set(name="frontend")

    checked = live("check-plan", "-", input=tofu.plan())
    errors = tofu.apply("tfplan")

    assert checked.code == 3
    assert "aws_security_group.web" in checked.out
    assert list(errors) == ["aws_security_group.web"]
    assert "DependencyViolation" in errors["aws_security_group.web"]
    assert net.groups_of(instance) == {old}

    # The way out that the finding gives for an apply that is stuck already.
    assert live.delete("--keep-traffic", old).code == 0
    assert tofu.apply() == {}
    assert net.groups_of(instance) == {net.groups()["frontend"]}


def test_a_destroy_finishes_although_the_default_group_names_a_group(live):
    tofu = applied(live, PREVIEW)
    made = tofu.outputs()
    live.policy(daemon={"interval": "2s"})
    live.spawn("run")

    assert tofu.apply("-destroy") == {}

    assert not made.keys() & tofu.outputs().keys()
    assert not set(made.values()) & live.aws.state().keys()
    assert "RevokeSecurityGroupIngress" in actions(live.aws)
    assert "CreateSecurityGroup" not in actions(live.aws)
