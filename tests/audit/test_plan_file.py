"""Saved plans as people edit them, and as they get damaged."""

import json

import pytest

from sg_unblocker.state.plan_file import MAX_BYTES
from tests.audit import estate


@pytest.fixture
def file(aws, net, tool, tmp_path):
    net.group("a"), net.group("grüppe")
    assert tool("audit", "--save", tmp_path / "plan.json").code == 0
    return tmp_path / "plan.json"


def edited(**fields):
    def edit(text):
        document = json.loads(text)
        document["groups"][1] |= fields
        return json.dumps(document)

    return edit


def twice(text):
    document = json.loads(text)
    return json.dumps(document | {"groups": document["groups"] * 2})


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda text: text[: len(text) * 3 // 4], "cut short or damaged at line"),
        (lambda text: "", "it is empty"),
        (lambda text: "[" * 100_000, "cannot be read as JSON"),
        (lambda text: text + " " * MAX_BYTES, "may have 16 MiB"),
        (lambda text: '{"format_version": "1.2"}', "it is not a saved plan"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "upgrade sg-unblocker"),
        (lambda text: text.replace("    },\n    {\n", ","), "has 'id' twice"),
        (lambda text: text.replace("}\n  ]", "},\n  ]"), "none after the last"),
        (twice, "2 entries for sg-"),
        (edited(account="222222222222"), "account 222222222222, outside `targets`"),
        (edited(region="eu-west-1"), "region eu-west-1, outside `targets`"),
        (edited(id="a"), "groups[1].id: 'a' is not the id of a group"),
        (edited(skip=True), "groups[1].skip: there is no such field"),
        (edited(keep_traffic="false"), "groups[1].keep_traffic"),
        (edited(keep_traffic=True, replace_with="sg-12345678"), "has both"),
        (edited(approved={"remove_rules": ["*"]}), "'*' is not a rule"),
    ],
)
def test_a_bad_file_is_refused_before_any_write(aws, tool, file, edit, cause):
    tool.policy(targets={"regions": ["us-east-1"]})
    file.write_text(edit(file.read_text()))

    result = tool("apply", file)

    assert (result.code, result.out, aws.writes) == (2, "", [])
    assert cause in result.err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_without_an_entry_works(net, tool, file, encoding):
    document = json.loads(file.read_text())
    del document["groups"][0]
    text = json.dumps(document, indent="\t", sort_keys=True, ensure_ascii=False)
    file.write_text(text, encoding, newline="\r\n")

    assert tool("apply", file).code == 0
    assert net.groups().keys() == {"default", "a"}


def test_an_id_under_another_groups_name_is_refused(net, tool, file):
    file.write_text(edited(id=net.group("precious"), approved={})(file.read_text()))

    result = tool("apply", file)

    assert (result.code, "precious" in net.groups()) == (3, True)
    assert "a group named precious" in result.out


def test_every_kind_of_rule_and_name_is_read_back_as_it_was_saved(aws, tool, tmp_path):
    net, file = aws.network(ipv6=True), tmp_path / "plan.json"
    group = net.group(estate.HOSTILE[-1])
    for peer, port, protocol in [
        ("10.0.0.0/8", None, "tcp"),
        ("::/0", (53, 54), "udp"),
        ("pl-12345678", 8, "icmp"),
        (group, (3, 3), "icmp"),
        (net.default_group, None, "icmp"),
        ("10.0.0.1/32", None, "50"),
    ]:
        net.allow(group, peer, port, protocol)

    tool("audit", "--save", file)

    assert all(line.isprintable() for line in file.read_text().split("\n"))
    assert tool("apply", file).code == 0
    assert not net.exists(group)


@pytest.mark.parametrize("command", [("audit",), ("plan", "default")])
def test_a_file_that_cannot_be_written_fails_before_any_call(aws, tool, tmp_path, command):
    result = tool(*command, "--save", tmp_path / "missing" / "plan.json")

    assert (result.code, aws.calls) == (2, [])
