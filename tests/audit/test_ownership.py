"""Whose groups they are: tags and CloudFormation stacks."""

import pytest

from tests.audit.test_formats import rows
from tests.audit.test_verdicts import by_name


@pytest.mark.parametrize(
    ("tags", "names"),
    [
        (["team=web"], "a b"),
        (["team=web", "team=data=1"], "a b c"),
        (["team=web", "env=test"], "a"),
        (["env"], "a c"),
        (["env="], "c"),
        (["team=Web"], ""),
    ],
)
def test_a_group_needs_every_key_and_any_of_its_values(net, tool, tags, names):
    net.group("a", {"team": "web", "env": "test"})
    net.group("b", {"team": "web"})
    net.group("c", {"team": "data=1", "env": ""})

    assert list(by_name(tool, *(f"--tag={tag}" for tag in tags))) == names.split()


def test_a_tag_without_a_key_is_an_error(tool):
    assert tool("audit", "--tag", "=web").code == 2


def test_the_stack_is_named_in_the_audit_and_in_the_plan(net, tool, tmp_path):
    group = net.group("web", {"team": "web"})
    net.tag(group, {"aws:cloudformation:stack-name": "shop"})

    (row,) = rows(tool("audit", "--format", "csv", "--tag", "team"))

    assert (row["stack"], row["tags"]) == ("shop", "aws:cloudformation:stack-name=shop; team=web")
    assert by_name(tool)["web"]["stack"] == tool.plan(group)["groups"][0]["stack"] == "shop"
    assert "in CloudFormation stack shop" in tool("audit").out
    assert "CloudFormation stack shop owns" in tool("plan", group, "--save", tmp_path / "it").out
    assert "CloudFormation stack shop owns" in (tmp_path / "it").read_text()
