"""A policy that went missing on the way is an error, and never the defaults."""

import pytest
from typer.testing import CliRunner

from sg_unblocker.cli.app import app

EMPTY = [
    b"",
    b" \n\r\n",
    b"# policy.yaml\n",
    b"---\n",
    b"---\n# Source: policy.yaml\n---\n...\n",
    b"null\n",
    b"~",
    b"{}\n",
    b"[]\n",
    b'""\n',
    "".encode("utf-8-sig"),
    "\r\n".encode("utf-16"),
]


@pytest.mark.parametrize("source", EMPTY, ids=ascii)
def test_a_file_that_sets_no_key_is_refused(refusal, source):
    assert refusal(source).startswith("policy.yaml: is empty")


@pytest.mark.parametrize(
    ("source", "place"),
    [
        ("daemon: {interval: 5m}\npolicy:\n", "2: policy"),
        ("policy:\n  protect:\n  timeout: 1h\n", "2: policy.protect"),
        ("policy:\n  include: null\n", "2: policy.include"),
    ],
)
def test_a_blank_section_that_would_limit_deletes_is_refused(refusal, source, place):
    assert refusal(source) == f"policy.yaml:{place}: has no value; give it one, or remove it"


@pytest.mark.parametrize("command", ["delete --yes app", "run --once", "audit", "iam-policy"])
def test_a_command_stops_at_an_empty_file_before_any_call(aws, net, tool, command):
    group = net.group("app", {"sg-unblocker:delete": "true"})
    empty = tool.folder / "empty.yaml"
    empty.touch()
    calls = len(aws.calls)

    by_option = tool(*command.split(), "--config", empty)
    tool.config.write_text("")
    by_variable = tool(*command.split())

    for result in by_option, by_variable:
        assert result.code == 2
        assert "is empty" in result.err
    assert len(aws.calls) == calls
    assert net.exists(group)


@pytest.mark.parametrize(
    ("options", "variable", "cause"),
    [
        (["--config", ""], None, "has an empty file name"),
        (["--config="], "policy.yaml", "has an empty file name"),
        ([], " ", "has an empty file name"),
        ([], "", "SG_UNBLOCKER_CONFIG: is set but empty"),
    ],
)
def test_an_empty_file_name_is_refused(net, options, variable, cause):
    group = net.group("app")

    result = CliRunner().invoke(
        app, ["delete", "--yes", group, *options], env={"SG_UNBLOCKER_CONFIG": variable}
    )

    assert result.exit_code == 2
    assert cause in result.stderr
    assert net.exists(group)


def test_the_option_still_overrides_an_empty_variable(load, monkeypatch):
    monkeypatch.setenv("SG_UNBLOCKER_CONFIG", "")

    assert load("daemon: {interval: 5m}").daemon.interval == 300
