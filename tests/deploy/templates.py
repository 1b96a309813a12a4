"""Reads the files in deploy/."""

from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


class _CloudFormation(yaml.SafeLoader):
    """Reads `!Ref Name` as {"!Ref": "Name"}, and the other functions likewise."""


def _function(loader, name, node):
    if isinstance(node, yaml.SequenceNode):
        return {f"!{name}": loader.construct_sequence(node, deep=True)}
    return {f"!{name}": loader.construct_scalar(node)}


_CloudFormation.add_multi_constructor("!", _function)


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
