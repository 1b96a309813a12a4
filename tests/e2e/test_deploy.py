"""The files in deploy/, through the programs that users feed them to, offline."""

import json
import os
import re
import subprocess
import textwrap

import pytest

from sg_unblocker.config.load import load_config
from sg_unblocker.config.schema import Config
from sg_unblocker.preflight.permissions import iam_policy
from tests.deploy.templates import DEPLOY, ROOT, forwarded_pattern, grants
from tests.e2e.deployments import Chart, applied_to_mocks, helm, module_refusal, run
from tests.state.helpers import create_table

pytestmark = pytest.mark.e2e

BOUNDARY = "arn:aws:iam::111111111111:policy/platform/boundary"
POLICY = """\
# Zürich 東京 🔒 ${HOME} %{ if x } {{ .Values.image }} $(AWS_REGION) <no value> %s \\n \t"'
---
daemon: {dry_run: false, interval: 2m}
targets:
  accounts: [organization]
  exclude: [012345670123, 222222222222]
  role_name: cleaner
triggers:
  stalled: {min_attempts: 3}

policy:
  protect:
    tags: {keep: yes, release: 1.10, note: ["$HOME `id` $(id) \\\\ it's", END]}
"""
SAVED_AS = {
    "plain": POLICY.encode(),
    "windows": POLICY.replace("\n", "\r\n").encode("utf-8-sig"),
    "no_last_newline": POLICY.rstrip().encode(),
    "padded": f"  \n{POLICY}# \N{NO-BREAK SPACE}\N{LINE SEPARATOR}  \n\n\n".encode(),
}
EMPTY = ["", " \n", "# policy.yaml\n", "---\n", "null\n", "{}", None]


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    """The module with its defaults, and with each form of the policy file."""
    folder = tmp_path_factory.mktemp("module")
    for name, source in SAVED_AS.items():
        (folder / f"{name}.yaml").write_bytes(source)
    inputs = {name: f'policy = file("{name}.yaml")' for name in SAVED_AS}
    inputs["plain"] += f"""
        permissions_boundary_arn = "{BOUNDARY}"
        webhook_secret_arn = "arn:aws:secretsmanager:eu-west-1:111111111111:secret:slack"
    """
    return applied_to_mocks(folder, defaults="", **inputs)


def set_file(folder, source):
    (folder / "mine.yaml").write_bytes(source)
    return "--set-file", f"policy={folder / 'mine.yaml'}"


@pytest.fixture
def loaded(tmp_path, monkeypatch):
    """What the daemon or the CLI makes of a file and these variables."""

    def load(source, variables):
        (tmp_path / "rendered.yaml").write_bytes(source)
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            return load_config(tmp_path / "rendered.yaml")

    return load


def assert_is_the_users_policy(config):
    assert (config.daemon.dry_run, config.daemon.interval) == (False, 120)
    assert config.targets.exclude == ("012345670123", "222222222222")
    assert config.triggers.stalled.min_attempts == 3
    assert config.policy.protect.tags["note"] == ("$HOME `id` $(id) \\ it's", "END")


def assert_protects(aws, start):
    """`start` runs a command the way that the deployment does, and returns the ended process."""
    create_table(aws.client("dynamodb"), "sg-unblocker")
    net = aws.network()
    for key, value in ("keep", "yes"), ("release", "1.10"):
        group = net.group(key, {key: value})
        result = start("delete", "--yes", group)
        assert result.returncode == 3, result
        assert f"{key}={value}".encode() in result.stdout + result.stderr
        assert net.exists(group)

    other = net.group("other", {"keep": "true", "release": "1.1"})
    assert start("delete", "--yes", other).returncode == 0
    assert not net.exists(other)
    assert other in str(aws.client("dynamodb").scan(TableName="sg-unblocker")["Items"])


def test_hadolint_passes_the_dockerfile():
    assert run("hadolint", ROOT / "Dockerfile") == ""


def test_cfn_lint_passes_the_stackset_in_every_partition():
    regions = ("us-east-1", "cn-north-1", "us-gov-west-1")
    template = DEPLOY / "member-stackset.yaml"
    assert run("cfn-lint", template, "--include-checks", "I", "--regions", *regions).strip() == ""


def test_helm_lint_passes_the_chart(tmp_path):
    assert "0 chart(s) failed" in helm(tmp_path, "lint", "--strict")


def test_the_chart_starts_with_the_defaults(tmp_path, loaded):
    chart = Chart(tmp_path)

    assert loaded(chart.policy, chart.variables) == Config()


