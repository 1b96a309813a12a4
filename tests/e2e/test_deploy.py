"""The files in deploy/, through the programs that users feed them to, offline."""

import json
import os
import re
import shutil
import subprocess

import pytest
import yaml

from sg_unblocker.config.load import load_config
from sg_unblocker.preflight.permissions import iam_policy
from tests.deploy.templates import DEPLOY, ROOT, forwarded_pattern, grants
from tests.e2e.opentofu import use_packaged_provider

pytestmark = pytest.mark.e2e

CHART = DEPLOY / "helm" / "sg-unblocker"
REQUIRED = {"image": "sg-unblocker:0.1.0", "region": "eu-west-1"}
POLICY = """
daemon: {dry_run: false, interval: 2m}
targets:
  accounts: [organization]
  exclude: ["012345678901", 222222222222]
  role_name: cleaner
triggers:
  stalled: {min_attempts: 3}
policy:
  protect:
    tags:
      note: ["$HOME `id` $(id) \\\\ it's", "END"]
"""

# The provider checks that these look like ARNs, which the values it would make up do not.
MOCKS = """
mock_provider "aws" {
  mock_data "aws_caller_identity" { defaults = { account_id = "111111111111" } }
  mock_data "aws_partition" { defaults = { partition = "aws" } }
  mock_data "aws_region" { defaults = { region = "eu-west-1" } }
  mock_resource "aws_sqs_queue" {
    defaults = {
      arn = "arn:aws:sqs:eu-west-1:111111111111:q"
      url = "https://sqs.eu-west-1.amazonaws.com/111111111111/q"
    }
  }
  %s
}
run "apply" {}
"""
ARNS = {
    "aws_cloudwatch_event_bus": "events:eu-west-1:111111111111:event-bus/b",
    "aws_cloudwatch_event_rule": "events:eu-west-1:111111111111:rule/b/r",
    "aws_dynamodb_table": "dynamodb:eu-west-1:111111111111:table/sg-unblocker",
    "aws_iam_role": "iam::111111111111:role/r",
    "aws_sns_topic": "sns:eu-west-1:111111111111:t",
}


def run(*command, succeeds=True, **options):
    assert shutil.which(command[0]), f"{command[0]} is not on PATH; run `make tools e2e`"
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert (result.returncode == 0) == succeeds, result.stdout + result.stderr
    return result.stdout if succeeds else result.stderr


def loaded(text, folder):
    (folder / "rendered.yaml").write_text(text)
    return load_config(folder / "rendered.yaml")


def assert_is_the_users_policy(config):
    assert (config.daemon.dry_run, config.daemon.interval) == (False, 120)
    assert config.targets.exclude == ("012345678901", "222222222222")
    assert config.triggers.stalled.min_attempts == 3
    assert config.policy.protect.tags["note"] == ("$HOME `id` $(id) \\ it's", "END")


def test_hadolint_passes_the_dockerfile():
    assert run("hadolint", ROOT / "Dockerfile") == ""


def test_cfn_lint_passes_the_stackset_in_every_partition():
    regions = ("us-east-1", "cn-north-1", "us-gov-west-1")
    template = DEPLOY / "member-stackset.yaml"
    assert run("cfn-lint", template, "--include-checks", "I", "--regions", *regions).strip() == ""


def helm(command, folder, succeeds=True, **values):
    (folder / "values.yaml").write_text(json.dumps(REQUIRED | values))
    return run("helm", *command, CHART, "--values", folder / "values.yaml", succeeds=succeeds)


def test_helm_lint_passes_the_chart(tmp_path):
    assert "0 chart(s) failed" in helm(["lint", "--strict"], tmp_path)


