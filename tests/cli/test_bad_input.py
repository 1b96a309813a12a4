"""Bad input gets one clear line and the right exit code, and changes nothing."""

import socket

import pytest

from sg_unblocker.sandbox import ACCOUNT
from sg_unblocker.sandbox.calls import Caller
from tests import support

ID = "sg-0123456789abcdef0"
ARN = f"arn:aws:ec2:eu-west-1:{ACCOUNT}:security-group/{ID}"


def only_line(result, code):
    assert (result.code, result.out) == (code, ""), result.text
    (line,) = result.err.splitlines()
    assert line.startswith("error: ")
    return line


@pytest.fixture
def fresh(tool, monkeypatch):
    """A tool that makes its clients anew, from the environment as the test leaves it."""
    monkeypatch.setattr(support, "_CLIENTS", {})
    return tool


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("plan", "name at least one GROUP"),
        ("plan sg-123", "'sg-123' is not a security group's id"),
        (f"plan {ID.upper()}", "is not a security group's id"),
        (f"plan {ARN}0", "is not a security group's id"),
        (f"plan {ARN} --region us-east-1", "one account and region"),
        (f"plan {ARN} {ARN.replace('eu-', 'us-')}", "one account and region"),
        ("plan wbe", "no group is named 'wbe'"),
        ("plan webs", "did you mean 'web'?"),
        ("plan web --vpc 12", "is not a VPC id"),
        ("plan web --region Ireland", "is not a region"),
        ("plan web --account 123", "12 digits"),
        ("plan web --profile nobody", "nobody"),
        ("plan --all", "--all goes with --vpc"),
        ("plan web --all --vpc vpc-12345678", "--all goes with --vpc"),
        ("plan web --keep-traffic --replace-with web", "not both"),
        ("plan web --config missing.yaml", "missing.yaml"),
        ("delete web", "pass --yes"),
        ("delete web --yes --timeout soon", "--timeout"),
        ("restore web", "pass --yes"),
        ("restore web --yes", "no job has changed 'web'"),
        ("status --since yesterday", "--since"),
        ("status sg-123", "is not a security group's id"),
    ],
)
def test_bad_usage(aws, net, tool, command, cause):
    net.group("web")

    assert cause in only_line(tool(*command.split()), 2)
    assert not aws.writes


def test_an_ambiguous_name_lists_the_choices_and_a_vpc_settles_it(aws, net, tool):
    here, there = net.group("web"), aws.network().group("web")

    line = only_line(tool.delete("web"), 2)
    assert here in line
    assert there in line
    assert "not in" in only_line(tool.delete(there, "--vpc", net.vpc_id), 2)

    assert tool.delete("web", "--vpc", net.vpc_id).code == 0
    assert (net.exists(here), net.exists(there)) == (False, True)


def test_the_default_group_is_refused(aws, net, tool):
    result = tool.delete("default")

    assert result.code == 3
    assert "the default group of its VPC" in result.out
    assert not aws.writes


def test_a_bad_policy_file_gets_every_error_at_once(aws, tool):
    tool.config.write_text("daemon: {dryrun: false, interval: often}")

    result = tool("run")

    assert result.code == 2
    assert "daemon.dryrun" in result.err
    assert "did you mean" in result.err
    assert "daemon.interval" in result.err
    assert not aws.calls


@pytest.mark.parametrize("command", [f"plan {ID}", "run", "run --once"])
def test_no_credentials(fresh, monkeypatch, command):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")

    assert "no AWS credentials" in only_line(fresh(*command.split()), 1)


def test_half_of_the_credentials(fresh, monkeypatch):
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")

    assert "AWS_SECRET_ACCESS_KEY" in only_line(fresh("plan", ID), 1)


def test_expired_credentials(aws, fresh, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", aws.identities.issue(Caller(), expires=1))

    assert "expired" in only_line(fresh("plan", ID), 1)


def test_no_region(fresh, monkeypatch):
    monkeypatch.delenv("AWS_REGION")
    monkeypatch.delenv("AWS_DEFAULT_REGION")

    assert "pass --region" in only_line(fresh("plan", ID), 2)


def test_an_endpoint_that_is_no_url(fresh, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", "127.0.0.1")

    assert "127.0.0.1" in only_line(fresh("plan", ID), 2)


def test_a_broken_aws_config_file(fresh, monkeypatch):
    (fresh.folder / "aws.ini").write_text("[default\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(fresh.folder / "aws.ini"))

    assert "aws.ini" in only_line(fresh("plan", ID), 1)


def test_an_endpoint_that_refuses_connections(tmp_path, monkeypatch):
    # Without a sandbox, clients use real sockets. This one is bound, and never listens.
    tool = support.Tool(None, tmp_path, monkeypatch)
    monkeypatch.undo()
    monkeypatch.setattr(support, "_CLIENTS", {})
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")

        assert url in only_line(tool("plan", ID), 1)


def test_a_denied_call_names_its_action(aws, tool):
    aws.deny("DescribeSecurityGroups")

    assert "ec2:DescribeSecurityGroups" in only_line(tool("plan", ID), 1)


def test_a_role_that_cannot_be_assumed_is_named(aws, tool):
    aws.deny_role("111111111111")

    line = only_line(tool("plan", ID, "--account", "111111111111"), 1)

    assert "arn:aws:iam::111111111111:role/sg-unblocker" in line


def test_a_store_that_is_no_database(tool):
    (tool.folder / "state.db").write_text("not a database, and long enough to have a header" * 9)

    assert "state.db" in only_line(tool("status"), 1)


def test_an_arn_says_where_to_work(aws, tool):
    net = aws.network("111111111111", "eu-west-1")
    group = net.group("web")

    assert tool.delete(f"arn:aws:ec2:eu-west-1:111111111111:security-group/{group}").code == 0
    assert not net.exists(group)
    assert "--account 111111111111 --region eu-west-1" in only_line(tool.restore(group), 2)


@pytest.mark.parametrize(
    "command",
    [
        "plan web --region us-east-1 --region eu-west-1",
        "delete web -y --account 111111111111 --account 222222222222",
        "delete web -y --replace-with a --replace-with b",
        "status --since 1h --since 2h",
        "audit --config a.yaml --config b.yaml",
    ],
)
def test_a_repeated_option_is_never_dropped(aws, net, tool, command):
    net.group("web")

    result = tool(*command.split())

    assert (result.code, aws.writes) == (2, [])
    assert "is given 2 times" in result.err


def test_an_audit_takes_several_accounts_and_regions(aws, tool):
    places = [(a, r) for a in ("111111111111", ACCOUNT) for r in ("eu-west-1", "us-east-1")]
    groups = [aws.network(*place).group("web") for place in places]
    flags = [
        word for account, region in places for word in ("--account", account, "--region", region)
    ]

    result = tool("audit", "--format", "json", *flags)

    assert result.code == 0
    assert all(group in result.out for group in groups)


def test_credentials_whose_expiry_is_past(fresh, monkeypatch):
    monkeypatch.setenv("AWS_CREDENTIAL_EXPIRATION", "2020-01-01T00:00:00Z")

    result = fresh("plan", "web")

    assert result.code == 1
    assert result.err.startswith("error: the AWS credentials have expired")


@pytest.mark.parametrize("option", [["--region", "eu-west-1"], ["--profile=prod"]])
def test_an_option_before_its_command_is_told_where_to_go(tool, option):
    result = tool(*option, "plan", "web")

    name = option[0].partition("=")[0]
    assert result.code == 2 and f"sg-unblocker plan {name} ..." in result.err
