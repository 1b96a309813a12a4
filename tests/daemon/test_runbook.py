"""docs/runbook.md, typed into a shell, with a real daemon on DynamoDB and the real OpenTofu."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.daemon.process import Running
from tests.e2e.opentofu import Tofu
from tests.state.helpers import create_table
from tests.support import DELETE
from tests.test_manual import ROOT, blocks

pytestmark = pytest.mark.e2e

CODE = """
variable "vpc" {}
variable "db" {}

resource "aws_security_group" "app" {
  name   = "app"
  vpc_id = var.vpc
}

resource "aws_vpc_security_group_egress_rule" "out" {
  security_group_id = aws_security_group.app.id
  ip_protocol       = "-1"
  cidr_ipv4         = "0.0.0.0/0"
}

resource "aws_vpc_security_group_ingress_rule" "db" {
  security_group_id            = var.db
  referenced_security_group_id = aws_security_group.app.id
  ip_protocol                  = "tcp"
  from_port                    = 5432
  to_port                      = 5432
}
"""


def test_the_runbook_brings_back_a_group_that_was_tagged_by_mistake(live, monkeypatch):
    aws, net = live.aws, live.aws.network()
    tofu = Tofu(aws, live.folder / "terraform")
    (tofu.folder / "main.tf").write_text(CODE)
    tofu.set(vpc=net.vpc_id, db=(db := net.group("db")))
    tofu.init()
    assert not tofu.apply()
    net.instance([db], {"Name": "orders"})
    net.instance([app := net.groups()["app"]])
    before = aws.flows()

    create_table(aws.client("dynamodb"), "jobs")
    live.policy(daemon={"interval": 1}, state={"sqlite": None})
    shutil.copy(live.config, live.folder / "live.yaml")
    (live.folder / "live.env").write_text("export SG_UNBLOCKER_DYNAMODB_TABLE='jobs'\n")
    operator = os.environ | aws.serve()
    monkeypatch.setenv("SG_UNBLOCKER_DYNAMODB_TABLE", "jobs")
    daemon = Running(live)
    net.tag(app, DELETE)
    daemon.awaited("deleted")
    set_up, look, stop, undo, go_on = blocks(ROOT / "docs/runbook.md", "sh")

    def shell(script, folder=live.folder, environment=operator):
        command = ["bash", "-ec", script]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def typed(lines):
        return shell(
            f'sg-unblocker() {{ {sys.executable} -m sg_unblocker "$@"; }}\n{set_up}{lines}'
        )

    assert f"tcp/5432 from {app}" in typed(look)
    assert "1 running daemon" in typed(stop)
    printed = typed(f"{undo.strip()} --yes")
    assert aws.flows() == before

    repair = printed[printed.index("readopt() {") :]
    assert repair in typed("sg-unblocker status app")
    shell(f'terraform() {{ tofu "$@"; }}\n{repair}', tofu.folder, tofu.environment)
    tofu("plan", "-detailed-exitcode")

    assert "Resumed" in typed(go_on)
    daemon.awaited("resumed")
    daemon.stop()
    assert aws.flows() == before
