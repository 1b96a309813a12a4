"""Judges the sandbox's call log as IAM would judge it under the policies of `iam-policy`."""

from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase

from sg_unblocker.cli import connect
from sg_unblocker.config import HOLDER_KINDS
from sg_unblocker.config.load import load_config
from sg_unblocker.model.errors import UsageError
from sg_unblocker.preflight.permissions import iam_policy, move_statement

PREFIXES = {
    "bedrock-agentcore-control": "bedrock-agentcore",
    "cloudhsmv2": "cloudhsm",
    "emr": "elasticmapreduce",
    "efs": "elasticfilesystem",
    "elb": "elasticloadbalancing",
    "elbv2": "elasticloadbalancing",
    "opensearch": "es",
}
RENAMED = {"DescribeInstanceProfiles": "ListInstanceProfiles"}


def allows(policy, action, resource="*", keys=None):
    return any(
        action in statement["Action"]
        and any(fnmatchcase(resource, pattern) for pattern in statement["Resource"])
        and holds(statement.get("Condition", {}), keys or {})
        for statement in policy["Statement"]
    )


def holds(condition, keys):
    """`keys` maps each condition key in the request to its values."""

    def like(value, patterns):
        listed = [patterns] if isinstance(patterns, str) else patterns
        return any(fnmatchcase(value, pattern) for pattern in listed)

    operators = {
        "StringEquals": lambda values, wanted: values == [wanted],
        "ArnNotLike": lambda values, wanted: not any(like(value, wanted) for value in values),
        "ForAllValues:StringLike": lambda values, wanted: all(like(v, wanted) for v in values),
        "ForAnyValue:StringLike": lambda values, wanted: any(like(v, wanted) for v in values),
        "Null": lambda values, wanted: (not values) == (wanted == "true"),
    }
    return all(
        operators[operator](keys.get(key, []), wanted)
        for operator, tests in condition.items()
        for key, wanted in tests.items()
    )


def requests(call):
    """Each (action, resource, condition keys) that IAM is asked about for one call."""
    action = f"{PREFIXES.get(call.service, call.service)}:{RENAMED.get(call.action, call.action)}"

    def arn(resource):
        return f"arn:aws:{call.service}:{call.region}:{call.account}:{resource}"

    def tag_keys(holder):
        return {"aws:TagKeys": [tag["Key"] for tag in holder.get("Tags", [])]}

    if action in ("ec2:CreateTags", "ec2:DeleteTags"):
        for resource in call["Resources"]:
            kind = "security-group" if resource.startswith("sg-") else "other"
            yield action, arn(f"{kind}/{resource}"), tag_keys(call)
    elif action == "dynamodb:TransactWriteItems":
        for item in call["TransactItems"]:
            for kind, write in item.items():
                yield f"dynamodb:{kind}Item", arn(f"table/{write['TableName']}"), {}
    elif call.service == "dynamodb":
        for table in call.get("RequestItems") or [call["TableName"]]:
            yield action, arn(f"table/{table}"), {}
    elif call.service == "sqs":
        owner, name = call["QueueUrl"].split("/")[-2:]
        yield action.removesuffix("Batch"), f"arn:aws:sqs:{call.region}:{owner}:{name}", {}
    else:
        yield action, call.get("TopicArn") or call.get("RoleArn") or "*", {}
    for tagged in call.get("TagSpecifications", []):
        keys = tag_keys(tagged) | {"ec2:CreateAction": [call.action]}
        yield "ec2:CreateTags", arn(f"{tagged['ResourceType']}/*"), keys


def not_granted(calls, *policies):
    """What the product asked for and none of the policies allows."""
    return sorted(
        {
            f"{action} on {resource} {keys or ''}".strip()
            for call in calls
            if "sg-unblocker" in call.user_agent.split()
            for action, resource, keys in requests(call)
            if not any(allows(policy, action, resource, keys) for policy in policies)
        }
    )


@contextmanager
def held_to_iam_policy(tool, monkeypatch):
    """Fails if the product makes a call that `iam-policy` grants for none of the test's settings.

    A person at the command line may edit every kind of holder and name any account.
    """
    configs = [load_config(None)]

    def remembering(path):
        configs.append(load_config(path))
        return configs[-1]

    monkeypatch.setattr(connect, "load_config", remembering)
    yield tool
    with suppress(UsageError):
        remembering(tool.config)

    def widened(config):
        daemon = config.daemon.model_copy(update={"holders": HOLDER_KINDS})
        named = (call["RoleArn"].split(":")[4] for call in tool.aws.calls if call.get("RoleArn"))
        targets = config.targets.model_copy(update={"accounts": (*config.targets.accounts, *named)})
        config = config.model_copy(update={"daemon": daemon, "targets": targets})
        return iam_policy(config, commands=True)

    distinct = {repr(config): config for config in configs}.values()
    for_move = [{"Statement": [move_statement()]}] if tool.moves else []
    missing = not_granted(tool.aws.calls, *map(widened, distinct), *for_move)
    assert not missing, f"`iam-policy` lacks {missing}; declare the action beside the call"