def test_the_chart_gives_the_daemon_its_policy_in_a_locked_down_pod(tmp_path):
    def render(**values):
        text = helm(["template", "sg-unblocker"], tmp_path, **values)
        return {each["kind"]: each for each in yaml.safe_load_all(text)}

    assert loaded(render()["ConfigMap"]["data"]["policy.yaml"], tmp_path).daemon.dry_run

    policy = yaml.safe_load(POLICY) | {"state": {"dynamodb_table": "jobs"}}
    role = "arn:aws:iam::111111111111:role/sg-unblocker-daemon"
    made = render(policy=policy, replicas=2, roleArn=role, webhookSecret="slack")
    assert_is_the_users_policy(loaded(made["ConfigMap"]["data"]["policy.yaml"], tmp_path))
    assert made["ServiceAccount"]["metadata"]["annotations"]["eks.amazonaws.com/role-arn"] == role
    pod = made["Deployment"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    assert pod["securityContext"]["runAsNonRoot"]
    assert container["securityContext"]["readOnlyRootFilesystem"]
    variables = {each["name"]: each.get("value") for each in container["env"]}
    assert variables == {
        "AWS_REGION": "eu-west-1",
        "SG_UNBLOCKER_CONFIG": f"{container['volumeMounts'][0]['mountPath']}/policy.yaml",
        "SG_UNBLOCKER_WEBHOOK_URL": None,
    }


@pytest.mark.parametrize(
    ("values", "error"),
    [
        ({"policy": {"daemon": {"dry_run": "false"}, "state": {"sqlite": "x"}}}, "dynamodb_table"),
        ({"policy": {"daemon": {"dry_run": False}, "state": {"sqlite": "x"}}}, "dynamodb_table"),
        ({"replicas": 2}, "dynamodb_table"),
        ({"policy": {"notify": {"webhook_url": "https://example.com/x"}}}, "webhookSecret"),
        ({"image": ""}, "set image"),
    ],
)
def test_the_chart_refuses_values_that_would_lose_the_journal_or_leak(tmp_path, values, error):
    assert error in helm(["template", "sg-unblocker"], tmp_path, succeeds=False, **values)


def applied_to_mocks(folder):
    """Validates a copy of the module, and returns the resources that it would make."""
    shutil.copytree(DEPLOY / "terraform", folder, ignore=shutil.ignore_patterns(".*"))
    mocks = (
        f'mock_resource "{kind}" {{ defaults = {{ arn = "arn:aws:{arn}" }} }}'
        for kind, arn in ARNS.items()
    )
    (folder / "module.tftest.hcl").write_text(MOCKS % "\n".join(mocks))
    variables = {
        "image": "sg-unblocker:0.1.0",
        "organization_id": "o-a1b2c3d4e5",
        "vpc_id": "vpc-0123456789abcdef0",
        "subnet_ids": ["subnet-0123456789abcdef0"],
        "webhook_secret_arn": "arn:aws:secretsmanager:eu-west-1:111111111111:secret:slack",
        "policy": POLICY,
    }
    (folder / "terraform.tfvars.json").write_text(json.dumps(variables))
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("TF_", "TOFU_"))}

    def tofu(*arguments):
        return run("tofu", *arguments, cwd=folder, env=environment)

    tofu("fmt", "-check", *(path.name for path in folder.glob("*.tf")))
    tofu("init", use_packaged_provider(folder))
    assert json.loads(tofu("validate", "-json"))["diagnostics"] == []
    events = map(json.loads, tofu("test", "-json", "-verbose").splitlines())
    (state,) = (event["test_state"] for event in events if event["type"] == "test_state")
    resources = state["values"]["root_module"]["resources"]
    return {each["address"]: each["values"] for each in resources}


def test_the_terraform_module_is_valid_and_its_parts_fit_the_daemon(tmp_path):
    made = applied_to_mocks(tmp_path / "module")
    (container,) = json.loads(made["aws_ecs_task_definition.this"]["container_definitions"])
    variables = {each["name"]: each["value"] for each in container["environment"]}

    config = loaded(variables["POLICY"], tmp_path)
    assert_is_the_users_policy(config)
    assert config.state.dynamodb_table == made["aws_dynamodb_table.store"]["name"]
    assert config.triggers.stalled.queue_url == made["aws_sqs_queue.events"]["url"]
    assert config.notify.sns_topic == made["aws_sns_topic.notices"]["arn"]

    # The task's own entry point hands the policy over whole, and the command still runs.
    def start(*command):
        return run(*container["entryPoint"], *command, env=os.environ | variables)

    wanted = iam_policy(config, role="ops")
    assert json.loads(start("iam-policy", "--role", "ops")) == wanted

    def statements(address):
        return json.loads(made[f"aws_iam_role_policy.{address}"]["policy"])["Statement"]

    *ops, key = statements("ops")
    assert key["Action"] == ["kms:Decrypt", "kms:GenerateDataKey"]
    for given, printed in zip(ops, wanted["Statement"], strict=True):
        assert given["Action"] == printed["Action"]
        assert re.fullmatch(printed["Resource"][0].replace("*", ".*"), given["Resource"][0])
    assert [address for address in made if "own_account" in address] == [
        'aws_iam_role_policy.own_account["read"]'
    ]
    reads = iam_policy(config, read_only=True, role="member")["Statement"]
    assert grants(reads) <= grants(statements('own_account["read"]'))

    rule = made["aws_cloudwatch_event_rule.failed_deletes"]
    assert json.loads(rule["event_pattern"]) == forwarded_pattern()


def test_the_daemon_logs_the_line_that_the_alarms_count(live):
    daemon = live.spawn("run", stderr=subprocess.PIPE)
    line = next(line for line in map(json.loads, daemon.stderr) if line["event"] == "sweeping")
    assert (line["targets"], line["failing"]) == (1, 0)
    assert '$.event = \\"sweeping\\" && $.failing' in (DEPLOY / "terraform/alarms.tf").read_text()
