"""Rewrites the IAM statements in deploy/ from `iam-policy`. Run it after an action changes."""

import json
import textwrap
from pathlib import Path

import yaml

from sg_unblocker.aws.reader import Json
from sg_unblocker.config.schema import Config
from sg_unblocker.preflight.permissions import iam_policy

HERE = Path(__file__).parent
BEGIN = "      # Written by generate_iam.py, down to the next such line.\n"
END = "      # End of what generate_iam.py writes.\n"

# The Terraform module puts its own ARNs in place of these.
WIRED = {
    "targets": {"accounts": "organization"},
    "triggers": {"stalled": {"queue_url": "https://sqs.us-east-1.amazonaws.com/000000000000/q"}},
    "state": {"dynamodb_table": "table"},
    "notify": {"sns_topic": "arn:aws:sns:us-east-1:000000000000:topic"},
}


def statements() -> dict[str, list[Json]]:
    """Three steps of access to a target account, each adding to the last, and the ops role."""

    def member(holders: object, *, read_only: bool = False) -> list[Json]:
        settings = {"daemon": {"holders": holders}, "targets": {"regions": "all"}}
        policy = iam_policy(Config.model_validate(settings), read_only=read_only, role="member")
        return list(policy["Statement"])

    default = Config().daemon.holders
    read = member(default, read_only=True)
    write = [each for each in member(default) if each not in read]
    granted = {action for each in write for action in each["Action"]}
    more = [
        {**each, "Sid": "EditOtherHolders", "Action": sorted({*each["Action"]} - granted)}
        for each in member("all")
        if each not in (*read, *write)
    ]
    ops = iam_policy(Config.model_validate(WIRED), role="ops")["Statement"]
    return {"read": read, "write": write, "more": more, "ops": ops}


def files() -> dict[Path, str]:
    parts = statements()

    def inline(name: str) -> Json:
        document = {"Version": "2012-10-17", "Statement": parts[name]}
        return {"PolicyName": name, "PolicyDocument": document}

    def only_if(condition: str, name: str) -> Json:
        return {"Fn::If": [condition, inline(name), {"Ref": "AWS::NoValue"}]}

    policies = [inline("read"), only_if("Writes", "write"), only_if("AllHolders", "more")]
    block = textwrap.indent(yaml.safe_dump({"Policies": policies}, sort_keys=False), " " * 6)
    template = HERE / "member-stackset.yaml"
    head, tail = template.read_text().split(BEGIN)
    return {
        template: head + BEGIN + block + END + tail.split(END)[1],
        HERE / "terraform" / "iam.json": json.dumps(parts, indent=2) + "\n",
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
