"""Reads the files in deploy/."""

from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


class _CloudFormation(yaml.SafeLoader):
    """Leaves `!Ref` and its like as text."""


_CloudFormation.add_multi_constructor("!", lambda _loader, tag, _node: f"!{tag}")


def stackset():
    return yaml.load((DEPLOY / "member-stackset.yaml").read_text(), _CloudFormation)


def forwarded_pattern():
    return stackset()["Resources"]["FailedDeletes"]["Properties"]["EventPattern"]


def grants(statements):
    """Each action with its limits, however the statements are split."""
    return {
        (action, repr(each["Resource"]), repr(each.get("Condition")))
        for each in statements
        for action in each["Action"]
    }
