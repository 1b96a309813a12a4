"""Renders the Helm chart, and applies the Terraform module to a mocked provider."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass

import yaml

from tests.deploy.templates import DEPLOY
from tests.e2e.opentofu import use_packaged_provider

CHART = DEPLOY / "helm" / "sg-unblocker"
CHART_NEEDS = {"image": "sg-unblocker:0.1.0", "region": "eu-west-1"}
MODULE_NEEDS = {
    "image": "sg-unblocker:0.1.0",
    "organization_id": "o-a1b2c3d4e5",
    "vpc_id": "vpc-0123456789abcdef0",
    "subnet_ids": ["subnet-0123456789abcdef0"],
}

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


def helm(folder, *arguments, succeeds=True, **values):
    (folder / "given.yaml").write_text(yaml.safe_dump(CHART_NEEDS | values))
    return run("helm", *arguments, CHART, "--values", folder / "given.yaml", succeeds=succeeds)


class Chart:
    """What `helm template` makes of some options and values."""

    def __init__(self, folder, *options, **values):
        text = helm(folder, "template", "sg-unblocker", *options, **values)
        self.made = {each["kind"]: each for each in yaml.safe_load_all(text)}
        self.policy = self.made["ConfigMap"]["data"]["policy.yaml"].encode()
        self.pod = self.made["Deployment"]["spec"]["template"]
        (self.container,) = self.pod["spec"]["containers"]
        self.variables = {each["name"]: each.get("value") for each in self.container["env"]}


@dataclass
class Module:
    """The resources, by address, and the outputs of one apply."""

    made: dict
    outputs: dict

    @property
    def container(self):
        (only,) = json.loads(self.made["aws_ecs_task_definition.this"]["container_definitions"])
        return only

    @property
    def variables(self):
        return {each["name"]: each["value"] for each in self.container["environment"]}

    def start(self, *command, **variables):
        """Runs the task's own entry point, as ECS would."""
        return subprocess.run(
            [*self.container["entryPoint"], *command],
            env=os.environ | self.variables | variables,
            capture_output=True,
            timeout=60,
        )


def tofu(folder, *arguments, **options):
    # The user's own settings could name a mirror or extra arguments.
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("TF_", "TOFU_"))}
    return run("tofu", *arguments, cwd=folder, env=environment, **options)


def applied_to_mocks(folder, **inputs):
    """Validates a copy of the module, and applies it once with each set of inputs, given in HCL."""
    shutil.copytree(
        DEPLOY / "terraform", folder, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True
    )
    mocks = (
        f'mock_resource "{kind}" {{ defaults = {{ arn = "arn:aws:{arn}" }} }}'
        for kind, arn in ARNS.items()
    )
    runs = (f'run "{name}" {{\nvariables {{\n{hcl}\n}}\n}}\n' for name, hcl in inputs.items())
    (folder / "module.tftest.hcl").write_text(MOCKS % "\n".join(mocks) + "".join(runs))
    (folder / "terraform.tfvars.json").write_text(json.dumps(MODULE_NEEDS))

    tofu(folder, "fmt", "-check", *(path.name for path in folder.glob("*.tf")))
    tofu(folder, "init", use_packaged_provider(folder))
    assert json.loads(tofu(folder, "validate", "-json"))["diagnostics"] == []
    applied = {}
    for event in map(json.loads, tofu(folder, "test", "-json", "-verbose").splitlines()):
        if event["type"] == "test_state":
            state = event["test_state"]["values"]
            applied[event["@testrun"]] = Module(
                {each["address"]: each["values"] for each in state["root_module"]["resources"]},
                {name: output["value"] for name, output in state["outputs"].items()},
            )
    return applied


def module_refusal(folder, **inputs):
    """Plans the variables alone, which needs no provider. Returns the error on one line."""
    shutil.copy(DEPLOY / "terraform" / "variables.tf", folder)
    (folder / "terraform.tfvars.json").write_text(json.dumps(MODULE_NEEDS | inputs))
    return " ".join(tofu(folder, "plan", "-no-color", succeeds=False).split())