@pytest.mark.parametrize("form", SAVED_AS)
def test_the_chart_hands_over_the_policy_file_byte_for_byte(tmp_path, loaded, form):
    chart = Chart(tmp_path, *set_file(tmp_path, SAVED_AS[form]), dynamodbTable="jobs")

    assert chart.policy == SAVED_AS[form]
    assert_is_the_users_policy(loaded(chart.policy, chart.variables))


def test_the_chart_hands_over_a_block_of_the_values_file_byte_for_byte(tmp_path):
    policy = POLICY + "state: {dynamodb_table: jobs}\n"
    (tmp_path / "values.yaml").write_text("policy: |\n" + textwrap.indent(policy, "  "), "utf-8")

    assert Chart(tmp_path, "--values", tmp_path / "values.yaml").policy == policy.encode()


def test_tag_values_that_yaml_would_retype_still_protect_through_the_chart(tmp_path, live):
    chart = Chart(tmp_path, *set_file(tmp_path, POLICY.encode()), dynamodbTable="sg-unblocker")
    live.config.write_bytes(chart.policy)
    mounted = {"SG_UNBLOCKER_CONFIG": str(live.config), "AWS_REGION": "us-east-1"}
    environment = os.environ | chart.variables | live.aws.serve() | mounted

    def start(*command):
        command = ["sg-unblocker", *command]
        return subprocess.run(command, env=environment, capture_output=True, timeout=60)

    assert_protects(live.aws, start)


def test_the_chart_wires_a_locked_down_pod_that_a_new_policy_replaces(tmp_path):
    role = "arn:aws:iam::111111111111:role/sg-unblocker-daemon"
    queue = "https://sqs.eu-west-1.amazonaws.com/111111111111/q"
    topic = "arn:aws:sns:eu-west-1:111111111111:t"
    wiring = {"dynamodbTable": "jobs", "queueUrl": queue, "snsTopic": topic}
    chart = Chart(tmp_path, policy=POLICY, replicas=2, roleArn=role, webhookSecret="s", **wiring)

    account = chart.made["ServiceAccount"]["metadata"]
    assert account["annotations"]["eks.amazonaws.com/role-arn"] == role
    assert chart.pod["spec"]["securityContext"]["runAsNonRoot"]
    assert chart.container["securityContext"]["readOnlyRootFilesystem"]
    assert chart.variables == {
        "AWS_REGION": "eu-west-1",
        "SG_UNBLOCKER_CONFIG": f"{chart.container['volumeMounts'][0]['mountPath']}/policy.yaml",
        "SG_UNBLOCKER_DYNAMODB_TABLE": "jobs",
        "SG_UNBLOCKER_QUEUE_URL": queue,
        "SG_UNBLOCKER_SNS_TOPIC": topic,
        "SG_UNBLOCKER_WEBHOOK_URL": None,
    }
    changed = Chart(tmp_path, policy=POLICY.replace("1.10", "1.1"), **wiring)
    assert changed.pod["metadata"]["annotations"] != chart.pod["metadata"]["annotations"]


@pytest.mark.parametrize(
    ("values", "error"),
    [
        ({"policy": 'daemon: {dry_run: "false"}\nstate: {sqlite: x}'}, "dynamodbTable"),
        ({"policy": "daemon: {dry_run: false}\nstate: {sqlite: x}"}, "dynamodbTable"),
        ({"policy": "\N{BYTE ORDER MARK}daemon:\r\n  dry_run: no\r\nstate:\r\n"}, "dynamodbTable"),
        ({"replicas": 2}, "dynamodbTable"),
        ({"policy": "notify: {webhook_url: 'https://example.com/x'}"}, "webhookSecret"),
        ({"image": ""}, "set image"),
        ({"policy": {"policy": {"protect": {"tags": {"keep": True}}}}}, "`policy: |`"),
        ({"policy": {}}, "`policy: |`"),
        ({"policy": "policy.yaml"}, "is not YAML with key: value pairs"),
        *(({"policy": empty}, "policy is empty") for empty in EMPTY),
    ],
)
def test_the_chart_refuses_values_that_would_lose_something_or_leak(tmp_path, values, error):
    assert error in helm(tmp_path, "template", "sg-unblocker", succeeds=False, **values)


@pytest.mark.parametrize(
    ("source", "error"), [(b"", "policy is empty"), (POLICY.encode("utf-16"), "save it as UTF-8")]
)
def test_the_chart_refuses_a_file_that_it_cannot_hand_over(tmp_path, source, error):
    assert error in helm(tmp_path, "template", "x", *set_file(tmp_path, source), succeeds=False)


