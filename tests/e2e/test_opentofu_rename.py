"""The manual's rename recipe, with the real OpenTofu and holders that its state lacks."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.e2e.opentofu import Tofu
from tests.e2e.stacks import web_group
from tests.tfplan.plans import report

pytestmark = pytest.mark.e2e

MANUAL = Path(__file__).parents[2] / "docs" / "terraform.md"

STACK = (
    web_group()
    + """
variable "cache" { type = string }

resource "aws_security_group" "db" {
  name   = "db"
  vpc_id = var.vpc
  ingress {
    protocol        = "tcp"
    from_port       = 5432
    to_port         = 5432
    security_groups = [aws_security_group.web.id]
  }
}

resource "aws_vpc_security_group_ingress_rule" "cache_from_web" {
  security_group_id            = var.cache
  ip_protocol                  = "tcp"
  from_port                    = 6379
  to_port                      = 6379
  referenced_security_group_id = aws_security_group.web.id
}

resource "aws_instance" "web" {
  ami                    = "ami-12c6146b"
  instance_type          = "t3.micro"
  subnet_id              = var.subnet
  vpc_security_group_ids = [aws_security_group.web.id]
}

output "instance" { value = aws_instance.web.id }
"""
)


class Rename:
    """The stack is applied, others have built on it, and the code has the new name."""

    def __init__(self, live):
        self.net = net = live.aws.network()
        self.tofu = tofu = Tofu(live.aws, live.folder / "stack")
        (tofu.folder / "main.tf").write_text(STACK)
        cache, queue = net.group("cache"), net.group("queue")
        tofu.set(name="web", vpc=net.vpc_id, subnet=net.subnet_ids[0], cache=cache)
        tofu.init()
        assert tofu.apply() == {}
        self.old, self.server = net.groups()["web"], tofu.outputs()["instance"]
        net.allow(queue, self.old, 5672)
        self.outsider, self.database = net.instance(self.old), net.instance(net.groups()["db"])
        self.cache, self.broker = net.instance(cache), net.instance(queue)
        tofu.set(name="frontend")


def test_a_plain_apply_after_a_mirror_cuts_what_check_plan_says(live):
    aws, it = live.aws, Rename(live)
    flows = aws.flows()
    assert live.delete("--keep-traffic", it.old).code == 0

    [finding] = report(live, it.tofu.plan())["findings"]
    assert it.tofu.apply("tfplan") == {}

    assert (finding["effect"], finding["check"]) == ("cuts", "mirror-traffic")
    assert finding["address"] == "aws_security_group.db"
    lost = {(flow.source, flow.destination) for flow in flows - aws.flows()}
    assert lost == {
        (it.outsider, it.database),
        (it.server, it.broker),
        (it.server, it.outsider),
        (it.outsider, it.server),
    }
    named = re.findall(r"\bi-\w+", " ".join(each["what"] for each in finding["involved"]))
    assert set(named) == {end for pair in lost for end in pair}


def recipe():
    [steps] = re.findall(r"^```console\n(.*?)^```", MANUAL.read_text(), re.M | re.S)
    return [line.removeprefix("$ ") for line in steps.replace("\\\n", "").splitlines()]


def readopt(tofu, result):
    assert result.code == 0, result.text
    script = 'terraform() { tofu "$@"; }\n' + result.out[result.out.index("readopt() {") :]
    subprocess.run(["bash", "-ec", script], cwd=tofu.folder, env=tofu.environment, check=True)


def test_the_recipe_changes_no_flow_at_any_moment_and_ends_in_an_empty_plan(live):
    aws, it = live.aws, Rename(live)
    flows, changed, handle = aws.flows(), set(), aws.handle

    # Hooks hear only sg-unblocker, and OpenTofu's writes count too.
    def handle_and_check(request):
        with aws.world.locked():
            response = handle(request)
            changed.update(flows ^ aws.flows())
        return response

    aws.handle = handle_and_check
    move, plan, delete = (shlex.split(command, comments=True)[1:] for command in recipe())
    readopt(it.tofu, live(*move, "--yes"))
    assert it.tofu.run(*plan, "-detailed-exitcode").returncode == 0
    assert live(*delete, "--yes").code == 0

    assert changed == set()
    assert len(flows) > 6
    assert (
        it.net.groups_of(it.outsider)
        == it.net.groups_of(it.server)
        == {it.net.groups()["frontend"]}
    )
    assert it.net.groups().keys() == {"default", "frontend", "db", "cache", "queue"}
    assert it.tofu.run("plan", "-detailed-exitcode").returncode == 0


def test_a_rename_that_is_undone_ends_in_an_empty_plan_too(live):
    it = Rename(live)
    flows = live.aws.flows()
    readopt(it.tofu, live("move", "web", "--to", "frontend", "--yes"))

    it.tofu.set(name="web")
    readopt(it.tofu, live("restore", "web", "--yes"))

    assert it.tofu.run("plan", "-detailed-exitcode").returncode == 0
    assert live.aws.flows() == flows