@pytest.mark.parametrize(
    ("inputs", "error"),
    [
        *(({"policy": empty}, "The policy is empty") for empty in EMPTY),
        ({"policy": "policy.yaml"}, "key: value pairs"),
        ({"policy": "state: {sqlite: x}"}, "the module brings its own"),
        ({"policy": "notify: {webhook_url: 'https://example.com/x'}"}, "webhook_secret_arn"),
        ({"policy": "targets: {role_name: 007}"}, "Put targets.role_name in quotes"),
        ({"permissions_boundary_arn": "boundary"}, "is a policy's ARN"),
        ({"permissions_boundary_arn": ""}, "is a policy's ARN"),
    ],
)
def test_the_module_refuses_inputs_that_would_lose_something_or_leak(tmp_path, inputs, error):
    assert error in module_refusal(tmp_path, **inputs)


def test_the_module_starts_as_a_dry_run_by_default(modules, live):
    module, aws = modules["defaults"], live.aws
    net = aws.network()
    group = net.group("old", {"sg-unblocker:delete": "true"})
    create_table(aws.client("dynamodb"), "sg-unblocker")
    # The mocked provider made no queue and no topic, so the sandbox's stand in for them.
    sandbox = aws.serve() | {
        "AWS_REGION": "us-east-1",
        "SG_UNBLOCKER_QUEUE_URL": aws.client("sqs").create_queue(QueueName="q")["QueueUrl"],
        "SG_UNBLOCKER_SNS_TOPIC": aws.client("sns").create_topic(Name="t")["TopicArn"],
    }

    result = module.start(*module.container["command"], "--once", **sandbox)

    assert result.returncode == 0, result
    assert "dry-run" in [json.loads(line)["event"] for line in result.stderr.splitlines()]
    assert net.exists(group)


@pytest.mark.parametrize("form", SAVED_AS)
def test_the_module_hands_over_the_policy_file_byte_for_byte(modules, tmp_path, form):
    # In the daemon's place, a program that prints the file which the daemon would read.
    (tmp_path / "sg-unblocker").write_text('#!/bin/sh\ncat "$SG_UNBLOCKER_CONFIG"\n')
    (tmp_path / "sg-unblocker").chmod(0o755)

    result = modules[form].start("run", PATH=f"{tmp_path}:{os.environ['PATH']}")

    assert result.stdout == SAVED_AS[form]
    assert modules[form].outputs["policy"].encode() == SAVED_AS[form]


def test_tag_values_that_yaml_would_retype_still_protect_through_the_module(modules, live):
    sandbox = live.aws.serve() | {"AWS_REGION": "us-east-1"}

    assert_protects(live.aws, lambda *command: modules["windows"].start(*command, **sandbox))


@pytest.mark.parametrize(("inputs", "boundary"), [("plain", BOUNDARY), ("defaults", None)])
def test_every_role_of_the_module_takes_the_boundary(modules, inputs, boundary):
    boundaries = {
        address: values["permissions_boundary"]
        for address, values in modules[inputs].made.items()
        if address.startswith("aws_iam_role.")
    }

    assert boundaries == {"aws_iam_role.daemon": boundary, "aws_iam_role.execution": boundary}


def test_the_modules_parts_and_outputs_fit_the_daemon(modules, loaded):
    module = modules["plain"]
    made = module.made

    # With the two outputs, an operator's CLI has the daemon's policy and store.
    config = loaded(module.outputs["policy"].encode(), module.outputs["environment"])
    assert module.outputs["environment"].items() <= module.variables.items()
    assert_is_the_users_policy(config)
    assert config.state.dynamodb_table == made["aws_dynamodb_table.store"]["name"]
    assert config.triggers.stalled.queue_url == made["aws_sqs_queue.events"]["url"]
    assert config.notify.sns_topic == made["aws_sns_topic.notices"]["arn"]

    wanted = iam_policy(config, role="ops")
    assert json.loads(module.start("iam-policy", "--role", "ops").stdout) == wanted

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
    live.policy(daemon={"interval": 1})
    daemon = live.spawn("run", stderr=subprocess.PIPE)
    line = next(line for line in map(json.loads, daemon.stderr) if line["event"] == "sweeping")
    assert (line["targets"], line["failing"]) == (1, 0)
    assert '$.event = \\"sweeping\\" && $.failing' in (DEPLOY / "terraform/alarms.tf").read_text()
